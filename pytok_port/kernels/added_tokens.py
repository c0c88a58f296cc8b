"""Cutting added tokens out of text, as `components.added_tokens.Finder` does."""

import cython
from cython.cimports.libc.string import memchr
from cython.cimports.pytok_port.kernels.aligned import CharSet
from cython.cimports.pytok_port.kernels.buffers import Numbers
from cython.cimports.pytok_port.kernels.guard import Guard
from cython.cimports.pytok_port.kernels.native import (
    EMPTY_SPAN,
    bytes_of,
    char_before,
    code_at,
    i32,
    isize,
    p_u8,
    p_u32,
    width_of,
)
from cython.cimports.pytok_port.kernels.trie import Trie
from cython.cimports.pytok_port.kernels.vocabulary import Vocabulary


@cython.cclass
class Finder:
    """`texts` numbers the tokens. Each has a row of its id, single_word, lstrip and rstrip."""

    def __init__(self, texts: Vocabulary, rows: bytes, spaces: CharSet, word: CharSet) -> None:
        self._trie = Trie(texts, set(), None)
        self._rows, self._spaces, self._word = rows, spaces, word
        leads = {texts.text[texts.starts[entry]] for entry in range(texts.count)}
        self._leads = bytes([byte in leads for byte in range(256)])
        self._only_lead = leads.pop() if len(leads) == 1 else -1
        self.pieces = Numbers()

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def split(self, data: p_u8, size: isize, guard: Guard | None, origins: p_u32) -> cython.int:
        """Fill `pieces` with tokens. Ordinary text has the id -1.

        `origins` is NULL if `data` is the caller's text, or if the guard has no need of them.
        """
        self.pieces.size = 0
        done: isize = 0
        # A run of whitespace may hold many tokens, and is read to its end only for the first.
        spaces_end: isize = 0
        position = self._candidate(data, 0, size) if self._rows else size
        while position < size:
            count = self._trie.prefixes(data, position, size, 1)
            if not count:
                position = self._candidate(data, position + 1, size)
                continue
            if guard is not None:
                resume: isize = (
                    position + 1 if guard.looks_inside else self._trie.found[count - 1].stop
                )
                count = self._longest_admitted(count, guard, origins)
                if not count:
                    position = self._candidate(data, resume, size)
                    continue
            start = position
            stop: isize = self._trie.found[count - 1].stop
            row = cython.cast(p_u32, bytes_of(self._rows)) + 4 * self._trie.found[count - 1].id
            position = self._candidate(data, stop, size)
            if row[1] and self._inside_word(data, start, stop, size):
                continue
            if row[2]:
                start = max(start, done)
                while start > done and self._spaces.has(code_at(data + char_before(data, start))):
                    start = char_before(data, start)
            if row[3]:
                stop = max(stop, spaces_end)
                while stop < size and self._spaces.has(code_at(data + stop)):
                    stop += width_of(data[stop])
                spaces_end = stop
            self._add(done, start, -1)
            self._add(start, stop, row[0])
            if guard is not None and start < stop:
                guard.note_found(row[0])
            done = stop
        return self._add(done, size, -1)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _longest_admitted(self, count: isize, guard: Guard, origins: p_u32) -> isize:
        """How many of the trie's matches there are up to the longest that the guard admits."""
        rows = cython.cast(p_u32, bytes_of(self._rows))
        while count:
            match = self._trie.found[count - 1]
            last = origins[match.stop - 1] & ~EMPTY_SPAN if origins else match.stop - 1
            if guard.admits(rows[4 * match.id], last):
                break
            count = count - 1 if guard.looks_inside else 0
        return count

    @cython.cfunc
    @cython.exceptval(check=False)
    def _candidate(self, data: p_u8, position: isize, size: isize) -> isize:
        if self._only_lead >= 0:
            found = cython.cast(p_u8, memchr(data + position, self._only_lead, size - position))
            return found - data if found else size
        leads = bytes_of(self._leads)
        while position < size and not leads[data[position]]:
            position += 1
        return position

    @cython.cfunc
    @cython.exceptval(check=False)
    def _inside_word(self, data: p_u8, start: isize, stop: isize, size: isize) -> cython.bint:
        if start and self._word.has(code_at(data + char_before(data, start))):
            return True
        return stop < size and self._word.has(code_at(data + stop))

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _add(self, start: isize, stop: isize, token_id: i32) -> cython.int:
        if start < stop:
            piece = self.pieces.room(3) + self.pieces.size
            piece[0], piece[1], piece[2] = token_id, start, stop
            self.pieces.size += 3
        return 0
