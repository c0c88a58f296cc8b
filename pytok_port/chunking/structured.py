"""Cutting at the highest level of a text's structure that fits.

The budget runs out inside several units at once: say a section, a list, an item and a sentence.
From the largest on, a unit goes whole to the next chunk if it fits there, or if this chunk is full
enough without it. A unit that is too long for any chunk starts in the room that is left.
"""

from collections.abc import Iterator

from pytok_port.chunking.budget import Budget
from pytok_port.chunking.chunker import Chunker
from pytok_port.chunking.cuts import AFTER_HEADING, ANY_RANK, DOUBTFUL, SECTIONS, SENTENCE, Cuts
from pytok_port.chunking.gaps import between_graphemes

_SURE_RANKS = frozenset(ANY_RANK) - {DOUBTFUL}


class StructuredChunker(Chunker):
    # Its own cuts take the place of these.
    large_gaps = ()

    def __init__(self, budget: Budget, overlap: int, cuts: Cuts) -> None:
        super().__init__(budget, overlap)
        self.cuts = cuts

    def candidates(self, start: int, done: int, middle: int, limit: int) -> Iterator[int]:
        """As in `Chunker`, where `done` is the first character that the chunk must bring."""
        position = self.blanks.next_content(limit)
        # Whitespace at the text's end needs the last unit for company.
        position = min(position, len(self.text) - 1)
        left = 0
        for rank, left, right in self.cuts.units_around(position, len(self.text)):
            if left > done:
                full_enough = left >= middle and rank != AFTER_HEADING
                if full_enough or self._fits_alone(left, right):
                    yield from self._stops_at(left)
            elif self.budget.fits(start, self._content_end(right)):
                # The window's tokens only estimate the limit.
                yield from self._stops_at(right)
            elif start < left and rank >= SENTENCE and self._fits_alone(left, right):
                # With less overlap, this unit stays in one piece.
                return
        # Words are cut only in the smallest unit, unless the estimate was too generous.
        inside = max(done, self.blanks.next_content(left))
        if inside < limit:
            yield from super().candidates(start, inside, middle, limit)
        for earlier in self.cuts.between(done + 1, limit)[:-4:-1]:
            yield from self._stops_at(earlier)
        yield from super().candidates(start, done, middle, limit)

    def _fits_alone(self, left: int, right: int) -> bool:
        return self.budget.fits(left, self._content_end(right))

    def _content_end(self, position: int) -> int:
        """The start of the whitespace before a position, or a place in it if it is very long."""
        low = max(position - 256, 0)
        return low + len(self.text[low:position].rstrip())

    def _stops_at(self, cut: int) -> Iterator[int]:
        """A cut, and then the end of the line and of the text before it, which take less room."""
        content_end = self._content_end(cut)
        line_end = self.text.find(b"\n", content_end, cut) + 1 or cut
        for stop in dict.fromkeys((cut, line_end, content_end)):
            if between_graphemes(self.text, stop):
                yield stop

    def overlap_starts(self, start: int, stop: int, overlap: int) -> Iterator[int]:
        if not overlap or stop == len(self.text):
            return
        # An overlap would put a section's first chunk under the headings of the section before.
        if self.cuts.between(stop, self.blanks.next_content(stop), SECTIONS):
            return
        low = self.overlap_reach(start, stop, overlap)
        # A sentence's first token may take in the space before it, so `low` can be a little late.
        reach = (max(low - 1, start + 1), self._content_end(stop) - 1)
        starts = self.cuts.between(*reach, _SURE_RANKS) or self.cuts.between(*reach)
        fitting = (at for at in starts if self.budget.own_tokens(at, stop) <= overlap)
        first = next((at for at in fitting if between_graphemes(self.text, at)), None)
        if first is None:
            yield from super().overlap_starts(start, stop, overlap)
            return
        yield first
        # If the next unit doesn't fit after that, each further try has about half the overlap.
        later = [at for at in starts if at > first and between_graphemes(self.text, at)]
        while later := later[len(later) // 2 :]:
            at = later.pop(0)
            if self.budget.own_tokens(at, stop) <= overlap:
                yield at
