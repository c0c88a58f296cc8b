defmodule Pytok.Pool.Worker.State do
  @moduledoc false
  # A worker's state, and the changes to it that the pool's shared counters must follow.

  alias Pytok.Pool.{Loads, Preloads, RequestQueue}

  defstruct [
    :config,
    :loads,
    # The worker's place in `loads`.
    :index,
    # The process that a worker outside any pool ends with.
    :owner,
    :port,
    :status,
    # When the worker entered its status.
    :since,
    # The callers' requests.
    :queue,
    # See `t:Pytok.Pool.Watchdog.wasted_since/0`.
    :wasted_since,
    # The worker's own requests while it is `:preloading`.
    :preloads,
    # Why Python last failed to start, as callers are told.
    :problem,
    # Whether callers are kept away because the running request is slow.
    slow: false,
    preload_tries: 0,
    # The last wait in ms after Python failed to start.
    back_off: 0,
    # The next wait in ms if a signal ends Python while it starts.
    pause: 0
  ]

  @type t :: %__MODULE__{}

  @spec enter(t(), :starting | :preloading | :ready | :down) :: t()
  def enter(state, status) do
    # A worker that will have to preload is not ready soon, so callers avoid it from the start.
    will_preload? = status == :starting and Preloads.any?(state.config.name)
    Loads.put_status(state.loads, state.index, if(will_preload?, do: :preloading, else: status))
    %{state | status: status, slow: false, since: :erlang.monotonic_time(:millisecond)}
  end

  @spec put_queue(t(), RequestQueue.t()) :: t()
  def put_queue(%{loads: loads, index: index} = state, queue) do
    Loads.put_waiting(loads, index, RequestQueue.count(queue))
    %{state | queue: queue}
  end
end
