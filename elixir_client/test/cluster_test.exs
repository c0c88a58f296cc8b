defmodule Pytok.ClusterTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Pytok.Helpers
  alias Pytok.Pool.Directory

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
    :ok = :peer.call(peer, Logger, :configure, [[level: :none]])
    %{peer: peer, node: node}
  end

  defp on(node, module, function, args), do: :peer.call(node.peer, module, function, args, 60_000)

  defp start_server(name, client) do
    server = start_node(name)
    assert on(client, Node, :connect, [server.node])
    server
  end

  # Starts a pool of one new name on each server, and gives the name.
  defp start_pools(client, servers_and_options) do
    name = :"shared#{System.unique_integer([:positive])}"

    for {server, options} <- servers_and_options do
      child = {Pytok.Pool, [name: name, size: 1] ++ options}
      {:ok, _} = on(server, Supervisor, :start_child, [Pytok.Supervisor, child])
    end

    for {server, _options} <- servers_and_options, do: on(server, Helpers, :os_pids, [name])
    await_routers(client, name, length(servers_and_options))
    name
  end

  defp await_routers(client, name, count),
    do: eventually(fn -> length(on(client, Directory, :routers, [name])) == count end)

  defp clustered(tokenizer, name), do: Pytok.on_pool(tokenizer, {:cluster, name})
  defp unanswered_on(server, name), do: on(server, Helpers, :unanswered, [name])

  defp signal_worker(server, name, signal) do
    os_pid = hd(on(server, Helpers, :os_pids, [name]))

    # Only Linux ends a stopped worker with its node. Elsewhere it must run to see its pipes close.
    if :os.type() != {:unix, :linux}, do: on_exit(fn -> signal(os_pid, "CONT") end)
    signal(os_pid, signal)
  end

  defp assert_served(client, tokenizer, callers) do
    assert on(client, Helpers, :count_at_once, [tokenizer, callers]) ==
             List.duplicate({:ok, 2}, callers)
  end

  defp bytes_sent(client, server) do
    {_, socket} = List.keyfind(on(client, :erlang, :system_info, [:dist_ctrl]), server.node, 0)
    {:ok, [send_oct: sent]} = on(client, :inet, :getstat, [socket, [:send_oct]])
    sent
  end

  setup_all do
    client = start_node("client")
    %{client: client, one: start_server("one", client), two: start_server("two", client)}
  end

  test "a tokenizer works on another node", %{client: client} do
    # A node's first pool serves as its default, so one that other tests share would not do.
    server = start_server("fresh", client)
    start_pools(client, [{server, []}])
    assert on(server, Pytok, :count, [gpt2(), "Hello world"]) == {:ok, 2}
  end

  test "streams are stepped together by the pools of other nodes", context do
    %{client: client, one: one, two: two} = context
    tokenizer = clustered(gpt2(), start_pools(client, [{one, []}, {two, []}]))

    code = """
    streams = for _ <- 1..2, do: Tokenizers.DecodeStream.new()
    for ids <- steps, do: Pytok.step_batch!(tokenizer, Enum.zip(streams, ids))
    """

    bindings = [tokenizer: tokenizer, steps: [[15496, 12520], [995, 234], [0, 123]]]
    {texts, _bindings} = on(client, Code, :eval_string, [code, bindings])
    assert texts == [["Hello", ""], [" world", ""], ["!", " 🌿"]]
  end

  test "work spreads over the nodes, and each gets the definition once", context do
    %{client: client, one: one, two: two} = context
    name = start_pools(client, [{one, [cache_dir: false]}, {two, [cache_dir: false]}])
    before = for server <- [one, two], do: {server, bytes_sent(client, server)}
    assert_served(client, clustered(gpt2(), name), 200)
    model_size = byte_size(elem(gpt2().parts.model, 1))

    for {server, earlier} <- before do
      sent = bytes_sent(client, server) - earlier
      assert sent > model_size and sent < 1.5 * model_size
    end
  end

  test "a preloaded tokenizer is on every node, so no call sends it", context do
    %{client: client, one: one, two: two} = context
    tokenizer = clustered(gpt2(), start_pools(client, [{one, []}, {two, []}]))
    assert on(client, Pytok, :preload, [tokenizer]) == :ok
    assert_served(client, %{tokenizer | parts: nil}, 200)
  end

  test "preloading skips a node of a release that lacks it", %{client: client} do
    old = start_server("old", client)
    tokenizer = clustered(letters(), start_pools(client, [{old, []}]))
    assert_served(client, tokenizer, 1)
    assert on(old, :code, :del_path, [:tokenizers])
    assert on(old, :code, :which, [Pytok.Call.Preloading]) == :non_existing
    assert on(client, Pytok, :preload, [tokenizer]) == :ok
  end

  test "requests leave a node whose worker stalls, and new ones keep away", context do
    %{client: client, one: one, two: two} = context
    name = start_pools(client, [{one, []}, {two, []}])
    signal_worker(one, name, "STOP")
    assert_served(client, clustered(letters(), name), 40)

    held = unanswered_on(one, name)
    assert held > 0
    assert_served(client, clustered(letters(), name), 40)
    assert unanswered_on(one, name) == held
  end

  test "requests leave a node that freezes or drops, and keep their deadlines", context do
    %{client: client, two: two} = context
    doomed = start_server("doomed", client)
    Process.unlink(doomed.peer)
    beam = on(doomed, System, :pid, [])
    on_exit(fn -> if running?(beam), do: signal(beam, "KILL") end)
    shared = start_pools(client, [{doomed, []}, {two, []}])
    only_there = clustered(letters(), start_pools(client, [{doomed, []}]))

    signal(beam, "STOP")
    assert_served(client, clustered(letters(), shared), 40)

    # These fill the connection, on which a send then blocks.
    text = :binary.copy("a ", 4_000_000)

    for _ <- 1..4,
        do:
          assert(
            on(client, Pytok, :count, [only_there, text, [timeout: 50]]) == {:error, :timeout}
          )

    assert doomed.node in on(client, Node, :list, [])
    signal(beam, "CONT")

    # With both workers stopped, only the drop can move these.
    name = start_pools(client, [{doomed, []}, {two, []}])
    for server <- [doomed, two], do: signal_worker(server, name, "STOP")
    calls = Task.async(fn -> assert_served(client, clustered(letters(), name), 40) end)
    eventually(fn -> unanswered_on(doomed, name) > 0 end)
    signal(beam, "KILL")
    eventually(fn -> unanswered_on(two, name) == 40 end)
    signal_worker(two, name, "CONT")
    Task.await(calls, 60_000)
  end

  test "a call passes if any node's limits allow it, and else names the limit", context do
    %{client: client, one: one, two: two} = context
    name = start_pools(client, [{one, [max_text_bytes: 4]}, {two, [max_text_bytes: 20]}])
    assert_served(client, clustered(letters(), name), 40)

    assert {:error, message} =
             on(client, Pytok, :count, [clustered(letters(), name), String.duplicate("a", 21)])

    assert message =~ "(max_text_bytes)"

    # A caller's own pool bounds what it sends.
    assert {:error, message} = on(one, Pytok, :count, [clustered(letters(), name), "Hello world"])
    assert message =~ "limit of 4 (max_text_bytes)"
  end

  test "an overloaded node passes requests on", %{client: client, one: one, two: two} do
    name = start_pools(client, [{one, [max_waiting: 1]}, {two, []}])
    assert_served(client, clustered(letters(), name), 100)
  end

  test "the requests of callers that die on another node are dropped", %{client: client, one: one} do
    name = start_pools(client, [{one, []}])
    signal_worker(one, name, "STOP")
    callers = on(client, Helpers, :spawn_callers, [clustered(letters(), name), 200])
    eventually(fn -> unanswered_on(one, name) == 200 end)
    on(client, Enum, :each, [callers, &Helpers.kill/1])
    eventually(fn -> unanswered_on(one, name) <= 64 end)
  end

  test "a node's only pool serves through the kill of any process", %{client: client, one: one} do
    name = start_pools(client, [{one, []}])

    for {node, process} <- [
          {one, :"#{name}.Worker1"},
          {one, :"#{name}.Router"},
          {one, name},
          {one, Directory},
          {client, Directory},
          {client, Pytok.Pool.Peers}
        ] do
      [os_pid] = on(one, Helpers, :os_pids, [name])
      signal(os_pid, "STOP")
      calls = Task.async(fn -> assert_served(client, clustered(letters(), name), 4) end)
      eventually(fn -> unanswered_on(one, name) == 4 end)
      on(node, Helpers, :kill, [process])
      signal(os_pid, "CONT")
      Task.await(calls, 60_000)
      await_routers(client, name, 1)
      assert_served(client, clustered(letters(), name), 4)
    end
  end

  test "a damaged part from another node is its caller's error", %{client: client, one: one} do
    tokenizer = clustered(letters(), start_pools(client, [{one, []}]))
    damaged = update_in(tokenizer.parts.model, fn {digest, _packed} -> {digest, <<0xC1>>} end)
    assert {:error, _} = on(client, Pytok, :count, [damaged, "a"])
    assert_served(client, tokenizer, 4)
  end

  describe "beside the first release" do
    @released_fields ~w(__struct__ reply_to body parts weight timeout id expires alone misses)a

    test "its requests are answered" do
      [router] = Directory.routers(start_pool())
      tag = :erlang.monitor(:process, router, alias: :demonitor)
      arguments = [{:bin, letters().key}, [{:bin, "a b"}], true]
      body = Enum.map([:count, arguments], &Pytok.Call.Msgpack.encode/1)
      request = %Pytok.Request{reply_to: tag, body: body, weight: 1, timeout: 60_000}
      send(router, Map.take(request, @released_fields))

      assert_receive {^tag, {:need, digests, worker}}, 60_000
      send(worker, {:parts, Pytok.Definition.Parts.take(letters().parts, digests)})
      assert_receive {^tag, {:ok, <<0x91, 2>>}}
    end

    test "its routers, which send no reports, get requests", %{test: name} do
      :pg.join(Directory, name, self())
      tokenizer = clustered(letters(), name)

      call =
        Task.async(fn ->
          Process.flag(:trap_exit, true)
          {Pytok.count(tokenizer, "a b"), Process.info(self(), :messages)}
        end)

      assert_receive %Pytok.Request{reply_to: tag} = request
      assert @released_fields -- Map.keys(request) == []
      send(tag, {tag, {:ok, <<0x91, 2>>}})
      assert Task.await(call) == {{:ok, 2}, {:messages, []}}
    end
  end

  test "a cluster with no pool says so" do
    assert Pytok.count(clustered(letters(), Nowhere), "a") ==
             {:error, "no connected node runs the pool Nowhere"}

    assert Pytok.preload(clustered(letters(), Nowhere)) ==
             {:error, "no connected node runs the pool Nowhere"}
  end
end
