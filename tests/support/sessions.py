"""A client of the protocol that needs no process."""

import json

import msgpack

from pytok_port import Limits
from pytok_port.port.protocol import Session

MODEL = {"type": "WordLevel", "vocab": {"<unk>": 0, "a": 1, "b": 2}}
PARTS = ("model", "added_tokens", "normalizer", "pre_tokenizer", "post_processor", "decoder")


class Client:
    def __init__(self, cache_bytes=2**30, **limits):
        self.frames = []
        self.session = Session(self.frames.append, Limits(**limits), cache_bytes)

    def take(self):
        answers = list(map(msgpack.unpackb, self.frames))
        self.frames.clear()
        return answers

    def call(self, operation, *arguments, request_id=7):
        self.session.handle(msgpack.packb([request_id, operation, arguments]))
        [(answered, status, value)] = self.take()
        assert answered == request_id
        return status, value

    def build(self, model=MODEL):
        """A tokenizer's key, and its parts by digest."""
        document = {"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}}
        status, built = self.call("build", document)
        assert status == "ok"
        parts = [built[name] for name in PARTS]
        digests = [part and part[0] for part in parts]
        return msgpack.packb([*digests, None, None]), dict(filter(None, parts))


def key_of(client, document):
    status, loaded = client.call("load", [None, json.dumps(document).encode()], None, None)
    assert status == "ok", loaded
    digests = [loaded[name] and loaded[name][0] for name in PARTS]
    return msgpack.packb([*digests, loaded["truncation"], loaded["padding"]])
