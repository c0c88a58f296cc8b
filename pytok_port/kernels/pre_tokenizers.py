"""The steps of `components.pre_tokenizers`. Each takes all the words of a text at once."""

import cython
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.pytok_port.kernels.aligned import Aligned
from cython.cimports.pytok_port.kernels.automaton import Matcher
from cython.cimports.pytok_port.kernels.buffers import Numbers
from cython.cimports.pytok_port.kernels.native import (
    EMPTY_SPAN,
    bytes_of,
    isize,
    p_u8,
    p_u32,
    spell_byte,
    u32,
)


@cython.cclass
class PreTokenizerStep:
    def __cinit__(self) -> None:
        self.pieces = Numbers()
        self.needs_origins = False

    @cython.cfunc
    def apply(self, source: Aligned, words: Numbers) -> Aligned:
        """Put the bounds of the new words in `pieces`, and return the text that they are in."""
        raise NotImplementedError


@cython.final
@cython.cclass
class Split(PreTokenizerStep):
    _matcher: Matcher
    _matches: Numbers
    _invert: cython.bint
    _removes: cython.bint
    # Bit `2 * previous + current` tells whether two stretches join, by which are delimiters.
    _joins: cython.int
    _previous: cython.int

    def __init__(self, matcher: Matcher, *, invert: bool, removes: bool, joins: int) -> None:
        self._matcher, self._matches = matcher, Numbers()
        self._invert, self._removes, self._joins = invert, removes, joins

    @cython.cfunc
    def apply(self, source: Aligned, words: Numbers) -> Aligned:
        pieces, matches, bounds = self.pieces, self._matches, words.room(0)
        pieces.size = 0
        keeps_matches: cython.bint = (
            self._removes and self._invert and not self._matcher.matches_empty
        )
        for index in range(0, words.size, 2):
            if keeps_matches:
                self._matcher.find(source.data, bounds[index], bounds[index + 1], pieces)
            else:
                matches.size = 0
                self._matcher.find(source.data, bounds[index], bounds[index + 1], matches)
                self._arrange(bounds[index], bounds[index + 1])
        if self._matcher.matches_empty:
            self._drop_empty()
        return source

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _arrange(self, done: u32, stop: u32) -> cython.int:
        found, first = self._matches.room(0), self.pieces.room(2 * self._matches.size + 2)
        out = first + self.pieces.size
        # No bit of `_joins` is this high, so the first stretch starts a piece.
        self._previous = 2
        for index in range(0, self._matches.size, 2):
            if done < found[index]:
                out = self._stretch(out, done, found[index], self._invert)
            done = found[index + 1]
            out = self._stretch(out, found[index], done, not self._invert)
        if done < stop:
            out = self._stretch(out, done, stop, self._invert)
        self.pieces.size = out - first
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _stretch(self, out: p_u32, start: u32, stop: u32, delimiter: cython.bint) -> p_u32:
        if self._joins >> (2 * self._previous + delimiter) & 1:
            (out - 1)[0] = stop
        elif not (delimiter and self._removes):
            out[0], out[1] = start, stop
            out += 2
        self._previous = delimiter
        return out

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _drop_empty(self) -> cython.int:
        bounds = self.pieces.room(0)
        kept: isize = 0
        for index in range(0, self.pieces.size, 2):
            bounds[kept], bounds[kept + 1] = bounds[index], bounds[index + 1]
            kept += 2 * (bounds[index] < bounds[index + 1])
        self.pieces.size = kept
        return 0


@cython.final
@cython.cclass
class Mark(PreTokenizerStep):
    """Writes spaces as `marker`, may start words with one, and may split before each."""

    _result: Aligned
    _marker: bytes
    _width: isize
    _always: cython.bint
    _splits: cython.bint

    def __init__(self, marker: bytes, always: bool, first: bool, splits: bool) -> None:
        self._result = Aligned()
        self._marker, self._width = marker.ljust(4, b"\0"), len(marker)
        self._always, self.needs_origins, self._splits = always, first, splits

    @cython.cfunc
    def apply(self, source: Aligned, words: Numbers) -> Aligned:
        result, bounds = self._result, words.room(0)
        result.clear(source.tracked, source.start)
        self.pieces.size = 0
        for index in range(0, words.size, 2):
            self._mark(source, bounds[index], bounds[index + 1])
        return result

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1, check=True)
    def _mark(self, source: Aligned, start: isize, stop: isize) -> cython.int:
        result, data, tracked = self._result, source.data, source.tracked
        marker, width = bytes_of(self._marker), self._width
        if result.size + width * (stop - start + 1) > result.capacity:
            result.room(width * (stop - start + 1))
        out, size, piece = result.data, result.size, result.size
        wanted: cython.bint = self._always or (
            self.needs_origins and not source.origins[start] & ~EMPTY_SPAN
        )
        if wanted and not self._marks(data, start, stop):
            size = self._put_marker(source, start, size)
        position = start
        while position < stop:
            if self._marks(data, position, stop):
                if self._splits and piece < size:
                    self.pieces.add_pair(piece, size)
                    piece = size
                size = self._put_marker(source, position, size)
                position += 1 if data[position] == ord(" ") else width
                continue
            lead = marker[0]
            while True:
                out[size] = data[position]
                if tracked:
                    result.origins[size] = source.origins[position]
                size += 1
                position += 1
                if position == stop or data[position] == ord(" ") or data[position] == lead:
                    break
        result.size = size
        return self.pieces.add_pair(piece, size)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _marks(self, data: p_u8, position: isize, stop: isize) -> cython.bint:
        marker, width = bytes_of(self._marker), self._width
        if data[position] != marker[0]:
            return data[position] == ord(" ")
        return position + width <= stop and memcmp(data + position, marker, width) == 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _put_marker(self, source: Aligned, position: isize, size: isize) -> isize:
        memcpy(self._result.data + size, bytes_of(self._marker), 4)
        if source.tracked:
            for index in range(4):
                self._result.origins[size + index] = source.origins[position]
        return size + self._width


@cython.cclass
class Spell(PreTokenizerStep):
    """Writes each byte in GPT-2's alphabet."""

    _result: Aligned

    def __init__(self) -> None:
        self._result = Aligned()

    @cython.cfunc
    def apply(self, source: Aligned, words: Numbers) -> Aligned:
        result, bounds = self._result, words.room(0)
        result.clear(source.tracked, source.start)
        self.pieces.size = 0
        for index in range(0, words.size, 2):
            result.room(2 * cython.cast(isize, bounds[index + 1] - bounds[index]))
            start = result.size
            for position in range(bounds[index], bounds[index + 1]):
                width = spell_byte(result.data + result.size, source.data[position])
                if source.tracked:
                    origins = result.origins + result.size
                    origins[0] = origins[1] = source.origins[position]
                result.size += width
            self.pieces.add_pair(start, result.size)
        return result
