"""Splitting long words where that can't change their tokens, so that the word cache has the pieces.

Invariant: the pieces give the same tokens as the whole word. If no token has two characters side by
side, no token can span the place between them, so it is a split point. The table of neighbours is:

    verdicts: a byte for each two bytes │ a bit for each known code point │ a bit for each pair

The two bytes at a place settle most places, and only the verdict `_LOOK` needs the two characters.
Unknown characters may fuse into one token, so one of the two must be known. A pair's bit is chosen
by its hash, and a collision only loses a split point.
"""

import cython
from cython.cimports.libc.string import memchr, memset
from cython.cimports.pytok_port.kernels.layouts import PAIR_BITS
from cython.cimports.pytok_port.kernels.native import (
    GOLDEN,
    MARKER_CODE,
    address_of,
    char_before,
    code_at,
    has_bit,
    is_utf8,
    isize,
    load16,
    p_u8,
    p_u32,
    put_code,
    set_bit,
    u8,
    u16,
    u32,
    u64,
    width_of,
)

from pytok_port.kernels.base.aligned import Aligned, CharSet
from pytok_port.kernels.base.buffers import Spans
from pytok_port.kernels.base.tables import Table
from pytok_port.kernels.base.vocabulary import Vocabulary
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.stages.pre_tokenizers import PreTokenizerStep

_JOIN = cython.declare(cython.const[u8], 0)
_CUT = cython.declare(cython.const[u8], 1)
_LOOK = cython.declare(cython.const[u8], 2)
_VERDICTS_SIZE = cython.declare(cython.const[isize], 0x10000)
_KNOWN_SIZE = cython.declare(cython.const[isize], 0x110000 // 8)
# A word is searched this many bytes at a time, so that its candidates take little memory.
_CUT_BLOCK = cython.declare(cython.const[isize], 4096)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pair_bit(left: u64, right: u64) -> u64:
    return (left << 21 | right) * GOLDEN >> (64 - PAIR_BITS)


@cython.cfunc
@cython.exceptval(check=False)
def _note_neighbours(table: p_u8, left: u32, right: u32) -> cython.void:
    """Set the pair's bit, and flag the verdict of the two bytes where its characters meet."""
    both: u64 = 0
    text = cython.cast(p_u8, cython.address(both))
    width = put_code(text, left)
    put_code(text + width, right)
    table[load16(text + width - 1)] = True
    set_bit(table + _VERDICTS_SIZE + _KNOWN_SIZE, pair_bit(left, right))


def build_neighbours(
    vocabulary: Vocabulary, hidden: set[int] | None, reads_spaces: cython.bint
) -> memoryview:
    """The table of neighbours.

    A character is known if it is a token whose id is not in `hidden`. If `hidden` is None, unknown
    characters don't fuse, and all count as known.
    """
    table: Table = Table(_VERDICTS_SIZE + _KNOWN_SIZE + (1 << (PAIR_BITS - 3)))
    verdicts, known = table.data, table.data + _VERDICTS_SIZE
    memset(known, 0xFF if hidden is None else 0, _KNOWN_SIZE)
    for entry in range(vocabulary.count):
        text, stop = vocabulary.text_of(entry), vocabulary.size_of(entry)
        if not is_utf8(text, stop):
            continue
        is_char: cython.bint = stop == width_of(text[0])
        if is_char and hidden is not None and vocabulary.ids[entry] not in hidden:
            set_bit(known, code_at(text))
        position = width_of(text[0])
        while position < stop:
            left, right = code_at(text + char_before(text, position)), code_at(text + position)
            _note_neighbours(table.data, left, right)
            if reads_spaces and (left == MARKER_CODE) | (right == MARKER_CODE):
                plain_left: u32 = ord(" ") if left == MARKER_CODE else left
                plain_right: u32 = ord(" ") if right == MARKER_CODE else right
                _note_neighbours(table.data, plain_left, right)
                _note_neighbours(table.data, left, plain_right)
                _note_neighbours(table.data, plain_left, plain_right)
            position += width_of(text[position])
    both: u16 = 0
    in_order = cython.cast(p_u8, cython.address(both))
    for number in range(_VERDICTS_SIZE):
        both = number
        last, first = in_order[0], in_order[1]
        has_ascii: cython.bint = min(last, first) < 0x80
        is_known: cython.bint = hidden is None or (has_ascii and has_bit(known, min(last, first)))
        if is_known and not verdicts[both] and first & 0xC0 != 0x80:
            verdicts[both] = _CUT
        else:
            verdicts[both] = _LOOK if first >= 0xC0 else _JOIN
    return table.view()


@cython.final
@cython.cclass
class CutAnywhere(PreTokenizerStep):
    """Splits words at every split point of the table of neighbours.

    These include all the places where `CutAtMarkers` splits. An encode stream may resume at any of
    those, and can set the running score only between two pieces.
    """

    _table: object
    _verdicts: p_u8
    _joiners: CharSet

    def __init__(self, neighbours: memoryview, joiners: CharSet) -> None:
        self._table, self._verdicts, self._joiners = neighbours, address_of(neighbours), joiners

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.bint:
        data, verdicts = source.data, self._verdicts
        candidates = cython.cast(p_u32, work.scratch.reserve(_CUT_BLOCK * cython.sizeof(u32)))
        for index in range(words.size):
            start: isize = words.items()[index].start
            stop: isize = words.items()[index].stop
            block = start + 1
            while block < stop:
                count: isize = 0
                for position in range(block, min(block + _CUT_BLOCK, stop)):
                    candidates[count] = position
                    count += verdicts[load16(data + position - 1)] != _JOIN
                out = pieces.end(count)
                for candidate in range(count):
                    at: isize = candidates[candidate]
                    cuts: cython.bint = verdicts[load16(data + at - 1)] == _CUT or self._may_split(
                        data, at
                    )
                    out[0].start, out[0].stop = start, at
                    out += cuts
                    start = at if cuts else start
                pieces.size = out - pieces.items()
                block += _CUT_BLOCK
            pieces.add(start, stop)
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _may_split(self, data: p_u8, position: isize) -> cython.bint:
        """Whether the characters on the two sides of a position can't share a token."""
        left, right = code_at(data + char_before(data, position)), code_at(data + position)
        if right == MARKER_CODE:
            return not self._joiners.has(left)
        known = self._verdicts + _VERDICTS_SIZE
        is_known: cython.bint = has_bit(known, left) | has_bit(known, right)
        return is_known & ~has_bit(known + _KNOWN_SIZE, pair_bit(left, right))


@cython.final
@cython.cclass
class CutAtMarkers(PreTokenizerStep):
    """Splits before each U+2581 that doesn't follow one of the model's `joiners`."""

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
