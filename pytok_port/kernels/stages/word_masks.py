"""Splitting text into words by a byte-level model's pattern, 64 bytes at a time.

Such a pattern cuts text into runs of letters, digits, symbols and whitespace. Each *role* of
characters gets a mask with a bit for each byte, and a few shifts give all the places where a match
starts. Bit 0 is the first byte, so `<< 1` moves a bit to the next byte. With Llama 3's pattern:

    text                  if  x:\\n\\n  f(y) 12345
    letter                11..1.. . ..1.1.......
    symbol                .....1. . ...1.1......
    newline               ......1 1 ............
    blank                 ..11... . 11....1.....
    first letters         1...... . ....1.......   unless a blank leads them
    first symbols         .....1. . ...1.1......   unless a space leads them
    first whitespace      ..1.... . 1.....1.....   the line breaks after ":" go with it
    last blanks           ...1... . .1....1.....   each leads what follows
    digits, in threes     ....... . .......1..1.
    letters that are led  ....... . ....1.......   "(" takes "y", so that start goes
    starts                1.11.1. . 11.1.111..1.

Invariant: a block begins where a match does, so no byte before it counts. A start is given only if
the block has all the bytes that decide it, and the next block begins at the last such start.

The masks compute the model pattern of `patterns.word_rules`, which has proved that the real pattern
gives the same matches, except at unsure characters, at apostrophes and in whitespace at the text's
end. Those are left to the real pattern's automaton.
"""

