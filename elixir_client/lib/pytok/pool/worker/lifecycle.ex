defmodule Pytok.Pool.Worker.Lifecycle do
  @moduledoc false
  # Starts a worker's Python, reads its handshake, and starts another when it ends.
  #
  # | Python                           | Its requests                        | The next start      |
  # |----------------------------------|-------------------------------------|---------------------|
  # | ends after its handshake         | are told to retry                   | at once             |
  # | is killed before its handshake   | wait, or go to a ready worker       | after 0 ms to 1 s   |
  # | fails to start for another cause | fail, or go to a ready worker       | after 0.1 s to 10 s |
  #
  # Both waits double with each failure in a row.

  require Logger

  alias Pytok.Call.{Msgpack, Telemetry}
  alias Pytok.Pool.{Loads, Python, Remedy, RequestQueue}
  alias Pytok.Pool.Worker.{Preloading, Serving, State}
  alias Pytok.Request

  @protocol 1
  # After this many ms without a handshake, the waiting requests go to a worker that is ready.
  @slow_start 1000
  @first_back_off 100
  @longest_back_off 10_000
  @longest_pause 1000

  @spec start(State.t()) :: State.t()
  def start(state) do
    case Python.open(state.config) do
      {:ok, port} -> State.enter(%{state | port: port}, :starting)
      {:error, problem} -> go_down(state, problem)
    end
  end

  @doc "Reads Python's first frame, which says hello or why it can't run."
  @spec handshake(State.t(), term()) :: State.t()
  def handshake(state, {0, status, payload}) do
    case {status, Msgpack.decode(payload)} do
      {:hello, {:ok, %{"protocol" => @protocol} = facts}} ->
        warn_once(facts["notice"])
        Preloading.start(%{state | back_off: 0, pause: 0})

      {:hello, {:ok, %{"protocol" => other}}} ->
        go_down(state, "its pytok_port speaks protocol #{inspect(other)}, not #{@protocol}.")

      {:fatal, {:ok, problem}} when is_binary(problem) ->
        go_down(state, problem)

      _ ->
        replace(state, :bad_frame)
    end
  end

  def handshake(state, _other), do: replace(state, :bad_frame)

  @doc "Checks on a Python whose handshake has not come yet."
  @spec check(State.t(), integer()) :: State.t()
  def check(%{config: config} = state, now) do
    cond do
      now - state.since > config.start_timeout ->
        go_down(state, "it didn't answer within #{config.start_timeout} ms.")

      now - state.since > @slow_start ->
        Serving.hand_back(state)

      true ->
        state
    end
  end

  @doc "Replaces a Python that has ended, or that has to be killed for this reason."
  @spec replace(State.t(), term()) :: State.t()
  def replace(%{status: :starting} = state, reason) do
    # A signal from outside, such as the out-of-memory killer's, doesn't show that Python can't
    # start. So the worker doesn't go down, and its requests are not refused.
    if Python.killed?(reason) do
      if state.pause == 0, do: warn_ended(state, reason)
      Process.send_after(self(), :start, state.pause)
      Serving.hand_back(%{state | pause: min(2 * state.pause + 1, @longest_pause)})
    else
      go_down(state, "it ended before its handshake, with #{inspect(reason)}.")
    end
  end

  def replace(state, reason) do
    warn_ended(state, reason)
    {running, others} = RequestQueue.requests(state.queue)
    state = state |> close(reason) |> State.enter(:starting)
    for request <- running, do: Serving.finish(state, request, :crashed)
    for request <- others, do: Serving.finish(state, request, :retry)
    start(state)
  end

  defp go_down(state, problem) do
    problem = Remedy.for_start(problem)
    # All the workers of a pool meet the same problem, so only the first one logs it.
    if problem != state.problem and state.index == 1, do: Logger.error(problem)
    {[], requests} = RequestQueue.requests(state.queue)
    state = %{state | problem: problem} |> close(:start_failed) |> State.enter(:down)
    for request <- requests, do: turn_away(state, request)
    back_off = min(max(2 * state.back_off, @first_back_off), @longest_back_off)
    Process.send_after(self(), :start, back_off)
    %{state | back_off: back_off}
  end

  @doc "Answers a request while the worker is down. Its caller retries if another worker is ready."
  @spec turn_away(State.t(), Request.t()) :: term()
  def turn_away(state, request) do
    if Loads.any_ready?(state.loads),
      do: Serving.finish(state, request, :retry),
      else: Serving.finish(state, request, {:refused, {:unavailable, state.problem}})
  end

  defp close(state, reason) do
    if state.port, do: Python.kill(state.port)
    measurements = %{requests: RequestQueue.count(state.queue)}
    Telemetry.event([:worker, :exit], measurements, %{pool: state.config.name, reason: reason})
    State.put_queue(%{state | port: nil, wasted_since: nil, preloads: nil}, RequestQueue.new())
  end

  defp warn_ended(%{config: config}, reason),
    do: Logger.warning("a Python worker of #{inspect(config.name)} ended: #{inspect(reason)}")

  defp warn_once(notice) do
    if notice && not :persistent_term.get({__MODULE__, :warned}, false) do
      :persistent_term.put({__MODULE__, :warned}, true)
      Logger.warning(Remedy.for_notice(notice))
    end
  end
end
