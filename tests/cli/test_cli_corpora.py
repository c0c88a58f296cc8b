import gzip
import json
import sys

import pytest

from pytok_port import Tokenizer
from pytok_port.cli import main, progress, reading, streamed_ids

TEXT = "The férry leaves at dawn,\r\nand calls at  中文 islands 🌿 on the way. " * 12
FIELDS = "ids tokens offsets type_ids attention_mask special_tokens_mask word_ids"
VOCAB = ["[UNK]", "[CLS]", "[SEP]", "The", "at", "is", "##land", "##s", "the", "way", ".", "a"]
WORDS = Tokenizer(
    {"type": "WordPiece", "vocab": {token: n for n, token in enumerate(VOCAB)}},
    pre_tokenizer={"type": "BertPreTokenizer"},
    post_processor={"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
)


@pytest.fixture
def pytok(monkeypatch, capfd, tmp_path):
    """Runs in a folder with words.json, and in blocks so small that any text is streamed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reading, "BLOCK_BYTES", 61)
    monkeypatch.setattr(streamed_ids, "BLOCK_BYTES", 64)
    monkeypatch.setattr(streamed_ids, "_IDS_WORTH_A_TABLE", 20)
    WORDS.save("words.json")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pytok", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capfd.readouterr()
        return out, err + str(stopped.value.code or "")

    return run


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"truncation": {"max_length": 40}},
        {"truncation": {"max_length": 40, "direction": "Left"}},
        {"truncation": {"max_length": 999}, "padding": {"strategy": {"Fixed": 999}, "pad_id": 77}},
        {"padding": {"pad_to_multiple_of": 64, "direction": "Left"}},
        {"padding": {"pad_to_multiple_of": 64}},
    ],
)
def test_streamed_results_are_those_of_the_whole_text(pytok, tmp_path, settings):
    (tokenizer := WORDS.replace(**settings)).save("t.json")
    (tmp_path / "a").write_bytes(gzip.compress(TEXT.encode("utf-8-sig")))
    expected = tokenizer.encode(TEXT)
    assert pytok("count", "t.json", "a") == (f"{tokenizer.count(TEXT)}\n", "")
    printed, warning = pytok("encode", "t.json", "a")
    assert printed == " ".join(map(str, expected.ids)) + "\n"
    assert "were dropped" in warning if expected.overflowing else warning == ""
    fields = {name: getattr(expected, name) for name in FIELDS.split()}
    assert pytok("encode", "t.json", "a", "--json")[0] == json.dumps(fields) + "\n"
    (facts,) = json.loads(pytok("stats", "t.json", "-c", "a", "--json")[0])
    assert facts["tokens"] == tokenizer.count(TEXT, add_special_tokens=False)


def test_a_folder_is_walked_and_what_is_skipped_is_named(pytok, tmp_path):
    (tmp_path / "d/sub").mkdir(parents=True)
    for name, data in {"b": b"a", "sub/a": b"a a", ".env": b"a", "x.png": b"\x89PNG"}.items():
        (tmp_path / "d" / name).write_bytes(data)
    (tmp_path / "d/loop").symlink_to(".")
    out, err = pytok("count", "words.json", "d")
    assert out == "3\td/b\n4\td/sub/a\n7\ttotal\n"
    assert err.splitlines() == [
        "pytok: skipped d/.env: it is hidden",
        "pytok: skipped d/loop: it is a link to a folder",
        "pytok: skipped d/x.png: it is not UTF-8 text",
    ]


def test_each_line_of_json_is_a_document(pytok, tmp_path):
    (tmp_path / "a").write_bytes(b'\xef\xbb\xbf{"t": "a"}\r\n\r\n{"t": "the\\nway"}')
    given = "a", "--field", "t"
    assert pytok("encode", "words.json", *given) == ("1 11 2\n1 8 9 2\n", "")
    assert pytok("count", "words.json", *given) == ("7\n", "")
    assert '{"file": "a", "line": 3, "ids"' in pytok("encode", "words.json", "--json", *given)[0]
    pytok("train", *given, "--model", "wordlevel", "-o", "out.json")
    assert set(Tokenizer.from_file("out.json").get_vocab()) == {"<unk>", "a", "the", "way"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"t": ', ": not valid JSON at column 6"),
        (b'{"u": "a"}', ": no field 't' among ['u']"),
        (b'{"t": null}', ": expected text in the field 't', got null"),
        (b"[]", ": expected a JSON object"),
        (b'{"t": "\\ud800"}', ": "),
        (b"\xff", " is not valid UTF-8"),
    ],
)
def test_a_bad_line_is_named(pytok, tmp_path, line, message):
    (tmp_path / "a").write_bytes(b'{"t": "a"}\n' + line)
    assert pytok("count", "words.json", "a", "--field", "t")[1].startswith(
        f"pytok: a: line 2{message}"
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a\n" * 99 + b"\xff", "line 100 is not valid UTF-8"),
        (b"a \xc3", "cut off in the middle of a character"),
        ("a b".encode("utf-16"), "UTF-16"),
        (gzip.compress(b"a b", mtime=0)[:-6], "gzip file is damaged"),
    ],
)
def test_a_bad_file_is_refused(pytok, tmp_path, data, message):
    (tmp_path / "a").write_bytes(data)
    assert message in pytok("count", "words.json", "a")[1]


def test_progress_is_drawn_on_a_terminal(pytok, tmp_path, monkeypatch):
    (tmp_path / "a").write_text("a " * 61)
    monkeypatch.setattr(progress, "_MEGABYTE", 1)
    assert pytok("count", "words.json", "a") == ("63\n", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert pytok("count", "words.json", "a")[1].startswith("\rRead 61 MB of 122 (50%)")


def test_show_marks_unknown_tokens(pytok):
    assert pytok("show", "words.json", "-t", "a 🌿")[0] == "a| 🌿<unknown>|\n"


def test_chunk_says_where_each_chunk_is_from(pytok, tmp_path):
    (tmp_path / "a").write_text('\n{"t": "The way. The a."}')
    out, _ = pytok("chunk", "words.json", "a", "--field", "t", "--max-tokens", "5")
    same = {"file": "a", "line": 2, "tokens": 5, "headings": []}
    assert list(map(json.loads, out.splitlines())) == [
        same | {"text": "The way. ", "start": 0, "stop": 9},
        same | {"text": "The a.", "start": 9, "stop": 15},
    ]
    assert "give --max-tokens" in pytok("chunk", "words.json", "a")[1]


def test_chunk_names_the_flag_that_avoids_truncation(pytok):
    WORDS.replace(truncation={"max_length": 4}).save("t.json")
    chunk = ["chunk", "t.json", "--text", "The way. The a.", "--max-tokens"]
    out, err = pytok(*chunk, "5")
    assert [json.loads(line)["tokens"] for line in out.splitlines()] == [5, 5]
    (warning,) = err.splitlines()
    assert "give --max-tokens 4" in warning
    assert pytok(*chunk, "4")[1] == ""


def test_json_lines_without_a_field_get_a_warning(pytok, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"t": "a"}')
    assert "give --field" in pytok("count", "words.json", "a.jsonl")[1]


def test_chunk_takes_each_files_format_from_its_extension(pytok, tmp_path, monkeypatch):
    (tmp_path / "d").mkdir()
    for name in ("a.MD", "b.txt", "c.ex.gz", "d.csv"):
        (tmp_path / "d" / name).write_text("a")
    calls = []
    monkeypatch.setattr(Tokenizer, "chunk", lambda *given, **_: calls.append(given[2:]) or [])
    pytok("chunk", "words.json", "d", "--max-tokens", "9", "--overlap", "2", "--prefix", "p")
    assert calls == [(9, 2, form, "p") for form in ("markdown", "prose", "code", None)]
