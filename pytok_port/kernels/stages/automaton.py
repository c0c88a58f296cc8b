"""Finding a pattern's matches: by its `patterns.automaton`, or else by calling back to `regex`.

A `Scanner` keeps its automaton in one buffer. A *kind* is a class of characters that the pattern
doesn't tell apart, and a *cell* is `kind * states + state`:

    moves: a `Move` for each cell │ accepts: a byte for each cell │ far: a byte for each state

Invariant: the bounds that are written alternate between a match's start and its stop, and their
count is odd exactly while an attempt at a match is open.
"""

from collections.abc import Callable

import cython
from cython import NULL
from cython.cimports.pytok_port.kernels.layouts import DEAD, START, Move, Span, p_Move, p_Span
from cython.cimports.pytok_port.kernels.native import (
    address_of,
    bytes_of,
    char_before,
    code_at,
    isize,
    opaque,
    p_u8,
    p_u32,
    put_bounds,
    put_code,
    to_bytes,
    u8,
    u32,
    u32x256,
    width_of,
)
from cython.cimports.pytok_port.kernels.vectors import ByteSet, add_to_set, find_in_set

from pytok_port.kernels.base.buffers import Buffer, Spans
from pytok_port.kernels.base.workspace import Workspace

# A scanner whose table of two-character moves would be larger takes one character at a time.
_MOST_DOUBLE_MOVES = cython.declare(cython.const[isize], 1 << 17)


@cython.cclass
class Matcher:
    matches_empty: cython.bint

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find(
        self, data: p_u8, start: isize, stop: isize, spans: Spans, work: Workspace
    ) -> cython.int:
        """Add each match to `spans`. This matcher finds none."""
        return 0

    def bounds(self, text: bytes) -> list[int]:
        """The start and the stop of each match in turn, for a caller outside the kernels."""
        spans: Spans = Spans()
        self.find(bytes_of(text), 0, len(text), spans, Workspace())
        found = cython.cast(p_u32, spans.data)
        return [found[index] for index in range(2 * spans.size)]


