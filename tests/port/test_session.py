"""The rules of the protocol, with no process: frames in, frames out."""

import gc
import hashlib
import json
from array import array

import msgpack
import pytest
from support.reply_templates import TEMPLATES, tokenizer_for
from support.sessions import MODEL, Client, key_of

from pytok_port import LimitError, Limits
from pytok_port.port import failures
from pytok_port.port.sent_folder import NeedsError, SentFolder
from pytok_port.text.packed_tokens import NO_WORD, Run, narrow, widen


def test_the_greeting_has_the_facts_of_info():
    client = Client()
    assert client.take() == []
    client.session.greet()
    [(request_id, status, facts)] = client.take()
    assert (request_id, status, facts["protocol"]) == (0, "hello", 1)
    assert client.call("info") == ("ok", facts)


def test_each_request_gets_one_answer_in_order():
    client = Client()
    key, _ = client.build()
    for request_id, text in [(9, b"a b"), (3, b"\xff"), (2**40, b"b " * 600_000), (9, b"")]:
        client.session.handle(msgpack.packb([request_id, "count", [key, [text], True]]))
    assert client.take() == [
        [9, "ok", [2]],
        [3, "error", ["invalid", "text is not valid UTF-8 at byte 0"]],
        [2**40, "ok", [600_000]],
        [9, "ok", [0]],
    ]


@pytest.mark.parametrize(
    "frame",
    [
        b"",
        b"\xc1",
        msgpack.packb([1, "info", []])[:-1],
        msgpack.packb([1, "info", []]) + b"\0",
        b"\x93\x01\xa4info\x91\xa1\xff",
        *map(msgpack.packb, [None, [1, "info"], [True, "info", []], [1, b"info", []]]),
        *map(msgpack.packb, [[1, "info", {}], [1, "info", [], 2]]),
    ],
)
def test_a_frame_that_is_no_request_gets_an_error_with_the_id_0(frame):
    client = Client()
    client.session.handle(frame)
    [(request_id, status, (kind, message))] = client.take()
    assert (request_id, status, kind) == (0, "error", "protocol")
    assert "[id, operation, arguments]" in message
    assert client.call("info")[0] == "ok"


def test_an_error_has_its_kind_and_names_its_cause(tmp_path):
    client = Client(max_text_bytes=4)
    key, _ = client.build()
    absent = str(tmp_path / "absent.txt")
    for kind, cause, *request in [
        ("protocol", "unknown operation 'dance'", "dance"),
        ("protocol", "unknown operation '_source'", "_source", [None, b""]),
        ("protocol", "count takes the arguments key, inputs", "count", key),
        ("invalid", "a string or a pair", "encode", key, [[b"a"]], True),
        ("limit", "max_text_bytes", "encode", key, [b"a b a"], True),
        ("vocabulary", "JSON object", "read_model", {"type": "WordLevel"}, [[None, b"[]"]]),
        ("file", absent, "train", key, [absent], {}),
    ]:
        client.session.handle(msgpack.packb([7, request[0], request[1:]]))
        _, status, (found, message) = client.take()[-1]
        assert (status, found) == ("error", kind), message
        assert cause in message
        assert gc.isenabled()
    assert client.call("count", key, [b"a b"], True) == ("ok", [2])


def test_only_the_parts_that_are_still_missing_are_asked_for():
    key, parts = Client().build()
    client = Client()
    for index, part in enumerate(parts.values()):
        assert client.call("ids", key, [b"b a"], True) == ("missing", list(parts)[index:])
        assert client.call("put", part, request_id=8) == ("ok", hashlib.sha256(part).digest())
    assert client.call("ids", key, [b"b a"], True) == ("ok", [array("I", [2, 1]).tobytes()])


def test_parts_stay_until_every_request_that_missed_them_is_repeated():
    key, parts = Client().build()
    client = Client(cache_bytes=1)

    def count(request_id):
        client.build(MODEL | {"vocab": {"<unk>": 0, "crowds out the rest": request_id}})
        return client.call("count", key, [b"a"], True, request_id=request_id)

    assert (count(1)[0], count(2)[0]) == ("missing", "missing")
    for part in parts.values():
        client.call("put", part)
    assert count(1) == count(2) == ("ok", [1])
    assert count(3)[0] == "missing"


def test_training_reports_progress_before_its_answer(tmp_path):
    client = Client()
    key, _ = client.build()
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("one two two\n")
    client.session.handle(msgpack.packb([5, "train", [key, [str(corpus)], {}]]))
    *reports, (request_id, status, trained) = client.take()
    assert {(report[0], report[1]) for report in reports} == {(5, "progress")}
    assert (request_id, status, trained["model_info"]["type"]) == (5, "ok", "WordLevel")


@pytest.mark.parametrize(
    ("text", "narrowed"),
    [
        (b"", True),
        (b"a b c", True),
        (b" " * 65_533 + b"a", True),
        (b" " * 65_534 + b"a", False),
        (b" " * 70_000 + b"a", False),
        # Each of these words has the five bytes of "<unk>" as its text.
        (b"c " * 13_106 + b"a a a a", True),
        (b"c " * 13_107, False),
    ],
    ids=lambda value: len(value) if isinstance(value, bytes) else None,
)
def test_a_compact_run_is_narrow_exactly_when_its_numbers_fit(text, narrowed):
    client = Client()
    key, _ = client.build()
    _, [[[wide, *shown]]] = client.call("encode", key, [text], True)
    _, [[[compact, *shown_compact]]] = client.call("encode_compact", key, [text], True)
    assert (array("I", compact[:4])[0] >= 2**31) == narrowed
    assert (widen(compact), shown_compact) == (wide, shown)


