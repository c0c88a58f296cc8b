"""A result over `max_result_bytes` is refused before its memory is taken."""

import itertools
import pickle
import tracemalloc

import pytest
from support import TESTS

from pytok_port import EncodeStream, LimitError, Limits, Tokenizer

LIMIT = 200_000
LONG = "x" * 10_000


def letters(limit=LIMIT, **fields):
    return Tokenizer(
        {"type": "WordLevel", "vocab": {"a": 0, "b": 1, LONG: 2}},
        pre_tokenizer={"type": "WhitespaceSplit"},
        limits=Limits(max_result_bytes=limit),
        **fields,
    )


def repeating(times, **fields):
    single = [{"Sequence": {"id": "A", "type_id": 0}}] * times
    pair = [*single, {"Sequence": {"id": "B", "type_id": 1}}]
    template = {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": {}}
    return letters(post_processor=template, **fields)


def fixed(length, **padding):
    return letters(padding={"strategy": {"Fixed": length}, **padding})


def cut(length, stride=0, **fields):
    return letters(truncation={"max_length": length, "stride": stride}, **fields)


def traced(build):
    """The bytes that the result holds, and the most that were in use on the way."""
    tracemalloc.start()
    try:
        _result = build()
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


TOO_LARGE = {
    "a batch padded to its longest": lambda: letters(padding={}).encode_batch(
        ["a " * 2000] + ["a"] * 50
    ),
    "a batch of fixed length": lambda: fixed(10_000).encode_batch(["a"] * 50),
    "an endless batch": lambda: letters().encode_batch(itertools.repeat("")),
    "padded ids": lambda: fixed(2**20).encode_ids("a"),
    "a stream's padding": lambda: EncodeStream(fixed(2**20)).finalize(),
    "pad": lambda: letters().encode("a").pad(2**40),
    "a long pad token": lambda: letters().encode("a").pad(5000, pad_token=LONG).tokens,
    "offsets": lambda: letters().encode("a " * 5000).offsets,
    "a pair's windows": lambda: cut(4).encode("a " * 2000, "b " * 2000).overflowing,
    "a long stride": lambda: cut(1000, 999).encode("a " * 2000).overflowing,
    "truncate": lambda: letters().encode("a " * 2000).truncate(1000, stride=999).overflowing,
    "padded windows": lambda: cut(10).encode("a " * 500).pad(5000).overflowing,
    "a template's encoding": lambda: repeating(1000).encode("a " * 1000),
    "a template's ids": lambda: repeating(1000).encode_ids("a " * 1000),
    "a template's windows": lambda: (
        repeating(100, truncation={"max_length": 1}).encode("a " * 9).overflowing
    ),
    "long tokens in decode": lambda: letters().decode([2] * 10_000),
    "a batch in decode": lambda: letters().decode_batch(itertools.repeat([2])),
    "overlapping chunks": lambda: letters().chunk("a " * 900, max_tokens=400, overlap=399),
}


@pytest.mark.parametrize("build", TOO_LARGE.values(), ids=TOO_LARGE)
def test_a_result_over_the_limit_is_refused_before_it_is_built(build):
    def refuse():
        with pytest.raises(LimitError, match=rf"limit of {LIMIT} \(max_result_bytes\)"):
            build()

    # The first run builds the tables that all tokenizers share.
    refuse()
    _held, peak = traced(refuse)
    assert peak < 20 * LIMIT


def test_one_long_token_does_not_count_against_the_short_ones():
    assert letters().decode([0] * 10_000) == " ".join("a" * 10_000)


@pytest.mark.parametrize(
    "build",
    [
        lambda tokenizer: tokenizer.encode_batch(["a b"] * 2000),
        lambda tokenizer: tokenizer.replace(padding={}).encode_batch(["a b"] * 2000),
        lambda tokenizer: tokenizer.encode("a " * 20_000).offsets,
        lambda tokenizer: tokenizer.encode("a " * 4000).truncate(2).overflowing,
    ],
)
def test_the_estimate_is_near_what_the_result_takes(build):
    tokenizer = letters(2**30)
    # The first use builds tables, which are no part of the result.
    tokenizer.encode("a")
    held, _peak = traced(lambda: build(tokenizer))
    build(letters(2 * held))
    with pytest.raises(LimitError):
        build(letters(held * 3 // 4))


def test_limits_from_before_the_result_limit_have_its_default():
    stored = TESTS / "stored" / "v1" / "limits.pickle"
    assert pickle.loads(stored.read_bytes()).max_result_bytes == Limits().max_result_bytes
