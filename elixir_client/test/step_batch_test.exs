defmodule Pytok.StepBatchTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Pytok.Error
  alias Tokenizers.{DecodeStream, Decoder, Model, Tokenizer}

  # GPT-2's ids of " 🌿", which is whole only after the third.
  @herb [12520, 234, 123]

  defp new_streams(count), do: for(_ <- 1..count, do: DecodeStream.new())

  defp step(stream, tokenizer, id) do
    with {:ok, text} <- DecodeStream.step(stream, tokenizer, id),
         do: if(text == :out_of_range, do: "", else: text)
  end

  # Two streams that each wait for the last byte of a character.
  defp unfinished(tokenizer) do
    streams = new_streams(2)

    for id <- Enum.take(@herb, 2),
        do: assert(Pytok.step_batch(tokenizer, Enum.zip(streams, [id, id])) == {:ok, ["", ""]})

    Enum.zip(streams, [123, 123])
  end

  test "gives the texts of single steps, whichever streams skip special tokens" do
    long = String.duplicate("long ", 20)

    for tokenizer <- [gpt2(), bert(), Tokenizer.set_decoder(bert(), Decoder.ctc())] do
      tokenizer = Tokenizer.add_tokens(tokenizer, [long])
      ids = ids(tokenizer, "Tea, 茶 🌿 <|endoftext|> [SEP] #{long}isn't it?") ++ [999_999]
      options = for index <- 1..40, do: [skip_special_tokens: rem(index, 2) == 0]
      [batched, single] = for _ <- 1..2, do: Enum.map(options, &DecodeStream.new/1)

      for _ <- 1..25 do
        next = for _ <- options, do: Enum.random(ids)

        assert Pytok.step_batch!(tokenizer, Enum.zip(batched, next)) ==
                 Enum.zip_with(single, next, &step(&1, tokenizer, &2))
      end
    end
  end

  test "takes turns with single steps, takes any kind of tokenizer, and takes no streams" do
    [{stream, id}, other] = unfinished(%{native_tokenizer: gpt2()})
    assert step(stream, gpt2(), id) == " 🌿"
    iree = %IREE.Tokenizers.Tokenizer{resource: gpt2()}
    assert Pytok.step_batch(iree, [other, {stream, 995}]) == {:ok, [" 🌿", " world"]}
    assert Pytok.step_batch(gpt2(), []) == {:ok, []}
  end

  test "keeps a state of any size" do
    for size <- [1, 7, 8, 14, 15, 16, 300, 9000] do
      token = String.duplicate("a", size)
      {:ok, model} = Model.WordLevel.init(%{token => 0, "b" => 1})
      {:ok, tokenizer} = Tokenizer.init(model)
      # CTC's state is the token before, as it drops a repeat.
      tokenizer = Tokenizer.set_decoder(tokenizer, Decoder.ctc())
      stream = DecodeStream.new()
      texts = Enum.flat_map([0, 0, 1, 0], &Pytok.step_batch!(tokenizer, [{stream, &1}]))
      assert texts == [token, "", "b", token]
    end
  end

  test "names a bad or repeated pair, and leaves every stream as it was" do
    [first, {stream, _id} = second] = unfinished(gpt2())

    for bad <- [{stream, -1}, {stream, 2 ** 32}, {stream, 1.0}, {:stream, 1}, stream, first] do
      assert {:error, %Error{kind: :invalid_input, details: %{index: 1}} = error} =
               Pytok.step_batch(gpt2(), [first, bad], errors: :struct)

      assert Pytok.step_batch(gpt2(), [first, bad]) == {:error, error.reason}
      assert assert_raise(Error, fn -> Pytok.step_batch!(gpt2(), [first, bad]) end) == error
    end

    assert {:error, "expected a list" <> _} = Pytok.step_batch(gpt2(), first)
    assert_raise ArgumentError, fn -> Pytok.step_batch(gpt2(), [first], skip: true) end
    assert Pytok.step_batch(gpt2(), [first, second]) == {:ok, [" 🌿", " 🌿"]}
  end

  test "keeps to the pool's limits" do
    steps = for stream <- new_streams(100), do: {stream, 0}

    for {limit, most} <- [max_text_bytes: 399, max_result_bytes: 2000] do
      tokenizer = Pytok.on_pool(letters(), start_pool([{limit, most}]))
      assert {:ok, [_]} = Pytok.step_batch(tokenizer, Enum.take(steps, 1))

      assert {:error, %Error{kind: :limit, details: %{limit: ^limit}}} =
               Pytok.step_batch(tokenizer, steps, errors: :struct)
    end
  end

  test "goes on after a timeout, and after its worker is killed in mid-request" do
    pool = start_pool()
    tokenizer = Pytok.on_pool(gpt2(), pool)
    steps = unfinished(tokenizer)
    [os_pid] = os_pids(pool)
    signal(os_pid, "STOP")
    assert Pytok.step_batch(tokenizer, steps, timeout: 20) == {:error, :timeout}

    waiting = unanswered(pool)
    task = Task.async(fn -> Pytok.step_batch(tokenizer, steps) end)
    eventually(fn -> unanswered(pool) > waiting end)
    signal(os_pid, "KILL")
    assert Task.await(task, 60_000) == {:ok, [" 🌿", " 🌿"]}
  end

  @tag :tmp_dir
  test "steps one by one on a worker of a release that has no batches", %{tmp_dir: folder} do
    older =
      write!(folder, "older.py", """
      from pytok_port.port import operations, routes
      operations.OPERATION_NAMES.remove("decode_steps")
      del routes.ARGUMENT_COUNTS[b"decode_steps"]
      """)

    bundles = Path.wildcard(Application.app_dir(:tokenizers, "priv/python3.*"))

    python =
      script!(folder, """
      PYTHONPATH='#{Enum.join(bundles, ":")}' exec '#{python()}' -c '
      import runpy; runpy.run_path("#{older}"); runpy.run_module("pytok_port", run_name="__main__")
      ' <&3 >&4
      """)

    tokenizer = Pytok.on_pool(gpt2(), start_pool(python: python))

    assert Pytok.Call.Result.unsupported?(
             Pytok.Definition.Value.call(tokenizer, :decode_steps, [[]])
           )

    assert Pytok.step_batch(tokenizer, unfinished(tokenizer)) == {:ok, [" 🌿", " 🌿"]}
  end
end
