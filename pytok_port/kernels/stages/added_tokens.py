"""Splitting a text at its added tokens, as `components.added_tokens.Finder` does.

A vector scan finds each byte that starts some token, and a trie gives the longest token there. The
result is a list of segments. With `<mask>` as the id 4, and `lstrip` set:

    text       a  ␣  <mask>  ␣  b
    segments   (NO_TOKEN, 0, 1)  (4, 1, 8)  (NO_TOKEN, 8, 10)

Invariant: no segment is empty, and the search never goes back, so the time is linear in the text
for a given longest token.
"""

import cython
from cython.cimports.pytok_port.kernels.layouts import p_AddedToken, p_Token
from cython.cimports.pytok_port.kernels.native import (
    EMPTY_SPAN,
    char_before,
    code_at,
    isize,
    p_u8,
    p_u32,
    u32,
    width_of,
)
from cython.cimports.pytok_port.kernels.vectors import find_in_set

from pytok_port.kernels.base.aligned import CharSet
from pytok_port.kernels.base.buffers import Bytes, Tokens
from pytok_port.kernels.base.trie import WHOLE_TOKENS, TokenSearch
from pytok_port.kernels.base.vocabulary import Vocabulary
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.stages.guard import Guard

# A segment that is ordinary text has this in place of an id.
NO_TOKEN = cython.declare(cython.const[u32], 0xFFFFFFFF)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _add_segment(segments: Tokens, token_id: u32, start: isize, stop: isize) -> cython.int:
    return segments.add(token_id, start, stop) if start < stop else 0


@cython.final
@cython.cclass
class Finder:
    """`texts` gives each token an index, and `rows` has an `AddedToken` at each index."""

    _search: TokenSearch
    _rows: Bytes
    _spaces: CharSet
    _word: CharSet

    def __init__(self, texts: Vocabulary, rows: bytes, spaces: CharSet, word: CharSet) -> None:
        self._search, self._rows = TokenSearch(texts), Bytes(rows)
        self._spaces, self._word = spaces, word

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def split(
        self,
        data: p_u8,
        size: isize,
        guard: Guard | None,
        origins: p_u32,
        segments: Tokens,
        work: Workspace,
    ) -> cython.int:
        """Fill `segments` with the tokens and the text between them.

        `origins` maps `data` to the caller's text for the guard. It is NULL if `data` is that text,
        or if the guard trusts no position.
        """
        segments.size = 0
        leads, found = cython.address(self._search.leads), work.found.end(self._search.trie.longest)
        done: isize = 0
        # A run of whitespace may hold many tokens, and is read to its end only for the first.
        spaces_end: isize = 0
        position = find_in_set(leads, data, 0, size) if self._rows.size else size
        while position < size:
            work.spend(self._search.trie.longest)
            count = self._search.trie.prefixes(data, position, size, WHOLE_TOKENS, found)
            resume = position + 1
            if count and guard is not None:
                resume = resume if guard.looks_inside else cython.cast(isize, found[count - 1].stop)
                count = self._longest_admitted(found, count, guard, origins)
            if not count:
                position = find_in_set(leads, data, resume, size)
                continue
            start = position
            stop: isize = found[count - 1].stop
            token = cython.cast(p_AddedToken, self._rows.data)[found[count - 1].id]
            position = find_in_set(leads, data, stop, size)
            if token.single_word and self._inside_word(data, start, stop, size):
                continue
            if token.lstrip:
                start = max(start, done)
                while start > done and self._spaces.has(code_at(data + char_before(data, start))):
                    start = char_before(data, start)
            if token.rstrip:
                stop = max(stop, spaces_end)
                while stop < size and self._spaces.has(code_at(data + stop)):
                    stop += width_of(data[stop])
                spaces_end = stop
            _add_segment(segments, NO_TOKEN, done, start)
            _add_segment(segments, token.id, start, stop)
            if guard is not None and start < stop:
                guard.note_found(token.id)
            done = stop
        return _add_segment(segments, NO_TOKEN, done, size)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _longest_admitted(
        self, found: p_Token, count: isize, guard: Guard, origins: p_u32
    ) -> isize:
        """The count of `found` once the longer matches that the guard refuses are dropped."""
        tokens = cython.cast(p_AddedToken, self._rows.data)
        while count:
            match = found[count - 1]
            last = origins[match.stop - 1] & ~EMPTY_SPAN if origins else match.stop - 1
            if guard.admits(tokens[match.id].id, last):
                break
            count = count - 1 if guard.looks_inside else 0
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _inside_word(self, data: p_u8, start: isize, stop: isize, size: isize) -> cython.bint:
        if start and self._word.has(code_at(data + char_before(data, start))):
            return True
        return stop < size and self._word.has(code_at(data + stop))
