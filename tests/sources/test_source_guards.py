"""What reading, writing and downloading a file refuse, one check at a time."""

from pathlib import Path

import pytest
from huggingface_hub import constants
from support.hub import answering

from pytok_port import LimitError, Limits, Tokenizer, TokenizerError
from pytok_port.sources import hub as hub_source
from pytok_port.sources import policy, web
from pytok_port.sources.file import Source, write_atomically
from pytok_port.sources.hub.remote import Remote


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (b" <html>", "web page"),
        ("a\nb".encode("utf-16-le"), "UTF-16"),
    ],
)
def test_a_text_file_that_is_something_else_is_not_read_as_lines(data, message):
    with pytest.raises(TokenizerError, match=message):
        list(Source(data).lines())


def test_a_device_is_read_only_up_to_max_file_bytes():
    with pytest.raises(LimitError, match="max_file_bytes"):
        Tokenizer.from_file("/dev/zero", limits=Limits(max_file_bytes=1000))


def test_a_high_max_file_bytes_takes_no_memory_for_a_device():
    assert Source.read("/dev/null", Limits(max_file_bytes=2**50)).data == b""


def test_a_file_over_max_file_bytes_is_refused_by_its_size_and_not_read(tmp_path, monkeypatch):
    (path := tmp_path / "file").write_bytes(bytes(1000))
    assert len(Source.read(path, Limits(max_file_bytes=1000)).data) == 1000
    monkeypatch.setattr(Path, "open", None)
    with pytest.raises(LimitError, match="max_file_bytes"):
        Source.read(path, Limits(max_file_bytes=999))


def test_a_write_that_fails_leaves_no_draft(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(IsADirectoryError):
        write_atomically(tmp_path / "taken", "text")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_what_cannot_be_asked_of_the_hub_is_refused_with_no_request(hub, monkeypatch):
    hub.respond = answering(403)
    with pytest.raises(TokenizerError, match="repo_id"):
        Tokenizer.load("me/a--b")
    with pytest.raises(TokenizerError, match="needs a filename or a tiktoken_encoding"):
        Tokenizer.load("me/mine", format="tiktoken")
    monkeypatch.setattr(hub_source, "find_spec", lambda _name: None)
    with pytest.raises(TokenizerError, match="pip install huggingface_hub"):
        Tokenizer.load("me/mine")
    assert hub.requests == []


def test_a_damaged_copy_is_named_as_such_when_offline():
    def damaged():
        raise TokenizerError("the file is cut off")

    with pytest.raises(TokenizerError, match="cut off"):
        policy.load("model", damaged, pytest.fail, pinned=False, offline=True, timeout=None)


def test_a_download_ends_itself_once_nobody_waits_for_it(hub):
    hub.respond = answering(200, body=b"data")
    assert web.Requests(60, pytest.fail).get(constants.ENDPOINT, {}, 3) == (None, b"dat")
    with pytest.raises(TokenizerError, match="took longer than 0 s"):
        web.Requests(0, pytest.fail).get(constants.ENDPOINT, {}, 3)
    bar = Remote("me/mine", "main", Limits(), 0)._guarding_bar("file")
    with pytest.raises(TokenizerError, match="took longer than 0 s"):
        bar(disable=True).update(1)


def test_a_202_is_no_file_without_the_hubs_library_either(hub, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(web, "find_spec", lambda _name: None)
    hub.respond = answering(202, body=b"Wait")
    with pytest.raises(web.RequestError) as refusal:
        web.Requests(60, pytest.fail).get(constants.ENDPOINT, {}, 10)
    assert refusal.value.cause == 202


@pytest.mark.parametrize(
    "ask",
    [lambda remote, _: remote.describe("a"), lambda remote, known: remote.download("a", known)],
)
def test_a_202_is_refused_in_a_new_session_of_the_hubs_library(hub, monkeypatch, ask):
    headers = {"etag": "no-hash", "x-repo-commit": "c" * 40, "content-length": 4}
    hub.respond = answering(200, headers, b"data")
    remote = Remote("me/mine", "main", Limits(), 60)
    metadata = remote.describe("a")
    monkeypatch.setitem(web.watched_client().event_hooks, "response", [])
    hub.respond = answering(202, headers, b"Wait")
    with pytest.raises(TokenizerError, match="status 202"):
        ask(remote, metadata)
