defmodule Pytok.OverloadTest do
  # Bursts, and work that nobody waits for.
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Tokenizers.Tokenizer

  # Python takes this many short requests into its pipe, where they can't be taken back.
  @pipe 64

  defp stopped_pool(options \\ []) do
    pool = start_pool(options)
    tokenizer = Pytok.on_pool(letters(), pool)
    assert ids(tokenizer, "a") == [1]
    [os_pid] = os_pids(pool)
    signal(os_pid, "STOP")
    {pool, tokenizer, os_pid}
  end

  test "a burst past max_waiting is refused at once, and the rest are answered" do
    {pool, tokenizer, os_pid} = stopped_pool(max_waiting: 3000, timeout: 60_000)
    test = self()
    for _ <- 1..4000, do: spawn_link(fn -> send(test, Pytok.count(tokenizer, "a b")) end)
    for _ <- 1..1000, do: assert_receive({:error, :overloaded})
    assert unanswered(pool) == 3000
    signal(os_pid, "CONT")
    for _ <- 1..3000, do: assert_receive({:ok, 2})
  end

  test "the requests of callers that die are dropped, and make room" do
    {pool, tokenizer, os_pid} = stopped_pool(max_waiting: 1000)
    callers = spawn_callers(tokenizer, 1000)
    eventually(fn -> unanswered(pool) == 1000 end)
    Enum.each(callers, &kill/1)
    eventually(fn -> unanswered(pool) == @pipe end)
    signal(os_pid, "CONT")
    assert ids(tokenizer, "b") == [2]
  end

  test "the slices of a batch go with its caller" do
    {pool, tokenizer, _os_pid} = stopped_pool()
    spawn_callers(tokenizer, @pipe)
    eventually(fn -> unanswered(pool) == @pipe end)
    batch = List.duplicate(String.duplicate("a ", 1000), 1000)
    caller = spawn(fn -> Pytok.count(tokenizer, batch, timeout: :infinity) end)
    eventually(fn -> unanswered(pool) == @pipe + 2 end)
    kill(caller)
    eventually(fn -> unanswered(pool) == @pipe end)
  end

  test "workers that are stuck on calls that timed out are replaced when others need them" do
    pool = start_pool(size: 2, stuck_after: :infinity)
    stuck = os_pids(pool)
    {backtracking, text} = endless()

    for _ <- 1..2 do
      assert Tokenizer.encode(Pytok.on_pool(backtracking, pool), text, timeout: 200) ==
               {:error, :timeout}
    end

    assert ids(Pytok.on_pool(letters(), pool), "a") == [1]
    assert os_pids(pool) != stuck
  end

  test "so is one that is stuck on the call of a caller that died" do
    pool = start_pool(stuck_after: :infinity)
    [stuck] = os_pids(pool)
    {backtracking, text} = endless()
    tokenizer = Pytok.on_pool(backtracking, pool)
    assert ids(tokenizer, "b") == [2]
    caller = spawn(fn -> Tokenizer.encode(tokenizer, text, timeout: :infinity) end)
    eventually(fn -> unanswered(pool) == 1 end)
    kill(caller)
    assert ids(tokenizer, "b") == [2]
    eventually(fn -> not running?(stuck) end)
  end

  test "a worker is kept while its caller waits, or while nobody needs it" do
    {_, waited_for, first} = stopped_pool()
    calls = Task.async(fn -> count_at_once(waited_for, 2) end)
    {_, unneeded, second} = stopped_pool()
    assert Pytok.count(unneeded, "a", timeout: 10) == {:error, :timeout}

    Process.sleep(2000)
    assert running?(first) and running?(second)
    signal(first, "CONT")
    assert Task.await(calls, 30_000) == [{:ok, 2}, {:ok, 2}]
  end
end
