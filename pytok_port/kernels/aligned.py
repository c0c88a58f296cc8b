"""Text that remembers where each of its bytes came from, as `text.aligned.Aligned` does."""

from __future__ import annotations

from array import array

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.buffers import Buffer
from cython.cimports.pytok_port.kernels.native import EMPTY_SPAN, bytes_of, isize, p_u8, p_u32, u32

from pytok_port.errors import LimitError


@cython.cclass
class Aligned:
    """Valid from `clear` until the end of the call. It has `origins` only if `tracked`."""

    def __init__(self) -> None:
        self._data = Buffer()
        self._origins = Buffer()

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def clear(self, tracked: cython.bint, start: u32) -> cython.int:
        self.size, self.capacity = 0, -1
        self.tracked, self.start = tracked, start
        return self.room(0)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def room(self, extra: isize) -> cython.int:
        if self.size + extra > self.capacity:
            if self.size + extra >= EMPTY_SPAN:
                raise LimitError("normalizing would make the text larger than 2 GiB")
            self.data = self._data.reserve(self.size + extra)
            self.capacity = min(self._data.capacity, EMPTY_SPAN - 1)
            if self.tracked:
                self.origins = cython.cast(p_u32, self._origins.reserve(4 * self.capacity))
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def load(self, data: p_u8, start: isize, stop: isize, tracked: cython.bint) -> cython.int:
        """Become a part of the original text."""
        self.clear(tracked, start)
        self.room(stop - start)
        self.size = stop - start
        memcpy(self.data, data + start, self.size)
        origins, lead = self.origins, start
        for position in range(start, stop if tracked else start):
            lead = lead if data[position] & 0xC0 == 0x80 else position
            origins[position - start] = lead
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def copy(self, source: Aligned, start: isize, stop: isize) -> cython.int:
        self.room(stop - start)
        memcpy(self.data + self.size, source.data + start, stop - start)
        if self.tracked:
            memcpy(self.origins + self.size, source.origins + start, 4 * (stop - start))
        self.size += stop - start
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def put(self, data: p_u8, size: isize, origin: u32) -> cython.int:
        self.room(size)
        memcpy(self.data + self.size, data, size)
        for index in range(size if self.tracked else 0):
            self.origins[self.size + index] = origin
        self.size += size
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def origin(self, position: isize) -> u32:
        """The origin of a byte. Position -1 is the empty span at the start."""
        if not self.tracked:
            return 0
        return self.origins[position] if position >= 0 else self.start | EMPTY_SPAN


@cython.cclass
class CharSet:
    """Takes the bounds of a `unicode.charset.CharSet`."""

    def __init__(self, bounds: tuple[int, ...]) -> None:
        self._bounds = array("I", bounds).tobytes()

    @cython.cfunc
    @cython.exceptval(check=False)
    def has(self, code: u32) -> cython.bint:
        bounds = cython.cast(p_u32, bytes_of(self._bounds))
        low, high = 0, len(self._bounds) // 4
        while low < high:
            middle = (low + high) // 2
            if bounds[middle] <= code:
                low = middle + 1
            else:
                high = middle
        return low % 2 == 1