def test_a_narrow_run_has_the_documented_layout():
    run = Run.of([7, 70_000], [(0, 0xFF00), (0xFF, 3)], [NO_WORD, 1], ["a", "é"]).data
    columns = array("H", [0, 0xFF00, 0xFF, 3, 0xFFFF, 1, 1, 3])
    expected = array("I", [2**31 + 2, 7, 70_000]).tobytes() + columns.tobytes() + "aé".encode()
    assert (narrow(run), widen(expected)) == (expected, run)
    too_many_words = Run.of([7], [(0, 1)], [0xFFFF], ["a"]).data
    assert narrow(too_many_words) == too_many_words


def numbered_model(number):
    return MODEL | {"vocab": {"<unk>": 0, "a": number}}


def test_a_preloaded_tokenizer_is_not_evicted():
    client = Client(cache_bytes=1)

    def supplied(operation, tokenizer, *arguments):
        key, parts = tokenizer
        assert client.call(operation, key, *arguments)[0] == "missing"
        for part in parts.values():
            client.call("put", part, request_id=8)
        return client.call(operation, key, *arguments)

    kept, evicted, second = (Client().build(numbered_model(n)) for n in (1, 2, 3))
    assert supplied("preload", kept) == client.call("preload", kept[0]) == ("ok", None)
    assert supplied("count", evicted, [b"a"], True) == ("ok", [1])
    status, (kind, message) = supplied("preload", second)
    assert (status, kind, "(cache_bytes)" in message) == ("error", "limit", True)
    assert client.call("count", evicted[0], [b"a"], True)[0] == "missing"
    assert client.call("count", kept[0], [b"a"], True) == ("ok", [1])


def test_only_so_many_tokenizers_are_preloaded():
    client = Client()
    answers = [client.call("preload", client.build(numbered_model(n))[0]) for n in range(1, 34)]
    refusal = ("error", ["limit", "at most 32 tokenizers can be preloaded"])
    assert answers == [("ok", None)] * 32 + [refusal]


def test_a_tokenizer_that_refuses_most_text_can_be_preloaded():
    client = Client()
    key, _ = client.build(MODEL | {"vocab": {"a": 1}})
    assert client.call("preload", key) == ("ok", None)


def test_an_answer_may_be_as_large_as_max_result_bytes_and_a_tokenizers_own_data_larger():
    def look_up(most):
        client = Client(max_result_bytes=most)
        key, _ = client.build(MODEL | {"vocab": {"<unk>": 0, "a" * 200: 1}})
        return client.call("id_to_token", key, 1)

    size = len(msgpack.packb([7, "ok", "a" * 200]))
    assert look_up(size) == ("ok", "a" * 200)
    status, (kind, message) = look_up(size - 1)
    assert (status, kind, "(max_result_bytes)" in message) == ("error", "limit", True)


def test_a_fault_in_an_operation_is_not_taken_for_a_wrong_number_of_arguments():
    def operation(key, flag=True):
        pass

    causes = [failures.describe(TypeError(), "op", operation, [0] * n)[0] for n in range(4)]
    assert causes == ["protocol", "internal", "internal", "protocol"]


def test_a_sent_folder_asks_for_each_file_and_listing_that_it_lacks():
    files = {"whole": [b"ab", 2], "start": [b"GGUF", 5], "absent": None}
    folder = SentFolder("model", files, {"": ["whole"]}, Limits())
    [whole] = folder.read(["whole", "absent"]).values()
    assert (whole.data, whole.whole_size, folder.list()) == (b"ab", None, ["whole"])
    with pytest.raises(NeedsError) as lack:
        folder.read(["whole", "start", "other"])
    assert [name for name, _ in lack.value.needs["files"]] == ["start", "other"]
    with pytest.raises(NeedsError) as lack:
        folder.list("templates")
    assert lack.value.needs["lists"] == ["templates"]


def test_max_text_bytes_cannot_be_set_beyond_what_positions_can_hold():
    assert Limits(max_text_bytes=2**30).max_text_bytes == 2**30
    with pytest.raises(LimitError, match="at most 1073741824"):
        Limits(max_text_bytes=2**30 + 1)


def test_a_replys_steps_keep_the_cache_untrimmed_and_obey_max_result_bytes(monkeypatch):
    client = Client(max_result_bytes=5000)
    key = key_of(client, json.loads(tokenizer_for(TEMPLATES["object"]).to_json()))
    trims = []
    monkeypatch.setattr(type(client.session._cache), "trim", trims.append)
    chat = ({"eos": "</s>"}, {"default": TEMPLATES["object"].encode()}, None, {})
    _, (plan, state, _) = client.call("reply_start", key, *chat, [], None, False)
    assert client.call("reply_step", key, plan, state, b"a " * 500, False)[0] == "ok"
    assert client.call("reply_finish", key, plan, state, b"a", False, None)[0] == "ok"
    assert trims == []
    status, (cause, _) = client.call("reply_step", key, plan, state, b"a " * 5000, False)
    assert (status, cause) == ("error", "limit")
