defmodule Pytok.WebServer do
  @moduledoc false
  # An HTTP server on loopback. It tells the test of each request, and answers by a function.

  def start(respond) do
    {:ok, socket} =
      :gen_tcp.listen(0, [:binary, packet: :http_bin, active: false, ip: {127, 0, 0, 1}])

    {:ok, port} = :inet.port(socket)
    test = self()
    spawn_link(fn -> accept(socket, respond, test) end)
    %{url: "http://127.0.0.1:#{port}", socket: socket}
  end

  def stop(server), do: :gen_tcp.close(server.socket)

  defp accept(socket, respond, test) do
    with {:ok, client} <- :gen_tcp.accept(socket) do
      {:ok, {:http_request, method, {:abs_path, path}, _}} = :gen_tcp.recv(client, 0)
      send(test, {:request, method, path, headers(client)})
      {status, headers, body} = respond.(path)

      lines =
        for {name, value} <- [{"content-length", byte_size(body)} | headers],
            do: "#{name}: #{value}\r\n"

      head = ["HTTP/1.1 #{status} Status\r\nconnection: close\r\n", lines, "\r\n"]
      :gen_tcp.send(client, [head, if(method == :GET, do: body, else: "")])
      :gen_tcp.close(client)
      accept(socket, respond, test)
    end
  end

  defp headers(client) do
    case :gen_tcp.recv(client, 0) do
      {:ok, {:http_header, _, name, _, value}} ->
        Map.put(headers(client), String.downcase("#{name}"), value)

      {:ok, :http_eoh} ->
        %{}
    end
  end
end
