"""Unigram, as `components.models.unigram` defines it."""

import cython
from cython.cimports.libc.math import INFINITY, fabs
from cython.cimports.pytok_port.kernels.buffers import Buffer
from cython.cimports.pytok_port.kernels.model import Model
from cython.cimports.pytok_port.kernels.native import (
    Path,
    bytes_of,
    f64,
    i32,
    isize,
    p_f64,
    p_i32,
    p_Path,
    p_u8,
    width_of,
)
from cython.cimports.pytok_port.kernels.trie import Trie
from cython.cimports.pytok_port.kernels.vocabulary import Vocabulary

# The gap between float32 values just below 2**17, which a tally never reaches unnoticed.
_COARSEST_STEP = cython.declare(f64, 2.0**-7)


@cython.final
@cython.cclass
class Unigram(Model):
    """With `reset_beyond`, sums are float32 and run on from word to word in the tally.

    Rounding then depends on the text before a word. A sum of n pieces is off by at most n/2
    steps, so two sums are off by n steps against each other, both now and when the word comes
    again. A word is repeatable if each of its choices was won by more than that.
    """

    _trie: Trie
    _scores: bytes
    _unknown_score: f64
    _largest_gain: f64
    _byte_ids: bytes
    _reset_beyond: f64
    _paths: Buffer

    def __init__(
        self,
        vocabulary: Vocabulary,
        unknown: int | None,
        missing_unknown: str,
        *,
        scores: bytes,
        unknown_score: f64,
        byte_ids: bytes,
        hidden: set[int],
        reset_beyond: f64,
    ) -> None:
        super().__init__(vocabulary, unknown, missing_unknown)
        self._trie = Trie(vocabulary, hidden, None)
        self._scores, self._unknown_score, self._byte_ids = scores, unknown_score, byte_ids
        self._reset_beyond, self.keeps_tally = reset_beyond, reset_beyond > 0
        self._largest_gain = fabs(unknown_score)
        for index in range(len(scores) // 8):
            gain = fabs(cython.cast(p_f64, bytes_of(scores))[index])
            self._largest_gain = max(self._largest_gain, gain)
        self._paths = Buffer()

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _may_reset(self, size: isize) -> cython.bint:
        return fabs(self.tally) + size * self._largest_gain > self._reset_beyond

    @cython.cfunc
    @cython.exceptval(check=False)
    def replay(self, count: isize, size: isize) -> cython.bint:
        if self._may_reset(size):
            return False
        scores = cython.cast(p_f64, bytes_of(self._scores))
        for index in range(count):
            self.tally = cython.cast(cython.float, self.tally + scores[self.tokens[index].id])
        return True

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def tokenize(self, word: p_u8, size: isize) -> isize:
        best = cython.cast(p_Path, self._paths.reserve((size + 1) * cython.sizeof(Path)))
        self.repeatable = not (self.keeps_tally and self._may_reset(size))
        margin = 2 * _COARSEST_STEP * self._search(word, size, best)
        self.tally = best[size].score

        # Tokens come out last first, so they fill the room from its end.
        tokens, first, stop = self.room(size), size, size
        while stop:
            start: isize = best[stop].start
            token_id = best[stop].id
            if self.keeps_tally:
                clear: cython.bint = best[stop].score - best[stop].rival > margin
                self.repeatable &= clear and token_id != self.unknown
            if token_id == self.unknown:
                while start and best[start].id == self.unknown:
                    start = best[start].start
                first = self._spell_out(word, start, stop, first)
            else:
                first -= 1
                tokens[first].id, tokens[first].start, tokens[first].stop = token_id, start, stop
            stop = start
        self.tokens = tokens + first
        return size - first

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _search(self, word: p_u8, size: isize, best: p_Path) -> isize:
        """Viterbi. Returns the number of characters."""
        scores, found = cython.cast(p_f64, bytes_of(self._scores)), self._trie.found
        rounds = self.keeps_tally
        for position in range(size + 1):
            best[position].score = best[position].rival = -INFINITY
            best[position].start, best[position].id = 0, self.unknown
        best[0].score = self.tally if rounds else 0.0
        start: isize = 0
        chars: isize = 0
        fetched: isize = 0
        while start < size:
            if rounds and fabs(best[start].score) > self._reset_beyond:
                offset = best[start].score
                for position in range(start, min(start + self._trie.longest, size) + 1):
                    best[position].score = cython.cast(cython.float, best[position].score - offset)
            while fetched < min(start + 12, size):
                self._trie.fetch(word, fetched, size)
                fetched += width_of(word[fetched])
            count = self._trie.prefixes(word, start, size, 1)
            following, base = start + width_of(word[start]), best[start].score
            for index in range(count):
                total = base + scores[found[index].id]
                _relax(best + found[index].stop, total, start, found[index].id, rounds)
            if not count or found[0].stop != following:
                total = base + self._unknown_score
                if _relax(best + following, total, start, self.unknown, rounds):
                    self.require_unknown()
            start, chars = following, chars + 1
        return chars

    @cython.cfunc
    @cython.exceptval(check=False)
    def _spell_out(self, word: p_u8, start: isize, stop: isize, first: isize) -> isize:
        """Put the tokens of unknown text before `first`: a piece, its bytes, or unknown."""
        byte_ids, tokens = cython.cast(p_i32, bytes_of(self._byte_ids)), self.tokens
        count = self._trie.prefixes(word, start, stop, 1)
        known: cython.bint = count > 0 and self._trie.found[count - 1].stop == stop
        signs: i32 = 0
        for position in range(start, stop):
            signs |= byte_ids[word[position]]
        whole: cython.bint = known or signs < 0
        token_id: i32 = self._trie.found[count - 1].id if known else self.unknown
        for position in range(stop - 1, stop - 2 if whole else start - 1, -1):
            first -= 1
            tokens[first].id = token_id if whole else byte_ids[word[position]]
            tokens[first].start, tokens[first].stop = start, stop
        return first


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _relax(
    path: p_Path, total: f64, start: isize, token_id: i32, rounds: cython.bint
) -> cython.bint:
    """Offer a way to a position. Returns whether it is the best so far."""
    if rounds:
        total = cython.cast(cython.float, total)
        path[0].rival = max(path[0].rival, min(total, path[0].score))
    better: cython.bint = total > path[0].score
    path[0].score = max(total, path[0].score)
    path[0].start = start if better else path[0].start
    path[0].id = token_id if better else path[0].id
    return better
