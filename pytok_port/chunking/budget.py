"""Counting the slices of a text as the chunks that they would be."""

from collections.abc import Iterable

from pytok_port.engine import Engine
from pytok_port.text.packed_tokens import Run
from pytok_port.text.utf8 import char_start

# The start of a word may have more tokens than the whole word, but hardly this many more.
_PARTIAL_WORD_TOKENS = 16


class Budget:
    def __init__(
        self, engine: Engine, text: bytes, max_tokens: int, prefix: bytes, add_special_tokens: bool
    ) -> None:
        self.text = text
        self.max_tokens = max_tokens
        self._engine = engine
        self._prefix = prefix
        self._add_special_tokens = add_special_tokens
        # What the special tokens and the prefix leave for the text.
        self.room = max(max_tokens - self.count(0, 0), 1)
        # The last slice that was over the budget. Any longer one with the same start is too.
        self._too_long = range(0)

    def count(self, start: int, stop: int) -> int:
        """The tokens of a slice, with the prefix and the special tokens."""
        return self._engine.count([self._prefix + self.text[start:stop]], self._add_special_tokens)

    def own_tokens(self, start: int, stop: int) -> int:
        """The count without the special tokens and the prefix."""
        return self._engine.encoder.count(self.text[start:stop])

    def token_starts(self, start: int, stop: int) -> "memoryview[int]":
        """Where each token of a slice starts, in bytes from `start`."""
        return Run(self._engine.encoder.encode(self.text[start:stop])).offsets[::2]

    def fits(self, start: int, stop: int) -> bool:
        """Whether a slice can be a chunk. Of a long one, only enough is counted to rule it out."""
        if start == self._too_long.start and stop >= self._too_long.stop > start:
            return False
        size = 8 * self.max_tokens + 128
        while start + size < stop:
            end = char_start(self.text, start + size)
            # Count ever longer starts of the slice, until one is clearly over the budget.
            if self.count(start, end) > self.max_tokens + _PARTIAL_WORD_TOKENS:
                self._too_long = range(start, end)
                return False
            size *= 2
        return self.count(start, stop) <= self.max_tokens

    def first_fitting(self, start: int, after: int, stops: Iterable[int]) -> tuple[int, int] | None:
        """The first of `stops` beyond `after` at which the chunk fits, with the chunk's count."""
        for stop in stops:
            if stop > after and (tokens := self.count(start, stop)) <= self.max_tokens:
                return stop, tokens
        return None
