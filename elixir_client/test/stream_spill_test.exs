defmodule Pytok.StreamSpillTest do
  use ExUnit.Case

  import Pytok.Helpers

  alias IREE.Tokenizers.{EncodeStream, Tokenizer}
  alias Pytok.Stream.Spill

  # With truncation on the left, a stream has to hold all its text, and ends with the last word.
  @json ~s({"model": {"type": "WordLevel", "vocab": {"<unk>": 0, "a": 1, "b": 2}},
            "pre_tokenizer": {"type": "WhitespaceSplit"},
            "truncation": {"max_length": 50000, "direction": "Left"}})
  @piece String.duplicate("a b ", 1000)

  setup do
    {:ok, tokenizer} = Tokenizer.from_buffer(@json)
    %{tokenizer: tokenizer}
  end

  defp in_process(fun) do
    {pid, monitor} = spawn_monitor(fn -> exit({:shutdown, fun.()}) end)
    assert_receive {:DOWN, ^monitor, :process, ^pid, {:shutdown, result}}, 30_000
    result
  end

  defp feed_from_tasks(stream, count) do
    for _ <- 1..count,
        do: assert(in_process(fn -> EncodeStream.feed(stream, @piece) end) == {:ok, []})
  end

  defp rows(stream) do
    {cell, _creator} = stream.resource.cell
    Enum.count(:ets.tab2list(Spill), &(elem(elem(&1, 0), 0) == cell))
  end

  defp restart_watcher do
    watcher = Process.whereis(Spill)
    Process.exit(watcher, :kill)
    eventually(fn -> Process.whereis(Spill) not in [nil, watcher] end)
  end

  test "input is kept while the creator lives, whoever feeds it and whatever is killed",
       context do
    {:ok, stream} = EncodeStream.new(context.tokenizer)
    feed_from_tasks(stream, 10)
    restart_watcher()
    feed_from_tasks(stream, 10)
    assert EncodeStream.finalize(stream) == {:ok, List.flatten(List.duplicate([1, 2], 20_000))}
    assert rows(stream) == 0
  end

  test "input goes with its last holder, and the next feed says so", context do
    {:ok, creator} = Agent.start(fn -> elem(EncodeStream.new(context.tokenizer), 1) end)
    stream = Agent.get(creator, & &1)
    feed_from_tasks(stream, 5)
    restart_watcher()
    assert rows(stream) > 0
    Agent.stop(creator)
    eventually(fn -> rows(stream) == 0 end)
    assert {:error, {:invalid_argument, message}} = EncodeStream.feed(stream, "a")
    assert message =~ "dropped"
  end

  test "ids over the result limit are refused, and the stream stays as it was", context do
    {:ok, stream} =
      context.tokenizer
      |> Pytok.on_pool(start_pool(max_result_bytes: 20_000))
      |> EncodeStream.new()

    assert EncodeStream.feed(stream, @piece) == {:ok, []}

    for _ <- 1..2 do
      assert {:error, {:resource_exhausted, message}} = EncodeStream.finalize(stream)
      assert message =~ "(max_result_bytes)"
    end
  end
end
