defmodule Pytok.Pool.Worker.Serving do
  @moduledoc false
  # Passes the callers' requests to a worker's Python, and its answers back.

  import Pytok.Pool.Worker.State, only: [enter: 2, put_queue: 2]

  alias Pytok.Pool.{Loads, Python, RequestQueue, Watchdog}
  alias Pytok.Pool.Worker.State
  alias Pytok.Request

  @typedoc "The next state, or the reason why Python has to be replaced."
  @type outcome :: State.t() | {:replace, :bad_frame | :stuck | :abandoned}

  @doc "Sends or queues a request, or refuses it if the pool has `:max_waiting` already."
  @spec accept(State.t(), Request.t()) :: State.t()
  def accept(%{loads: loads, config: config} = state, request) do
    if Loads.waiting(loads) < config.max_waiting do
      send_or_queue(state, request, now())
    else
      finish(state, request, {:refused, :overloaded})
      state
    end
  end

  defp send_or_queue(%{status: status, port: port, queue: queue} = state, request, now) do
    case status == :ready && RequestQueue.pass(queue, request, now) do
      {frame, queue} ->
        Python.write(port, frame)
        put_queue(state, queue)

      _must_wait ->
        flush(state, RequestQueue.add(queue, request, now))
    end
  end

  @spec handle_answer(State.t(), term()) :: outcome()
  def handle_answer(%{slow: true} = state, answer),
    do: handle_answer(enter(state, :ready), answer)

  def handle_answer(%{queue: queue} = state, {id, status, payload}) do
    case RequestQueue.answer(queue, id, status, payload, now()) do
      {:done, request, reply, queue} ->
        state = reset_waste(state, request)
        finish(state, request, reply)
        flush(state, queue)

      {:pending, queue} ->
        flush(state, queue)

      :error ->
        {:replace, :bad_frame}
    end
  end

  def handle_answer(_state, _unreadable), do: {:replace, :bad_frame}

  # An answer that a caller still waited for shows that Python is doing useful work again.
  defp reset_waste(%{wasted_since: nil} = state, _answered), do: state

  defp reset_waste(state, answered),
    do: if(Request.abandoned?(answered, now()), do: state, else: %{state | wasted_since: nil})

  @doc "Stores the queue. If Python is ready, it first writes the frames that the pipe has room for."
  @spec flush(State.t(), RequestQueue.t()) :: State.t()
  def flush(%{status: status, port: port} = state, queue) do
    if status == :ready and RequestQueue.due?(queue) do
      {frames, abandoned, queue} = RequestQueue.take_frames(queue, now())
      for frame <- frames, do: Python.write(port, frame)
      for request <- abandoned, do: finish(state, request, {:refused, :timeout})
      put_queue(state, queue)
    else
      put_queue(state, queue)
    end
  end

  @doc "Gives a request its last reply, and takes its weight off the worker's load."
  @spec finish(State.t(), Request.t(), Request.reply()) :: term()
  def finish(%{loads: loads, index: index}, request, reply) do
    Loads.release(loads, index, request.weight)
    Request.reply(request, reply)
  end

  @doc "Drops the requests that nobody waits for, and sets the worker's load to that of the rest."
  @spec drop_abandoned(State.t(), integer()) :: State.t()
  def drop_abandoned(state, now) do
    {abandoned, queue} = RequestQueue.drop_abandoned(state.queue, now)
    for request <- abandoned, do: Request.reply(request, {:refused, :timeout})
    Loads.put_weight(state.loads, state.index, RequestQueue.weight(queue))
    put_queue(state, queue)
  end

  @doc "Acts on the watchdog's verdict on a Python that is ready."
  @spec check(State.t(), integer()) :: outcome()
  def check(%{queue: queue} = state, now) do
    state = %{state | wasted_since: Watchdog.wasted_since(state.wasted_since, queue, now)}

    case Watchdog.verdict(queue, state.wasted_since, state.loads, state.config, now) do
      :fine ->
        flush(state, RequestQueue.ask_again(queue, now))

      :slow ->
        Loads.put_status(state.loads, state.index, :slow)
        hand_back(%{state | slow: true})

      stuck_or_abandoned ->
        {:replace, stuck_or_abandoned}
    end
  end

  @doc """
  Tells the callers of the requests that are held up here to retry, if another worker is ready.

  Python still answers those that are in the pipe already, and their callers ignore those answers.
  """
  @spec hand_back(State.t()) :: State.t()
  def hand_back(state) do
    if Loads.any_ready?(state.loads) do
      {in_pipe, waiting, queue} = RequestQueue.hand_back(state.queue, now())
      # The pool's count drops before the replies go, or `:max_waiting` could refuse the retries.
      state = put_queue(state, queue)
      for request <- in_pipe, do: Request.reply(request, :retry)
      for request <- waiting, do: finish(state, request, :retry)
      state
    else
      state
    end
  end

  defp now, do: :erlang.monotonic_time(:millisecond)
end
