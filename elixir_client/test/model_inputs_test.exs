defmodule ModelInputsTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Tokenizers.{Encoding, Tokenizer}

  defp rows(%{shape: {_rows, length}, type: type} = batch, name) do
    bits = if type == :s64, do: 64, else: 32
    Enum.chunk_every(for(<<number::native-size(bits) <- batch[name]>>, do: number), length)
  end

  test "tensors equal padded encodings, also in a batch that is spread over the workers" do
    inputs =
      for n <- 1..1500, do: Enum.at(["a #{n}", {"b", String.duplicate("c ", 30)}], rem(n, 2))

    for side <- [:left, :right], type <- [:s64, :s32, :u32] do
      padding = Tokenizer.set_padding(bert(), direction: side)
      {:ok, batch} = Pytok.tensors(padding, inputs, max_length: 12, type: type)

      {:ok, encodings} =
        padding |> Tokenizer.set_truncation(max_length: 12) |> Tokenizer.encode_batch(inputs)

      assert batch.shape == {1500, 12}
      assert rows(batch, :input_ids) == Enum.map(encodings, &Encoding.get_ids/1)
      assert rows(batch, :attention_mask) == Enum.map(encodings, &Encoding.get_attention_mask/1)
      assert rows(batch, :token_type_ids) == Enum.map(encodings, &Encoding.get_type_ids/1)
    end
  end

  test "tensors take their length from the model or the options" do
    {:ok, tokenizer} = Pytok.load("google-bert/bert-base-uncased")
    long = String.duplicate("a ", 600)
    assert {:ok, %{shape: {1, 512}}} = Pytok.tensors(tokenizer, long)
    assert {:ok, %{shape: {1, 602}}} = Pytok.tensors(tokenizer, long, max_length: :infinity)
    assert {:ok, %{shape: {2, 7}}} = Pytok.tensors(tokenizer, [long, ""], pad_to: 7)
    assert {:ok, %{shape: {1, 8}}} = Pytok.tensors(tokenizer, ["a"], pad_to: {:multiple_of, 8})
    assert {:ok, %{shape: {0, 0}, input_ids: ""}} = Pytok.tensors(tokenizer, [])
    assert {:error, "pad_to is 7" <> _} = Pytok.tensors(tokenizer, long, pad_to: 7, max_length: 9)
    assert {:error, message} = Pytok.tensors(tokenizer, List.duplicate("", 999), pad_to: 999_999)
    assert message =~ "max_result_bytes"
  end

  test "rounding stops at the model's limit" do
    tokenizer = Pytok.load!("google-bert/bert-base-uncased")

    for {words, most, length} <- [
          {498, 512, 500},
          {499, 512, 512},
          {510, 999, 512},
          {511, 999, 600}
        ] do
      options = [pad_to: {:multiple_of, 100}, max_length: most]

      assert Pytok.tensors!(tokenizer, String.duplicate("a ", words), options).shape ==
               {1, length}
    end
  end

  test "encodings become the rows of their texts, and are never truncated" do
    {:ok, pair} = Tokenizer.encode(bert(), {"a", "b c"})
    padded = Encoding.pad(pair, 9, direction: :left, pad_id: 7)
    tensors = &Pytok.tensors(bert(), &1, [pad_token: "[PAD]", errors: :struct] ++ &2)

    iree = %IREE.Tokenizers.Encoding{
      ids: Encoding.get_ids(padded),
      type_ids: Encoding.get_type_ids(padded),
      attention_mask: Encoding.get_attention_mask(padded)
    }

    for side <- [:left, :right] do
      assert {:ok, batch} = tensors.([padded, "d", iree], padding_side: side)
      assert tensors.([{"a", "b c"}, "d", {"a", "b c"}], padding_side: side) == {:ok, batch}
    end

    assert {:ok, %{shape: {1, 6}}} = tensors.(padded, max_length: 6)
    assert {:error, %{kind: :too_long, details: details}} = tensors.(["a", pair], max_length: 5)
    assert details == %{index: 1, tokens: 6, max_tokens: 5}
    assert {:error, %{details: %{index: 1}}} = tensors.([pair, 7], [])
  end

  test "a batch of chats becomes tensors" do
    tokenizer = Pytok.load!("HuggingFaceTB/SmolLM2-135M-Instruct")

    chats =
      for text <- ["Hi", "Hi you"],
          do: Pytok.Chat.encode!(tokenizer, [%{role: "user", content: text}])

    [short, long] = Enum.map(chats, &Encoding.get_ids/1)
    batch = Pytok.tensors!(tokenizer, chats, padding_side: :left)
    assert rows(batch, :input_ids) == [[2 | short], long]
    assert [[0, 1 | _], [1 | _]] = rows(batch, :attention_mask)
  end

  test "tensors need a pad token, which Bumblebee's struct may give" do
    assert {:error, "the tokenizer has no pad token" <> _} = Pytok.tensors(gpt2(), ["a"])
    assert {:error, "the pad token" <> _} = Pytok.tensors(gpt2(), ["a"], pad_token: "<pad>")

    bumblebee = %{
      native_tokenizer: gpt2(),
      special_tokens: %{pad: "<|endoftext|>"},
      length: [2, 4],
      pad_direction: :left
    }

    {:ok, batch} = Pytok.tensors(bumblebee, ["a"])
    assert rows(batch, :input_ids) == [[50256, 64]]
    assert {:ok, %{shape: {1, 4}}} = Pytok.tensors(bumblebee, ["a b c d e f"])
    assert Pytok.truncate(bumblebee, "a b c d e f") == {:ok, "a b c d"}
  end

  test "truncate cuts between graphemes, and sends only the end that it keeps" do
    assert Pytok.truncate(gpt2(), "I love 🦜", max_tokens: 3) == {:ok, "I love "}
    small = Pytok.on_pool(bert(), start_pool(max_text_bytes: 20_000))
    text = "a" <> String.duplicate(" ", 3000) <> String.duplicate("é ", 99_999)
    assert Pytok.truncate(small, text, max_tokens: 4) == {:ok, binary_part(text, 0, 3004)}
    assert Pytok.truncate(small, text, max_tokens: 4, keep: :end) == {:ok, " é é "}
    assert {:error, "max_tokens is required" <> _} = Pytok.truncate(small, text)
  end

  test "words are encoded alone, in pairs and in padded batches" do
    {:ok, [pair, short]} =
      bert() |> Tokenizer.set_padding([]) |> Pytok.encode_words([{["é", "Oban"], ["b"]}, ["a"]])

    assert Encoding.get_word_ids(pair) == [nil, 0, 1, 1, nil, 0, nil]
    assert Enum.slice(Encoding.get_offsets(pair), 1..3) == [{0, 2}, {0, 2}, {2, 4}]
    assert Encoding.get_attention_mask(short) == [1, 1, 1, 0, 0, 0, 0]
    assert {:error, "input must be" <> _} = Pytok.encode_words(bert(), "a b")
    assert {:error, message} = Pytok.encode_words(bert(), [["a"], ["b", <<255>>]])
    assert message =~ "in the word at index 1, in the input at index 1"
  end

  test "the bytes of packed ids join into the text" do
    {:ok, ids} = Pytok.ids(gpt2(), "I love 🦜")
    {:ok, bytes} = Pytok.token_bytes(gpt2(), ids)
    assert IO.iodata_to_binary(bytes) == "I love 🦜"
    assert {:error, "expected a list of token ids" <> _} = Pytok.token_bytes(gpt2(), [-1])
  end
end
