defmodule Pytok.Pool.Watchdog do
  @moduledoc false
  # Judges, a few times a second, what a worker's Python is spending its time on.

  alias Pytok.Pool.{Config, Loads, RequestQueue}

  @slow_after 250
  # The ms that Python may work for callers that have left before it is replaced. Shorter work is
  # left to finish, as a new Python has to start and build its tokenizers again.
  @most_wasted 1000

  @typedoc "Since when Python has worked only for callers that have left, if it has."
  @type wasted_since :: integer() | nil

  @doc "The time between checks."
  @spec interval(Config.t()) :: pos_integer()
  def interval(config), do: div(Enum.min([config.stuck_after, config.start_timeout, 1000]), 4) + 1

  @spec wasted_since(wasted_since(), RequestQueue.t(), integer()) :: wasted_since()
  def wasted_since(since, queue, now) do
    {running, _others} = RequestQueue.requests(queue)

    # Building a tokenizer doesn't count as waste. If it did, callers with short deadlines would have
    # Python replaced before any large tokenizer was built.
    if Enum.any?(running, &Pytok.Request.abandoned?(&1, now)) and
         not RequestQueue.building?(queue, now),
       do: since || now
  end

  @spec verdict(RequestQueue.t(), wasted_since(), Loads.t(), Config.t(), integer()) ::
          :stuck | :abandoned | :slow | :fine
  def verdict(queue, wasted_since, loads, config, now) do
    running_for = RequestQueue.running_for(queue, now)
    wasted = now - (wasted_since || now)

    cond do
      running_for > config.stuck_after -> :stuck
      wasted >= @most_wasted and needed?(queue, loads, config, now) -> :abandoned
      running_for > @slow_after -> :slow
      true -> :fine
    end
  end

  # A worker is needed if a live caller's request waits behind the running one, or if the other
  # workers have more unanswered requests than there are of those workers.
  defp needed?(queue, loads, config, now) do
    {_running, others} = RequestQueue.requests(queue)

    Enum.any?(others, &(not Pytok.Request.abandoned?(&1, now))) or
      Loads.waiting(loads) - RequestQueue.count(queue) >= config.size
  end
end
