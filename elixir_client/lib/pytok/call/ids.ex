defmodule Pytok.Call.Ids do
  @moduledoc false
  # The bodies of `Pytok.count/3`, `Pytok.ids/3` and `Pytok.token_bytes/3`, which build no encoding.

  alias Pytok.Call.{Batch, Footprint, Result, TextOptions}
  alias Pytok.Definition.Value
  alias Pytok.Encoding.Assembly
  alias Pytok.Pool.{Config, Directory}
  alias Pytok.Support.Options

  @schema Options.prepare(TextOptions.schema_with_errors())

  @spec count(Pytok.tokenizer(), term(), keyword()) ::
          Pytok.result(non_neg_integer() | [non_neg_integer()])
  def count(tokenizer, inputs, opts), do: each(tokenizer, :count, inputs, opts, &{:ok, &1})

  @spec ids(Pytok.tokenizer(), term(), keyword()) :: Pytok.result(binary() | [binary()])
  def ids(tokenizer, inputs, opts),
    do: each(tokenizer, :ids, inputs, opts, &pad_batch(Value.of(tokenizer), &1))

  defp each(tokenizer, operation, inputs, opts, finish) do
    options = Options.read!(opts, @schema)
    batch = if is_list(inputs), do: inputs, else: [inputs]

    with {:ok, answers} <- Batch.texts(Value.of(tokenizer), operation, batch, options),
         {:ok, results} <- finish.(answers) do
      {:ok, if(is_list(inputs), do: results, else: hd(results))}
    else
      error ->
        Result.public(if(is_list(inputs), do: error, else: Result.lone(error)), options.errors)
    end
  end

  defp pad_batch(tokenizer, batch) do
    with {:ok, {length, options}} <-
           Assembly.batch_padding(tokenizer, batch, &div(byte_size(&1), 4)),
         bytes =
           Enum.reduce(batch, 0, &(&2 + Footprint.binaries(1, max(byte_size(&1), 4 * length)))),
         limit = Directory.config(tokenizer.pool).max_result_bytes,
         :ok <- Footprint.check(limit, bytes, "the padded ids") do
      {:ok, Enum.map(batch, &pad_ids(&1, length, options))}
    else
      {:ok, nil} -> {:ok, batch}
      error -> error
    end
  end

  defp pad_ids(ids, length, _options) when byte_size(ids) >= 4 * length, do: ids

  defp pad_ids(ids, length, options) do
    filler = :binary.copy(<<options.pad_id::native-32>>, length - div(byte_size(ids), 4))
    # `<>` would leave as much room again for a next append.
    IO.iodata_to_binary(if options.direction == :left, do: [filler, ids], else: [ids, filler])
  end

  @spec token_bytes(Pytok.tokenizer(), term(), keyword()) :: Pytok.result([binary() | nil])
  def token_bytes(tokenizer, ids, opts) do
    options = Options.read!(opts, [{:timeout, {:timeout, nil}}, Result.errors_option()])
    tokenizer = Value.of(tokenizer)
    config = Directory.config(tokenizer.pool)

    with {:ok, packed} <- Batch.pack_ids(ids),
         size = byte_size(packed),
         :ok <- Config.check_limit(config, :max_text_bytes, size, "the ids' size in bytes") do
      Value.call(tokenizer, :token_bytes, [{:bin, packed}], options.timeout)
    end
    |> Result.public(options.errors)
  end
end
