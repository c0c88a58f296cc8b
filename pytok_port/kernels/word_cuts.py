"""Cutting long words where that can't change their tokens, so that the word cache can work."""

import cython
from cython.cimports.libc.string import memchr
from cython.cimports.pytok_port.kernels.layouts import p_Span
from cython.cimports.pytok_port.kernels.native import (
    GOLDEN,
    address_of,
    char_before,
    code_at,
    isize,
    p_u8,
    p_u32,
    put_bounds,
    u32,
    u64,
    width_of,
)

from pytok_port.kernels.aligned import Aligned, CharSet
from pytok_port.kernels.buffers import Spans
from pytok_port.kernels.pre_tokenizers import PreTokenizerStep
from pytok_port.kernels.tables import Table
from pytok_port.kernels.vocabulary import Vocabulary
from pytok_port.kernels.workspace import Workspace

_PAIR_BITS = cython.declare(cython.const[cython.int], 20)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _pair_bit(left: u64, right: u64) -> u64:
    return (left << 21 | right) * GOLDEN >> (64 - _PAIR_BITS)


def build_neighbours(vocabulary: Vocabulary) -> memoryview:
    """A bit for the hash of each two characters that some token has side by side."""
    table: Table = Table(1 << (_PAIR_BITS - 3))
    for entry in range(vocabulary.count):
        text, stop = vocabulary.text_of(entry), vocabulary.size_of(entry)
        position: isize = 0
        while position < stop and position + width_of(text[position]) < stop:
            left = code_at(text + position)
            position += width_of(text[position])
            if position + width_of(text[position]) <= stop:
                bit = _pair_bit(left, code_at(text + position))
                table.data[bit >> 3] |= 1 << (bit & 7)
    return table.view()


@cython.final
@cython.cclass
class CutAnywhere(PreTokenizerStep):
    """Cuts between any two characters that are no `neighbours`. A collision only loses a cut."""

    _table: object
    _neighbours: p_u8

    def __init__(self, neighbours: memoryview) -> None:
        self._table, self._neighbours = neighbours, address_of(neighbours)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.bint:
        data, joined = source.data, self._neighbours
        for index in range(words.size):
            position: isize = words.items()[index].start
            stop: isize = words.items()[index].stop
            out = put_bounds(cython.cast(p_u32, pieces.end(stop - position + 1)), position, 1)
            left = code_at(data + position)
            position += width_of(data[position])
            while position < stop:
                right: u32 = data[position]
                start = position
                position += 1
                if right >= 0x80:
                    right, position = code_at(data + start), start + width_of(data[start])
                bit = _pair_bit(left, right)
                out = put_bounds(out, start, 2 * (~joined[bit >> 3] >> (bit & 7) & 1))
                left = right
            pieces.size = cython.cast(p_Span, put_bounds(out, stop, 1)) - pieces.items()
        return False


@cython.final
@cython.cclass
class CutAtMarkers(PreTokenizerStep):
    """Cuts before each U+2581 that doesn't follow one of the model's `joiners`."""

    _joiners: CharSet

    def __init__(self, joiners: CharSet) -> None:
        self._joiners = joiners

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.bint:
        data = source.data
        for index in range(words.size):
            start: isize = words.items()[index].start
            stop: isize = words.items()[index].stop
            position = start + 1
            while position < stop:
                found = cython.cast(p_u8, memchr(data + position, 0xE2, stop - position))
                if not found:
                    break
                position = found - data
                marker: cython.bint = found[1] == 0x96 and found[2] == 0x81
                if marker and not self._joiners.has(code_at(data + char_before(data, position))):
                    pieces.add(start, position)
                    start = position
                position += 3
            pieces.add(start, stop)
        return False
