defmodule Pytok.Call.Tensors do
  @moduledoc false
  # A batch as padded binaries. Workers truncate the rows, and the caller pads them.
  # Python's `engine/arrays.py` has the same rules.

  alias Pytok.Call.{Batch, Footprint, Result, TextOptions}
  alias Pytok.Definition.{Lookup, Value}
  alias Pytok.Encoding.Stretch
  alias Pytok.Pool.{Config, Directory}
  alias Pytok.Support.Options

  @bits %{s64: 64, s32: 32, u32: 32}
  @multiple {:pair, {:in, [:multiple_of]}, :positive}
  @schema [
            type: {{:in, [:s64, :s32, :u32]}, :s64},
            max_length: {{:or, [:positive, {:in, [:infinity]}]}, nil},
            pad_to: {{:or, [{:in, [:longest]}, :positive, @multiple]}, nil},
            padding_side: {{:in, [:left, :right]}, nil},
            pad_token: {:string, nil}
          ] ++ TextOptions.schema_with_errors()

  @spec build(Pytok.tokenizer(), term(), keyword()) :: Pytok.result(Pytok.tensors())
  def build(tokenizer, inputs, opts) do
    options = Options.read!(opts, @schema)

    if is_list(inputs) do
      tokenizer |> tensors(inputs, options) |> Result.public(options.errors)
    else
      tokenizer |> tensors([inputs], options) |> Result.lone() |> Result.public(options.errors)
    end
  end

  defp tensors(tokenizer, inputs, options) do
    value = Value.of(tokenizer)
    truncating = Value.put_setting(value, :truncation, truncation(tokenizer, options))

    with {:ok, pad_id} <- pad_id(tokenizer, options.pad_token),
         {:ok, rows} <- rows(truncating, inputs, options),
         longest = Enum.reduce(rows, 0, &max(&1.length, &2)),
         {:ok, length} <-
           padded_length(options.pad_to || own_lengths(tokenizer), longest, tokenizer),
         :ok <- check_size(value, {length(rows), length}, longest, options.type) do
      padding = %{
        length: length,
        bits: @bits[options.type],
        side: options.padding_side || side(tokenizer)
      }

      {:ok,
       %{
         input_ids: column(rows, padding, pad_id, &widen(&1.ids, padding.bits)),
         attention_mask: column(rows, padding, 0, &repeat(1, &1.length, padding.bits)),
         token_type_ids:
           column(rows, padding, value.padding["pad_type_id"] || 0, &type_ids(&1, padding.bits)),
         shape: {length(rows), length},
         type: options.type
       }}
    end
  end

  defp rows(tokenizer, inputs, options) do
    if List.improper?(inputs) or not Enum.any?(inputs, &encoding?/1),
      do: rows_of_texts(tokenizer, inputs, options),
      else: rows_with_encodings(tokenizer, inputs, options)
  end

  defp rows_of_texts(tokenizer, texts, options) do
    with {:ok, packed} <- Batch.texts(tokenizer, :rows, texts, options),
         do: {:ok, Enum.map(packed, &unpack/1)}
  end

  defp rows_with_encodings(tokenizer, inputs, options) do
    with {:ok, text_rows} <- rows_beside_encodings(tokenizer, inputs, options) do
      inputs
      |> Enum.zip(text_rows)
      |> Enum.with_index()
      |> Result.collect(fn {{input, text_row}, index} ->
        if encoding?(input),
          do: input |> row_of() |> check_length(index, tokenizer.truncation["max_length"]),
          else: {:ok, text_row}
      end)
    end
  end

  # An empty text holds each encoding's place, so that an error has the caller's index.
  defp rows_beside_encodings(tokenizer, inputs, options) do
    if Enum.all?(inputs, &encoding?/1),
      do: {:ok, inputs},
      else:
        rows_of_texts(tokenizer, Enum.map(inputs, &if(encoding?(&1), do: "", else: &1)), options)
  end

  defp encoding?(input),
    do: is_struct(input, Tokenizers.Encoding) or is_struct(input, IREE.Tokenizers.Encoding)

  # An encoding's own padding is left out.
  defp row_of(%Tokenizers.Encoding{stretches: stretches}) do
    row_of_pieces(
      for %{source: run} = stretch when is_binary(run) <- stretches,
          do: {Stretch.packed(stretch, :ids), Stretch.size(stretch), stretch.type_id}
    )
  end

  defp row_of(%IREE.Tokenizers.Encoding{} = encoding) do
    row_of_pieces(
      for {id, type_id, 1} <-
            Enum.zip([encoding.ids, encoding.type_ids, encoding.attention_mask]),
          do: {<<id::native-32>>, 1, type_id}
    )
  end

  defp row_of_pieces(pieces) do
    {spans, length} =
      Enum.map_reduce(pieces, 0, fn {_ids, size, type_id}, start ->
        stop = start + size
        span = <<start::native-32, stop::native-32, type_id::native-32>>
        {if(type_id == 0, do: [], else: span), stop}
      end)

    ids = pieces |> Enum.map(&elem(&1, 0)) |> IO.iodata_to_binary()
    %{ids: ids, spans: IO.iodata_to_binary(spans), length: length}
  end

  # Cutting a chat's encoding would drop its last turn.
  defp check_length(%{length: length}, index, most) when length > most do
    message =
      "the encoding at index #{index} has #{length} tokens, but a row may have #{most}: " <>
        "fit or truncate it first, or raise :max_length"

    Result.error(:too_long, message, %{index: index, tokens: length, max_tokens: most})
  end

  defp check_length(row, _index, _most), do: {:ok, row}

  @doc "The most tokens that the model takes, by Bumblebee's `:length` or else by the config."
  @spec model_length(Pytok.tokenizer()) :: pos_integer() | nil
  def model_length(tokenizer) do
    case own_lengths(tokenizer) do
      :longest -> Value.config(tokenizer)["max_length"]
      lengths -> Enum.max(lengths)
    end
  end

  # Bumblebee compiles a model for one length or for several.
  defp own_lengths(%{length: lengths}) when lengths not in [nil, []], do: List.wrap(lengths)
  defp own_lengths(_tokenizer), do: :longest

  defp truncation(tokenizer, options) do
    own = Value.of(tokenizer).truncation
    fixed = if is_integer(options.pad_to), do: options.pad_to, else: :infinity
    # Every number is less than an atom.
    default = min(model_length(tokenizer) || own["max_length"] || :infinity, fixed)
    left? = Value.config(tokenizer)["truncation_side"] == "left"

    %{
      "max_length" => min(options.max_length || default, 0xFFFFFFFF),
      "direction" => own["direction"] || if(left?, do: "Left", else: "Right"),
      "strategy" => own["strategy"] || "LongestFirst"
    }
  end

  defp pad_id(%{special_tokens: %{pad: token}} = tokenizer, nil) when is_binary(token),
    do: pad_id(tokenizer, token)

  defp pad_id(tokenizer, nil) do
    case {Value.special_token(tokenizer, :pad), Value.of(tokenizer).padding} do
      {{_token, token_id}, _padding} ->
        {:ok, token_id}

      {nil, %{} = padding} ->
        {:ok, padding["pad_id"] || 0}

      {nil, nil} ->
        Result.invalid(
          "the tokenizer has no pad token: name one with :pad_token, such as the end-of-text token"
        )
    end
  end

  defp pad_id(tokenizer, token) do
    case Lookup.token_to_id(Value.of(tokenizer), token) do
      {:ok, nil} ->
        message = "the pad token #{inspect(token)} is not in the vocabulary"
        Result.error(:invalid_input, message, %{token: token})

      result ->
        result
    end
  end

  defp side(%{pad_direction: side}), do: side

  defp side(tokenizer) do
    side = Value.config(tokenizer)["padding_side"] || Value.of(tokenizer).padding["direction"]
    if side in ["left", "Left"], do: :left, else: :right
  end

  defp padded_length(:longest, longest, _tokenizer), do: {:ok, longest}

  defp padded_length({:multiple_of, n}, longest, tokenizer) do
    rounded = longest + Integer.mod(-longest, n)
    limit = model_length(tokenizer)
    {:ok, if(limit && longest <= limit, do: min(rounded, limit), else: rounded)}
  end

  defp padded_length(lengths, longest, _tokenizer) do
    lengths = lengths |> List.wrap() |> Enum.sort()

    case Enum.find(lengths, &(&1 >= longest)) do
      nil ->
        most = List.last(lengths)
        message = "pad_to is #{most}, but an input has #{longest} tokens: lower max_length"
        Result.error(:too_long, message, %{tokens: longest, max_tokens: most})

      length ->
        {:ok, length}
    end
  end

  defp check_size(tokenizer, {rows, length}, longest, type) do
    config = Directory.config(tokenizer.pool)
    grown = if length > longest, do: length, else: 0
    bytes = Footprint.binaries(3, 3 * rows * length * div(@bits[type], 8))

    with :ok <- Config.check_limit(config, :max_padded_length, grown, "the padded length"),
         do: Footprint.check(config.max_result_bytes, bytes, "the tensors")
  end

  defp unpack(<<count::native-32, spans::binary-size(count)-unit(96), ids::binary>>),
    do: %{ids: ids, spans: spans, length: div(byte_size(ids), 4)}

  defp column(rows, %{length: length, bits: bits, side: side}, filler, content) do
    fillers = repeat(filler, if(rows == [], do: 0, else: length), bits)

    IO.iodata_to_binary(
      for row <- rows do
        padding = binary_part(fillers, 0, (length - row.length) * div(bits, 8))
        if side == :left, do: [padding, content.(row)], else: [content.(row), padding]
      end
    )
  end

  defp widen(ids, 32), do: ids
  defp widen(ids, 64), do: for(<<id::native-32 <- ids>>, into: <<>>, do: <<id::native-64>>)

  defp type_ids(row, bits) do
    spans =
      for <<start::native-32, stop::native-32, type_id::native-32 <- row.spans>>,
        do: {start, stop, type_id}

    {typed, done} =
      Enum.map_reduce(spans, 0, fn {start, stop, type_id}, done ->
        {[repeat(0, start - done, bits), repeat(type_id, stop - start, bits)], stop}
      end)

    [typed, repeat(0, row.length - done, bits)]
  end

  defp repeat(number, count, bits), do: :binary.copy(<<number::native-size(bits)>>, count)
end
