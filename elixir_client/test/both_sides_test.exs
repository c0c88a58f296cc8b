defmodule Pytok.BothSidesTest do
  # Rules that Python and Elixir each have a copy of. test_both_sides.py runs the same cases.
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Tokenizers.{Encoding, Tokenizer}

  @as_msgpack "import json, msgpack, sys; sys.stdout.buffer.write(msgpack.packb(json.load(open(sys.argv[1]))))"

  setup_all do
    {packed, 0} = run_python(@as_msgpack, [Path.expand("../../tests/both_sides.json", __DIR__)])
    %{cases: Pytok.Call.Msgpack.decode!(packed)}
  end

  test "the tiktoken encodings", %{cases: cases} do
    assert Pytok.Load.Tiktoken.encodings() == cases["tiktoken_encodings"]
  end

  test "a name implies its tiktoken encoding", %{cases: cases} do
    for [name, encoding] <- cases["tiktoken_names"], name <- [name, "files/#{name}.tiktoken"] do
      assert {name, IREE.Tokenizers.Tokenizer.tiktoken_encoding_for_model(name)} ==
               {name, encoding}
    end
  end

  test "what a name that is not on disk stands for", %{cases: cases} do
    for {kind, names} <- cases["source_names"], name <- names do
      assert {name, "#{Pytok.Load.Name.kind(name)}"} == {name, kind}
    end
  end

  test "max_text_bytes bounds the text of a whole call", %{cases: cases} do
    tokenizer = Pytok.on_pool(letters(), start_pool(max_text_bytes: 4))

    for %{"batch" => batch, "elixir" => accepted} <- cases["max_text_bytes_4"] do
      inputs = Enum.map(batch, &if(is_list(&1), do: List.to_tuple(&1), else: &1))

      assert {batch, match?({:ok, _}, Tokenizer.encode_batch(tokenizer, inputs))} ==
               {batch, accepted}
    end
  end

  test "max_padded_length bounds pad", %{cases: cases} do
    encoding = encode!(letters(), "a")

    for %{"length" => length, "elixir" => accepted} <- cases["pad"] do
      if accepted,
        do: assert(encoding |> Encoding.pad(length) |> Encoding.get_length() == length),
        else: assert_raise(ArgumentError, fn -> Encoding.pad(encoding, length) end)
    end
  end

  test "max_result_bytes bounds a batch with its padding", %{cases: cases} do
    tokenizer = Pytok.on_pool(letters(), start_pool(max_result_bytes: 100_000))

    for example <- cases["max_result_bytes_100000"] do
      padded = Tokenizer.set_padding(tokenizer, strategy: {:fixed, example["fixed"]})
      batch = List.duplicate(String.duplicate("a ", example["words"]), example["texts"])

      assert {example, match?({:ok, _}, Tokenizer.encode_batch(padded, batch))} ==
               {example, example["accepted"]}
    end
  end

  test "the default limits", %{cases: cases} do
    defaults = Map.new(Pytok.Pool.Config.new([]), fn {name, value} -> {"#{name}", value} end)
    assert Map.take(defaults, Map.keys(cases["default_limits"])) == cases["default_limits"]
  end
end
