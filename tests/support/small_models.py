"""Tiny models for the tests of loading."""

import struct

LETTERS = {
    "model": {"type": "WordLevel", "vocab": {"<unk>": 0, "a": 1, "b": 2}},
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "truncation": {"max_length": 1},
}


def gguf():
    """Its metadata is larger than the first read."""

    def text(value):
        return struct.pack("<Q", len(value.encode())) + value.encode()

    entries = {
        "padding": struct.pack("<I", 8) + text("x" * 1_500_000),
        "model": struct.pack("<I", 8) + text("bert"),
        "tokens": struct.pack("<IIQ", 9, 8, 4) + b"".join(map(text, ["?", "<", ">", "▁a"])),
        "unknown_token_id": struct.pack("<II", 4, 0),
        "bos_token_id": struct.pack("<II", 4, 1),
        "seperator_token_id": struct.pack("<II", 4, 2),
    }
    body = b"".join(text(f"tokenizer.ggml.{key}") + value for key, value in entries.items())
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(entries)) + body
