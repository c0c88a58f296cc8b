"""The compiled responder gives the plain path's bytes, or declines."""

import json
import random
from array import array

import msgpack
import pytest
from support import pipelines
from support.sessions import Client, key_of

from pytok_port import kernels

pytestmark = pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")

ON_TEXT = ("encode", "encode_compact", "ids", "count")


def both_replies(client, frame):
    client.session.handle(frame)
    return client.frames.pop(), client.session.responder.reply(frame)


def request(operation, key, inputs, flag=True, request_id=7):
    return msgpack.packb([request_id, operation, [key, inputs, flag]])


def test_random_pipelines_get_the_plain_paths_bytes(seeds):
    client = Client()
    answered = dict.fromkeys([*ON_TEXT, "decode"], 0)
    for seed in seeds:
        rng = random.Random(seed)
        key = key_of(client, pipelines.document(rng))
        for operation in answered:
            for flag in (True, False):
                inputs = [pipelines.text(rng, 40).encode() for _ in range(rng.choice([1, 1, 20]))]
                if operation == "decode":
                    inputs = [
                        array("I", rng.choices(range(400), k=rng.randrange(30))).tobytes()
                        for _ in inputs
                    ]
                request_id = rng.getrandbits(rng.choice([7, 8, 16, 32]))
                plain, compiled = both_replies(
                    client, request(operation, key, inputs, flag, request_id)
                )
                assert compiled in (plain, None), (seed, operation)
                answered[operation] += compiled is not None
    assert min(answered.values()) > len(seeds), answered


@pytest.mark.parametrize("direction", ["Left", "Right"])
@pytest.mark.parametrize("size", [0, 100, 4000, 65_534, 65_535, 70_000])
def test_published_tokenizers_are_answered_at_any_size(published, prose, size, direction):
    client = Client()
    truncation = {"max_length": 128, "stride": 8, "direction": direction}
    ours = published[0].replace(truncation=truncation if direction == "Left" else None)
    key = key_of(client, json.loads(ours.to_json()))
    text = prose.encode("ascii", "ignore")[:size]
    for operation in ON_TEXT:
        plain, compiled = both_replies(client, request(operation, key, [text]))
        trims = ours._engine.layouts[1, True].gaps[0].placement.trims
        is_cut = direction == "Left" and size > 100 and operation.startswith("encode")
        assert compiled == (None if trims and is_cut else plain), operation


def test_a_damaged_request_is_declined_or_gets_the_plain_answer():
    client = Client()
    key, _ = client.build()
    rng = random.Random(0)
    for operation in (*ON_TEXT, "decode"):
        frame = request(operation, key, [b"a b ", "é b".encode()], request_id=300)
        plain, compiled = both_replies(client, frame)
        assert compiled == plain
        damaged = [frame[:size] for size in range(len(frame))] + [frame + b"\0"]
        for position in range(len(frame)):
            for byte in (0, 0x90, 0xC2, 0xC6, 0xCF, 0xDD, 0xFF, rng.randrange(256)):
                damaged.append(frame[:position] + bytes([byte]) + frame[position + 1 :])
        for each in damaged:
            plain, compiled = both_replies(client, each)
            assert compiled in (plain, None), each


@pytest.mark.parametrize(
    "text",
    [b"\x80", b"\xc0\x80", b"\xc3", b"\xe0\x80\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xff"],
)
def test_text_that_is_not_utf8_is_left_to_the_plain_path(text):
    client = Client()
    key, _ = client.build()
    plain, compiled = both_replies(client, request("ids", key, [b"a b a b a" + text]))
    assert (msgpack.unpackb(plain)[1], compiled) == ("error", None)


@pytest.mark.parametrize("limit", ["max_text_bytes", "max_result_bytes"])
def test_what_is_over_a_limit_is_left_to_the_plain_path(limit):
    client = Client(**{limit: 1000})
    key, _ = client.build()
    plain, compiled = both_replies(client, request("ids", key, [b"a " * 501]))
    assert (msgpack.unpackb(plain)[2][0], compiled) == ("limit", None)


def test_a_key_that_names_a_part_is_left_to_the_plain_path():
    client = Client()
    _, parts = client.build()
    plain, compiled = both_replies(client, request("count", next(iter(parts)), [b"a"]))
    assert (msgpack.unpackb(plain)[1], compiled) == ("error", None)


def test_the_session_gets_to_tidy_up_after_much_text():
    client = Client()
    key, _ = client.build()
    frame = request("count", key, [b"a " * 300_000])
    client.session.handle(request("count", key, [b"a"]))
    reply = client.session.responder.reply
    assert [reply(frame) is not None for _ in range(3)] == [True, True, False]
    client.session.handle(frame)
    assert reply(frame) == client.frames[-1]
