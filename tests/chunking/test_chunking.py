"""Where chunks are cut. test_random_pipelines.py tries the promises on every kind of model."""

import random

import pytest

from pytok_port import TokenizerError


def texts(tokenizer, text, **options):
    return [chunk.text for chunk in tokenizer.chunk(text, **options)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a b c d e\n\nf. g\nh i j k", ["a b c d e\n\n", "f. g\nh i j k"]),
        ("a b c d e\r\n\r\nf. g h i j", ["a b c d e\r\n\r\n", "f. g h i j"]),
        ("a b c d e. f g h i", ["a b c d e. ", "f g h i"]),
        ("a b c d e\nf g h i", ["a b c d e\n", "f g h i"]),
        ("a b c d e f g h i j", ["a b c d e f g h ", "i j"]),
        ("a\n\nb c d e f g h i j", ["a\n\nb c d e f g h ", "i j"]),
        ("一二三四五。一二三四五", ["一二三四五。", "一二三四五"]),
        ("a 一二三四五六七八", ["a 一二三四五六七", "八"]),
        ("", []),
    ],
    ids=[
        "paragraph",
        "CRLF",
        "sentence",
        "line",
        "word",
        "not too early",
        "CJK",
        "no spaces",
        "empty",
    ],
)
def test_the_best_boundary_is_taken(bert, text, expected):
    assert texts(bert, text, max_tokens=10) == expected


def test_a_word_that_fits_the_next_chunk_is_not_cut(gpt2):
    assert texts(gpt2, "a b qzxqzxqzx", max_tokens=7) == ["a b ", "qzxqzxqzx"]


def test_a_grapheme_is_cut_only_if_it_does_not_fit(gpt2):
    family = "👩\u200d👩\u200d👧"
    size = gpt2.count(family)
    assert texts(gpt2, family * 3, max_tokens=size + 3) == [family] * 3
    assert "".join(parts := texts(gpt2, family, max_tokens=size - 1)) == family
    assert len(parts) == 2


def test_overlap_starts_at_a_word(bert):
    chunks = texts(bert, "a b c d e f g h", max_tokens=6, overlap=2)
    assert chunks == ["a b c d ", "c d e f ", "e f g h"]


def test_chunks_of_prose_are_not_needlessly_small(published, prose):
    *full, _last = published[0].replace(truncation=None).chunk(prose[:40_000], max_tokens=200)
    assert all(90 <= chunk.tokens <= 200 for chunk in full)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_tokens": 2}, "no room beside 2 special tokens"),
        ({"max_tokens": 5, "overlap": 5}, "overlap must be"),
        ({"max_tokens": 3}, "too few for the character at byte 2"),
    ],
)
def test_an_impossible_budget_is_an_error(bert, options, message):
    with pytest.raises(TokenizerError, match=message):
        bert.chunk("a 한", **options)


URL = "https://example.com/" + "a1/b2-c3?" * 94


@pytest.mark.parametrize("lead", ["    see ", "Also see "])
def test_a_word_that_is_cut_anyway_starts_in_the_room_that_is_left(bert, lead):
    first, *_ = bert.chunk(lead + URL, max_tokens=256)
    assert (first.text.startswith(lead + "https"), first.tokens) == (True, 256)


@pytest.mark.parametrize(
    ("text", "overlap", "expected"),
    [
        ("one two three four\n", 0, ["one two three ", "four\n"]),
        ("one two three four\n", 2, ["one two three ", "three four\n"]),
        ("\n\n\nzorblzorbl", 0, ["\n\n\nzor", "blzorbl"]),
        ("a" + " " * 9 + "b", 0, ["a   ", "    ", "  b"]),
    ],
)
def test_a_chunk_is_blank_only_if_its_whitespace_fits_nowhere_else(gpt2, text, overlap, expected):
    assert [chunk.text for chunk in gpt2.chunk(text, max_tokens=4, overlap=overlap)] == expected


def test_each_chunk_brings_more_than_whitespace(published):
    ours, rng = published[0], random.Random(0)
    for _ in range(150):
        words = rng.choices(["ferry.", "word", "中文", URL[: rng.randrange(1, 80)]], k=12)
        text = "".join(rng.choice([" ", "\n", "\n\n", "  "]) + word for word in words) + "\n"
        budget, done = rng.randint(8, 24), 0
        for chunk in ours.chunk(text, max_tokens=budget, overlap=rng.choice([0, 2, budget - 3])):
            assert text.encode()[done : chunk.stop].strip(), (text, budget)
            done = chunk.stop
