"""The kinds and details of errors, as Python callers and the protocol's clients get them."""

import json
import pickle
import urllib.error

import msgpack
import pytest
from support.sessions import Client

from pytok_port import Limits, Tokenizer, TokenizerError
from pytok_port.errors import IncompleteError
from pytok_port.port import failures
from pytok_port.port.protocol import Session
from pytok_port.sources import openai, web

DOCUMENT = {
    "model": {"type": "WordLevel", "vocab": {"<unk>": 0, "a": 1, "b": 2, "<s>": 3}},
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "post_processor": {"type": "BertProcessing", "cls": ["<s>", 3], "sep": ["<s>", 3]},
}
STRICT = {"special_tokens": "error"}
FOUND = {"token": "<s>", "position": 2}


@pytest.fixture
def tokenizer(tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(DOCUMENT))
    loaded = Tokenizer.load(path, limits=Limits(max_text_bytes=20, max_padded_length=16))
    return loaded.add_tokens(["<s>"], special=True)


def failure(call, *arguments, expected=TokenizerError, **options):
    """The kind and the details of the call's error, which a pickle must keep."""
    with pytest.raises(expected) as caught:
        call(*arguments, **options)
    error, copy = caught.value, pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.details) == (type(error), str(error), error.details)
    return error.kind, error.details


def test_bad_text_has_its_position_and_in_a_batch_its_index(tokenizer):
    for bad in (b"a \xff", "a \ud800"):
        alone, second = {"position": 2}, {"position": 2, "index": 1}
        assert failure(tokenizer.encode, bad) == ("invalid_input", alone)
        assert failure(tokenizer.count, bad) == ("invalid_input", alone)
        assert failure(tokenizer.truncate, bad, max_tokens=9) == ("invalid_input", alone)
        assert failure(tokenizer.chunk, bad, 9) == ("invalid_input", alone)
        assert failure(tokenizer.encode_batch, ["a", bad]) == ("invalid_input", second)
        assert failure(tokenizer.chunk, ["a", bad], 9) == ("invalid_input", second)
        assert failure(tokenizer.encode_words, ["a", bad]) == (
            "invalid_input",
            {**alone, "word": 1},
        )
    assert failure(tokenizer.encode_batch, ["a", "b", 7]) == ("invalid_input", {"index": 2})


def test_a_special_token_has_its_place(tokenizer):
    def place(call, *arguments, **options):
        kind, details = failure(call, *arguments, **STRICT, **options)
        assert kind == "special_token"
        assert FOUND.items() <= details.items()
        return {key: value for key, value in details.items() if key not in FOUND}

    assert place(tokenizer.encode, "a <s>") == {}
    assert place(tokenizer.truncate, "a <s>", max_tokens=9) == {}
    assert place(tokenizer.encode, "a", "a <s>") == {"sequence": 1}
    assert place(tokenizer.encode_batch, ["a", ("a <s>", "a")]) == {"index": 1, "sequence": 0}
    assert place(tokenizer.chunk, ["a", "a <s>"], 9) == {"index": 1}
    assert place(tokenizer.encode_arrays, ["a <s>"], pad_token="b") == {"index": 0}
    assert place(tokenizer.encode_words, ["a", "a <s>"]) == {"word": 1}


def test_a_budget_that_is_too_small_is_too_long(tokenizer, gpt2):
    def too_long(tokens, max_tokens, **more):
        return "too_long", {"tokens": tokens, "max_tokens": max_tokens, **more}

    assert failure(tokenizer.chunk, "a", 2) == too_long(2, 2)
    assert failure(tokenizer.truncate, "a", max_tokens=1) == too_long(2, 1)
    arrays = tokenizer.encode_arrays
    assert failure(arrays, [""], pad_token="b", max_length=1) == too_long(2, 1, index=0)
    assert failure(arrays, ["a b a"], pad_token="b", pad_to=4, max_length=9) == too_long(5, 4)
    assert failure(gpt2.chunk, "a 🛳", 1) == ("too_long", {"max_tokens": 1, "position": 2})


def test_a_limit_has_its_name_the_size_and_the_most_allowed(tokenizer):
    over = {"limit": "max_text_bytes", "value": 21, "max": 20}
    assert failure(tokenizer.encode, "a" * 21) == ("limit", over)
    assert failure(tokenizer.encode_batch, ["a", "a" * 21]) == ("limit", {**over, "index": 1})


