defmodule Pytok.Pool.RequestQueue do
  @moduledoc false
  # The requests of one worker: what to send next, and whose each answer is.
  #
  # A request is `waiting` until there is room in the pipe, so that it can still be skipped if its
  # caller leaves. Then it is `sent`, and Python answers in that order. One that lacks parts is
  # sent again behind them, and is `parked` first if they have to come from another node. If
  # its caller has withheld them, it is `fetching` until they come, and then waits at the front.

  alias Pytok.Call.Msgpack
  alias Pytok.Request

  @most_sent 64
  @most_sent_weight 512
  @most_misses 4
  @ask_again_after 2000
  # A low estimate of how fast Python builds a tokenizer from its parts.
  @built_bytes_per_ms 1000

  defstruct waiting: :queue.new(),
            sent: :queue.new(),
            parked: [],
            # By their `reply_to`.
            fetching: %{},
            # Frames that are due, last first.
            frames: [],
            # Each part that Python has yet to acknowledge, by the id of its `put`.
            uploads: %{},
            count: 0,
            sent_count: 0,
            sent_weight: 0,
            alone: false,
            next_id: 1,
            running_since: nil,
            asked_at: nil,
            built_by: nil

  @opaque t :: %__MODULE__{}

  @spec new() :: t()
  def new, do: %__MODULE__{}

  @spec count(t()) :: non_neg_integer()
  def count(queue), do: queue.count

  @spec running_for(t(), integer()) :: integer()
  def running_for(queue, now), do: now - (queue.running_since || now)

  @spec weight(t()) :: non_neg_integer()
  def weight(queue) do
    Enum.reduce(unsent(queue), queue.sent_weight, &(&1.weight + &2))
  end

  defp unsent(queue),
    do: queue.parked ++ Map.values(queue.fetching) ++ :queue.to_list(queue.waiting)

  @doc "Whether Python may still be building a tokenizer from parts that it was sent."
  @spec building?(t(), integer()) :: boolean()
  def building?(queue, now), do: now < (queue.built_by || now)

  @doc "The request that Python is working on, if any, and all the others."
  @spec requests(t()) :: {[Request.t()], [Request.t()]}
  def requests(queue) do
    {running, others} = queue.sent |> :queue.to_list() |> Enum.split(1)
    {running, others ++ unsent(queue)}
  end

  @doc """
  The requests that are sent but not running, and those that wait, which are taken out.

  The former stay in the pipe. They count as abandoned, as their callers are to go elsewhere.
  """
  @spec hand_back(t(), integer()) :: {[Request.t()], [Request.t()], t()}
  def hand_back(queue, now) do
    {running, queued} = queue.sent |> :queue.to_list() |> Enum.split(1)
    sent = :queue.from_list(running ++ Enum.map(queued, &%{&1 | expires: now - 1}))
    waiting = :queue.to_list(queue.waiting)
    rest = %{queue | sent: sent, waiting: :queue.new(), count: queue.count - length(waiting)}
    {queued, waiting, rest}
  end

  @doc "Takes out the requests that nobody waits for, unless they are in the pipe."
  @spec drop_abandoned(t(), integer()) :: {[Request.t()], t()}
  def drop_abandoned(queue, now) do
    abandoned? = &Request.abandoned?(&1, now)
    {from_waiting, waiting} = queue.waiting |> :queue.to_list() |> Enum.split_with(abandoned?)
    {from_parked, parked} = Enum.split_with(queue.parked, abandoned?)
    from_fetching = queue.fetching |> Map.values() |> Enum.filter(abandoned?)
    fetching = Map.drop(queue.fetching, Enum.map(from_fetching, & &1.reply_to))
    dropped = from_parked ++ from_fetching ++ from_waiting
    count = queue.count - length(dropped)

    rest = %{
      queue
      | waiting: :queue.from_list(waiting),
        parked: parked,
        fetching: fetching,
        count: count
    }

    # If the caller that was asked for parts has left, sending the others again asks one of them.
    if List.last(queue.parked) == List.last(parked),
      do: {dropped, rest},
      else: {dropped, supply(rest, [], now)}
  end

  @spec add(t(), Request.t(), integer()) :: t()
  def add(%{next_id: id, waiting: waiting, count: count} = queue, request, now) do
    waiting = :queue.in(stamp(request, id, now), waiting)
    %{queue | waiting: waiting, count: count + 1, next_id: id + 1}
  end

  defp stamp(%{timeout: timeout} = request, id, now) do
    expires = if timeout == :infinity, do: :infinity, else: now + timeout
    %{request | id: id, arrived: now, expires: expires}
  end

  @doc "As `add/3` and `take_frames/2` in one step, for a request that need not wait its turn."
  @spec pass(t(), Request.t(), integer()) :: {iodata(), t()} | :wait
  def pass(%{count: count, sent_count: count, frames: []} = queue, request, now) do
    if room_for?(queue, request) do
      %{next_id: id, sent: sent, sent_weight: sent_weight, running_since: since} = queue
      %{weight: weight, alone: alone} = request = stamp(request, id, now)

      {frame(request),
       %{
         queue
         | sent: :queue.in(request, sent),
           count: count + 1,
           sent_count: count + 1,
           sent_weight: sent_weight + weight,
           alone: alone,
           next_id: id + 1,
           running_since: since || now
       }}
    else
      :wait
    end
  end

  def pass(_queue, _request, _now), do: :wait

  @doc "Whether `take_frames/2` may have anything to give."
  @spec due?(t()) :: boolean()
  def due?(%{count: count, sent_count: count, frames: []}), do: false
  def due?(_queue), do: true

  @doc "The frames to write now, and the requests that were abandoned before their turn."
  @spec take_frames(t(), integer()) :: {[iodata()], [Request.t()], t()}
  def take_frames(queue, now), do: take_frames(queue, now, [])

  defp take_frames(queue, now, dropped) do
    # `:queue.out/1` may reverse half the queue, so its result must never be thrown away.
    with {:value, request} <- :queue.peek(queue.waiting),
         true <- room_for?(queue, request) do
      queue = %{queue | waiting: :queue.drop(queue.waiting)}

      # Most requests never wait, and their callers need no look.
      if request.arrived < now and Request.abandoned?(request, now),
        do: take_frames(%{queue | count: queue.count - 1}, now, [request | dropped]),
        else: take_frames(transmit(queue, request), now, dropped)
    else
      _ ->
        since = if queue.sent_count > 0, do: queue.running_since || now
        {:lists.reverse(queue.frames), dropped, %{queue | frames: [], running_since: since}}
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
      | frames: [frame(request) | queue.frames],
        sent: :queue.in(request, queue.sent),
        sent_count: queue.sent_count + 1,
        sent_weight: queue.sent_weight + request.weight,
        alone: request.alone
    }
  end

  defp frame(%{id: id, body: body}), do: [0x93, Msgpack.encode(id) | body]

  @spec answer(t(), term(), Msgpack.status(), binary(), integer()) ::
          {:done, Request.t(), Request.reply(), t()} | {:pending, t()} | :error
  def answer(%{uploads: uploads} = queue, id, status, payload, _now)
      when is_map_key(uploads, id) do
    {part, uploads} = Map.pop(uploads, id)
    queue = %{queue | uploads: uploads}
    {:pending, if(status == :error, do: fail_part(queue, part, payload), else: queue)}
  end

  def answer(%{sent: sent, count: count} = queue, id, status, payload, now) do
    case :queue.out(sent) do
      # A frame that Python can't read is answered with the id 0.
      {{:value, %{id: sent_id} = request}, rest} when id == sent_id or id == 0 ->
        case status do
          :ok ->
            {:done, request, {:ok, payload}, unsend(queue, request, rest, count - 1, now)}

          :error ->
            {:done, request, {:error, payload}, unsend(queue, request, rest, count - 1, now)}

          :missing ->
            queue |> unsend(request, rest, count, now) |> missing(request, payload, now)

          :progress when id == sent_id ->
            progress(queue, request, payload)

          _ ->
            :error
        end

      _ ->
        :error
    end
  end

  # Python goes straight on to the next request in the pipe, if there is one.
  defp unsend(%{sent_count: sent_count, sent_weight: weight} = queue, request, rest, count, now) do
    %{
      queue
      | sent: rest,
        count: count,
        sent_count: sent_count - 1,
        sent_weight: weight - request.weight,
        running_since: if(sent_count > 1, do: now)
    }
  end

  defp progress(queue, request, payload) do
    Request.reply(request, {:progress, payload})
    {:pending, queue}
  end

  defp missing(queue, request, payload, now) do
    case Msgpack.decode(payload) do
      {:ok, digests} when is_list(digests) -> missed(queue, request, digests, now)
      _ -> :error
    end
  end

  defp missed(queue, request, digests, now) do
    cond do
      error = Enum.find_value(digests, &request.failed_parts[&1]) ->
        done(queue, request, {:error, error})

      request.misses == @most_misses ->
        done(queue, request, {:refused, {:invalid, "the tokenizer's parts are damaged"}})

      true ->
        on_their_way = for {_id, {digest, _packed}} <- queue.uploads, do: digest
        {:pending, provide(queue, request, digests -- on_their_way, now)}
    end
  end

  # The requests that were sent behind the part will say that they miss it, and then get its error.
  # Another caller may have a sound part with the same digest, and gets to send that.
  defp fail_part(queue, {digest, _packed} = part, error) do
    mark = fn request ->
      if brought?(request, part),
        do: %{request | failed_parts: Map.put(request.failed_parts, digest, error)},
        else: request
    end

    %{queue | sent: queue.sent |> :queue.to_list() |> Enum.map(mark) |> :queue.from_list()}
  end

  # Of the callers on other nodes, only one that was asked for parts has a miss to its name.
  defp brought?(%{parts: nil} = request, _part), do: request.misses > 0
  defp brought?(request, {digest, _packed} = part), do: part in Request.parts(request, [digest])

  defp done(queue, request, reply),
    do: {:done, request, reply, %{queue | count: queue.count - 1}}

  defp provide(queue, request, [], _now), do: transmit(queue, request)

  defp provide(queue, %{parts: :withheld} = request, _digests, _now) do
    Request.reply(request, :send_parts)
    %{queue | fetching: Map.put(queue.fetching, request.reply_to, request)}
  end

  defp provide(%{asked_at: nil} = queue, %{parts: nil} = request, digests, now) do
    Request.reply(request, {:need, digests, self()})
    %{queue | parked: [%{request | misses: request.misses + 1}], asked_at: now}
  end

  defp provide(queue, %{parts: nil} = request, _digests, _now),
    do: %{queue | parked: [request | queue.parked]}

  defp provide(queue, request, digests, now) do
    queue
    |> upload(Request.parts(request, digests), now)
    |> transmit(%{request | misses: request.misses + 1})
  end

  # What is no binary was damaged in storage. It stays missing, until its request is refused.
  defp upload(queue, parts, now) do
    for {_digest, packed} = part when is_binary(packed) <- parts, reduce: queue do
      %{next_id: id} = queue ->
        %{
          queue
          | frames: [Msgpack.encode([id, "put", [{:bin, packed}]]) | queue.frames],
            uploads: Map.put(queue.uploads, id, part),
            next_id: id + 1,
            built_by:
              max(queue.built_by || now, now + div(byte_size(packed), @built_bytes_per_ms))
        }
    end
  end

  @doc "Gives a request the parts that its caller had withheld, unless it has left the queue."
  @spec attach(t(), reference(), Pytok.Definition.Parts.t()) :: t()
  def attach(queue, reply_to, parts) do
    case Map.pop(queue.fetching, reply_to) do
      {nil, _fetching} ->
        queue

      {request, fetching} ->
        waiting = :queue.in_r(%{request | parts: parts}, queue.waiting)
        %{queue | fetching: fetching, waiting: waiting}
    end
  end

  @doc "Takes the parts that a caller on another node was asked for."
  @spec supply(t(), [Pytok.Definition.Parts.part()], integer()) :: t()
  def supply(%{asked_at: nil} = queue, _parts, _now), do: queue

  def supply(queue, parts, now) do
    waiting = Enum.reduce(queue.parked, queue.waiting, &:queue.in_r/2)
    upload(%{queue | waiting: waiting, parked: [], asked_at: nil}, parts, now)
  end

  @doc "The caller that was asked may be gone. Sending the parked requests again asks another."
  @spec ask_again(t(), integer()) :: t()
  def ask_again(%{asked_at: asked_at} = queue, now) do
    if asked_at && now - asked_at > @ask_again_after do
      # The one that was asked goes last.
      {others, asked} = Enum.split(queue.parked, -1)
      supply(%{queue | parked: asked ++ others}, [], now)
    else
      queue
    end
  end
end
