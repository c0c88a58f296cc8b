defmodule Pytok.Encoding.Assembly do
  @moduledoc false
  # Putting encodings together from stretches: from an answer, padded or truncated.

  alias Pytok.Call.{Batch, Footprint, Result}
  alias Pytok.Encoding.{Answer, Stretch}
  alias Pytok.Pool.{Config, Directory}
  alias Tokenizers.{Encoding, Tokenizer}

  @doc "Encodes and pads. The caller applies the transformations, which this has found room for."
  @spec encode(Tokenizer.t(), term(), map()) :: Result.t([Encoding.t()])
  def encode(tokenizer, inputs, %{encoding_transformations: steps} = options) do
    with :ok <- check_length(tokenizer.pool, longest_pad(steps)),
         {:ok, encodings} <- Batch.texts(tokenizer, :encode, inputs, options, &Answer.read/3),
         do: finish(tokenizer, encodings, steps)
  end

  defp finish(%{padding: nil}, encodings, []), do: {:ok, encodings}

  defp finish(tokenizer, encodings, steps) do
    limit = Directory.config(tokenizer.pool).max_result_bytes

    with {:ok, padding} <- batch_padding(tokenizer, encodings, & &1.length),
         :ok <- check_growth(encodings, List.wrap(padding && {:pad, padding}) ++ steps, limit) do
      case padding do
        nil -> {:ok, encodings}
        {target, options} -> {:ok, Enum.map(encodings, &pad(&1, target, options))}
      end
    end
  end

  @doc "One encoding, from its decoded stretches."
  @spec from_answer(list(), pos_integer()) :: Encoding.t()
  def from_answer(answer, limit) do
    stretches = for [run, label, window] <- answer, do: Stretch.from_wire(run, label, window)
    join(stretches, limit)
  end

  # Each step is taken to add a stretch, and the longest padding to stay.
  defp check_growth(encodings, steps, limit) do
    target = longest_pad(steps)
    added = Enum.reduce(encodings, 0, &(&2 + max(target - &1.length, 0)))

    bytes =
      Footprint.batch(encodings) + Footprint.padding(length(encodings) * length(steps), added)

    Footprint.check(limit, bytes, "the padded encodings")
  end

  @doc "The length and the options that the tokenizer pads this batch with, or `nil`."
  @spec batch_padding(Tokenizer.t(), [item], (item -> integer())) ::
          Result.t({non_neg_integer(), map()} | nil)
        when item: var
  def batch_padding(%{padding: nil}, _items, _length), do: {:ok, nil}

  def batch_padding(%{padding: padding, pool: pool}, items, length) do
    longest = Enum.reduce(items, 0, &max(length.(&1), &2))
    wanted = if is_map(padding["strategy"]), do: padding["strategy"]["Fixed"], else: longest
    target = wanted + Integer.mod(-wanted, max(padding["pad_to_multiple_of"] || 1, 1))
    grown = if target > longest, do: target, else: 0

    options = %{
      direction: if(padding["direction"] == "Left", do: :left, else: :right),
      pad_id: padding["pad_id"],
      pad_type_id: padding["pad_type_id"],
      pad_token: padding["pad_token"]
    }

    with :ok <- check_length(pool, grown), do: {:ok, {target, options}}
  end

  @doc "The `max_result_bytes` of the pool that made it. An encoding of an earlier release has none."
  @spec limit(Encoding.t()) :: pos_integer()
  def limit(%{max_result_bytes: limit}) when is_integer(limit), do: limit
  def limit(_encoding), do: Directory.config(Pytok.Pool).max_result_bytes

  @doc "The bytes of its tokens' texts. Padding shares one text, but a copy of it would not."
  @spec text_size(Encoding.t()) :: non_neg_integer()
  def text_size(encoding), do: Enum.reduce(encoding.stretches, 0, &(&2 + Stretch.text_size(&1)))

  @spec join([Stretch.t()], pos_integer()) :: Encoding.t()
  def join(stretches, limit) do
    {length, ranges, truncated?} = survey(stretches, 0, %{}, false)

    %Encoding{
      stretches: stretches,
      length: length,
      ranges: ranges,
      overflow: if(truncated?, do: {:windows, stretches}, else: {:list, []}),
      max_result_bytes: limit
    }
  end

  defp survey([], length, ranges, truncated?), do: {length, ranges, truncated?}

  defp survey([stretch | rest], position, ranges, truncated?) do
    %{start: start, stop: stop, sequence_ids: ids, window: window} = stretch
    next = position + stop - start
    survey(rest, next, extend(ranges, ids, position, next), truncated? or window != nil)
  end

  # A stretch lengthens its sequence's range if it follows that directly, and else replaces it.
  defp extend(ranges, [], _start, _stop), do: ranges

  defp extend(ranges, [id | ids], start, stop) do
    case ranges do
      %{^id => {first, ^start}} -> extend(%{ranges | id => {first, stop}}, ids, start, stop)
      _ -> extend(Map.put(ranges, id, {start, stop}), ids, start, stop)
    end
  end

  @doc "The greatest length that these transformations pad to, or 0."
  @spec longest_pad(list()) :: non_neg_integer()
  def longest_pad([]), do: 0

  def longest_pad([{:pad, {length, _opts}} | steps]) when is_integer(length),
    do: max(length, longest_pad(steps))

  def longest_pad([_other | steps]), do: longest_pad(steps)

  @spec padded_length!(term()) :: non_neg_integer()
  def padded_length!(length) do
    Pytok.Support.Options.check!(length, :count, "the length")

    case check_length(Pytok.Pool, length) do
      :ok -> length
      {:error, {:limit, message, _kind, _details}} -> raise ArgumentError, message
    end
  end

  defp check_length(_pool, 0), do: :ok

  defp check_length(pool, length),
    do:
      Config.check_limit(Directory.config(pool), :max_padded_length, length, "the padded length")

  @spec padding_schema() :: Pytok.Support.Options.schema()
  defdelegate padding_schema, to: Stretch

  @doc "Applies transformations with the functions of either namespace's `Encoding` module."
  @spec transform(encoding, list(), module()) :: encoding when encoding: var
  def transform(encoding, transformations, module) do
    Enum.reduce(transformations, encoding, fn
      {:pad, {length, opts}}, encoding -> module.pad(encoding, length, opts)
      {:truncate, {length, opts}}, encoding -> module.truncate(encoding, length, opts)
      {:set_sequence_id, id}, encoding -> module.set_sequence_id(encoding, id)
    end)
  end

  @spec pad(Encoding.t(), non_neg_integer(), map()) :: Encoding.t()
  def pad(encoding, target, options) do
    count = max(target - encoding.length, 0)
    filler = if count > 0, do: [Stretch.padding(count, options)], else: []

    {stretches, shift} =
      if options.direction == :left,
        do: {filler ++ encoding.stretches, count},
        else: {encoding.stretches ++ filler, 0}

    %{
      encoding
      | stretches: stretches,
        length: encoding.length + count,
        ranges: shifted(encoding.ranges, shift),
        overflow: padded(encoding.overflow, target, options)
    }
  end

  defp shifted(ranges, 0), do: ranges
  defp shifted(ranges, by), do: Map.new(ranges, fn {id, {a, b}} -> {id, {a + by, b + by}} end)

  defp padded({:list, []} = none, _target, _options), do: none
  defp padded(overflow, target, options), do: {:padded, overflow, target, options}

  @spec truncate(Encoding.t(), non_neg_integer(), non_neg_integer(), boolean()) :: Encoding.t()
  def truncate(%{length: total} = encoding, length, _stride, _from_left) when length >= total,
    do: encoding

  def truncate(encoding, 0, _stride, _from_left),
    do: %Encoding{overflow: {:list, [encoding]}, max_result_bytes: limit(encoding)}

  def truncate(_encoding, length, stride, _from_left) when stride >= length,
    do: raise(ArgumentError, "the stride, #{stride}, must be less than the #{length} tokens kept")

  def truncate(%{stretches: stretches, length: total} = encoding, length, stride, from_left) do
    kept = piece(stretches, Stretch.first_span(total, length, from_left), limit(encoding))
    %{kept | overflow: {:cut, stretches, total, length, stride, from_left}}
  end

  @spec piece([Stretch.t()], Encoding.span(), pos_integer()) :: Encoding.t()
  def piece(stretches, {start, stop} = span, limit),
    do: %Encoding{
      stretches: Stretch.slice(stretches, span),
      length: stop - start,
      max_result_bytes: limit
    }
end
