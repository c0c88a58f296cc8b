defmodule Tokenizers.DecodeStreamTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Pytok.Stream.{MutableBinary, Spill}
  alias Tokenizers.{DecodeStream, Decoder, Model, Tokenizer}

  @vocab ~w(<s> ▁Hi <0x0A> <0xE2> <0x82> <0xAC> \uFFFD) |> Enum.with_index() |> Map.new()

  defp byte_fallback do
    {:ok, model} = Model.BPE.init(@vocab, [], byte_fallback: true)
    {:ok, tokenizer} = Tokenizer.init(model)

    decoders = [
      Decoder.replace("▁", " "),
      Decoder.byte_fallback(),
      Decoder.fuse(),
      Decoder.strip(?\s, 1, 0)
    ]

    tokenizer
    |> Tokenizer.set_decoder(Decoder.sequence(decoders))
    |> Tokenizer.add_special_tokens(["<s>"])
  end

  defp steps(stream, tokenizer, ids) do
    for id <- ids do
      assert {:ok, text} = DecodeStream.step(stream, tokenizer, id)
      text
    end
  end

  test "goes on after a character that is never finished" do
    ids = Enum.map(~w(▁Hi <0x0A> <0xE2> ▁Hi ▁Hi), &@vocab[&1])

    assert steps(DecodeStream.new(), byte_fallback(), ids) ==
             ["Hi", "\n", :out_of_range, "\uFFFD Hi", " Hi"]
  end

  test "gives text at once for a byte that can't start a character" do
    assert steps(DecodeStream.new(), gpt2(), List.duplicate(100, 200)) ==
             List.duplicate("\uFFFD", 200)
  end

  test "stays small over long runs, and off ETS" do
    tokenizer = byte_fallback()

    for {run, text} <- [
          {[0], ""},
          {[999], ""},
          {[4], "\uFFFD"},
          {[6], "\uFFFD"},
          {[3, 4, 5], "€"}
        ] do
      %{cell: {atomics, _creator} = cell} = stream = DecodeStream.new(skip_special_tokens: true)
      texts = steps(stream, tokenizer, List.flatten([1, List.duplicate(run, 400)]))
      assert MutableBinary.size(cell) < 600
      assert :ets.match_object(Spill, {{atomics, :_}, :_}) == []

      assert texts |> Enum.filter(&is_binary/1) |> Enum.join() ==
               "Hi" <> String.duplicate(text, 400)

      assert steps(stream, tokenizer, [1]) == [" Hi"]
    end
  end

  test "a bad id leaves the stream as it was" do
    {stream, tokenizer} = {DecodeStream.new(), byte_fallback()}
    assert steps(stream, tokenizer, [3, 4]) == [:out_of_range, :out_of_range]

    assert {:error, "expected a list of token ids" <> _} =
             DecodeStream.step(stream, tokenizer, -1)

    assert steps(stream, tokenizer, [5]) == ["€"]
  end
end
