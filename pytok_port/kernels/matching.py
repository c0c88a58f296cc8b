"""Finding a pattern's matches: by its automaton, or else by calling back to `regex`."""

from collections.abc import Callable

import cython
from cython.cimports.pytok_port.kernels.buffers import Buffer, Numbers
from cython.cimports.pytok_port.kernels.native import (
    Move,
    bytes_of,
    code_at,
    isize,
    p_Move,
    p_u8,
    p_u32,
    to_bytes,
    u8,
    width_of,
)

from pytok_port.patterns.automaton import DEAD, START

_STUCK = cython.declare(u8, 2)


@cython.cclass
class Matcher:
    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def find(self, data: p_u8, start: isize, stop: isize, spans: Numbers) -> cython.int:
        """Add the start and stop of each match to `spans`."""
        raise NotImplementedError


@cython.cclass
class Scanner(Matcher):
    """Runs an automaton across match after match.

    A move that ends one match also starts the next, and says how many bounds (0, 1 or 2) fall
    at its character. The loop writes two bounds every time and keeps that many, so it has no
    branch on where words end, which no processor can predict. It branches only when an attempt
    gets stuck and has to go back.
    """

    _class_of: bytes
    _memory: Buffer
    _moves: p_Move
    _states: isize
    _end: p_Move
    _ascii: cython.pointer[p_Move]

    def __init__(self, class_of: bytes, moves: list[list[int]], accepts: list[list[bool]]) -> None:
        self.matches_empty = False
        self._class_of = class_of
        self._states = len(moves)
        classes: isize = len(moves[START])
        self._memory = Buffer(scratch=False)
        table_size: isize = 128 * cython.sizeof(p_Move)
        memory = self._memory.zeroed(table_size + classes * self._states * cython.sizeof(Move))
        self._ascii = cython.cast(cython.pointer[p_Move], memory)
        self._moves = cython.cast(p_Move, memory + table_size)
        self._end = self._moves + (classes - 1) * self._states
        for code in range(128):
            self._ascii[code] = self._moves + bytes_of(class_of)[code] * self._states
        for kind in range(classes):
            opening = moves[START][kind]
            for state in range(self._states):
                move = self._moves + kind * self._states + state
                if state == START or (moves[state][kind] == DEAD and accepts[state][kind]):
                    move[0].state = opening or START
                    move[0].bounds = (state != START) + (opening != DEAD)
                elif moves[state][kind] == DEAD:
                    move[0].flags = _STUCK
                else:
                    move[0].state = moves[state][kind]
                    move[0].flags = accepts[state][kind]

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def find(self, data: p_u8, start: isize, stop: isize, spans: Numbers) -> cython.int:
        first = spans.room(2 * (stop - start) + 2)
        out = first + spans.size
        class_of, moves, states = bytes_of(self._class_of), self._moves, self._states
        ascii_moves = self._ascii
        position, accepted = start, start
        while position < stop:
            state: isize = 1
            while position < stop:
                lead = data[position]
                if lead < 0x80:
                    move, width = ascii_moves[lead] + state, 1
                else:
                    move = moves + class_of[code_at(data + position)] * states + state
                    width = width_of(lead)
                if move[0].flags & 2:
                    break
                state = move[0].state
                out[0] = out[1] = position
                out += move[0].bounds
                accepted = position if move[0].flags else accepted
                position += width
            else:
                if state == 1:
                    break
                if self._end[state].flags != _STUCK:
                    accepted = stop
            # Fall back to where the attempt last matched, or else give up its first character.
            if accepted > (out - 1)[0]:
                position = out[0] = accepted
                out += 1
            else:
                out -= 1
                position = out[0] + width_of(data[out[0]])
        spans.size = out - first
        return 0


@cython.cclass
class Callback(Matcher):
    _packed_spans: Callable[[bytes], bytes]

    def __init__(self, packed_spans: Callable[[bytes], bytes]) -> None:
        self.matches_empty = True
        self._packed_spans = packed_spans

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def find(self, data: p_u8, start: isize, stop: isize, spans: Numbers) -> cython.int:
        packed: bytes = self._packed_spans(to_bytes(data + start, stop - start))
        bounds = cython.cast(p_u32, bytes_of(packed))
        for index in range(0, len(packed) // 4, 2):
            spans.add_pair(start + bounds[index], start + bounds[index + 1])
        return 0
