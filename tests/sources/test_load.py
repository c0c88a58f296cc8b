"""`Tokenizer.load`, its config and saving it. The Hub and OpenAI are a server on loopback."""

import base64
import json
import os
import pickle
import time
from pathlib import Path

import pytest
from huggingface_hub import constants, hf_hub_download
from support.hub import answering, commit
from support.small_models import LETTERS, gguf

from pytok_port import Tokenizer, TokenizerError
from pytok_port.cli import inputs

pytestmark = pytest.mark.usefixtures("no_other_host")

EMPTY = {"special_tokens": {}, "max_length": None, "chat_templates": []}


@pytest.fixture
def no_other_host(hub, tmp_path, monkeypatch):
    hub.respond = answering(403)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def files(eos="b"):
    config = {"eos_token": eos, "pad_token": "<pad>", "model_max_length": 8}
    return {
        "tokenizer.json": json.dumps(LETTERS).encode(),
        "tokenizer_config.json": json.dumps(config).encode(),
        "chat_template.jinja": b"one",
        "additional_chat_templates/tool_use.jinja": b"two",
    }


@pytest.fixture
def folder(tmp_path):
    for name, data in files().items():
        (tmp_path / "model" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "model" / name).write_bytes(data)
    return tmp_path / "model"


def repo(*versions, listing=True):
    """The branch moves to the next version after each time that it is named."""
    commits = {commit(repr(version).encode()): version for version in versions}
    branch = list(commits)

    def respond(request):
        _, found, place = request.path.partition("/resolve/")
        if not (found or listing):
            return request.answer(404, {})
        sha, _, name = place.partition("/")
        if sha not in commits:
            sha = branch.pop(0) if len(branch) > 1 else branch[0]
        names = [{"rfilename": each} for each in commits[sha]]
        listed = json.dumps({"id": "me/mine", "sha": sha, "siblings": names}).encode()
        if (body := commits[sha].get(name) if found else listed) is None:
            return request.answer(404, {"x-error-code": "EntryNotFound"})
        headers = {"x-repo-commit": sha, "etag": commit(body), "content-length": len(body)}
        return request.answer(200, headers, body)

    return respond


def eos(source="me/mine", **options):
    return Tokenizer.load(source, **options).config["special_tokens"]["eos"]


def test_a_folder_brings_its_config_and_stored_truncation_is_off(folder):
    tokenizer = Tokenizer.load(folder)
    assert tokenizer.encode("a b <pad>").ids == [1, 2, 3]
    assert tokenizer.config == {
        "special_tokens": {"eos": ("b", 2), "pad": ("<pad>", 3)},
        "max_length": 8,
        "chat_templates": ["default", "tool_use"],
    }
    assert eos(folder.parent, subfolder="model") == ("b", 2)
    lone = Tokenizer.load(folder, filename="tokenizer.json")
    assert (lone.encode("a b").ids, lone.config) == ([1, 2], EMPTY)


def test_the_command_line_keeps_stored_truncation(folder, hub):
    hub.respond = repo(files())
    for source in (str(folder), str(folder / "tokenizer.json"), "me/mine"):
        assert inputs.load(source).encode("a b").ids == [1]
        assert "truncation on" in repr(inputs.load(source))


def test_the_config_follows_every_change(folder):
    tokenizer = Tokenizer.load(folder)
    for changed in (
        tokenizer.add_tokens(["c"]),
        tokenizer.replace(model={"type": "WordLevel", "vocab": {"b": 0, "x": 2, "y": 3}}),
        tokenizer.train(["x y z w"]),
        pickle.loads(pickle.dumps(tokenizer)),
    ):
        assert changed.config["special_tokens"]["eos"] == ("b", changed.token_to_id("b"))


def test_a_saved_folder_loads_the_same_and_a_later_save_clears_it(folder, tmp_path):
    tokenizer, target = Tokenizer.load(folder), tmp_path / "new" / "saved"
    tokenizer.save_folder(target)
    assert Tokenizer.load(target).config == tokenizer.config
    Tokenizer(LETTERS["model"]).save_folder(target)
    assert Tokenizer.load(target).config == EMPTY


def test_saving_replaces_a_link_and_not_what_it_leads_to(folder, tmp_path):
    (tmp_path / "tokenizer.json").symlink_to(folder / "tokenizer.json")
    Tokenizer.load(folder).save_folder(tmp_path)
    assert (folder / "tokenizer.json").read_bytes() == files()["tokenizer.json"]


