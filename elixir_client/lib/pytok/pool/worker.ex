defmodule Pytok.Pool.Worker do
  @moduledoc false
  # The process that owns one Python process at a time. It never blocks on the port.
  #
  # It hands Python's frames, and a periodic check, to the module for its status:
  #
  # | Status        | Python                        | Requests                      | Module       |
  # |---------------|-------------------------------|-------------------------------|--------------|
  # | `:starting`   | has not said hello yet        | wait                          | `Lifecycle`  |
  # | `:preloading` | loads the pool's preloads     | wait                          | `Preloading` |
  # | `:ready`      | answers requests              | flow                          | `Serving`    |
  # | `:down`       | could not start, and is gone  | are refused during a back-off | `Lifecycle`  |

  use GenServer

  alias Pytok.Call.Msgpack
  alias Pytok.Pool.{Loads, Python, RequestQueue, Watchdog}
  alias Pytok.Pool.Worker.{Lifecycle, Preloading, Serving, State}
  alias Pytok.Request

  # The default heap would fill, and be collected, with nearly every request.
  @heap_words 8000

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
    state = struct(%State{queue: RequestQueue.new()}, options)
    Loads.put_waiting(state.loads, state.index, 0)
    schedule_check(state)
    {:ok, State.enter(state, :starting), {:continue, :start}}
  end

  @impl true
  def handle_continue(:start, state), do: {:noreply, Lifecycle.start(state)}

  @impl true
  def handle_call(:describe, _from, state) do
    load = RequestQueue.count(state.queue)
    status = if state.status == :preloading, do: :starting, else: state.status
    {:reply, %{pid: self(), os_pid: Python.os_pid(state.port), load: load, status: status}, state}
  end

  @impl true
  def handle_info(%Request{} = request, %{status: :down} = state) do
    Lifecycle.turn_away(state, request)
    {:noreply, state}
  end

  def handle_info(%Request{} = request, state), do: {:noreply, Serving.accept(state, request)}

  def handle_info({port, {:data, frame}}, %{port: port, status: status} = state) do
    answer = Msgpack.open_answer(frame)

    case status do
      :ready -> state |> Serving.handle_answer(answer) |> continue(state)
      :preloading -> state |> Preloading.handle_answer(answer) |> continue(state)
      :starting -> {:noreply, Lifecycle.handshake(state, answer)}
    end
  end

  # A caller on another node sends this, and that node may run an earlier release.
  def handle_info({:parts, parts}, state),
    do: {:noreply, Serving.flush(state, RequestQueue.supply(state.queue, parts, now()))}

  def handle_info({:parts_of, tag, parts}, state),
    do: {:noreply, Serving.flush(state, RequestQueue.attach(state.queue, tag, parts))}

  def handle_info({port, {:exit_status, status}}, %{port: port} = state) do
    Process.exit(port, :kill)
    {:noreply, Lifecycle.replace(%{state | port: nil}, {:exit_status, status})}
  end

  def handle_info({:EXIT, port, reason}, %{port: port} = state),
    do: {:noreply, Lifecycle.replace(%{state | port: nil}, reason)}

  def handle_info(:start, state), do: {:noreply, Lifecycle.start(state)}

  def handle_info(:check, state) do
    schedule_check(state)
    state = Serving.drop_abandoned(state, now())
    state |> check_python(now()) |> continue(state)
  end

  def handle_info({:DOWN, _monitor, :process, _owner, _reason}, state),
    do: {:stop, :normal, state}

  def handle_info(_from_an_earlier_port, state), do: {:noreply, state}

  @impl true
  def terminate(_reason, state), do: if(state.port, do: Python.kill(state.port))

  defp continue({:replace, reason}, state), do: {:noreply, Lifecycle.replace(state, reason)}
  defp continue(next_state, _state), do: {:noreply, next_state}

  defp schedule_check(state),
    do: Process.send_after(self(), :check, Watchdog.interval(state.config))

  defp check_python(%{port: nil} = state, _now), do: Serving.hand_back(state)
  defp check_python(%{status: :starting} = state, now), do: Lifecycle.check(state, now)
  defp check_python(%{status: :preloading} = state, now), do: Preloading.check(state, now)
  defp check_python(%{status: :ready} = state, now), do: Serving.check(state, now)

  defp now, do: :erlang.monotonic_time(:millisecond)
end
