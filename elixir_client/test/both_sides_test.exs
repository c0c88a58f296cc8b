defmodule Pytok.BothSidesTest do
  # Rules that Python and Elixir each have a copy of. test_both_sides.py runs the same cases.
  use ExUnit.Case, async: true

  import ExUnit.CaptureLog
  import Pytok.Helpers

  alias Pytok.Load.Policy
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

  test "the wait before a retry", %{cases: cases} do
    for example <- cases["download_waits"] do
      [cause | earlier] =
        for cause <- [example["cause"] | example["earlier"]],
            do: if(is_binary(cause), do: String.to_atom(cause), else: cause)

      wait_ms = Policy.retry_wait(cause, example["headers"], earlier, example["most"])
      assert {example, wait_ms} == {example, example["wait_ms"]}
    end
  end

  test "a download must have its size and hash", %{cases: cases} do
    for example <- cases["download_checks"] do
      intact? = Policy.intact?(example["data"], example["size"], example["etag"])
      assert {example, intact?} == {example, example["intact"]}
    end
  end

  test "the choice between a cached copy and a download", %{cases: cases} do
    copies = %{
      "damaged" => {:error, {:invalid, "damaged"}},
      "whole" => {:ok, %{value: "copy", unknown: []}},
      "unknown" => {:ok, %{value: "copy", unknown: ["a.jinja"]}}
    }

    downloads = %{
      "new" => {:ok, %{value: "new", unknown: []}},
      "fails" => {:error, {:unreachable, "down"}},
      "listed_fails" => {:final, {:error, {:unreachable, "down"}}},
      "gone" => {:error, {:no_file, "gone"}},
      "too_large" => {:error, {:limit, "too large"}}
    }

    for %{"mode" => mode} = example <- cases["download_choices"] do
      cached = fn -> copies[example["copy"]] end
      download = fn _copy -> Map.fetch!(downloads, example["download"]) end
      opts = [use_cache: true, offline: mode == "offline", pinned: fn _ -> mode == "pinned" end]
      {result, log} = with_log(fn -> Policy.load("the case", cached, download, opts) end)
      result = if match?({:ok, _}, result), do: elem(result, 1), else: "error"
      # Other tests log at the same time.
      warns =
        for {word, text} <- [{"using", "cached the case"}, {"a.jinja", "a.jinja"}],
            log =~ text,
            do: word

      assert {example, result, warns} == {example, example["result"], example["warns"]}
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
