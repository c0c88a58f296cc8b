"""The tokens of one sequence, packed as they cross the pipe."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise

NO_WORD = 2**32 - 1


@dataclass(frozen=True, slots=True)
class Run:
    """Native 32-bit columns, then text.

    For n tokens: n, the n ids, 2n offsets, n word ids, the n ends of the tokens' texts, and
    those texts joined.
    """

    data: bytes

    @staticmethod
    def of(
        ids: Sequence[int],
        offsets: Sequence[tuple[int, int]],
        words: Sequence[int],
        tokens: Sequence[str],
    ) -> "Run":
        texts = [token.encode() for token in tokens]
        numbers = chain([len(ids)], ids, *offsets, words, accumulate(map(len, texts)))
        return Run(array("I", numbers).tobytes() + b"".join(texts))

    @staticmethod
    def of_special(ids: Sequence[int], tokens: Sequence[str]) -> "Run":
        return Run.of(ids, [(0, 0)] * len(ids), [NO_WORD] * len(ids), tokens)

    def __len__(self) -> int:
        return memoryview(self.data)[:4].cast("I")[0]

    def _column(self, before: int, width: int) -> "memoryview[int]":
        size = 4 * len(self)
        return memoryview(self.data)[4 + before * size : 4 + (before + width) * size].cast("I")

    @property
    def ids(self) -> "memoryview[int]":
        return self._column(0, 1)

    @property
    def offsets(self) -> "memoryview[int]":
        """Starts and stops in turn."""
        return self._column(1, 2)

    @property
    def words(self) -> "memoryview[int]":
        return self._column(3, 1)

    @property
    def text_ends(self) -> "memoryview[int]":
        return self._column(4, 1)

    def tokens(self, start: int, stop: int) -> list[str]:
        ends, base = self.text_ends, 4 + 20 * len(self)
        bounds = [ends[start - 1] if start else 0, *ends[start:stop]]
        pairs = pairwise(bounds)
        return [self.data[base + begin : base + end].decode() for begin, end in pairs]

    def with_offsets(self, offsets: bytes) -> "Run":
        start = 4 + 4 * len(self)
        return Run(self.data[:start] + offsets + self.data[start + len(offsets) :])
