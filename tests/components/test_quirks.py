"""Kinds of fault that other implementations have had, each with its right value."""

import json
import statistics

import pytest
import tokenizers

from pytok_port import Tokenizer, decode_tokens, normalize, pre_tokenize
from pytok_port.cli.parity import differences


def numbered(*tokens):
    return {token: number for number, token in enumerate(tokens)}


def bpe(tokens, merges=(), **options):
    return {"type": "BPE", "vocab": numbered(*tokens), "merges": list(merges), **options}


LETTERS = bpe(["?", *"abox ▁"], unk_token="?")
METASPACE = {"type": "Metaspace", "replacement": "▁"}

CASES = {
    "lstrip takes Unicode spaces but not U+001F": (
        {"model": LETTERS, "added_tokens": [{"content": "<m>", "lstrip": True}]},
        "a \u3000<m>\x1f<m>",
        ["a", " \u3000<m>", "?", "<m>"],
    ),
    "single_word counts marks and underscores as word": (
        {"model": LETTERS, "added_tokens": [{"content": "ox", "single_word": True}]},
        "ox box ox_ ox²",
        ["ox", " ", "b", "o", "x", " ", "o", "x", "?", " ", "ox", "?"],
    ),
    "only a normalized token matches in any case": (
        {
            "model": LETTERS,
            "normalizer": {"type": "Lowercase"},
            "added_tokens": [{"content": "ox"}, {"content": "AB", "normalized": False}],
        },
        "OXABab",
        ["ox", "AB", "a", "b"],
    ),
    "Prepend marks the text after each added token": (
        {
            "model": LETTERS,
            "normalizer": {"type": "Prepend", "prepend": "▁"},
            "added_tokens": [{"content": "<b>", "special": True}],
        },
        "a<b>a",
        ["▁", "a", "<b>", "▁", "a"],
    ),
    "the scheme first marks only the start": (
        {
            "model": LETTERS,
            "pre_tokenizer": METASPACE | {"prepend_scheme": "first"},
            "added_tokens": [{"content": "<b>", "special": True}],
        },
        "a<b>a",
        ["▁", "a", "<b>", "a"],
    ),
    "old files have add_prefix_space and no model type": (
        {
            "model": {"vocab": [["?", 0.0], ["▁a", -1.0]], "unk_id": 0},
            "pre_tokenizer": METASPACE | {"add_prefix_space": True},
        },
        "a a",
        ["▁a", "▁a"],
    ),
    "fallback bytes overtake an open unknown token": (
        {"model": bpe(["?", "<0xC3>", "<0xA9>"], unk_token="?", byte_fallback=True, fuse_unk=True)},
        "☂☃é",
        ["<0xC3>", "<0xA9>", "?"],
    ),
    "ignore_merges takes only whole words": (
        {
            "model": bpe(["a", "b", "ab"], ignore_merges=True),
            "pre_tokenizer": {"type": "WhitespaceSplit"},
        },
        "ab aba",
        ["ab", "a", "b", "a"],
    ),
    "a merge may start with a hash": ({"model": bpe(["#", "a", "#a"], ["# a"])}, "#a", ["#a"]),
    "a listed merge may hold spaces": (
        {"model": bpe([" ", "  "], [[" ", " "]])},
        "   ",
        ["  ", " "],
    ),
    "of duplicate merges the last counts": (
        {"model": bpe([*"abx", "ab", "bx"], ["a b", "b x", "a b"])},
        "abx",
        ["a", "bx"],
    ),
    "tied Unigram splits end with the longest piece": (
        {"model": {"type": "Unigram", "vocab": [["m", -1.0], ["mm", -2.0]]}},
        "mmm",
        ["m", "mm"],
    ),
}


@pytest.mark.parametrize(("fields", "text", "tokens"), CASES.values(), ids=CASES)
def test_tokens(fields, text, tokens):
    ours = Tokenizer(**fields)
    assert ours.encode(text).tokens == tokens
    assert list(differences(ours, tokenizers.Tokenizer.from_str(ours.to_json()), [text])) == []


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        (r"\d{1,2}+", "12345", ["12345"]),
        (r"ab{2}?", "a abb", ["a", "abb"]),
        (r"\h+", "fg 1", ["f", "1"]),
        (r"(?m)a.b", "a\nb", ["a\nb"]),
        (r"b\Z", "b b\n", ["b"]),
        (r"[+--]+", "+,-a", ["+,-"]),
        (r"\x{41}\e", "A\x1b", ["A\x1b"]),
        (r"(?<n>a)\k<n>", "a aa", ["aa"]),
        (r"\w+", "a\u200db", ["a", "b"]),
        (r"\s+", "\x1c\x85", ["\x85"]),
        (r"(?i:'s)", "'ſ'S", ["'ſ", "'S"]),
        (r"\p{L}", "\ua7cb\U000323b0", ["\ua7cb"]),
        (r"[\p{Han}&&[^中]]", "中文", ["文"]),
    ],
)
def test_patterns_are_onigurumas(pattern, text, matches):
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Removed", "invert": True}
    reference = tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern), "removed", invert=True)
    assert pre_tokenize(split, text) == reference.pre_tokenize_str(text)
    tokenizer = Tokenizer({"type": "WordLevel", "vocab": {"<unk>": 0}}, pre_tokenizer=split)
    assert [text.encode()[a:b].decode() for a, b in tokenizer.encode(text).offsets] == matches


def test_a_pattern_that_needs_backtracking_is_reported_as_not_compiled():
    split = {"type": "Split", "pattern": {"Regex": r"(?<=a)b"}, "behavior": "Isolated"}
    assert Tokenizer(LETTERS, pre_tokenizer=split).compiled_stages()["pre_tokenizer"] is False


def test_marks_newer_than_unicode_9_are_not_reordered():
    assert normalize({"type": "NFC"}, "x\u1df6\u0323") == "x\u1df6\u0323"


def test_cleanup_sees_one_token_at_a_time():
    assert decode_tokens({"type": "WordPiece"}, ["do", "not", ",", "'", "t"]) == "do not, ' t"


def test_a_cut_character_decodes_as_one_replacement(gpt2):
    assert gpt2.decode(gpt2.encode("a🌿").ids[:-1]) == "a\ufffd"


def test_an_added_token_decodes_as_it_was_written():
    added = [{"content": "OX"}, {"content": "AB", "special": True, "normalized": True}]
    tokenizer = Tokenizer(LETTERS, normalizer={"type": "Lowercase"}, added_tokens=added)
    assert tokenizer.decode(tokenizer.encode("oxab").ids) == "OX"


def test_overflow_windows_repeat_the_first_sequence(bert):
    setting = {"max_length": 7, "stride": 1, "strategy": "OnlySecond"}
    encoding = bert.replace(truncation=setting).encode("who", "a b c d e")
    assert encoding.tokens == ["[CLS]", "who", "[SEP]", "a", "b", "c", "[SEP]"]
    assert [window.tokens[1:-1] for window in encoding.overflowing] == [["who", "[SEP]", *"cde"]]


def test_dropout_matches_the_references_mean_count(gpt2, prose):
    document = json.loads(gpt2.to_json())
    document["model"]["dropout"] = 0.2
    text = json.dumps(document)
    ours, theirs = (
        [len(tokenizer.encode(prose[:30_000]).ids) for _ in range(4)]
        for tokenizer in (Tokenizer.from_buffer(text), tokenizers.Tokenizer.from_str(text))
    )
    assert len(set(ours)) > 1
    assert statistics.mean(ours) == pytest.approx(statistics.mean(theirs), rel=0.02)
