"""Unigram, as `components.models.unigram` defines it: Viterbi's search for the best-scoring tokens.

`edges.py` gives every token at every position, in the order of their starts. Invariant: when an
edge from a position is read, `best` has the final path to that position, as all edges to it started
earlier. The path is then read backwards from the word's end.
"""

import cython
from cython import NULL
from cython.cimports.libc.math import INFINITY, fabs
from cython.cimports.libc.string import memmove
from cython.cimports.pytok_port.kernels.layouts import (
    EdgeStream,
    Path,
    Token,
    p_EdgeStream,
    p_NewWord,
    p_Path,
    p_Token,
)
from cython.cimports.pytok_port.kernels.native import (
    address_of,
    code_at,
    f64,
    has_bit,
    i32,
    i32x256,
    isize,
    p_f64,
    p_u8,
    set_bit,
    width_of,
)

from pytok_port.kernels.base.tables import Table
from pytok_port.kernels.base.trie import WHOLE_TOKENS, Trie
from pytok_port.kernels.base.vocabulary import Vocabulary
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.models.edges import EdgeFinder
from pytok_port.kernels.models.model import Model, has_all_bytes, read_byte_ids

# The largest rounding step of the text's running float32 score. That score is reset once it passes
# 100,000, and below 2**17 float32 values are at most 2**-7 apart. A word that could cause a reset
# bypasses the word cache.
_COARSEST_STEP = cython.declare(cython.const[f64], 0.0078125)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _relax(
    path: p_Path, total: f64, start: isize, token_id: i32, rounds: cython.bint
) -> cython.bint:
    """Keep a path to a position if it beats the best so far, and return whether it does."""
    if rounds:
        total = cython.cast(cython.float, total)
        path[0].rival = max(path[0].rival, min(total, path[0].score))
    better: cython.bint = total > path[0].score
    path[0].score = max(total, path[0].score)
    path[0].start = start if better else path[0].start
    path[0].id = token_id if better else path[0].id
    return better


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _keep_tokens(word: p_NewWord, first: p_Token, work: Workspace) -> cython.void:
    """Move a word's tokens from the end of their room, which has a place for each of its bytes."""
    room = work.tokens.items() + work.tokens.size
    count = room + word[0].size - first
    memmove(room, first, count * cython.sizeof(Token))
    word[0].first, word[0].count = work.tokens.size, count
    work.tokens.size += count


