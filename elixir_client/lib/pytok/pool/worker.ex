defmodule Pytok.Pool.Worker do
  @moduledoc false
  # Owns one Python process, and starts another when it ends. It never blocks on the port.
  #
  # :starting    Python has not said hello yet. Requests wait, also if a signal ends it.
  # :preloading  It loads the pool's preloaded tokenizers. Requests still wait.
  # :ready       Requests flow. If Python ends, callers are told to retry, and it starts at once.
  # :down        Python could not start. Requests are refused until the back-off is over.

  use GenServer

  require Logger

  alias Pytok.Call.{Msgpack, Telemetry}
  alias Pytok.Pool.{Loads, Preloads, Python, Remedy, RequestQueue, Watchdog}
  alias Pytok.Request

  @protocol 1
  @slow_start 1000
  @first_back_off 100
  @longest_back_off 10_000
  @longest_pause 1000
  # A tokenizer that ends every Python that loads it must not keep the pool from serving others.
  @most_preload_tries 5
  # The default heap would fill, and be collected, with nearly every request.
  @heap_words 8000

  defstruct [
    :config,
    :loads,
    :index,
    :owner,
    :port,
    :status,
    :problem,
    :since,
    :queue,
    :wasted_since,
    # The worker's own requests while it is `:preloading`.
    :preloads,
    preload_tries: 0,
    slow: false,
    back_off: 0,
    pause: 0
  ]

  @spec start_link(keyword()) :: GenServer.on_start()
  def start_link(options), do: GenServer.start_link(__MODULE__, options, name: options[:name])

  @doc "Starts a worker outside any pool, which ends when the caller does."
  @spec start_own(Pytok.Pool.Config.t()) :: GenServer.on_start()
  def start_own(config) do
    options = [config: config, loads: Loads.new(1), index: 1, owner: self()]
    GenServer.start(__MODULE__, options)
  end

  @doc "Ends a worker of `start_own/1` and its Python, if nothing else has."
  @spec stop_own(pid()) :: :ok
  def stop_own(worker) do
    GenServer.stop(worker)
  catch
    :exit, _already_ended -> :ok
  end

  @spec describe(GenServer.server()) :: Pytok.Pool.worker()
  def describe(worker) do
    GenServer.call(worker, :describe, :infinity)
  catch
    :exit, _being_restarted -> %{pid: nil, os_pid: nil, load: 0, status: :starting}
  end

  @impl true
  def init(options) do
    Process.flag(:trap_exit, true)
    Process.flag(:min_heap_size, @heap_words)
    if owner = options[:owner], do: Process.monitor(owner)
    state = struct(%__MODULE__{queue: RequestQueue.new()}, options)
    Loads.put_waiting(state.loads, state.index, 0)
    schedule_check(state)
    {:ok, enter(state, :starting), {:continue, :start}}
  end

  @impl true
  def handle_continue(:start, state), do: {:noreply, start(state)}

  @impl true
  def handle_call(:describe, _from, state) do
    load = RequestQueue.count(state.queue)
    status = if state.status == :preloading, do: :starting, else: state.status
    {:reply, %{pid: self(), os_pid: Python.os_pid(state.port), load: load, status: status}, state}
  end

  @impl true
  def handle_info(%Request{} = request, %{status: :down} = state) do
    turn_away(state, request)
    {:noreply, state}
  end

  def handle_info(%Request{} = request, %{loads: loads, config: config} = state) do
    if Loads.waiting(loads) < config.max_waiting do
      {:noreply, accept(state, request, now())}
    else
      finish(state, request, {:refused, :overloaded})
      {:noreply, state}
    end
  end

  def handle_info({port, {:data, frame}}, %{port: port} = state),
    do: {:noreply, handle_frame(Msgpack.open_answer(frame), state)}

  def handle_info({:parts, parts}, state),
    do: {:noreply, flush(state, RequestQueue.supply(state.queue, parts, now()))}

  def handle_info({:parts_of, tag, parts}, state),
    do: {:noreply, flush(state, RequestQueue.attach(state.queue, tag, parts))}

  def handle_info({port, {:exit_status, status}}, %{port: port} = state) do
    Process.exit(port, :kill)
    {:noreply, ended(%{state | port: nil}, {:exit_status, status})}
  end

  def handle_info({:EXIT, port, reason}, %{port: port} = state),
    do: {:noreply, ended(%{state | port: nil}, reason)}

  def handle_info(:start, state), do: {:noreply, start(state)}

  def handle_info(:check, state) do
    schedule_check(state)
    {:noreply, check(state)}
  end

  def handle_info({:DOWN, _monitor, :process, _owner, _reason}, state),
    do: {:stop, :normal, state}

  def handle_info(_from_an_earlier_port, state), do: {:noreply, state}

  @impl true
  def terminate(_reason, state), do: if(state.port, do: Python.kill(state.port))

  defp start(state) do
    case Python.open(state.config) do
      {:ok, port} -> enter(%{state | port: port}, :starting)
      {:error, problem} -> go_down(state, problem)
    end
  end

  defp accept(%{status: status, port: port, queue: queue} = state, request, now) do
    case status == :ready && RequestQueue.pass(queue, request, now) do
      {frame, queue} ->
        write(port, frame)
        put_queue(state, queue)

      _must_wait ->
        flush(state, RequestQueue.add(queue, request, now))
    end
  end

  defp handle_frame({0, status, payload}, %{status: :starting} = state) do
    case {status, Msgpack.decode(payload)} do
      {:hello, {:ok, %{"protocol" => @protocol} = facts}} ->
        warn_once(facts["notice"])
        start_preloading(%{state | back_off: 0, pause: 0})

      {:hello, {:ok, %{"protocol" => other}}} ->
        go_down(state, "its pytok_port speaks protocol #{inspect(other)}, not #{@protocol}.")

      {:fatal, {:ok, problem}} when is_binary(problem) ->
        go_down(state, problem)

      _ ->
        ended(state, :bad_frame)
    end
  end

  defp handle_frame({id, status, payload}, %{status: :preloading} = state) do
    case RequestQueue.answer(state.preloads, id, status, payload, now()) do
      {:done, _request, {:ok, _nothing}, preloads} ->
        preload(state, preloads)

      {:done, _request, _refusal, preloads} ->
        warn_not_preloaded(state, "it refused one")
        preload(state, preloads)

      {:pending, preloads} ->
        preload(state, preloads)

      :error ->
        ended(state, :bad_frame)
    end
  end

  defp handle_frame(answer, %{slow: true} = state), do: handle_frame(answer, enter(state, :ready))

  defp handle_frame({id, status, payload}, %{status: :ready, queue: queue} = state) do
    case RequestQueue.answer(queue, id, status, payload, now()) do
      {:done, request, reply, queue} ->
        state = note_use(state, request)
        finish(state, request, reply)
        flush(state, queue)

      {:pending, queue} ->
        flush(state, queue)

      :error ->
        ended(state, :bad_frame)
    end
  end

  defp handle_frame(_unreadable, state), do: ended(state, :bad_frame)

  defp start_preloading(%{owner: owner} = state) when is_pid(owner), do: serve(state)

  defp start_preloading(%{preload_tries: @most_preload_tries} = state) do
    warn_not_preloaded(state, "it ended #{@most_preload_tries} times while it loaded them")
    serve(state)
  end

  defp start_preloading(state) do
    %{state | preload_tries: state.preload_tries + 1}
    |> enter(:preloading)
    |> preload(Preloads.queue(state.config.name, now()))
  end

  defp preload(state, preloads) do
    if RequestQueue.count(preloads) == 0 do
      serve(state)
    else
      {frames, [], preloads} = RequestQueue.take_frames(preloads, now())
      for frame <- frames, do: write(state.port, frame)
      %{state | preloads: preloads}
    end
  end

  defp serve(state),
    do: %{state | preloads: nil, preload_tries: 0} |> enter(:ready) |> flush(state.queue)

  defp warn_not_preloaded(%{config: %{name: name}}, why),
    do: Logger.warning("a Python worker of #{inspect(name)} lacks preloaded tokenizers: #{why}")

  defp note_use(%{wasted_since: nil} = state, _answered), do: state

  defp note_use(state, answered),
    do: if(Request.abandoned?(answered, now()), do: state, else: %{state | wasted_since: nil})

  defp flush(%{status: status, port: port} = state, queue) do
    if status == :ready and RequestQueue.due?(queue) do
      {frames, abandoned, queue} = RequestQueue.take_frames(queue, now())
      for frame <- frames, do: write(port, frame)
      for request <- abandoned, do: finish(state, request, {:refused, :timeout})
      put_queue(state, queue)
    else
      put_queue(state, queue)
    end
  end

  # Unlike `Port.command/2`, a message can't raise if Python has just ended.
  defp write(port, frame), do: send(port, {self(), {:command, frame}})

  defp put_queue(%{loads: loads, index: index} = state, queue) do
    Loads.put_waiting(loads, index, RequestQueue.count(queue))
    %{state | queue: queue}
  end

  defp finish(%{loads: loads, index: index}, request, reply) do
    Loads.release(loads, index, request.weight)
    Request.reply(request, reply)
  end

  defp schedule_check(state),
    do: Process.send_after(self(), :check, Watchdog.interval(state.config))

  defp check(state) do
    {abandoned, queue} = RequestQueue.drop_abandoned(state.queue, now())
    for request <- abandoned, do: Request.reply(request, {:refused, :timeout})
    Loads.put_weight(state.loads, state.index, RequestQueue.weight(queue))
    state |> put_queue(queue) |> check_python(now())
  end

  defp check_python(%{port: nil} = state, _now), do: hand_back(state)

  defp check_python(%{status: :starting, config: config} = state, now) do
    cond do
      now - state.since > config.start_timeout ->
        go_down(state, "it didn't answer within #{config.start_timeout} ms.")

      now - state.since > @slow_start ->
        hand_back(state)

      true ->
        state
    end
  end

  defp check_python(%{status: :preloading} = state, now) do
    if RequestQueue.running_for(state.preloads, now) > state.config.stuck_after,
      do: ended(state, :stuck),
      else: hand_back(state)
  end

  defp check_python(%{queue: queue} = state, now) do
    state = %{state | wasted_since: Watchdog.wasted_since(state.wasted_since, queue, now)}

    case Watchdog.verdict(queue, state.wasted_since, state.loads, state.config, now) do
      :fine ->
        flush(state, RequestQueue.ask_again(queue, now))

      :slow ->
        Loads.put_status(state.loads, state.index, :slow)
        hand_back(%{state | slow: true})

      stuck_or_abandoned ->
        ended(state, stuck_or_abandoned)
    end
  end

  # Requests that are held up here go to another worker, if one is ready. Those that are in the
  # pipe already will be answered all the same, to nobody.
  defp hand_back(state) do
    if Loads.any_ready?(state.loads) do
      {queued, waiting, queue} = RequestQueue.hand_back(state.queue, now())
      # They leave the count first, or they could be refused as too many when they come again.
      state = put_queue(state, queue)
      for request <- queued, do: Request.reply(request, :retry)
      for request <- waiting, do: finish(state, request, :retry)
      state
    else
      state
    end
  end

  # Something that kills workers may hit one that is starting. That is no reason to give up.
  defp ended(%{status: :starting} = state, reason) do
    if Python.killed?(reason) do
      if state.pause == 0, do: warn_ended(state, reason)
      Process.send_after(self(), :start, state.pause)
      hand_back(%{state | pause: min(2 * state.pause + 1, @longest_pause)})
    else
      go_down(state, "it ended before its handshake, with #{inspect(reason)}.")
    end
  end

  defp ended(state, reason) do
    warn_ended(state, reason)
    {running, others} = RequestQueue.requests(state.queue)
    state = state |> close(reason) |> enter(:starting)
    for request <- running, do: finish(state, request, :crashed)
    for request <- others, do: finish(state, request, :retry)
    start(state)
  end

  defp warn_ended(%{config: config}, reason),
    do: Logger.warning("a Python worker of #{inspect(config.name)} ended: #{inspect(reason)}")

  defp go_down(state, problem) do
    problem = Remedy.for_start(problem)
    if problem != state.problem and state.index == 1, do: Logger.error(problem)
    {[], requests} = RequestQueue.requests(state.queue)
    state = %{state | problem: problem} |> close(:start_failed) |> enter(:down)
    for request <- requests, do: turn_away(state, request)
    back_off = min(max(2 * state.back_off, @first_back_off), @longest_back_off)
    Process.send_after(self(), :start, back_off)
    %{state | back_off: back_off}
  end

  defp turn_away(state, request) do
    if Loads.any_ready?(state.loads),
      do: finish(state, request, :retry),
      else: finish(state, request, {:refused, {:unavailable, state.problem}})
  end

  defp close(state, reason) do
    if state.port, do: Python.kill(state.port)
    measurements = %{requests: RequestQueue.count(state.queue)}
    Telemetry.event([:worker, :exit], measurements, %{pool: state.config.name, reason: reason})
    put_queue(%{state | port: nil, wasted_since: nil, preloads: nil}, RequestQueue.new())
  end

  defp enter(state, status) do
    # Callers keep well away from a worker that has tokenizers to load before it can answer.
    will_preload? = status == :starting and Preloads.any?(state.config.name)
    Loads.put_status(state.loads, state.index, if(will_preload?, do: :preloading, else: status))
    %{state | status: status, slow: false, since: now()}
  end

  defp warn_once(notice) do
    if notice && not :persistent_term.get({__MODULE__, :warned}, false) do
      :persistent_term.put({__MODULE__, :warned}, true)
      Logger.warning(Remedy.for_notice(notice))
    end
  end

  defp now, do: :erlang.monotonic_time(:millisecond)
end
