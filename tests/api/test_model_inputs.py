"""Truncated texts, arrays, split words and the bytes of tokens."""

import json
from itertools import accumulate

import numpy as np
import pytest
import tokenizers
from huggingface_hub import hf_hub_download
from support import pipelines
from support.random_tokenizers import build, failure, has_ambiguous_added_tokens
from transformers import AutoTokenizer

from pytok_port import LimitError, Limits, Tokenizer, TokenizerError
from pytok_port.unicode import graphemes

MIXED = "I love 👩‍👩‍👧 unbelievable 🇫🇷🇩🇪🇯🇵 cafe\u0301s,\r\n  東京 1234567 " + "x" * 120 + " end. "
COLUMNS = "ids tokens type_ids attention_mask special_tokens_mask word_ids sequence_ids".split()  # noqa: SIM905


def check_truncation(tokenizer, text, budgets):
    stops = list(accumulate(map(len, graphemes.clusters(text)), initial=0))
    for keep in ("start", "end"):
        ends = [text[:stop] if keep == "start" else text[stop:] for stop in stops]
        counts = {end: tokenizer.count(end) for end in ends}
        for budget in budgets:
            longest = max((end for end in ends if counts[end] <= budget), key=len)
            assert tokenizer.truncate(text, max_tokens=budget, keep=keep) == longest
            assert (
                tokenizer.truncate(text.encode(), max_tokens=budget, keep=keep) == longest.encode()
            )


def test_truncation_keeps_the_longest_end_that_fits(published):
    check_truncation(published[0], MIXED * 8, range(2, 70, 3))


def test_truncation_keeps_the_longest_end_with_any_pipeline(seeds):
    for seed in seeds:
        rng, _, ours = build(seed)
        check_truncation(ours, pipelines.text(rng, 40), [ours.count("") + n for n in (0, 3, 9)])


def test_truncation_reads_only_what_it_needs(bert, gpt2):
    assert bert.truncate(b"a " * 9999 + b"\xff", max_tokens=4) == b"a a "
    assert bert.truncate("a" + " " * 9999 + "b c", max_tokens=4).endswith(" b ")
    assert gpt2.truncate("🇫🇷" * 999, max_tokens=9, keep="end") == "🇫🇷"
    with pytest.raises(TokenizerError, match="UTF-8 at byte 19998"):
        bert.truncate(b"a " * 9999 + b"\xff", max_tokens=4, keep="end")
    with pytest.raises(TokenizerError, match="no room for 2 special"):
        bert.truncate("a", max_tokens=1)
    with pytest.raises(TokenizerError, match=r"'\[SEP\]' at byte 2"):
        bert.truncate("a [SEP]", max_tokens=9, special_tokens="error")


@pytest.mark.parametrize(
    "name", ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", "google-t5/t5-small"]
)
def test_arrays_equal_those_of_transformers(name, prose):
    ours, theirs = Tokenizer.load(name), AutoTokenizer.from_pretrained(name)
    texts = ["", "Where to?", prose[:5000]]
    cases = [
        ({}, {}),
        ({"max_length": 9, "padding_side": "left"},) * 2,
        ({"pad_to": 12}, {"max_length": 12, "padding": "max_length"}),
        ({"pad_to_multiple_of": 8},) * 2,
    ]
    for inputs in (texts, texts[:2], [("Why?", texts[2]), ("a b", "c")]):
        for options, their_options in cases:
            defaults = {"padding": True, "truncation": True, "return_token_type_ids": True}
            expected = dict(theirs(inputs, **defaults | their_options))
            for dtype in ("int64", "int32", "uint32"):
                found = ours.encode_arrays(inputs, dtype=dtype, **options)
                assert {key: view.tolist() for key, view in found.items()} == expected
                assert np.asarray(found["input_ids"]).dtype == dtype


def test_arrays_equal_padded_encodings_with_any_pipeline(seeds):
    for seed in seeds:
        rng, _, ours = build(seed, padding={"pad_id": 3, "pad_type_id": 2}, truncation=None)
        inputs = [each if len(each) == 2 else each[0] for each, _ in pipelines.inputs(rng)]
        found, encodings = ours.encode_arrays(inputs), ours.encode_batch(inputs)
        assert found["input_ids"].tolist() == [each.ids for each in encodings]
        assert found["token_type_ids"].tolist() == [each.type_ids for each in encodings]


def test_numpy_shares_the_buffers_and_knows_empty_shapes(gpt2):
    view = gpt2.encode_arrays(["a b"], pad_token="!")["input_ids"]
    np.asarray(view)[0, 1] = 7
    assert view.tolist() == [[64, 7]]
    assert np.asarray(gpt2.encode_arrays([""], pad_token="!")["input_ids"]).shape == (1, 0)
    assert np.asarray(gpt2.encode_arrays([], pad_token="!")["input_ids"]).shape == (0, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pad_token": None}, "no pad token: name one"),
        ({"pad_token": "<pad>"}, "not in the vocabulary"),
        ({"max_length": 1}, "its 2 special tokens"),
        ({"max_length": 9, "pad_to": 3}, "an input has 4 tokens"),
        ({"dtype": "float32"}, "dtype"),
        ({"pad_to": 2**21}, "max_padded_length"),
    ],
)
def test_arrays_that_cannot_be_made_are_refused(bert, options, message):
    with pytest.raises(TokenizerError, match=message):
        bert.encode_arrays(["a b"], **{"pad_token": "[PAD]"} | options)


