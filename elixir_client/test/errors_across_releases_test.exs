defmodule Pytok.ErrorsAcrossReleasesTest do
  # Errors between nodes of this release and of others, which messages and processes stand in for.
  use ExUnit.Case, async: true

  import ExUnit.CaptureLog
  import Pytok.Helpers

  alias Pytok.Call.{Client, Msgpack, Preloading, Result, WorkerError}
  alias Pytok.{Error, Request}
  alias Pytok.Pool.{Directory, Peers, ReleaseGroup}

  defp ask_as_earlier_release(pool, operation, arguments) do
    [router] = eventually(fn -> with [] <- Directory.routers(pool), do: nil end)
    tag = :erlang.alias()
    body = [Msgpack.encode(operation), Msgpack.encode(arguments)]
    request = %Request{reply_to: tag, caller: self(), body: body, weight: 1, timeout: 30_000}
    send(router, Map.delete(request, :error_details))
    assert_receive {^tag, reply}, 30_000
    reply
  end

  # A router that gives every request this error, and tells the test of it.
  defp earlier_node(pool, payload) do
    test = self()

    spawn_link(fn ->
      Directory.join(pool)
      send(test, :joined)
      refuse_all(test, Msgpack.pack(payload))
    end)

    assert_receive :joined
  end

  defp refuse_all(test, payload) do
    receive do
      %Request{} = request ->
        send(test, :refused)
        Request.reply(request, {:error, payload})

      {:report_to, peers} ->
        Peers.report(peers, Pytok.Pool.Loads.summary(idle_loads()))
    end

    refuse_all(test, payload)
  end

  defp idle_loads do
    loads = Pytok.Pool.Loads.new(1)
    Pytok.Pool.Loads.put_status(loads, 1, :ready)
    loads
  end

  # A pool that can serve every request, but is not known to be of this release.
  defp pool_of_another_release do
    pool = start_pool()
    :ok = :pg.leave(Directory, ReleaseGroup.name(pool), ReleaseGroup.routers(pool))
    pool
  end

  defp new_name, do: :"earlier#{System.unique_integer([:positive])}"

  defp read(payload) do
    {:error, error} = payload |> Msgpack.pack() |> WorkerError.read() |> Result.public(:struct)
    {error.kind, error.details}
  end

  test "an earlier caller gets exactly a kind of its own and a message" do
    pool = start_pool()
    arguments = [%{type: "NFC"}, <<"a", 255>>]
    assert {:error, payload} = ask_as_earlier_release(pool, :normalize, arguments)
    assert Msgpack.decode!(payload) == ["invalid", "text is not valid UTF-8 at byte 1"]

    assert {:error, {:invalid, _message, :invalid_input, %{position: 1}}} =
             Client.call({:cluster, pool}, :normalize, arguments)
  end

  test "an earlier caller can read the refusal of a large request, and of a preload" do
    pool = start_pool(max_text_bytes: 1, max_file_bytes: 1, cache_bytes: 1)
    large = List.duplicate({:bin, :binary.copy("a", 1024 * 1024)}, 65)

    assert {:refused, {:limit, "the request of " <> _}} =
             ask_as_earlier_release(pool, :put, large)

    preload = &Preloading.on_this_node(pool, &1.key, &1.parts, 30_000)
    assert preload.(letters()) == :ok

    assert {:error, {:limit, "the preloaded " <> _}} =
             preload.(Tokenizers.Tokenizer.set_padding(letters(), []))
  end

  test "an earlier node's error has the nearest kind, and no details" do
    for {cause, kind} <- [
          invalid: :invalid_input,
          vocabulary: :invalid_input,
          limit: :limit,
          protocol: :unavailable
        ] do
      pool = new_name()
      earlier_node(pool, [cause, "no"])

      assert Pytok.count(Pytok.on_pool(letters(), {:cluster, pool}), "a", errors: :struct) ==
               {:error, %Error{kind: kind, reason: "no", details: %{}}}
    end

    assert capture_log(fn -> assert read(["internal", "KeyError"]) == {:unavailable, %{}} end) =~
             "KeyError"
  end

  test "a node that lacks an operation is passed over" do
    pool = pool_of_another_release()
    for _ <- 1..8, do: earlier_node(pool, ["protocol", "unknown operation 'count'"])
    eventually(fn -> length(Directory.routers(pool)) == 9 end)
    tokenizer = Pytok.on_pool(letters(), {:cluster, pool})
    for _ <- 1..10, do: assert(Pytok.count(tokenizer, "a b") == {:ok, 2})
    assert_received :refused
  end

  test "a node that takes an option for a mistake is passed over" do
    pool = pool_of_another_release()
    for _ <- 1..8, do: earlier_node(pool, ["invalid", "unknown component"])
    eventually(fn -> length(Directory.routers(pool)) == 9 end)
    tokenizer = Pytok.on_pool(letters(), {:cluster, pool})
    for _ <- 1..10, do: assert(Pytok.count(tokenizer, "a b") == {:ok, 2})
    assert_received :refused
  end

  test "a call goes to a node of this release, whose error is final" do
    pool = start_pool()
    for _ <- 1..8, do: earlier_node(pool, ["invalid", "no"])
    eventually(fn -> length(Directory.routers(pool)) == 9 end)
    tokenizer = Pytok.on_pool(letters(), {:cluster, pool})

    for _ <- 1..10 do
      assert Pytok.truncate(tokenizer, "a b", max_tokens: 2) == {:ok, "a b"}

      assert {:error, "text is not valid" <> _} =
               Pytok.truncate(tokenizer, <<255>>, max_tokens: 2)
    end

    refute_received :refused
  end

  test "if all nodes refuse, one that has the operation gives the reason" do
    pool = new_name()
    earlier_node(pool, ["limit", "too large"])
    for _ <- 1..4, do: earlier_node(pool, ["protocol", "unknown operation 'count'"])
    tokenizer = Pytok.on_pool(letters(), {:cluster, pool})
    for _ <- 1..10, do: assert(Pytok.count(tokenizer, "a") == {:error, "too large"})
  end

  test "a missing operation or argument is told from other errors" do
    assert Result.unsupported?(Client.call(Pytok.Pool, :no_such_operation, []))
    assert Result.unsupported?(Client.call(Pytok.Pool, :info, [1]))
    refute Result.unsupported?(Client.call(Pytok.Pool, :normalize, [%{}, "a"]))
    refute Result.unsupported?(Client.call(Pytok.Pool, :normalize, [%{}, {:str, <<255>>}]))
    refute Result.unsupported?(Client.call(Pytok.Pool, :info, []))
  end

  test "names from a later release make no atoms" do
    details = %{
      "lost" => "call",
      "source" => "a later source",
      "a later key" => 1,
      "token" => "tools"
    }

    assert read(["invalid", "no", ["lost", details]]) ==
             {:lost, %{lost: :call, source: "a later source", token: "tools"}}

    assert read(["invalid", "no", ["a later kind", %{}], "more"]) == {:invalid_input, %{}}
  end
end
