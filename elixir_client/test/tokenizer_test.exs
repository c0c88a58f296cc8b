defmodule Tokenizers.TokenizerTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Tokenizers.{AddedToken, DecodeStream, Decoder, Encoding, Model, Normalizer}
  alias Tokenizers.{PostProcessor, PreTokenizer, Tokenizer}

  @moduletag :tmp_dir

  test "encodes a pair with every field" do
    encoding = encode!(bert(), {"Héllo unaffable", "ok"})
    assert Encoding.get_tokens(encoding) == ~w([CLS] hello una ##ffa ##ble [SEP] ok [SEP])
    assert Encoding.get_ids(encoding) == [101, 7592, 14477, 20961, 3468, 102, 7929, 102]

    assert Encoding.get_offsets(encoding) == [
             {0, 0},
             {0, 6},
             {7, 10},
             {10, 13},
             {13, 16},
             {0, 0},
             {0, 2},
             {0, 0}
           ]

    assert Encoding.get_word_ids(encoding) == [nil, 0, 1, 1, 1, nil, 0, nil]
    assert Encoding.get_sequence_ids(encoding) == [nil, 0, 0, 0, 0, nil, 1, nil]
    assert Encoding.get_type_ids(encoding) == [0, 0, 0, 0, 0, 0, 1, 1]
    assert Encoding.get_special_tokens_mask(encoding) == [1, 0, 0, 0, 0, 1, 0, 1]
    assert Encoding.get_u32_attention_mask(encoding) == :binary.copy(<<1::native-32>>, 8)
  end

  test "offsets of a split character cover all of it" do
    offsets = gpt2() |> encode!("a🌿") |> Encoding.get_offsets()

    assert for({start, stop} <- offsets, do: binary_part("a🌿", start, stop - start)) ==
             ~w(a 🌿 🌿 🌿)
  end

  test "a bare boolean stands for the options" do
    assert ids(bert(), "ok", false) == [7929]
    assert Tokenizer.decode(bert(), [101, 7929], false) == {:ok, "[CLS] ok"}
    assert Tokenizer.decode_batch(bert(), [[101, 7929], []], true) == {:ok, ["ok", ""]}
  end

  test "bad input is an error that names its cause" do
    assert {:error, "input must be either a string or a tuple" <> _} =
             Tokenizer.encode(gpt2(), ~c"a")

    assert {:error, "input must be" <> _} = Tokenizer.encode_batch(gpt2(), ["a", {"a", 1}])

    assert Tokenizer.encode(gpt2(), <<"ab", 255>>) ==
             {:error, "text is not valid UTF-8 at byte 2"}

    assert {:error, "expected a list of token ids" <> _} = Tokenizer.decode(gpt2(), [1, 2, 3, -1])
    assert {:error, "expected a list of token ids" <> _} = Tokenizer.decode(gpt2(), "text")

    for bad <- [-1, 2 ** 32, 2 ** 70, 1.0, nil], place <- 0..9 do
      ids = 1 |> List.duplicate(10) |> List.replace_at(place, bad)
      assert {:error, "expected a list of token ids" <> _} = Tokenizer.decode(gpt2(), ids)
    end

    assert {:error, message} = Tokenizer.encode_batch(gpt2(), ["a", {"b", <<255>>}])
    assert message =~ "index 1"
    assert_raise ErlangError, ~r/unknown option/, fn -> Tokenizer.encode(gpt2(), "a", nope: 1) end
  end

  test "load errors are strings", %{tmp_dir: folder} do
    assert {:error, "could not read nowhere: no such file" <> _} = Tokenizer.from_file("nowhere")
    path = write!(folder, "t", ~s({"model": {"vocab": {}}, "decoder": {"type": "No"}}))
    assert {:error, message} = Tokenizer.from_file(path)
    assert message =~ "#{path}: decoder.type: expected one of"
  end

  test "looks up the vocabulary, with added tokens" do
    tokenizer =
      letters()
      |> Tokenizer.add_tokens([AddedToken.new("c", lstrip: true)])
      |> Tokenizer.add_special_tokens(["<s>"])

    assert Tokenizer.get_vocab(tokenizer) == %{
             "<unk>" => 0,
             "a" => 1,
             "b" => 2,
             "c" => 3,
             "<s>" => 4
           }

    assert Tokenizer.get_vocab_size(tokenizer, with_added_tokens: false) == 3

    assert {Tokenizer.token_to_id(tokenizer, "c"), Tokenizer.token_to_id(tokenizer, "d")} ==
             {3, nil}

    assert {Tokenizer.id_to_token(tokenizer, 4), Tokenizer.id_to_token(tokenizer, 5)} ==
             {"<s>", nil}

    assert Tokenizer.decode(tokenizer, ids(tokenizer, "<s>a c")) == {:ok, "a c"}
  end

  test "a tokenizer built from parts saves and loads", %{tmp_dir: folder} do
    {:ok, model} =
      Model.BPE.init(%{"a" => 0, "b" => 1, "ab" => 2, "▁" => 3, "<s>" => 4}, [{"a", "b"}])

    {:ok, tokenizer} = Tokenizer.init(model)
    template = PostProcessor.template(single: "<s>:1 $", special_tokens: [{"<s>", 4}])

    tokenizer =
      tokenizer
      |> Tokenizer.set_normalizer(
        Normalizer.sequence([Normalizer.lowercase(), Normalizer.replace_regex("x+", "b")])
      )
      |> Tokenizer.set_pre_tokenizer(PreTokenizer.metaspace(prepend_scheme: :never))
      |> Tokenizer.set_post_processor(template)
      |> Tokenizer.set_decoder(Decoder.metaspace())
      |> Tokenizer.set_truncation(max_length: 4)

    assert {:ok, path} = Tokenizer.save(tokenizer, Path.join(folder, "saved"))
    assert {:ok, loaded} = Tokenizer.from_file(path)
    assert {ids(tokenizer, "Axx a a"), ids(loaded, "Axx a a")} == {[4, 2, 3, 0], [4, 2, 3, 0]}
    assert Tokenizer.decode(loaded, [2, 3, 0]) == {:ok, "ab a"}
    assert Tokenizer.get_post_processor(loaded) == template
    assert {:ok, whole} = Tokenizer.from_file(path, truncation: :none)
    assert length(ids(whole, "Axx a a")) == 6
  end

  test "a model saves its files and reads them back", %{tmp_dir: folder} do
    model = Tokenizer.get_model(gpt2())
    assert {:ok, [vocab, merges]} = Model.save(model, folder, prefix: "my")
    assert Path.basename(merges) == "my-merges.txt"
    assert {:ok, read} = Model.BPE.from_file(vocab, merges)
    assert Model.info(read)["model_type"] == "bpe"
    assert ids(Tokenizer.set_model(gpt2(), read), "## world") == ids(gpt2(), "## world")
  end

  test "bad components are refused when they are made" do
    assert_raise ArgumentError, ~r/missing \)/, fn -> PreTokenizer.split_regex("(", :isolated) end

    assert_raise ArgumentError, ~r/special_tokens/, fn ->
      PostProcessor.template(single: "[X] $A")
    end

    assert {:error, message} = Model.BPE.init(%{"a" => 0}, [{"a", "z"}])
    assert message =~ "lacks 'z'"
    assert Model.BPE.init(%{1 => "a"}, []) == {:error, "model.vocab: expected a string, got 1"}
  end

  test "setters need no worker, and leave the model alone" do
    bert = bert()

    changed =
      bert
      |> Pytok.on_pool(:not_running)
      |> Tokenizer.set_truncation(max_length: 8)
      |> Tokenizer.disable_padding()
      |> Tokenizer.set_post_processor(PostProcessor.bert({"[SEP]", 102}, {"[CLS]", 101}))

    assert :erts_debug.same(changed.parts.model, bert.parts.model)
    assert_raise Pytok.Error, ~r/not running/, fn -> Tokenizer.get_vocab(changed) end
  end

  test "a large batch keeps its order and its padding" do
    tokenizer =
      letters() |> Tokenizer.set_padding(pad_id: 9) |> Pytok.on_pool(start_pool(size: 2))

    {:ok, batch} =
      Tokenizer.encode_batch(tokenizer, for(n <- 1..600, do: String.duplicate("a ", n)))

    for {encoding, n} <- Enum.with_index(batch, 1),
        do:
          assert(Encoding.get_ids(encoding) == List.duplicate(1, n) ++ List.duplicate(9, 600 - n))

    assert length(batch) == 600
  end

  test "a decode stream waits for whole characters" do
    stream = DecodeStream.new()
    steps = for id <- ids(gpt2(), "a 🌿 b"), do: DecodeStream.step(stream, gpt2(), id)
    assert steps == [ok: "a", ok: :out_of_range, ok: :out_of_range, ok: " 🌿", ok: " b"]
  end

  test "inspecting is short" do
    assert inspect(gpt2()) =~ ~r/\A#Tokenizers.Tokenizer<\[vocab_size: 50257, .{0,200}\]>\z/

    assert inspect(PreTokenizer.digits()) ==
             ~s(#Tokenizers.PreTokenizer<[pre_tokenizer_type: "Digits"]>)
  end
end
