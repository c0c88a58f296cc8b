"""The keys and values at the start of a GGUF file. Its weights come later, and are never read.

    "GGUF"  version: u32  tensor count: u64  key count: u64
    for each key:  name: string  type: u32  value

A string is a u64 length and its UTF-8. An array is its items' type, a u64 count and the items.
One pass finds where each value is. Only the values that are asked for are decoded.
"""

import struct
from typing import Any, NamedTuple, NoReturn, TypeVar

from pytok_port.errors import IncompleteError, TokenizerError
from pytok_port.limits import Limits, check_limit
from pytok_port.sources.file import Source
from pytok_port.sources.folder import GGUF_MAGIC

T = TypeVar("T")

TOKENS = "tokenizer.ggml.tokens"
_VERSIONS = (2, 3)
_STRING, _ARRAY = 8, 9
# The `struct` code of each other type.
_CODES = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
_PYTHON_TYPES = dict.fromkeys(_CODES, int) | {6: float, 7: bool, _STRING: str, 12: float}
_TYPE_NAMES = {int: "integer", float: "float", bool: "boolean", str: "string"}
_LENGTH = struct.Struct("<Q")
# The fewest bytes that a key with its value, and the description of a tensor, can take.
_SMALLEST_KEY, _SMALLEST_TENSOR = 13, 24
# Published files have fewer than a hundred keys.
_MOST_KEYS = 2**16
# Generous sizes, for guessing how much more to read. A token's includes its share of the merges.
_BYTES_PER_TOKEN, _BYTES_PER_STRING, _BYTES_AFTER_ARRAYS = 64, 24, 2**16


class _Value(NamedTuple):
    """Where a value's items are. One that is no array has a single item."""

    item_type: int
    is_array: bool
    item_count: int
    start: int


class Metadata:
    """A file's values by key. Asking for one as another type raises an error that names it.

    Raises `IncompleteError` if `source` is the start of a file, and the metadata goes on past it.
    """

    def __init__(self, source: Source, limits: Limits) -> None:
        self._data = source.data
        self._values = _Scanner(source, limits).values()

    def keys_under(self, prefix: str) -> list[str]:
        return [key for key in self._values if key.startswith(prefix)]

    def optional(self, key: str, kind: type[T]) -> T | None:
        return self._items(key, kind, is_array=False)[0] if key in self._values else None

    def get(self, key: str, kind: type[T], *, default: T) -> T:
        value = self.optional(key, kind)
        return default if value is None else value

    def array(self, key: str, kind: type[T]) -> list[T]:
        """An array's items, or none if the key is absent. Integers also count as floats."""
        return self._items(key, kind, is_array=True) if key in self._values else []

    def _items(self, key: str, kind: type, *, is_array: bool) -> list[Any]:
        value = self._values[key]
        found = _PYTHON_TYPES[value.item_type]
        if value.is_array != is_array or (found is not kind and (found, kind) != (int, float)):
            expected = _describe(kind, is_array=is_array)
            got = _describe(found, is_array=value.is_array)
            raise TokenizerError(f"{key}: expected the type {expected}, got {got}")
        if value.item_type == _STRING:
            return self._strings(key, value)
        layout = f"<{value.item_count}{_CODES[value.item_type]}"
        return list(struct.unpack_from(layout, self._data, value.start))

    def _strings(self, key: str, value: _Value) -> list[str]:
        data, end, length_at = self._data, value.start, _LENGTH.unpack_from
        strings: list[str] = []
        try:
            for _ in range(value.item_count):
                start = end + 8
                end = start + length_at(data, end)[0]
                strings.append(data[start:end].decode())
        except UnicodeDecodeError:
            place = f"{key}[{len(strings)}]" if value.is_array else key
            raise TokenizerError(f"{place}: not valid UTF-8") from None
        return strings


def _describe(kind: type, *, is_array: bool) -> str:
    return "array of " * is_array + _TYPE_NAMES[kind]