def test_results_over_the_limit_are_refused():
    model = {"type": "BPE", "vocab": {"a": 0}, "merges": []}
    small = Tokenizer(model, padding={}, limits=Limits(max_result_bytes=1000))
    for call in (small.encode_arrays, small.encode_words):
        with pytest.raises(LimitError, match="max_result_bytes"):
            call(["a"] * 99)
    with pytest.raises(LimitError, match="max_result_bytes"):
        small.token_bytes([0] * 99)


def check_words(actual, expected, sequences):
    for name in COLUMNS:
        assert getattr(actual, name) == getattr(expected, name), name
    assert actual.char_offsets == expected.offsets
    for span, chars, index in zip(actual.offsets, expected.offsets, expected.word_ids, strict=True):
        words = [""] if index is None else [each[index] for each in sequences if index < len(each)]
        assert span in [tuple(len(word[:at].encode()) for at in chars) for word in words]
    for windows in zip(actual.overflowing, expected.overflowing, strict=True):
        check_words(*windows, sequences)


def test_words_equal_the_reference_with_any_pipeline(seeds):
    compared = 0
    for seed in seeds:
        rng, document, ours = build(seed)
        if failure(tokenizers.Tokenizer.from_str, json.dumps(document)):
            continue
        reference = tokenizers.Tokenizer.from_str(json.dumps(document))
        if has_ambiguous_added_tokens(document, reference):
            continue
        for texts, special in pipelines.inputs(rng):
            words = [[pipelines.text(rng, 6) for _ in range(rng.randrange(6))] for _ in texts]
            options = {"is_pretokenized": True, "add_special_tokens": special}
            if not failure(reference.encode, *words, **options):
                actual = ours.encode_words(*words, add_special_tokens=special)
                check_words(actual, reference.encode(*words, **options), words)
                compared += 1
    assert compared > 8 * len(seeds)


def test_a_bad_word_is_named(bert):
    with pytest.raises(TokenizerError, match="word at index 1 of the second list"):
        bert.encode_words(["a"], ["b", "[SEP]"], special_tokens="error")
    with pytest.raises(TokenizerError, match="list of words, got str"):
        bert.encode_words("a b")


def test_the_bytes_of_tokens_join_into_the_text(gpt2, bert):
    added = gpt2.add_tokens(["Café"])
    text = MIXED + "Café<|endoftext|>"
    assert b"".join(added.token_bytes(added.encode_ids(text))) == text.encode()
    assert b"".join(bert.token_bytes(bert.encode_ids("To Oban."))) == b"[CLS] to oban.[SEP]"
    for name in ("spiece.model", "tokenizer.json"):
        t5 = Tokenizer.from_file(hf_hub_download("google-t5/t5-small", name))
        ids = t5.encode_ids("To Oban", add_special_tokens=False)
        assert b"".join(t5.token_bytes([*ids, 1, 2])) == b" To Oban</s><unk>"


def test_a_fallback_token_is_its_byte():
    steps = [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]
    model = {"type": "BPE", "vocab": {"<0xFF>": 0, "▁a": 1}, "merges": []}
    tokenizer = Tokenizer(model, decoder={"type": "Sequence", "decoders": steps})
    assert tokenizer.token_bytes([0, 1, 2]) == [b"\xff", b" a", None]


@pytest.mark.parametrize(
    ("words", "options", "length"),
    [
        (498, {}, 500),
        (499, {}, 512),
        (600, {}, 512),
        (1, {"pad_to": 510}, 512),
        (510, {"max_length": 999}, 512),
        (511, {"max_length": 999}, 600),
    ],
)
def test_rounding_stops_at_the_models_limit(words, options, length):
    bert = Tokenizer.load("google-bert/bert-base-uncased")
    batch = bert.encode_arrays(["a " * words], pad_to_multiple_of=100, **options)
    assert batch["input_ids"].shape == (1, length)


@pytest.mark.parametrize("side", ["left", "right"])
def test_encodings_become_the_rows_of_their_texts(bert, side):
    def lists(inputs):
        batch = bert.encode_arrays(inputs, pad_token="[PAD]", padding_side=side)
        return {name: view.tolist() for name, view in batch.items()}

    padded = bert.encode("a", "b c").pad(9, direction="left", pad_id=7)
    assert lists([padded, "d", bert.encode("e f")]) == lists([("a", "b c"), "d", "e f"])


def test_an_encoding_is_never_truncated(bert):
    inputs, options = ["a", bert.encode("a b")], {"pad_token": "[PAD]", "special_tokens": "error"}
    assert bert.encode_arrays(inputs, max_length=4, **options)["input_ids"].shape == (2, 4)
    with pytest.raises(TokenizerError, match="fit or truncate") as caught:
        bert.encode_arrays(inputs, max_length=3, **options)
    assert caught.value.details == {"index": 1, "tokens": 4, "max_tokens": 3}
    with pytest.raises(TokenizerError, match="index 2"):
        bert.encode_arrays([*inputs, "[SEP]"], **options)
    with pytest.raises(TokenizerError, match="got one encoding"):
        bert.encode_arrays(inputs[1], **options)


def test_a_batch_is_counted_input_by_input(bert):
    short = bert.replace(truncation={"max_length": 3}, padding={})
    assert short.count_batch(iter(["a b", b"c", ("a", "b")])) == [4, 3, 5]
    assert bert.count_batch(["a b", "c"], add_special_tokens=False) == [2, 1]
    with pytest.raises(TokenizerError, match="index 1"):
        bert.count_batch(["a", "[SEP]"], special_tokens="error")
    with pytest.raises(TokenizerError, match="got one text"):
        bert.count_batch("ab")