def build_first_chars(vocabulary: Vocabulary) -> memoryview:
    """A bit for each code point that some token starts with."""
    table: Table = Table(0x200000 // 8)
    for entry in range(vocabulary.count):
        set_bit(table.data, code_at(vocabulary.text_of(entry)))
    return table.view()


@cython.final
@cython.cclass
class Unigram(Model):
    """With `reset_beyond`, sums are float32, and go on from word to word in the running score.

    Rounding then depends on the text before a word. A sum of n pieces is off by at most n/2 times
    `_COARSEST_STEP`, so the gap between two paths is off by n times that, both now and when the
    word comes again. A word may be cached if each of its choices won by more than both together.
    """

    _trie: Trie
    _edges: EdgeFinder
    _tables: object
    _first_chars: p_u8
    _unknown_score: f64
    _byte_ids: i32x256

    def __init__(
        self,
        vocabulary: Vocabulary,
        unknown: int | None,
        missing_unknown: str,
        *,
        trie: memoryview,
        first_chars: memoryview,
        scores: memoryview,
        unknown_score: f64,
        byte_ids: list[int | None],
        reset_beyond: f64,
    ) -> None:
        super().__init__(vocabulary, unknown, missing_unknown)
        self._trie, self._unknown_score = Trie(trie, vocabulary), unknown_score
        self._edges = EdgeFinder(self._trie, scores)
        self._tables, self._first_chars = (scores, first_chars), address_of(first_chars)
        self.scores = cython.cast(p_f64, address_of(scores))
        read_byte_ids(self._byte_ids, byte_ids)
        self.reset_beyond, self.keeps_running_score = reset_beyond, reset_beyond > 0
        self.largest_gain = fabs(unknown_score)
        for index in range(len(scores) // cython.sizeof(f64) if self.keeps_running_score else 0):
            self.largest_gain = max(self.largest_gain, fabs(self.scores[index]))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def tokenize_all(
        self, words: p_NewWord, count: isize, is_byte_level: cython.bint, work: Workspace
    ) -> cython.int:
        stream = cython.declare(EdgeStream)
        stream.word, stream.last_word, stream.position = words, words + count, 0
        stream.edge, stream.last_edge = NULL, NULL
        work.found.end(self._trie.longest)
        for index in range(count):
            words[index].is_unknown = self._is_all_unknown(words[index].text, words[index].size)
        for index in range(count):
            if words[index].is_unknown:
                self._add_unknown(words + index, work)
            else:
                self._add_best(words + index, cython.address(stream), work)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_all_unknown(self, text: p_u8, size: isize) -> cython.bint:
        """Whether no token starts at any character, as in a script that the vocabulary lacks."""
        position: isize = 0
        while position < size and not has_bit(self._first_chars, code_at(text + position)):
            position += width_of(text[position])
        return position == size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_unknown(self, word: p_NewWord, work: Workspace) -> cython.int:
        """Add the tokens of a word that `is_unknown`. It has one path, so it needs no search."""
        text, size = word[0].text, cython.cast(isize, word[0].size)
        self.require_unknown()
        work.spend(size)
        score = work.running_score
        position: isize = 0
        while self.keeps_running_score and position < size:
            score = 0.0 if fabs(score) > self.reset_beyond else score
            score = cython.cast(cython.float, score + self._unknown_score)
            position += width_of(text[position])
        work.running_score = score
        room = work.tokens.end(size)
        first = self._put_fallback_bytes(text, 0, size, room + size, work.found.items())
        word[0].is_repeatable = not self.keeps_running_score
        _keep_tokens(word, first, work)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_best(self, word: p_NewWord, stream: p_EdgeStream, work: Workspace) -> cython.int:
        text, size = word[0].text, cython.cast(isize, word[0].size)
        best = cython.cast(p_Path, work.scratch.reserve((size + 1) * cython.sizeof(Path)))
        may_reset: cython.bint = self.keeps_running_score and self.may_reset(
            work.running_score, size
        )
        is_repeatable: cython.bint = not may_reset
        safety_gap = 2 * _COARSEST_STEP * self._search(size, best, stream, may_reset, work)
        work.running_score = best[size].score

        # Tokens come out last first, so they fill the room from its end.
        room = work.tokens.end(size)
        first, stop = room + size, size
        while stop:
            start: isize = best[stop].start
            token_id = best[stop].id
            if self.keeps_running_score:
                is_clear: cython.bint = best[stop].score - best[stop].rival > safety_gap
                is_repeatable &= is_clear and token_id != self.unknown
            if token_id == self.unknown:
                while start and best[start].id == self.unknown:
                    start = best[start].start
                first = self._put_fallback_bytes(text, start, stop, first, work.found.items())
            else:
                first -= 1
                first[0].id, first[0].start, first[0].stop = token_id, start, stop
            stop = start
        word[0].is_repeatable = is_repeatable
        _keep_tokens(word, first, work)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _search(
        self,
        size: isize,
        best: p_Path,
        stream: p_EdgeStream,
        may_reset: cython.bint,
        work: Workspace,
    ) -> isize:
        """Viterbi, on the stream's next word. Returns the number of characters."""
        scores, rounds, unknown = self.scores, self.keeps_running_score, self.unknown
        for position in range(size + 1):
            best[position].score = best[position].rival = -INFINITY
            best[position].start, best[position].id = 0, unknown
        best[0].score = work.running_score if rounds else 0.0
        edge, last_edge = stream[0].edge, stream[0].last_edge
        # This is where the character of the last edge ends.
        following: isize = 0
        chars: isize = 0
        while True:
            if edge == last_edge:
                self._edges.next_window(stream, work)
                edge, last_edge = stream[0].edge, stream[0].last_edge
            start: isize = edge[0].start
            stop: isize = edge[0].stop
            token_id: i32 = edge[0].id
            edge += 1
            is_next_char: cython.bint = start == following
            following = stop if is_next_char else following
            chars += is_next_char
            if may_reset and is_next_char and fabs(best[start].score) > self.reset_beyond:
                self._reset(best, start, size)
            gain = self._unknown_score if token_id < 0 else scores[token_id]
            offered = unknown if token_id < 0 else token_id
            if _relax(best + stop, best[start].score + gain, start, offered, rounds) & (
                offered < 0
            ):
                self.require_unknown()
            # The last character has no other edge.
            if following == size:
                stream[0].edge = edge
                return chars

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _reset(self, best: p_Path, start: isize, size: isize) -> cython.void:
        """Set the score at `start` to zero, and shift the paths that end after it to match."""
        offset = best[start].score
        for position in range(start, min(start + self._trie.longest, size) + 1):
            best[position].score = cython.cast(cython.float, best[position].score - offset)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _put_fallback_bytes(
        self, word: p_u8, start: isize, stop: isize, first: p_Token, found: p_Token
    ) -> p_Token:
        """Put the tokens of unknown text before `first`: a piece, its bytes, or unknown."""
        count = self._trie.prefixes(word, start, stop, WHOLE_TOKENS, found)
        known: cython.bint = count > 0 and found[count - 1].stop == stop
        whole: cython.bint = known or not has_all_bytes(self._byte_ids, word + start, stop - start)
        token_id: i32 = found[count - 1].id if known else self.unknown
        for position in range(stop - 1, stop - 2 if whole else start - 1, -1):
            first -= 1
            first[0].id = token_id if whole else self._byte_ids[word[position]]
            first[0].start, first[0].stop = start, stop
        return first
