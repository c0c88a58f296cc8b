"""Inputs on which a scan that reads text again would take quadratic time.

The long texts would then take hours, so these tests end only if the scans are linear.
"""

import random

import pytest
import tokenizers

from pytok_port import Tokenizer, kernels, normalize
from pytok_port.cli.parity import differences

pytestmark = pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")

MODEL = {"type": "WordLevel", "vocab": {"<unk>": 0, "a": 1, " ": 2}, "unk_token": "<unk>"}
LONG = 4_000_000
# Each pattern, and a text whose every attempt reads to the end and has to give some back.
REREADING = {
    "a*b": "a",
    r"\s+$": " ",
    "a|a+b": "a",
    "é+b|éé": "é",
    "(?:ab)+c|b": "ab",
    "a[^c]*c|a": "a中 ",
}


def splitting(pattern):
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
    return Tokenizer(MODEL, pre_tokenizer=split | {"invert": False})


@pytest.mark.parametrize(("pattern", "unit"), REREADING.items())
def test_a_pattern_that_reads_far_ahead_is_linear(pattern, unit):
    tokenizer = splitting(pattern)
    assert tokenizer.compiled_stages()["pre_tokenizer"]
    few, more = (tokenizer.count(unit * repeats + "x") for repeats in (2, 4))
    assert tokenizer.count(unit * LONG + "x") == few + (more - few) * (LONG - 2) // 2


@pytest.mark.parametrize(("pattern", "unit"), REREADING.items())
def test_the_linear_scan_finds_the_references_matches(pattern, unit):
    ours, rng = splitting(pattern), random.Random(0)
    reference = tokenizers.Tokenizer.from_str(ours.to_json())
    for _ in range(100):
        # The long run at the start makes the scanner hand the rest over.
        rest = "".join(rng.choices([unit, unit * 5, *"abcé \n"], k=rng.randrange(30)))
        text = unit * 300 + "x" + rest
        assert list(differences(ours, reference, [text])) == [], text


def test_a_component_on_its_own_is_linear_too():
    replace = {"type": "Replace", "pattern": {"Regex": r"\s+$"}, "content": "!"}
    text = "é \n" + " " * LONG + "中  "
    assert normalize(replace, text) == "é!\n" + " " * LONG + "中!"


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize(("lstrip", "rstrip"), [(True, True), (True, False), (False, True)])
def test_a_whitespace_token_that_strips_whitespace_is_linear(lstrip, rstrip, normalized):
    token = {"content": " ", "lstrip": lstrip, "rstrip": rstrip, "normalized": normalized}
    ours = Tokenizer(MODEL, added_tokens=[token])
    assert ours.count(" " * LONG) == (1 if lstrip and rstrip else LONG)
    if not (lstrip and rstrip):
        reference = tokenizers.Tokenizer.from_str(ours.to_json())
        assert list(differences(ours, reference, ["a \t a   a\n  "])) == []
