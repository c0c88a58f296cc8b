"""Growable memory. No other kernel allocates or frees."""

import cython
from cython.cimports.libc.stdlib import calloc, free, realloc
from cython.cimports.libc.string import memset
from cython.cimports.posix.stdlib import posix_memalign
from cython.cimports.pytok_port.kernels.native import (
    PADDING,
    isize,
    p_u8,
    p_u32,
    u32,
    want_huge_pages,
)

_KEPT_SCRATCH = cython.declare(isize, 1024 * 1024)
_HUGE_PAGE = cython.declare(isize, 2 * 1024 * 1024)
_oversized: list["Buffer"] = []


@cython.cclass
class Buffer:
    """Bytes with `PADDING` more behind them. `scratch` contents last for one call only."""

    def __init__(self, scratch: bool = True) -> None:
        self.data: p_u8 = cython.NULL
        self.capacity = -1
        self.scratch = scratch

    def __dealloc__(self) -> None:
        free(self.data)

    @cython.cfunc
    def reserve(self, size: isize) -> p_u8:
        """Make room for `size` bytes, keeping the contents. Earlier pointers become invalid."""
        if size > self.capacity:
            size = max(size, self.capacity + self.capacity // 2)
            data = cython.cast(p_u8, realloc(self.data, size + PADDING))
            if not data:
                raise MemoryError
            outgrown: cython.bint = self.scratch and self.capacity <= _KEPT_SCRATCH < size
            self.data, self.capacity = data, size
            if outgrown:
                _oversized.append(self)
        return self.data

    @cython.cfunc
    def zeroed(self, size: isize) -> p_u8:
        """Replace the contents with `size` zeros."""
        data = cython.cast(p_u8, calloc(size + PADDING, 1))
        if not data:
            raise MemoryError
        free(self.data)
        self.data, self.capacity = data, size
        return data

    @cython.cfunc
    def table(self, size: isize) -> p_u8:
        """As `zeroed`, for memory that is read at random: aligned, and in huge pages if large."""
        alignment = _HUGE_PAGE if size >= _HUGE_PAGE else 64
        data: cython.p_void = cython.NULL
        if posix_memalign(cython.address(data), alignment, size + PADDING):
            raise MemoryError
        if size >= _HUGE_PAGE:
            want_huge_pages(data, size)
        free(self.data)
        self.data, self.capacity = cython.cast(p_u8, memset(data, 0, size + PADDING)), size
        return self.data


@cython.cclass
class Numbers(Buffer):
    """A list of `size` unsigned 32-bit numbers."""

    def __cinit__(self) -> None:
        self.size = 0

    @cython.cfunc
    def room(self, extra: isize) -> p_u32:
        """The first number, with room for `extra` more after the last."""
        if 4 * (self.size + extra) > self.capacity:
            self.reserve(4 * (self.size + extra))
        return cython.cast(p_u32, self.data)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_pair(self, first: u32, second: u32) -> cython.int:
        items = self.room(2)
        items[self.size], items[self.size + 1] = first, second
        self.size += 2
        return 0


@cython.cfunc
@cython.exceptval(-1, check=True)
def release_scratch() -> cython.int:
    """Give back what one large text took."""
    while _oversized:
        buffer: Buffer = _oversized.pop()
        free(buffer.data)
        buffer.data, buffer.capacity = cython.NULL, -1
    return 0
