defmodule IREE.TokenizersTest do
  use ExUnit.Case

  import Pytok.Helpers, except: [ids: 2, ids: 3]

  alias IREE.Tokenizers.{DecodeStream, EncodeStream, Encoding, Model, Tokenizer}

  @moduletag :tmp_dir

  setup_all do
    cache_dir = Pytok.Helpers.hub_cache()

    load = fn name, options ->
      elem(Tokenizer.from_pretrained(name, [cache_dir: cache_dir] ++ options), 1)
    end

    %{
      gpt2: load.("openai-community/gpt2", []),
      t5: load.("google-t5/t5-small", format: :sentencepiece_model)
    }
  end

  test "a model is plain data that init accepts" do
    {:ok, model} = Model.BPE.init(%{"a" => 0, "b" => 1, "ab" => 2}, [{"a", "b"}], dropout: 1.0)

    options = %{
      "unk_token" => nil,
      "continuing_subword_prefix" => nil,
      "end_of_word_suffix" => nil
    }

    options = Map.merge(options, %{"fuse_unk" => false, "byte_fallback" => false})

    assert model.info ==
             Map.merge(options, %{"model_type" => "BPE", "vocab_size" => 3, "merge_count" => 1})

    assert Map.drop(model.spec, Map.keys(options) ++ ["vocab"]) == %{
             "merges" => [["a", "b"]],
             "dropout" => 1.0
           }

    {:ok, tokenizer} = Tokenizer.init(model)
    assert {:ok, %Encoding{ids: [0, 1], offsets: nil}} = Tokenizer.encode(tokenizer, "ab")
    assert_raise ArgumentError, fn -> Model.BPE.init(%{}, [], nope: 1) end

    for module <- [Model.BPE, Model.WordPiece, Model.Unigram],
        do: assert({:ok, _} = Tokenizer.init(elem(module.empty(), 1)))
  end

  test "BPE.from_file keeps merges that start with # and never raises", %{tmp_dir: folder} do
    vocab = write!(folder, "vocab.json", ~s({"#": 0, "##": 1}))
    merges = write!(folder, "merges.txt", "#version: 0.2\r\n# #\r\n")
    assert {:ok, %Model{spec: %{"merges" => [["#", "#"]]}}} = Model.BPE.from_file(vocab, merges)
    assert Model.BPE.from_file(vocab, "nowhere") == {:error, :enoent}
    assert Model.BPE.from_file(write!(folder, "list", "[]"), merges) == {:error, :invalid_vocab}
    assert {:error, %ArgumentError{}} = Model.BPE.from_file(write!(folder, "bad", "{"), merges)
    assert {:error, %ArgumentError{}} = Model.BPE.from_file(vocab, merges, nope: 1)

    assert {:error, %ArgumentError{message: message}} =
             Model.BPE.from_file(vocab, write!(folder, "m", "# #\n#"))

    assert message =~ "m: line 2"
  end

  test "only this mirror finds a .model file's control pieces in text", %{t5: t5} do
    plain = [add_special_tokens: false]
    assert {:ok, %{ids: [1]}} = Tokenizer.encode(t5, "</s>", plain)
    assert {:ok, %{ids: [8774, 1, 296, 0]}} = Tokenizer.encode(t5, "Hello</s> world<pad>", plain)
    assert Tokenizer.decode(t5, [3, 9, 2, 115, 1]) == {:ok, "a ⁇ b"}

    {:ok, other} =
      Tokenizers.Tokenizer.from_pretrained("google-t5/t5-small", format: :sentencepiece_model)

    {:ok, encoding} = Tokenizers.Tokenizer.encode(other, "</s>", plain)
    refute 1 in Tokenizers.Encoding.get_ids(encoding)
  end

  test "a .model file gives offsets into the original text, and takes pairs", %{t5: t5} do
    {:ok, encoding} = Tokenizer.encode(t5, {"  Hello   world", "ok"}, track_offsets: true)
    assert Enum.take(encoding.tokens, 3) == ["▁Hello", "▁world", "</s>"]
    assert Enum.take(encoding.offsets, 2) == [{1, 7}, {9, 15}]
    assert Enum.take(encoding.special_tokens_mask, 3) == [0, 0, 1]

    assert {Tokenizer.eos_token_id(t5), Tokenizer.unk_token_id(t5), Tokenizer.bos_token_id(t5)} ==
             {1, 2, nil}

    assert Pytok.count(t5, "Hello world") == {:ok, 3}
    padded = encoding |> Encoding.truncate(1) |> Encoding.pad(2, direction: :left)
    assert {padded.ids, padded.offsets} == {[0, 8774], [{0, 0}, {1, 7}]}
  end

  test "a .tiktoken file loads in both namespaces", %{tmp_dir: folder} do
    path =
      write!(
        folder,
        "cl100k_base.tiktoken",
        Enum.map_join(0..255, "\n", &"#{Base.encode64(<<&1>>)} #{&1}")
      )

    {:ok, tokenizer} = Tokenizer.from_file(path)
    assert {:ok, %{ids: [?a, 100_257]}} = Tokenizer.encode(tokenizer, "a<|endoftext|>")

    {:ok, other} =
      Tokenizers.Tokenizer.from_buffer(File.read!(path),
        format: :tiktoken,
        tiktoken_encoding: "gpt2"
      )

    assert Tokenizers.Tokenizer.token_to_id(other, "<|endoftext|>") == 50256
    assert {:error, {:not_found, _}} = Tokenizer.from_file("nowhere.model")

    models =
      ~w(gpt-4o-mini gpt-4-0613 gpt-oss-20b text-davinci-003 ada code-search-ada-code-001 llama)

    assert Enum.map(models, &Tokenizer.tiktoken_encoding_for_model/1) ==
             ~w(o200k_base cl100k_base o200k_harmony p50k_base r50k_base r50k_base) ++ [nil]
  end

  test "streams give the one-shot result, across a worker's death", %{gpt2: gpt2, t5: t5} do
    pool = start_pool()
    text = String.duplicate("Naïve 🌿 ferries don't  wait.\n", 6)

    for tokenizer <- [Pytok.on_pool(gpt2, pool), Pytok.on_pool(t5, pool)] do
      {:ok, %{ids: ids}} = Tokenizer.encode(tokenizer, text)
      {:ok, stream} = EncodeStream.new(tokenizer)
      <<start::binary-size(75), rest::binary>> = text
      {:ok, [_ | _] = early} = EncodeStream.feed(stream, start)
      signal(hd(os_pids(pool)), "KILL")

      later =
        Enum.flat_map(:binary.bin_to_list(rest), &elem(EncodeStream.feed(stream, <<&1>>), 1))

      assert early ++ later ++ elem(EncodeStream.finalize(stream), 1) == ids

      assert EncodeStream.feed(stream, "a") ==
               {:error, {:invalid_argument, "stream already finalized"}}

      {:ok, stream} = DecodeStream.new(tokenizer)
      pieces = Enum.map(ids, &elem(DecodeStream.feed(stream, [&1]), 1))
      assert Enum.all?(pieces, &String.valid?/1)

      assert {:ok, Enum.join(pieces) <> elem(DecodeStream.finalize(stream), 1)} ==
               Tokenizer.decode(tokenizer, ids)
    end
  end

  test "a bad byte is refused at once, and the stream goes on", %{gpt2: gpt2} do
    {:ok, stream} = EncodeStream.new(gpt2)
    {:ok, []} = EncodeStream.feed(stream, String.duplicate("a", 5000))
    {:ok, []} = EncodeStream.feed(stream, <<0xC3>>)

    assert {:error, {:invalid_argument, "text is not valid UTF-8 at byte 5000"}} =
             EncodeStream.feed(stream, "x")

    {:ok, []} = EncodeStream.feed(stream, <<0xA9>>)
    {:ok, %{ids: ids}} = Tokenizer.encode(gpt2, String.duplicate("a", 5000) <> "é")
    assert EncodeStream.finalize(stream) == {:ok, ids}
  end

  test "a long pending word is kept until the stream ends or is abandoned", %{gpt2: gpt2} do
    feed = fn ->
      {:ok, stream} = EncodeStream.new(gpt2)
      for _ <- 1..300, do: {:ok, []} = EncodeStream.feed(stream, String.duplicate("ab", 50))
      assert :ets.info(Pytok.Stream.Spill, :size) > 0
      stream
    end

    {:ok, %{ids: ids}} = Tokenizer.encode(gpt2, String.duplicate("ab", 15_000))
    assert EncodeStream.finalize(feed.()) == {:ok, ids}
    assert :ets.info(Pytok.Stream.Spill, :size) == 0
    abandoned = feed |> Task.async() |> Task.await()
    eventually(fn -> :ets.info(Pytok.Stream.Spill, :size) == 0 end)

    assert {:error, {:invalid_argument, "the stream's pending input" <> _}} =
             EncodeStream.finalize(abandoned)
  end
end
