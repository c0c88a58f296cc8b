defmodule Pytok.DocsTest do
  use ExUnit.Case

  @moduletag :tmp_dir

  # A block with one of these belongs in a project's own files, or needs Bumblebee and Nx.
  not_runnable = ~w(Mix.install subdir: releases: :my_app Bumblebee. Nx.)

  # A page's blocks run as one script, and check their own results by matching.
  for path <- ["../README.md" | Path.wildcard("../docs/*md")],
      blocks = Regex.scan(~r/^```elixir\n(.*?)^```/ms, File.read!(path), capture: :all_but_first),
      script = blocks |> Enum.concat() |> Enum.reject(&String.contains?(&1, not_runnable)),
      script != [] do
    test "the Elixir code of #{Path.basename(path)} runs", %{tmp_dir: folder} do
      ExUnit.CaptureIO.capture_io(fn ->
        File.cd!(folder, fn -> Code.eval_string(unquote(Enum.join(script))) end)
      end)
    end
  end

  test "every option of a pool, of loading and of chats is documented" do
    page = File.read!("../docs/options.md")

    schemas = [
      Pytok.Pool.Config.new([]),
      Pytok.Load.Loader.hub_schema("cache", Tokenizers.HTTPClient),
      Pytok.Chat.Call.schema(),
      Pytok.Chat.Fitting.schema()
    ]

    assert for({name, _} <- Enum.concat(schemas), not (page =~ ~r/`#{name}[`:]/), do: name) == []
  end
end
