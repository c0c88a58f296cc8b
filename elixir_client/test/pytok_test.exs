defmodule PytokTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Pytok.{BpeOptions, Gpt2Vocab, NaiveTokenizer}
  alias Tokenizers.{Encoding, Model, Tokenizer}

  @moduletag :tmp_dir

  test "count ignores truncation and padding, and ids follows them" do
    tokenizer =
      bert() |> Tokenizer.set_truncation(max_length: 4) |> Tokenizer.set_padding(direction: :left)

    assert Pytok.count(tokenizer, ["a b c d", "", {"a", "b"}]) == {:ok, [6, 2, 5]}
    assert Pytok.count(tokenizer, "a b c d", add_special_tokens: false) == {:ok, 4}
    {:ok, encodings} = Tokenizer.encode_batch(tokenizer, ["a b c d", ""])

    assert Pytok.ids(tokenizer, ["a b c d", ""]) ==
             {:ok, Enum.map(encodings, &Encoding.get_u32_ids/1)}

    assert Pytok.ids(letters(), "b") == {:ok, <<2::native-32>>}
  end

  test "chunks have byte positions, and their own counts" do
    text = "Über alles.\n\nZweiter Absatz, länger als der erste."
    {:ok, chunks} = Pytok.chunk(bert(), text, max_tokens: 10)
    assert Enum.map_join(chunks, & &1.text) == text
    assert hd(chunks) == %{text: "Über alles.\n\n", start: 0, stop: 14, tokens: 6}

    assert Pytok.count(bert(), Enum.map(chunks, & &1.text)) ==
             {:ok, Enum.map(chunks, & &1.tokens)}

    assert {:error, "overlap must be" <> _} = Pytok.chunk(bert(), text, max_tokens: 9, overlap: 9)
    assert {:error, "max_tokens is required" <> _} = Pytok.chunk(bert(), text, [])
  end

  test "info tells which stages run compiled" do
    assert %{kernels: kernels, python: "3." <> _, protocol: 1} = Pytok.info()
    {backtracking, _text} = endless()

    assert Pytok.info(backtracking).stages == %{
             model: kernels,
             pre_tokenizer: false,
             decoder: kernels
           }
  end

  test "BpeOptions and Gpt2Vocab read GPT-2's files", %{tmp_dir: folder} do
    {:ok, [vocab, merges]} = Model.save(Tokenizer.get_model(gpt2()), folder)

    options = [
      byte_level: true,
      special_tokens: %{"<s>" => 60_000},
      beginning_of_sentence_token: "<s>"
    ]

    {:ok, built} = BpeOptions.build([vocabulary: vocab, merges: merges] ++ options)
    assert ids(built, "Hello world") == [60_000, 15496, 995]
    assert Tokenizer.decode(built, ids(built, "é 世界")) == {:ok, "é 世界"}
    assert BpeOptions.build([]) == {:error, "the option :vocabulary is required"}

    assert {:error, "end_of_sentence_token" <> _} =
             BpeOptions.build(vocabulary: %{}, end_of_sentence_token: "x")

    {:ok, words} = Gpt2Vocab.from_file(vocab)
    assert Enum.map(["Hello", "no such"], &Gpt2Vocab.token_to_id(words, &1)) == [15496, 50256]
    assert Enum.map([15496, -1], &Gpt2Vocab.id_to_token(words, &1)) == ["Hello", "<|endoftext|>"]
    assert Gpt2Vocab.special_indices(words) == %{50256 => "<|endoftext|>"}
    assert {:error, message} = Gpt2Vocab.from_file(write!(folder, "v.json", "{}"))
    assert message =~ "lacks the special token"
  end

  test "the naive tokenizer trains, saves and loads", %{tmp_dir: folder} do
    untrained = NaiveTokenizer.new()
    assert NaiveTokenizer.encode(untrained, "a") == {:error, "the tokenizer is not trained"}

    {:ok, naive, %{training_time: _}} =
      NaiveTokenizer.train(untrained, write!(folder, "a", "The Dog the"), "a")

    {:ok, naive, _} = NaiveTokenizer.train(naive, write!(folder, "b", "fox"), "b")
    assert NaiveTokenizer.vocab_tokens(naive) == [" ", "the", "dog", "<UNK>", "fox"]

    assert {NaiveTokenizer.corpus(naive), NaiveTokenizer.size(naive)} ==
             {%{"a" => 11, "b" => 3}, 0}

    {:ok, _} = NaiveTokenizer.save(naive, path = Path.join(folder, "naive.json"))
    {:ok, loaded} = NaiveTokenizer.load(path)
    assert NaiveTokenizer.encode(loaded, "DOG  cat fox") == {:ok, [2, 3, 3, 0, 4]}
    assert NaiveTokenizer.decode(loaded, [2, 0, 77]) == {:ok, "dog <UNK>"}
    assert NaiveTokenizer.size(loaded) == File.stat!(path).size
  end
end
