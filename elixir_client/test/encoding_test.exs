defmodule Tokenizers.EncodingTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Pytok.Call.Batch
  alias Tokenizers.{Encoding, Tokenizer}
  alias Tokenizers.Encoding.Transformation

  @moduletag :tmp_dir

  test "aligns tokens, words and bytes" do
    encoding = encode!(bert(), {"Héllo unaffable", "ok"})
    assert Encoding.get_n_sequences(encoding) == 2
    assert Encoding.word_to_tokens(encoding, 1, 0) == {2, 5}
    assert Encoding.word_to_chars(encoding, 1, 0) == {7, 16}
    assert Encoding.word_to_tokens(encoding, 1, 1) == nil

    assert {Encoding.token_to_sequence(encoding, 6), Encoding.token_to_sequence(encoding, 0)} ==
             {1, nil}

    assert Encoding.token_to_chars(encoding, 3) == {0, {10, 13}}
    assert Encoding.token_to_word(encoding, 6) == {1, 0}

    assert {Encoding.char_to_token(encoding, 11, 0), Encoding.char_to_token(encoding, 6, 0)} ==
             {3, nil}

    assert Encoding.char_to_word(encoding, 1, 1) == 0
  end

  test "offsets on either side of 16 bits are read alike, and equal a cluster's" do
    clustered = Pytok.on_pool(letters(), {:cluster, Pytok.Pool})

    for stop <- [65_534, 65_535, 65_536] do
      text = "a c" <> String.duplicate(" ", stop - 4) <> "b"
      encoding = encode!(letters(), text)
      assert Encoding.get_offsets(encoding) == [{0, 1}, {2, 3}, {stop - 1, stop}]
      assert Encoding.get_word_ids(encoding) == [0, 1, 2]
      cut = Encoding.truncate(encoding, 2, direction: :left)
      assert {Encoding.get_ids(cut), Encoding.get_tokens(cut)} == {[0, 2], ["<unk>", "b"]}
      assert encode!(clustered, text) == encoding
    end
  end

  test "lists of any length are packed and unpacked alike" do
    for length <- 0..20 do
      ids = Enum.take(Stream.cycle([0, 0xFFFFFFFF, 7, 2 ** 31, 65_536]), length)
      packed = for id <- ids, into: <<>>, do: <<id::native-32>>
      assert {Batch.pack_ids(ids), Batch.unpack_ids(packed)} == {{:ok, packed}, ids}

      padded = Encoding.pad(encode!(letters(), ""), 3 * length, pad_id: 9)
      assert Encoding.get_u32_ids(padded) == :binary.copy(<<9::native-32>>, 3 * length)
    end
  end

  test "transformations apply in turn, to the overflow too" do
    steps = [
      Transformation.truncate(3, stride: 1),
      Transformation.pad(4, direction: :left, pad_id: 9)
    ]

    encoding = encode!(letters(), "a b a b", encoding_transformations: steps)

    assert {Encoding.get_ids(encoding), Encoding.get_attention_mask(encoding)} ==
             {[9, 1, 2, 1], [0, 1, 1, 1]}

    assert Enum.map(Encoding.get_overflowing(encoding), &Encoding.get_tokens/1) == [
             ~w([PAD] [PAD] a b)
           ]
  end

  test "padding beyond the limit is refused before it is built" do
    encoding = encode!(letters(), "a")

    assert_raise ArgumentError, ~r/max_padded_length/, fn ->
      Encoding.pad(encoding, 4_000_000_000)
    end
  end

  test "a huge truncated pair is small until its overflow is asked for" do
    text = String.duplicate("a b ", 20_000)

    encoding =
      letters() |> Tokenizer.set_truncation(max_length: 8, stride: 2) |> encode!({text, text})

    assert Encoding.get_length(encoding) == 8
    assert :erts_debug.size(encoding) < 500
  end

  @columns ~w(ids tokens offsets type_ids attention_mask special_tokens_mask word_ids sequence_ids)

  @oracle """
  import sys, msgpack, pytok_port
  tokenizer = pytok_port.Tokenizer.from_file(sys.argv[1])
  def view(e):
      return [[getattr(e, name) for name in sys.argv[2].split()], list(map(view, e.overflowing))]
  first = tokenizer.encode(*sys.argv[3:])
  sys.stdout.buffer.write(msgpack.packb([view(first), view(first.truncate(5, stride=2))]))
  """

  # The Python side's tests hold its encodings to the reference.
  test "truncation, overflow and padding equal Python's", %{tmp_dir: folder} do
    pair = {" Ferries  cross the sound at dawn.", "Nobody knows when they come back"}

    for base <- [bert(), published("FacebookAI/roberta-base")], direction <- [:left, :right] do
      tokenizer =
        base
        |> Tokenizer.set_truncation(max_length: 13, stride: 1, direction: direction)
        |> Tokenizer.set_padding(
          strategy: {:fixed, 13},
          pad_to_multiple_of: 4,
          direction: direction
        )

      {:ok, path} = Tokenizer.save(tokenizer, Path.join(folder, "t.json"))
      {packed, 0} = run_python(@oracle, [path, Enum.join(@columns, " ") | Tuple.to_list(pair)])
      encoding = encode!(tokenizer, pair)
      assert length(Encoding.get_overflowing(encoding)) > 2

      assert [view(encoding), view(Encoding.truncate(encoding, 5, stride: 2))] ==
               Pytok.Call.Msgpack.decode!(packed)
    end
  end

  defp view(encoding) do
    columns =
      for name <- @columns,
          do: Pytok.Definition.ModelOptions.rows(apply(Encoding, :"get_#{name}", [encoding]))

    [columns, Enum.map(Encoding.get_overflowing(encoding), &view/1)]
  end
end
