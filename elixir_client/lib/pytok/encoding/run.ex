defmodule Pytok.Encoding.Run do
  @moduledoc false
  # Reads the tokens of one sequence, as a worker packs them. All numbers are native and unsigned.
  #
  #            count          n ids   2n offsets   n word ids   n text ends   texts
  #   wide     n              32      32           32           32            bytes
  #   narrow   n + @narrow    32      16           16           16            bytes
  #
  # Functions take the tokens from `start` up to `stop`.

  alias Pytok.Support.Binaries

  @narrow 0x80000000
  @no_word 0xFFFFFFFF
  @narrow_no_word 0xFFFF

  @type t :: binary()
  @typep index :: non_neg_integer()

  @compile {:inline, shape: 1, word: 2, text: 3, cut: 3}

  defmacrop u16, do: quote(do: native - 16)
  defmacrop u32, do: quote(do: native - 32)

  @spec count(t()) :: non_neg_integer()
  def count(<<head::u32(), _::binary>>), do: Bitwise.band(head, @narrow - 1)

  # The number of tokens, and the bytes of each offset, word id and text end.
  defp shape(<<head::u32(), _::binary>>) when head >= @narrow, do: {head - @narrow, 2}
  defp shape(<<head::u32(), _::binary>>), do: {head, 4}

  @spec packed_ids(t(), index(), index()) :: binary()
  def packed_ids(run, start, stop), do: binary_part(run, 4 + 4 * start, 4 * (stop - start))

  @doc "A column as a list, in front of `tail`."
  @spec listed(t(), :ids | :offsets | :word_ids | :tokens, index(), index(), list()) :: list()
  def listed(run, :ids, start, stop, tail), do: run |> packed_ids(start, stop) |> unpack_ids(tail)

  def listed(run, column, start, stop, tail) do
    {count, width} = shape(run)
    offsets_at = 4 + 4 * count
    size = width * (stop - start)

    case column do
      :offsets ->
        run |> binary_part(offsets_at + width * 2 * start, 2 * size) |> offsets(width, tail)

      :word_ids ->
        run |> binary_part(offsets_at + width * (2 * count + start), size) |> words(width, tail)

      :tokens ->
        ends = binary_part(run, offsets_at + width * (3 * count + start), size)
        texts_at = offsets_at + width * 4 * count
        joined = binary_part(run, texts_at, byte_size(run) - texts_at)
        texts(ends, width, joined, text_before(run, start), tail)
    end
  end

  # A step of these loops costs more than a number does, so each first tries to take several.

  @doc "Packed ids as a list, in front of `tail`."
  @spec unpack_ids(binary(), list()) :: list()
  def unpack_ids(
        <<a::u32(), b::u32(), c::u32(), d::u32(), e::u32(), f::u32(), g::u32(), h::u32(),
          rest::binary>>,
        tail
      ),
      do: [a, b, c, d, e, f, g, h | unpack_ids(rest, tail)]

  def unpack_ids(<<token_id::u32(), rest::binary>>, tail), do: [token_id | unpack_ids(rest, tail)]
  def unpack_ids(<<>>, tail), do: tail

  defp offsets(
         <<a::u16(), b::u16(), c::u16(), d::u16(), e::u16(), f::u16(), rest::binary>>,
         2,
         tail
       ),
       do: [{a, b}, {c, d}, {e, f} | offsets(rest, 2, tail)]

  defp offsets(<<start::u16(), stop::u16(), rest::binary>>, 2, tail),
    do: [{start, stop} | offsets(rest, 2, tail)]

  defp offsets(<<start::u32(), stop::u32(), rest::binary>>, 4, tail),
    do: [{start, stop} | offsets(rest, 4, tail)]

  defp offsets(<<>>, _width, tail), do: tail

  defp words(<<a::u16(), b::u16(), c::u16(), d::u16(), rest::binary>>, 2, tail)
       when @narrow_no_word not in [a, b, c, d],
       do: [a, b, c, d | words(rest, 2, tail)]

  defp words(<<number::u16(), rest::binary>>, 2, tail),
    do: [word(number, @narrow_no_word) | words(rest, 2, tail)]

  defp words(<<number::u32(), rest::binary>>, 4, tail),
    do: [word(number, @no_word) | words(rest, 4, tail)]

  defp words(<<>>, _width, tail), do: tail

  defp word(none, none), do: nil
  defp word(number, _none), do: number

  # The BEAM itself copies a slice of up to 64 bytes, so those need no detaching.
  defp texts(<<a::u16(), b::u16(), c::u16(), d::u16(), ends::binary>>, 2, joined, start, tail)
       when d - start <= 64 do
    rest = texts(ends, 2, joined, d, tail)
    [cut(joined, start, a), cut(joined, a, b), cut(joined, b, c), cut(joined, c, d) | rest]
  end

  defp texts(<<stop::u16(), ends::binary>>, 2, joined, start, tail),
    do: [text(joined, start, stop) | texts(ends, 2, joined, stop, tail)]

  defp texts(<<stop::u32(), ends::binary>>, 4, joined, start, tail),
    do: [text(joined, start, stop) | texts(ends, 4, joined, stop, tail)]

  defp texts(<<>>, _width, _joined, _start, tail), do: tail

  defp text(joined, start, stop) when stop - start <= 64, do: cut(joined, start, stop)
  defp text(joined, start, stop), do: Binaries.detach(cut(joined, start, stop))

  defp cut(joined, start, stop), do: binary_part(joined, start, stop - start)

  @doc "The bytes of the tokens' texts."
  @spec text_size(t(), index(), index()) :: non_neg_integer()
  def text_size(run, start, stop), do: text_before(run, stop) - text_before(run, start)

  defp text_before(_run, 0), do: 0

  defp text_before(run, token) do
    {count, width} = shape(run)

    case binary_part(run, 4 + 4 * count + width * (3 * count + token - 1), width) do
      <<bytes::u16()>> -> bytes
      <<bytes::u32()>> -> bytes
    end
  end

  @doc "A wide run as `encode_compact` gives it: narrow, if its numbers fit."
  @spec narrow(t()) :: t()
  def narrow(<<count::u32(), rest::binary>> = run) do
    {ids_size, columns_size} = {4 * count, 16 * count}
    <<ids::binary-size(ids_size), columns::binary-size(columns_size), texts::binary>> = rest

    case halve(columns, <<>>) do
      nil -> run
      halved -> IO.iodata_to_binary([<<count + @narrow::u32()>>, ids, halved, texts])
    end
  end

  defguardp fits(number) when number < @narrow_no_word or number == @no_word

  # Each token has four numbers in the three columns, so they can be taken four at a time.
  defp halve(<<a::u32(), b::u32(), c::u32(), d::u32(), rest::binary>>, done)
       when fits(a) and fits(b) and fits(c) and fits(d),
       do: halve(rest, <<done::binary, a::u16(), b::u16(), c::u16(), d::u16()>>)

  defp halve(<<>>, done), do: done
  defp halve(_too_large, _done), do: nil
end