def test_a_files_error_keeps_its_details_and_gains_the_path(tmp_path):
    def load(text, **limits):
        (path := tmp_path / "tokenizer.json").write_text(text)
        kind, details = failure(Tokenizer.load, path, limits=Limits(**limits))
        assert details.pop("path") == str(path)
        return kind, details

    assert load('{\n"model" 1}') == ("invalid_input", {"line": 2, "column": 9})
    over = {"limit": "max_token_id", "value": 3, "max": 2}
    assert load(json.dumps(DOCUMENT), max_token_id=2) == ("limit", over)
    split = {"type": "Split", "pattern": {"Regex": "("}, "behavior": "Isolated", "invert": False}
    field = {"field": "pre_tokenizer.pattern.Regex"}
    assert load(json.dumps({**DOCUMENT, "pre_tokenizer": split})) == ("invalid_input", field)


def test_what_is_missing_on_disk_is_not_found(tmp_path):
    assert failure(Tokenizer.load, tmp_path) == ("not_found", {"path": str(tmp_path)})
    path = tmp_path / "missing.json"
    for load in (Tokenizer.load, Tokenizer.from_file):
        assert failure(load, path, expected=FileNotFoundError) == ("not_found", {"path": str(path)})


def test_a_cut_off_files_error_survives_a_pickle():
    error = pickle.loads(pickle.dumps(IncompleteError(9)))
    assert (error.needed, str(error)) == (9, "the file is cut off: it needs at least 9 bytes")


@pytest.mark.parametrize("load", [Tokenizer.load, Tokenizer.from_pretrained])
@pytest.mark.parametrize(
    ("status", "code", "kind", "details"),
    [
        (404, "RepoNotFound", "not_found", {}),
        (404, "RevisionNotFound", "not_found", {"revision": "main"}),
        (403, "GatedRepo", "not_found", {"status": 403}),
        (418, "", "network", {"status": 418}),
    ],
)
def test_the_hubs_refusals(hub, load, status, code, kind, details):
    hub.respond = lambda request: request.answer(
        status, {"x-error-code": code, "content-length": 0}
    )
    assert failure(load, "me/mine") == (kind, {"repo": "me/mine", **details})


def test_a_hub_that_outlasts_the_deadline_is_a_timeout(hub):
    def stall(request):
        hub.over.wait()
        request.answer(404, {"x-error-code": "RevisionNotFound", "content-length": 0})

    hub.respond = stall
    assert failure(Tokenizer.load, "me/mine", timeout=0.1) == ("timeout", {"repo": "me/mine"})


def test_an_openai_encodings_download(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(openai, "_URL", f"http://127.0.0.1:{hub.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    hub.respond = lambda request: request.answer(500, {"content-length": 0})
    assert failure(Tokenizer.load, "gpt-4o") == ("network", {"status": 500})
    hub.respond = lambda _request: hub.over.wait()
    assert failure(Tokenizer.load, "gpt-4o", timeout=0.1) == ("timeout", {})
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT", 0.05)
    assert failure(Tokenizer.load, "gpt-4o") == ("timeout", {})
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert failure(Tokenizer.load, "gpt-4o") == ("not_found", {})


def test_a_connection_that_times_out_is_told_from_one_that_is_refused():
    for reason, kind in [(TimeoutError(), "timeout"), (ConnectionRefusedError(), "network")]:
        assert web.RequestError.of(urllib.error.URLError(reason)).explain("a").kind == kind


def test_only_a_client_that_asks_gets_the_third_element():
    plain, detailed = Client(), Client()
    detailed.session = Session(detailed.frames.append, Limits(), 2**30, error_details=True)
    for request, cause, third in [
        (("normalize", {"type": "NFC"}, b"a\xff"), "invalid", ["invalid_input", {"position": 1}]),
        (("no_such_operation",), "protocol", ["unavailable", {}]),
        (("info", 1), "protocol", ["unavailable", {}]),
    ]:
        status, (told, message) = plain.call(*request)
        assert (status, told) == ("error", cause)
        assert detailed.call(*request) == ("error", [cause, message, third])


def test_any_detail_can_cross_the_pipe(tmp_path):
    error = TokenizerError("no", value=10**30, path=tmp_path, templates=("a",))
    details = {"value": 2**63 - 1, "path": str(tmp_path), "templates": ["a"]}
    packed = msgpack.packb(failures.describe(error, "load", None, []))
    assert msgpack.unpackb(packed) == ["invalid", "no", ["invalid_input", details]]
