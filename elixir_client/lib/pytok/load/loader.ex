defmodule Pytok.Load.Loader do
  @moduledoc false
  # Loading a tokenizer from a file, a buffer or the Hub, for both namespaces.

  alias Pytok.Call.{Client, Result, Telemetry}
  alias Pytok.Definition.Value
  alias Pytok.Load.{Deadline, Files, Hub, Tiktoken}
  alias Tokenizers.Tokenizer

  @by_extension %{".tiktoken" => :tiktoken, ".model" => :sentencepiece_model}

  @doc "The options of all loaders, for `Pytok.Support.Options`. Bad formats are errors, not exceptions."
  @spec schema() :: Pytok.Support.Options.schema()
  def schema do
    [
      format: {:any, nil},
      tiktoken_encoding: {:any, nil},
      pool: {{:or, [:atom, {:pair, {:in, [:cluster]}, :atom}]}, Pytok.Pool},
      timeout: {:timeout, nil}
    ]
  end

  @spec hub_schema(String.t(), module()) :: Pytok.Support.Options.schema()
  def hub_schema(cache_name, http_client) do
    [
      revision: {:string, "main"},
      use_cache: {:boolean, true},
      cache_dir: {:any, :filename.basedir(:user_cache, cache_name)},
      http_client: {{:pair, :atom, {:list, :any}}, {http_client, []}},
      token: {:string, nil},
      filename: {:string, nil},
      subfolder: {:string, nil}
    ] ++ schema()
  end

  @spec from_file(Path.t(), map()) :: Result.t(Tokenizer.t())
  def from_file(path, options) do
    name = IO.chardata_to_string(path)

    span(:file, options, fn ->
      with {:ok, options} <- settle(options, name, name),
           {:ok, file} <- Files.read(name, options.pool),
           do: load(file, options)
    end)
  end

  @spec from_buffer(binary(), map()) :: Result.t(Tokenizer.t())
  def from_buffer(data, options) do
    span(:buffer, options, fn ->
      with {:ok, options} <- settle(options, "", ""), do: load(data, nil, options)
    end)
  end

  @doc "When the `:timeout` ends, counted from this call, or `nil` if there is none."
  @spec deadline(map()) :: Deadline.t() | nil
  def deadline(options), do: options.timeout && Client.deadline(options.timeout)

  @doc """
  Tries each of `subfolders` for a tokenizer.json, unless the options name one.

  A 404 is `{:not_found, message}` like a 401, unless `on_404` makes another error of the message.
  """
  @spec from_pretrained(String.t(), map(), [String.t()], (String.t() -> Result.error())) ::
          Result.t(Tokenizer.t())
  def from_pretrained(repo, options, subfolders, on_404 \\ &{:error, {:not_found, &1}}) do
    deadline = deadline(options)

    span(:hub, options, fn ->
      with {:ok, options} <- settle(options, options.filename || "", repo),
           sources = sources(repo, options, subfolders),
           load = &load(&1, &2, %{options | timeout: deadline && Client.time_left(deadline)}),
           {:error, {:missing, message}} <- Hub.fetch_first(sources, options, deadline, load),
           do: on_404.(message)
    end)
  end

  defp span(source, options, fun),
    do: Telemetry.span(:load, %{source: source, pool: options.pool}, fun)

  defp load(data, name, options),
    do: with({:ok, file} <- Files.wrap(data, name, options.pool), do: load(file, options))

  defp load(file, options) do
    arguments = [file, options.format, options.tiktoken_encoding]

    options.pool
    |> Client.call(:load, arguments, timeout: options.timeout)
    |> Result.map(&Value.from_wire(&1, options.pool))
  end

  defp settle(options, file_name, model_name) do
    case options.format || Map.get(@by_extension, Path.extname(file_name), :huggingface_json) do
      :tiktoken ->
        with {:ok, encoding} <-
               Tiktoken.settle(options.tiktoken_encoding, [file_name, model_name]),
             do: {:ok, %{options | format: :tiktoken, tiktoken_encoding: encoding}}

      format when format in [:huggingface_json, :sentencepiece_model] ->
        {:ok, %{options | format: format, tiktoken_encoding: nil}}

      other ->
        Result.invalid("unsupported tokenizer format: #{inspect(other)}")
    end
  end

  defp sources(repo, %{format: :tiktoken, tiktoken_encoding: encoding} = options, _subfolders) do
    openai? = String.starts_with?(repo, "openai/") or not String.contains?(repo, "/")

    if openai? and options.filename == nil,
      do: [Tiktoken.source(encoding)],
      else: hub_sources(repo, options, [""], ["#{encoding}.tiktoken"])
  end

  defp sources(repo, %{format: :sentencepiece_model} = options, _subfolders),
    do: hub_sources(repo, options, [""], ~w(tokenizer.model spiece.model sentencepiece.bpe.model))

  defp sources(repo, options, subfolders),
    do: hub_sources(repo, options, subfolders, ["tokenizer.json"])

  defp hub_sources(repo, options, subfolders, names) do
    for folder <- if(options.subfolder, do: [options.subfolder], else: subfolders),
        name <- if(options.filename, do: [options.filename], else: names),
        do: Hub.Source.on_hub(repo, options.revision, "#{folder}/#{name}")
  end
end
