defmodule Pytok.StoredTest do
  # What released versions wrote still reads, with the same results.
  use ExUnit.Case, async: true

  alias Pytok.Observation

  for folder <- Path.wildcard(Path.expand("../../tests/stored/v*", __DIR__)) do
    terms = folder |> Path.join("terms.etf") |> File.read!() |> :erlang.binary_to_term()

    for {name, stored, expected} <- terms do
      @tag stored: stored, expected: expected
      test "#{Path.basename(folder)}: a stored #{name} does what it did", context do
        value = :erlang.binary_to_term(context.stored)
        assert Observation.of(value) == context.expected
        refute inspect(value) =~ "Inspect.Error"
      end
    end

    @tag folder: folder, expected: terms |> List.keyfind("naive tokenizer", 0) |> elem(2)
    test "#{Path.basename(folder)}: a naive tokenizer's file loads", context do
      {:ok, naive} = Pytok.NaiveTokenizer.load(Path.join(context.folder, "naive.json"))
      assert Observation.of(naive) == context.expected
    end

    for saved <- Path.wildcard(Path.join(folder, "model*")), File.dir?(saved) do
      @tag saved: saved, expected: terms |> List.keyfind("tokenizer with a config", 0) |> elem(2)
      test "#{Path.basename(folder)}: the saved folder #{Path.basename(saved)} loads", context do
        {:ok, tokenizer} = Pytok.load(context.saved)
        assert Observation.of(tokenizer) == context.expected
      end
    end
  end
end
