"""Writes small GGUF files."""

import struct

from pytok_port.text.byte_alphabet import ALPHABET

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
_TYPES = {int: (5, "<i"), float: (6, "<f"), bool: (7, "<?"), str: (8, ""), bytes: (8, "")}


def _item(value):
    if isinstance(value, str | bytes):
        data = value.encode() if isinstance(value, str) else value
        return struct.pack("<Q", len(data)) + data
    return struct.pack(_TYPES[type(value)][1], value)


def _value(value):
    if isinstance(value, list):
        head = struct.pack("<IIQ", 9, _TYPES[type(value[0])][0], len(value))
        return head + b"".join(map(_item, value))
    return struct.pack("<I", _TYPES[type(value)][0]) + _item(value)


def gguf(values):
    """A key without a dot is under `tokenizer.ggml`, and one whose value is None is left out."""
    entries = [
        _item(key if "." in key else f"tokenizer.ggml.{key}") + _value(value)
        for key, value in values.items()
        if value is not None
    ]
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(entries)) + b"".join(entries)


def byte_level(merges=("h i", "Ġ hi"), added=(("<s>", CONTROL), ("<|im_end|>", CONTROL))):
    """The values of a BPE whose ids are the 256 bytes, then `added`, then what `merges` make."""
    merged = [merge.replace(" ", "") for merge in merges]
    return {
        "general.architecture": "llama",
        "llama.context_length": 4096,
        "model": "gpt2",
        "pre": "qwen2",
        "tokens": [*ALPHABET, *(text for text, _ in added), *merged],
        "token_type": [NORMAL] * 256 + [kind for _, kind in added] + [NORMAL] * len(merged),
        "merges": list(merges),
        "bos_token_id": 256,
        "eos_token_id": 257,
    }
