"""Chunks that follow the structure of Markdown, prose and code."""

import pickle
import random
import warnings

import pytest

from pytok_port import Chunk, TokenizerError

FORMATS = ["markdown", "prose", "code"]
FENCE = "```sh\n# a b\nc d\n```\n"
TABLE = "a|b\n-|-\nc|d\ne|f\n"


def texts(tokenizer, text, size, form, **options):
    chunks = tokenizer.chunk(text, size, format=form, add_special_tokens=False, **options)
    return [chunk.text for chunk in chunks]


CASES = {
    "section": ("markdown", 9, ["# A\nb\n\n", "# C\nd e\n\nf g h\n"]),
    "heading with its text": ("markdown", 8, ["# A\n\nB c d. ", "E f g h.\n"]),
    "heading with its HTML": ("markdown", 8, ["# A\n<p>\nb\n", "c d e\n"]),
    "fence": ("markdown", 13, ["a b\n\n", FENCE]),
    "fence before its heading": ("markdown", 12, ["# A\n", FENCE]),
    "long fence": ("markdown", 8, ["~~~\na b c\n", "d e f\n~~~\n"]),
    "table": ("markdown", 12, ["a\n\n", TABLE]),
    "rows": ("markdown", 11, ["a|b\n-|-\nc|d\n", "e|f\n"]),
    "items": ("markdown", 8, ["- a\n", "- b\n  - c d\n  - e\n"]),
    "quote": ("markdown", 8, ["> A b.\n", "> C d\n> e f.\n"]),
    "link definitions": ("markdown", 8, ["[a]: b\n", "[c]: d\n"]),
    "wrap": ("prose", 9, ["The ferry leaves at dawn. ", "It calls at\nthree islands on the way."]),
    "e.g.": ("prose", 11, ["A b. ", "C e.g. Oban d e."]),
    "title": ("prose", 8, ["A b. ", "Ask Dr. Lee about it."]),
    "lower case": ("prose", 6, ["a b c. ", "d e f."]),
    "quotation": ("prose", 7, ['"A b." ', "C d e f."]),
    "Japanese": ("prose", 8, ["一二。", "三四五\n一二三。"]),
    "long sentence": ("prose", 4, ["a b\nc d ", "e f"]),
    "definitions": ("code", 11, ["a = 1\n\n", "def f():\n    b\n\n    c d e\n"]),
    "comment": ("code", 10, ["a b c d e\n", "// f\ng {\n  h\n}\n"]),
    "decorator": ("code", 11, ["a b c d e f\n", "@g(\n  h\n)\ndef i:\n  j\n"]),
    "closer": ("code", 6, ["a do\n  b c\n", "  d e\nend\n"]),
    "long string": ("code", 11, ["a\n", 'b """\nc\n\nd e f\n"""\n']),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("form", "size", "parts"), CASES.values(), ids=CASES)
def test_the_highest_level_that_fits_is_cut(bert, form, size, parts, newline):
    parts = [part.replace("\n", newline) for part in parts]
    assert texts(bert, "".join(parts), size, form) == parts


@pytest.mark.parametrize(
    ("before", "headings"),
    [
        ("# A\n## B\n### C\n## *D* `e` ##\n", ["A", "D e"]),
        ("A\nb\n===\nC\n---\n", ["A b", "C"]),
        ("# A\n~~~\n# b\n~~~\n    # c\n<!--\n# d\n-->\n", ["A"]),
        ("---\n# a\nb: c\n---\n", []),
        ("\ufeff+++\n# a\n+++\n## B\n", ["B"]),
        ("a\n\n---\nB\n---\n", ["B"]),
        ("# A\n> # B\n", ["A"]),
    ],
    ids=["levels", "setext", "code and HTML", "YAML", "TOML", "rule", "quoted"],
)
def test_a_chunk_has_the_headings_that_it_stands_under(bert, before, headings):
    assert bert.chunk(before + "\n" + "x " * 40, 16, format="markdown")[-1].headings == headings


