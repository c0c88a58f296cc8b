"""Writing the tokens of a sequence in the two forms of `text.packed_tokens`.

wide:    n        │ n ids │ 2n offsets │ n word ids │ n ends of texts │ texts
narrow:  n + 2**31 │ n ids │ the same three columns, in 16 bits       │ texts

Invariant: a run is narrow only if every number in those three columns is below 0xFFFF.
"""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.layouts import RunView, p_RunView, p_Span
from cython.cimports.pytok_port.kernels.native import isize, p_u8, p_u32, u16, u32
from cython.cimports.pytok_port.kernels.vectors import narrow

_NARROW_MARK = cython.declare(cython.const[u32], 0x80000000)
# Only numbers below this go in a narrow run.
_NARROW_LIMIT = cython.declare(cython.const[u32], 0xFFFF)
# Offsets take two numbers for a token, and its word and the end of its text one each.
_NARROWED_COLUMNS = cython.declare(cython.const[isize], 4)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def view_run(data: p_u8) -> RunView:
    """The columns of a wide run."""
    run = cython.declare(RunView)
    run.count = cython.cast(p_u32, data)[0]
    run.ids = cython.cast(p_u32, data) + 1
    run.offsets = cython.cast(p_Span, run.ids + run.count)
    run.words = cython.cast(p_u32, run.offsets + run.count)
    run.ends = run.words + run.count
    run.texts = cython.cast(p_u8, run.ends + run.count)
    return run


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _texts_size(run: p_RunView) -> isize:
    return run[0].ends[run[0].count - 1] if run[0].count else 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def fits_narrow(run: p_RunView, text_size: isize) -> cython.bint:
    """Whether a run can be written narrow.

    Word ids and ends only grow, so the last of each decides. Offsets can go back, but they stay
    within the caller's text, so they are checked only if that text is long.
    """
    count = run[0].count
    if count and max(run[0].words[count - 1], run[0].ends[count - 1]) >= _NARROW_LIMIT:
        return False
    for index in range(count if text_size >= _NARROW_LIMIT else 0):
        if max(run[0].offsets[index].start, run[0].offsets[index].stop) >= _NARROW_LIMIT:
            return False
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def run_size(run: p_RunView, is_narrow: cython.bint) -> isize:
    width: isize = cython.sizeof(u16) if is_narrow else cython.sizeof(u32)
    numbers = (1 + run[0].count) * cython.sizeof(u32) + run[0].count * _NARROWED_COLUMNS * width
    return numbers + _texts_size(run)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _write_column(target: p_u8, numbers: p_u32, count: isize, is_narrow: cython.bint) -> p_u8:
    if is_narrow:
        narrow(target, numbers, count)
        return target + count * cython.sizeof(u16)
    return cython.cast(
        p_u8, memcpy(target, numbers, count * cython.sizeof(u32))
    ) + count * cython.sizeof(u32)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def write_run(run: p_RunView, is_narrow: cython.bint, target: p_u8) -> cython.void:
    """Fill `run_size` bytes, of any alignment."""
    count = run[0].count
    opening: u32 = count | (_NARROW_MARK if is_narrow else 0)
    target = _write_column(target, cython.address(opening), 1, False)
    target = _write_column(target, run[0].ids, count, False)
    target = _write_column(target, cython.cast(p_u32, run[0].offsets), 2 * count, is_narrow)
    target = _write_column(target, run[0].words, count, is_narrow)
    target = _write_column(target, run[0].ends, count, is_narrow)
    memcpy(target, run[0].texts, _texts_size(run))
