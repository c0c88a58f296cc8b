defmodule Pytok.Load.HTTP.Proxy do
  @moduledoc false
  # Which proxy the environment gives a URL, and how to get through it.

  alias Pytok.Load.{Env, HTTP}
  alias Pytok.Load.HTTP.{Connection, NoProxy, Response}

  @variables %{
    "http" => ~w(HTTP_PROXY http_proxy),
    "https" => ~w(HTTPS_PROXY https_proxy HTTP_PROXY http_proxy)
  }

  @spec for_uri(URI.t()) :: {:ok, URI.t() | nil} | HTTP.error()
  def for_uri(uri) do
    variable = Enum.find(@variables[uri.scheme], &Env.get/1)

    if variable == nil or NoProxy.covers?(Env.get(~w(NO_PROXY no_proxy)) || "", uri),
      do: {:ok, nil},
      else: parse(variable)
  end

  defp parse(variable) do
    url = Env.get(variable)
    proxy = URI.parse(if String.contains?(url, "://"), do: url, else: "http://" <> url)

    # We speak only plain HTTP to a proxy, and people often write such a proxy with https://. That is
    # accepted unless the URL has a password, which would then be sent unencrypted.
    plain? = proxy.scheme == "http" or (proxy.scheme == "https" and proxy.userinfo == nil)

    if plain? and Connection.address?(proxy),
      do: {:ok, proxy},
      else: {:error, {:failed, "expected #{variable} to be http://[user:password@]host:port"}}
  end

  @spec headers(URI.t()) :: Connection.headers()
  def headers(proxy), do: Connection.basic_login("proxy-authorization", proxy)

  @doc "Connects to the proxy, and for an https URL has it open a tunnel."
  @spec open(URI.t(), URI.t(), pos_integer()) :: {:ok, Connection.t()} | HTTP.error()
  def open(proxy, uri, silence_ms) do
    with {:ok, connection} <- Connection.open(proxy, silence_ms),
         :ok <- tunnel(connection, proxy, uri) do
      {:ok, connection}
    else
      {:error, {cause, reason}} ->
        {:error, {cause, "#{reason}, at the proxy #{Connection.authority(proxy)}"}}
    end
  end

  defp tunnel(_connection, _proxy, %{scheme: "http"}), do: :ok

  defp tunnel(connection, proxy, uri) do
    target = Connection.authority(uri)
    head = Connection.request_head("CONNECT", target, [{"host", target} | headers(proxy)])

    with :ok <- Connection.write(connection, head),
         {:ok, response} <- Response.read(connection, :head, :none),
         :ok <- check_granted(response.status) do
      :ok
    else
      error ->
        Connection.close(connection)
        error
    end
  end

  defp check_granted(status) when status in 200..299, do: :ok

  defp check_granted(status),
    do: {:error, {:failed, "the tunnel was refused with status #{status}"}}
end
