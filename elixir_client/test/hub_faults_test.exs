defmodule Pytok.HubFaultsTest do
  use ExUnit.Case

  import Pytok.Helpers

  alias IREE.Tokenizers.Tokenizer, as: Iree
  alias Pytok.WebServer
  alias Tokenizers.Tokenizer

  @moduletag :tmp_dir
  @half_a_body "HTTP/1.1 200 OK\r\netag: 2\r\ncontent-length: 99\r\n\r\n{"
  @commit String.duplicate("c0", 20)

  setup %{tmp_dir: folder} do
    # A worker must be up before a test gives it little time.
    assert ids(letters(), "a") == [1]
    WebServer.isolate(folder)
  end

  defp hub(respond) when is_function(respond),
    do: put_env([{"HF_ENDPOINT", WebServer.start(respond).url}])

  defp hub(answer), do: hub(fn _path -> answer end)
  defp file(headers \\ [{"etag", "1"}]), do: {200, headers, letters_json()}
  defp refusal(status, code), do: {status, [{"x-error-code", code}], ""}

  defp load(folder, opts \\ [], mirror \\ Tokenizer),
    do: mirror.from_pretrained("me/mine", [cache_dir: Path.join(folder, "cache")] ++ opts)

  defp warm(folder) do
    hub(file())
    assert {:ok, _} = load(folder)
    requests()
  end

  defp requests do
    receive do
      {:request, method, _path, _headers} -> [method | requests()]
    after
      0 -> []
    end
  end

  defp put_file(folder, path, content) do
    File.mkdir_p!(Path.dirname(Path.join(folder, path)))
    write!(folder, path, content)
  end

  defmodule Strict do
    def request(options) do
      options = Keyword.validate!(options, [:base_url, :url, :method, :headers, :run])
      options[:run].()
    end
  end

  describe "with a cached copy" do
    test "any failure of the network gives that copy", %{tmp_dir: folder} do
      warm(folder)

      for answer <- [
            {503, [{"retry-after", "1"}], ""},
            {429, [{"retry-after", "3600"}], ""},
            {200, [], "<html>Sign in"},
            {200, [{"etag", "portal"}], "Sign in"},
            {302, [{"location", "/login"}], ""},
            {:raw, "not HTTP\r\n"},
            {:raw, ""} | for(status <- [400, 401, 403, 404, 407, 511], do: {status, [], ""})
          ],
          mirror <- [Tokenizer, Iree] do
        hub(answer)
        assert {^answer, {:ok, _}} = {answer, load(folder, [], mirror)}
      end

      assert [copy] = Path.wildcard("#{folder}/cache/*")
      assert File.read!(copy) == letters_json()
    end

    test "a stalled download gives that copy at the timeout", %{tmp_dir: folder} do
      warm(folder)
      hub({:stall, @half_a_body})
      assert {:ok, tokenizer} = load(folder, timeout: 2000)
      assert ids(tokenizer, "b") == [2]
    end

    test "a changed file replaces it, and a removed one is missing", %{tmp_dir: folder} do
      warm(folder)
      hub({200, [{"etag", "2"}], String.replace(letters_json(), ~s("b": 2), ~s("b": 3))})
      assert {:ok, tokenizer} = load(folder)
      assert ids(tokenizer, "b") == [3]
      hub(refusal(404, "EntryNotFound"))
      assert load(folder) == {:error, :not_found}
    end

    test "a commit hash costs no request, also for the files it lacks", %{tmp_dir: folder} do
      hub(&if(&1 =~ "tokenizer_2/", do: file(), else: refusal(404, "EntryNotFound")))
      assert {:ok, _} = load(folder, [revision: @commit], Iree)
      assert requests() == [:HEAD, :HEAD, :HEAD, :GET]
      assert {:ok, _} = load(folder, [revision: @commit], Iree)
      assert load(folder, revision: @commit) == {:error, :not_found}
      assert requests() == []
    end

    test "the first release's file names are found", %{tmp_dir: folder} do
      put_file(
        folder,
        "cache/06565ec27efd11861893f9e1b93202ca.6b86b273ff34fce19d6b804eff5a3f57",
        letters_json()
      )

      hub(file())
      assert {:ok, _} = load(folder)
      assert requests() == [:HEAD]
    end
  end

  describe "with none" do
    test "the timeout ends a call", %{tmp_dir: folder} do
      hub({:stall, @half_a_body})
      assert load(folder, timeout: 100) == {:error, :timeout}
      assert {:error, {:timeout, _}} = load(folder, [timeout: 100], Iree)
    end

    test "silence ends a download", %{tmp_dir: folder} do
      put_env([{"HF_HUB_DOWNLOAD_TIMEOUT", "0.05"}])
      hub({:stall, @half_a_body})
      assert {:error, message} = load(folder, use_cache: false)
      assert message =~ "went silent"
    end

    test "a stalled download holds up no other, and ends with its caller", %{tmp_dir: folder} do
      put_env([{"HF_HUB_DOWNLOAD_TIMEOUT", "600"}])
      hub(&if(&1 =~ "/slow/", do: {:stall, @half_a_body}, else: file()))
      caller = spawn(fn -> load(folder, revision: "slow", use_cache: false) end)
      assert_receive {:request, :GET, _, _}
      assert {:ok, _} = load(folder)
      refute_received :hung_up
      Process.exit(caller, :kill)
      assert_receive :hung_up
    end

    test "a 429 and a cut download are retried, a few times", %{tmp_dir: folder} do
      next = WebServer.in_turn([{:raw, @half_a_body}, {429, [{"retry-after", "0"}], ""}, file()])
      hub(fn _path -> next.() end)
      assert {:ok, _} = load(folder, use_cache: false)
      assert requests() == [:GET, :GET, :GET]

      for {wait, timeout, tries} <- [
            {"0", :infinity, 5},
            {"3600", :infinity, 1},
            {"29", 20_000, 1}
          ] do
        hub({503, [{"retry-after", wait}], ""})
        assert {:error, message} = load(folder, use_cache: false, timeout: timeout)
        assert message =~ "status 503"
        assert length(requests()) == tries
      end
    end

    test "max_file_bytes stops a download in any framing", %{tmp_dir: folder} do
      pool = start_pool(max_file_bytes: 100_000)
      piece = String.duplicate("a", 0x1000)

      for answer <- [
            {:stall, "HTTP/1.1 200 OK\r\ncontent-length: 200000000\r\n\r\n"},
            {:endless, "HTTP/1.1 200 OK\r\n\r\n", piece},
            {:endless, "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n",
             "1000\r\n#{piece}\r\n"}
          ],
          use_cache <- [true, false] do
        hub(answer)
        options = [pool: pool, use_cache: use_cache]
        assert {:error, {:resource_exhausted, message}} = load(folder, options, Iree)
        assert message =~ "limit of 100000 (max_file_bytes)"
      end
    end

    test "a revision, a repository and a gate are told apart", %{tmp_dir: folder} do
      for {answer, kind, words} <- [
            {refusal(404, "RevisionNotFound"), :not_found, ~s(no revision "main")},
            {refusal(404, "RepoNotFound"), :not_found, "check its spelling"},
            {refusal(401, "RepoNotFound"), :not_found, "check its spelling"},
            {refusal(403, "GatedRepo"), :permission_denied, "gated"}
          ] do
        hub(answer)
        assert {:error, {^kind, message}} = load(folder, [], Iree)
        assert message =~ words
        {result, log} = ExUnit.CaptureLog.with_log(fn -> load(folder) end)

        if elem(answer, 0) == 404,
          do: assert(result == {:error, :not_found} and log =~ words),
          else: assert(result == {:error, message})
      end
    end
  end

  test "a user's client gets no new option, and the timeout covers it", %{tmp_dir: folder} do
    client = &[http_client: {Strict, run: &1}]
    test = self()
    Process.flag(:trap_exit, true)

    answer = fn ->
      assert test in Process.get(:"$callers")
      {:ok, %{status: 200, headers: [{"ETag", "1"}], body: letters_json()}}
    end

    hang = client.(fn -> Process.sleep(:infinity) end)
    assert load(folder, [timeout: 50] ++ hang) == {:error, :timeout}

    assert {:ok, _} =
             load(
               folder,
               [timeout: 60_000, additional_special_tokens: ["<x>"]] ++ client.(answer)
             )

    assert_raise RuntimeError, "mine", fn ->
      load(folder, [timeout: 60_000] ++ client.(fn -> raise "mine" end))
    end

    refute_received _
  end

  describe "what Hugging Face's tools saved" do
    test "the login's token is the last choice", %{tmp_dir: folder} do
      put_file(folder, "home/token", "\uFEFFsaved\r\n")
      hub(file())

      for {variables, expected} <- [
            {[{"HF_TOKEN", ""}], "Bearer saved"},
            {[{"HF_TOKEN_PATH", write!(folder, "other", "moved")}], "Bearer moved"},
            {[{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"}], nil},
            {[{"HF_TOKEN", "set"}], "Bearer set"}
          ] do
        put_env(variables)
        assert {:ok, _} = load(folder, use_cache: false)
        assert_received {:request, :GET, _, headers}
        assert headers["authorization"] == expected
      end
    end

    test "their cache saves a download, and serves without a network", %{tmp_dir: folder} do
      put_file(folder, "home/hub/models--me--mine/refs/main", @commit)

      put_file(
        folder,
        "home/hub/models--me--mine/snapshots/#{@commit}/tokenizer.json",
        letters_json()
      )

      put_file(folder, "other/models--me--mine/blobs/abc", letters_json())

      hub({500, [], ""})
      assert {:ok, _} = load(folder, revision: @commit)
      assert requests() == []
      assert {:ok, _} = load(folder)
      hub(file([{"etag", "1"}, {"x-repo-commit", @commit}]))
      assert {:ok, _} = load(folder)
      put_env([{"HF_HUB_CACHE", Path.join(folder, "other")}])
      hub(file([{"etag", ~s(W/"abc")}]))
      assert {:ok, _} = load(folder, revision: "v2")
      assert requests() == [:HEAD, :HEAD, :HEAD]

      hub(file([{"etag", "../blobs/abc"}]))
      assert {:ok, _} = load(folder, revision: "v3")
      assert requests() == [:HEAD, :GET]

      put_env([{"HF_HUB_CACHE", Path.join(folder, "none")}, {"HF_HUB_OFFLINE", "1"}])

      for revision <- [@commit, "main", "v2"],
          do: assert({:ok, _} = load(folder, revision: revision))
    end
  end
end
