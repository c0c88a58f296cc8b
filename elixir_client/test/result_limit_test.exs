defmodule Pytok.ResultLimitTest do
  # A result over `max_result_bytes` is refused before it is built, and a result holds its own size.
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias IREE.Tokenizers.Tokenizer, as: Iree
  alias Pytok.Call.{Footprint, Msgpack}
  alias Tokenizers.{Encoding, Model, PostProcessor, PreTokenizer, Tokenizer}
  alias Tokenizers.Encoding.Transformation

  @limit 1_000_000
  @named ~r/over the limit of #{@limit} \(max_result_bytes\)/
  @long String.duplicate("x", 1000)

  setup_all do
    {:ok, model} = Model.WordLevel.init(%{"<unk>" => 0, "a" => 1, "b" => 2, @long => 3})
    {:ok, tokenizer} = Tokenizer.init(model)
    roomy = Tokenizer.set_pre_tokenizer(tokenizer, PreTokenizer.whitespace_split())
    %{roomy: roomy, tight: Pytok.on_pool(roomy, start_pool(max_result_bytes: @limit))}
  end

  # The BEAM kills a test that builds the result before it refuses it.
  setup do
    Process.flag(:max_heap_size, div(100 * @limit, 8))
    :ok
  end

  defp words(count), do: String.duplicate("a ", count)
  defp fixed(tokenizer, length), do: Tokenizer.set_padding(tokenizer, strategy: {:fixed, length})
  defp cut(tokenizer, options), do: Tokenizer.set_truncation(tokenizer, options)
  defp iree(tokenizer), do: %Iree{resource: tokenizer, special_ids: MapSet.new()}

  defp assert_refused(result) do
    assert {:error, message} = result
    assert message =~ @named
  end

  defp assert_exhausted(result) do
    assert {:error, {:resource_exhausted, message}} = result
    assert message =~ @named
  end

  defp assert_own_size(binary),
    do: assert(:binary.referenced_byte_size(binary) <= 1.25 * byte_size(binary) + 64)

  test "a batch's padding counts", %{tight: tokenizer} do
    longest = Tokenizer.set_padding(tokenizer, [])

    for {padded, batch} <- [
          {longest, [words(5000) | List.duplicate("a", 1000)]},
          {fixed(tokenizer, 10_000), List.duplicate("a", 1000)}
        ] do
      assert_refused(Pytok.ids(padded, batch))
      assert_refused(Tokenizer.encode_batch(padded, batch))
      assert_exhausted(Iree.encode_batch(iree(padded), batch))
      assert {:ok, [_]} = Pytok.ids(padded, Enum.take(batch, 1))
    end
  end

  test "transformations count", %{tight: tokenizer} do
    batch = List.duplicate("a", 1000)

    for steps <- [[Transformation.pad(10_000)], Enum.map(2..20, &Transformation.pad/1)] do
      assert_refused(Tokenizer.encode_batch(tokenizer, batch, encoding_transformations: steps))
    end

    steps = [Transformation.pad(2000, pad_token: @long)]
    assert_exhausted(Iree.encode(iree(tokenizer), "a", encoding_transformations: steps))
  end

  test "very many tiny inputs are refused without a worker", %{tight: tokenizer} do
    batch = List.duplicate("", 100_000)
    assert_refused(Pytok.count(tokenizer, batch, timeout: 0))
    assert_refused(Pytok.ids(tokenizer, batch, timeout: 0))
    assert_refused(Tokenizer.encode_batch(tokenizer, batch, timeout: 0))
    assert_refused(Tokenizer.decode_batch(tokenizer, List.duplicate([], 100_000), timeout: 0))
  end

  test "the slices of a batch count together, and keep their order", context do
    batch = for count <- 1..700, do: words(count)
    assert_refused(Tokenizer.encode_batch(context.tight, batch))
    assert_refused(Tokenizer.decode_batch(context.tight, List.duplicate([3], 1200)))
    assert Pytok.count(context.roomy, batch) == {:ok, Enum.to_list(1..700)}
  end

  test "one list of ids that a batch repeats is not packed over and over", %{roomy: tokenizer} do
    tokenizer = Pytok.on_pool(tokenizer, start_pool(max_text_bytes: 100_000))
    batch = 1 |> List.duplicate(10_000) |> List.duplicate(10_000)
    assert {:error, message} = Tokenizer.decode_batch(tokenizer, batch)
    assert message =~ "is 120000, over the limit of 100000 (max_text_bytes)"
  end

  test "overflow windows are counted before they are built", %{tight: tokenizer} do
    repeated = PostProcessor.template(single: String.duplicate("$A ", 40))

    for encoding <- [
          tokenizer |> cut(max_length: 4) |> encode!({words(5000), words(5000)}),
          tokenizer |> cut(max_length: 500, stride: 499) |> encode!(words(5000)),
          tokenizer |> encode!(words(5000)) |> Encoding.truncate(500, stride: 499),
          tokenizer |> cut(max_length: 10) |> fixed(5000) |> encode!(words(500)),
          tokenizer
          |> cut(max_length: 1)
          |> Tokenizer.set_post_processor(repeated)
          |> encode!("a a")
        ] do
      assert_raise Pytok.Error, @named, fn -> Encoding.get_overflowing(encoding) end
    end

    pair = tokenizer |> cut(max_length: 4) |> encode!({words(20), words(20)})
    assert length(Encoding.get_overflowing(pair)) == 99
  end

  test "getters keep to the limit of the encoding's pool", %{tight: tokenizer} do
    encoding = encode!(tokenizer, "a")
    padded = encoding |> Encoding.pad(1_000_000) |> Encoding.truncate(999_999)

    for getter <- ~w(ids u32_ids attention_mask tokens word_ids offsets sequence_ids) do
      assert_raise Pytok.Error, @named, fn -> apply(Encoding, :"get_#{getter}", [padded]) end
    end

    long = Encoding.pad(encoding, 2000, pad_token: @long)
    assert_raise Pytok.Error, @named, fn -> Encoding.get_tokens(long) end
    assert length(Encoding.get_ids(long)) == 2000
    assert inspect(padded, limit: 3) =~ "length: 999999, ids: [1, ...]"
  end

  test "IREE's lists count", %{tight: tokenizer} do
    assert {:ok, _packed} = Tokenizer.encode(tokenizer, words(20_000))
    assert_exhausted(Iree.encode(iree(tokenizer), words(20_000)))

    assert_raise Pytok.Error, ~r/max_result_bytes/, fn ->
      IREE.Tokenizers.Encoding.pad(%IREE.Tokenizers.Encoding{}, 1_000_000, pad_token: @long)
    end
  end

  test "chunks count", %{tight: tokenizer} do
    assert_refused(Pytok.chunk(tokenizer, words(7000), max_tokens: 1))
  end

  test "a reply is weighed before it is decoded" do
    reply = [nil, -200, 1.5, 2 ** 40, "é", @long, {:bin, "a"}, %{"a" => []}, Enum.to_list(0..200)]
    assert Msgpack.decoded_size(Msgpack.pack(reply)) == 213 * 16 + 5 * 32 + 1004

    payload = Msgpack.pack(List.duplicate("", 30_000))
    assert Footprint.check_reply(payload, 2 * @limit) == :ok
    assert {:error, {:limit, message, :limit, _details}} = Footprint.check_reply(payload, @limit)
    assert message =~ @named
  end

  test "the estimate of encodings is near what they take", %{roomy: roomy} do
    batch = for count <- 1..2000, do: words(rem(count, 3))
    {:ok, encodings} = Tokenizer.encode_batch(roomy, batch)
    taken = 8 * :erts_debug.size_shared(encodings)
    assert Footprint.batch(encodings) in div(3 * taken, 4)..(2 * taken)
  end

  test "equal encodings in a row are one term", %{roomy: tokenizer} do
    {:ok, encodings} = Tokenizer.encode_batch(tokenizer, List.duplicate("", 20_000))
    assert 8 * :erts_debug.size_shared(encodings) < 20_000 * 20
  end

  test "a result holds about its own size", %{roomy: tokenizer} do
    text = @long <> " " <> words(20_000)
    encoding = tokenizer |> cut(max_length: 128) |> encode!(text)
    assert_own_size(Encoding.get_u32_ids(encoding))
    Enum.each(Encoding.get_tokens(encoding), &assert_own_size/1)

    for padded <- [tokenizer, fixed(tokenizer, 500)] do
      {:ok, batch} = Pytok.ids(padded, [words(100), text])
      Enum.each(batch, &assert_own_size/1)
    end

    {:ok, texts} = Tokenizer.decode_batch(tokenizer, List.duplicate([3], 50))
    Enum.each(texts, &assert_own_size/1)
    Enum.each(Map.keys(Tokenizer.get_vocab(tokenizer)), &assert_own_size/1)

    {:ok, lists} = Iree.encode(iree(tokenizer), text)
    assert_own_size(hd(lists.tokens))
    assert_own_size(IREE.Tokenizers.Encoding.get_u32_ids(lists))

    {:ok, [small, _large]} = Tokenizer.encode_batch(tokenizer, [words(10), text])
    for stretch <- small.stretches, do: assert_own_size(stretch.source)
  end
end
