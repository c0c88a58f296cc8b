defmodule Pytok.HubTest do
  use ExUnit.Case

  import Pytok.Helpers

  alias Pytok.WebServer
  alias Tokenizers.Tokenizer

  @moduletag :tmp_dir

  setup %{tmp_dir: folder}, do: WebServer.isolate(folder)

  defp hub(respond) do
    server = WebServer.start(respond)
    put_env([{"HF_ENDPOINT", server.url}, {"HF_TOKEN", "secret"}])
    server
  end

  defp file(etag \\ "1"), do: {200, [{"etag", etag}], letters_json()}

  defp load(folder, opts \\ []),
    do: Tokenizer.from_pretrained("me/mine", [cache_dir: folder] ++ opts)

  test "downloads once, and then works with the network down or offline", %{tmp_dir: folder} do
    server = hub(fn _path -> file() end)
    assert {:ok, _} = load(folder, revision: "refs/pr/1")
    path = "/me/mine/resolve/refs%2Fpr%2F1/tokenizer.json"
    assert_received {:request, :GET, ^path, %{"authorization" => "Bearer secret"}}
    assert {:ok, _} = load(folder, revision: "refs/pr/1")
    refute_received {:request, :GET, _, _}

    WebServer.stop(server)
    assert {:ok, tokenizer} = load(folder, revision: "refs/pr/1")
    assert ids(tokenizer, "b") == [2]
    assert {:error, "could not make request" <> _} = load(folder)

    put_env([{"HF_HUB_OFFLINE", "1"}])
    assert {:ok, _} = load(folder, revision: "refs/pr/1")
    assert {:error, message} = load(folder)
    assert message =~ "HF_HUB_OFFLINE"
  end

  test "follows redirects, and keeps the token from another host", %{tmp_dir: folder} do
    cdn = WebServer.start(fn _path -> {200, [], letters_json()} end)

    hub(fn
      "/moved" -> {302, [{"location", cdn.url <> "/blob"}, {"x-linked-etag", "7"}], ""}
      _path -> {307, [{"location", "/moved"}], ""}
    end)

    assert {:ok, _} = load(folder)
    assert_received {:request, :GET, "/moved", %{"authorization" => _}}
    assert_received {:request, :GET, "/blob", headers}
    refute is_map_key(headers, "authorization")
    assert {:ok, _} = load(folder)
    refute_received {:request, :GET, "/blob", _}
  end

  test "failures are errors, and are not cached", %{tmp_dir: folder} do
    for {response, expected} <- [
          {{404, [], ""}, "not_found"},
          {{401, [{"x-error-code", "GatedRepo"}], ""}, "gated"},
          {{500, [{"retry-after", "0"}], "oops"}, "status 500"},
          {{302, [{"location", "/again"}], ""}, "too many redirects"},
          {{200, [], "<html>Sign in"}, "web page"}
        ] do
      hub(fn _path -> response end)
      assert {:error, reason} = load(folder)
      assert "#{reason}" =~ expected
    end

    assert File.ls!(folder) == []
  end

  test "an etag can't choose a path, and a damaged copy is replaced", %{tmp_dir: folder} do
    hub(fn _path -> file("../../escaped") end)
    cache = Path.join(folder, "a/cache")
    assert {:ok, _} = load(cache)
    assert [copy] = Enum.filter(Path.wildcard("#{folder}/**", match_dot: true), &File.regular?/1)
    assert Path.dirname(copy) == cache
    File.write!(copy, "{")
    assert {:ok, _} = load(cache)
    assert File.read!(copy) == letters_json()
  end

  test "a certificate that nobody vouches for is refused", %{tmp_dir: folder} do
    key = [key: {:namedCurve, :secp256r1}, digest: :sha256]
    chain = :public_key.pkix_test_data(%{root: key, intermediates: [], peer: key})
    {:ok, socket} = :ssl.listen(0, [ip: {127, 0, 0, 1}] ++ Keyword.take(chain, [:cert, :key]))
    {:ok, {_, port}} = :ssl.sockname(socket)

    spawn(fn ->
      with({:ok, client} <- :ssl.transport_accept(socket), do: :ssl.handshake(client))
    end)

    put_env([{"HF_ENDPOINT", "https://127.0.0.1:#{port}"}])
    assert {:error, message} = load(folder, use_cache: false)
    assert message =~ "unknown_ca"
  end

  defmodule Recorder do
    def request(options) do
      send(self(), {:options, options})
      {:error, "not sent"}
    end
  end

  test "the Hub's token never goes to OpenAI", %{tmp_dir: folder} do
    put_env([{"HF_TOKEN", "secret"}])

    options = [
      format: :tiktoken,
      token: "secret",
      cache_dir: folder,
      http_client: {Recorder, headers: [{"Authorization", "secret"}]}
    ]

    assert {:error, {:internal, "not sent"}} =
             IREE.Tokenizers.Tokenizer.from_pretrained("gpt-4o", options)

    assert_received {:options, sent}
    assert sent[:url] == "/encodings/o200k_base.tiktoken"
    refute inspect(sent) =~ "secret"
  end
end
