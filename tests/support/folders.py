"""Model folders, each given as a dict from a file's name to its content."""

import json

from pytok_port.formats import folder
from pytok_port.limits import DEFAULT_LIMITS
from pytok_port.sources.folder import MemoryFolder

CONFIG, MAP, ADDED = "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"
WORDS = ["<unk>", "<s>", "</s>", "a", "b", "<x>"]
TOKENIZER = {
    "added_tokens": [],
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "model": {
        "type": "WordLevel",
        "unk_token": "<unk>",
        "vocab": {word: token_id for token_id, word in enumerate(WORDS)},
    },
}
SMALL = {"tokenizer.json": TOKENIZER}


def encoded(files):
    def data(value):
        if isinstance(value, bytes):
            return value
        return (value if isinstance(value, str) else json.dumps(value, indent=1)).encode()

    return {name: data(value) for name, value in files.items()}


def read(files):
    return folder.read(MemoryFolder("model", encoded(files)), DEFAULT_LIMITS)


def on_disk(files, path):
    for name, data in encoded(files).items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_bytes(data)
    return path
