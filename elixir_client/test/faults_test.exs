defmodule Pytok.FaultsTest do
  use ExUnit.Case

  import ExUnit.CaptureLog
  import Pytok.Helpers

  alias Tokenizers.Tokenizer

  @moduletag :tmp_dir

  defp busy_worker(pool),
    do: eventually(fn -> Enum.find(Pytok.Pool.workers(pool), &(&1.load > 0)) end)

  test "a tokenizer outlives its worker and its file", %{tmp_dir: folder} do
    pool = start_pool()
    path = write!(folder, "tokenizer", letters_json())
    {:ok, tokenizer} = Tokenizer.from_file(path, pool: pool)
    File.rm!(path)
    signal(hd(os_pids(pool)), "KILL")
    assert ids(tokenizer, "a b") == [1, 2]
    Process.exit(hd(Pytok.Pool.workers(pool)).pid, :kill)
    assert ids(tokenizer, "b a") == [2, 1]
  end

  test "32 callers all get right answers while workers are killed" do
    pool = start_pool(size: 2)
    tokenizer = Pytok.on_pool(gpt2(), pool)
    supervisor = Process.whereis(pool)

    callers =
      for n <- 1..32 do
        text = "caller #{n} says hello"
        expected = ids(gpt2(), text)
        Task.async(fn -> call_until_told(fn -> assert ids(tokenizer, text) == expected end) end)
      end

    for round <- 1..4 do
      Process.sleep(500)
      signal(Enum.at(os_pids(pool), rem(round, 2)), "KILL")
    end

    for caller <- callers, do: send(caller.pid, :stop)
    assert Enum.min(Task.await_many(callers, 30_000)) > 1
    assert Process.whereis(pool) == supervisor
  end

  defp call_until_told(call, count \\ 1) do
    call.()

    receive do
      :stop -> count
    after
      0 -> call_until_told(call, count + 1)
    end
  end

  test "a request that keeps getting stuck fails at its third worker, and harms no other" do
    pool = start_pool(stuck_after: 1000)
    {backtracking, text} = endless()

    log =
      capture_log(fn ->
        poison = Task.async(fn -> Tokenizer.encode(Pytok.on_pool(backtracking, pool), text) end)
        busy_worker(pool)
        tokenizer = Pytok.on_pool(letters(), pool)

        others =
          for _ <- 1..8,
              do:
                Task.async(fn -> call_until_told(fn -> assert ids(tokenizer, "a") == [1] end) end)

        assert Task.await(poison, 30_000) == {:error, :worker_crashed}
        for other <- others, do: send(other.pid, :stop)
        Task.await_many(others, 30_000)
      end)

    assert length(Regex.scan(~r/#{pool} ended: :stuck/, log)) == 3
    refute log =~ text
  end

  test "a stopped worker is replaced, and its request retried" do
    pool = start_pool(stuck_after: 1000)
    [stopped] = os_pids(pool)
    signal(stopped, "STOP")
    assert ids(Pytok.on_pool(letters(), pool), "b") == [2]
    eventually(fn -> not running?(stopped) end)
  end

  test "a timeout leaves no message behind, and the worker alone" do
    pool = start_pool(timeout: 50)
    tokenizer = Pytok.on_pool(letters(), pool)
    [os_pid] = os_pids(pool)
    signal(os_pid, "STOP")
    assert Tokenizer.encode(tokenizer, "a") == {:error, :timeout}
    assert_raise Pytok.Error, ~r/deadline/, fn -> Tokenizer.get_vocab(tokenizer) end
    signal(os_pid, "CONT")
    assert ids(tokenizer, "b", timeout: 10_000) == [2]
    assert {os_pids(pool), Process.info(self(), :messages)} == {[os_pid], {:messages, []}}
  end

  test "a part is sent once, however many callers miss it" do
    {digest, _packed} = gpt2().parts.model
    # With a folder of tables, the worker would find the model there.
    pool = start_pool(cache_dir: false)
    [%{pid: worker}] = Pytok.Pool.workers(pool)
    [os_pid] = os_pids(pool)
    :erlang.trace(worker, true, [:receive])
    signal(os_pid, "STOP")
    callers = for _ <- 1..16, do: Task.async(fn -> ids(Pytok.on_pool(gpt2(), pool), "Hello") end)
    eventually(fn -> hd(Pytok.Pool.workers(pool)).load == 16 end)
    signal(os_pid, "CONT")
    assert Enum.uniq(Task.await_many(callers, 30_000)) == [[15496]]
    delivered = :erlang.trace_delivered(worker)
    assert_receive {:trace_delivered, _, ^delivered}

    {:messages, messages} = Process.info(self(), :messages)

    answers =
      for {:trace, _, :receive, {_port, {:data, frame}}} <- messages,
          do: Pytok.Call.Msgpack.decode!(frame)

    assert Enum.count(answers, &match?([_, "missing", _], &1)) >= 16
    assert Enum.count(answers, &match?([_, "ok", ^digest], &1)) == 1
  end

  test "short calls go to a free worker" do
    pool = start_pool(size: 2)
    os_pids(pool)
    {backtracking, text} = endless()
    Tokenizer.encode(Pytok.on_pool(backtracking, pool), text, timeout: 10)
    for _ <- 1..20, do: assert(ids(Pytok.on_pool(letters(), pool), "a") == [1])
    assert Enum.map(Pytok.Pool.workers(pool), & &1.load) == [1, 0]
  end

  test "calls that are queued behind a slow one move to another worker" do
    pool = start_pool(size: 2, timeout: 20_000)
    signal(hd(os_pids(pool)), "STOP")
    tokenizer = Pytok.on_pool(letters(), pool)
    Tokenizer.encode(tokenizer, "b", timeout: 0)
    assert count_at_once(tokenizer, 200) == List.duplicate({:ok, 2}, 200)
  end

  test "too many waiting requests are refused" do
    pool = start_pool(max_waiting: 2)
    tokenizer = Pytok.on_pool(letters(), pool)
    [os_pid] = os_pids(pool)
    signal(os_pid, "STOP")
    waiting = for _ <- 1..2, do: Task.async(fn -> ids(tokenizer, "a") end)
    eventually(fn -> hd(Pytok.Pool.workers(pool)).load == 2 end)
    assert Tokenizer.encode(tokenizer, "a") == {:error, :overloaded}
    signal(os_pid, "CONT")
    assert Task.await_many(waiting) == [[1], [1]]
  end

  test "limits are the pool's, and are named", %{tmp_dir: folder} do
    limits = [
      max_text_bytes: 4,
      max_file_bytes: 200,
      max_padded_length: 8,
      max_token_id: 1,
      max_json_depth: 3
    ]

    pool = start_pool(limits)
    small = ~s({"model": {"vocab": {"<unk>": 0}}})
    {:ok, tokenizer} = Tokenizer.from_buffer(small, pool: pool)

    for {limit, result} <- [
          max_text_bytes: Tokenizer.encode_batch(tokenizer, ["abc", "de"]),
          max_file_bytes:
            Tokenizer.from_file(write!(folder, "t", String.pad_leading(small, 201)), pool: pool),
          max_padded_length:
            Tokenizer.encode(Tokenizer.set_padding(tokenizer, strategy: {:fixed, 9}), "a"),
          max_padded_length:
            Tokenizer.encode(tokenizer, "a", encoding_transformations: [pad: {9, []}]),
          max_token_id: Tokenizer.from_buffer(letters_json(), pool: pool),
          max_json_depth: Tokenizer.from_buffer(~s({"model": {}, "decoder": [[[]]]}), pool: pool)
        ] do
      assert {:error, message} = result
      assert message =~ "(#{limit})"
    end

    assert_raise ArgumentError, ~r/:size to be a positive/, fn ->
      Pytok.Pool.start_link(size: 0)
    end
  end

  test "a Python that fails to start gives its remedy, and is tried again", %{tmp_dir: folder} do
    hello = Pytok.Call.Msgpack.pack([0, "hello", %{"protocol" => 99}])
    frame = write!(folder, "hello", <<byte_size(hello)::32, hello::binary>>)

    for {body, problem} <- [
          {nil, "was not found"},
          {"exit 3", "exit_status, 3"},
          {"cat '#{frame}' >&4; exec sleep 60", "protocol 99"},
          {"exec sleep 60", "didn't answer"}
        ] do
      python = if body, do: script!(folder, body), else: Path.join(folder, "missing")
      pool = start_pool(python: python, start_timeout: 1000)
      assert {:error, message} = Tokenizer.encode(Pytok.on_pool(letters(), pool), "a")
      assert message =~ problem and message =~ "config :tokenizers, python:"
      stop_supervised!(pool)
    end

    pool = start_pool(python: script!(folder, "exit 1"))
    assert {:error, _} = Tokenizer.encode(Pytok.on_pool(letters(), pool), "a")
    script!(folder, ~s(exec '#{python()}' "$@"))
    eventually(fn -> Pytok.count(Pytok.on_pool(letters(), pool), "a") == {:ok, 1} end)
  end

  test "stray output and a shadowing PYTHONPATH do no harm", %{tmp_dir: folder} do
    write!(folder, "msgpack.py", "raise SystemExit")
    put_env([{"PYTHONPATH", folder}])
    pool = start_pool(python: script!(folder, ~s(printf ' '; exec '#{python()}' "$@")))
    assert ids(Pytok.on_pool(letters(), pool), "a") == [1]
  end

  test "a worker's traceback is logged without the text" do
    log =
      capture_log(fn ->
        assert {:error, {:internal, _}} =
                 Pytok.Call.Client.call(Pytok.Pool, :check, ["my secret", %{}])
      end)

    assert log =~ "KeyError" and log =~ "operations/components.py"
    refute log =~ "secret"
  end

  test "no Python outlives its pool, even a busy or a stopped one" do
    pool = start_pool(size: 2)
    [_, idle] = os_pids = os_pids(pool)
    {backtracking, text} = endless()
    Tokenizer.encode(Pytok.on_pool(backtracking, pool), text, timeout: 100)
    signal(idle, "STOP")
    stop_supervised!(pool)
    eventually(fn -> not Enum.any?(os_pids, &running?/1) end)
  end

  test "no Python outlives a BEAM that is killed in the middle of a request" do
    code = """
    {tokenizer, text} = Pytok.Helpers.endless()
    {:error, :timeout} = Tokenizers.Tokenizer.encode(tokenizer, text, timeout: 500)
    IO.write(Enum.join(Pytok.Helpers.os_pids(Pytok.Pool), " "))
    Pytok.Helpers.signal(System.pid(), "KILL")
    """

    # A worker that lived on would hold the output open, and this call with it.
    assert {output, 137} =
             System.cmd("elixir", ["-pa", Application.app_dir(:tokenizers, "ebin"), "-e", code])

    assert [_ | _] = os_pids = String.split(output)
    eventually(fn -> not Enum.any?(os_pids, &running?/1) end)
  end

  test "nothing from a file becomes an atom" do
    json =
      ~s({"model": {"vocab": {"novel_token": 0}}, "decoder": {"type": "Fuse", "novel_field": 1}})

    {:ok, tokenizer} = Tokenizer.from_buffer(json)

    assert inspect({tokenizer, Tokenizer.get_decoder(tokenizer), Tokenizer.get_vocab(tokenizer)}) =~
             "novel_token"

    for name <- ~w(novel_token novel_field),
        do: assert_raise(ArgumentError, fn -> String.to_existing_atom(name) end)
  end
end
