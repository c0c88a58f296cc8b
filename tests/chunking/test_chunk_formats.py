"""Chunks that follow the structure of Markdown, prose and code."""

import pickle
import random
import warnings

import pytest

from pytok_port import Chunk, LimitError, Limits, TokenizerError
from pytok_port.chunking.markdown import bounds
from pytok_port.limits import DEFAULT_LIMITS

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
    pieces += ["$$", "$$\n", "{#a}", "É. ", "!"]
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


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "headings"),
    [
        ("---\n\ntitle: Oban\n---\n", []),
        ("---\n\n# draft\ntags:\n- a\nlast seen: b\n\nog:title: |\n  C\n---\n", []),
        ("---\n\nThe sea\n---\n", ["The sea"]),
        ("---\n\n# Oban\n\nNote: late.\n\n---\n", ["Oban"]),
        ("---\n\nNote: late.\n\n# Oban\nA port.\n\n---\n", ["Oban"]),
        ("---\nA port.\n\n# Oban\n\n---\n", ["Oban"]),
        ("---\n# Oban\n\nA port.\n\n---\n", ["Oban"]),
        ("---\n---\n# Oban\n\nA port.\n\n---\n", ["Oban"]),
        ("+++\n+++\n# Oban\n\n+++\n", ["Oban"]),
        ("# Tides\n\n$$\nh\n=\na + b\n$$\n", ["Tides"]),
        ("# Tides\nSo\n$$\n# a\n\n```\n<!--\n$$ (1)\n## B\n", ["Tides", "B"]),
        ("# Tides\n\n$$ h\n-\nb $$\n---\n", ["Tides"]),
        ("# Tides\nSo $$\nh\n=\n$$\n\n## B\n\n$$\nh\n$$\n", ["Tides", "B"]),
        ("```\n$$\n```\n# A\n<!--\n$$\n-->\n## B\n$$\nh\n$$\n", ["A", "B"]),
        ("$$ is its id.\n\n# A\nUse `$$`:\n$$\nh\n=\n$$\n", ["A"]),
        ("$$\n\n# A\n", ["A"]),
        ("# Tides\n\n$$\nh\n=\n$$ where h is high.\n", ["Tides"]),
        ("# Ferry {#boats}\n", ["Ferry"]),
        ('# *A* ## {#a .b c="d e"}\nB {: .c}\n---\n### C{#c}\n#### D {-}\n', ["A", "B", "C", "D"]),
        (
            "# GET /boats/{id}\n## /b{.format}\n### {a=b}\n",
            ["GET /boats/{id}", "/b{.format}", "{a=b}"],
        ),
        ("# `a {#b}`\n## c \\{#d}\n### {#e} f\n", ["a {#b}", "c {#d}", "{#e} f"]),
    ],
)
def test_front_matter_formulas_and_attributes_are_no_headings(bert, before, headings, newline):
    text = (before + "\n" + "x " * 40).replace("\n", newline)
    assert bert.chunk(text, 16, format="markdown")[-1].headings == headings


@pytest.mark.parametrize(
    "parts",
    [
        ["a b c\n\n", "$$\nh\n\n- a. B\n$$\n"],
        ["a b c\n", "$$\nh\n\n# a. B\n$$\n"],
        ["- a b\n", "- $$\n  h\n\n  - a\n  $$\n"],
        ["> a b\n", "> $$\n> h\n> =\n> $$\n"],
    ],
)
def test_a_formula_stays_whole_if_it_fits(bert, parts):
    size = bert.count(parts[1], add_special_tokens=False)
    assert texts(bert, "".join(parts), size, "markdown") == parts


def test_a_long_formula_is_cut_at_its_lines(bert):
    parts = ["$$\na b c\n", "d e f\n$$\n"]
    assert texts(bert, "".join(parts), 7, "markdown") == parts


def test_markdown_may_have_a_mark_for_each_eight_bytes_of_the_limit(bert):
    most = DEFAULT_LIMITS.max_text_bytes // 8
    bounds.check(b"\n" * most, Limits(max_text_bytes=1))
    bounds.check(b"\n" * (most + 1), Limits(max_text_bytes=8 * most + 8))
    with pytest.raises(LimitError, match=f"{most} line ends.*max_text_bytes") as caught:
        bert.chunk("a\n" * (most + 1), 512, format="markdown")
    assert caught.value.details["limit"] == "max_text_bytes"


@pytest.mark.parametrize(("unit", "most"), [("a\n\n", 101), ("Go. ", 101), (">", 100)])
def test_markdown_may_have_a_bounded_number_of_units(bert, monkeypatch, unit, most):
    monkeypatch.setattr(bounds, "_TEXT_BYTES_PER_UNIT", DEFAULT_LIMITS.max_text_bytes // 100)
    assert bert.chunk(unit * most, 512, format="markdown")
    with pytest.raises(LimitError, match=r"more than 100 blocks.*max_text_bytes"):
        bert.chunk(unit * (most + 1), 512, format="markdown")


def test_the_cells_that_fill_short_rows_count_as_marks(bert):
    table = "a|" * 500 + "\n" + "-|" * 500 + "\n" + "a\n" * 500 + "\n"
    bounds.check(table.encode() * 33, DEFAULT_LIMITS)
    with pytest.raises(LimitError, match="table cells"):
        bert.chunk(table * 34, 512, format="markdown")


def test_a_chunk_keeps_its_headings_when_it_is_changed_or_becomes_a_dict(bert):
    (chunk,) = bert.chunk("# A", 9, format="markdown")
    changed = chunk._replace(text="b")._replace(tokens=1)
    assert (tuple(changed), changed.headings) == (("b", 0, 3, 1), ["A"])
    assert chunk._replace(headings=["B"]).headings == ["B"]
    fields = {"text": "# A", "start": 0, "stop": 3, "tokens": 4}
    assert chunk._asdict() == fields | {"headings": ["A"]}
    assert Chunk(**chunk._asdict()).headings == ["A"]
    assert bert.chunk("a", 9, format="markdown")[0]._asdict()["headings"] == []
    assert bert.chunk("# A", 9)[0]._asdict() == fields
