"""The stretches that an encoding is made of, and the windows that truncation makes of them."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import prod
from typing import Any

from pytok_port._lazy import cached_property
from pytok_port.components.post_processors import Label
from pytok_port.components.truncation import count_windows, windows
from pytok_port.engine.layout import Window
from pytok_port.text.packed_tokens import NO_WORD, Run

Span = tuple[int, int]

# 1 for each byte that starts a character in UTF-8, and 0 for the others.
_STARTS_CHAR = bytes(byte & 0xC0 != 0x80 for byte in range(256))


@dataclass(frozen=True)
class Original:
    """A caller's text, kept to turn its byte positions into those of characters."""

    # For a text that came split, its words. Positions are then within each word.
    data: bytes | tuple[bytes, ...]

    @staticmethod
    def of(data: bytes | tuple[bytes, ...]) -> "Original | None":
        """None if bytes and characters count the same."""
        ascii_only = data.isascii() if isinstance(data, bytes) else all(map(bytes.isascii, data))
        return None if ascii_only else Original(data)

    @cached_property
    def chars_before(self) -> "list[array[int]]":
        """A table for the text, or one for each of its words."""
        texts = [self.data] if isinstance(self.data, bytes) else self.data
        return [array("I", accumulate(text.translate(_STARTS_CHAR), initial=0)) for text in texts]


# Encodings share stretches, so never change one. A frozen class is five times as slow to make.
@dataclass(slots=True)
class Stretch:
    """Tokens `start` to `stop` of a run, with their label.

    With `padding`, the run has one token, which stands `stop - start` times. `first_offsets`
    replaces the first token's offsets, as trimming treats the first token of a window differently.
    """

    run: Run
    start: int
    stop: int
    label: Label
    padding: bool = False
    window: Window | None = None
    first_offsets: Span | None = None
    # None if bytes and characters count the same.
    original: Original | None = None

    @staticmethod
    def filler(token_id: int, type_id: int, token: str) -> "Stretch":
        """One token of padding."""
        run = Run.of_special([token_id], [token])
        return Stretch(run, 0, 1, Label(type_id, special=True), padding=True)

    def stored(self) -> tuple[Any, ...]:
        """The stretch in built-in types, so that pickles don't depend on our internal names."""
        window = self.window and (*self.window[:3], tuple(self.window[3]), self.window[4])
        place = (self.start, self.stop, tuple(self.label), self.padding, window, self.first_offsets)
        return (self.run.data, *place, self.original and self.original.data)

    @staticmethod
    def restore(stored: tuple[Any, ...]) -> "Stretch":
        run, start, stop, label, padding, window, first_offsets, text = stored
        window = window and Window._make((*window[:3], Label(*window[3]), window[4]))
        original = text and Original(text)
        return Stretch(
            Run(run), start, stop, Label(*label), padding, window, first_offsets, original
        )

    def __len__(self) -> int:
        return self.stop - self.start

    def ids(self) -> list[int]:
        if self.padding:
            return self.run.ids.tolist() * len(self)
        return self.run.ids[self.start : self.stop].tolist()

    def tokens(self) -> list[str]:
        if self.padding:
            return self.run.tokens(0, 1) * len(self)
        return self.run.tokens(self.start, self.stop)

    def text_size(self) -> int:
        """The bytes of its tokens' texts. Padding shares one text, but a copy of it would not."""
        ends = self.run.text_ends
        if self.padding:
            return ends[0] * len(self)
        if not len(self):
            return 0
        return ends[self.stop - 1] - (ends[self.start - 1] if self.start else 0)

    def word_ids(self) -> Sequence[int | None]:
        if self.padding:
            return [None] * len(self)
        words = self.run.words[self.start : self.stop]
        return [None if word == NO_WORD else word for word in words]

    def offsets(self) -> list[Span]:
        if self.padding:
            return [(0, 0)] * len(self)
        numbers = self.run.offsets[2 * self.start : 2 * self.stop]
        spans = list(zip(numbers[::2], numbers[1::2], strict=True))
        return [self.first_offsets, *spans[1:]] if self.first_offsets and spans else spans

    def char_offsets(self) -> list[Span]:
        if self.original is None:
            return self.offsets()
        tables = self.original.chars_before
        split = isinstance(self.original.data, tuple)
        indices = self.run.words[self.start : self.stop] if split else [0] * len(self)
        spans = zip(indices, self.offsets(), strict=True)
        return [(tables[index][start], tables[index][stop]) for index, (start, stop) in spans]

    def windows(self) -> Iterator["Stretch"]:
        """The window that is kept, then those that overflow."""
        if (window := self.window) is None:
            yield self
            return
        leading = memoryview(window.leading_offsets or b"").cast("I")
        spans = windows(len(self.run), window.length, window.stride, from_left=window.from_left)
        for index, (start, stop) in enumerate(spans):
            first = (leading[2 * start], leading[2 * start + 1]) if leading else None
            piece = replace(self, start=start, stop=stop, first_offsets=first)
            yield replace(piece, label=window.overflow_label, window=None) if index else piece

    def longest_window(self) -> int:
        """The most tokens in any window. If truncation keeps none, all overflow as one window."""
        return len(self.run) if self.window and not self.window.length else len(self)


def count_combinations(stretches: list[Stretch]) -> int:
    """The length of `combinations`."""
    cut = [(len(stretch.run), stretch.window) for stretch in stretches if stretch.window]
    return prod(count_windows(total, window.length, window.stride) for total, window in cut) - 1


def combinations(stretches: list[Stretch]) -> list[list[Stretch]]:
    """Every overflow of a pair's two sequences together, in the reference's order."""
    found: list[list[Stretch]] = []
    for index, stretch in enumerate(stretches):
        _, *overflow = stretch.windows()
        found = [[*earlier, last] for earlier in found for last in (stretch, *overflow)]
        found += [[*stretches[:index], last] for last in overflow]
    return found


def cut_out(stretches: list[Stretch], start: int, stop: int) -> Iterator[Stretch]:
    """A span of the stretches' tokens. As in the reference, it forgets their sequences."""
    for stretch in stretches:
        low, high = max(start, 0), min(stop, len(stretch))
        if low < high:
            yield replace(
                stretch,
                start=stretch.start + low,
                stop=stretch.start + high,
                label=stretch.label._replace(sequence_ids=()),
                window=None,
                first_offsets=None if low else stretch.first_offsets,
            )
        start, stop = start - len(stretch), stop - len(stretch)
