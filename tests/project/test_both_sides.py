"""Rules that Python and Elixir each have a copy of. both_sides_test.exs runs the same cases.

A case with a verdict for each side is a difference that docs/limits.md states.
"""

import json
from dataclasses import asdict

import pytest
from support import TESTS

from pytok_port import LimitError, Limits, Tokenizer, TokenizerError
from pytok_port.formats.loading import kind_of
from pytok_port.formats.tiktoken.encodings import ENCODINGS, infer_encoding
from pytok_port.sources import policy

CASES = json.loads((TESTS / "both_sides.json").read_text())
MODEL = {"type": "WordLevel", "vocab": {"<unk>": 0}}


def accepts(function, *arguments):
    try:
        function(*arguments)
    except LimitError:
        return False
    return True


def test_the_tiktoken_encodings():
    assert list(ENCODINGS) == CASES["tiktoken_encodings"]


@pytest.mark.parametrize(("name", "encoding"), CASES["tiktoken_names"])
def test_a_name_implies_its_tiktoken_encoding(name, encoding):
    assert infer_encoding(name) == infer_encoding(f"files/{name}.tiktoken") == encoding


@pytest.mark.parametrize(("kind", "names"), CASES["source_names"].items())
def test_what_a_name_that_is_not_on_disk_stands_for(kind, names):
    assert {name: kind_of(name) for name in names} == dict.fromkeys(names, kind)


@pytest.mark.parametrize("case", CASES["download_choices"], ids=str)
def test_the_choice_between_a_cached_copy_and_a_download(case, caplog):
    def cached():
        if case["copy"] == "damaged":
            raise TokenizerError("damaged")
        unknown = ["a.jinja"] if case["copy"] == "unknown" else []
        return None if case["copy"] == "none" else policy.Copy("copy", unknown)

    def download(copy, _seconds):
        assert case["download"]
        if case["download"] == "new":
            return policy.Copy("new")
        if case["download"] == "listed_fails":
            copy.is_partial = True
        raise {"gone": policy.GoneError, "too_large": LimitError}.get(
            case["download"], TokenizerError
        )

    modes = {mode: case["mode"] == mode for mode in ("pinned", "offline")}
    try:
        result = policy.load("model", cached, download, timeout=None, **modes)
    except TokenizerError:
        result = "error"
    assert result == case["result"]
    assert [word for word in ("using", "a.jinja") if word in caplog.text] == case["warns"]


@pytest.mark.parametrize("case", CASES["download_waits"], ids=str)
def test_the_wait_before_a_retry(case):
    most = case.get("most", policy.MOST_RETRIES)
    seconds = policy.retry_wait(case["cause"], case["headers"], case["earlier"], most)
    assert (seconds and seconds * 1000) == case["wait_ms"]


@pytest.mark.parametrize("case", CASES["download_checks"], ids=str)
def test_a_download_must_have_its_size_and_hash(case):
    assert policy.is_intact(case["data"].encode(), case["size"], case["etag"]) == case["intact"]


@pytest.mark.parametrize("case", CASES["max_text_bytes_4"], ids=str)
def test_max_text_bytes_bounds_each_text(case):
    tokenizer = Tokenizer(MODEL, limits=Limits(max_text_bytes=4))
    assert accepts(tokenizer.encode_batch, case["batch"]) == case["python"]


@pytest.mark.parametrize("case", CASES["pad"], ids=str)
def test_max_padded_length_does_not_bound_pad(case):
    assert accepts(Tokenizer(MODEL).encode("a").pad, case["length"]) == case["python"]


@pytest.mark.parametrize("case", CASES["max_result_bytes_100000"], ids=str)
def test_max_result_bytes_bounds_a_batch_with_its_padding(case):
    tokenizer = Tokenizer(
        {"type": "WordLevel", "vocab": {"a": 0}},
        pre_tokenizer={"type": "WhitespaceSplit"},
        padding={"strategy": {"Fixed": case["fixed"]}},
        limits=Limits(max_result_bytes=100_000),
    )
    batch = ["a " * case["words"]] * case["texts"]
    assert accepts(tokenizer.encode_batch, batch) == case["accepted"]


def test_the_default_limits():
    assert asdict(Limits()) == CASES["default_limits"]
