"""Faults in each way to download, from a Hub and its CDN on loopback."""

import base64
import hashlib
import json
import time
from contextlib import suppress

import pytest
from huggingface_hub import constants, hf_hub_download, scan_cache_dir
from support.hub import answering
from support.small_models import LETTERS, gguf

from pytok_port import LimitError, Limits, Tokenizer, TokenizerError
from pytok_port.sources import web
from pytok_port.sources.file import Source

COMMIT = "c0" * 20
TEMPLATE = "chat_template.jinja"
BOTH = ["default", "tool_use"]
FILES = {
    "tokenizer.json": json.dumps(LETTERS).encode(),
    "tokenizer_config.json": b'{"model_max_length": 512}',
    "sentence_bert_config.json": b'{"max_seq_length": 256}',
    TEMPLATE: b"{{ 'whole' }}",
    "additional_chat_templates/tool_use.jinja": b"tools",
}
FIRST_PART = "m-00001-of-00002.gguf"
PARTS = {FIRST_PART: gguf(), "m-00002-of-00002.gguf": b"GGUF"}
RANKS = b"".join(b"%b %d\n" % (base64.b64encode(bytes([n])), n) for n in range(256))
LIMITED = answering(429, {"ratelimit": '"api";r=0;t=55'})
BLOCKED = answering(200, {"content-length": 17}, b"Blocked by policy")
PASSING_FAULTS = [
    *map(answering, (429, 500, 502, 503)),
    lambda _request: None,
    lambda request: request.server.over.wait(),
]


