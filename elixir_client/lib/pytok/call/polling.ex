defmodule Pytok.Call.Polling do
  @moduledoc false
  # Keeping a scheduler awake while a worker answers a short request.
  #
  # A scheduler with nothing to run goes to sleep, and waking it can take longer than the request.
  # So a pool's only caller looks for its reply for a moment before it waits. Between looks it gives
  # up its time slice, so other processes run, and the scheduler reads the worker's pipe.
  #
  # Polling is wasted if requests are slow, and harmful if the worker has no core of its own. A miss
  # loses about what 16 hits gain, so it adds 16 to a `debt`, and a hit takes off 1. After a miss,
  # as many calls as the debt had been don't poll:
  #
  #     poll     miss   hit   miss   15 calls skip   miss   31 calls skip   hit
  #     debt     16     15    31                     47                     46
  #
  # Callers may race on these counters, which only changes when the next poll is.

  @microseconds 200
  @debt_per_miss 16
  @most_debt 512
  # A heavier request, of about 16 KB or more, can't be answered in that time.
  @most_weight 8
  @reductions_per_time_slice 4000

  @debt 1
  @calls_to_skip 2

  @opaque t :: :atomics.atomics_ref()

  @spec new() :: t()
  def new, do: :atomics.new(2, [])

  @doc "Whether a call of this weight should poll, if its pool has this much weight in all."
  @spec due?(t(), pos_integer(), integer()) :: boolean()
  def due?(polling, weight, pool_weight) do
    weight <= @most_weight and pool_weight <= weight and
      :erlang.system_info(:schedulers_online) > 1 and not skip?(polling)
  end

  defp skip?(polling) do
    left = :atomics.get(polling, @calls_to_skip)
    if left > 0, do: :atomics.put(polling, @calls_to_skip, left - 1)
    left > 0
  end

  @doc "When a poll that starts now must end."
  @spec deadline() :: integer()
  def deadline, do: :erlang.monotonic_time(:microsecond) + @microseconds

  @doc "Gives up the time slice after a look in vain. Returns whether to look again."
  @spec again?(t(), integer()) :: boolean()
  def again?(polling, deadline) do
    if :erlang.monotonic_time(:microsecond) < deadline do
      # A busy scheduler reads its ports after a count of reductions, which a yield doesn't add to.
      :erlang.bump_reductions(@reductions_per_time_slice)
    else
      debt = :atomics.get(polling, @debt)
      :atomics.put(polling, @calls_to_skip, debt)
      :atomics.put(polling, @debt, min(debt + @debt_per_miss, @most_debt))
      false
    end
  end

  @doc "Notes that a poll got its reply."
  @spec hit(t()) :: :ok
  def hit(polling) do
    debt = :atomics.get(polling, @debt)
    if debt > 0, do: :atomics.put(polling, @debt, debt - 1), else: :ok
  end
end
