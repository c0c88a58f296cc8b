defmodule Pytok.Load.Hub do
  @moduledoc false
  # Downloading a file through the user's HTTP client, or taking it from the cache.

  alias Pytok.Call.Result
  alias Pytok.Load.HubCache

  @type source :: %{base_url: String.t(), url: String.t(), hub?: boolean()}

  @typedoc "Takes a file's bytes and its name. Only what it accepts is cached."
  @type loader(value) :: (binary(), String.t() -> Result.t(value))

  @spec source(String.t(), String.t(), String.t()) :: source()
  def source(repo, revision, path) do
    segments =
      String.split(repo, "/") ++ ["resolve", revision | String.split(path, "/", trim: true)]

    url = Enum.map_join(segments, &("/" <> URI.encode(&1, fn c -> URI.char_unreserved?(c) end)))
    base_url = String.trim_trailing(env("HF_ENDPOINT") || "https://huggingface.co", "/")
    %{base_url: base_url, url: url, hub?: true}
  end

  @doc "Loads the first of the sources that exists. If none can be reached, the first in the cache."
  @spec fetch_first([source()], map(), loader(value)) :: Result.t(value) when value: var
  def fetch_first(sources, options, load) do
    result =
      if offline?(), do: offline_error(hd(sources)), else: download_first(sources, options, load)

    with {:error, {:unreachable, message}} <- result do
      usable = if options.use_cache or offline?(), do: sources, else: []

      Enum.find_value(
        usable,
        {:error, {:internal, message}},
        &from_cache(&1, :any, options, load)
      )
    end
  end

  defp download_first([source | others], options, load) do
    case fetch(source, options, load) do
      {:error, :not_found} when others != [] -> download_first(others, options, load)
      {:error, {:not_found, _}} when others != [] -> download_first(others, options, load)
      result -> result
    end
  end

  defp fetch(source, %{use_cache: false} = options, load),
    do: download(source, nil, options, load)

  defp fetch(source, options, load) do
    case request(source, :head, options) do
      {:ok, response} ->
        etag = etag(response)

        # A cached file that doesn't load has been damaged, and is replaced.
        case etag && from_cache(source, etag, options, load) do
          {:ok, _} = loaded -> loaded
          _ -> download(source, etag, options, load)
        end

      {:error, {:unreachable, _}} ->
        from_cache(source, :any, options, load) || download(source, nil, options, load)

      {:error, _} ->
        download(source, nil, options, load)
    end
  end

  defp from_cache(source, etag, options, load) do
    with {data, path} <- HubCache.read(options.cache_dir, source.url, etag), do: load.(data, path)
  end

  defp download(source, etag, options, load) do
    with {:ok, response} <- request(source, :get, options),
         {:ok, _} = loaded <- load.(response.body, source.url) do
      HubCache.write(options.cache_dir, source.url, etag || etag(response) || "", response.body)
      loaded
    end
  end

  defp request(source, method, options) do
    {client, client_options} = options.http_client
    given = Keyword.get(client_options, :headers, [])
    # Whatever credentials the user has set are the Hub's.
    own = Enum.filter(given, &(source.hub? or header([&1], "authorization") == nil))

    token =
      source.hub? and header(own, "authorization") == nil and (options.token || env("HF_TOKEN"))

    agent = {"user-agent", "tokenizers-elixir/#{Application.spec(:tokenizers, :vsn)}"}
    headers = own ++ [agent | if(token, do: [{"authorization", "Bearer #{token}"}], else: [])]

    client_options
    |> Keyword.put_new(:base_url, source.base_url)
    |> Keyword.merge(url: source.url, method: method, headers: headers)
    |> client.request()
    |> interpret(header(headers, "authorization") != nil)
  end

  defp interpret({:ok, %{status: status} = response}, authorized?) do
    case {status, header(response.headers, "x-error-code")} do
      {ok, _} when ok in 200..299 ->
        {:ok, response}

      {_, "GatedRepo"} ->
        {:error,
         {:permission_denied, "the repository is gated; accept its terms and set HF_TOKEN"}}

      {404, _} ->
        {:error, :not_found}

      # The Hub answers 401 for a missing repository and a private one alike, so say both.
      {401, _} when not authorized? ->
        {:error, {:not_found, "resource not found or requires authentication"}}

      {denied, _} when denied in [401, 403] ->
        {:error, {:permission_denied, "access denied"}}

      {busy, _} when busy == 429 or busy >= 500 ->
        {:error, {:unreachable, failure(response)}}

      _ ->
        Result.invalid(failure(response))
    end
  end

  defp interpret({:error, reason}, _authorized?),
    do:
      {:error,
       {:unreachable,
        if(is_binary(reason), do: reason, else: "download failed: #{inspect(reason)}")}}

  defp failure(response) do
    body = inspect(response.body, printable_limit: 200)
    "download of pretrained file failed with status #{response.status}. Response: #{body}"
  end

  defp etag(response),
    do: header(response.headers, "x-linked-etag") || header(response.headers, "etag")

  defp header(headers, name),
    do:
      Enum.find_value(headers, fn {key, value} ->
        if String.downcase("#{key}") == name, do: value
      end)

  defp offline?, do: String.downcase(env("HF_HUB_OFFLINE") || "") in ~w(1 true yes on)

  defp offline_error(source),
    do: {:error, {:unreachable, "#{source.url} is not in the cache, and HF_HUB_OFFLINE is set"}}

  defp env(name) do
    value = name |> System.get_env("") |> String.trim()
    if value != "", do: value
  end
end
