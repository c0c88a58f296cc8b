defmodule Pytok.Call.Chunks do
  @moduledoc false
  # The body of `Pytok.chunk/3`. Workers answer with positions, and the texts are sliced here.

  require Logger

  alias Pytok.Call.{Batch, Footprint, Result, Tensors, TextOptions}
  alias Pytok.Definition.Value
  alias Pytok.Pool.{Config, Directory}
  alias Pytok.Support.Options

  @schema [
            max_tokens: {:any, nil},
            overlap: {:any, 0},
            format: {{:in, [:markdown, :prose, :code]}, nil},
            prefix: {:string, ""}
          ] ++ TextOptions.schema_with_errors()

  @spec run(Pytok.tokenizer(), term(), keyword()) :: Pytok.result(list())
  def run(tokenizer, texts, opts) do
    options = Options.read!(opts, @schema)
    options = %{options | max_tokens: options.max_tokens || Tensors.model_length(tokenizer)}
    tokenizer = Value.of(tokenizer)

    with :ok <- check(texts, options) do
      warn_of_truncation(tokenizer, options.max_tokens)
      cut(tokenizer, texts, options)
    end
    |> Result.public(options.errors)
  end

  defp check(texts, options) do
    cond do
      not (is_binary(texts) or is_list(texts)) ->
        Result.invalid("the text must be a string")

      index = is_list(texts) && Enum.find_index(texts, &(not is_binary(&1))) ->
        Result.error(:invalid_input, "the text must be a string", %{index: index})

      options.max_tokens == nil ->
        Result.invalid("max_tokens is required, as the model has no max_length")

      options.max_tokens not in 1..0xFFFFFFFF ->
        Result.invalid("max_tokens must be a positive integer")

      options.overlap not in 0..0xFFFFFFFF ->
        Result.invalid("overlap must be an integer from 0 up")

      true ->
        :ok
    end
  end

  # This case has an operation of its own, which every release can serve.
  defp cut(tokenizer, text, %{format: nil, prefix: ""} = options) when is_binary(text) do
    config = Directory.config(tokenizer.pool)
    size = byte_size(text)

    arguments =
      [{:bin, text}, options.max_tokens, options.overlap, options.add_special_tokens] ++
        TextOptions.guard_arguments(options)

    with :ok <- Config.check_limit(config, :max_text_bytes, size, "the text's size in bytes"),
         {:ok, spans} <- Value.call(tokenizer, :chunk, arguments, options.timeout),
         bytes = Footprint.chunks(length(spans)),
         :ok <- Footprint.check(config.max_result_bytes, bytes, "the chunks"),
         do: {:ok, Enum.map(spans, &to_chunk(text, &1, nil))}
  end

  defp cut(tokenizer, text, options) when is_binary(text),
    do: tokenizer |> cut([text], options) |> Result.map(&hd/1) |> Result.lone()

  defp cut(tokenizer, texts, options) do
    arguments = [options.max_tokens, options.overlap, options.format, {:bin, options.prefix}]
    options = Map.put(options, :leading_arguments, arguments)

    with {:ok, answers} <- Batch.texts(tokenizer, :chunk_texts, texts, options) do
      {:ok,
       for {text, spans} <- Enum.zip(texts, answers) do
         Enum.map(spans, &to_chunk(text, &1, options.format))
       end}
    end
  end

  defp to_chunk(text, [start, stop, tokens | _], nil),
    do: %{text: binary_part(text, start, stop - start), start: start, stop: stop, tokens: tokens}

  defp to_chunk(text, [_start, _stop, _tokens, headings] = span, _format),
    do: text |> to_chunk(span, nil) |> Map.put(:headings, headings)

  defp warn_of_truncation(%{truncation: %{"max_length" => length}} = tokenizer, max_tokens)
       when length < max_tokens do
    warned = {__MODULE__, :erlang.md5(tokenizer.key)}

    # The lock keeps callers that start together from each warning.
    :persistent_term.get(warned, false) or
      :global.trans({warned, self()}, fn -> warn_once(warned, length, max_tokens) end, [node()])
  end

  defp warn_of_truncation(_tokenizer, _max_tokens), do: false

  defp warn_once(warned, length, max_tokens) do
    if not :persistent_term.get(warned, false) do
      :persistent_term.put(warned, true)

      Logger.warning(
        "this tokenizer truncates to #{length} tokens, so encode will drop part of a chunk of " <>
          "up to #{max_tokens}: lower :max_tokens, or use Tokenizers.Tokenizer.disable_truncation/1"
      )
    end
  end
end
