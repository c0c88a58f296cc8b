"""Joining the texts of ids, for `detokenizer.Detokenizer`."""

from collections.abc import Callable

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.buffers import Buffer
from cython.cimports.pytok_port.kernels.native import bytes_of, isize, p_u8, p_u32, to_bytes, u32

Image = Callable[[int, bool, bool], tuple[bytes, bool, bool] | None]

_KNOWN = cython.declare(u32, 1)
_ABSENT = cython.declare(u32, 2)
_SPECIAL = cython.declare(u32, 4)
_BYTE = cython.declare(u32, 8)


@cython.final
@cython.cclass
class Joiner:
    """Remembers each id's image in the middle of a text. The ends of a text are asked for anew.

    Another thread may run during a callback, so no pointer into `_texts` is held across one.
    """

    _count: isize
    # For each id: flags, and the start and size of its text.
    _entries: Buffer
    _texts: Buffer
    _texts_size: isize

    def __init__(self, count: isize) -> None:
        self._count = count
        self._entries, self._texts = Buffer(scratch=False), Buffer(scratch=False)
        self._entries.zeroed(12 * count)
        self._texts.reserve(0)

    def size(self) -> int:
        return self._entries.capacity + self._texts.capacity

    def join(self, packed: bytes, skip_special: cython.bint, image: Image) -> bytes:
        ids, entries = cython.cast(p_u32, bytes_of(packed)), cython.cast(p_u32, self._entries.data)
        skipped = _ABSENT | _SPECIAL if skip_special else _ABSENT
        first: isize = -1
        last: isize = -1
        for index in range(len(packed) // 4):
            if ids[index] < self._count:
                if not entries[3 * ids[index]]:
                    self._learn(ids[index], image)
                if not entries[3 * ids[index]] & skipped:
                    first, last = index if first < 0 else first, index
        out = _Output(8 * (last - first))
        for index in range(max(first, 0), last + 1):
            if index == first or index == last:  # noqa: PLR1714 - a tuple would be built
                text, _, is_byte = image(ids[index], index == first, index == last) or _NOTHING
                out.add(bytes_of(text), len(text), is_byte)
            elif ids[index] < self._count and not entries[3 * ids[index]] & skipped:
                entry = entries + 3 * ids[index]
                out.add(self._texts.data + entry[1], entry[2], entry[0] & _BYTE != 0)
        out.end_bytes()
        return to_bytes(out.buffer.data, out.size)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _learn(self, number: u32, image: Image) -> cython.int:
        found = image(number, False, False)
        text: bytes
        text, special, is_byte = found or _NOTHING
        entry = cython.cast(p_u32, self._entries.data) + 3 * number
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
    buffer: Buffer
    size: isize
    # How many of the last bytes came from byte tokens.
    _bytes: isize

    def __init__(self, expected: isize) -> None:
        self.buffer = Buffer(scratch=False)
        self.buffer.reserve(expected)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1, check=True)
    def add(self, data: p_u8, size: isize, is_byte: cython.bint) -> cython.int:
        if self._bytes and not is_byte:
            self.end_bytes()
        if self.size + size > self.buffer.capacity:
            self.buffer.reserve(self.size + size)
        memcpy(self.buffer.data + self.size, data, size)
        self.size += size
        self._bytes += is_byte
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def end_bytes(self) -> cython.int:
        """A run of byte tokens that isn't UTF-8 becomes one U+FFFD for each."""
        count, self._bytes = self._bytes, 0
        try:
            to_bytes(self.buffer.data + self.size - count, count).decode()
        except UnicodeDecodeError:
            replacement: bytes = "\ufffd".encode() * count
            self.size -= count
            self.add(bytes_of(replacement), len(replacement), False)
        return 0
