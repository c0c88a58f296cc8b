"""The Python interface."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers

from pytok_port import EncodeStream, LimitError, Limits, Tokenizer, TokenizerError, erlport

MODEL = {"type": "WordLevel", "vocab": {"<unk>": 0, "a": 1, "b": 2}}
WORDS = {"type": "WhitespaceSplit"}


def test_alignment_functions_equal_the_reference(published):
    ours, theirs = (t.encode("Unbelievable tales, retold.", "Of ferrymen") for t in published)
    for index in range(20):
        for name in ("token_to_sequence", "token_to_chars", "token_to_word"):
            assert getattr(ours, name)(index) == getattr(theirs, name)(index), (name, index)
        for name in ("word_to_tokens", "word_to_chars", "char_to_token", "char_to_word"):
            for side in (0, 1):
                assert getattr(ours, name)(index, side) == getattr(theirs, name)(index, side), name


def test_an_encoding_can_be_truncated_and_padded():
    encoding = Tokenizer(MODEL, pre_tokenizer=WORDS).encode("a b a b b")
    cut = encoding.truncate(3, stride=1).pad(4, direction="left", pad_id=9)
    assert (cut.ids, cut.attention_mask) == ([9, 1, 2, 1], [0, 1, 1, 1])
    assert [window.ids for window in cut.overflowing] == [[9, 1, 2, 2]]
    assert encoding.ids == [1, 2, 1, 2, 2]


def test_a_batch_is_padded_to_its_longest():
    tokenizer = Tokenizer(MODEL, pre_tokenizer=WORDS, padding={"pad_id": 7})
    batch = tokenizer.encode_batch(["a", ("a b", "b")])
    assert [encoding.ids for encoding in batch] == [[1, 7, 7], [1, 2, 2]]


def test_counting_ignores_truncation_and_padding(bert):
    tokenizer = bert.replace(truncation={"max_length": 3}, padding={"strategy": {"Fixed": 9}})
    assert tokenizer.count("one two three") == 5
    assert tokenizer.count("one two three", add_special_tokens=False) == 3


def test_changes_leave_the_original_alone():
    tokenizer = Tokenizer(MODEL, pre_tokenizer=WORDS)
    more = tokenizer.add_tokens(["<x>"], special=True).add_tokens([{"content": "c"}])
    assert (more.encode("a<x>c").ids, more.decode([1, 3, 4])) == ([1, 3, 4], "a c")
    assert (tokenizer.get_vocab_size(), more.get_vocab_size()) == (3, 5)


def test_threads_can_share_a_tokenizer(bert, prose):
    texts = [prose[at : at + 500] + chr(0x4E00 + at // 500) for at in range(0, 40_000, 500)]
    fresh = bert.replace(normalizer=bert.definition("normalizer"))
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(fresh.encode_ids, texts)) == list(map(bert.encode_ids, texts))


def test_a_tokenizer_in_use_can_be_pickled():
    tokenizer = Tokenizer.from_pretrained("google-t5/t5-small", format="sentencepiece_model")
    ids = tokenizer.encode("Hello </s>").ids
    assert pickle.loads(pickle.dumps(tokenizer)).encode("Hello </s>").ids == ids
    assert ids.count(tokenizer.token_to_id("</s>")) == 1


def test_a_stream_refuses_a_bad_byte_at_once_and_goes_on(gpt2):
    stream = EncodeStream(gpt2)
    assert stream.feed("a" * 5000) + stream.feed(b"\xc3") == []
    with pytest.raises(TokenizerError, match="at byte 5000"):
        stream.feed("x")
    assert stream.feed(b"\xa9") + stream.finalize() == gpt2.encode("a" * 5000 + "é").ids


def test_a_saved_file_loads_in_the_reference(published, tmp_path):
    ours, theirs = published
    ours.save(path := tmp_path / "saved", pretty=True)
    assert [file.name for file in tmp_path.iterdir()] == ["saved"]
    loaded = tokenizers.Tokenizer.from_file(str(path))
    assert loaded.encode("Saved é 中", "again").ids == theirs.encode("Saved é 中", "again").ids
    assert loaded.get_vocab() == theirs.get_vocab() == ours.get_vocab()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "No"}]}},
            r"normalizer\.normalizers\[1\]\.type: expected one of",
        ),
        (
            {"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "(a"}}},
            r"pattern\.Regex: missing \)",
        ),
        (
            {"pre_tokenizer": {"type": "Split", "pattern": {"Regex": r"\G"}}},
            r"unsupported escape \\G",
        ),
        ({"truncation": {"max_length": -1}}, r"truncation\.max_length: expected an integer"),
        ({"added_tokens": [{"id": 1}]}, r"added_tokens\[0\]\.content: missing"),
        ({"model": {"type": "WordLevel", "vocab": {"a": "1"}}}, r"model\.vocab\['a'\]: expected"),
        ({"model": {"vocab": {"a": 0}, "merges": ["a b"]}}, r"merges\[0\]: .* lacks 'b' and 'ab'"),
    ],
)
def test_a_bad_field_is_refused_with_its_path(fields, message):
    with pytest.raises(TokenizerError, match=message):
        Tokenizer.from_buffer(json.dumps({"model": MODEL} | fields))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.encode(b"ab\xff"), "not valid UTF-8 at byte 2"),
        (lambda t: t.encode_ids("a\ud800"), "lone surrogate at index 1"),
        (lambda t: t.encode(7), "a string or a pair"),
        (lambda t: t.decode([-1]), "ids must be integers"),
        (lambda t: t.replace(normaliser=None), "unknown field 'normaliser'"),
        (lambda t: t.replace(truncation={"max_length": 1, "stride": 1}).encode("a b"), "stride"),
        (lambda t: EncodeStream(t).feed(b"a \xff"), "not valid UTF-8 at byte 2"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(TokenizerError, match=message):
        call(Tokenizer(MODEL, pre_tokenizer=WORDS))


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        (
            lambda: Tokenizer(MODEL, limits=Limits(max_text_bytes=3)).encode("abcd"),
            "max_text_bytes",
        ),
        (lambda: Tokenizer.from_buffer("{}  ", limits=Limits(max_file_bytes=3)), "max_file_bytes"),
        (lambda: Tokenizer.from_buffer("[" * 200_000), "max_json_depth"),
        (lambda: Tokenizer(MODEL, decoder=json.loads("[" * 70 + "]" * 70)), "max_json_depth"),
        (lambda: Tokenizer(MODEL | {"vocab": {"a": 4 * 10**9}}), "max_token_id"),
        (
            lambda: Tokenizer(MODEL, padding={"strategy": {"Fixed": 2**31}}).encode("a"),
            "max_padded",
        ),
    ],
)
def test_limits_are_named(call, limit):
    with pytest.raises(LimitError, match=limit):
        call()


def test_the_erlport_adapter_takes_and_gives_plain_terms(tmp_path):
    Tokenizer(MODEL, pre_tokenizer=WORDS).save(path := tmp_path / "t.json")
    assert erlport.encode(bytes(path), b"a b") == [1, 2]
    assert erlport.count(list(map(ord, str(path))), list(b"a b a")) == 3
    assert erlport.decode(bytes(path), [2, 1]) == b"b a"
