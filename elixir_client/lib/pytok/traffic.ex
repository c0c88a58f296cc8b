defmodule Pytok.Traffic do
  @moduledoc false
  # The requests of one worker: what to send next, and whose each answer is.
  #
  # A request is `waiting` until there is room in the pipe, so that it can still be skipped if it
  # expires. Then it is `sent`, and Python answers in that order. One that lacks parts is sent
  # again behind them, and is `parked` first if they have to come from another node.

  alias Pytok.{Msgpack, Request}

  @most_sent 64
  @most_sent_weight 512
  @most_misses 4
  @ask_again_after 2000

  defstruct waiting: :queue.new(),
            sent: :queue.new(),
            parked: [],
            # Frames that are due, last first.
            frames: [],
            # The digest of each part that Python has yet to acknowledge, by the id of its `put`.
            uploads: %{},
            count: 0,
            sent_count: 0,
            sent_weight: 0,
            alone: false,
            next_id: 1,
            running_since: nil,
            asked_at: nil

  @opaque t :: %__MODULE__{}

  @spec new() :: t()
  def new, do: %__MODULE__{}

  @spec count(t()) :: non_neg_integer()
  def count(traffic), do: traffic.count

  @spec running_for(t(), integer()) :: integer()
  def running_for(traffic, now), do: now - (traffic.running_since || now)

  @doc "The request that Python is working on, if any, and all the others."
  @spec requests(t()) :: {[Request.t()], [Request.t()]}
  def requests(traffic) do
    {running, others} = traffic.sent |> :queue.to_list() |> Enum.split(1)
    {running, others ++ traffic.parked ++ :queue.to_list(traffic.waiting)}
  end

  @doc "The requests that are sent but not running, and those that wait, which are taken out."
  @spec hand_back(t()) :: {[Request.t()], [Request.t()], t()}
  def hand_back(traffic) do
    waiting = :queue.to_list(traffic.waiting)
    rest = %{traffic | waiting: :queue.new(), count: traffic.count - length(waiting)}
    {traffic.sent |> :queue.to_list() |> Enum.drop(1), waiting, rest}
  end

  @spec add(t(), Request.t(), integer()) :: t()
  def add(%{next_id: id} = traffic, request, now) do
    expires = if request.timeout == :infinity, do: :infinity, else: now + request.timeout
    waiting = :queue.in(%{request | id: id, expires: expires}, traffic.waiting)
    %{traffic | waiting: waiting, count: traffic.count + 1, next_id: id + 1}
  end

  @doc "The frames to write now, and the requests that expired while they waited."
  @spec take_frames(t(), integer()) :: {[iodata()], [Request.t()], t()}
  def take_frames(traffic, now), do: take_frames(traffic, now, [])

  defp take_frames(traffic, now, expired) do
    with {{:value, request}, waiting} <- :queue.out(traffic.waiting),
         true <- request.expires < now or room_for?(traffic, request) do
      if request.expires < now,
        do:
          take_frames(%{traffic | waiting: waiting, count: traffic.count - 1}, now, [
            request | expired
          ]),
        else: take_frames(transmit(%{traffic | waiting: waiting}, request), now, expired)
    else
      _ ->
        since = if traffic.sent_count > 0, do: traffic.running_since || now
        {:lists.reverse(traffic.frames), expired, %{traffic | frames: [], running_since: since}}
    end
  end

  defp room_for?(%{sent_count: 0}, _request), do: true

  defp room_for?(traffic, request) do
    not (traffic.alone or request.alone) and traffic.sent_count < @most_sent and
      traffic.sent_weight < @most_sent_weight
  end

  defp transmit(traffic, request) do
    %{
      traffic
      | frames: [[0x93, Msgpack.encode(request.id) | request.body] | traffic.frames],
        sent: :queue.in(request, traffic.sent),
        sent_count: traffic.sent_count + 1,
        sent_weight: traffic.sent_weight + request.weight,
        alone: request.alone
    }
  end

  @spec answer(t(), term(), term(), binary(), integer()) ::
          {:done, Request.t(), Request.reply(), t()} | {:pending, t()} | :error
  def answer(%{uploads: uploads} = traffic, id, _status, _payload, _now)
      when is_map_key(uploads, id),
      do: {:pending, %{traffic | uploads: Map.delete(uploads, id)}}

  def answer(traffic, id, status, payload, now) do
    case :queue.out(traffic.sent) do
      {{:value, %{id: ^id} = request}, _sent} when status == "progress" ->
        Request.reply(request, {:progress, payload})
        {:pending, traffic}

      # A frame that Python can't read is answered with the id 0.
      {{:value, request}, sent} when id == request.id or id == 0 ->
        traffic = %{
          traffic
          | sent: sent,
            sent_count: traffic.sent_count - 1,
            sent_weight: traffic.sent_weight - request.weight,
            running_since: nil
        }

        answered(traffic, request, status, payload, now)

      _ ->
        :error
    end
  end

  defp answered(traffic, request, "ok", payload, _now), do: done(traffic, request, {:ok, payload})

  defp answered(traffic, request, "error", payload, _now),
    do: done(traffic, request, {:error, payload})

  defp answered(traffic, %{misses: @most_misses} = request, "missing", _payload, _now),
    do: done(traffic, request, {:refused, {:invalid, "the tokenizer's parts are damaged"}})

  defp answered(traffic, request, "missing", payload, now) do
    case Msgpack.decode(payload) do
      {:ok, digests} when is_list(digests) ->
        {:pending, provide(traffic, request, digests -- Map.values(traffic.uploads), now)}

      _ ->
        :error
    end
  end

  defp answered(_traffic, _request, _status, _payload, _now), do: :error

  defp done(traffic, request, reply),
    do: {:done, request, reply, %{traffic | count: traffic.count - 1}}

  defp provide(traffic, request, [], _now), do: transmit(traffic, request)

  defp provide(%{asked_at: nil} = traffic, %{parts: nil} = request, digests, now) do
    Request.reply(request, {:need, digests, self()})
    %{traffic | parked: [%{request | misses: request.misses + 1}], asked_at: now}
  end

  defp provide(traffic, %{parts: nil} = request, _digests, _now),
    do: %{traffic | parked: [request | traffic.parked]}

  defp provide(traffic, request, digests, _now) do
    traffic
    |> upload(Pytok.Parts.take(request.parts, digests))
    |> transmit(%{request | misses: request.misses + 1})
  end

  defp upload(traffic, parts) do
    Enum.reduce(parts, traffic, fn {digest, packed}, %{next_id: id} = traffic ->
      frames = [Msgpack.encode([id, "put", [{:bin, packed}]]) | traffic.frames]
      %{traffic | frames: frames, uploads: Map.put(traffic.uploads, id, digest), next_id: id + 1}
    end)
  end

  @doc "Takes the parts that a caller on another node was asked for."
  @spec supply(t(), [Pytok.Parts.part()]) :: t()
  def supply(%{asked_at: nil} = traffic, _parts), do: traffic

  def supply(traffic, parts) do
    waiting = Enum.reduce(traffic.parked, traffic.waiting, &:queue.in_r/2)
    upload(%{traffic | waiting: waiting, parked: [], asked_at: nil}, parts)
  end

  @doc "The caller that was asked may be gone. Sending the parked requests again asks another."
  @spec ask_again(t(), integer()) :: t()
  def ask_again(%{asked_at: asked_at} = traffic, now) do
    if asked_at && now - asked_at > @ask_again_after do
      # The one that was asked goes last.
      {others, asked} = Enum.split(traffic.parked, -1)
      supply(%{traffic | parked: asked ++ others}, [])
    else
      traffic
    end
  end
end
