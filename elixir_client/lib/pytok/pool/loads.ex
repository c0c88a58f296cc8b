defmodule Pytok.Pool.Loads do
  @moduledoc false
  # Counters that a pool's callers and workers share, so that no process has to hand out work.
  #
  # Each worker has three, in one array. A caller picks the worker with the least weight + handicap.
  #
  #     | weight of its unanswered requests | handicap of its status | number of those requests |
  #       1..size                             size+1..2*size           2*size+1..3*size

  @type t :: {:atomics.atomics_ref(), pos_integer()}
  @type summary :: %{health: Pytok.Pool.Peers.health(), size: pos_integer(), load: integer()}

  @handicaps %{
    ready: 0,
    starting: 1_000,
    preloading: 500_000,
    slow: 1_000_000,
    down: 1_000_000_000
  }

  @spec new(pos_integer()) :: t()
  def new(size), do: {:atomics.new(3 * size, []), size}

  @doc """
  Adds `weight` to the least busy worker, and gives its name.

  A tie goes to the first worker, so that a light load keeps using the same word cache.
  """
  @spec claim(t(), tuple(), pos_integer()) :: atom()
  def claim({counters, size} = loads, names, weight),
    do: claim(loads, names, weight, least_busy(counters, size, 1, 1, :infinity))

  @doc "As `claim/3` for the worker of this index, however busy."
  @spec claim(t(), tuple(), pos_integer(), pos_integer()) :: atom()
  def claim({counters, _size}, names, weight, index) do
    :atomics.add(counters, index, weight)
    elem(names, index - 1)
  end

  defp least_busy(_counters, size, index, best, _least) when index > size, do: best

  defp least_busy(counters, size, index, best, least) do
    case :atomics.get(counters, index) + :atomics.get(counters, size + index) do
      idle when idle <= 0 -> index
      load when load < least -> least_busy(counters, size, index + 1, index, load)
      _ -> least_busy(counters, size, index + 1, best, least)
    end
  end

  @spec release(t(), pos_integer(), pos_integer()) :: :ok
  def release({counters, _size}, index, weight), do: :atomics.sub(counters, index, weight)

  @doc "Corrects a worker's weight, which drifts when a caller or a worker dies after a claim."
  @spec put_weight(t(), pos_integer(), non_neg_integer()) :: :ok
  def put_weight({counters, _size}, index, weight), do: :atomics.put(counters, index, weight)

  @spec put_status(t(), pos_integer(), :ready | :starting | :preloading | :slow | :down) :: :ok
  def put_status({counters, size}, index, status),
    do: :atomics.put(counters, size + index, Map.fetch!(@handicaps, status))

  @doc "The weight of all the pool's unanswered requests."
  @spec weight(t()) :: integer()
  def weight({counters, size}), do: sum(counters, 0, size, 0)

  @spec any_ready?(t()) :: boolean()
  def any_ready?(loads), do: count_ready(loads) > 0

  @doc "What other nodes are told of the pool."
  @spec summary(t()) :: summary()
  def summary({_counters, size} = loads) do
    {health, working} =
      case count_ready(loads) do
        0 -> {:stalled, size}
        ^size -> {:ready, size}
        some -> {:partial, some}
      end

    %{health: health, size: working, load: weight(loads)}
  end

  defp count_ready({counters, size}),
    do: Enum.count(1..size, &(:atomics.get(counters, size + &1) == @handicaps.ready))

  @spec put_waiting(t(), pos_integer(), non_neg_integer()) :: :ok
  def put_waiting({counters, size}, index, count),
    do: :atomics.put(counters, 2 * size + index, count)

  @spec waiting(t()) :: non_neg_integer()
  def waiting({counters, size}), do: sum(counters, 2 * size, size, 0)

  defp sum(_counters, _base, 0, total), do: total

  defp sum(counters, base, index, total),
    do: sum(counters, base, index - 1, total + :atomics.get(counters, base + index))
end
