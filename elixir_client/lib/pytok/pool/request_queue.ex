defmodule Pytok.Pool.RequestQueue do
  @moduledoc false
  # The requests of one worker: what to send next, and whose each answer is.
  #
  # A request is `waiting` until there is room in the pipe, so that it can still be skipped if it
  # expires. Then it is `sent`, and Python answers in that order. One that lacks parts is sent
  # again behind them, and is `parked` first if they have to come from another node.

  alias Pytok.Call.Msgpack
  alias Pytok.Request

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
  def count(queue), do: queue.count

  @spec running_for(t(), integer()) :: integer()
  def running_for(queue, now), do: now - (queue.running_since || now)

  @doc "The request that Python is working on, if any, and all the others."
  @spec requests(t()) :: {[Request.t()], [Request.t()]}
  def requests(queue) do
    {running, others} = queue.sent |> :queue.to_list() |> Enum.split(1)
    {running, others ++ queue.parked ++ :queue.to_list(queue.waiting)}
  end

  @doc "The requests that are sent but not running, and those that wait, which are taken out."
  @spec hand_back(t()) :: {[Request.t()], [Request.t()], t()}
  def hand_back(queue) do
    waiting = :queue.to_list(queue.waiting)
    rest = %{queue | waiting: :queue.new(), count: queue.count - length(waiting)}
    {queue.sent |> :queue.to_list() |> Enum.drop(1), waiting, rest}
  end

  @spec add(t(), Request.t(), integer()) :: t()
  def add(%{next_id: id} = queue, request, now) do
    expires = if request.timeout == :infinity, do: :infinity, else: now + request.timeout
    waiting = :queue.in(%{request | id: id, expires: expires}, queue.waiting)
    %{queue | waiting: waiting, count: queue.count + 1, next_id: id + 1}
  end

  @doc "The frames to write now, and the requests that expired while they waited."
  @spec take_frames(t(), integer()) :: {[iodata()], [Request.t()], t()}
  def take_frames(queue, now), do: take_frames(queue, now, [])

  defp take_frames(queue, now, expired) do
    with {{:value, request}, waiting} <- :queue.out(queue.waiting),
         true <- request.expires < now or room_for?(queue, request) do
      if request.expires < now,
        do:
          take_frames(%{queue | waiting: waiting, count: queue.count - 1}, now, [
            request | expired
          ]),
        else: take_frames(transmit(%{queue | waiting: waiting}, request), now, expired)
    else
      _ ->
        since = if queue.sent_count > 0, do: queue.running_since || now
        {:lists.reverse(queue.frames), expired, %{queue | frames: [], running_since: since}}
    end
  end

  defp room_for?(%{sent_count: 0}, _request), do: true

  defp room_for?(queue, request) do
    not (queue.alone or request.alone) and queue.sent_count < @most_sent and
      queue.sent_weight < @most_sent_weight
  end

  defp transmit(queue, request) do
    %{
      queue
      | frames: [[0x93, Msgpack.encode(request.id) | request.body] | queue.frames],
        sent: :queue.in(request, queue.sent),
        sent_count: queue.sent_count + 1,
        sent_weight: queue.sent_weight + request.weight,
        alone: request.alone
    }
  end

  @spec answer(t(), term(), term(), binary(), integer()) ::
          {:done, Request.t(), Request.reply(), t()} | {:pending, t()} | :error
  def answer(%{uploads: uploads} = queue, id, _status, _payload, _now)
      when is_map_key(uploads, id),
      do: {:pending, %{queue | uploads: Map.delete(uploads, id)}}

  def answer(queue, id, status, payload, now) do
    case :queue.out(queue.sent) do
      {{:value, %{id: ^id} = request}, _sent} when status == "progress" ->
        Request.reply(request, {:progress, payload})
        {:pending, queue}

      # A frame that Python can't read is answered with the id 0.
      {{:value, request}, sent} when id == request.id or id == 0 ->
        queue = %{
          queue
          | sent: sent,
            sent_count: queue.sent_count - 1,
            sent_weight: queue.sent_weight - request.weight,
            running_since: nil
        }

        answered(queue, request, status, payload, now)

      _ ->
        :error
    end
  end

  defp answered(queue, request, "ok", payload, _now), do: done(queue, request, {:ok, payload})

  defp answered(queue, request, "error", payload, _now),
    do: done(queue, request, {:error, payload})

  defp answered(queue, %{misses: @most_misses} = request, "missing", _payload, _now),
    do: done(queue, request, {:refused, {:invalid, "the tokenizer's parts are damaged"}})

  defp answered(queue, request, "missing", payload, now) do
    case Msgpack.decode(payload) do
      {:ok, digests} when is_list(digests) ->
        {:pending, provide(queue, request, digests -- Map.values(queue.uploads), now)}

      _ ->
        :error
    end
  end

  defp answered(_traffic, _request, _status, _payload, _now), do: :error

  defp done(queue, request, reply),
    do: {:done, request, reply, %{queue | count: queue.count - 1}}

  defp provide(queue, request, [], _now), do: transmit(queue, request)

  defp provide(%{asked_at: nil} = queue, %{parts: nil} = request, digests, now) do
    Request.reply(request, {:need, digests, self()})
    %{queue | parked: [%{request | misses: request.misses + 1}], asked_at: now}
  end

  defp provide(queue, %{parts: nil} = request, _digests, _now),
    do: %{queue | parked: [request | queue.parked]}

  defp provide(queue, request, digests, _now) do
    queue
    |> upload(Pytok.Definition.Parts.take(request.parts, digests))
    |> transmit(%{request | misses: request.misses + 1})
  end

  defp upload(queue, parts) do
    Enum.reduce(parts, queue, fn {digest, packed}, %{next_id: id} = queue ->
      frames = [Msgpack.encode([id, "put", [{:bin, packed}]]) | queue.frames]
      %{queue | frames: frames, uploads: Map.put(queue.uploads, id, digest), next_id: id + 1}
    end)
  end

  @doc "Takes the parts that a caller on another node was asked for."
  @spec supply(t(), [Pytok.Definition.Parts.part()]) :: t()
  def supply(%{asked_at: nil} = queue, _parts), do: queue

  def supply(queue, parts) do
    waiting = Enum.reduce(queue.parked, queue.waiting, &:queue.in_r/2)
    upload(%{queue | waiting: waiting, parked: [], asked_at: nil}, parts)
  end

  @doc "The caller that was asked may be gone. Sending the parked requests again asks another."
  @spec ask_again(t(), integer()) :: t()
  def ask_again(%{asked_at: asked_at} = queue, now) do
    if asked_at && now - asked_at > @ask_again_after do
      # The one that was asked goes last.
      {others, asked} = Enum.split(queue.parked, -1)
      supply(%{queue | parked: asked ++ others}, [])
    else
      queue
    end
  end
end
