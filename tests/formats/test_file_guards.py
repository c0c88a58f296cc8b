"""What the readers of each format refuse, and the nearest file that they take."""

import base64
import json

import pytest
from support.folders import CONFIG, SMALL, read
from support.gguf_files import byte_level, gguf
from support.small_models import LETTERS
from support.text_files import write

from pytok_port import LimitError, Tokenizer, TokenizerError, model_from_files
from pytok_port.formats.folder.config_file import ConfigFile
from pytok_port.sources.file import Source

VOCAB = '{"a": 0, "b": 1, "ab": 2}'
RANKS = [b"%b %d\n" % (base64.b64encode(bytes([byte])), byte) for byte in range(256)]


@pytest.mark.parametrize(
    ("kind", "contents", "message"),
    [
        ("WordLevel", [json.dumps(LETTERS)], "a tokenizer.json, not a vocabulary"),
        ("WordLevel", ['{"tokenizer_class": "Bert"}'], "tokenizer_config.json, not a vocabulary"),
        ("WordLevel", ['{"model_max_length": 512}'], "tokenizer_config.json, not a vocabulary"),
        ("WordPiece", [VOCAB], "this is JSON, where one token on each line"),
        ("WordPiece", ["\n \n"], "the file is empty"),
        ("BPE", [VOCAB, VOCAB], "this is JSON, where merges were expected"),
        ("BPE", [VOCAB, "a b\nab\n"], "line 2: expected two tokens, got 'ab'"),
        ("BPE", [VOCAB], "expected BPE with two files"),
    ],
)
def test_a_models_file_of_another_kind_is_named(tmp_path, kind, contents, message):
    paths = [write(tmp_path, str(number), content) for number, content in enumerate(contents)]
    with pytest.raises(TokenizerError, match=message):
        model_from_files({"type": kind}, *paths)


def test_a_tokenizer_json_of_another_version_is_refused():
    assert Tokenizer.from_buffer(json.dumps(LETTERS | {"version": "1.0"})).token_to_id("a") == 1
    with pytest.raises(TokenizerError, match="version: expected"):
        Tokenizer.from_buffer(json.dumps(LETTERS | {"version": "2.0"}))


def test_a_field_that_nothing_reads_is_held_to_max_json_depth_too():
    def load(depth):
        notes = json.loads("[" * depth + "]" * depth)
        return Tokenizer.from_buffer(json.dumps(LETTERS | {"notes": notes}))

    assert load(60).token_to_id("a") == 1
    with pytest.raises(LimitError, match="max_json_depth"):
        load(70)


@pytest.mark.parametrize(
    ("lines", "message"),
    [(RANKS[:-1], "byte 255 has no token"), ([*RANKS, b"YWI= 25"], "line 257: rank 25 again")],
)
def test_a_file_of_ranks_that_is_cut_off_is_refused(lines, message):
    options = {"format": "tiktoken", "tiktoken_pattern": "."}
    assert Tokenizer.from_buffer(b"".join(RANKS), **options).encode("a").ids == [97]
    with pytest.raises(TokenizerError, match=message):
        Tokenizer.from_buffer(b"".join(lines), **options)


@pytest.mark.parametrize(
    ("data", "message"), [(b"<html>" * 9, "web page"), (b"GGML" + bytes(40), "not a GGUF file")]
)
def test_what_is_given_as_gguf_and_is_not_is_named(data, message):
    with pytest.raises(TokenizerError, match=message):
        Tokenizer.from_buffer(data, format="gguf")


def test_a_gguf_files_special_id_counts_only_if_a_token_has_it():
    def padding_token(token_id):
        data = gguf(byte_level() | {"padding_token_id": token_id})
        return Tokenizer.from_buffer(data).config["special_tokens"].get("pad")

    assert [padding_token(token_id) for token_id in (-1, 259, 260)] == [None, ("Ġhi", 259), None]


@pytest.mark.parametrize("options", [{"format": "tiktoken"}, {"tiktoken_pattern": "."}])
def test_options_for_one_file_are_refused_for_a_folder(tmp_path, options):
    write(tmp_path, "tokenizer.json", json.dumps(LETTERS))
    with pytest.raises(TokenizerError, match="is a folder"):
        Tokenizer.load(tmp_path, **options)


@pytest.mark.parametrize(
    ("stated", "length"), [(0, None), (1, 1), (2**32 - 1, 2**32 - 1), (2**32, None)]
)
def test_a_configs_length_is_a_limit_only_if_it_is_positive_and_fits_32_bits(stated, length):
    assert ConfigFile(Source(b'{"length": %d}' % stated)).length("length") == length


def test_an_unknown_format_is_refused():
    with pytest.raises(TokenizerError, match="unsupported tokenizer format 'json'"):
        Tokenizer.from_buffer(json.dumps(LETTERS), format="json")


def test_a_chat_template_of_another_type_is_refused():
    with pytest.raises(TokenizerError, match="chat_template: expected a string, or a list"):
        read(SMALL | {CONFIG: {"chat_template": 7}})


@pytest.mark.parametrize("token", [" ", "\r", "\n"])
def test_merges_that_a_line_cannot_hold_are_not_written(tmp_path, token):
    vocab = {"a": 0, token: 1, f"a{token}": 2}
    tokenizer = Tokenizer({"type": "BPE", "vocab": vocab, "merges": [["a", token]]})
    with pytest.raises(TokenizerError, match=r"merges\.txt"):
        tokenizer.save_model(tmp_path)
    assert list(tmp_path.iterdir()) == []
