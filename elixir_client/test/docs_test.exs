defmodule Pytok.DocsTest do
  use ExUnit.Case

  @moduletag :tmp_dir

  # The examples check their own results by matching. Those that only configure, or that
  # need Bumblebee, are left out.
  for page <- [
        "README.md",
        "docs/chat.md",
        "docs/errors.md",
        "docs/replies.md",
        "docs/training.md",
        "docs/tour.livemd"
      ] do
    test "the Elixir code of #{page} runs", %{tmp_dir: folder} do
      blocks =
        Regex.scan(~r/^```elixir\n(.*?)^```/ms, File.read!("../#{unquote(page)}"),
          capture: :all_but_first
        )

      runnable =
        for [code] <- blocks,
            not String.contains?(code, ["Mix.install", "subdir:", "Bumblebee."]),
            do: code

      assert runnable != []

      ExUnit.CaptureIO.capture_io(fn ->
        File.cd!(folder, fn -> Code.eval_string(Enum.join(runnable)) end)
      end)
    end
  end
end
