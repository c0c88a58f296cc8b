"""A real worker process, and a client that talks to it over pipes."""

import subprocess
import sys

import msgpack
import pytest

from pytok_port import Tokenizer
from pytok_port.port.cache import ROLES

SMALL = Tokenizer(
    {"type": "WordLevel", "vocab": {"<unk>": 0, "a": 1, "b": 2}},
    pre_tokenizer={"type": "WhitespaceSplit"},
)


def framed(payload):
    return len(payload).to_bytes(4) + payload


class Worker:
    def __init__(self, *flags, command=("-m", "pytok_port"), **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([sys.executable, *command, *flags], **pipes, **options)
        self.hello = self.receive()

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def receive(self):
        size = int.from_bytes(self.process.stdout.read(4))
        return msgpack.unpackb(self.process.stdout.read(size))

    def call(self, operation, *arguments, request_id=7):
        self.write(framed(msgpack.packb([request_id, operation, arguments])))
        answered, status, payload = self.receive()
        assert answered == request_id
        return status, payload

    def load(self, tokenizer=SMALL):
        status, loaded = self.call("load", [None, tokenizer.to_json().encode()], None, None)
        assert status == "ok"
        parts = dict(loaded[role] for role in ROLES if loaded[role])
        return msgpack.packb(
            [loaded[role] and loaded[role][0] for role in ROLES] + [None] * 2
        ), parts


@pytest.fixture
def start():
    workers = []
    yield lambda *flags, **options: workers.append(Worker(*flags, **options)) or workers[-1]
    for worker in workers:
        with worker.process as process:
            process.kill()
