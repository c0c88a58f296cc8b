import json

import pytest

from pytok_port import BpeOptions, Gpt2Vocab, NaiveTokenizer, TokenizerError


def test_byte_level_options_rebuild_gpt2(gpt2, tmp_path):
    vocab, merges = gpt2.save_model(tmp_path)
    built = BpeOptions(
        vocab, merges, byte_level=True, end_of_sentence_token="<|endoftext|>"
    ).build()
    ids = built.encode("Héllo  ## 世界").ids
    assert ids == [*gpt2.encode("Héllo  ## 世界").ids, 50256]
    assert built.decode(ids[:-1]) == "Héllo  ## 世界"


def test_options_with_affixes_and_special_tokens():
    built = BpeOptions(
        {"a": 0, "##b</w>": 1, "ab</w>": 2},
        [("a", "##b</w>")],
        special_tokens={"<s>": 9, "<?>": 5},
        pre_tokenizer={"type": "WhitespaceSplit"},
        unknown_token="<?>",
        fuse_unknown_tokens=True,
        continuing_subword_prefix="##",
        end_of_word_suffix="</w>",
        beginning_of_sentence_token="<s>",
    ).build()
    assert built.encode("ab xy ab").ids == [9, 2, 5, 2]
    assert built.decode([9, 2, 0, 1]) == "ab ab"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"end_of_sentence_token": "</s>"}, "end_of_sentence_token: '</s>' is not in"),
        ({"special_tokens": {"<s>": 0}}, "the id 0 belongs to 'a'"),
    ],
)
def test_options_that_conflict_are_refused(options, message):
    with pytest.raises(TokenizerError, match=message):
        BpeOptions({"a": 0}, **options).build()


def test_gpt2_vocab_falls_back_to_its_one_special_token(tmp_path):
    (path := tmp_path / "vocab.json").write_text('{"a": 0, "<|endoftext|>": 1}')
    vocab = Gpt2Vocab.from_file(path)
    assert [vocab.token_to_id("a"), vocab.token_to_id("b")] == [0, 1]
    assert [vocab.id_to_token(0), vocab.id_to_token(7)] == ["a", "<|endoftext|>"]
    assert vocab.special_indices == {1: "<|endoftext|>"}
    path.write_text('{"a": 0}')
    with pytest.raises(TokenizerError, match="lacks the special token"):
        Gpt2Vocab.from_file(path)


def test_the_naive_tokenizer_lowercases_and_keeps_its_ids(tmp_path):
    (corpus := tmp_path / "corpus").write_text("The Dog\nthe cat\n")
    first, metrics = NaiveTokenizer().train(corpus, "pets")
    assert first.vocab_tokens == [" ", "the", "dog", "cat", "<UNK>"]
    assert metrics["training_time"] > 0
    assert first.encode("DOG the\tfox") == [2, 0, 1, 4, 4]
    assert first.decode([2, 0, 99]) == "dog <UNK>"

    corpus.write_text("fox dog")
    second, _ = first.train(corpus, "wild")
    assert second.vocab_tokens == [*first.vocab_tokens, "fox"]
    assert (second.corpus, second.size) == ({"pets": 16, "wild": 7}, 0)

    saved = second.save(path := tmp_path / "naive.json")
    assert (NaiveTokenizer.load(path), saved.size) == (saved, path.stat().st_size)
    assert json.loads(path.read_text())["id_to_string"]["5"] == "fox"


def test_the_naive_tokenizer_must_be_trained_first():
    with pytest.raises(TokenizerError, match="not trained"):
        NaiveTokenizer().encode("a")
