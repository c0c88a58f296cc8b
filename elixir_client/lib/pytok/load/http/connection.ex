defmodule Pytok.Load.HTTP.Connection do
  @moduledoc false
  # A passive TCP or TLS socket, on which no wait is longer than `silence_ms`.

  alias Pytok.Load.HTTP
  alias Pytok.Load.HTTP.Certificates

  @type t :: %{transport: :gen_tcp | :ssl, socket: term(), silence_ms: pos_integer()}
  @type headers :: [{String.t(), String.t()}]

  @doc "Whether a URL has a host and a port that `open/2` can try."
  @spec address?(URI.t()) :: boolean()
  def address?(uri), do: uri.port in 1..65_535 and (uri.host || "") =~ ~r/\A[!-~]+\z/

  @spec authority(URI.t()) :: String.t()
  def authority(%{host: host, port: port}),
    do: if(String.contains?(host, ":"), do: "[#{host}]:#{port}", else: "#{host}:#{port}")

  @doc "The header of this name for the user and password in a URL, if it has any."
  @spec basic_login(String.t(), URI.t()) :: headers()
  def basic_login(_name, %{userinfo: nil}), do: []

  def basic_login(name, %{userinfo: login}) do
    login = if String.contains?(login, ":"), do: login, else: login <> ":"
    [{name, "Basic " <> Base.encode64(URI.decode(login))}]
  end

  @spec request_head(String.t(), String.t(), headers()) :: iodata()
  def request_head(method, target, headers) do
    lines = for {name, value} <- headers, do: [name, ": ", value, "\r\n"]
    [method, " ", target, " HTTP/1.1\r\n", lines, "\r\n"]
  end

  @doc "Connects by IPv4, or else by IPv6."
  @spec open(URI.t(), pos_integer()) :: {:ok, t()} | HTTP.error()
  def open(uri, silence_ms) do
    host = String.to_charlist(uri.host)
    options = [:binary, active: false, send_timeout: silence_ms, buffer: 65_536]
    connect = &:gen_tcp.connect(host, uri.port, [&1 | options], silence_ms)

    connected =
      with {:error, by_ipv4} <- connect.(:inet),
           {:error, by_ipv6} <- connect.(:inet6),
           do: failure(if(by_ipv4 == :nxdomain, do: by_ipv6, else: by_ipv4))

    with {:ok, socket} <- connected,
         do: {:ok, %{transport: :gen_tcp, socket: socket, silence_ms: silence_ms}}
  end

  @doc "Starts TLS with a peer that proves to be `host`, or closes the connection."
  @spec start_tls(t(), String.t()) :: {:ok, t()} | HTTP.error()
  def start_tls(connection, host) do
    with {:ok, options} <- Certificates.tls_options(host),
         {:ok, socket} <- explain(:ssl.connect(connection.socket, options, connection.silence_ms)) do
      {:ok, %{connection | transport: :ssl, socket: socket}}
    else
      error ->
        close(connection)
        error
    end
  end

  @spec write(t(), iodata()) :: :ok | HTTP.error()
  def write(connection, data), do: explain(connection.transport.send(connection.socket, data))

  @doc "The next bytes that arrive."
  @spec read(t()) :: {:ok, binary()} | :closed | HTTP.error()
  def read(connection) do
    case connection.transport.recv(connection.socket, 0, connection.silence_ms) do
      {:error, :closed} -> :closed
      other -> explain(other)
    end
  end

  @spec close(t()) :: term()
  def close(%{transport: :ssl, socket: socket}), do: :ssl.close(socket, 0)
  def close(%{socket: socket}), do: :gen_tcp.close(socket)

  @doc "Puts a socket's error into words."
  @spec failure(term()) :: HTTP.error()
  def failure(:timeout), do: {:error, {:silent, "the server went silent"}}

  def failure(reason) when reason in [:closed, :econnreset, :epipe],
    do: {:error, {:cut, "the connection was cut"}}

  def failure(reason) when is_atom(reason),
    do: {:error, {:failed, "#{:inet.format_error(reason)} (#{reason})"}}

  def failure(reason), do: {:error, {:failed, inspect(reason)}}

  defp explain({:error, reason}), do: failure(reason)
  defp explain(ok), do: ok
end
