defmodule Pytok.WebServer do
  @moduledoc false
  # An HTTP server or proxy on loopback. It tells the test of each request, and answers by a
  # function of the path, or of the method and the path, or of those and the headers. That function
  # returns one of:
  #
  #   {status, headers, body}
  #   {:raw, iodata}     sends these bytes, and closes
  #   {:stall, iodata}   sends these bytes, and tells the test `:hung_up` once the client closes
  #   {:endless, head, piece}
  #   {:tunnel, port}    relays to a port on loopback, as a proxy does

  @doc "Takes `:ip`, and as `:tls` the options of a TLS server."
  def start(respond, options \\ []) do
    ip = Keyword.get(options, :ip, {127, 0, 0, 1})
    {:ok, socket} = :gen_tcp.listen(0, [:binary, active: false, ip: ip, backlog: 64])
    {:ok, port} = :inet.port(socket)
    server = %{respond: respond, test: self(), tls: options[:tls]}
    spawn_link(fn -> accept(socket, server) end)
    scheme = if options[:tls], do: "https", else: "http"
    url = URI.to_string(%URI{scheme: scheme, host: "#{:inet.ntoa(ip)}", port: port})
    %{url: url, port: port, socket: socket}
  end

  def stop(server), do: :gen_tcp.close(server.socket)

  @doc "A function that gives each of the answers in turn, and then the last one again."
  def in_turn(answers) do
    turns = :atomics.new(1, [])
    fn -> Enum.at(answers, :atomics.add_get(turns, 1, 1) - 1, List.last(answers)) end
  end

  @doc "The TLS options of a server with these names, and its authority's certificate as PEM."
  def certificate(names) do
    key = [key: {:namedCurve, :secp256r1}, digest: :sha256]
    peer = [extensions: [{:Extension, {2, 5, 29, 17}, false, names}]] ++ key
    chain = :public_key.pkix_test_data(%{root: key, intermediates: [], peer: peer})

    pem =
      :public_key.pem_encode(for der <- chain[:cacerts], do: {:Certificate, der, :not_encrypted})

    {Keyword.take(chain, [:cert, :key]), pem}
  end

  @doc "Keeps the developer's own proxies, token and cache out of a test."
  def isolate(folder) do
    proxies = ~w(HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy)
    hub = ~w(HF_TOKEN HF_TOKEN_PATH HF_HUB_CACHE HF_HUB_OFFLINE HF_HUB_DISABLE_IMPLICIT_TOKEN)
    others = ~w(HUGGING_FACE_HUB_TOKEN HUGGINGFACE_HUB_CACHE SSL_CERT_FILE SSL_CERT_DIR)
    others = ["PYTOK_OPENAI_ENDPOINT" | others]
    unset = for name <- proxies ++ hub ++ others, do: {name, nil}
    Pytok.Helpers.put_env([{"HF_HOME", Path.join(folder, "home")} | unset])
  end

  defp accept(socket, server) do
    with {:ok, client} <- :gen_tcp.accept(socket) do
      spawn_link(fn -> accept(socket, server) end)

      with {:ok, connection} <- secure(client, server.tls),
           {:ok, head} <- read_head(connection, "") do
        serve(connection, head, server)
        {transport, client} = connection
        transport.close(client)
      end
    end
  end

  defp secure(client, nil), do: {:ok, {:gen_tcp, client}}

  defp secure(client, tls),
    do: with({:ok, client} <- :ssl.handshake(client, tls), do: {:ok, {:ssl, client}})

  defp read_head({transport, client} = connection, head) do
    if String.ends_with?(head, "\r\n\r\n"),
      do: {:ok, head},
      else:
        with({:ok, data} <- transport.recv(client, 0), do: read_head(connection, head <> data))
  end

  defp serve(connection, head, %{respond: respond} = server) do
    [request | lines] = String.split(head, "\r\n", trim: true)
    [method, path, "HTTP/1.1"] = String.split(request)
    method = String.to_atom(method)
    headers = Map.new(lines, &List.to_tuple(String.split(&1, ": ", parts: 2)))
    send(server.test, {:request, method, path, headers})

    answer =
      cond do
        is_function(respond, 1) -> respond.(path)
        is_function(respond, 2) -> respond.(method, path)
        true -> respond.(method, path, headers)
      end

    answer(connection, answer, method, server.test)
  end

  defp answer({transport, client}, {:raw, data}, _method, _test), do: transport.send(client, data)

  defp answer({transport, client}, {:stall, data}, _method, test) do
    transport.send(client, data)
    transport.recv(client, 0)
    send(test, :hung_up)
  end

  defp answer({transport, client} = connection, {:endless, head, piece}, method, test) do
    with :ok <- transport.send(client, [head, piece]),
         do: answer(connection, {:endless, "", piece}, method, test)
  end

  defp answer({:gen_tcp, client}, {:tunnel, port}, _method, _test) do
    {:ok, target} = :gen_tcp.connect({127, 0, 0, 1}, port, [:binary, active: false])
    :gen_tcp.send(client, "HTTP/1.1 200 Connection established\r\n\r\n")
    spawn_link(fn -> relay(client, target) end)
    relay(target, client)
  end

  defp answer({transport, client}, {status, headers, body}, method, _test) do
    lines =
      for {name, value} <- [{"content-length", byte_size(body)} | headers],
          do: "#{name}: #{value}\r\n"

    head = ["HTTP/1.1 #{status} Status\r\nconnection: close\r\n", lines, "\r\n"]
    transport.send(client, [head, if(method == :GET, do: body, else: "")])
  end

  defp relay(from, to) do
    with {:ok, data} <- :gen_tcp.recv(from, 0),
         :ok <- :gen_tcp.send(to, data),
         do: relay(from, to)
  end
end
