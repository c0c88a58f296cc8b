defmodule Pytok.Load.Loader do
  @moduledoc false
  # Loading a tokenizer from a file, a buffer or the Hub, for both mirrors.

  alias Pytok.Call.{Client, Result, Telemetry}
  alias Pytok.Definition.Value
  alias Pytok.Load.{Deadline, Files, Hub, Tiktoken}
  alias Tokenizers.Tokenizer

  @formats [:huggingface_json, :tiktoken, :sentencepiece_model, :gguf, :tekken]
  @model_files ~w(tokenizer.model spiece.model sentencepiece.bpe.model)

  @doc "The options of all loaders, for `Pytok.Support.Options`. Bad formats are errors, not exceptions."
  @spec schema() :: Pytok.Support.Options.schema()
  def schema do
    [
      format: {:any, nil},
      tiktoken_encoding: {:any, nil},
      tiktoken_pattern: {:string, nil},
      tiktoken_special_tokens: {:map, nil},
      pool: {{:or, [:atom, {:pair, {:in, [:cluster]}, :atom}]}, Pytok.Pool},
      timeout: {:timeout, nil}
    ]
  end

  @spec hub_schema(String.t(), module()) :: Pytok.Support.Options.schema()
  def hub_schema(cache_name, http_client) do
    [
      revision: {:string, "main"},
      use_cache: {:boolean, true},
      cache_dir: {:any, Hub.Cache.default_folder(cache_name)},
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
      with {:ok, options} <- check(options),
           {:ok, file} <- Files.read(name, options.pool),
           do: load(file, options)
    end)
  end

  @spec from_buffer(binary(), map()) :: Result.t(Tokenizer.t())
  def from_buffer(data, options) do
    span(:buffer, options, fn ->
      with {:ok, options} <- check(options), do: load(data, nil, options)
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
      with {:ok, options} <- check(options),
           options = name_encoding(options, repo),
           {:ok, sources} <- sources(repo, options, subfolders),
           load = &load(&1, &2, %{options | timeout: deadline && Client.time_left(deadline)}),
           {:error, error} when elem(error, 0) == :missing <-
             Hub.LoneFile.load(sources, options, deadline, load),
           do: on_404.(elem(error, 1))
    end)
  end

  defp span(source, options, fun),
    do: Telemetry.span(:load, %{source: source, pool: options.pool}, fun)

  defp load(data, name, options),
    do: with({:ok, file} <- Files.wrap(data, name, options.pool), do: load(file, options))

  defp load(file, options) do
    arguments = [file, options.format | Tiktoken.arguments(options)]

    options.pool
    |> Client.call(:load, arguments, timeout: options.timeout)
    |> Result.map(&Value.from_wire(&1, options.pool))
  end

  @doc "Checks only the options. The worker tells what a file is, as that takes its content."
  @spec check(map()) :: Result.t(map())
  def check(%{format: format}) when format not in [nil | @formats],
    do: Result.invalid("unsupported tokenizer format: #{inspect(format)}")

  def check(%{format: format, tiktoken_encoding: encoding} = options)
      when format not in [nil, :tiktoken] and encoding != nil,
      do: check(%{options | tiktoken_encoding: nil})

  def check(options), do: with(:ok <- Tiktoken.check(options), do: {:ok, options})

  # A tiktoken encoding is inferred from names here, as the worker sees neither the repository's name
  # nor, for a cached copy, the file's.
  defp name_encoding(%{tiktoken_encoding: nil, filename: nil, format: :tiktoken} = options, repo),
    do: %{options | tiktoken_encoding: Tiktoken.infer(repo)}

  defp name_encoding(%{tiktoken_encoding: nil, tiktoken_pattern: nil} = options, repo) do
    name = options.filename || ""

    if options.format == :tiktoken or Path.extname(name) == ".tiktoken",
      do: %{options | tiktoken_encoding: Tiktoken.infer(name) || Tiktoken.infer(repo)},
      else: options
  end

  defp name_encoding(options, _repo), do: options

  defp sources(repo, %{format: :tiktoken, filename: nil} = options, _subfolders) do
    encoding = options.tiktoken_encoding
    openai? = String.starts_with?(repo, "openai/") or not String.contains?(repo, "/")

    cond do
      encoding == nil ->
        Result.invalid("could not infer a tiktoken encoding; set :tiktoken_encoding or :filename")

      openai? and encoding in Tiktoken.openai_encodings() ->
        {:ok, [Tiktoken.source(encoding)]}

      true ->
        {:ok, hub_sources(repo, options, [""], ["#{encoding}.tiktoken"])}
    end
  end

  defp sources(repo, options, subfolders) do
    # Only a tokenizer.json is looked for in the subfolders.
    other_format? =
      options.format in [:tiktoken, :sentencepiece_model] or
        (options.format == nil and Path.extname(options.filename || "") in ~w(.tiktoken .model))

    if other_format?,
      do: {:ok, hub_sources(repo, options, [""], @model_files)},
      else: {:ok, hub_sources(repo, options, subfolders, ["tokenizer.json"])}
  end

  defp hub_sources(repo, options, subfolders, names) do
    for folder <- if(options.subfolder, do: [options.subfolder], else: subfolders),
        name <- if(options.filename, do: [options.filename], else: names),
        do: Hub.Source.on_hub(repo, options.revision, "#{folder}/#{name}")
  end
end
