defmodule Pytok.RandomPipelinesTest do
  # Random pipelines through the real port, against the Python API. The Python tests hold that to
  # the reference on the same pipelines and inputs.
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Tokenizers.{Encoding, Tokenizer}

  @seeds 150
  @script Path.expand("../../tests/cases_for_elixir.py", __DIR__)
  @run_script """
  import os, runpy, sys
  script = sys.argv.pop(1)
  sys.path.insert(0, os.path.dirname(script))
  runpy.run_path(script, run_name="__main__")
  """

  test "RoBERTa's offsets leave out the space before a word" do
    roberta = published("FacebookAI/roberta-base")

    assert Encoding.get_offsets(encode!(roberta, "Hello world")) ==
             [{0, 0}, {0, 5}, {6, 11}, {0, 0}]

    assert Encoding.get_offsets(encode!(roberta, "Hello world", add_special_tokens: false)) ==
             [{0, 5}, {6, 11}]
  end

  @tag :tmp_dir
  test "every getter, ids, count and decode equal Python's", %{tmp_dir: folder} do
    {:ok, t5} = Tokenizer.save(published("google-t5/t5-small"), Path.join(folder, "t5.json"))
    {packed, 0} = run_python(@run_script, [@script, "#{@seeds}", t5])
    pipelines = Pytok.Call.Msgpack.decode!(packed)

    for %{"seed" => seed, "json" => json, "batches" => batches} <- pipelines do
      {:ok, tokenizer} = Tokenizer.from_buffer(json)

      for {token, token_id} <- Tokenizer.get_vocab(tokenizer) do
        assert Tokenizer.token_to_id(tokenizer, token) == token_id

        assert Tokenizer.id_to_token(tokenizer, token_id) ==
                 Pytok.Definition.Value.call!(tokenizer, :id_to_token, [token_id])
      end

      for batch <- batches do
        try do
          check_batch(tokenizer, batch)
        rescue
          error in ExUnit.AssertionError ->
            message = "#{error.message} (seed #{seed}, inputs #{inspect(batch["inputs"])})"
            reraise %{error | message: message}, __STACKTRACE__
        end
      end
    end

    # The seeds must reach the rare cases, or the comparison above says nothing about them.
    batches = Enum.flat_map(pipelines, & &1["batches"])
    encodings = Enum.flat_map(batches, &Map.get(&1, "encodings", []))
    assert Enum.count(batches, & &1["error"]) > 3
    assert Enum.count(encodings, &(&1["overflowing"] != [])) > 20
    assert Enum.count(encodings, &(0 in &1["columns"]["attention_mask"])) > 20
    assert Enum.count(encodings, &(&1["columns"]["n_sequences"] == 2)) > 20
  end

  defp check_batch(tokenizer, batch) do
    inputs = for input <- batch["inputs"], do: tuple(input)
    opts = [add_special_tokens: batch["special"]]
    assert Pytok.count(tokenizer, inputs, opts) == {:ok, batch["counts"]}

    if message = batch["error"] do
      assert Tokenizer.encode_batch(tokenizer, inputs, opts) == {:error, message}
      assert Pytok.ids(tokenizer, inputs, opts) == {:error, message}
    else
      assert {:ok, encodings} = Tokenizer.encode_batch(tokenizer, inputs, opts)
      check_encodings(encodings, batch["encodings"])
      packed_ids = Enum.map(encodings, &Encoding.get_u32_ids/1)
      assert Pytok.ids(tokenizer, inputs, opts) == {:ok, packed_ids}

      with [input] <- inputs do
        check_encodings([encode!(tokenizer, input, opts)], batch["encodings"])
        assert Pytok.ids(tokenizer, input, opts) == {:ok, hd(packed_ids)}
      end

      ids = Enum.map(encodings, &Encoding.get_ids/1)

      for [skip, texts] <- batch["decoded"] do
        assert Tokenizer.decode_batch(tokenizer, ids, skip_special_tokens: skip) == {:ok, texts}
      end
    end
  end

  defp check_encodings(encodings, views) do
    assert length(encodings) == length(views)

    for {encoding, view} <- Enum.zip(encodings, views) do
      check_columns(encoding, view["columns"])
      Enum.each(view["lookups"], &check_lookup(encoding, &1))
      check_encodings(Encoding.get_overflowing(encoding), view["overflowing"])
    end
  end

  defp check_columns(encoding, columns) do
    for {name, column} <- columns do
      expected = if name == "offsets", do: Enum.map(column, &tuple/1), else: column
      assert {name, apply(Encoding, :"get_#{name}", [encoding])} == {name, expected}
    end

    for name <- ~w(ids type_ids attention_mask special_tokens_mask) do
      expected = for number <- columns[name], into: <<>>, do: <<number::native-32>>
      assert {name, apply(Encoding, :"get_u32_#{name}", [encoding])} == {name, expected}
    end

    assert Encoding.get_length(encoding) == length(columns["ids"])
    assert Encoding.n_tokens(encoding) == length(columns["ids"])
  end

  defp check_lookup(encoding, [name, places, value]) do
    expected =
      if value && name in ~w(token_to_chars token_to_word) do
        # Unlike Python's, these two also give the token's sequence.
        {Encoding.token_to_sequence(encoding, hd(places)), tuple(value)}
      else
        tuple(value)
      end

    actual = apply(Encoding, String.to_existing_atom(name), [encoding | places])
    assert {name, places, actual} == {name, places, expected}
  end

  # Python's pairs arrive as lists.
  defp tuple([first, second]), do: {first, second}
  defp tuple(other), do: other
end