import cython
from cython.cimports.libc.string import memset
from cython.cimports.pytok_port.kernels.layouts import (
    APOSTROPHE,
    CAPITAL,
    CASELESS,
    DIGIT,
    LETTER,
    MARK,
    NEWLINE,
    OTHER_BLANK,
    ROLES,
    SLASH,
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
# With at most this many bytes left in a word, the automaton is quicker than building the masks.
# An earlier step of the pre-tokenizer can leave many words that short.
_MOST_WITHOUT_MASKS = cython.declare(cython.const[isize], 8)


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
    """The first bit of each run of set bits."""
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
    """Isolates the matches of `scanner`. The other arguments are a `word_rules.Rules`."""

    _scanner: Scanner
    _ascii: RoleSets
    # Only this many of the sets in `_ascii` can have members.
    _ascii_count: isize
    _wide_roles: Bytes
    _most_digits: isize
    _minds_lines: cython.bint
    _takes_newlines: cython.bint
    _symbol_leads: cython.bint
    _leads_in_ascii_only: cython.bint
    _has_endings: cython.bint

    def __init__(
        self,
        scanner: Scanner,
        ascii_roles: bytes,
        wide_roles: bytes,
        *,
        most_digits: isize,
        minds_lines: bool,
        takes_newlines: bool,
        symbol_leads: bool,
        leads_in_ascii_only: bool,
        has_endings: bool,
    ) -> None:
        self._scanner, self._wide_roles, self._most_digits = scanner, Bytes(wide_roles), most_digits
        self._minds_lines, self._takes_newlines = minds_lines, takes_newlines
        self._symbol_leads, self._leads_in_ascii_only = symbol_leads, leads_in_ascii_only
        self._has_endings = has_endings
        for code in range(0x80):
            role: isize = ascii_roles[scanner.kind_of(code)]
            add_to_set(self._ascii + role, code)
            self._ascii_count = max(self._ascii_count, role + 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.bint:
        for index in range(words.size):
            position: isize = words.items()[index].start
            stop: isize = words.items()[index].stop
            while position < stop:
                out = pieces.end(_BLOCK)
                is_short: cython.bint = stop - position <= _MOST_WITHOUT_MASKS
                starts = 0 if is_short else self._starts(source.data, position, stop)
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
        memset(masks, 0, cython.sizeof(RoleMasks))
        valid = _below(stop - position)
        wide = ascii_members(self._ascii, self._ascii_count, data + position, masks) & valid
        tails = self._add_wide(data + position, wide, masks) if wide else 0
        if masks[UNSURE] & 1:
            return 0
        # Nothing counts from the first unsure byte on.
        unsure = self._unsure(masks) & valid
        valid &= (unsure & -unsure) - 1
        starts = self._model_starts(masks, valid, wide, tails) | 1
        # What follows whitespace decides how it is cut, so the last sure start is at other text.
        solid = valid & ~(masks[SPACE] | masks[NEWLINE] | masks[OTHER_BLANK])
        last = highest_bit(solid | 1)
        starts &= _below(last + 1)
        if position + last + 1 == stop and solid:
            starts |= cython.cast(u64, last + 1 < _BLOCK) << ((last + 1) & (_BLOCK - 1))
        if masks[APOSTROPHE] & valid:
            starts = self._checked(data, position, stop, starts, masks)
        return starts & ~cython.cast(u64, 1)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _unsure(self, masks: p_u64) -> u64:
        """The unsure characters, and the second of each of `word_rules._UNSURE_PAIRS`."""
        newline, blank = masks[NEWLINE], masks[SPACE] | masks[OTHER_BLANK]
        symbol = masks[SYMBOL] | masks[APOSTROPHE] | masks[SLASH]
        unsure = masks[UNSURE] | (masks[CASELESS] | masks[MARK]) << 1 & masks[CAPITAL]
        unsure |= symbol << 1 & masks[MARK] | newline << 1 & masks[SLASH]
        if self._minds_lines:
            # Only the last line break of a run of whitespace ends a match, and the shifts can't
            # look that far ahead. So a line break after another one and some blanks is unsure.
            unsure |= _past(newline << 1 & blank, blank) & newline
        return unsure

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _model_starts(self, masks: p_u64, valid: u64, wide: u64, tails: u64) -> u64:
        """Where the model pattern's matches start. The file's opening traces an example."""
        newline, space, digit = masks[NEWLINE], masks[SPACE], masks[DIGIT]
        blank = space | masks[OTHER_BLANK]
        white = blank | newline
        small = masks[LETTER] | masks[CASELESS] | masks[MARK]
        letter = small | masks[CAPITAL]
        symbol = masks[SYMBOL] | masks[APOSTROPHE] | masks[SLASH]

        symbol_starts = _firsts(symbol) & ~(space << 1)
        # The last whitespace before other text is a match of its own, or leads the next one.
        last_white = white & (valid & ~white) >> 1
        if self._minds_lines:
            after_symbol = symbol << 1 & newline if self._takes_newlines else 0
            taken = _past(after_symbol, newline) - after_symbol
            starts = symbol_starts | _firsts(letter) & ~(blank << 1) | _firsts(digit)
            starts |= _firsts(white & ~taken) | (last_white | newline << 1) & blank
        else:
            starts = symbol_starts | (_firsts(letter) | _firsts(digit)) & ~(space << 1)
            starts |= _firsts(white) | last_white
        if self._symbol_leads:
            # A word loses its own start if just one symbol, of any width, starts before it.
            starts &= ~(_past(symbol_starts << 1, tails) & letter)
        elif self._leads_in_ascii_only:
            # Such a word ends with its ASCII letters, and any other letter starts the next.
            led = (symbol_starts & ~wide) << 1 & letter & ~wide
            starts = starts & ~led | _past(led, letter & ~wide) & letter
        return starts | small << 1 & masks[CAPITAL] | self._digit_groups(digit)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _digit_groups(self, digit: u64) -> u64:
        """The starts inside runs of digits: one after each `_most_digits` of them."""
        # These digits have at least that many others right before them.
        late = digit if self._most_digits else 0
        for shift in range(1, self._most_digits + 1):
            late &= digit << shift
        if self._most_digits == 1:
            return late
        starts: u64 = 0
        group = _firsts(digit) << self._most_digits & late
        while group:
            starts |= group
            group = group << self._most_digits & late
        return starts

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_wide(self, data: p_u8, wide: u64, masks: p_u64) -> u64:
        """Give each byte beyond ASCII its character's role. Returns the continuation bytes."""
        tails = tail_bytes(data) & wide
        leads = wide & ~tails
        while leads:
            role = self._wide_roles.data[self._scanner.kind_of(code_at(data + lowest_bit(leads)))]
            masks[role] |= leads & -leads
            leads = 0 if role == UNSURE else leads & (leads - 1)
        for role in range(ROLES):
            # A carry runs from each lead byte through its continuation bytes, and clears them.
            masks[role] |= tails & ~(tails + ((masks[role] & wide) << 1))
        return tails

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _checked(self, data: p_u8, position: isize, stop: isize, starts: u64, masks: p_u64) -> u64:
        """The starts once the automaton has checked each match that may have a contraction."""
        # The match at the last start is the next block's.
        doubtful = masks[APOSTROPHE] & starts & _below(highest_bit(starts))
        letter = masks[LETTER] | masks[CAPITAL] | masks[CASELESS] | masks[MARK]
        endings = masks[APOSTROPHE] & starts & letter << 1 if self._has_endings else 0
        while endings:
            doubtful |= cython.cast(u64, 1) << highest_bit(starts & _below(lowest_bit(endings)))
            endings &= endings - 1
        while doubtful:
            start = lowest_bit(doubtful)
            end = self._scanner.piece_stop(data, position + start, stop) - position
            if end >= _BLOCK or not starts >> end & 1:
                # The masks have no match from there, so their later starts mean nothing.
                last = cython.cast(u64, end < _BLOCK) << (end & (_BLOCK - 1))
                return starts & _below(start + 1) | last
            starts &= _below(start + 1) | ~_below(end)
            doubtful &= ~_below(end)
        return starts
