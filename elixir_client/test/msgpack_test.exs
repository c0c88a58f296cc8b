defmodule Pytok.MsgpackTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Pytok.Call.Msgpack

  @moduletag :tmp_dir

  @repack """
  import sys, msgpack
  terms = msgpack.unpackb(open(sys.argv[1], "rb").read(), strict_map_key=False)
  sys.stdout.buffer.write(msgpack.packb(terms))
  """

  setup do
    :rand.seed(:exsss, 1)
    :ok
  end

  test "random terms survive Python's codec", %{tmp_dir: folder} do
    terms =
      for(_ <- 1..1500, do: term(3)) ++ [Enum.to_list(1..70_000), Map.new(1..70_000, &{&1, nil})]

    {repacked, 0} = run_python(@repack, [write!(folder, "terms", Msgpack.pack(terms))])
    assert Msgpack.decode(repacked) == {:ok, terms}
  end

  test "cut or padded data is an error, and damaged data never raises" do
    for _ <- 1..1500 do
      packed = Msgpack.pack(term(2))
      at = :rand.uniform(byte_size(packed)) - 1
      <<start::binary-size(at), _, rest::binary>> = packed
      assert {Msgpack.decode(start), Msgpack.decode(packed <> <<0>>)} == {:error, :error}
      damaged = Msgpack.decode(<<start::binary, :rand.uniform(256) - 1, rest::binary>>)
      assert damaged == :error or match?({:ok, _}, damaged)
    end
  end

  defp term(depth) do
    size = Enum.random([0, 1, 15, 16, 31, 32, 255, 256])

    case :rand.uniform(if depth > 0, do: 7, else: 5) do
      1 -> Enum.random([nil, true, false, :rand.normal()])
      2 -> 2 ** Enum.random(0..63) + Enum.random(-1..1)
      3 -> -(2 ** Enum.random(0..62)) + Enum.random(-1..1)
      4 -> String.duplicate(Enum.random(["a", "é"]), size)
      5 -> :binary.copy(<<255>>, size)
      6 -> for _ <- 1..min(size, 16)//1, do: term(depth - 1)
      7 -> Map.new(1..min(size, 16)//1, &{"k#{&1}", term(depth - 1)})
    end
  end
end
