import json
from collections import Counter

import pytest
import tokenizers

from pytok_port import Tokenizer, TokenizerError, kernels

BLANK = {
    "Bpe": {"type": "BPE", "vocab": {}, "merges": [], "unk_token": "<unk>"},
    "WordPiece": {"type": "WordPiece", "vocab": {}, "unk_token": "<unk>"},
    "WordLevel": {"type": "WordLevel", "vocab": {}},
    "Unigram": {"type": "Unigram", "vocab": [["<unk>", 0.0]]},
}
SHARED = {"vocab_size": 700, "special_tokens": ["<unk>"]}


def blank(kind, pre_tokenizer="Whitespace"):
    return Tokenizer(BLANK[kind], pre_tokenizer={"type": pre_tokenizer})


def train_both(start, kind, lines, options):
    reference = tokenizers.Tokenizer.from_str(start.to_json())
    trainer = getattr(tokenizers.trainers, f"{kind}Trainer")(
        show_progress=False, **SHARED, **options
    )
    reference.train_from_iterator(lines, trainer)
    return start.train(iter(lines), **SHARED, **options), reference


@pytest.mark.parametrize(
    ("kind", "pre_tokenizer", "options"),
    [
        ("Bpe", "Whitespace", {}),
        ("Bpe", "ByteLevel", {"initial_alphabet": ["é", "中"], "min_frequency": 30}),
        ("Bpe", "WhitespaceSplit", {"max_token_length": 4}),
        ("WordLevel", "Whitespace", {"min_frequency": 3}),
    ],
)
def test_the_model_equals_the_reference(prose, kind, pre_tokenizer, options):
    ours, reference = train_both(blank(kind, pre_tokenizer), kind, prose.splitlines(True), options)
    for field in ("model", "added_tokens"):
        assert json.loads(ours.to_json())[field] == json.loads(reference.to_str())[field]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("Bpe", {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}),
        ("Bpe", {"limit_alphabet": 60}),
        ("WordPiece", {}),
        ("Unigram", {"unk_token": "<unk>"}),
    ],
)
def test_held_out_text_compresses_as_in_the_reference(prose, kind, options):
    lines = prose.splitlines(True)
    ours, reference = train_both(blank(kind), kind, lines[::2], options)
    held_out = "".join(lines[1::2])
    assert ours.get_vocab_size() == reference.get_vocab_size() == 700
    assert ours.count(held_out) == pytest.approx(len(reference.encode(held_out)), rel=0.01)
    saved = tokenizers.Tokenizer.from_str(ours.to_json())
    assert saved.encode(held_out[:3000]).ids == ours.encode(held_out[:3000]).ids


@pytest.mark.parametrize("kind", BLANK)
def test_the_result_depends_on_neither_order_nor_path(prose, kind, monkeypatch):
    lines = prose[:20_000].splitlines()
    first = blank(kind).train(lines, vocab_size=300).to_json()
    monkeypatch.setattr(kernels, "ENABLED", False)
    assert blank(kind).train(reversed(lines), vocab_size=300).to_json() == first


def test_a_bom_and_crlf_do_not_enter_the_vocabulary(tmp_path):
    (clean := tmp_path / "clean").write_bytes(b"one two\ntwo\n")
    (windows := tmp_path / "windows").write_bytes(b"\xef\xbb\xbfone two\r\ntwo\r\n")
    start = blank("Bpe", "ByteLevel")
    assert start.train_from_files([windows]).to_json() == start.train_from_files([clean]).to_json()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"a\nb\xe9\n", "line 2 is not"),
        ("a".encode("utf-16"), ".*UTF-16"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (path := tmp_path / "corpus.txt").write_bytes(content)
    with pytest.raises(TokenizerError, match=f"corpus.txt: {message}"):
        blank("Bpe").train_from_files([path])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"vocab_size": 2}, "too small"), ({"min_frequency": 2}, "no option 'min_frequency'")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(TokenizerError, match=message):
        blank("Unigram").train(["abc"], **options)


def test_progress_is_reported_and_nothing_is_drawn_off_a_terminal(prose, capfd):
    reports = []
    blank("Bpe").train([prose], vocab_size=600, progress=lambda *report: reports.append(report))
    assert Counter(stage for stage, _, _ in reports).keys() == {"count", "merge"}
    assert reports[-1] == ("merge", 600, 600)
    assert capfd.readouterr() == ("", "")