class _Scanner:
    """Steps over the metadata. Each count is checked against the file's size before it is used."""

    def __init__(self, source: Source, limits: Limits) -> None:
        self.data = source.data
        self.file_size = len(source.data) if source.whole_size is None else source.whole_size
        self.limits = limits
        self.position = 0
        # What is being read, for errors, and where the metadata is thought to end.
        self.place = "the header"
        self.likely_end = 0

    def values(self) -> dict[str, _Value]:
        values: dict[str, _Value] = {}
        for index in range(self._header()):
            self.place = f"the key at index {index}"
            start = self._skip(self._number("Q"))
            key = self.data[start : self.position].decode(errors="replace")
            self.place = repr(key[:80])
            if key in values:
                raise TokenizerError(f"the key {self.place} comes twice; the file is damaged")
            values[key] = self._value(key)
        return values

    def _header(self) -> int:
        """Check the header, and return the number of keys."""
        if not GGUF_MAGIC.startswith(self.data[: len(GGUF_MAGIC)]):
            raise TokenizerError('this is not a GGUF file: it does not start with "GGUF"')
        self._skip(len(GGUF_MAGIC))
        version = self._number("I")
        if int.from_bytes(version.to_bytes(4, "big"), "little") in _VERSIONS:
            raise TokenizerError("a big-endian GGUF file is unsupported")
        if version not in _VERSIONS:
            raise TokenizerError(f"GGUF version {version} is unsupported: expected 2 or 3")
        tensor_count, key_count = self._number("Q"), self._number("Q")
        self._check_claim(tensor_count, _SMALLEST_TENSOR, "tensors")
        self._check_claim(key_count, _SMALLEST_KEY, "keys")
        if key_count > _MOST_KEYS:
            raise TokenizerError(f"the header claims {key_count} keys; at most {_MOST_KEYS} load")
        return key_count

    def _value(self, key: str) -> _Value:
        item_type, count = self._number("I"), 1
        is_array = item_type == _ARRAY
        if is_array:
            item_type, count = self._number("I"), self._number("Q")
        if item_type not in _PYTHON_TYPES:
            raise TokenizerError(f"{self.place} has the unsupported value type {item_type}")
        value = _Value(item_type, is_array, count, self.position)
        item_size = struct.calcsize("<" + _CODES.get(item_type, "Q"))
        if is_array:
            self._check_claim(count, item_size, "items")
        if key == TOKENS:
            check_limit(self.limits, "max_token_id", count - 1, "the highest id")
        if item_type == _STRING:
            self._skip_strings(count, _BYTES_PER_TOKEN if key == TOKENS else _BYTES_PER_STRING)
        else:
            self._skip(count * item_size)
        return value

    def _skip_strings(self, count: int, likely_size: int) -> None:
        data, end, length_at = self.data, self.position, _LENGTH.unpack_from
        self.likely_end = max(self.likely_end, end + count * likely_size)
        # If even the lengths aren't all here, there is no need to walk through them.
        self._require(end + count * 8)
        last_length = len(data) - 8
        for _ in range(count):
            if end > last_length:
                self._fall_short(end + 8)
            end += 8 + length_at(data, end)[0]
        self._skip(end - self.position)

    def _number(self, code: str) -> int:
        start = self._skip(struct.calcsize("<" + code))
        number: int = struct.unpack_from("<" + code, self.data, start)[0]
        return number

    def _skip(self, size: int) -> int:
        """Step over some bytes, and return where they start."""
        start = self.position
        self.position += size
        self._require(self.position)
        return start

    def _check_claim(self, count: int, smallest_size: int, what: str) -> None:
        if self.position + count * smallest_size > self.file_size:
            raise TokenizerError(
                f"the file is cut off or damaged: {self.place} claims {count} {what}, "
                f"more than its {self.file_size} bytes can hold"
            )

    def _require(self, end: int) -> None:
        if end > min(len(self.data), self.limits.max_file_bytes):
            self._fall_short(end)

    def _fall_short(self, end: int) -> NoReturn:
        if end > self.file_size:
            raise TokenizerError(
                f"the file is cut off or damaged: {self.place} goes past its {self.file_size} "
                "bytes; download it again"
            )
        check_limit(self.limits, "max_file_bytes", end, "the least size of the GGUF metadata")
        # Ask for at least half as much again, so that any file takes few rounds of reading.
        guess = max(end, self.likely_end, len(self.data) * 3 // 2) + _BYTES_AFTER_ARRAYS
        raise IncompleteError(min(guess, self.file_size, self.limits.max_file_bytes))
