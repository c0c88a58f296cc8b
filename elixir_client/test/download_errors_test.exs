defmodule Pytok.DownloadErrorsTest do
  # The kinds and details of `Pytok.load/2`'s errors, from a Hub on loopback.
  use ExUnit.Case

  import Pytok.Helpers

  alias Pytok.WebServer

  @moduletag :tmp_dir
  # A model's folder and a lone file take different ways to the Hub.
  @ways [[], [format: :sentencepiece_model]]

  setup %{tmp_dir: folder} do
    assert ids(letters(), "a") == [1]
    WebServer.isolate(folder)
  end

  defp failure(answer, folder, opts) do
    put_env([{"HF_ENDPOINT", WebServer.start(fn _path -> answer end).url}])
    opts = [cache_dir: Path.join(folder, "cache")] ++ opts
    assert {:error, error} = Pytok.load("me/mine", [errors: :struct] ++ opts)
    assert Pytok.load("me/mine", opts) == {:error, error.reason}
    {error.kind, error.details}
  end

  defp refusal(status, code), do: {status, [{"x-error-code", code}], ""}

  test "what the Hub lacks or hides is not_found", %{tmp_dir: folder} do
    for opts <- @ways,
        answer <- [
          refusal(401, "RepoNotFound"),
          refusal(404, "RepoNotFound"),
          refusal(404, "EntryNotFound")
        ] do
      assert {:not_found, %{repo: "me/mine"}} = failure(answer, folder, opts)
    end

    assert failure(refusal(403, "GatedRepo"), folder, []) ==
             {:not_found, %{repo: "me/mine", status: 403}}

    assert failure(refusal(404, "RevisionNotFound"), folder, revision: "v9") ==
             {:not_found, %{repo: "me/mine", revision: "v9"}}

    assert failure(refusal(404, "EntryNotFound"), folder, filename: "a.json") ==
             {:not_found, %{repo: "me/mine", revision: "main", path: "a.json"}}
  end

  test "offline, what is not cached is not_found", %{tmp_dir: folder} do
    put_env([{"HF_HUB_OFFLINE", "1"}])

    for opts <- @ways,
        do: assert(failure({500, [], ""}, folder, opts) == {:not_found, %{repo: "me/mine"}})
  end

  test "a failed download is network", %{tmp_dir: folder} do
    for opts <- @ways do
      for status <- [418, 500] do
        assert failure({status, [{"retry-after", "0"}], ""}, folder, opts) ==
                 {:network, %{repo: "me/mine", status: status}}
      end

      assert failure({:raw, "no HTTP\r\n\r\n"}, folder, opts) == {:network, %{repo: "me/mine"}}
    end
  end

  test "a Hub that outlasts the deadline is timeout", %{tmp_dir: folder} do
    for opts <- @ways,
        do: assert(failure({:stall, ""}, folder, [timeout: 100] ++ opts) == {:timeout, %{}})
  end

  test "a download that is too large is a limit", %{tmp_dir: folder} do
    pool = start_pool(max_file_bytes: 10)

    for opts <- @ways do
      assert {:limit, %{limit: :max_file_bytes, max: 10}} =
               failure({200, [], letters_json()}, folder, [pool: pool] ++ opts)
    end
  end
end
