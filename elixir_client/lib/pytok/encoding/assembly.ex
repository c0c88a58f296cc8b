defmodule Pytok.Encoding.Assembly do
  @moduledoc false
  # Putting encodings together from stretches: from an answer, padded or truncated.

  alias Pytok.Call.{Batch, Footprint, Result}
  alias Pytok.Encoding.{Run, Stretch}
  alias Pytok.Pool.{Config, Directory}
  alias Tokenizers.{Encoding, Tokenizer}

  @doc "Encodes and pads. The caller applies the transformations, which this has found room for."
  @spec encode(Tokenizer.t(), term(), map()) :: Result.t([Encoding.t()])
  def encode(tokenizer, inputs, options) do
    steps = options.encoding_transformations
    config = Directory.config(tokenizer.pool)
    limit = config.max_result_bytes
    build = &from_answers(compact(&1, tokenizer.pool), limit, {[], nil})

    with :ok <- check_length(config, longest_pad(steps)),
         {:ok, encodings} <- Batch.texts(tokenizer, :encode, inputs, options, build),
         {:ok, padding} <- batch_padding(tokenizer, encodings, & &1.length),
         :ok <- check_growth(encodings, List.wrap(padding && {:pad, padding}) ++ steps, limit) do
      case padding do
        nil -> {:ok, encodings}
        {target, options} -> {:ok, Enum.map(encodings, &pad(&1, target, options))}
      end
    end
  end

  # A cluster's runs come wide. Narrowed, its encodings are equal to those of a local pool.
  defp compact(answers, {:cluster, _name}) do
    for answer <- answers do
      for [run, [_type_id, special, _sequence_ids] = label, window] <- answer,
          do: [if(special, do: run, else: Run.narrow(run)), label, window]
    end
  end

  defp compact(answers, _local_pool), do: answers

  @doc "One encoding, from its stretches as they crossed the pipe."
  @spec from_answer(list(), pos_integer()) :: Encoding.t()
  def from_answer(answer, limit), do: answer |> Enum.map(&Stretch.from_wire/1) |> join(limit)

  # Each encoding shares what it has in common with the one before. That is at least the special
  # tokens, which are most of a short text's encoding.
  defp from_answers([], _limit, _previous), do: []

  defp from_answers([answer | rest], limit, {answer, %Encoding{} = encoding} = previous),
    do: [encoding | from_answers(rest, limit, previous)]

  defp from_answers([answer | rest], limit, {earlier_answer, earlier}) do
    encoding = answer |> stretches(earlier_answer, earlier && earlier.stretches) |> join(limit)
    [encoding | from_answers(rest, limit, {answer, encoding})]
  end

  defp stretches([same | rest], [same | earlier_rest], [stretch | earlier]),
    do: [stretch | stretches(rest, earlier_rest, earlier)]

  defp stretches([wire | rest], [_ | earlier_rest], [_ | earlier]),
    do: [Stretch.from_wire(wire) | stretches(rest, earlier_rest, earlier)]

  defp stretches(answer, _earlier_answer, _earlier), do: Enum.map(answer, &Stretch.from_wire/1)

  defp check_growth(_encodings, [], _limit), do: :ok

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

    with :ok <- check_length(Directory.config(pool), grown), do: {:ok, {target, options}}
  end

  @doc "The `max_result_bytes` of the pool that made it. An encoding of an earlier release has none."
  @spec limit(Encoding.t()) :: pos_integer()
  def limit(encoding),
    do: Map.get(encoding, :max_result_bytes) || Directory.config(Pytok.Pool).max_result_bytes

  @doc "The bytes of its tokens' texts. Padding shares one text, but a copy of it would not."
  @spec text_size(Encoding.t()) :: non_neg_integer()
  def text_size(encoding), do: Enum.reduce(encoding.stretches, 0, &(&2 + Stretch.text_size(&1)))

  @spec join([Stretch.t()], pos_integer()) :: Encoding.t()
  def join(stretches, limit) do
    {length, ranges} = ranges(stretches, 0, %{})
    overflow = if Enum.any?(stretches, & &1.window), do: {:windows, stretches}, else: {:list, []}

    %Encoding{
      stretches: stretches,
      length: length,
      ranges: ranges,
      overflow: overflow,
      max_result_bytes: limit
    }
  end

  defp ranges([], length, ranges), do: {length, ranges}

  defp ranges([stretch | rest], start, ranges) do
    stop = start + Stretch.size(stretch)

    ranges =
      Enum.reduce(stretch.sequence_ids, ranges, fn id, ranges ->
        case ranges do
          %{^id => {first, ^start}} -> %{ranges | id => {first, stop}}
          _ -> Map.put(ranges, id, {start, stop})
        end
      end)

    ranges(rest, stop, ranges)
  end

  @doc "The greatest length that these transformations pad to, or 0."
  @spec longest_pad(list()) :: non_neg_integer()
  def longest_pad(steps) do
    for {:pad, {length, _opts}} when is_integer(length) <- steps, reduce: 0 do
      longest -> max(length, longest)
    end
  end

  @spec padded_length!(term()) :: non_neg_integer()
  def padded_length!(length) do
    Pytok.Support.Options.check!(length, :count, "the length")

    case check_length(Directory.config(Pytok.Pool), length) do
      :ok -> length
      {:error, {:limit, message}} -> raise ArgumentError, message
    end
  end

  defp check_length(config, length),
    do: Config.check_limit(config, :max_padded_length, length, "the padded length")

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
