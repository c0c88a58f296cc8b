defmodule Pytok.LookupsTest do
  # Look-ups on the BEAM, against a worker's operations of the same names.
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias IREE.Tokenizers.Tokenizer, as: IREETokenizer
  alias Pytok.Definition.{Parts, Value}
  alias Tokenizers.{Model, Tokenizer}

  @tokens ["", "\0", "é", "▁茶", String.duplicate("long", 20), String.duplicate("x", 300)] ++
            ~w(a b c ab <unk> <s>)

  # With a pool that is not running, a look-up that asked a worker would raise.
  defp check(tokenizer, tokens \\ @tokens, ids \\ 0..24) do
    alone = Pytok.on_pool(tokenizer, :not_running)
    found = Enum.map(tokens, &Tokenizer.token_to_id(alone, &1))
    assert found == Enum.map(tokens, &Value.call!(tokenizer, :token_to_id, [{:bin, &1}]))
    ids = Enum.concat(ids, Enum.reject(found, &is_nil/1))

    assert Enum.map(ids, &Tokenizer.id_to_token(alone, &1)) ==
             Enum.map(ids, &Value.call!(tokenizer, :id_to_token, [&1]))

    for added <- [true, false] do
      assert Tokenizer.get_vocab_size(alone, with_added_tokens: added) ==
               Value.call!(tokenizer, :vocab_size, [added])
    end

    assert IREETokenizer.unk_token_id(alone) == Value.call!(tokenizer, :unknown_id, [])
    tokenizer
  end

  defp some_tokens, do: Enum.take_random(@tokens, Enum.random(0..6))

  # Ids have holes and are shared, and a Unigram's pieces repeat.
  defp odd_model do
    vocab = Map.new(some_tokens(), &{&1, Enum.random([Enum.random(0..8), Enum.random(0..300)])})
    pieces = for token <- ["a"] ++ some_tokens() ++ some_tokens(), do: {token, -1.0}

    {:ok, model} =
      case Enum.random(1..4) do
        1 -> Model.WordLevel.init(vocab)
        2 -> Model.WordPiece.init(vocab, unk_token: "a")
        3 -> Model.BPE.init(vocab, [])
        4 -> Model.Unigram.init(pieces, unk_id: Enum.random(0..(length(pieces) - 1)))
      end

    model
  end

  defp with_shared_ids(tokenizer) do
    tokens = for token <- some_tokens(), token != "", do: %{content: token, id: Enum.random(0..3)}
    Value.put_part(tokenizer, :added_tokens, Parts.pack(Enum.sort_by(tokens, & &1.id)))
  end

  test "odd vocabularies give a worker's results through every setter" do
    :rand.seed(:exsss, 16)

    for _ <- 1..40 do
      {:ok, tokenizer} = Tokenizer.init(odd_model())

      Enum.reduce(1..6, check(tokenizer), fn _, tokenizer ->
        case Enum.random(1..5) do
          1 -> Tokenizer.add_tokens(tokenizer, some_tokens())
          2 -> Tokenizer.add_special_tokens(tokenizer, some_tokens())
          3 -> with_shared_ids(tokenizer)
          _ -> Tokenizer.set_model(tokenizer, odd_model())
        end
        |> check()
      end)
    end
  end

  test "the worker that added tokens renumbers them as any other does" do
    {:ok, model} = Model.WordLevel.init(%{"w" => 0, "x" => 1, "y" => 2, "z" => 3})

    # "c" is added first, but "a" has the lower id.
    changed =
      letters()
      |> Pytok.on_pool(start_pool())
      |> Tokenizer.add_tokens(["c", "a"])
      |> Tokenizer.set_model(model)

    assert ids(check(changed), "a c") == [4, 5]
  end

  test "published vocabularies are found whole" do
    for tokenizer <- [gpt2(), bert(), published("google-t5/t5-small")] do
      check(tokenizer)
      alone = Pytok.on_pool(tokenizer, :not_running)

      for {token, token_id} <- Tokenizer.get_vocab(tokenizer) do
        assert Tokenizer.token_to_id(alone, token) == token_id
        assert Tokenizer.id_to_token(alone, token_id) == token
      end
    end
  end

  @tag :tmp_dir
  test "a trained tokenizer has its new tokens", %{tmp_dir: folder} do
    tokenizer = Tokenizer.add_special_tokens(letters(), ["<s>"])
    {:ok, trained} = Tokenizer.train_from_files(tokenizer, [write!(folder, "corpus", "ab c é c")])
    assert Tokenizer.token_to_id(check(trained), "é")
  end

  test "what is no token or id gives nil, with an index or without" do
    for tokenizer <- [letters(), Map.delete(letters(), :extras)] do
      for token <- [<<255>>, <<"a", 255, "b">>],
          do: assert(Tokenizer.token_to_id(tokenizer, token) == nil)

      for token_id <- [-1, 3, 2 ** 32 + 1, 2 ** 80],
          do: assert(Tokenizer.id_to_token(tokenizer, token_id) == nil)
    end
  end

  test "an index is not used for parts that an earlier release has changed" do
    {:ok, model} = Model.WordLevel.init(%{"c" => 0})
    tokenizer = letters()

    for changed <- [Tokenizer.add_tokens(tokenizer, ["c"]), Tokenizer.set_model(tokenizer, model)],
        stale <- [%{changed | extras: tokenizer.extras}, Map.delete(changed, :extras)] do
      token_id = Tokenizer.token_to_id(changed, "c")
      assert Tokenizer.token_to_id(stale, "c") == token_id
      assert Tokenizer.id_to_token(stale, token_id) == "c"
      assert Tokenizer.get_vocab_size(stale) == Tokenizer.get_vocab_size(changed)
      check(Tokenizer.add_tokens(stale, ["ab"]))
    end
  end

  test "a value stays small on the heap, and a token keeps none of it alive" do
    tokenizer = Tokenizer.add_tokens(gpt2(), for(number <- 1..2000, do: "<#{number}>"))
    assert :erts_debug.flat_size(tokenizer) < 1000
    long = tokenizer |> Tokenizer.get_vocab() |> Map.keys() |> Enum.max_by(&byte_size/1)
    token = Tokenizer.id_to_token(tokenizer, Tokenizer.token_to_id(tokenizer, long))
    assert :binary.referenced_byte_size(token) == byte_size(long)
  end
end
