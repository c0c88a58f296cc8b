defmodule Tokenizers.ComponentsTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Tokenizers.{AddedToken, Decoder, Encoding, Normalizer, PostProcessor, PreTokenizer}
  alias Tokenizers.Model.{BPE, Unigram, WordLevel, WordPiece}
  alias Tokenizers.Tokenizer

  test "each normalizer rewrites text as its options say" do
    for {normalizer, text, expected} <- [
          {Normalizer.bert_normalizer(), "É\t中\0", "e  中 "},
          {Normalizer.bert_normalizer(clean_text: false), "a\tb", "a\tb"},
          {Normalizer.bert_normalizer(handle_chinese_chars: false), "中", "中"},
          {Normalizer.bert_normalizer(lowercase: false), "É", "É"},
          {Normalizer.bert_normalizer(strip_accents: false), "É", "é"},
          {Normalizer.strip(), " a ", "a"},
          {Normalizer.strip(left: false), " a ", " a"},
          {Normalizer.strip(right: false), " a ", "a "},
          {Normalizer.nfc(), "e\u0301ﬁ", "éﬁ"},
          {Normalizer.nfd(), "éﬁ", "e\u0301ﬁ"},
          {Normalizer.nfkc(), "e\u0301ﬁ", "éfi"},
          {Normalizer.nfkd(), "éﬁ", "e\u0301fi"},
          {Normalizer.strip_accents(), "e\u0301é", "eé"},
          {Normalizer.lowercase(), "AÉ", "aé"},
          {Normalizer.nmt(), "a\x01\tb", "a b"},
          {Normalizer.byte_level(), " é", "ĠÃ©"},
          {Normalizer.replace(".", "!"), "a.", "a!"},
          {Normalizer.replace_regex(".", "!"), "a.", "!!"},
          {Normalizer.prepend("_"), "a", "_a"},
          {Normalizer.prepend("_"), "", ""},
          {Normalizer.sequence([Normalizer.prepend("X"), Normalizer.lowercase()]), "A", "xa"}
        ] do
      assert Normalizer.normalize(normalizer, text) == {:ok, expected}
    end
  end

  test "a precompiled map replaces its keys, and a malformed one is an error" do
    # A double-array trie with one key: "a" leads to a leaf that points at the replacement "z".
    units = %{0 => 0, ?a => 1 * 1024 + 256 + ?a, (?a - 1) => 0x80000000}
    trie = for index <- 0..255, into: <<>>, do: <<Map.get(units, index, 0)::little-32>>
    assert {:ok, normalizer} = Normalizer.precompiled([<<1024::little-32>>, trie, "z\0"])
    assert Normalizer.normalize(normalizer, "ab") == {:ok, "zb"}
    assert {:error, _} = Normalizer.precompiled([1, 2])
  end

  test "each pre-tokenizer splits as its options say" do
    for {pre_tokenizer, text, expected} <- [
          {PreTokenizer.byte_level(), "a b", ~w(Ġa Ġb)},
          {PreTokenizer.byte_level(add_prefix_space: false), "a b", ~w(a Ġb)},
          {PreTokenizer.byte_level(use_regex: false), "a b", ~w(ĠaĠb)},
          {PreTokenizer.whitespace(), "a?! b", ~w(a ?! b)},
          {PreTokenizer.whitespace_split(), "a?! b", ~w(a?! b)},
          {PreTokenizer.bert_pre_tokenizer(), "a?! b", ~w(a ? ! b)},
          {PreTokenizer.metaspace(), "a b", ~w(▁a ▁b)},
          {PreTokenizer.metaspace(replacement: ?_, prepend_scheme: :never), "a b", ~w(a _b)},
          {PreTokenizer.sequence([
             PreTokenizer.digits(),
             PreTokenizer.metaspace(prepend_scheme: :first)
           ]), "a1", ~w(▁a 1)},
          {PreTokenizer.char_delimiter_split(?-), "a-b", ~w(a b)},
          {PreTokenizer.split("-", :removed), "a--b", ~w(a b)},
          {PreTokenizer.split("-", :isolated), "a--b", ~w(a - - b)},
          {PreTokenizer.split("-", :merged_with_previous), "a--b", ~w(a- - b)},
          {PreTokenizer.split("-", :merged_with_next), "a--b", ~w(a - -b)},
          {PreTokenizer.split("-", :contiguous), "a--b", ~w(a -- b)},
          {PreTokenizer.split(".", :removed, invert: true), "a.b", ~w(.)},
          {PreTokenizer.split_regex("[0-9]+", :removed), "a12b", ~w(a b)},
          {PreTokenizer.split_regex("[0-9]+", :removed, invert: true), "a12b", ~w(12)},
          {PreTokenizer.punctuation(:merged_with_previous), "a,b", ["a,", "b"]},
          {PreTokenizer.digits(), "a12", ~w(a 12)},
          {PreTokenizer.digits(individual_digits: true), "a12", ~w(a 1 2)}
        ] do
      assert {:ok, words} = PreTokenizer.pre_tokenize(pre_tokenizer, text)
      assert Enum.map(words, &elem(&1, 0)) == expected
    end
  end

  test "each decoder joins tokens as its options say" do
    for {decoder, tokens, expected} <- [
          {Decoder.bpe(), ~w(a b</w> c</w>), "ab c"},
          {Decoder.bpe(suffix: "@"), ~w(a@ b@), "a b"},
          {Decoder.byte_fallback(), ~w(<0x61> b <0xFF> <0xFF>), "ab\uFFFD\uFFFD"},
          {Decoder.byte_level(), ~w(ĠÃ ©), " é"},
          {Decoder.ctc(), ~w(a a <pad> a | b), "aa b"},
          {Decoder.ctc(pad_token: "_", word_delimiter_token: "/"), ~w(a _ / b), "a b"},
          {Decoder.ctc(cleanup: false), ~w(a | b), "a|b"},
          {Decoder.metaspace(), ~w(▁a ▁b), "a b"},
          {Decoder.metaspace(replacement: ?_, prepend_scheme: :never), ~w(_a _b), " a b"},
          {Decoder.replace("ab", "x"), ~w(ab a b), "xab"},
          {Decoder.sequence([Decoder.fuse(), Decoder.replace("ab", "x")]), ~w(ab a b), "xx"},
          {Decoder.strip(?_, 1, 2), ~w(__a___), "_a_"},
          {Decoder.word_piece(), ~w(a ##b .), "ab."},
          {Decoder.word_piece(prefix: "@", cleanup: false), ~w(a @b .), "ab ."}
        ] do
      assert Decoder.decode(decoder, tokens) == {:ok, expected}
    end
  end

  @sep {"</s>", 8}
  @cls {"<s>", 9}

  test "each post-processor sets the ids and type ids of a pair" do
    template = PostProcessor.template(pair: "$B <s>:2 $A:1", special_tokens: [@cls])

    for {processor, ids, type_ids} <- [
          {PostProcessor.bert(@sep, @cls), [9, 1, 8, 2, 8], [0, 0, 0, 1, 1]},
          {PostProcessor.roberta(@sep, @cls), [9, 1, 8, 8, 2, 8], [0, 0, 0, 0, 0, 0]},
          {PostProcessor.template(), [1, 2], [0, 1]},
          {template, [2, 9, 1], [0, 2, 1]},
          {PostProcessor.sequence([PostProcessor.byte_level(), template]), [2, 9, 1], [0, 2, 1]}
        ] do
      encoding = letters() |> Tokenizer.set_post_processor(processor) |> encode!({"a", "b"})
      assert {Encoding.get_ids(encoding), Encoding.get_type_ids(encoding)} == {ids, type_ids}
    end
  end

  test "post-processors trim spaces from offsets as their options say" do
    for {processor, expected} <- [
          {PostProcessor.byte_level(), [{0, 2}, {3, 4}]},
          {PostProcessor.byte_level(trim_offsets: false), [{0, 2}, {2, 4}]},
          {PostProcessor.roberta(@sep, @cls), [{0, 2}, {3, 4}]},
          {PostProcessor.roberta(@sep, @cls, add_prefix_space: false), [{1, 2}, {3, 4}]},
          {PostProcessor.roberta(@sep, @cls, trim_offsets: false), [{0, 2}, {2, 4}]}
        ] do
      tokenizer = Tokenizer.set_post_processor(gpt2(), processor)
      assert tokenizer |> encode!(" a b", false) |> Encoding.get_offsets() == expected
    end
  end

  test "an added token matches as its options say" do
    lowercasing = Tokenizer.set_normalizer(letters(), Normalizer.lowercase())

    for {options, text, expected} <- [
          {[], "aX", [{1, {0, 1}}, {3, {1, 2}}]},
          {[single_word: true], "ax x", [{0, {0, 2}}, {3, {3, 4}}]},
          {[lstrip: true], " x ", [{3, {0, 2}}]},
          {[rstrip: true], " x ", [{3, {1, 3}}]},
          {[normalized: false], "X x", [{0, {0, 1}}, {3, {2, 3}}]},
          {[special: true], "X x", [{0, {0, 1}}, {3, {2, 3}}]}
        ] do
      tokenizer = Tokenizer.add_tokens(lowercasing, [AddedToken.new("x", options)])
      encoding = encode!(tokenizer, text)
      assert Enum.zip(Encoding.get_ids(encoding), Encoding.get_offsets(encoding)) == expected
      assert Tokenizer.decode(tokenizer, [3]) == {:ok, if(options[:special], do: "", else: "x")}
    end
  end

  test "each model splits a word as its options say" do
    tokens = ~w(? a b ab @b b$ <0x78> [UNK] ##b <unk>)
    vocab = tokens |> Enum.with_index() |> Map.new()
    pieces = Enum.map(tokens, &{&1, -1.0})

    for {built, text, expected} <- [
          {BPE.init(vocab, [{"a", "b"}], cache_capacity: 0), "abx", ~w(ab)},
          {BPE.init(vocab, [{"a", "b"}], dropout: 1.0), "ab", ~w(a b)},
          {BPE.init(vocab, [], unk_token: "?"), "xx", ~w(? ?)},
          {BPE.init(vocab, [], unk_token: "?", fuse_unk: true), "xx", ~w(?)},
          {BPE.init(vocab, [], byte_fallback: true), "x", ~w(<0x78>)},
          {BPE.init(vocab, [], continuing_subword_prefix: "@"), "ab", ~w(a @b)},
          {BPE.init(vocab, [], end_of_word_suffix: "$"), "ab", ~w(a b$)},
          {WordPiece.init(vocab), "abb", ~w(ab ##b)},
          {WordPiece.init(vocab, continuing_subword_prefix: "@"), "abb", ~w(ab @b)},
          {WordPiece.init(vocab, max_input_chars_per_word: 2), "abb", ~w([UNK])},
          {WordPiece.init(vocab, unk_token: "?"), "x", ~w(?)},
          {WordLevel.init(vocab), "x", ~w(<unk>)},
          {WordLevel.init(vocab, unk_token: "?"), "x", ~w(?)},
          {Unigram.init(pieces, unk_id: 0), "abx", ~w(ab ?)},
          {Unigram.init(pieces, unk_id: 0, byte_fallback: true), "abx", ~w(ab <0x78>)}
        ] do
      assert {:ok, model} = built
      {:ok, tokenizer} = Tokenizer.init(model)
      assert ids(tokenizer, text) == Enum.map(expected, &vocab[&1])
    end
  end

  test "bad arguments and options are refused" do
    assert {:error, _} = BPE.init(%{"a" => 0}, [{"a", "a"}])
    assert {:error, _} = Unigram.init([{"a", 0.0}], unk_id: 1)
    assert_raise ArgumentError, fn -> Normalizer.replace_regex("(", "") end
    assert_raise ArgumentError, fn -> PreTokenizer.split("-", :dropped) end
    assert_raise ArgumentError, fn -> PostProcessor.template(single: "<s> $A") end
    assert_raise ErlangError, fn -> Decoder.ctc(cleanup: 1) end
  end
end
