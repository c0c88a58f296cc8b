defmodule Pytok.Pool.ConfigTest do
  use ExUnit.Case, async: true

  alias Pytok.Pool.Config

  @gib 1024 * 1024 * 1024

  defp memory_flags(options),
    do: for("--max-worker-bytes=" <> bytes <- Config.flags(Config.new(options)), do: bytes)

  test "a worker's memory cap grows with the largest text and file" do
    assert memory_flags(max_text_bytes: 1, max_file_bytes: 1) == ["#{2 * @gib}"]
    assert memory_flags(max_text_bytes: @gib) == ["#{32 * @gib}"]
    assert memory_flags(max_file_bytes: @gib) == ["#{8 * @gib}"]
  end

  test "the cap can be set, or turned off" do
    assert memory_flags(max_worker_bytes: 12_345) == ["12345"]
    assert memory_flags(max_worker_bytes: :infinity) == []
    assert_raise ArgumentError, ~r/:max_worker_bytes/, fn -> Config.new(max_worker_bytes: 0) end
  end
end
