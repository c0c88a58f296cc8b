"""Counting the slices of a text as the chunks that they would be."""

from collections.abc import Iterable

from pytok_port.engine import Engine
from pytok_port.text.packed_tokens import Run
from pytok_port.text.utf8 import char_start

_CUT_WORD_TOKENS = 16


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
        self._too_long = range(0)

    def count(self, start: int, stop: int) -> int:
        return self._engine.count([self._prefix + self.text[start:stop]], self._add_special_tokens)

    def own_tokens(self, start: int, stop: int) -> int:
        """The count without the special tokens and the prefix."""
        return self._engine.encoder.count(self.text[start:stop])

    def token_starts(self, start: int, stop: int) -> "memoryview[int]":
        return Run(self._engine.encoder.encode(self.text[start:stop])).offsets[::2]

    def fits(self, start: int, stop: int) -> bool:
        """Whether a slice can be a chunk. Of a long one, only enough is counted to rule it out."""
        if start == self._too_long.start and stop >= self._too_long.stop > start:
            return False
        size = 8 * self.max_tokens + 128
        while start + size < stop:
            end = char_start(self.text, start + size)
            # A word that is cut short may have more tokens than the whole word, hence the margin.
            if self.count(start, end) > self.max_tokens + _CUT_WORD_TOKENS:
                self._too_long = range(start, end)
                return False
            size *= 2
        return self.count(start, stop) <= self.max_tokens

    def first_fitting(self, start: int, after: int, stops: Iterable[int]) -> tuple[int, int] | None:
        for stop in stops:
            if stop > after and (tokens := self.count(start, stop)) <= self.max_tokens:
                return stop, tokens
        return None
