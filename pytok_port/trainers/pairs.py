"""How often each pair of symbols occurs in the words, kept up to date through merges."""

from array import array
from collections import Counter, defaultdict
from itertools import pairwise


class Pairs:
    """Words are packed ids. A pair is the left id shifted by 32 bits, plus the right id."""

    def __init__(self, words: list[bytes], weights: list[int]) -> None:
        self._words = [array("I", word).tolist() for word in words]
        self._weights = weights
        self._counts: Counter[int] = Counter()
        self._places: dict[int, set[int]] = defaultdict(set)
        self._new: set[int] = set()
        for index, word in enumerate(self._words):
            for left, right in pairwise(word):
                self._add(left, right, index)

    def _add(self, left: int, right: int, index: int) -> None:
        pair = left << 32 | right
        self._counts[pair] += self._weights[index]
        self._places[pair].add(index)
        self._new.add(pair)

    def count(self, pair: int) -> int:
        return self._counts[pair]

    def take_new(self) -> list[int]:
        """The pairs whose counts rose since the last call, and are not zero."""
        new, self._new = self._new, set()
        return [pair for pair in new if self._counts[pair]]

    def merge(self, pair: int, merged: int) -> None:
        left, right = divmod(pair, 2**32)
        for index in self._places.pop(pair, ()):
            word, weight = self._words[index], self._weights[index]
            at = 0
            while at + 1 < len(word):
                if word[at] == left and word[at + 1] == right:
                    self._counts[pair] -= weight
                    word[at : at + 2] = [merged]
                    if at:
                        self._counts[word[at - 1] << 32 | left] -= weight
                        self._add(word[at - 1], merged, index)
                    if at + 1 < len(word):
                        self._counts[right << 32 | word[at + 1]] -= weight
                        self._add(merged, word[at + 1], index)
                at += 1
