defmodule Pytok.Load.HTTP do
  @moduledoc false
  # A small HTTP/1.1 client, with one connection for each request and no shared state.
  #
  # `:httpc` is not used, as it retries a 503 by itself past any timeout, can't tell a slow download
  # from a silent one, and makes a profile's requests wait for each other.
  #
  # Only silence is timed here. Callers bound the whole request with `Pytok.Load.Deadline`.

  alias Pytok.Load.Env
  alias Pytok.Load.HTTP.{Connection, Gzip, Proxy, Response}

  @most_redirects 10
  @default_silence_ms 10_000
  @longest_silence_ms 600_000
  @silence_variables %{head: "HF_HUB_ETAG_TIMEOUT", get: "HF_HUB_DOWNLOAD_TIMEOUT"}
  # The Hub states a file's hash, size and commit in its redirect to the CDN. These headers of a
  # redirect are added to the final response.
  @carried_headers ~w(x-linked-etag x-linked-size x-repo-commit)
  # Only these follow a redirect to another host, as any other may hold a secret.
  @public_headers ~w(accept accept-encoding range user-agent)

  @typedoc """
  The cause is `:cut` for a connection that ended early, `:silent` for one that stalled, and
  `:too_large` for a body over the limit.
  """
  @type error :: {:error, {:cut | :silent | :too_large | :failed, String.t()}}

  @doc "Takes the options of `Tokenizers.HTTPClient.request/1`, and follows redirects."
  @spec request(keyword(), Response.limit()) :: {:ok, Response.t()} | error()
  def request(options, limit) do
    defaults = [base_url: "https://huggingface.co", url: "", method: :get, headers: []]
    options = Keyword.validate!(options, defaults)
    url = options[:url]
    url = if URI.parse(url).host, do: url, else: Path.join(options[:base_url], url)

    request = %{
      uri: URI.parse(url),
      method: options[:method],
      headers:
        for({name, value} <- options[:headers], do: {String.downcase("#{name}"), "#{value}"}),
      limit: limit
    }

    follow(request, @most_redirects)
  end

  defp follow(request, redirects_left) do
    with {:ok, response} <- request |> exchange() |> name_failure(request.uri) do
      case Response.location(response) do
        nil -> response |> Gzip.decode(request.limit) |> name_failure(request.uri)
        location -> redirect(request, response, URI.merge(request.uri, location), redirects_left)
      end
    end
  end

  defp redirect(%{uri: from} = request, response, to, redirects_left) do
    carried = Enum.filter(response.headers, fn {name, _} -> name in @carried_headers end)
    same_origin? = {from.scheme, from.host, from.port} == {to.scheme, to.host, to.port}
    headers = Enum.filter(request.headers, &(same_origin? or elem(&1, 0) in @public_headers))

    cond do
      # The Hub's redirect already answers a HEAD, and the CDN's address may be signed only for a GET.
      request.limit == :description and carried != [] and not same_origin? ->
        {:ok,
         %{response | status: 200, headers: List.keydelete(response.headers, "content-length", 0)}}

      redirects_left == 0 ->
        name_failure({:error, {:failed, "too many redirects"}}, from)

      from.scheme == "https" and to.scheme != "https" ->
        name_failure({:error, {:failed, "a redirect leaves https"}}, from)

      true ->
        with {:ok, final} <- follow(%{request | uri: to, headers: headers}, redirects_left - 1) do
          # The CDN's etag is dropped. Beside the Hub's commit it would be taken for the file's hash.
          own =
            if same_origin? or carried == [],
              do: final.headers,
              else: List.keydelete(final.headers, "etag", 0)

          {:ok, %{final | headers: carried ++ own}}
        end
    end
  end

  defp exchange(%{uri: uri} = request) do
    with :ok <- check(request),
         {:ok, proxy} <- Proxy.for_uri(uri),
         {:ok, connection} <- connect(uri, proxy, silence_ms(request.method)) do
      try do
        with :ok <- Connection.write(connection, head(request, proxy)),
             do: Response.read(connection, request.method, request.limit)
      after
        Connection.close(connection)
      end
    end
  end

  defp check(%{uri: uri, headers: headers}) do
    broken =
      Enum.find(headers, fn {name, value} -> String.contains?(name <> value, ["\r", "\n"]) end)

    cond do
      uri.scheme not in ~w(http https) or not Connection.address?(uri) ->
        {:error, {:failed, "expected a URL such as https://host/path"}}

      broken ->
        {:error, {:failed, "the header #{inspect(elem(broken, 0))} holds a line break"}}

      true ->
        :ok
    end
  end

  defp connect(uri, proxy, silence_ms) do
    opened =
      if proxy, do: Proxy.open(proxy, uri, silence_ms), else: Connection.open(uri, silence_ms)

    with {:ok, connection} when uri.scheme == "https" <- opened,
         do: Connection.start_tls(connection, uri.host)
  end

  defp head(%{uri: uri} = request, proxy) do
    host =
      String.replace_suffix(Connection.authority(uri), ":#{URI.default_port(uri.scheme)}", "")

    path = URI.to_string(%URI{path: uri.path || "/", query: uri.query})
    path = URI.encode(path, &(&1 in ?!..?~))

    # An http request goes to the proxy, with the whole URL and the proxy's login. An https request
    # goes through a tunnel to the server, which must not see that login.
    {target, for_proxy} =
      if proxy && uri.scheme == "http",
        do: {"http://#{host}#{path}", Proxy.headers(proxy)},
        else: {path, []}

    login = Connection.basic_login("authorization", uri)
    defaults = [{"host", host}, {"accept-encoding", "identity"}]
    defaults = Enum.reject(defaults, &List.keymember?(request.headers, elem(&1, 0), 0))
    given = Enum.reject(request.headers, &List.keymember?(login, elem(&1, 0), 0))
    headers = defaults ++ login ++ given ++ for_proxy ++ [{"connection", "close"}]
    Connection.request_head(String.upcase("#{request.method}"), target, headers)
  end

  defp silence_ms(method) do
    case Float.parse(Env.get(Map.fetch!(@silence_variables, method)) || "") do
      {seconds, ""} when seconds > 0 -> min(ceil(seconds * 1000), @longest_silence_ms)
      _ -> @default_silence_ms
    end
  end

  # The message shows the URL without its password, and without its query, which may be a signature.
  defp name_failure({:error, {cause, reason}}, uri) do
    shown = %URI{scheme: uri.scheme, host: uri.host, port: uri.port, path: uri.path}
    {:error, {cause, "could not make request #{shown}: #{reason}"}}
  end

  defp name_failure(ok, _uri), do: ok
end
