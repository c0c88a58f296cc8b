defmodule Pytok.Call.Words do
  @moduledoc false
  # Encodes text that the caller has split into words.

  alias Pytok.Call.{Footprint, Result, TextOptions}
  alias Pytok.Definition.Value
  alias Pytok.Encoding.Assembly
  alias Pytok.Pool.{Config, Directory}
  alias Pytok.Support.Options
  alias Tokenizers.{Encoding, Tokenizer}

  @spec encode(Tokenizer.t(), term(), keyword()) :: Pytok.result(Encoding.t() | [Encoding.t()])
  def encode(tokenizer, input, opts) do
    options = Options.read!(opts, TextOptions.schema_with_errors())

    case input do
      [first | _] when is_list(first) or is_tuple(first) -> encode_all(tokenizer, input, options)
      _one -> tokenizer |> encode_all([input], options) |> Result.map(&hd/1) |> Result.lone()
    end
    |> Result.public(options.errors)
  end

  defp encode_all(tokenizer, inputs, options) do
    config = Directory.config(tokenizer.pool)
    limit = config.max_result_bytes

    with :ok <- Footprint.check(limit, Footprint.encodings(length(inputs), 1, 0), "the results"),
         {:ok, batch} <- to_wire(inputs, config, [], 0),
         arguments = [batch, options.add_special_tokens | TextOptions.guard_arguments(options)],
         {:ok, answers} <- Value.call(tokenizer, :encode_words, arguments, options.timeout),
         encodings = Enum.map(answers, &Assembly.from_answer(&1, limit)),
         {:ok, padding} <- Assembly.batch_padding(tokenizer, encodings, & &1.length),
         do: pad(encodings, padding, limit)
  end

  defp to_wire([], _config, done, _bytes), do: {:ok, Enum.reverse(done)}

  # The check comes after each input, as a small batch can hold one long list very many times.
  defp to_wire([input | rest], config, done, bytes) do
    with {:ok, sequences} <- sequences(input, done),
         # A word counts with a space after it, so that empty ones are bounded too.
         bytes = bytes + IO.iodata_length(sequences) + Enum.sum(Enum.map(sequences, &length/1)),
         :ok <- Config.check_limit(config, :max_text_bytes, bytes, "the text's size in bytes") do
      wire = for words <- sequences, do: Enum.map(words, &{:bin, &1})
      to_wire(rest, config, [wire | done], bytes)
    end
  end

  defp sequences(input, earlier) do
    sequences = if match?({_, _}, input), do: Tuple.to_list(input), else: [input]

    if Enum.all?(sequences, fn words -> is_list(words) and Enum.all?(words, &is_binary/1) end) do
      {:ok, sequences}
    else
      message = "input must be either a list of strings or a tuple of two such lists"
      Result.error(:invalid_input, message, %{index: length(earlier)})
    end
  end

  defp pad(encodings, nil, _limit), do: {:ok, encodings}

  defp pad(encodings, {target, options}, limit) do
    added = encodings |> Enum.map(&max(target - &1.length, 0)) |> Enum.sum()
    bytes = Footprint.batch(encodings) + Footprint.padding(length(encodings), added)

    with :ok <- Footprint.check(limit, bytes, "the padded encodings"),
         do: {:ok, Enum.map(encodings, &Assembly.pad(&1, target, options))}
  end
end
