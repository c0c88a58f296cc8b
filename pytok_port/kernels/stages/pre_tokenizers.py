"""The steps of `components.pre_tokenizers`. Each splits all the words of a text in one call.

Words are spans of one shared text. `Split` only makes new spans. `Mark` and `ToByteChars` also
write a new text to `work.result`, and their spans are positions in that:

    source "a b"       words  (0, 3)
    Split at " "       pieces (0, 1) (2, 3)
    Mark "▁a▁b"        pieces (0, 4) (4, 8)

Invariant: the pieces are in the text's order, none is empty, and none overlaps another.
"""

import cython
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.pytok_port.kernels.layouts import p_Span
from cython.cimports.pytok_port.kernels.native import (
    EMPTY_SPAN,
    bytes_of,
    isize,
    p_u8,
    put_byte_char,
    u32,
    u64,
)
from cython.cimports.pytok_port.kernels.vectors import ByteSet, add_to_set, find_in_set

from pytok_port.kernels.base.aligned import Aligned
from pytok_port.kernels.base.buffers import Spans
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.stages.automaton import Matcher

# The value of `previous` before a word's first span. It selects bit 4 or 5 of `joins`, which uses
# only bits 0 to 3, so the first span is never joined to an earlier one.
_NO_PREVIOUS_SPAN = cython.declare(cython.const[cython.int], 2)


@cython.cclass
class PreTokenizerStep:
    # Whether the step reads `source.origins`, even if the caller wants no offsets.
    needs_origins: cython.bint

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.bint:
        """Add the new words to `pieces`. Returns True if they are spans of `work.result`."""
        return False


@cython.final
@cython.cclass
class Split(PreTokenizerStep):
    """Divides each word into matches and the gaps between them, and joins or drops those spans.

    The matches are the delimiters, or with `invert` the gaps are.
    """

    _matcher: Matcher
    _invert: cython.bint
    _removes: cython.bint
    # Bit `2 * previous + current` is set if two neighbouring spans form one piece. Each of the two
    # is 1 if its span is a delimiter.
    _joins: cython.int

    def __init__(self, matcher: Matcher, *, invert: bool, removes: bool, joins: int) -> None:
        self._matcher, self._invert, self._removes, self._joins = matcher, invert, removes, joins

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.bint:
        keeps_matches: cython.bint = (
            self._removes and self._invert and not self._matcher.matches_empty
        )
        for index in range(words.size):
            word = words.items()[index]
            if keeps_matches:
                self._matcher.find(source.data, word.start, word.stop, pieces, work)
            else:
                work.matches.size = 0
                self._matcher.find(source.data, word.start, word.stop, work.matches, work)
                self._arrange(word.start, word.stop, work.matches, pieces)
        if self._matcher.matches_empty:
            _drop_empty(pieces)
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _arrange(self, done: u32, stop: u32, matches: Spans, pieces: Spans) -> cython.int:
        """Add the pieces of the word from `done` to `stop`, given its matches."""
        out = pieces.end(2 * matches.size + 1)
        previous: cython.int = _NO_PREVIOUS_SPAN
        for index in range(matches.size):
            match = matches.items()[index]
            if done < match.start:
                out = self._add_span(out, done, match.start, previous, self._invert)
                previous = self._invert
            out = self._add_span(out, match.start, match.stop, previous, not self._invert)
            done, previous = match.stop, not self._invert
        if done < stop:
            out = self._add_span(out, done, stop, previous, self._invert)
        pieces.size = out - pieces.items()
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_span(
        self, out: p_Span, start: u32, stop: u32, previous: cython.int, is_delimiter: cython.bint
    ) -> p_Span:
        """Join a span to the last piece, drop it, or add it. Returns the next free place."""
        if self._joins >> (2 * previous + is_delimiter) & 1:
            (out - 1)[0].stop = stop
        elif not (is_delimiter and self._removes):
            out[0].start, out[0].stop = start, stop
            out += 1
        return out


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _drop_empty(pieces: Spans) -> cython.void:
    spans = pieces.items()
    kept: isize = 0
    for index in range(pieces.size):
        span = spans[index]
        spans[kept] = span
        kept += span.start < span.stop
    pieces.size = kept


@cython.final
@cython.cclass
class Mark(PreTokenizerStep):
    """Metaspace: puts `marker` before each word, or only before the text, as `scheme` says.

    With `rewrites` it also writes each space as the marker, and with `splits` each marker starts a
    new word.
    """

    # The marker's UTF-8, packed in a number, and its size in bytes.
    _marker: u64
    _width: isize
    _always: cython.bint
    _splits: cython.bint
    # The first bytes of a space and of the marker. It is empty unless the step `rewrites`.
    _leads: ByteSet

    def __init__(self, marker: bytes, scheme: str, *, splits: bool, rewrites: bool) -> None:
        memcpy(cython.address(self._marker), bytes_of(marker), len(marker))
        self._width, self._splits = len(marker), splits
        self._always, self.needs_origins = scheme == "always", scheme == "first"
        if rewrites:
            add_to_set(cython.address(self._leads), ord(" "))
            add_to_set(cython.address(self._leads), marker[0])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.bint:
        work.result.clear(source.tracked, source.start)
        # Most words have no space or marker, so one search for the next serves many of them.
        lead: isize = -1
        for index in range(words.size):
            position: isize = words.items()[index].start
            stop: isize = words.items()[index].stop
            piece = work.result.size
            wanted: cython.bint = self._always or (
                self.needs_origins and not source.origins[position] & ~EMPTY_SPAN
            )
            if wanted and not self._marks(source.data, position, stop):
                self._put_marker(source, position, work.result)
            done = position
            while True:
                if lead < position:
                    lead = self._next_lead(source, position)
                if lead >= stop:
                    break
                position = lead + 1
                if not self._marks(source.data, lead, stop):
                    continue
                work.result.copy(source, done, lead)
                if self._splits and piece < work.result.size:
                    pieces.add(piece, work.result.size)
                    piece = work.result.size
                self._put_marker(source, lead, work.result)
                position = done = lead + (1 if source.data[lead] == ord(" ") else self._width)
            work.result.copy(source, done, stop)
            pieces.add(piece, work.result.size)
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _next_lead(self, source: Aligned, position: isize) -> isize:
        return find_in_set(cython.address(self._leads), source.data, position, source.size)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _marks(self, data: p_u8, position: isize, stop: isize) -> cython.bint:
        """Whether a space or the marker is at `position`."""
        marker = cython.cast(p_u8, cython.address(self._marker))
        if data[position] != marker[0]:
            return data[position] == ord(" ")
        return position + self._width <= stop and memcmp(data + position, marker, self._width) == 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _put_marker(self, source: Aligned, position: isize, result: Aligned) -> cython.int:
        result.room(self._width)
        result.put_short(self._marker, self._width, source.origin(position))
        return 0


@cython.final
@cython.cclass
class ToByteChars(PreTokenizerStep):
    """Writes each byte in GPT-2's alphabet."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.bint:
        work.result.clear(source.tracked, source.start)
        byte_chars: u64 = 0
        for index in range(words.size):
            word, start = words.items()[index], work.result.size
            work.result.room(2 * cython.cast(isize, word.stop - word.start))
            for position in range(word.start, word.stop):
                width = put_byte_char(
                    cython.cast(p_u8, cython.address(byte_chars)), source.data[position]
                )
                work.result.put_short(byte_chars, width, source.origin(position))
            pieces.add(start, work.result.size)
        return True
