"""What a worker imports, and when."""

import subprocess
import sys
from array import array

import msgpack
import pytest
from support.workers import Worker

from pytok_port import kernels

# The operation `info` also lists the modules that are loaded.
LISTING = """
import runpy, sys
from pytok_port.port.operations import Operations
info = Operations.info
Operations.info = lambda self: info(self) | {"modules": list(sys.modules)}
runpy.run_module("pytok_port", run_name="__main__")
"""
NOT_FOR_SERVING = {
    *(f"pytok_port.{name}" for name in ("chat", "chunking", "classic", "cli", "encoding")),
    *(f"pytok_port.{name}" for name in ("formats", "sources", "tokenizer", "trainers")),
    *("json", "logging", "ssl", "urllib.request", "uuid", "jinja2", "google.protobuf"),
}
# It fills the memory up to the cap, imports, and then tells whether the cap is back.
IMPORT_WHEN_FULL = """
from pytok_port.port import memory
memory.cap(60_000_000)
held = []
try:
    while True:
        held.append(bytearray(100_000))
except MemoryError:
    held.pop()
from pytok_port.chat import templated
held.clear()
import json
assert json.scanner.c_make_scanner
try:
    bytearray(60_000_000)
except MemoryError:
    print("capped")
"""


@pytest.fixture
def worker():
    started = Worker(command=("-c", LISTING))
    yield started
    with started.process as process:
        process.kill()


def test_a_worker_greets_with_all_that_serving_needs_and_no_more(published, worker):
    loader = Worker()
    with loader.process:
        key, parts = loader.load(published[0])
    at_hello = set(worker.hello[2]["modules"])
    assert not at_hello & NOT_FOR_SERVING
    for part in parts.values():
        worker.call("put", part)
    for operation in ("encode", "encode_compact", "ids", "count"):
        assert worker.call(operation, key, ["Héllo, 世界 </s>".encode()], True)[0] == "ok"
    assert worker.call("decode", key, [array("I", [500, 600]).tobytes()], True)[0] == "ok"
    later = set(worker.call("info")[1]["modules"]) - at_hello
    # Without the kernels, `regex` runs the patterns, and is imported with the first of them.
    assert not later or (not kernels.ENABLED and "regex" in later)


def test_loading_a_file_imports_nothing_for_the_network(worker):
    document = b'{"model": {"type": "WordLevel", "vocab": {"a": 0}}}'
    files = {"": [document, len(document)]}
    status, loaded = worker.call("load_folder", "tokenizer.json", files, {}, "", None, [None] * 3)
    assert (status, msgpack.unpackb(loaded["model"][1])[2]) == ("ok", b"a\xff")
    modules = set(worker.call("info")[1]["modules"])
    assert "pytok_port.formats" in modules
    assert not modules & {"ssl", "urllib.request", "pytok_port.trainers", "pytok_port.chat"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
def test_an_import_is_whole_even_if_memory_is_full():
    assert subprocess.check_output([sys.executable, "-c", IMPORT_WHEN_FULL]) == b"capped\n"
