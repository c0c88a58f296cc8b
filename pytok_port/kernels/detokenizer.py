"""Joining the texts of ids, for `engine.detokenizer.Detokenizer`."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import cython
from cython.cimports.libc.string import memchr, memcpy
from cython.cimports.pytok_port.kernels.buffers import Buffer
from cython.cimports.pytok_port.kernels.native import (
    PADDING,
    bytes_of,
    copy_padded,
    isize,
    new_bytes,
    p_u8,
    p_u32,
    to_bytes,
    u32,
    unspell,
)
from cython.cimports.pytok_port.kernels.vocabulary import Vocabulary

# A `decoders.Rule`: replacements, whether a space goes first, and the prefix that spares it.
Rule: TypeAlias = "tuple[tuple[tuple[str, str], ...], bool, str | None]"
Image: TypeAlias = "Callable[[int, bool, bool], tuple[bytes, bool, bool] | None]"

_KNOWN = cython.declare(u32, 1)
_ABSENT = cython.declare(u32, 2)
_SPECIAL = cython.declare(u32, 4)
_BYTE = cython.declare(u32, 8)


@cython.final
@cython.cclass
class Images:
    """Works out the images of ordinary tokens by the decoder's rules, with no callback."""

    _vocabulary: Vocabulary
    _added: set[int | None]
    _rules: list[tuple[bool, bytes | None, list[tuple[bytes, bytes]]]]
    _spelled: cython.bint

    def __init__(
        self, vocabulary: Vocabulary, added: set[int | None], rules: Sequence[Rule], spelled: bool
    ) -> None:
        self._vocabulary, self._added, self._spelled, self._rules = vocabulary, added, spelled, []
        for replacements, spaced, prefix in rules:
            pairs = [(old.encode(), new.encode()) for old, new in replacements]
            self._rules.append((spaced, None if prefix is None else prefix.encode(), pairs))

    @cython.cfunc
    def of(self, token_id: u32) -> bytes | None:
        """None for an id that is unknown, added, or may be a fallback byte."""
        vocabulary = self._vocabulary
        entry = vocabulary.entry_of(token_id)
        if entry < 0 or token_id in self._added:
            return None
        start = vocabulary.starts[entry]
        text: bytes = to_bytes(vocabulary.text + start, vocabulary.starts[entry + 1] - start - 1)
        old: bytes
        for spaced, prefix, replacements in self._rules:
            if spaced:
                joined = prefix is not None and text.startswith(prefix)
                text = text[len(prefix or b"") :] if joined else b" " + text
            for old, new in replacements:
                if memchr(bytes_of(text), bytes_of(old)[len(old) - 1], len(text)):
                    text = text.replace(old, new)
        if not self._spelled:
            return None if text.startswith(b"<0x") else text
        copy = new_bytes(len(text) + 2)
        memcpy(bytes_of(copy), bytes_of(text), len(text))
        size = unspell(bytes_of(copy), len(text))
        return text if size < 0 else copy[:size]


@cython.final
@cython.cclass
class Joiner:
    """Remembers each id's image in the middle of a text. The ends of a text are asked for anew.

    Another thread may run during a callback, so no pointer into `_texts` is held across one.
    """

    _count: isize
    _images: Images | None
    # For each id: flags, and the start and size of its text.
    _entries: Buffer
    _texts: Buffer
    _texts_size: isize

    def __init__(self, count: isize, images: Images | None) -> None:
        self._count, self._images = count, images
        self._entries, self._texts = Buffer(scratch=False), Buffer(scratch=False)
        self._entries.zeroed(12 * count)
        self._texts.reserve(0)

    def size(self) -> int:
        return self._entries.capacity + self._texts.capacity

    def join(self, packed: bytes, skip_special: cython.bint, image: Image) -> bytes:
        ids, entries = cython.cast(p_u32, bytes_of(packed)), cython.cast(p_u32, self._entries.data)
        skipped: u32 = _ABSENT | _SPECIAL if skip_special else _ABSENT
        known, last = self._count, len(packed) // 4 - 1
        for index in range(last + 1):
            if ids[index] < known and not entries[3 * ids[index]]:
                self._learn(ids[index], image)
        first: isize = 0
        while first <= last and (ids[first] >= known or entries[3 * ids[first]] & skipped):
            first += 1
        while first < last and (ids[last] >= known or entries[3 * ids[last]] & skipped):
            last -= 1
        out: _Output = _Output(8 * (last - first + 1))
        if first <= last:
            out.add_image(image(ids[first], True, first == last))
        texts = self._texts.data
        for index in range(first + 1, last):
            if ids[index] < known and not entries[3 * ids[index]] & skipped:
                entry = entries + 3 * ids[index]
                out.add(texts + entry[1], entry[2], entry[0] & _BYTE != 0)
        if first < last:
            out.add_image(image(ids[last], False, True))
        out.end_bytes()
        return to_bytes(out.data, out.size)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _learn(self, token_id: u32, image: Image) -> cython.int:
        ordinary = None if self._images is None else self._images.of(token_id)
        found = image(token_id, False, False) if ordinary is None else (ordinary, False, False)
        text: bytes
        text, special, is_byte = found or _NOTHING
        entry = cython.cast(p_u32, self._entries.data) + 3 * token_id
        texts = self._texts.reserve(self._texts_size + len(text))
        memcpy(texts + self._texts_size, bytes_of(text), len(text))
        entry[1], entry[2] = self._texts_size, len(text)
        entry[0] = _KNOWN | _ABSENT * (found is None) | _SPECIAL * special | _BYTE * is_byte
        self._texts_size += len(text)
        return 0


_NOTHING = (b"", False, False)


@cython.final
@cython.cclass
class _Output:
    _buffer: Buffer
    _capacity: isize
    data: p_u8
    size: isize
    # How many of the last bytes came from byte tokens.
    _bytes: isize

    def __init__(self, expected: isize) -> None:
        self._buffer = Buffer(scratch=False)
        self.data, self._capacity = self._buffer.reserve(expected), expected

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1, check=True)
    def add(self, data: p_u8, size: isize, is_byte: cython.bint) -> cython.int:
        if self._bytes and not is_byte:
            self.end_bytes()
        if self.size + size > self._capacity:
            self.data = self._buffer.reserve(self.size + size)
            self._capacity = self._buffer.capacity
        copy_padded(self.data + self.size, data, size)
        self.size += size
        self._bytes += is_byte
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_image(self, image: tuple[bytes, bool, bool] | None) -> cython.int:
        text, _, is_byte = image or _NOTHING
        padded: bytes = text + bytes(PADDING)
        return self.add(bytes_of(padded), len(text), is_byte)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def end_bytes(self) -> cython.int:
        """A run of byte tokens that isn't UTF-8 becomes one U+FFFD for each."""
        count, self._bytes = self._bytes, 0
        try:
            to_bytes(self.data + self.size - count, count).decode()
        except UnicodeDecodeError:
            self.size -= count
            self.add_image(("\ufffd".encode() * count, False, False))
        return 0
