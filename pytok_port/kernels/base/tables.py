"""Tables: bytes that are built once and then only read, so threads and processes can share them.

Invariant: a table holds offsets and never pointers, so it works at any address, also when it is
mapped from a file. It ends with `PADDING` bytes. A `build_…` function gives a table as a
memoryview, and a class in the same module reads it and keeps that view alive.
"""

import os

import cython
from cython.cimports.pytok_port.kernels.native import (
    PADDING,
    address_of,
    hash_of,
    isize,
    load64,
    mix,
    u64,
)
from cython.cimports.pytok_port.kernels.system import (
    last_error,
    lend_bytes,
    map_file,
    unmap,
    want_huge_pages,
)

from pytok_port.kernels.base.buffers import Buffer


@cython.final
@cython.cclass
class Table(Buffer):
    """A new table of `size` zero bytes, for a `build_…` function to fill."""

    def __init__(self, size: isize) -> None:
        self.zeroed_table(size)

    def __getbuffer__(self, view: cython.pointer[cython.Py_buffer], flags: cython.int) -> None:
        lend_bytes(view, self, self.data, self.capacity + PADDING, True, flags)

    def view(self) -> memoryview:
        """The table with its padding."""
        return memoryview(self)  # type: ignore[arg-type]


@cython.final
@cython.cclass
class MappedFile:
    """A file's bytes. Unlike Python's mmap, it keeps no descriptor open."""

    _data: cython.p_void
    _size: isize

    def __init__(self, descriptor: cython.int, size: isize) -> None:
        self._data, self._size = map_file(descriptor, size), size
        if not self._data:
            error = last_error()
            raise OSError(error, os.strerror(error))
        want_huge_pages(self._data, size)

    def __dealloc__(self) -> None:
        if self._data:
            unmap(self._data, self._size)

    def __getbuffer__(self, view: cython.pointer[cython.Py_buffer], flags: cython.int) -> None:
        lend_bytes(view, self, self._data, self._size, True, flags)

    def view(self) -> memoryview:
        return memoryview(self)  # type: ignore[arg-type]


def checksum(view: memoryview) -> int:
    """A 64-bit checksum that changes if any one group of eight bytes does.

    It finds damage, not forgery. Four independent sums let the processor overlap their
    multiplications.
    """
    data, size = address_of(view), len(view)
    first: u64 = 1
    second: u64 = 2
    third: u64 = 3
    fourth: u64 = 4
    whole = size - size % 32
    for position in range(0, whole, 32):
        first = mix(first, load64(data + position))
        second = mix(second, load64(data + position + 8))
        third = mix(third, load64(data + position + 16))
        fourth = mix(fourth, load64(data + position + 24))
    total = mix(mix(mix(mix(size, first), second), third), fourth)
    return mix(total, hash_of(data + whole, size - whole))