@cython.final
@cython.cclass
class Scanner(Matcher):
    """Runs an automaton across match after match.

    A move that ends one match also starts the next, and says how many bounds (0, 1 or 2) fall
    at its character. The loop writes two bounds every time and keeps that many, so it has no
    branch on where words end, which no processor can predict. Each move waits for the load of the
    one before, so ASCII goes two characters to a move. A move to the state `DEAD` means that the
    attempt is stuck. That attempt is run again to find where it last matched.

    What a stuck attempt read past its match is read again by the next, so `a*b` on "aaa…" would
    take quadratic time. Once that has cost as much as `_find_backwards` does, that takes over.
    """

    _class_table: object
    # This has the kind of each code point.
    _class_of: p_u8
    _memory: Buffer
    _states: isize
    # These two are indexed by `kind * states + state`.
    _moves: p_Move
    _accepts: p_u8
    _end_kind: isize
    # This tells for each state whether its last match may be further back than one character.
    _far: p_u8
    # The moves on two ASCII characters start at `_firsts[first] + _seconds[second]`.
    _doubles: Buffer
    _firsts: u32x256
    _seconds: u32x256
    # A pattern whose matches are rare skips from one byte that may start a match to the next.
    _is_sparse: cython.bint
    _leads: ByteSet

    def __init__(
        self, class_of: memoryview, moves: list[list[int]], accepts: list[list[bool]]
    ) -> None:
        self._class_table, self._class_of = class_of, address_of(class_of)
        self._states, self._end_kind = len(moves), len(moves[START]) - 1
        cells = (self._end_kind + 1) * self._states
        self._memory = Buffer()
        self._moves = cython.cast(p_Move, self._memory.zeroed(cells * (cython.sizeof(Move) + 2)))
        self._accepts = cython.cast(p_u8, self._moves + cells)
        self._far = self._accepts + cells
        for kind in range(self._end_kind + 1):
            opening = moves[START][kind]
            for state in range(1, self._states):
                cell = kind * self._states + state
                self._accepts[cell] = accepts[state][kind]
                self._moves[cell].state = moves[state][kind]
                self._far[self._moves[cell].state] |= not self._accepts[cell]
                if state == START or (moves[state][kind] == DEAD and accepts[state][kind]):
                    self._moves[cell].state = opening or START
                    self._moves[cell].bounds = (state != START) + (opening != DEAD)
        self._find_leads()
        self._doubles = Buffer()
        if not self._is_sparse:
            self._double_moves(sorted(set(class_of[:128])))

    @cython.cfunc
    @cython.exceptval(check=False)
    def _find_leads(self) -> cython.void:
        encoded: u32 = 0
        for code in range(0x10000):
            if self._moves[self._class_of[code] * self._states + START].bounds:
                put_code(cython.cast(p_u8, cython.address(encoded)), code)
                add_to_set(
                    cython.address(self._leads), cython.cast(p_u8, cython.address(encoded))[0]
                )
        # Characters of four bytes are rare, so all of them count as possible starts, unchecked.
        for lead in range(0xF0, 0xF5):
            add_to_set(cython.address(self._leads), lead)
        # A pattern that can't start at "e" is taken to match rarely, as it skips most letters.
        self._is_sparse = not self._leads.has[ord("e")]

    @cython.cfunc
    @cython.exceptval(-1)
    def _double_moves(self, kinds: list[int]) -> cython.int:
        count, states = len(kinds), self._states
        if count * count * states > _MOST_DOUBLE_MOVES:
            return 0
        for code in range(128):
            self._seconds[code] = kinds.index(self._class_of[code]) * states
            self._firsts[code] = self._seconds[code] * count
        double = cython.cast(
            p_Move, self._doubles.zeroed(count * count * states * cython.sizeof(Move))
        )
        first_kind: isize
        second_kind: isize
        for first_kind in kinds:
            for second_kind in kinds:
                for state in range(states):
                    first = self._moves[first_kind * states + state]
                    second = self._moves[second_kind * states + first.state]
                    double[state].state = second.state
                    double[state].bounds, double[state].later_bounds = first.bounds, second.bounds
                double += states
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find(
        self, data: p_u8, start: isize, stop: isize, spans: Spans, work: Workspace
    ) -> cython.int:
        out = cython.cast(p_u32, spans.end(stop - start + 1))
        class_of, moves, states = self._class_of, self._moves, self._states
        doubles = cython.cast(p_Move, self._doubles.data)
        last_double = stop - 1 if doubles else 0
        position = start
        state: isize = START
        # The bytes that may be read again before `_find_backwards` would have been cheaper.
        spare_bytes: isize = states * (stop - start)
        while True:
            while position < last_double and (data[position] | data[position + 1]) < 0x80:
                column = doubles + self._firsts[data[position]] + self._seconds[data[position + 1]]
                move = cython.cast(p_Move, opaque(column)) + state
                if not move[0].state:
                    break
                state = move[0].state
                out = put_bounds(out, position, move[0].bounds)
                out = put_bounds(out, position + 1, move[0].later_bounds)
                position += 2
            if self._is_sparse and state == START and not self._leads.has[data[position]]:
                position = find_in_set(cython.address(self._leads), data, position, stop)
            if position < stop:
                move = moves + class_of[code_at(data + position)] * states + state
                if move[0].state:
                    state = move[0].state
                    out = put_bounds(out, position, move[0].bounds)
                    position += width_of(data[position])
                    continue
            elif state == START:
                break
            elif self._accepts[self._end_kind * states + state]:
                out = put_bounds(out, stop, 1)
                break
            # Keep the attempt's last match, or else give up its first character.
            attempt: isize = (out - 1)[0]
            spare_bytes -= position
            work.spend(position - attempt)
            if self._far[state]:
                position = self._match_stop(data, attempt, stop)
            else:
                position = char_before(data, position)
            state = START
            if position:
                out = put_bounds(out, position, 1)
            else:
                out, position = out - 1, attempt + width_of(data[attempt])
            spare_bytes += position
            if spare_bytes < 0:
                out = self._find_backwards(data, position, stop, out, work)
                break
        spans.size = cython.cast(p_Span, out) - spans.items()
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def kind_of(self, code: u32) -> u8:
        return self._class_of[code]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def piece_stop(self, data: p_u8, start: isize, stop: isize) -> isize:
        """Where the match at `start` ends, or else where the next one starts."""
        end = self._match_stop(data, start, stop)
        position = start
        while not end and position < stop:
            position += width_of(data[position])
            end = position if position == stop or self._match_stop(data, position, stop) else 0
        return end

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _match_stop(self, data: p_u8, position: isize, stop: isize) -> isize:
        """Where the match at a position ends, or 0."""
        state: isize = START
        end: isize = 0
        while position < stop:
            cell = self._class_of[code_at(data + position)] * self._states + state
            end = position if self._accepts[cell] else end
            move = self._moves[cell]
            if move.state <= START or (move.bounds and state != START):
                return end
            state = move.state
            position += width_of(data[position])
        return stop if self._accepts[self._end_kind * self._states + state] else end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(NULL)
    def _find_backwards(
        self, data: p_u8, start: isize, stop: isize, out: p_u32, work: Workspace
    ) -> p_u32:
        """Write the matches' bounds at `out`, and give the new end. The time is states * bytes.

        From the last character to the first, `ends[state]` is where an attempt that is in that
        state here would last match, or 0. It follows from the same row of the next character.
        """
        class_of, states = self._class_of, self._states
        ends = cython.cast(
            p_u32, work.scratch.reserve((2 * states + stop - start) * cython.sizeof(u32))
        )
        later_ends, match_ends = ends + states, ends + 2 * states
        for state in range(states):
            ends[state] = stop if self._accepts[self._end_kind * states + state] else 0
        position = stop
        while position > start:
            work.spend(states)
            position = char_before(data, position)
            ends, later_ends = later_ends, ends
            column: isize = class_of[code_at(data + position)] * states
            for state in range(START, states):
                move = self._moves[column + state]
                # A move that writes a bound ends the attempt, unless it is the one that starts it.
                goes_on: cython.bint = move.state > START and (state == START or not move.bounds)
                end: u32 = later_ends[move.state] if goes_on else 0
                ends[state] = position if not end and self._accepts[column + state] else end
            match_ends[position - start] = ends[START]
        while position < stop:
            end = match_ends[position - start]
            if end:
                out[0], out[1] = position, end
                out += 2
            position = end if end else position + width_of(data[position])
        return out


@cython.final
@cython.cclass
class Callback(Matcher):
    """Matches a pattern that has no automaton, by a Python function that gives packed `Span`s."""

    _packed_spans: Callable[[bytes], bytes]

    def __init__(self, packed_spans: Callable[[bytes], bytes]) -> None:
        self.matches_empty = True
        self._packed_spans = packed_spans

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find(
        self, data: p_u8, start: isize, stop: isize, spans: Spans, work: Workspace
    ) -> cython.int:
        return self._call(data, start, stop, spans)

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _call(self, data: p_u8, start: isize, stop: isize, spans: Spans) -> cython.int:
        packed: bytes = self._packed_spans(to_bytes(data + start, stop - start))
        found = cython.cast(p_Span, bytes_of(packed))
        for index in range(len(packed) // cython.sizeof(Span)):
            spans.add(start + found[index].start, start + found[index].stop)
        return 0
