"""Cutting at the highest level of a text's structure that fits.

`start`, `done`, `middle` and `limit` are as in `chunker.py`. A *unit* is the span between two cuts
of some rank or better, so `limit` lies inside several units at once. With ¶ for a line break:

    # Ferry¶¶It sails at dawn.¶¶- Bring a coat.¶- Book a seat. Cars cost more.¶¶# Bus
    ^                                    ^                               ^
    start, done                          middle                          limit
    |------------------------------- section ----------------------------------|
                                |-------------------- list --------------------|
                                                |------------ item ------------|
                                                               |-- sentence ---|

Here the section starts at `done`, and is too long. The list starts before `middle`, but it fits in
a chunk of its own, so the cut goes before the list. If it didn't fit, the cut would go before the
item, which starts after `middle`.

The candidates come in this order, and the first whose chunk fits is taken:

1. For each unit around `limit`, from the largest to the smallest:
   - If it starts after `done`: its start, if that is from `middle` on or the unit fits in a chunk
     of its own. Any other unit is too long for any chunk, and so begins in this one.
   - If it starts earlier: its end, if that fits after all.
   - If it is at most a sentence, starts in the overlap and fits in a chunk of its own: no further
     candidate, so that the search starts again with less overlap.
2. The plain chunker's cuts between words and graphemes, inside the smallest unit.
3. The last three cuts of any rank before `limit`.
4. The plain chunker's cuts anywhere after `done`.
"""

from collections.abc import Iterator

from pytok_port.chunking.budget import Budget
from pytok_port.chunking.chunker import Chunker
from pytok_port.chunking.cuts import AFTER_HEADING, ANY_RANK, DOUBTFUL, SECTIONS, SENTENCE, Cuts
from pytok_port.chunking.gaps import between_graphemes

_SURE_RANKS = frozenset(ANY_RANK) - {DOUBTFUL}


class StructuredChunker(Chunker):
    # The structure's cuts replace the plain chunker's search for paragraphs and sentences.
    large_gaps = ()

    def __init__(self, budget: Budget, overlap: int, cuts: Cuts) -> None:
        super().__init__(budget, overlap)
        self.cuts = cuts

    def candidates(self, start: int, done: int, middle: int, limit: int) -> Iterator[int]:
        """Places to cut after `done`, in the order that the module's docstring lists."""
        position = self.blanks.next_content(limit)
        # If only whitespace follows `limit`, look at the text's last sentence or block. It can move
        # to the next chunk with that whitespace, which would otherwise be a blank chunk.
        position = min(position, len(self.text) - 1)
        left = 0
        for rank, left, right in self.cuts.units_around(position, len(self.text)):
            if left > done:
                # A full chunk is no reason to part a heading from its first block.
                full_enough = left >= middle and rank != AFTER_HEADING
                if full_enough or self._fits_alone(left, right):
                    yield from self._stops_at(left)
            elif self.budget.fits(start, self._content_end(right)):
                # `limit` is only an estimate, and this unit's end fits after all.
                yield from self._stops_at(right)
            elif start < left and rank >= SENTENCE and self._fits_alone(left, right):
                # With less overlap, this unit stays in one piece.
                return
        # Cut between words inside the smallest unit. The fallbacks after that are for when `limit`
        # was too generous, so that no cut in this unit fits.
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
        """A cut, and then two stops that leave out more of the whitespace before it.

        They are the end of the last line that has text, and the end of that text.
        """
        content_end = self._content_end(cut)
        line_end = self.text.find(b"\n", content_end, cut) + 1 or cut
        for stop in dict.fromkeys((cut, line_end, content_end)):
            if between_graphemes(self.text, stop):
                yield stop

    def overlap_starts(self, start: int, stop: int, overlap: int) -> Iterator[int]:
        """As in `Chunker`, but an overlap starts at a cut if one is within its reach."""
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