@pytest.mark.parametrize("name", ["sha256-0a", "model.gguf"])
def test_a_gguf_file_of_40_gb_loads_whatever_its_name(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(gguf())
    os.truncate(path, 40 * 2**30)
    assert Tokenizer.load(path).encode("a").ids == [1, 3, 2]
    os.truncate(path, 1_200_000)
    with pytest.raises(TokenizerError, match="cut off"):
        Tokenizer.load(path)


@pytest.mark.parametrize("listing", [True, False])
def test_a_cached_repo_costs_one_request_or_none(hub, listing, monkeypatch):
    hub.respond = repo(files(), listing=listing)
    assert eos() == ("b", 2)
    hub.requests.clear()
    # A copy that was made without a listing asks for one again.
    assert (eos(), hub.requests) == (("b", 2), ["HEAD"] if listing else ["GET", "HEAD"])
    for fault in (answering(503), repo(files("a") | {"tokenizer.json": b"{"}, listing=listing)):
        hub.respond = fault
        assert eos() == ("b", 2)
    hub.respond = repo(files("a"), listing=listing)
    assert eos() == ("a", 1)
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert (eos(), hub.requests) == (("a", 1), [])


@pytest.mark.parametrize("listing", [True, False])
def test_a_repo_that_moves_is_read_at_one_commit(hub, listing):
    hub.respond = repo(files(), files("a") | {"tokenizer.json": b"{"}, listing=listing)
    assert eos() == ("b", 2)


def test_a_busy_hub_is_asked_again(hub):
    def refuse_once(request):
        hub.respond = repo(files())
        request.answer(429, {})

    hub.respond = refuse_once
    assert Tokenizer.load("me/mine").config["chat_templates"] == ["default", "tool_use"]


def test_a_copy_from_other_tools_needs_its_config_except_on_the_command_line(hub, monkeypatch):
    hub.respond = repo(files())
    Tokenizer.from_pretrained("me/mine")
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        assert inputs.load("me/mine").encode("a").ids == [1]
        with pytest.raises(TokenizerError, match="not in the cache"):
            eos()
    hf_hub_download("me/mine", "tokenizer_config.json")
    hub.respond = answering(403)
    assert eos() == ("b", 2)


def test_one_deadline_covers_all_the_requests(hub):
    respond = repo(files())
    hub.respond = lambda request: time.sleep(0.2) or respond(request)
    with pytest.raises(TokenizerError, match="took longer"):
        eos(timeout=0.5)


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_gguf_file_is_read_in_part_and_then_from_the_cache(hub, has_ranges):
    data, size = gguf() + bytes(8_000_000), 40 * 2**30

    def respond(request):
        if request.command == "HEAD" or not has_ranges:
            headers = {"x-repo-commit": commit(b""), "etag": "a", "content-length": size}
            return request.answer(200, headers, data)
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        headers = {"content-range": f"bytes {first}-{last}/{size}"}
        return request.answer(206, headers, data[first : last + 1])

    for hub.respond in (respond, answering(503)):
        assert Tokenizer.load("me/mine", filename="q4").encode("a").ids == [1, 3, 2]


def test_an_openai_model_is_checked_and_cached(hub):
    ranks = b"".join(b"%b %d\n" % (base64.b64encode(bytes([n])), n) for n in range(256))
    hub.respond = answering(200, body=ranks + b"YWI= 256\n")
    with pytest.raises(TokenizerError, match="not the file of o200k_base"):
        Tokenizer.load("gpt-4o")
    hub.respond = answering(200, body=ranks)
    for name in ("gpt-4o", "o200k_harmony"):
        assert Tokenizer.load(name).token_to_id("<|endoftext|>") == 199_999
    assert hub.requests == ["GET", "GET"]


def test_a_missing_source_says_where_it_was_looked_for(hub):
    for path in ("./nothing", "nothing.gguf", Path("me/mine")):
        with pytest.raises(FileNotFoundError):
            Tokenizer.load(path)
    for wrong in (None, "", b"{}"):
        with pytest.raises(TokenizerError, match="expected a path or a model's name"):
            Tokenizer.load(wrong)
    assert not hub.requests
    hub.respond = answering(401, {"x-error-code": "RepoNotFound"})
    with pytest.raises(
        TokenizerError, match=r"^could not .*was not found.*nor is models/typo a file"
    ):
        Tokenizer.load("models/typo")


def test_an_openai_model_loads_for_a_user_with_no_home(hub, tmp_path, monkeypatch):
    ranks = b"".join(b"%b %d\n" % (base64.b64encode(bytes([n])), n) for n in range(256))
    hub.respond = answering(200, body=ranks)
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    assert Tokenizer.load("gpt-4o").token_to_id("<|endoftext|>") == 199_999
    assert list(tmp_path.iterdir()) == []
