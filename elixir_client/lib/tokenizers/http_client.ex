defmodule Tokenizers.HTTPClient do
  @moduledoc """
  The default client of `Tokenizers.Tokenizer.from_pretrained/2`, on `:httpc`.

  It verifies TLS against the system's certificates or `SSL_CERT_FILE`, and honours `HTTP_PROXY`,
  `HTTPS_PROXY` and `NO_PROXY`. On a redirect to another host it drops `authorization`. Any module
  with a `request/1` like this one can take its place.
  """

  @profile __MODULE__
  @most_redirects 10
  @timeouts %{head: 15_000, get: 600_000}

  @type response :: %{status: pos_integer(), headers: [{String.t(), String.t()}], body: binary()}

  @doc """
  Makes a request.

  Redirects are followed, and any final status is `{:ok, response}`. No answer, or too many
  redirects, gives `{:error, message}`. Raises `ArgumentError` for an unknown option.

  ## Options

    * `:base_url` - defaults to `"https://huggingface.co"`.
    * `:url` - a path under `:base_url`, or a whole URL.
    * `:method` - `:get` (default) or `:head`.
    * `:headers` - a list of `{name, value}`.
  """
  @spec request(keyword()) :: {:ok, response()} | {:error, String.t()}
  def request(options) when is_list(options) do
    defaults = [base_url: "https://huggingface.co", url: "", method: :get, headers: []]
    options = Keyword.validate!(options, defaults)
    url = options[:url]
    url = if URI.parse(url).host, do: url, else: Path.join(options[:base_url], url)
    headers = for {name, value} <- options[:headers], do: {String.downcase("#{name}"), value}
    prepare_profile()
    follow(URI.parse(url), options[:method], headers, @most_redirects)
  end

  defp follow(uri, method, headers, redirects_left) do
    with {:ok, response} <- send_request(uri, method, headers) do
      case List.keyfind(response.headers, "location", 0) do
        {_, location} when response.status in [301, 302, 303, 307, 308] ->
          with {:ok, final} <-
                 redirect(uri, URI.merge(uri, location), method, headers, redirects_left) do
            # The Hub names a large file's etag on the redirect to it.
            linked = for {"x-linked-etag", _} = header <- response.headers, do: header
            {:ok, %{final | headers: linked ++ final.headers}}
          end

        _ ->
          {:ok, response}
      end
    end
  end

  defp redirect(from, _to, _method, _headers, 0), do: failure(from, "too many redirects")

  defp redirect(%{scheme: "https"} = from, %{scheme: other}, _method, _headers, _left)
       when other != "https",
       do: failure(from, "a redirect leaves https")

  defp redirect(from, to, method, headers, left) do
    same_origin? = {from.scheme, from.host, from.port} == {to.scheme, to.host, to.port}

    kept =
      Enum.filter(headers, fn {name, _} ->
        same_origin? or name not in ~w(authorization cookie)
      end)

    follow(to, method, kept, left - 1)
  end

  defp send_request(uri, method, headers) do
    request =
      {String.to_charlist(URI.to_string(uri)),
       for({name, value} <- headers, do: {to_charlist(name), to_charlist(value)})}

    settings = [
      autoredirect: false,
      connect_timeout: 15_000,
      timeout: Map.fetch!(@timeouts, method)
    ]

    with {:ok, tls} <- tls(uri.scheme),
         {:ok, {{_version, status, _phrase}, received, body}} <-
           :httpc.request(
             method,
             request,
             [ssl: tls] ++ settings,
             [body_format: :binary],
             @profile
           ) do
      received = for {name, value} <- received, do: {List.to_string(name), List.to_string(value)}
      {:ok, %{status: status, headers: received, body: IO.iodata_to_binary(body)}}
    else
      {:error, reason} -> failure(uri, inspect(reason))
    end
  end

  # The query is left out, as a redirect's may be signed.
  defp failure(uri, reason),
    do: {:error, "could not make request #{%{uri | query: nil}}: #{reason}"}

  defp tls("https") do
    file = System.get_env("SSL_CERT_FILE")

    roots =
      if file, do: [cacertfile: to_charlist(file)], else: [cacerts: :public_key.cacerts_get()]

    hostnames = [match_fun: :public_key.pkix_verify_hostname_match_fun(:https)]
    {:ok, [verify: :verify_peer, depth: 5, customize_hostname_check: hostnames] ++ roots}
  rescue
    _ -> {:error, "no CA certificates; install ca-certificates or set SSL_CERT_FILE"}
  end

  defp tls(_scheme), do: {:ok, [verify: :verify_peer]}

  # A profile of our own, so that the proxies don't reach the app's other requests.
  defp prepare_profile do
    Pytok.Application.ensure_started()
    :inets.start(:httpc, profile: @profile)

    exceptions =
      for host <- String.split(env("NO_PROXY"), [",", " "], trim: true), do: exception(host)

    proxies =
      for {option, name} <- [proxy: "HTTP_PROXY", https_proxy: "HTTPS_PROXY"],
          %{host: host, port: port} when is_binary(host) and is_integer(port) <- [
            URI.parse(env(name))
          ],
          do: {option, {{to_charlist(host), port}, exceptions}}

    :httpc.set_options(proxies, @profile)
  end

  defp exception("." <> _ = domain), do: to_charlist("*" <> domain)
  defp exception(host), do: to_charlist(host)

  defp env(name), do: System.get_env(name) || System.get_env(String.downcase(name), "")
end
