"""Reads and writes the few msgpack types that the usual requests and their replies are made of.

A value starts with a tag. A small number or size is in the tag, and a larger one follows it:

    "ok"    │ 0xA0 + 2 │ o k │            300    │ 0xCD │ 0x01 0x2C │

Invariant: a `take_` function never reads past `reader.end`. On a wrong tag or too few bytes it sets
`reader.at` to NULL, and every later call gives 0 or NULL. So a caller can read several values, and
check `reader.at` once.
"""

import cython
from cython import NULL
from cython.cimports.pytok_port.kernels.layouts import p_Reader
from cython.cimports.pytok_port.kernels.native import i64, isize, p_u8, u8, u64

from pytok_port.kernels.base.buffers import Bytes

# A type's tags are consecutive: the one named here, with 8 bits, and then 16, 32 and 64 bits.
_FIX_ARRAY = cython.declare(cython.const[u8], 0x90)
_FIX_STR = cython.declare(cython.const[u8], 0xA0)
_FALSE = cython.declare(cython.const[u8], 0xC2)
_TRUE = cython.declare(cython.const[u8], 0xC3)
_BIN_8 = cython.declare(cython.const[u8], 0xC4)
_UINT_8 = cython.declare(cython.const[u8], 0xCC)
_STR_8 = cython.declare(cython.const[u8], 0xD9)
# Arrays have no 8-bit form. This is where its tag would be, just before those of 16 and 32 bits.
_ARRAY_8 = cython.declare(cython.const[u8], 0xDB)
# A tag and a size or number take at most this many bytes.
LONGEST_HEADER = cython.declare(cython.const[isize], 9)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_big_endian(at: p_u8, width: isize) -> u64:
    number: u64 = 0
    for index in range(width):
        number = number << 8 | at[index]
    return number


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def write_big_endian(at: p_u8, width: isize, number: u64) -> cython.void:
    for index in range(width):
        at[index] = number >> (8 * (width - 1 - index))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def take(reader: p_Reader, size: isize) -> p_u8:
    """The next `size` bytes, or NULL if there are too few or an earlier read failed."""
    start = reader[0].at
    if not start or size > reader[0].end - start:
        reader[0].at = NULL
        return NULL
    reader[0].at += size
    return start


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _take_number(reader: p_Reader, fixed: u8, fixed_count: u8, first: u8, least: cython.int) -> i64:
    """Read a tag and its number or size.

    The `fixed_count` tags from `fixed` hold the number themselves. The tag `first + n` is followed
    by 2**n bytes of it, where n is from `least` to 2.
    """
    tag = take(reader, 1)
    if tag and fixed <= tag[0] < fixed + fixed_count:
        return tag[0] - fixed
    if tag and first + least <= tag[0] <= first + 2:
        width: isize = 1 << (tag[0] - first)
        number = take(reader, width)
        return read_big_endian(number, width) if number else 0
    reader[0].at = NULL
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def take_uint(reader: p_Reader) -> i64:
    """A number of up to 32 bits."""
    return _take_number(reader, 0, 128, _UINT_8, 0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def take_array_size(reader: p_Reader) -> i64:
    return _take_number(reader, _FIX_ARRAY, 16, _ARRAY_8, 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def take_str_size(reader: p_Reader) -> i64:
    return _take_number(reader, _FIX_STR, 32, _STR_8, 0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def take_bin_size(reader: p_Reader) -> i64:
    return _take_number(reader, 0, 0, _BIN_8, 0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def take_bool(reader: p_Reader) -> cython.bint:
    # A `least` of 3 admits no tag that is followed by a number.
    return _take_number(reader, _FALSE, 2, 0, 3) == _TRUE - _FALSE


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _put_number(
    out: Bytes, number: u64, fixed: u8, fixed_count: u8, first: u8, least: cython.int
) -> cython.int:
    """Write the shortest form, as the msgpack library does."""
    at = out.end(LONGEST_HEADER)
    if number < fixed_count:
        at[0] = fixed + number
        out.size += 1
        return 0
    form: cython.int = max(least, (number > 0xFF) + (number > 0xFFFF) + (number >> 32 != 0))
    at[0] = first + form
    write_big_endian(at + 1, 1 << form, number)
    out.size += 1 + (1 << form)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def put_uint(out: Bytes, number: u64) -> cython.int:
    return _put_number(out, number, 0, 128, _UINT_8, 0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def put_array_size(out: Bytes, size: isize) -> cython.int:
    return _put_number(out, size, _FIX_ARRAY, 16, _ARRAY_8, 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def put_bin_size(out: Bytes, size: isize) -> cython.int:
    return _put_number(out, size, 0, 0, _BIN_8, 0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def put_str(out: Bytes, text: cython.p_void, size: isize) -> cython.int:
    _put_number(out, size, _FIX_STR, 32, _STR_8, 0)
    return out.add(text, size)
