"""Splits of words for training Unigram, as `trainers.lattice.Lattice` defines them."""

from array import array

import cython
from cython.cimports.libc.math import INFINITY, exp, log1p
from cython.cimports.pytok_port.kernels.buffers import Buffer, Numbers
from cython.cimports.pytok_port.kernels.native import (
    Path,
    bytes_of,
    f64,
    isize,
    p_f64,
    p_Path,
    p_Token,
    width_of,
)
from cython.cimports.pytok_port.kernels.trie import Trie
from cython.cimports.pytok_port.kernels.vocabulary import Vocabulary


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
    # The unknown score comes last, at `_unknown`.
    _scores: bytes
    _unknown: isize
    _edges: Numbers
    _work: Buffer

    def __init__(self, pieces: Vocabulary, scores: bytes, unknown_score: f64) -> None:
        self._trie = Trie(pieces, set(), None)
        self._scores = scores + array("d", [unknown_score]).tobytes()
        self._unknown = len(scores) // 8
        self._edges, self._work = Numbers(scratch=False), Buffer(scratch=False)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _find_edges(self, word: bytes) -> isize:
        data, found, edges = bytes_of(word), self._trie.found, self._edges
        edges.size = 0
        start: isize = 0
        while start < len(word):
            count = self._trie.prefixes(data, start, len(word), 1)
            following = start + width_of(data[start])
            out = cython.cast(p_Token, edges.room(3 * count + 3) + edges.size)
            if not count or found[0].stop != following:
                out[0].id, out[0].start, out[0].stop = self._unknown, start, following
                out += 1
                edges.size += 3
            for index in range(count):
                out[index] = found[index]
                out[index].start = start
            edges.size += 3 * count
            start = following
        return edges.size // 3

    def expected(self, words: list[bytes], weights: list[int]) -> list[float]:
        scores, totals = cython.cast(p_f64, bytes_of(self._scores)), Buffer(scratch=False)
        expected = cython.cast(p_f64, totals.zeroed(len(self._scores)))
        for word_index in range(len(words)):
            word: bytes = words[word_index]
            weight: f64 = weights[word_index]
            count, size = self._find_edges(word), len(word)
            edges = cython.cast(p_Token, self._edges.data)
            ahead = cython.cast(p_f64, self._work.reserve(16 * (size + 1)))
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
        count, size = self._find_edges(word), len(word)
        edges, scores = (
            cython.cast(p_Token, self._edges.data),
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
