"""For Erlang apps on ErlPort: `python:call(P, 'pytok_port.erlport', encode, [Path, Text])`.

Paths and texts are binaries or charlists. Results are integers, lists of them, and binaries.
"""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from pytok_port.text.utf8 import checked_str
from pytok_port.tokenizer import Tokenizer

__all__ = ["count", "decode", "encode"]

_Chars = bytes | str | Iterable[int]


def _text(value: _Chars) -> str:
    return checked_str(value if isinstance(value, bytes | str) else "".join(map(chr, value)))


@lru_cache(maxsize=8)
def _load(path: Path, _modified: int) -> Tokenizer:
    return Tokenizer.from_file(path)


def _tokenizer(path: _Chars) -> Tokenizer:
    file = Path(_text(path))
    return _load(file, file.stat().st_mtime_ns)


def encode(path: _Chars, text: _Chars) -> list[int]:
    """The ids of a text, by the tokenizer in a file. It is loaded again when the file changes."""
    return _tokenizer(path).encode_ids(_text(text)).tolist()


def decode(path: _Chars, ids: Iterable[int]) -> bytes:
    """The UTF-8 text of ids, without special tokens."""
    return _tokenizer(path).decode(list(ids)).encode()


def count(path: _Chars, text: _Chars) -> int:
    """The number of tokens of a text, without truncation or padding."""
    return _tokenizer(path).count(_text(text))
