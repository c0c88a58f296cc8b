"""The real worker process, over pipes."""

import hashlib
import random
import resource
import subprocess
import sys
from array import array

import msgpack
import pytest
from huggingface_hub import hf_hub_download
from support.workers import SMALL, framed

from pytok_port import Tokenizer, kernels


def test_a_worker_greets_encodes_and_ends_with_its_input(start):
    worker = start()
    assert (worker.hello[:2], worker.hello[2]["protocol"]) == ([0, "hello"], 1)
    key, _ = worker.load()
    run = array("I", [2, 1, 2, 0, 1, 2, 3, 0, 1, 1, 2]).tobytes() + b"ab"
    assert worker.call("encode", key, [b"a b"], True) == ("ok", [[[run, [0, False, []], None]]])
    assert worker.call("decode", key, [array("I", [2, 1]).tobytes()], True) == ("ok", ["b a"])
    worker.process.stdin.close()
    assert worker.process.wait(10) == 0


def test_robertas_offsets_leave_out_the_space_before_a_word(start):
    worker = start()
    key, _ = worker.load(
        Tokenizer.from_file(hf_hub_download("FacebookAI/roberta-base", "tokenizer.json"))
    )
    for add_special_tokens in (True, False):
        status, [stretches] = worker.call("encode", key, [b"Hello world"], add_special_tokens)
        [run] = [run for run, (_, special, _), _ in stretches if not special]
        count, *numbers = array("I", run[:28])
        assert (status, count, numbers[:2]) == ("ok", 2, [31414, 232])
        assert numbers[2:] == [0, 5, 6, 11]


def test_pipelined_requests_are_answered_in_order_however_they_are_cut(start):
    worker = start()
    key, _ = worker.load()
    data = b"".join(
        framed(msgpack.packb([n, "count", [key, [b"a " * n], True]])) for n in range(1, 9)
    )
    for byte in data:
        worker.write(bytes([byte]))
    assert [worker.receive() for _ in range(8)] == [[n, "ok", [n]] for n in range(1, 9)]


def test_a_new_worker_asks_for_parts_and_pins_them_until_the_repeat(start):
    key, parts = start().load()
    worker = start("--cache-bytes=1")
    assert worker.call("count", key, [b"a"], True, request_id=99) == ("missing", list(parts))
    for digest, packed in parts.items():
        assert (
            worker.call("put", packed) == ("ok", digest) == ("ok", hashlib.sha256(packed).digest())
        )
    other, _ = worker.load(SMALL.replace(model={"type": "WordLevel", "vocab": {"<unk>": 0}}))
    assert worker.call("count", key, [b"a"], True, request_id=99) == ("ok", [1])
    assert worker.call("count", other, [b"a"], True)[0] == "missing"


def test_a_bad_request_gets_an_error_and_the_worker_goes_on(start):
    worker = start()
    key, _ = worker.load()
    invalid = ["invalid", "text is not valid UTF-8 at byte 1"]
    assert worker.call("encode", key, [b"a\xff"], True) == ("error", invalid)
    assert worker.call("__init__") == ("error", ["protocol", "unknown operation '__init__'"])
    assert worker.call("encode", key)[1][0] == "protocol"
    assert worker.call("count", key, [b"a"], True) == ("ok", [1])


def test_a_traceback_leaves_out_the_users_text(start):
    status, (kind, message) = start().call("check", "my secret", {})
    assert (status, kind) == ("error", "internal")
    assert "KeyError in check" in message
    assert "fields.py" in message
    assert "secret" not in message


def test_damaged_frames_each_get_one_answer(start):
    worker, rng = start(), random.Random(0)
    key, parts = worker.load()
    requests = [
        [1, "encode", [key, [b"a b"], True]],
        *([2, "put", [part]] for part in parts.values()),
    ]
    for _ in range(1500):
        frame = bytearray(msgpack.packb(rng.choice(requests)))
        for _ in range(rng.randrange(1, 4)):
            frame[rng.randrange(len(frame))] = rng.randrange(256)
        worker.write(framed(frame[: rng.choice([None, rng.randrange(len(frame))])]))
        assert worker.receive()[1] in ("ok", "error", "missing")
    assert worker.call("count", key, [b"a"], True) == ("ok", [1])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\0\0", "middle of a frame"),
        (b"\0\0\0\x09ab", "middle of a frame"),
        (b"hell", "over the limit"),
    ],
)
def test_a_cut_or_oversize_frame_ends_the_worker_cleanly(start, data, message):
    worker = start()
    worker.write(data)
    worker.process.stdin.close()
    assert message in worker.receive()[2][1]
    assert worker.process.wait(10) == 1


