defmodule Pytok.Call.Footprint do
  @moduledoc false
  # Estimates, in bytes, of the memory that results take on a 64-bit BEAM, and the check against
  # `max_result_bytes`. Each can be worked out before its result is built.

  alias Pytok.Call.{Msgpack, Result}
  alias Pytok.Encoding.Stretch
  alias Pytok.Pool.Config

  @cell 16
  # A binary's header. One of over 64 bytes has a larger one, which is small beside its bytes.
  @binary 24
  @span 24
  @chunk 160
  # An encoding's struct and its ranges.
  @encoding 192
  @stretch 160
  # Padding and overflow windows take no room until a getter expands them. A token of theirs
  # counts as it then will: as a cell of one list, or as its share of the four packed columns.
  @unexpanded_token 16
  # One byte of msgpack decodes to at most this much, which an empty string in a list counts as.
  @most_per_reply_byte 48

  @spec check(pos_integer(), non_neg_integer(), String.t()) :: :ok | Result.error()
  def check(limit, bytes, _what) when bytes <= limit, do: :ok

  def check(limit, bytes, what) do
    # A template that repeats a sequence can make a number with thousands of digits.
    shown = min(bytes, 2 ** 63)
    subject = "the estimated size in bytes of #{what}"
    Config.check_limit(%{max_result_bytes: limit}, :max_result_bytes, shown, subject)
  end

  @doc "As `check/3`, but raises `Pytok.Error`."
  @spec check!(pos_integer(), non_neg_integer(), String.t()) :: :ok
  def check!(limit, bytes, _what) when bytes <= limit, do: :ok
  def check!(limit, bytes, what), do: limit |> check(bytes, what) |> Result.unwrap!()

  @doc "Checks the terms that a worker's reply would decode to, without building them."
  @spec check_reply(binary(), pos_integer()) :: :ok | Result.error()
  def check_reply(payload, limit) when byte_size(payload) * @most_per_reply_byte <= limit, do: :ok
  def check_reply(payload, limit), do: check(limit, Msgpack.decoded_size(payload), "the reply")

  @doc "A list of small integers or atoms."
  @spec numbers(non_neg_integer()) :: non_neg_integer()
  def numbers(count), do: count * @cell

  @doc "A list of `{start, stop}`."
  @spec spans(non_neg_integer()) :: non_neg_integer()
  def spans(count), do: count * (@cell + @span)

  @doc "A list of binaries that have `bytes` in all."
  @spec binaries(non_neg_integer(), non_neg_integer()) :: non_neg_integer()
  def binaries(count, bytes), do: count * (@cell + @binary) + bytes

  @doc "A list of chunks, whose texts are slices of the caller's."
  @spec chunks(non_neg_integer()) :: non_neg_integer()
  def chunks(count), do: count * @chunk

  @doc "Encodings that hold no text of their own, each of so many stretches and tokens."
  @spec encodings(non_neg_integer(), non_neg_integer(), non_neg_integer()) :: non_neg_integer()
  def encodings(count, stretches, tokens),
    do: count * (@encoding + stretches * @stretch + tokens * @unexpanded_token)

  @doc "Stretches of padding that have so many tokens in all."
  @spec padding(non_neg_integer(), non_neg_integer()) :: non_neg_integer()
  def padding(stretches, tokens), do: stretches * @stretch + tokens * @unexpanded_token

  @doc "The lists of an `IREE.Tokenizers.Encoding` of `count` tokens, whose texts have `bytes`."
  @spec columns(non_neg_integer(), non_neg_integer(), boolean()) :: non_neg_integer()
  def columns(count, bytes, with_offsets) do
    offsets = if with_offsets, do: spans(count), else: 0
    4 * numbers(count) + binaries(count, bytes) + offsets
  end

  @doc "A batch's results: counts, packed ids, texts, chunks, or encodings before they are padded."
  @spec batch(list()) :: non_neg_integer()
  def batch(results), do: batch(results, 0)

  defp batch([], total), do: total
  defp batch([result | rest], total), do: batch(rest, total + result(result))

  defp result(count) when is_integer(count), do: numbers(1)
  defp result(data) when is_binary(data), do: binaries(1, byte_size(data))
  defp result(spans) when is_list(spans), do: List.foldl(spans, @cell, &(&2 + chunk(&1)))
  defp result(%{stretches: stretches}), do: stretches(stretches, @encoding)

  defp chunk([_start, _stop, _tokens, headings]),
    do: @chunk + binaries(length(headings), IO.iodata_length(headings))

  # The encodings of a batch share the stretches of their special tokens.
  defp stretches([%{special: true} | rest], total), do: stretches(rest, total + @cell)

  defp stretches([stretch | rest], total),
    do: stretches(rest, total + @stretch + Stretch.held_size(stretch))

  defp stretches([], total), do: total
end
