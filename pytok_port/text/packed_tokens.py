"""The tokens of one sequence, packed as they cross the pipe."""

import struct
import sys
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise

NO_WORD = 2**32 - 1
# A narrow run has 16-bit columns, which `narrow` draws. It sets the first bit here in its count,
# and has the second number in place of `NO_WORD`.
NARROW = 2**31
NARROW_NO_WORD = 2**16 - 1
# Which of a 32-bit number's two 16-bit halves is the low one.
_LOW_HALF = 0 if sys.byteorder == "little" else 1
_read_count = struct.Struct("I").unpack_from


@dataclass(frozen=True, slots=True)
class Run:
    """The tokens of one sequence, as columns of 32-bit numbers in native order, and then text.

    n │ n ids │ n pairs of offsets │ n word ids │ n ends of the tokens' texts │ the texts, joined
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
        count: int = _read_count(self.data)[0]
        return count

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


def narrow(run: bytes) -> bytes:
    """A run's narrow form, or the run itself if an offset, word id or text end is 0xFFFF or more.

    wide:    n            | n ids | 2n offsets | n word ids | n text ends | texts
             32 bits        32      32           32           32
    narrow:  n | NARROW   | n ids | 2n offsets | n word ids | n text ends | texts
             32 bits        32      16           16           16
    """
    count = len(Run(run))
    ids_end, texts_start = 4 + 4 * count, 4 + 20 * count
    if len(run) - texts_start >= NARROW_NO_WORD:
        return run
    halves = array("H", run[ids_end:texts_start])
    low = halves[_LOW_HALF::2].tobytes()
    high = halves[1 - _LOW_HALF :: 2].tobytes()
    # Looking at the bytes settles nearly every run, and is far quicker than reading each number.
    surely_fits = high == bytes(len(high)) and b"\xff\xff" not in low
    if not surely_fits and _largest_position(Run(run)) >= NARROW_NO_WORD:
        return run
    head = array("I", [count | NARROW]).tobytes()
    return b"".join((head, run[4:ids_end], low, run[texts_start:]))


def _largest_position(run: Run) -> int:
    words = (word for word in run.words if word != NO_WORD)
    return max(chain(run.offsets, words))


def widen(run: bytes) -> bytes:
    """The wide form of a run of either form, which `Run` reads."""
    head = array("I", run[:4])[0]
    if head < NARROW:
        return run
    count = head - NARROW
    ids_end, texts_start = 4 + 4 * count, 4 + 12 * count
    numbers = array("H", run[ids_end:texts_start])
    words = (NO_WORD if word == NARROW_NO_WORD else word for word in numbers[2 * count : 3 * count])
    columns = array("I", chain(numbers[: 2 * count], words, numbers[3 * count :]))
    return b"".join((array("I", [count]), run[4:ids_end], columns, run[texts_start:]))
