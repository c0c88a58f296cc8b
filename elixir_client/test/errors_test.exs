defmodule Pytok.ErrorsTest do
  # The kinds and details of `errors: :struct`, and the `!` twins.
  use ExUnit.Case, async: true

  import ExUnit.CaptureLog
  import Pytok.Helpers

  alias Pytok.Error
  alias Tokenizers.{PostProcessor, Tokenizer}

  @moduletag :tmp_dir

  # It puts `<s>` before each text and between a pair, and pads with `b`.
  defp tokenizer(pool \\ Pytok.Pool) do
    letters()
    |> Tokenizer.add_special_tokens(["<s>"])
    |> Tokenizer.set_post_processor(PostProcessor.bert({"<s>", 3}, {"<s>", 3}))
    |> Tokenizer.set_padding(pad_id: 2)
    |> Pytok.on_pool(pool)
  end

  # Gives the kind and the details, once the default, the struct and the twin are seen to agree.
  defp failure(function, arguments, opts \\ []) do
    assert {:error, reason} = apply(Pytok, function, arguments ++ [opts])
    refute is_struct(reason)
    assert {:error, error} = apply(Pytok, function, arguments ++ [opts ++ [errors: :struct]])
    assert %Error{reason: ^reason} = error

    assert assert_raise(Error, fn -> apply(Pytok, :"#{function}!", arguments ++ [opts]) end) ==
             error

    {error.kind, error.details}
  end

  defp calls(tokenizer, folder) do
    [
      {:load, [write!(folder, "tokenizer.json", letters_json())], [pool: tokenizer.pool]},
      {:save, [tokenizer, Path.join(folder, "saved")], []},
      {:count, [tokenizer, "a"], []},
      {:ids, [tokenizer, ["a", "b"]], []},
      {:chunk, [tokenizer, "a b"], [max_tokens: 3]},
      {:truncate, [tokenizer, "a b"], [max_tokens: 3]},
      {:tensors, [tokenizer, "a"], []},
      {:encode_words, [tokenizer, ["a"]], []},
      {:token_bytes, [tokenizer, [1]], []},
      {:preload, [tokenizer], []}
    ]
  end

  test "each twin gives the bare result, which the option leaves alone", %{tmp_dir: folder} do
    for {function, arguments, opts} <- calls(tokenizer(start_pool()), folder) do
      result = apply(Pytok, function, arguments ++ [opts])
      assert apply(Pytok, function, arguments ++ [[errors: :struct] ++ opts]) == result
      bare = apply(Pytok, :"#{function}!", arguments ++ [[errors: :plain] ++ opts])
      assert result == if(function == :preload, do: bare, else: {:ok, bare})
    end
  end

  test "a bad option still raises ArgumentError, and the mirrors don't take this one" do
    assert_raise ArgumentError, ~r/:plain or :struct/, fn ->
      Pytok.count(letters(), "a", errors: 1)
    end

    assert_raise ArgumentError, ~r/keyword list/, fn -> Pytok.count!(letters(), "a", %{}) end

    assert_raise ErlangError, ~r/unknown option/, fn ->
      Tokenizer.encode(letters(), "a", errors: :struct)
    end
  end

  test "each function is unavailable without its pool, or its Python", %{tmp_dir: folder} do
    capture_log(fn ->
      for pool <- [:no_such_pool, {:cluster, :no_such_pool}, start_pool(python: "/no/python")],
          {function, arguments, opts} <- calls(tokenizer(pool), folder),
          do: assert(failure(function, arguments, opts) == {:unavailable, %{}})
    end)
  end

  test "each function can time out, or find the pool overloaded", %{tmp_dir: folder} do
    for {kind, waiting} <- [timeout: 1000, overloaded: 1] do
      pool = start_pool(max_waiting: waiting)
      tokenizer = tokenizer(pool)
      [os_pid] = os_pids(pool)
      signal(os_pid, "STOP")
      spawn_callers(tokenizer, 1)
      eventually(fn -> unanswered(pool) == 1 end)
      timeout = if kind == :timeout, do: 5, else: 30_000

      for {function, arguments, opts} <- calls(tokenizer, folder),
          do: assert(failure(function, arguments, [timeout: timeout] ++ opts) == {kind, %{}})

      signal(os_pid, "CONT")
    end
  end

  test "a request that keeps ending its worker is unavailable" do
    {tokenizer, text} = endless()
    tokenizer = Pytok.on_pool(tokenizer, start_pool(stuck_after: 200))

    capture_log(fn ->
      assert Pytok.count(tokenizer, text, errors: :struct) ==
               {:error, %Error{kind: :unavailable, reason: :worker_crashed, details: %{}}}
    end)
  end

  test "bad input has its position, and in a list its index" do
    tokenizer = tokenizer()

    for {function, opts} <- [count: [], ids: [], tensors: [], chunk: [max_tokens: 9]] do
      failure = &failure(function, [tokenizer, &1], opts)
      assert failure.(<<"a ", 255>>) == {:invalid_input, %{position: 2}}
      assert failure.([<<"a ", 255>>]) == {:invalid_input, %{position: 2, index: 0}}
      assert failure.(["a", <<"a ", 255>>]) == {:invalid_input, %{position: 2, index: 1}}
      assert failure.(["a", "b", 7]) == {:invalid_input, %{index: 2}}
      assert failure.(7) == {:invalid_input, %{}}
    end

    assert failure(:truncate, [tokenizer, <<"a", 255>>], max_tokens: 9) ==
             {:invalid_input, %{position: 1}}

    assert failure(:truncate, [tokenizer, "a"]) == {:invalid_input, %{}}

    assert failure(:encode_words, [tokenizer, ["a", <<255>>]]) ==
             {:invalid_input, %{word: 1, position: 0}}

    assert failure(:encode_words, [tokenizer, [["a"], [7]]]) == {:invalid_input, %{index: 1}}
    assert failure(:token_bytes, [tokenizer, [-1]]) == {:invalid_input, %{}}
    assert failure(:tensors, [tokenizer, "a"], pad_token: "z") == {:invalid_input, %{token: "z"}}
  end

  test "a special token has its place" do
    tokenizer = tokenizer()
    strict = [special_tokens: :error]
    found = &{:special_token, Enum.into(&1, %{token: "<s>", position: 2})}

    for {function, opts} <- [
          count: strict,
          ids: strict,
          tensors: strict,
          chunk: [max_tokens: 9] ++ strict
        ] do
      assert failure(function, [tokenizer, "a <s>"], opts) == found.([])
      assert failure(function, [tokenizer, ["a <s>"]], opts) == found.(index: 0)
      assert failure(function, [tokenizer, ["a", "a <s>"]], opts) == found.(index: 1)
    end

    assert failure(:count, [tokenizer, {"a", "a <s>"}], strict) == found.(sequence: 1)
    assert failure(:truncate, [tokenizer, "a <s>"], [max_tokens: 9] ++ strict) == found.([])

    assert failure(:encode_words, [tokenizer, [["a"], {["b", "a <s>"], ["a"]}]], strict) ==
             found.(index: 1, sequence: 0, word: 1)
  end

  test "an index counts in the whole batch, also when that is spread over workers" do
    texts = List.duplicate("a", 5000)

    assert {:special_token, %{index: 5000}} =
             failure(:count, [tokenizer(), texts ++ ["<s>"]], special_tokens: :error)

    assert failure(:chunk, [gpt2(), texts ++ ["a 🛳"]], max_tokens: 1) ==
             {:too_long, %{index: 5000, max_tokens: 1, position: 2}}
  end

  test "a budget that is too small is too_long" do
    tokenizer = tokenizer()
    too_long = &{:too_long, %{tokens: &1, max_tokens: &2}}
    assert failure(:chunk, [tokenizer, "a"], max_tokens: 2) == too_long.(2, 2)
    assert failure(:chunk, [tokenizer, ["a"]], max_tokens: 3, prefix: "a b ") == too_long.(4, 3)
    assert failure(:truncate, [tokenizer, "a"], max_tokens: 1) == too_long.(2, 1)
    assert failure(:tensors, [tokenizer, ""], max_length: 1) == too_long.(2, 1)
    assert failure(:tensors, [tokenizer, "a b a"], pad_to: 4, max_length: 9) == too_long.(5, 4)
  end

  test "a limit has its name, the size and the most allowed", %{tmp_dir: folder} do
    pool =
      start_pool(max_text_bytes: 8, max_file_bytes: 200, max_padded_length: 16, max_token_id: 9)

    tokenizer = tokenizer(pool)
    over = &{:limit, %{limit: &1, value: &2, max: &3}}

    for {function, input, opts} <- [
          {:count, "a b a b a b ", []},
          {:ids, "a b a b a b ", []},
          {:tensors, "a b a b a b ", []},
          {:chunk, "a b a b a b ", [max_tokens: 9]},
          {:truncate, "a b a b a b ", [max_tokens: 9]},
          {:encode_words, ["aaaaa", "bbbbb"], []},
          {:token_bytes, [1, 2, 1], []}
        ],
        do: assert(failure(function, [tokenizer, input], opts) == over.(:max_text_bytes, 12, 8))

    assert failure(:tensors, [tokenizer, "a"], pad_to: 17) == over.(:max_padded_length, 17, 16)
    large = write!(folder, "large.json", String.duplicate(" ", 201))
    assert failure(:load, [large], pool: pool) == over.(:max_file_bytes, 201, 200)

    # Only the worker can find this one.
    path = write!(folder, "id.json", ~s({"model": {"type": "WordLevel", "vocab": {"a": 10}}}))

    assert failure(:load, [path], pool: pool) ==
             {:limit, %{limit: :max_token_id, value: 10, max: 9, path: path}}
  end

  test "one preload too many is a limit, also in a cluster" do
    pool = start_pool(cache_bytes: 1)
    assert Pytok.preload!(tokenizer(pool)) == :ok

    for pool <- [pool, {:cluster, pool}] do
      assert {:limit, %{limit: :cache_bytes, max: 1, value: size}} =
               failure(:preload, [Pytok.on_pool(letters(), pool)])

      assert size > 1
    end
  end

  test "a file's error has its path", %{tmp_dir: folder} do
    missing = Path.join(folder, "missing.json")
    assert failure(:load, [missing]) == {:not_found, %{path: missing, posix: :enoent}}
    assert failure(:load, [folder]) == {:not_found, %{path: folder}}
    path = write!(folder, "bad.json", ~s({\n"model" 1}))
    assert failure(:load, [path]) == {:invalid_input, %{path: path, line: 2, column: 9}}
    assert {:invalid_input, %{path: ^path}} = failure(:save, [letters(), path])
  end

  test "functions that return a bare value raise with a kind" do
    error = assert_raise Error, fn -> Pytok.info(tokenizer(:no_such_pool)) end
    assert error.kind == :unavailable

    encoding =
      encode!(tokenizer(start_pool(max_result_bytes: 20_000)), String.duplicate("a ", 600))

    error = assert_raise Error, fn -> Tokenizers.Encoding.get_offsets(encoding) end
    assert %Error{kind: :limit, details: %{limit: :max_result_bytes, max: 20_000}} = error
  end
end
