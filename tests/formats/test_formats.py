"""Each file format, also as people save it."""

import json

import pytest
from support.text_files import WAYS_TO_SAVE, write

from pytok_port import Tokenizer, TokenizerError, model_from_files

VOCAB = {"a": 0, "#": 1, "é": 2, "#a": 3, "aé": 4}
MERGES = "# a\na é\n"
ODD_TEXT = "  Héllo\t世界 ﬁne e\u0301 </s> 12345 🌿 \r\n\n  x's  "


def read_bpe(folder, vocab, merges):
    paths = write(folder, "vocab.json", vocab), write(folder, "merges.txt", merges)
    return model_from_files({"type": "BPE"}, *paths)


@pytest.mark.parametrize("save", WAYS_TO_SAVE.values(), ids=WAYS_TO_SAVE)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, save):
    model = read_bpe(
        tmp_path, save(json.dumps(VOCAB, indent=2)), save("#version: 0.2\n\n" + MERGES)
    )
    assert model == {"type": "BPE", "vocab": VOCAB, "merges": [["#", "a"], ["a", "é"]]}
    pieces = model_from_files({"type": "WordPiece"}, write(tmp_path, "v.txt", save("[UNK]\né\n")))
    assert pieces["vocab"] == {"[UNK]": 0, "é": 1}
    path = write(tmp_path, "t.json", save(Tokenizer(model).to_json(pretty=True)))
    assert Tokenizer.from_file(path).encode("#aaé").ids == [3, 4]


@pytest.mark.parametrize(
    ("vocab", "merges", "message"),
    [
        (json.dumps(VOCAB), "# a\na é a\n", "merges.txt: line 2: expected two tokens"),
        (json.dumps(VOCAB), "a z\n", "merges.txt: line 1: the vocabulary lacks 'z' and 'az'"),
        (MERGES, json.dumps(VOCAB), "vocab.json: .* swapped"),
        ("[1]", MERGES, "a vocabulary is a JSON object"),
    ],
)
def test_bad_model_files_name_the_cause(tmp_path, vocab, merges, message):
    with pytest.raises(TokenizerError, match=message):
        read_bpe(tmp_path, vocab, merges)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", "version https://git-lfs.github.com/spec/v1\noid sha256:0", "Git LFS pointer"),
        ("t.model", "<!DOCTYPE html><html>", "web page"),
        ("t.json", '{"tokenizer_class": "Bert"}', "tokenizer_config.json"),
        ("t.json", json.dumps(VOCAB), "this is a vocab.json"),
        ("t.json", '{"model": {}}'.encode("utf-16"), "UTF-16"),
        ("t.json", '{"model": {"vocab": {"a": 0, "b', "cut off"),
        ("t.json", "", "empty"),
        ("t.model", b"\x0a\x20abc", "cut off"),
        ("gpt2.tiktoken", "YQ== 0\nYg", "line 2: .* cut off"),
    ],
)
def test_the_wrong_file_is_named_for_what_it_is(tmp_path, name, content, message):
    with pytest.raises(TokenizerError, match=f"{name}: .*{message}"):
        Tokenizer.from_file(write(tmp_path, name, content))


def test_a_saved_model_reads_back(gpt2, tmp_path):
    model = model_from_files({"type": "BPE"}, *gpt2.save_model(tmp_path, prefix="my"))
    assert len(model["merges"]) == 50_000
    assert model["merges"] == gpt2.definition("model")["merges"]