def test_stray_output_does_not_reach_the_frames(start):
    noisy = (
        "import runpy, pytok_port.port.operations as o;"
        "o.Operations.put = lambda *_: print('hello', flush=True);"
        "runpy.run_module('pytok_port', run_name='__main__')"
    )
    worker = start(command=("-c", noisy), stderr=subprocess.PIPE)
    assert worker.call("put", b"") == ("ok", None)
    assert worker.process.stderr.readline() == b"hello\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
def test_limits_refuse_what_would_not_fit_under_a_memory_cap(start):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (500 * 2**20,) * 2)

    worker = start("--max-file-bytes=2000000", preexec_fn=cap)
    key, _ = worker.load()
    padded = msgpack.packb([*msgpack.unpackb(key)[:-1], {"strategy": {"Fixed": 2**32 - 1}}])
    sparse = b'{"model": {"type": "WordLevel", "vocab": {"a": 4000000000}}}'
    for limit, *request in [
        ("max_text_bytes", "encode", key, [bytes(64 * 2**20 + 1)], True),
        ("max_file_bytes", "load", [None, bytes(2_000_001)], None, None),
        ("max_json_depth", "load", [None, b"[" * 1_000_000], None, None),
        ("max_token_id", "load", [None, sparse], None, None),
        ("max_padded_length", "encode_stream", padded, bytes(40), True, True),
        ("out of memory", "encode", key, [b"a " * 30_000_000], True),
    ]:
        status, (kind, message) = worker.call(*request)
        assert (status, kind, limit in message) == ("error", "limit", True), message
    assert worker.call("count", key, [b"a"], True) == ("ok", [1])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
def test_a_request_over_the_workers_cap_fails_alone(start):
    worker = start("--max-worker-bytes=80000000")
    key, _ = worker.load()
    growth = {"type": "Replace", "pattern": {"String": "a"}, "content": "a" * 200}
    chained = {"type": "Sequence", "normalizers": [growth] * 4}
    growing, _ = worker.load(SMALL.replace(normalizer=chained))
    for request in [
        ("encode", growing, [b"a"], True),
        ("count", growing, [b"a"], True),
        ("encode", key, [b"a " * 4_000_000], True),
        # The first frame can be read but not unpacked, and the second can't even be read.
        ("count", key, [bytes(45_000_000)], True),
        ("put", bytes(90_000_000)),
    ]:
        status, (kind, message) = worker.call(*request)
        assert (status, kind, "(max_worker_bytes)" in message) == ("error", "limit", True)
        assert worker.call("count", key, [b"a " * 20_000], True) == ("ok", [20_000])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
def test_a_frame_that_leaves_no_room_is_still_refused(start):
    worker = start("--max-worker-bytes=32000000")
    key, _ = worker.load()
    # One of these sizes just fits, and leaves next to nothing to write the error with.
    for size in range(16_000_000, 2_000_000, -200_000):
        assert worker.call("put", b"\xc1" * size)[0] == "error"
    assert worker.call("count", key, [b"a b"], True) == ("ok", [2])


def test_an_answer_over_the_result_limit_is_not_sent(start):
    worker = start("--max-result-bytes=5000")
    key, _ = worker.load()
    status, (kind, message) = worker.call("encode", key, [b"a " * 1000], True)
    assert (status, kind, "(max_result_bytes)" in message) == ("error", "limit", True)


def test_a_damaged_part_or_key_is_the_callers_error(start):
    worker = start()
    key, _ = worker.load()
    assert worker.call("put", b"\x92\x01") == (
        "error",
        ["invalid", "the tokenizer's part is damaged"],
    )
    for damaged in (key[:-1], msgpack.packb([None] * 8), msgpack.packb(7)):
        problem = ["invalid", "the tokenizer's key is damaged"]
        assert worker.call("count", damaged, [b"a"], True) == ("error", problem)


@pytest.mark.skipif(not kernels.ENABLED or sys.platform != "linux", reason="needs a cap and speed")
def test_a_word_cache_that_cannot_grow_fails_no_request(start):
    worker = start(f"--max-worker-bytes={64 * 2**20}")
    key, _ = worker.load()
    for first in range(0, 1_200_000, 4000):
        text = " ".join(map(str, range(first, first + 4000))).encode()
        assert worker.call("count", key, [text], False) == ("ok", [4000])


def test_requests_of_one_write_get_their_answers_in_order(start):
    worker = start()
    key, _ = worker.load()
    texts = [b"a", b"a b", b"\xff", b"b " * 20_000, ["a", "b a"], b"", b"a " * 600_000, b"b"] * 3
    frames = [msgpack.packb([n, "count", [key, [text], True]]) for n, text in enumerate(texts, 1)]
    worker.write(b"".join(map(framed, frames)))
    answers = [worker.receive() for _ in texts]
    assert [answer[0] for answer in answers] == list(range(1, len(texts) + 1))
    counts = [value[0] if status == "ok" else None for _, status, value in answers]
    assert counts == [1, 2, None, 20_000, 3, 0, 600_000, 1] * 3
