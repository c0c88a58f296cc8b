defmodule Pytok.PollingTest do
  use ExUnit.Case

  alias Pytok.Call.Polling

  setup do
    online = :erlang.system_info(:schedulers_online)
    on_exit(fn -> :erlang.system_flag(:schedulers_online, online) end)
    {:ok, polling: Polling.new(), can_poll?: online > 1}
  end

  defp miss(polling), do: refute(Polling.again?(polling, Polling.deadline() - 1_000))

  defp skipped_calls(polling),
    do: Enum.count(1..1000, fn _ -> not Polling.due?(polling, 1, 1) end)

  test "only a pool's one caller polls, and only for a light request", context do
    assert Polling.due?(context.polling, 8, 8) == context.can_poll?
    refute Polling.due?(context.polling, 9, 9)
    refute Polling.due?(context.polling, 1, 2)
  end

  test "a VM with one scheduler never polls", %{polling: polling} do
    :erlang.system_flag(:schedulers_online, 1)
    refute Polling.due?(polling, 1, 1)
  end

  test "a poll goes on until its deadline", %{polling: polling} do
    assert Polling.again?(polling, Polling.deadline() + 60_000_000)
    miss(polling)
  end

  if :erlang.system_info(:schedulers_online) > 1 do
    test "misses make ever more calls skip, up to a bound, and hits undo it", %{polling: polling} do
      skips = for _ <- 1..40, do: with(_ <- miss(polling), do: skipped_calls(polling))
      assert Enum.take(skips, 3) == [0, 16, 32]
      assert Enum.take(skips, -2) == [512, 512]

      for _ <- 1..600, do: Polling.hit(polling)
      miss(polling)
      assert skipped_calls(polling) == 0
    end
  end
end
