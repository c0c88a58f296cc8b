defmodule Pytok.SpecialTokensTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias IREE.Tokenizers.EncodeStream
  alias IREE.Tokenizers.Tokenizer, as: IREETokenizer
  alias Tokenizers.Tokenizer

  @text "hi<|endoftext|>"
  @as_text [5303, 27, 91, 437, 1659, 5239, 91, 29]
  @problem "the text holds the special token '<|endoftext|>' at byte 2"

  test "every function can keep a special token as text, or refuse it" do
    assert ids(gpt2(), @text) == [5303, 50256]
    assert ids(gpt2(), @text, special_tokens: :text) == @as_text
    assert Pytok.count(gpt2(), @text, special_tokens: :text) == {:ok, 8}
    assert Pytok.ids(gpt2(), @text, special_tokens: :text) == Pytok.Call.Batch.pack_ids(@as_text)

    assert {:ok, [%{tokens: 8}]} =
             Pytok.chunk(gpt2(), @text, max_tokens: 9, special_tokens: :text)

    for call <- [
          &Tokenizer.encode/3,
          &Pytok.count/3,
          &Pytok.ids/3,
          &Pytok.chunk(&1, &2, [max_tokens: 9] ++ &3)
        ],
        do: assert(call.(gpt2(), @text, special_tokens: :error) == {:error, @problem})
  end

  test "so can the IREE mirror and its stream" do
    iree = %IREETokenizer{resource: gpt2(), special_ids: MapSet.new([50256])}
    assert {:ok, %{ids: @as_text}} = IREETokenizer.encode(iree, @text, special_tokens: :text)

    for {mode, result} <- [text: {:ok, @as_text}, error: {:error, {:invalid_argument, @problem}}] do
      {:ok, stream} = EncodeStream.new(iree, special_tokens: mode)
      {:ok, early} = EncodeStream.feed(stream, @text)

      assert with({:ok, rest} <- EncodeStream.finalize(stream), do: {:ok, early ++ rest}) ==
               result
    end
  end

  test "the error names the input, also in a batch that is cut into slices" do
    for count <- [1, 3000] do
      batch = List.duplicate(String.duplicate("word ", 20), count) ++ [@text]

      assert Pytok.count(gpt2(), batch, special_tokens: :error) ==
               {:error, "#{@problem}, in the input at index #{count}"}
    end
  end

  test "a wrong argument says what was expected" do
    assert_raise ArgumentError, ~r/expected a tokenizer, got: {:ok, .*take it out/, fn ->
      Pytok.count({:ok, letters()}, "a")
    end

    assert_raise ArgumentError, ~r/:special_tokens to be :match or :text or :error/, fn ->
      Pytok.count(letters(), "a", special_tokens: false)
    end
  end
end
