defmodule Pytok.Call.Truncating do
  @moduledoc false
  # Sends a worker ever larger samples of the ends of a text, until it can tell how much fits.

  alias Pytok.Call.{Client, Result, Tensors, TextOptions}
  alias Pytok.Definition.Value
  alias Pytok.Pool.{Config, Directory}
  alias Pytok.Support.Options

  @schema [
            max_tokens: {:any, nil},
            keep: {{:in, [:start, :end, :both]}, :start},
            marker: {:string, nil}
          ] ++
            TextOptions.schema_with_errors()

  @spec truncate(Pytok.tokenizer(), term(), keyword()) :: Pytok.result(String.t())
  def truncate(tokenizer, text, opts) do
    options = Options.read!(opts, @schema)
    value = Value.of(tokenizer)
    max_tokens = options.max_tokens || Tensors.model_length(tokenizer)

    cond do
      not is_binary(text) ->
        Result.invalid("the text must be a string")

      max_tokens == nil ->
        Result.invalid("max_tokens is required, as the model has no max_length")

      max_tokens not in 0..0xFFFFFFFF ->
        Result.invalid("max_tokens must be an integer from 0 up")

      true ->
        deadline = Client.deadline(options.timeout || Directory.config(value.pool).timeout)
        fit(value, text, 6 * max_tokens + 1024, %{options | max_tokens: max_tokens}, deadline)
    end
    |> Result.public(options.errors)
  end

  defp fit(tokenizer, text, wanted, options, deadline) do
    size = min(wanted, byte_size(text))
    left_out = byte_size(text) - size
    start = if options.keep != :end, do: {:bin, binary_part(text, 0, size)}
    ending = if options.keep != :start, do: {:bin, binary_part(text, left_out, size)}
    config = Directory.config(tokenizer.pool)

    {operation, arguments} =
      if options.keep == :both or options.marker,
        do: {:abridge, [start, ending, left_out, options.max_tokens, options.marker]},
        else: {:truncate, [start || ending, left_out, options.max_tokens, options.keep]}

    arguments = arguments ++ [options.add_special_tokens | TextOptions.guard_arguments(options)]

    with :ok <- Config.check_limit(config, :max_text_bytes, size, "the text's size in bytes"),
         {:ok, nil} <- Value.call(tokenizer, operation, arguments, Client.time_left(deadline)),
         do: fit(tokenizer, text, 2 * size, options, deadline)
  end
end