def test_a_byte_order_mark_changes_no_chunk(bert):
    chunks = bert.chunk("\ufeff# A\nb c\n# D\ne f", 7, format="markdown")
    assert [(each.start, each.headings) for each in chunks] == [(0, ["A"]), (11, ["D"])]


def test_a_chunk_with_headings_is_still_four_fields(bert):
    (chunk,) = bert.chunk("# A", 9, format="markdown")
    assert chunk == Chunk("# A", 0, 3, 4)
    assert pickle.loads(pickle.dumps(chunk)).headings == ["A"]
    assert bert.chunk("# A", 9)[0].headings == []


@pytest.mark.parametrize(
    ("form", "text", "expected"),
    [
        ("prose", "A b c d. E f. G h i.", ["A b c d. E f. ", "E f. G h i."]),
        ("code", "a b c d e\nf g h\ni j k\n", ["a b c d e\nf g h\n", "f g h\ni j k\n"]),
        ("prose", "A b. C d. E f g h i j.", ["A b. C d. ", "E f g h i j."]),
        ("markdown", "A b. C d.\n# E\nf g", ["A b. C d.\n", "# E\nf g"]),
    ],
    ids=["sentence", "line", "gives way to a sentence", "not into a section"],
)
def test_where_an_overlap_starts(bert, form, text, expected):
    assert texts(bert, text, 9, form, overlap=4) == expected


@pytest.mark.parametrize("form", [None, *FORMATS])
def test_chunks_are_exact_slices_within_the_budget(bert, gpt2, form):
    rng = random.Random(1)
    pieces = [FENCE, TABLE, "# ", "- ", "> ", "\n", "\r\n", "\n\n", "   ", "word ", "End. ", "。"]
    pieces += ["一二", "é", "👩\u200d👧", "```", "---\n", "<p>", '"""', "[SEP]", "[a]: b", "\0"]
    for _ in range(150):
        tokenizer = rng.choice([bert, gpt2])
        text = "".join(rng.choices(pieces, k=rng.randrange(60)))
        size, overlap = rng.randrange(10, 40), rng.choice([0, 0, 6])
        prefix, mode = rng.choice(["", "passage: "]), rng.choice(["match", "text"])
        done = 0
        for chunk in tokenizer.chunk(text, size, overlap, form, prefix, special_tokens=mode):
            assert chunk.text.encode() == text.encode()[chunk.start : chunk.stop]
            assert chunk.tokens == tokenizer.count(prefix + chunk.text, special_tokens=mode) <= size
            assert chunk.start <= done < chunk.stop
            assert overlap or chunk.start == done
            done = chunk.stop
        assert done == len(text.encode())


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("unit", [">", "- ", "[", "```\na\n\n`", "/* "])
def test_deep_nesting_and_unclosed_blocks_are_no_error(bert, form, unit):
    text = unit * 5000 + "a"
    assert "".join(texts(bert, text, 64, form)) == text


def test_a_list_of_texts_gives_a_list_for_each(bert):
    assert bert.chunk(["a b", ""], 3) == [bert.chunk("a b", 3), []]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_tokens": 9, "format": "html"}, "markdown"),
        ({"max_tokens": 4, "prefix": "passage: "}, "no room beside 4 tokens of the prefix"),
        ({"max_tokens": 9, "format": "code", "special_tokens": "error"}, "index 1"),
        ({}, "max_tokens must be given"),
    ],
)
def test_an_error_names_its_cause(bert, options, message):
    with pytest.raises(TokenizerError, match=message):
        bert.chunk(["a", "b [SEP]"], **options)


def test_truncation_below_the_budget_warns_once(bert):
    tokenizer = bert.replace(truncation={"max_length": 8})
    with warnings.catch_warnings(record=True, action="always") as caught:
        for size in (8, 9, 9):
            tokenizer.chunk("a", size)
    (warning,) = caught
    assert "to 8 tokens, so encode will drop part of a chunk of up to 9" in str(warning.message)
