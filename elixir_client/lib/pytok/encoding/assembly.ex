defmodule Pytok.Encoding.Assembly do
  @moduledoc false
  # Putting encodings together from stretches: from an answer, padded, truncated, or overflowing.
  #
  # `overflow` only says how the windows would be made, as a long pair has millions of them.

  alias Pytok.Call.{Batch, Result}
  alias Pytok.Encoding.Stretch
  alias Pytok.Pool.{Config, Directory}
  alias Tokenizers.{Encoding, Tokenizer}

  @spec encode(Tokenizer.t(), term(), map()) :: Result.t([Encoding.t()])
  def encode(tokenizer, inputs, options) do
    with :ok <- check_padding(tokenizer.pool, options.encoding_transformations),
         {:ok, answers} <-
           Batch.texts(tokenizer, :encode, inputs, options.add_special_tokens, options.timeout) do
      encodings =
        for stretches <- answers, do: stretches |> Enum.map(&Stretch.from_wire/1) |> join()

      pad_batch(tokenizer, encodings, & &1.length, &pad/3)
    end
  end

  @doc "Pads each item as the tokenizer's setting says."
  @spec pad_batch(Tokenizer.t(), [item], (item -> integer()), (item, integer(), map() -> item)) ::
          Result.t([item])
        when item: var
  def pad_batch(%{padding: nil}, items, _length, _pad), do: {:ok, items}

  def pad_batch(%{padding: padding, pool: pool}, items, length, pad) do
    longest = items |> Enum.map(length) |> Enum.max(fn -> 0 end)
    wanted = if is_map(padding["strategy"]), do: padding["strategy"]["Fixed"], else: longest
    target = wanted + Integer.mod(-wanted, max(padding["pad_to_multiple_of"] || 1, 1))
    grown = if target > longest, do: target, else: 0

    options = %{
      direction: if(padding["direction"] == "Left", do: :left, else: :right),
      pad_id: padding["pad_id"],
      pad_type_id: padding["pad_type_id"],
      pad_token: padding["pad_token"]
    }

    with :ok <- check_length(pool, grown),
         do: {:ok, Enum.map(items, &pad.(&1, target, options))}
  end

  defp join(stretches), do: join(stretches, 0, %{}, stretches)

  defp join([], length, ranges, stretches),
    do: %Encoding{
      stretches: stretches,
      length: length,
      ranges: ranges,
      overflow: {:windows, stretches}
    }

  defp join([stretch | rest], start, ranges, stretches) do
    stop = start + Stretch.size(stretch)

    ranges =
      Enum.reduce(stretch.sequence_ids, ranges, fn id, ranges ->
        case ranges do
          %{^id => {first, ^start}} -> %{ranges | id => {first, stop}}
          _ -> Map.put(ranges, id, {start, stop})
        end
      end)

    join(rest, stop, ranges, stretches)
  end

  defp check_padding(_pool, []), do: :ok

  defp check_padding(pool, transformations) do
    longest =
      Enum.max([0 | for({:pad, {length, _}} <- transformations, is_integer(length), do: length)])

    check_length(pool, longest)
  end

  @spec padded_length!(term()) :: non_neg_integer()
  def padded_length!(length) do
    case check_length(Pytok.Pool, Pytok.Support.Options.check!(length, :count, "the length")) do
      :ok -> length
      {:error, {:limit, message}} -> raise ArgumentError, message
    end
  end

  defp check_length(pool, length),
    do:
      Config.check_limit(Directory.config(pool), :max_padded_length, length, "the padded length")

  @doc "The options of padding, for `Pytok.Support.Options`."
  @spec padding_schema() :: Pytok.Support.Options.schema()
  def padding_schema do
    [
      direction: {{:in, [:left, :right]}, :right},
      pad_id: {:count, 0},
      pad_type_id: {:count, 0},
      pad_token: {:string, "[PAD]"}
    ]
  end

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

    %Encoding{
      stretches: stretches,
      length: encoding.length + count,
      ranges: Map.new(encoding.ranges, fn {id, {a, b}} -> {id, {a + shift, b + shift}} end),
      overflow: {:padded, encoding.overflow, target, options}
    }
  end

  @spec truncate(Encoding.t(), non_neg_integer(), non_neg_integer(), boolean()) :: Encoding.t()
  def truncate(%{length: total} = encoding, length, _stride, _from_left) when length >= total,
    do: encoding

  def truncate(encoding, 0, _stride, _from_left), do: %Encoding{overflow: {:list, [encoding]}}

  def truncate(_encoding, length, stride, _from_left) when stride >= length,
    do: raise(ArgumentError, "the stride, #{stride}, must be less than the #{length} tokens kept")

  def truncate(%{stretches: stretches, length: total}, length, stride, from_left) do
    kept = piece(stretches, Stretch.first_span(total, length, from_left))
    %{kept | overflow: {:cut, stretches, total, length, stride, from_left}}
  end

  defp piece(stretches, {start, stop} = span),
    do: %Encoding{stretches: Stretch.slice(stretches, span), length: stop - start}

  @spec overflowing(tuple()) :: [Encoding.t()]
  def overflowing({:list, encodings}), do: encodings
  def overflowing({:windows, stretches}), do: stretches |> combinations() |> Enum.map(&join/1)

  def overflowing({:padded, overflow, target, options}),
    do: overflow |> overflowing() |> Enum.map(&pad(&1, target, options))

  def overflowing({:cut, stretches, total, length, stride, from_left}),
    do:
      for(span <- tl(Stretch.spans(total, length, stride, from_left)), do: piece(stretches, span))

  # Every overflow of a pair's two sequences together, in the reference's order.
  defp combinations(stretches) do
    {found, _kept} =
      Enum.reduce(stretches, {[], []}, fn stretch, {found, kept} ->
        overflow = Stretch.overflow(stretch)
        longer = for earlier <- found, last <- [stretch | overflow], do: earlier ++ [last]
        {longer ++ for(last <- overflow, do: kept ++ [last]), kept ++ [stretch]}
      end)

    found
  end
end
