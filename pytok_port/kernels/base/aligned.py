"""Text that remembers where each of its bytes came from, as `text.aligned.Aligned` does.

`data` and `origins` are parallel arrays. Lowercasing "aÉb" and stripping its accent gives:

    the caller's text   a  É     b
    its positions       0  1  2  3
    data                a  e  b
    origins             0  1  3

Invariant: all bytes of one character have the same origin, which is the start of a character in the
caller's text. An origin with the bit `EMPTY_SPAN` marks inserted text that covers none of the
caller's. That bit is why a text must stay under 2 GiB.
"""

from __future__ import annotations

from array import array

import cython
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pytok_port.kernels.native import (
    EMPTY_SPAN,
    bytes_of,
    copy_padded,
    is_ascii8,
    isize,
    p_u8,
    p_u32,
    u32,
    u64,
)

from pytok_port.errors import LimitError
from pytok_port.kernels.base.buffers import Buffer


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1)
def refuse_size(subject: cython.p_const_char) -> cython.int:
    raise LimitError(f"{subject.decode()} larger than 2 GiB")


@cython.final
@cython.cclass
class Aligned:
    """Valid from `clear` until the end of the call. It has `origins` only if `tracked`.

    A byte's origin is the position of the first byte of its character in the caller's text.
    """

    data: p_u8
    origins: p_u32
    size: isize
    capacity: isize
    tracked: cython.bint
    # Where this text starts in the caller's text.
    start: u32
    data_memory: Buffer
    origins_memory: Buffer

    def __init__(self) -> None:
        self.data_memory, self.origins_memory = Buffer(), Buffer()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def clear(self, tracked: cython.bint, start: u32) -> cython.int:
        self.size, self.tracked, self.start = 0, tracked, start
        return self._grow(0)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def room(self, extra: isize) -> cython.int:
        """Make room for `extra` more bytes. Earlier pointers into the text become invalid."""
        if self.size + extra > self.capacity:
            self._grow(self.size + extra)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _grow(self, size: isize) -> cython.int:
        if size >= EMPTY_SPAN:
            refuse_size(b"normalizing would make the text")
        self.data = self.data_memory.reserve(size)
        self.capacity = min(self.data_memory.capacity, EMPTY_SPAN - 1)
        if self.tracked:
            self.origins = cython.cast(
                p_u32, self.origins_memory.reserve(self.capacity * cython.sizeof(u32))
            )
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def take(self, other: Aligned) -> cython.void:
        """Take over the buffers of `other`, which must be cleared before its next use."""
        self.data_memory.swap(other.data_memory)
        self.origins_memory.swap(other.origins_memory)
        self.data, self.origins, self.size = other.data, other.origins, other.size
        self.capacity, self.tracked, self.start = other.capacity, other.tracked, other.start

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def load(self, data: p_u8, start: isize, stop: isize, tracked: cython.bint) -> cython.int:
        """Copy `data[start:stop]` of the caller's text, and work out its origins if `tracked`."""
        self.clear(tracked, start)
        self.room(stop - start)
        self.size = stop - start
        memcpy(self.data, data + start, self.size)
        if not tracked:
            return 0
        # The padding lets the last block of eight overshoot.
        memset(self.data + self.size, 0, 8)
        copied, origins = self.data, self.origins
        lead: u32 = start
        at: u32
        for block in range(0, self.size, 8):
            position: u32 = start + block
            if is_ascii8(copied + block):
                for at in range(8):
                    (origins + block)[at] = position + at
                continue
            for at in range(8):
                lead = lead if copied[block + at] & 0xC0 == 0x80 else position + at
                origins[block + at] = lead
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def copy(self, source: Aligned, start: isize, stop: isize) -> cython.int:
        """Append `source[start:stop]` with its origins."""
        size = stop - start
        self.room(size)
        copy_padded(self.data + self.size, source.data + start, size)
        if self.tracked and size <= 16:
            memcpy(self.origins + self.size, source.origins + start, 16 * cython.sizeof(u32))
        elif self.tracked:
            memcpy(self.origins + self.size, source.origins + start, size * cython.sizeof(u32))
        self.size += size
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def put(self, data: p_u8, size: isize, origin: u32) -> cython.int:
        """Append bytes that all have one origin."""
        self.room(size)
        memcpy(self.data + self.size, data, size)
        for index in range(size if self.tracked else 0):
            self.origins[self.size + index] = origin
        self.size += size
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def put_short(self, packed: u64, size: isize, origin: u32) -> cython.void:
        """As `put`, for up to eight bytes that are packed in a number.

        The caller has made room for `size` bytes. All eight are written, which the padding allows.
        """
        memcpy(self.data + self.size, cython.address(packed), 8)
        if self.tracked:
            origins = self.origins + self.size
            for at in range(8):
                origins[at] = origin
        self.size += size

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def origin(self, position: isize) -> u32:
        """The origin of a byte. Position -1 gives the empty span at the text's start."""
        if not self.tracked:
            return 0
        return self.origins[position] if position >= 0 else self.start | EMPTY_SPAN


@cython.final
@cython.cclass
class CharSet:
    """A set of code points, from the ascending `bounds` of a `unicode.charset.CharSet`.

    A code point is a member if an odd number of bounds are at or below it.
    """

    _memory: bytes
    _bounds: p_u32
    _count: isize

    def __init__(self, bounds: tuple[int, ...]) -> None:
        self._memory = array("I", bounds).tobytes()
        self._bounds, self._count = cython.cast(p_u32, bytes_of(self._memory)), len(bounds)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def has(self, code: u32) -> cython.bint:
        low: isize = 0
        high = self._count
        while low < high:
            middle = (low + high) // 2
            if self._bounds[middle] <= code:
                low = middle + 1
            else:
                high = middle
        return low % 2 == 1
