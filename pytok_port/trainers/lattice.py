"""All the ways to split a word into pieces, for training Unigram."""

import math
from collections.abc import Iterator

from pytok_port.components.models.vocabulary import Vocabulary

UNKNOWN = -1


def _log_add(first: float, second: float) -> float:
    high, low = max(first, second), min(first, second)
    return high + math.log1p(math.exp(low - high))


class Lattice:
    """A character that is no piece counts as `UNKNOWN`, with `unknown_score`."""

    def __init__(self, pieces: Vocabulary, scores: bytes, unknown_score: float) -> None:
        self._ids = pieces.id_by_token
        self._longest = max(map(len, self._ids), default=1)
        self._scores = [*memoryview(scores).cast("d"), unknown_score]

    def _edges(self, word: str) -> Iterator[tuple[int, int, int]]:
        for start in range(len(word)):
            for stop in range(start + 1, min(start + self._longest, len(word)) + 1):
                token_id = self._ids.get(word[start:stop], UNKNOWN)
                if token_id != UNKNOWN or stop == start + 1:
                    yield start, stop, token_id

    def expected(self, words: list[bytes], weights: list[int]) -> list[float]:
        """How often each piece is used, over all splits by their likelihood."""
        scores, expected = self._scores, [0.0] * len(self._scores)
        for word, weight in zip(map(bytes.decode, words), weights, strict=True):
            edges = list(self._edges(word))
            ahead, behind = [0.0] + [-math.inf] * len(word), [-math.inf] * len(word) + [0.0]
            for start, stop, token_id in edges:
                ahead[stop] = _log_add(ahead[stop], ahead[start] + scores[token_id])
            for start, stop, token_id in reversed(edges):
                rest = scores[token_id] + behind[stop]
                behind[start] = _log_add(behind[start], rest)
                expected[token_id] += weight * math.exp(ahead[start] + rest - ahead[-1])
        return expected[:-1]

    def best(self, data: bytes, whole: bool) -> tuple[float, list[int]]:
        """The best split's score and pieces, last first. Unless `whole`, it has two or more."""
        word = data.decode()
        best = [(0.0, 0, 0)] + [(-math.inf, 0, UNKNOWN)] * len(word)
        for start, stop, token_id in self._edges(word):
            total = best[start][0] + self._scores[token_id]
            if total > best[stop][0] and (whole or stop - start < len(word)):
                best[stop] = (total, start, token_id)
        ids, stop = [], len(word)
        while stop:
            _, stop, token_id = best[stop]
            ids.append(token_id)
        return best[-1][0], ids