@pytest.fixture(autouse=True)
def sleeps(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    return slept


@pytest.fixture
def short_silence(monkeypatch):
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        monkeypatch.setattr(constants, name, 0.3)


def serve(hub, faults=None, files=FILES, commit=COMMIT):
    """`faults` has an answer for `(method, name)` or `name`. One in a list is given once.

    The CDN is the same server by another name. It sends at most 400,000 bytes of a range.
    """
    faults, hub.seen = faults or {}, []

    def respond(request):
        _, area, path = request.path.replace("/me/mine", "").split("/", 2)
        name = {"api": "listing", "cdn": path}.get(area) or path.partition("/")[2]
        hub.seen.append((area, name, request.headers))
        fault = faults.get((request.command, name), faults.get(name))
        is_last_hop = area != "resolve" and (area != "moved" or request.command == "HEAD")
        if fault and is_last_hop:
            return (fault.pop() if isinstance(fault, list) else fault)(request)
        if area == "api":
            names = [{"rfilename": each} for each in files]
            return request.answer(200, {}, json.dumps({"sha": commit, "siblings": names}).encode())
        if area == "resolve":
            return request.answer(307, {"location": f"/moved/{path}", "content-length": 0})
        if (data := files.get(name)) is None:
            return request.answer(404, {"x-error-code": "EntryNotFound", "x-repo-commit": commit})
        if area == "moved":
            return request.answer(302, redirect(name, data))
        if not request.headers["range"]:
            return request.answer(200, {}, data)
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        part = data[first : min(last + 1, first + 400_000)]
        request.wfile.write(b"HTTP/1.1 103 Early Hints\r\n\r\n")
        span = f"bytes {first}-{first + len(part) - 1}/{len(data)}"
        return request.answer(206, {"content-range": span}, part)

    def redirect(name, data):
        return {
            "location": f"http://localhost:{hub.server_port}/cdn/{name}",
            "x-repo-commit": commit,
            "x-linked-etag": hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest(),
            "x-linked-size": len(data),
        }

    hub.respond = respond
    constants.HF_HUB_OFFLINE = False


def go_offline():
    """The `hub` fixture restores this setting."""
    constants.HF_HUB_OFFLINE = True


def templates(**options):
    return Tokenizer.load("me/mine", **options).config["chat_templates"]


def failure(**options):
    with pytest.raises(TokenizerError) as caught:
        templates(**options)
    return caught.value


@pytest.mark.parametrize(
    "faults",
    [
        {("GET", TEMPLATE): answering(200, body=b"{{ 'wh")},
        {("GET", TEMPLATE): answering(200, body=b"{{ 'wrong' }}")},
        {("GET", TEMPLATE): answering(202)},
        {("GET", TEMPLATE): answering(404)},
        {("GET", TEMPLATE): BLOCKED},
        {TEMPLATE: BLOCKED},
        {TEMPLATE: answering(404)},
    ],
)
def test_a_damaged_template_is_neither_used_nor_kept(hub, faults, tmp_path):
    serve(hub, faults)
    assert failure().kind == "network"
    assert [path.read_bytes() for path in tmp_path.glob("*/blobs/*")] == [
        FILES["tokenizer_config.json"]
    ]
    assert not list(tmp_path.rglob(TEMPLATE))


def test_a_template_that_was_cached_damaged_is_replaced(hub, tmp_path, caplog):
    serve(hub)
    templates()
    cached = next(tmp_path.rglob(TEMPLATE))
    cached.write_bytes(b"{{ 'wrong' }}")
    go_offline()
    assert templates() == ["tool_use"]
    assert TEMPLATE in caplog.text
    serve(hub)
    assert (templates(), cached.read_bytes()) == (BOTH, FILES[TEMPLATE])


@pytest.mark.usefixtures("short_silence")
@pytest.mark.parametrize("fault", PASSING_FAULTS)
def test_one_fault_of_any_request_is_retried(hub, fault):
    faults = {key: [fault] for key in ("listing", ("HEAD", TEMPLATE), ("GET", TEMPLATE))}
    serve(hub, faults)
    assert (templates(), any(faults.values())) == (BOTH, False)
    serve(hub, {("GET", FIRST_PART): [fault]}, PARTS, "d" * 40)
    assert Tokenizer.load("me/mine").encode("a").ids == [1, 3, 2]


@pytest.mark.parametrize("span", ["0-9", "0-2", "1-4", None])
def test_a_range_of_another_place_or_length_is_refused(hub, span):
    headers = {"content-range": f"bytes {span}/{len(gguf())}"} if span else {}
    serve(hub, {("GET", FIRST_PART): answering(206 if span else 200, headers, b"GGUF")}, PARTS)
    assert "not the range" in str(failure())


@pytest.mark.parametrize(("stated", "sent"), [(10, 9), (9, 10), (0, 0)])
def test_a_range_whose_length_is_not_the_stated_one_is_not_used(hub, stated, sent):
    def misstating(request):
        first = int(request.headers["range"].removeprefix("bytes=").partition("-")[0])
        span = f"bytes {first}-{first + stated - 1}/{len(gguf())}"
        request.answer(206, {"content-range": span}, bytes(sent))

    def first_bytes(request):
        request.answer(206, {"content-range": f"bytes 0-3/{len(gguf())}"}, b"GGUF")

    serve(hub, {("GET", FIRST_PART): [misstating, first_bytes]}, PARTS)
    assert Tokenizer.load("me/mine").encode("a").ids == [1, 3, 2]
    ranges = [headers["range"] for area, _, headers in hub.seen if area == "cdn"]
    assert [each.partition("-")[0] for each in ranges[:3]] == ["bytes=0", "bytes=4", "bytes=4"]


def test_the_token_follows_a_redirect_within_the_hub_but_not_to_the_cdn(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "secret")
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    serve(hub, files=PARTS | {"tokenizer_config.json": b"{}"})
    templates()
    for is_range in (True, False):
        seen = [each for each in hub.seen if ("range" in each[2]) == is_range and each[0] != "api"]
        assert {(area, headers["authorization"]) for area, _, headers in seen} == {
            ("resolve", "Bearer secret"),
            ("moved", "Bearer secret"),
            ("cdn", None),
        }


@pytest.mark.parametrize("method", ["HEAD", "GET"])
def test_a_rate_limit_is_waited_out_only_within_the_timeout(hub, method, sleeps, caplog):
    serve(hub, {(method, TEMPLATE): LIMITED})
    error = failure(timeout=54)
    assert (error.kind, sleeps) == ("network", [])
    assert "wait of 55 s" in str(error)
    assert "HF_TOKEN" in str(error)
    serve(hub, {(method, TEMPLATE): [LIMITED]})
    assert (templates(timeout=100), sleeps) == (BOTH, [55])
    serve(hub, {(method, TEMPLATE): LIMITED}, FILES | {TEMPLATE: b"new"}, "d" * 40)
    assert (templates(), sleeps) == (BOTH, [55])
    assert "using the cached" in caplog.text


def test_the_librarys_other_users_keep_its_own_retries(hub):
    serve(hub)
    templates()
    serve(hub, {("GET", "other"): [answering(429)]}, {"other": b"data"})
    assert hf_hub_download("me/mine", "other")


@pytest.mark.parametrize("revision", ["main", COMMIT])
@pytest.mark.parametrize("fault", [*map(answering, (401, 403, 404, 503)), BLOCKED, LIMITED])
def test_a_copy_without_a_listing_is_completed_and_replaces_no_whole_one(
    hub, fault, revision, caplog
):
    serve(hub, {"listing": fault})
    assert templates(revision=revision) == ["default"]
    assert "additional_chat_templates" in caplog.text
    serve(hub)
    assert templates(revision=revision) == BOTH
    serve(hub, {"listing": fault}, commit="d" * 40)
    assert templates(revision=revision) == BOTH
    go_offline()
    caplog.clear()
    assert (templates(revision=revision), caplog.text) == (BOTH, "")


def test_a_gguf_repository_whose_listing_is_limited_names_the_wait(hub):
    serve(hub, {"listing": LIMITED}, PARTS)
    assert "wait of 55 s" in str(failure())


def test_a_plain_404_proves_nothing_for_later_loads_as_entry_not_found_does(hub, caplog):
    serve(hub, {"listing": answering(404), TEMPLATE: answering(404)})
    assert templates() == []
    assert TEMPLATE in caplog.text
    assert "generation_config.json" not in caplog.text
    serve(hub, {"listing": answering(404)})
    assert templates() == ["default"]
    assert "generation_config.json" not in [name for _, name, _ in hub.seen]


def test_a_part_of_a_model_in_the_librarys_cache_is_not_the_whole(hub, caplog):
    serve(hub)
    for name in ("tokenizer.json", "tokenizer_config.json", "generation_config.json"):
        with suppress(OSError):
            hf_hub_download("me/mine", name)
    serve(hub, {TEMPLATE: answering(503)})
    assert failure().details["status"] == 503
    go_offline()
    assert templates() == []
    assert f"{TEMPLATE}, chat_template.json, config.json, sentence_bert_config.json" in caplog.text
    serve(hub)
    assert Tokenizer.load("me/mine").config["max_length"] == 256


def test_a_copy_from_before_generation_configs_were_read_still_serves(hub, tmp_path):
    serve(hub, files=FILES | {"generation_config.json": b"{}"})
    templates()
    next(tmp_path.rglob("generation_config.json")).unlink()
    serve(
        hub, {"generation_config.json": answering(503)}, FILES | {"generation_config.json": b"{}"}
    )
    assert templates() == BOTH
    go_offline()
    assert templates() == BOTH


def test_what_load_fetched_serves_other_readers_offline(hub, tmp_path, caplog):
    serve(hub)
    templates()
    go_offline()
    assert Tokenizer.from_pretrained("me/mine").token_to_id("a") == 1
    assert hf_hub_download("me/mine", TEMPLATE, local_files_only=True)
    assert (templates(revision=COMMIT), caplog.text) == (BOTH, "")
    assert not scan_cache_dir(tmp_path).warnings


def test_a_gguf_model_in_parts_loads_from_a_folder_too(tmp_path):
    for name, data in PARTS.items():
        (tmp_path / name).write_bytes(data)
    assert Tokenizer.load(tmp_path).encode("a").ids == [1, 3, 2]
    (tmp_path / "other-00001-of-00002.gguf").touch()
    with pytest.raises(TokenizerError, match=r"several \.gguf files"):
        Tokenizer.load(tmp_path)


@pytest.mark.parametrize("has_library", [True, False])
def test_an_openai_encoding_comes_from_the_given_address(hub, has_library, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTOK_OPENAI_ENDPOINT", f"{constants.ENDPOINT}/mirror/")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(web, "find_spec", lambda _name: has_library)
    answers = [answering(200, body=RANKS), answering(500), answering(202), lambda _request: None]
    answers.append(answering(200, body=RANKS[:-9] + b"/"))

    def respond(request):
        assert request.path == "/mirror/encodings/o200k_base.tiktoken"
        answers.pop()(request)

    hub.respond = respond
    for _ in range(2):
        assert Tokenizer.load("gpt-4o").token_to_id("<|endoftext|>") == 199_999
    assert len(hub.requests) == 5


def test_max_file_bytes_admits_a_file_of_exactly_that_size(hub, tmp_path):
    data = FILES["tokenizer.json"]
    (tmp_path / "file").write_bytes(data)
    serve(hub)
    for read in (
        lambda limits: Source.read(tmp_path / "file", limits),
        lambda limits: Source.of(data, None, limits),
        lambda limits: Tokenizer.from_pretrained("me/mine", limits=limits),
    ):
        with pytest.raises(LimitError):
            read(Limits(max_file_bytes=len(data) - 1))
        assert read(Limits(max_file_bytes=len(data)))
