"""Cutting long words where that can't change their tokens, so that the word cache can work."""

import cython
from cython.cimports.libc.string import memchr
from cython.cimports.pytok_port.kernels.aligned import Aligned, CharSet
from cython.cimports.pytok_port.kernels.buffers import Buffer, Numbers
from cython.cimports.pytok_port.kernels.native import (
    GOLDEN,
    char_before,
    code_at,
    isize,
    p_u8,
    put_bounds,
    u32,
    u64,
    width_of,
)
from cython.cimports.pytok_port.kernels.pre_tokenizers import PreTokenizerStep
from cython.cimports.pytok_port.kernels.vocabulary import Vocabulary

_PAIR_BITS = cython.declare(cython.int, 20)


@cython.cclass
class CutAnywhere(PreTokenizerStep):
    """Cuts between any two characters that no token has side by side.

    The pairs are kept as bits of a hash. A collision only loses a cut.
    """

    _memory: Buffer

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._memory = Buffer(scratch=False)
        joined, text = self._memory.zeroed(1 << (_PAIR_BITS - 3)), vocabulary.text
        for entry in range(vocabulary.count):
            position: isize = vocabulary.starts[entry]
            stop: isize = vocabulary.starts[entry + 1] - 1
            while position < stop and position + width_of(text[position]) < stop:
                left = code_at(text + position)
                position += width_of(text[position])
                if position + width_of(text[position]) <= stop:
                    bit = _pair_bit(left, code_at(text + position))
                    joined[bit >> 3] |= 1 << (bit & 7)

    @cython.cfunc
    def apply(self, source: Aligned, words: Numbers) -> Aligned:
        data, bounds, joined = source.data, words.room(0), self._memory.data
        self.pieces.size = 0
        for index in range(0, words.size, 2):
            position: isize = bounds[index]
            stop: isize = bounds[index + 1]
            first = self.pieces.room(2 * (stop - position) + 2)
            out = put_bounds(first + self.pieces.size, position, 1)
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
            self.pieces.size = put_bounds(out, stop, 1) - first
        return source


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _pair_bit(left: u64, right: u64) -> u64:
    return (left << 21 | right) * GOLDEN >> (64 - _PAIR_BITS)


@cython.cclass
class CutAtMarkers(PreTokenizerStep):
    """Cuts before each U+2581 that doesn't follow one of the model's `joiners`."""

    _joiners: CharSet

    def __init__(self, joiners: CharSet) -> None:
        self._joiners = joiners

    @cython.cfunc
    def apply(self, source: Aligned, words: Numbers) -> Aligned:
        data, bounds = source.data, words.room(0)
        self.pieces.size = 0
        for index in range(0, words.size, 2):
            start: isize = bounds[index]
            stop: isize = bounds[index + 1]
            position = start + 1
            while position < stop:
                found = cython.cast(p_u8, memchr(data + position, 0xE2, stop - position))
                if not found:
                    break
                position = found - data
                marker: cython.bint = found[1] == 0x96 and found[2] == 0x81
                if marker and not self._joiners.has(code_at(data + char_before(data, position))):
                    self.pieces.add_pair(start, position)
                    start = position
                position += 3
            self.pieces.add_pair(start, stop)
        return source
