"""`from_pretrained` against a Hub of our own on loopback."""

import json

import pytest
from huggingface_hub import constants
from support.hub import answering, commit

from pytok_port import LimitError, Limits, Tokenizer, TokenizerError


def file(token_id):
    return json.dumps({"model": {"type": "WordLevel", "vocab": {"a": token_id}}}).encode()


def described(body):
    return {"etag": commit(body), "x-repo-commit": commit(body), "content-length": len(body)}


def serving(body):
    return lambda request: request.answer(200, described(body), body)


def stalling(request):
    request.answer(200, described(file(9)), b"{")
    if request.command == "GET":
        request.server.over.wait()


def load(**options):
    return Tokenizer.from_pretrained("me/mine", **options).token_to_id("a")


@pytest.mark.parametrize(
    "fault",
    [
        answering(503, {"retry-after": "3600"}),
        answering(403),
        answering(404),
        answering(200, body=b"<html>Sign in"),
        serving(b"<html>Sign in"),
        stalling,
        lambda request: request.server.over.wait(),
        lambda _request: None,
    ],
)
def test_any_failure_of_the_network_gives_the_cached_copy_each_time(hub, fault, caplog):
    hub.respond = serving(file(1))
    assert load() == 1
    hub.respond = fault
    assert [load(timeout=0.3), load(timeout=0.3)] == [1, 1]
    assert "using the cached" in caplog.text


def test_a_changed_file_becomes_the_cached_copy(hub, monkeypatch):
    for token_id in (1, 2):
        hub.respond = serving(file(token_id))
        assert load() == token_id
    hub.requests.clear()
    assert load(revision=commit(file(1))) == 1
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert load() == 2
    with pytest.raises(TokenizerError, match="HF_HUB_OFFLINE"):
        load(revision="other")
    assert hub.requests == []


def test_a_damaged_copy_is_replaced(hub, tmp_path):
    hub.respond = serving(file(1))
    load()
    next(tmp_path.glob("*/snapshots/*/tokenizer.json")).write_bytes(b"{")
    assert load() == 1


def test_the_timeout_ends_a_download(hub):
    hub.respond = stalling
    with pytest.raises(TokenizerError, match=r"longer than 0\.2 s"):
        load(timeout=0.2)


def test_a_429_and_a_cut_download_are_retried(hub, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _seconds: None)
    faults = [answering(200, described(file(1)), b"{"), answering(429)]

    def respond(request):
        (faults.pop() if request.command == "GET" and faults else serving(file(1)))(request)

    hub.respond = respond
    assert load() == 1
    assert hub.requests.count("GET") == 3


@pytest.mark.parametrize(
    ("status", "code", "words"),
    [
        (404, "RevisionNotFound", "no revision 'main'"),
        (404, "EntryNotFound", "no such file"),
        (401, "RepoNotFound", "check its spelling"),
        (401, "GatedRepo", "is gated"),
        (403, "", "403"),
    ],
)
def test_causes_are_told_apart(hub, status, code, words):
    hub.respond = answering(status, {"x-error-code": code})
    with pytest.raises(TokenizerError, match=words):
        load()


def test_a_file_that_is_too_large_is_not_downloaded(hub):
    hub.respond = serving(file(1))
    with pytest.raises(LimitError, match="max_file_bytes"):
        load(limits=Limits(max_file_bytes=10))
    assert "GET" not in hub.requests


def test_a_download_that_outgrows_its_stated_size_is_stopped(hub):
    def oversized(request):
        if request.command == "HEAD":
            request.answer(200, described(file(1)))
            return
        request.answer(200, {})
        for _ in range(1000):
            request.wfile.write(bytes(100_000))

    hub.respond = oversized
    with pytest.raises(LimitError, match="max_file_bytes"):
        load(limits=Limits(max_file_bytes=1000))


def test_a_cache_that_cannot_be_made_names_the_remedy(hub, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "file/hub"))
    hub.respond = serving(file(1))
    with pytest.raises(TokenizerError, match="set HF_HOME"):
        load()
