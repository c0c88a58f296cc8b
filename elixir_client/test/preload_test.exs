defmodule Pytok.PreloadTest do
  use ExUnit.Case, async: true

  import ExUnit.CaptureLog
  import Pytok.Helpers

  alias Pytok.Pool.Preloads
  alias Tokenizers.{Model, Tokenizer}

  @moduletag :tmp_dir

  # Without its parts a tokenizer is answered only by a worker that already has it.
  defp hollow(tokenizer), do: %{tokenizer | parts: %{}}

  defp assert_loaded(tokenizer),
    do: assert(Enum.uniq(count_at_once(hollow(tokenizer), 200)) == [{:ok, 2}])

  defp numbered(number, pool) do
    {:ok, model} = Model.WordLevel.init(%{"<unk>" => 0, "a" => number})
    {:ok, tokenizer} = Tokenizer.init(model)
    Pytok.on_pool(tokenizer, pool)
  end

  defp statuses(pool), do: Enum.map(Pytok.Pool.workers(pool), & &1.status)

  # A Python that greets and then hangs or exits, for as long as the file `trouble` exists.
  defp troubled_python(folder, trouble) do
    hello = ~S(\000\000\000\023\223\000\245hello\201\250protocol\001)

    script!(folder, """
    if [ -e '#{folder}/trouble' ]; then printf '#{hello}' >&4; #{trouble}; fi
    exec '#{python()}' "$@"
    """)
  end

  test "every worker has the tokenizer at the first burst" do
    tokenizer = Pytok.on_pool(gpt2(), start_pool(size: 3))
    assert {:error, _} = Pytok.count(hollow(tokenizer), "a")
    assert Pytok.preload(tokenizer) == :ok
    assert Pytok.preload(%{native_tokenizer: tokenizer}, timeout: :infinity) == :ok
    assert_loaded(tokenizer)
  end

  test "it holds after a kill of Python, of a worker or of the whole pool" do
    pool = start_pool()
    tokenizer = Pytok.on_pool(gpt2(), pool)
    assert Pytok.preload(tokenizer) == :ok

    for victim <- [:python, :worker, :pool] do
      [os_pid] = os_pids(pool)

      case victim do
        :python -> signal(os_pid, "KILL")
        :worker -> kill(hd(Pytok.Pool.workers(pool)).pid)
        :pool -> kill(pool)
      end

      eventually(fn -> not running?(os_pid) end)
      assert_loaded(tokenizer)
    end
  end

  test "calls keep away from a worker that is still loading", %{tmp_dir: folder} do
    pool = start_pool(size: 2, python: troubled_python(folder, "exec sleep 600"))
    tokenizer = Pytok.on_pool(gpt2(), pool)
    assert Pytok.preload(tokenizer) == :ok
    [first, _second] = os_pids(pool)
    write!(folder, "trouble", "")
    signal(first, "KILL")
    worker = hd(Pytok.Pool.workers(pool)).pid
    eventually(fn -> :sys.get_state(worker).status == :preloading end)

    :erlang.trace(worker, true, [:receive])
    assert Enum.uniq(count_at_once(tokenizer, 3000)) == [{:ok, 2}]
    assert statuses(pool) == [:starting, :ready]
    refute_received {:trace, ^worker, :receive, %Pytok.Request{}}
    assert Pytok.preload(tokenizer, timeout: 50) == {:error, :timeout}
  end

  test "a Python that always ends while it loads is at last used without", %{tmp_dir: folder} do
    leave_a_mark_and_end = "echo >> '#{folder}/trouble'; head -c 1 <&3 >/dev/null; exit 1"
    python = troubled_python(folder, leave_a_mark_and_end)
    pool = start_pool(python: python)
    assert Pytok.preload(Pytok.on_pool(gpt2(), pool)) == :ok
    [os_pid] = os_pids(pool)
    write!(folder, "trouble", "")

    log =
      capture_log(fn ->
        signal(os_pid, "KILL")
        eventually(fn -> File.stat!(Path.join(folder, "trouble")).size == 6 end)
        assert os_pids(pool) != [os_pid]
      end)

    assert log =~ "it ended 5 times while it loaded them"
  end

  test "other tokenizers don't evict it, and a second that doesn't fit is refused" do
    pool = start_pool(cache_bytes: 1)
    tokenizer = Pytok.on_pool(gpt2(), pool)
    assert Pytok.preload(tokenizer) == :ok
    for number <- 1..3, do: assert(ids(numbered(number, pool), "a") == [number])
    assert {:error, message} = Pytok.preload(numbered(1, pool))
    assert message =~ "cache_bytes"
    assert_loaded(tokenizer)
  end

  test "a damaged tokenizer is refused, and a stopped pool forgets the others" do
    pool = start_pool()
    tokenizer = Pytok.on_pool(gpt2(), pool)
    assert Pytok.preload(hollow(tokenizer)) == {:error, "the tokenizer's parts are damaged"}
    refute Preloads.any?(pool)

    assert Pytok.preload(tokenizer) == :ok
    stop_supervised!(pool)
    assert {:error, "the pool " <> _} = Pytok.preload(tokenizer)
    start_pool(name: pool)
    assert {:error, _} = Pytok.count(hollow(tokenizer), "a")
  end
end
