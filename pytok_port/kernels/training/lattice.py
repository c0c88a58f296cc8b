"""All splits of a word into pieces, for training Unigram, as `trainers.lattice` defines them.

An *edge* is a piece at one place in the word: its id, start and stop. `best` is the Viterbi
algorithm over the edges. `expected` is the forward-backward algorithm, on two arrays in one buffer,
each indexed by byte position:

    ahead, size + 1 numbers                  │ behind, size + 1 numbers
    log probability of all splits up to here │ and of all splits from here on

Invariant: the edges are ordered by their start, and each character has an edge of its own, the
unknown piece if need be. So one pass in each direction is enough, and every word has a split.
"""

from array import array

import cython
from cython.cimports.libc.math import INFINITY, exp, log1p
from cython.cimports.pytok_port.kernels.layouts import Path, p_Path
from cython.cimports.pytok_port.kernels.native import bytes_of, f64, isize, p_f64, width_of

from pytok_port.kernels.base.buffers import Buffer, Tokens
from pytok_port.kernels.base.trie import WHOLE_TOKENS, Trie, build_trie
from pytok_port.kernels.base.vocabulary import Vocabulary


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _log_add(first: f64, second: f64) -> f64:
    high, low = max(first, second), min(first, second)
    return high if low == -INFINITY else high + log1p(exp(low - high))


@cython.final
@cython.cclass
class Lattice:
    _trie: Trie
    # Each piece's score as a float64, and then the unknown piece's, at the index `_unknown`.
    _scores: bytes
    _unknown: isize
    _edges: Tokens
    _found: Tokens
    _work: Buffer

    def __init__(self, pieces: Vocabulary, scores: bytes, unknown_score: f64) -> None:
        self._trie = Trie(build_trie(pieces, set(), None), pieces)
        self._scores = scores + array("d", [unknown_score]).tobytes()
        self._unknown = len(scores) // cython.sizeof(f64)
        self._edges, self._found, self._work = Tokens(), Tokens(), Buffer()

    @cython.cfunc
    @cython.exceptval(-1)
    def _find_edges(self, word: bytes) -> isize:
        """Put each piece that the word has anywhere in `_edges`, and count them."""
        data, found, edges = bytes_of(word), self._found.end(self._trie.longest), self._edges
        edges.size = 0
        start: isize = 0
        while start < len(word):
            count = self._trie.prefixes(data, start, len(word), WHOLE_TOKENS, found)
            following = start + width_of(data[start])
            if not count or found[0].stop != following:
                edges.add(self._unknown, start, following)
            for index in range(count):
                edges.add(found[index].id, start, found[index].stop)
            start = following
        return edges.size

    def expected(self, words: list[bytes], weights: list[int]) -> list[float]:
        """How often each piece is used, over all splits of the words by their likelihood."""
        scores, totals = cython.cast(p_f64, bytes_of(self._scores)), Buffer()
        expected = cython.cast(p_f64, totals.zeroed(len(self._scores)))
        for word_index in range(len(words)):
            word: bytes = words[word_index]
            weight: f64 = weights[word_index]
            count, size = self._find_edges(word), len(word)
            edges = self._edges.items()
            ahead = cython.cast(p_f64, self._work.reserve(2 * (size + 1) * cython.sizeof(f64)))
            behind = ahead + size + 1
            for position in range(2 * (size + 1)):
                ahead[position] = -INFINITY
            ahead[0] = behind[size] = 0.0
            for index in range(count):
                edge = edges[index]
                ahead[edge.stop] = _log_add(ahead[edge.stop], ahead[edge.start] + scores[edge.id])
            for index in range(count - 1, -1, -1):
                edge = edges[index]
                rest = scores[edge.id] + behind[edge.stop]
                behind[edge.start] = _log_add(behind[edge.start], rest)
                expected[edge.id] += weight * exp(ahead[edge.start] + rest - ahead[size])
        return [expected[index] for index in range(self._unknown)]

    def best(self, word: bytes, whole: cython.bint) -> tuple[float, list[int]]:
        """The best split's score and pieces, last first. Unless `whole`, it has two or more."""
        count, size = self._find_edges(word), len(word)
        edges, scores = (
            self._edges.items(),
            cython.cast(p_f64, bytes_of(self._scores)),
        )
        best = cython.cast(p_Path, self._work.reserve((size + 1) * cython.sizeof(Path)))
        for position in range(size + 1):
            best[position].score, best[position].start = -INFINITY if position else 0.0, 0
            best[position].id = self._unknown
        for index in range(count):
            edge = edges[index]
            total = best[edge.start].score + scores[edge.id]
            if total > best[edge.stop].score and (whole or edge.stop - edge.start < size):
                best[edge.stop].score = total
                best[edge.stop].start, best[edge.stop].id = edge.start, edge.id
        ids, stop = [], size
        while stop:
            ids.append(-1 if best[stop].id == self._unknown else best[stop].id)
            stop = best[stop].start
        return best[size].score, ids
