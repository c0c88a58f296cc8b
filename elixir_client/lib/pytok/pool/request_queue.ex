defmodule Pytok.Pool.RequestQueue do
  @moduledoc false
  # The requests of one worker: which frames to write next, and which request each answer is for.
  #
  # | State    | Event                                            | Next state                    |
  # |----------|--------------------------------------------------|-------------------------------|
  # | (new)    | `pass/3`: none waits, and the pipe has room      | sent                          |
  # | (new)    | `add/3`                                          | waiting, at the back          |
  # | waiting  | `take_frames/2`: it is first, and there is room  | sent, or dropped if abandoned |
  # | waiting  | `hand_back/2`                                    | dropped, to go elsewhere      |
  # | sent     | `answer/5` with `ok` or `error`                  | done                          |
  # | sent     | `answer/5` with `progress`                       | sent                          |
  # | sent     | `missing`: it has the parts, or they are sent    | sent again, behind the parts  |
  # | sent     | `missing`: its caller on this node has them      | fetching                      |
  # | sent     | `missing`: its caller on another node has them   | parked                        |
  # | sent     | `missing`: too often, or Python refused the part | done, with an error           |
  # | fetching | `attach/3`: the parts arrive                     | waiting, at the front         |
  # | parked   | `supply/3`: the parts arrive                     | waiting, at the front         |
  # | parked   | the caller that was asked is late or has left    | waiting, at the front         |
  # | not sent | `drop_abandoned/2`: nobody waits for it          | dropped                       |
  #
  # Python answers the sent requests in order, so the first of them is the one that is running. A
  # frame can't be taken back, so few are sent at a time: a request that still waits can be skipped
  # if its caller leaves, or go to another worker. `MissingParts` holds the fetching and the parked.

  alias Pytok.Call.Msgpack
  alias Pytok.Pool.MissingParts
  alias Pytok.Request

  # The pipe has room while the sent requests are under both of these.
  @most_sent 64
  @most_sent_weight 512

  defstruct waiting: :queue.new(),
            sent: :queue.new(),
            missing: nil,
            # The frames that `take_frames/2` has yet to give, newest first.
            frames: [],
            # The number of requests in all states.
            count: 0,
            sent_count: 0,
            sent_weight: 0,
            # Whether the last request that was sent must have the pipe to itself.
            alone: false,
            next_id: 1,
            running_since: nil

  @opaque t :: %__MODULE__{}

  @spec new() :: t()
  def new, do: %__MODULE__{missing: MissingParts.new()}

  @spec count(t()) :: non_neg_integer()
  def count(queue), do: queue.count

  @doc "The milliseconds that Python has spent on the running request, or 0 if it is idle."
  @spec running_for(t(), integer()) :: integer()
  def running_for(queue, now), do: now - (queue.running_since || now)

  @spec weight(t()) :: non_neg_integer()
  def weight(queue) do
    Enum.reduce(unsent(queue), queue.sent_weight, &(&1.weight + &2))
  end

  defp unsent(queue),
    do: MissingParts.requests(queue.missing) ++ :queue.to_list(queue.waiting)

  @doc "Whether Python may still be building a tokenizer from parts that it was sent."
  @spec building?(t(), integer()) :: boolean()
  def building?(queue, now), do: MissingParts.building?(queue.missing, now)

  @doc "The request that Python is working on, if any, and all the others."
  @spec requests(t()) :: {[Request.t()], [Request.t()]}
  def requests(queue) do
    {running, others} = queue.sent |> :queue.to_list() |> Enum.split(1)
    {running, others ++ unsent(queue)}
  end

  @doc """
  Gives the requests whose callers should try another worker, as two lists.

  The first has those that are sent but not yet running. They can't leave the pipe, so they stay
  and are marked as expired. The second has the waiting requests, which leave the queue.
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
    {from_waiting, waiting} =
      queue.waiting |> :queue.to_list() |> Enum.split_with(&Request.abandoned?(&1, now))

    {from_missing, released, missing} = MissingParts.drop_abandoned(queue.missing, now)
    dropped = from_missing ++ from_waiting
    rest = %{queue | waiting: :queue.from_list(waiting), count: queue.count - length(dropped)}
    {dropped, requeue(rest, {released, missing})}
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
    # This peeks first. `:queue.out/1` may reverse half the queue, and that work would be repeated
    # at every call for as long as the pipe has no room.
    with {:value, request} <- :queue.peek(queue.waiting),
         true <- room_for?(queue, request) do
      queue = %{queue | waiting: :queue.drop(queue.waiting)}

      # A request that arrived in this millisecond is not checked, which saves time for most.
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

  # 0x93 opens a msgpack array of three: the id, and the body's operation and arguments.
  defp frame(%{id: id, body: body}), do: [0x93, Msgpack.encode(id) | body]

  @doc "Takes an answer of Python's. `:error` is for one that breaks the protocol."
  @spec answer(t(), term(), Msgpack.status(), binary(), integer()) ::
          {:done, Request.t(), Request.reply(), t()} | {:pending, t()} | :error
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
        answer_to_upload(queue, id, status, payload)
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
      {:ok, digests} when is_list(digests) ->
        case MissingParts.resolve(queue.missing, request, digests, now) do
          {:fail, reply} -> {:done, request, reply, %{queue | count: queue.count - 1}}
          {:resend, request, parts} -> {:pending, transmit(upload(queue, parts, now), request)}
          {:held, missing} -> {:pending, %{queue | missing: missing}}
        end

      _ ->
        :error
    end
  end

  # A part that is not a binary was damaged in storage. It is skipped, so Python keeps missing it
  # until the request is refused.
  defp upload(queue, parts, now) do
    for {_digest, packed} = part when is_binary(packed) <- parts, reduce: queue do
      %{next_id: id} = queue ->
        {frame, missing} = MissingParts.upload(queue.missing, id, part, now)
        %{queue | frames: [frame | queue.frames], missing: missing, next_id: id + 1}
    end
  end

  defp answer_to_upload(queue, id, status, payload) do
    with {:ok, part, missing} <- MissingParts.acknowledge(queue.missing, id) do
      queue = %{queue | missing: missing}
      {:pending, if(status == :error, do: fail_part(queue, part, payload), else: queue)}
    end
  end

  defp fail_part(queue, part, error) do
    sent = Enum.map(:queue.to_list(queue.sent), &MissingParts.note_failure(&1, part, error))
    %{queue | sent: :queue.from_list(sent)}
  end

  @doc "Takes the parts that a caller on this node had withheld from the request `reply_to`."
  @spec attach(t(), reference(), Pytok.Definition.Parts.t()) :: t()
  def attach(queue, reply_to, parts),
    do: requeue(queue, MissingParts.attach(queue.missing, reply_to, parts))

  @doc "Takes the parts that a caller on another node was asked for, unless no request is parked."
  @spec supply(t(), [Pytok.Definition.Parts.part()], integer()) :: t()
  def supply(queue, parts, now) do
    case MissingParts.unpark(queue.missing) do
      {[], _missing} -> queue
      unparked -> queue |> requeue(unparked) |> upload(parts, now)
    end
  end

  @doc "If the caller that was asked for parts is late, queues the parked requests to ask another."
  @spec ask_again(t(), integer()) :: t()
  def ask_again(queue, now), do: requeue(queue, MissingParts.unpark_if_late(queue.missing, now))

  defp requeue(queue, {released, missing}),
    do: %{queue | waiting: Enum.reduce(released, queue.waiting, &:queue.in_r/2), missing: missing}
end
