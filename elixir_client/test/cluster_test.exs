defmodule Pytok.ClusterTest do
  use ExUnit.Case

  import Pytok.Helpers

  # The nodes find each other by their ports, so the tests need no epmd and leave this node alone.
  defp start_node(name) do
    {:ok, socket} = :gen_tcp.listen(0, ip: {127, 0, 0, 1})
    {:ok, port} = :inet.port(socket)
    :gen_tcp.close(socket)
    paths = Enum.flat_map(:code.get_path(), &[~c"-pa", &1])

    flags =
      ~w(-start_epmd false -epmd_module Elixir.Pytok.PortInName -setcookie test -connect_all false
         -kernel inet_dist_use_interface {127,0,0,1})c

    options = %{
      name: ~c"#{name}#{port}",
      host: ~c"127.0.0.1",
      longnames: true,
      connection: :standard_io
    }

    {:ok, peer, node} = :peer.start_link(Map.put(options, :args, paths ++ flags))
    :ok = :peer.call(peer, Application, :put_env, [:tokenizers, :pool, false])
    :ok = :peer.call(peer, Application, :put_env, [:tokenizers, :python, python()])
    {:ok, _} = :peer.call(peer, Application, :ensure_all_started, [:tokenizers])
    %{peer: peer, node: node}
  end

  defp on(node, module, function, args), do: :peer.call(node.peer, module, function, args, 60_000)

  defp start_server(name) do
    node = start_node(name)

    {:ok, _} =
      on(node, Supervisor, :start_child, [Pytok.Supervisor, {Pytok.Pool, name: Shared, size: 1}])

    node
  end

  setup do
    client = start_node("client")
    servers = [start_server("one"), start_server("two")]
    for server <- servers, do: assert(on(client, Node, :connect, [server.node]))
    eventually(fn -> length(on(client, Pytok.Pool.Directory, :routers, [Shared])) == 2 end)
    %{client: client, servers: servers, tokenizer: Pytok.on_pool(gpt2(), {:cluster, Shared})}
  end

  test "a tokenizer works on another node", %{servers: [server, _]} do
    assert on(server, Pytok, :count, [gpt2(), "Hello world"]) == {:ok, 2}
  end

  test "work spreads over the nodes, and each gets the definition once", context do
    %{client: client, servers: servers, tokenizer: tokenizer} = context

    assert on(client, Pytok.Helpers, :count_at_once, [tokenizer, 200]) ==
             List.duplicate({:ok, 2}, 200)

    model_size = byte_size(elem(tokenizer.parts.model, 1))

    for server <- servers do
      {_, socket} = List.keyfind(on(client, :erlang, :system_info, [:dist_ctrl]), server.node, 0)
      {:ok, [send_oct: sent]} = on(client, :inet, :getstat, [socket, [:send_oct]])
      assert sent > model_size and sent < 1.5 * model_size
    end
  end

  test "the requests of a node that drops are retried on another", context do
    %{client: client, servers: [doomed, _], tokenizer: tokenizer} = context
    signal(hd(on(doomed, Pytok.Helpers, :os_pids, [Shared])), "STOP")
    calls = Task.async(fn -> on(client, Pytok.Helpers, :count_at_once, [tokenizer, 40]) end)
    eventually(fn -> hd(on(doomed, Pytok.Pool, :workers, [Shared])).load > 0 end)
    Process.unlink(doomed.peer)
    signal(on(doomed, System, :pid, []), "KILL")
    assert Task.await(calls, 60_000) == List.duplicate({:ok, 2}, 40)
  end
end
