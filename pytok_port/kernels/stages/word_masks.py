"""Splitting by the common patterns of byte-level models, 64 bytes at a time.

These patterns cut text into runs of letters, digits, symbols and whitespace. With a bit for each
byte in a mask for each role, a few shifts give all the places where a match starts. For GPT-2's:

    text      I said:  no
    letters   1.1111...11
    starts    11....111..

A block starts where a match does, so nothing before it counts. Its last match may go on, and
starts the next block. Whatever is rare or hard is left to the pattern's automaton, which defines
the result. `patterns.word_rules` tells which pattern follows which rules.
"""

import cython
from cython.cimports.pytok_port.kernels.layouts import (
    APOSTROPHE,
    DIGIT,
    LETTER,
    NEWLINE,
    OTHER_BLANK,
    ROLES,
    SPACE,
    SYMBOL,
    UNSURE,
    RoleMasks,
    RoleSets,
)
from cython.cimports.pytok_port.kernels.native import (
    code_at,
    highest_bit,
    isize,
    lowest_bit,
    p_u8,
    p_u64,
    u64,
)
from cython.cimports.pytok_port.kernels.vectors import add_to_set, ascii_members, tail_bytes

from pytok_port.kernels.base.aligned import Aligned
from pytok_port.kernels.base.buffers import Bytes, Spans
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.stages.automaton import Scanner
from pytok_port.kernels.stages.pre_tokenizers import PreTokenizerStep

_BLOCK = cython.declare(cython.const[isize], 64)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _below(position: isize) -> u64:
    """The bits before a position, which may be 64 or more."""
    return (cython.cast(u64, 1) << position) - 1 if position < _BLOCK else ~cython.cast(u64, 0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _firsts(run: u64) -> u64:
    return run & ~(run << 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _past(starts: u64, run: u64) -> u64:
    """Move each bit of `starts` past the bits of `run` that follow, as a carry does."""
    return (starts + run) & ~run


@cython.final
@cython.cclass
class MaskedSplit(PreTokenizerStep):
    """Isolates the matches of `scanner`. `roles` has a role for each of its kinds of character."""

    _scanner: Scanner
    _roles: Bytes
    _ascii: RoleSets
    # This is the most digits that a match has, or 0 if there is no bound.
    _most_digits: isize
    # These tell whether a symbol at the start of a match takes the letters after it.
    _symbol_leads: cython.bint
    _leads_in_ascii_only: cython.bint
    # If this is set, line breaks end a match, and any other whitespace may lead letters.
    _minds_lines: cython.bint

    def __init__(
        self,
        scanner: Scanner,
        roles: bytes,
        *,
        most_digits: isize,
        symbol_leads: bool,
        leads_in_ascii_only: bool,
        minds_lines: bool,
    ) -> None:
        self._scanner, self._roles, self._most_digits = scanner, Bytes(roles), most_digits
        self._symbol_leads, self._leads_in_ascii_only = symbol_leads, leads_in_ascii_only
        self._minds_lines = minds_lines
        for code in range(0x80):
            add_to_set(self._ascii + self._roles.data[scanner.kind_of(code)], code)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.bint:
        for index in range(words.size):
            position: isize = words.items()[index].start
            stop: isize = words.items()[index].stop
            while position < stop:
                out = pieces.end(_BLOCK)
                starts = self._starts(source.data, position, stop)
                done = position
                while starts:
                    start = position + lowest_bit(starts)
                    starts &= starts - 1
                    out[0].start, out[0].stop, done = done, start, start
                    out += 1
                if done == position:
                    done = self._scanner.piece_stop(source.data, position, stop)
                    out[0].start, out[0].stop = position, done
                    out += 1
                pieces.size, position = out - pieces.items(), done
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _starts(self, data: p_u8, position: isize, stop: isize) -> u64:
        """The sure starts after the block's first byte, and the text's end if it is in reach."""
        masks = cython.declare(RoleMasks)
        valid = _below(stop - position)
        wide = ascii_members(self._ascii, ROLES, data + position, masks) & valid
        tails = self._add_wide(data + position, wide, masks) if wide else 0
        if masks[UNSURE] & 1:
            return 0
        unsure, newline, space = masks[UNSURE], masks[NEWLINE], masks[SPACE]
        blank = space | masks[OTHER_BLANK]
        if self._minds_lines:
            # Only the last line break of a run of whitespace ends a match, so a run with blanks
            # between two of them is left to the automaton.
            unsure |= _past(newline << 1 & blank, blank) & newline
        is_at_end: cython.bint = stop - position < _BLOCK and not unsure & valid
        valid &= (unsure & -unsure) - 1
        white = blank | newline
        letter, digit = masks[LETTER], masks[DIGIT]
        symbol = masks[SYMBOL] | masks[APOSTROPHE]

        starts = _firsts(symbol) & ~(space << 1)
        symbol_starts = starts
        last_white = white & (valid & ~white) >> 1
        if self._minds_lines:
            taken = _past(symbol << 1 & newline, newline) - (symbol << 1 & newline)
            starts |= _firsts(letter) & ~(blank << 1) | _firsts(digit)
            starts |= _firsts(white & ~taken) | (last_white | newline << 1) & blank
        else:
            starts |= (_firsts(letter) | _firsts(digit)) & ~(space << 1)
            starts |= _firsts(white) | last_white
        if self._leads_in_ascii_only:
            led = (symbol_starts & ~wide) << 1 & letter & ~wide
            starts = starts & ~led | _past(led, letter & ~wide) & letter
        elif self._symbol_leads:
            starts &= ~(_past(symbol_starts << 1, tails) & letter)

        # A match that starts at one of these may be a contraction, or some digits of many.
        hard = digit if self._most_digits else 0
        for shift in range(1, self._most_digits + 1):
            hard &= digit >> shift
        hard = (hard | masks[APOSTROPHE]) & valid
        starts = self._ask_automaton(data, position, stop, (starts | 1) & valid, hard)
        if is_at_end:
            return starts & valid & ~cython.cast(u64, 1) | valid + 1
        # What follows decides how the last whitespace is cut.
        solid = valid & ~white
        return starts & _below(highest_bit(solid | 1) + 1) & ~cython.cast(u64, 1)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_wide(self, data: p_u8, wide: u64, masks: p_u64) -> u64:
        """Give each byte beyond ASCII its character's role. Returns those that start none."""
        tails = tail_bytes(data) & wide
        leads = wide & ~tails
        while leads:
            role = self._roles.data[self._scanner.kind_of(code_at(data + lowest_bit(leads)))]
            masks[role] |= leads & -leads
            leads &= leads - 1
        for role in range(ROLES):
            # A carry runs from each lead through its tails, and clears them.
            masks[role] |= tails & ~(tails + ((masks[role] & wide) << 1))
        # The rules take a blank to be one byte.
        masks[UNSURE] |= masks[OTHER_BLANK] & tails >> 1
        return tails

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _ask_automaton(
        self, data: p_u8, position: isize, stop: isize, starts: u64, hard: u64
    ) -> u64:
        while hard & starts:
            start = lowest_bit(hard & starts)
            end = self._scanner.piece_stop(data, position + start, stop) - position
            starts &= _below(start + 1) | ~_below(end)
            starts |= cython.cast(u64, end < _BLOCK) << (end & (_BLOCK - 1))
            hard &= ~_below(end)
        return starts
