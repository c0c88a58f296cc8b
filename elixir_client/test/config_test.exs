defmodule Pytok.Pool.ConfigTest do
  use ExUnit.Case

  import Pytok.Helpers, only: [put_env: 1]

  alias Pytok.Pool.Config

  @gib 1024 * 1024 * 1024

  defp memory_flags(options),
    do: for("--max-worker-bytes=" <> bytes <- Config.flags(Config.new(options)), do: bytes)

  test "a worker's memory cap grows with the largest text and file" do
    assert memory_flags(max_text_bytes: 1, max_file_bytes: 1) == ["#{2 * @gib}"]
    assert memory_flags(max_text_bytes: @gib) == ["#{32 * @gib}"]
    assert memory_flags(max_file_bytes: @gib) == ["#{8 * @gib}"]
  end

  defp table_flags(options),
    do: for("--table-dir=" <> folder <- Config.flags(Config.new(options)), do: folder)

  test "tables go under the option, else the variables, else the home folder" do
    assert table_flags([]) == [Path.join(Mix.Project.build_path(), "cache/tables")]
    put_env([{"PYTOK_CACHE_DIR", "/own"}, {"XDG_CACHE_HOME", "/shared"}])
    assert table_flags(cache_dir: "here") == [Path.expand("here/tables")]
    assert table_flags(cache_dir: false) == []
    assert table_flags([]) == ["/own/tables"]
    System.put_env("PYTOK_CACHE_DIR", "")
    assert table_flags([]) == ["/shared/pytok/tables"]
    System.delete_env("XDG_CACHE_HOME")
    assert table_flags([]) == [Path.expand("~/.cache/pytok/tables")]

    for bad <- [true, ""],
        do: assert_raise(ArgumentError, ~r/:cache_dir/, fn -> Config.new(cache_dir: bad) end)
  end

  test "the cap can be set, or turned off" do
    assert memory_flags(max_worker_bytes: 12_345) == ["12345"]
    assert memory_flags(max_worker_bytes: :infinity) == []
    assert_raise ArgumentError, ~r/:max_worker_bytes/, fn -> Config.new(max_worker_bytes: 0) end
  end
end
