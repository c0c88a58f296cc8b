"""Growable arrays that work without the GIL. No other kernel allocates or frees.

    │ `size` items in use │ free room │ `PADDING` bytes │
    └─────── `capacity` bytes ────────┘

Invariant: once a buffer has memory, the padding may be read and written, so a loop can work in
whole words or vectors and overshoot the end. Growing may move the data, so take a pointer only
after the last `reserve` or `end`. A buffer with no memory has the capacity -1.
"""

from __future__ import annotations

import cython
from cython import NULL
from cython.cimports.libc.stdlib import calloc, free, realloc
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.posix.stdlib import posix_memalign
from cython.cimports.pytok_port.kernels.layouts import Span, Token, p_Span, p_Token
from cython.cimports.pytok_port.kernels.native import PADDING, bytes_of, isize, p_u8, p_u32, u32
from cython.cimports.pytok_port.kernels.system import want_huge_pages

_HUGE_PAGE = cython.declare(cython.const[isize], 2 * 1024 * 1024)
_CACHE_LINE = cython.declare(cython.const[isize], 64)


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1)
def _out_of_memory() -> cython.int:
    raise MemoryError


@cython.cclass
class Buffer:
    """Owns `capacity` bytes and their padding. A subclass counts its items in `size`."""

    data: p_u8
    capacity: isize
    size: isize

    def __cinit__(self) -> None:
        self.capacity = -1

    def __dealloc__(self) -> None:
        free(self.data)

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(NULL)
    def reserve(self, size: isize) -> p_u8:
        """Make room for `size` bytes, keeping the contents. Earlier pointers become invalid."""
        if size > self.capacity:
            self._grow(max(size, self.capacity + self.capacity // 2))
        return self.data

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1)
    def _grow(self, capacity: isize) -> cython.int:
        data = cython.cast(p_u8, realloc(self.data, capacity + PADDING))
        if not data:
            _out_of_memory()
        self.data, self.capacity = data, capacity
        return 0

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(NULL)
    def zeroed(self, size: isize) -> p_u8:
        """Replace the contents with `size` zeros, which take no memory until they are used."""
        data = cython.cast(p_u8, calloc(size + PADDING, 1))
        if not data:
            _out_of_memory()
        free(self.data)
        self.data, self.capacity = data, size
        return data

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(NULL)
    def zeroed_table(self, size: isize) -> p_u8:
        """As `zeroed`, for memory that is read at random: aligned, and in huge pages if large."""
        if not self.try_table(size):
            _out_of_memory()
        return self.data

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(check=False)
    def try_table(self, size: isize) -> cython.bint:
        """As `zeroed_table`, but gives False if there is no memory."""
        alignment = _HUGE_PAGE if size >= _HUGE_PAGE else _CACHE_LINE
        data: cython.p_void = NULL
        if posix_memalign(cython.address(data), alignment, size + PADDING):
            return False
        if size >= _HUGE_PAGE:
            want_huge_pages(data, size)
        free(self.data)
        self.data, self.capacity = cython.cast(p_u8, memset(data, 0, size + PADDING)), size
        return True

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(check=False)
    def release(self) -> cython.void:
        free(self.data)
        self.data, self.capacity, self.size = NULL, -1, 0

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def swap(self, other: Buffer) -> cython.void:
        """Exchange the contents. Without the GIL, the objects themselves can't be exchanged."""
        self.data, other.data = other.data, self.data
        self.capacity, other.capacity = other.capacity, self.capacity
        self.size, other.size = other.size, self.size


@cython.final
@cython.cclass
class Bytes(Buffer):
    """A byte string that, unlike Python's, has padding and can be read without the GIL."""

    def __init__(self, contents: bytes = b"") -> None:
        self.reserve(len(contents))
        self.add(bytes_of(contents), len(contents))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(NULL)
    def end(self, extra: isize) -> p_u8:
        """The place after the last item, with room for `extra` more."""
        return self.reserve(self.size + extra) + self.size

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add(self, data: cython.p_void, size: isize) -> cython.int:
        if size:
            memcpy(self.end(size), data, size)
        self.size += size
        return 0


@cython.final
@cython.cclass
class Numbers(Buffer):
    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def items(self) -> p_u32:
        return cython.cast(p_u32, self.data)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(NULL)
    def end(self, extra: isize) -> p_u32:
        return (
            cython.cast(p_u32, self.reserve((self.size + extra) * cython.sizeof(u32))) + self.size
        )

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add(self, number: u32) -> cython.int:
        self.end(1)[0] = number
        self.size += 1
        return 0


@cython.final
@cython.cclass
class Spans(Buffer):
    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def items(self) -> p_Span:
        return cython.cast(p_Span, self.data)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(NULL)
    def end(self, extra: isize) -> p_Span:
        return (
            cython.cast(p_Span, self.reserve((self.size + extra) * cython.sizeof(Span))) + self.size
        )

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add(self, start: u32, stop: u32) -> cython.int:
        span = self.end(1)
        span[0].start, span[0].stop = start, stop
        self.size += 1
        return 0


@cython.final
@cython.cclass
class Tokens(Buffer):
    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def items(self) -> p_Token:
        return cython.cast(p_Token, self.data)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(NULL)
    def end(self, extra: isize) -> p_Token:
        return (
            cython.cast(p_Token, self.reserve((self.size + extra) * cython.sizeof(Token)))
            + self.size
        )

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add(self, token_id: u32, start: u32, stop: u32) -> cython.int:
        token = self.end(1)
        token[0].id, token[0].start, token[0].stop = token_id, start, stop
        self.size += 1
        return 0
