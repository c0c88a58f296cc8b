"""Finding where each chunk's token budget runs out, and the best cut before that.

One encoding of a window tells roughly where the budget runs out. A chunk may tokenize
differently on its own than inside the window, so each cut is confirmed by counting the chunk.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, islice

from pytok_port.chunking.blanks import Blanks
from pytok_port.chunking.budget import Budget
from pytok_port.chunking.gaps import (
    IDEOGRAPH,
    PARAGRAPH,
    SENTENCE,
    TRIES,
    WORD,
    WORD_GAP,
    Finder,
    gaps,
    grapheme_stops,
)
from pytok_port.errors import TooLongError
from pytok_port.text.utf8 import char_start, char_width

# Tokens past the budget that a window must hold, so that its cut-off end can't mislead.
_MARGIN = 8
_LONGEST_GRAPHEME = 4096


class Chunker:
    large_gaps: tuple[Finder, ...] = (PARAGRAPH, SENTENCE)

    def __init__(self, budget: Budget, overlap: int) -> None:
        self.budget = budget
        self.overlap = min(overlap, budget.room - 1)
        self.text = budget.text
        self.blanks = Blanks(budget)
        self.window = 6 * budget.room + 64

    def run(self) -> Iterator[tuple[int, int, int]]:
        """The start, stop and token count of each chunk."""
        done = 0
        overlaps: Iterator[int] = iter(())
        while done < len(self.text):
            start = next(overlaps, done)
            if found := self.next_stop(start, done):
                done, tokens = found
                yield start, done, tokens
                overlaps = self.overlap_starts(start, done, self.overlap)
            elif start == done:
                raise TooLongError(
                    f"max_tokens is {self.budget.max_tokens}, "
                    f"too few for the character at byte {start}",
                    max_tokens=self.budget.max_tokens,
                    position=start,
                )

    def next_stop(self, start: int, done: int) -> tuple[int, int] | None:
        """Where the chunk at `start` ends, past `done`, and its count."""
        while True:
            end = char_start(self.text, min(start + self.window, len(self.text)))
            starts = self.budget.token_starts(start, end)
            if end == len(self.text) or len(starts) > self.budget.room + _MARGIN:
                break
            self.window *= 2
        if (
            len(starts) <= self.budget.room
            and (tokens := self.budget.count(start, end)) <= self.budget.max_tokens
        ):
            return end, tokens
        if len(starts) > self.budget.room:
            limit = start + starts[self.budget.room]
            middle = (
                start
                + starts[
                    (bisect_left(starts, done - start, 0, self.budget.room) + self.budget.room) // 2
                ]
            )
        else:
            limit, middle = end, (done + end) // 2
        self.window = (limit - start) * 5 // 4 + 64
        # A chunk that ends here or earlier would bring only whitespace.
        content = self.blanks.next_content(done)
        stops = self.candidates(start, content, middle, limit) if content < end else ()
        if found := self.budget.first_fitting(start, content, stops):
            return self.blanks.sparing_a_blank(start, done, *found)
        if start < done or content == done:
            return None
        return self.budget.first_fitting(
            start, done, self.candidates(start, done, middle, min(limit, content))
        )

    def candidates(self, start: int, done: int, middle: int, limit: int) -> Iterator[int]:
        """Places to cut, best first. One before `middle` would make a needlessly small chunk."""
        ahead = char_start(self.text, min(limit + self.window, len(self.text)))
        low = max(middle, done + 1)
        for kind in self.large_gaps:
            yield from islice(gaps(self.text, kind, low, limit), TRIES)
        # A small chunk costs nothing if the next one can take all the rest of the text.
        for kind in self.large_gaps if ahead == len(self.text) else ():
            for stop in islice(gaps(self.text, kind, done + 1, min(low, limit)), TRIES):
                if self.budget.count(stop, ahead) + self.overlap <= self.budget.max_tokens:
                    yield stop
        for kind in (WORD, IDEOGRAPH):
            yield from islice(gaps(self.text, kind, low, limit), TRIES)
        # A word is moved whole to the next chunk, unless it is too long for that one too.
        for stop in islice(gaps(self.text, WORD, done + 1, limit), TRIES):
            word = WORD_GAP.search(rest := self.text[stop:ahead].decode(), 1)
            end = stop + len(rest[: word.start(1)].encode()) if word else ahead
            if (word or ahead == len(self.text)) and self.budget.count(
                stop, end
            ) <= self.budget.max_tokens:
                yield stop
            else:
                # An earlier cut would leave room that this word, which is cut anyway, could use.
                break
        stops = grapheme_stops(self.text, done, limit)
        if not stops:
            stops = grapheme_stops(self.text, done, done + _LONGEST_GRAPHEME, most=1)
        yield from _thinning_backwards(stops)
        # Better to give up the overlap than to cut a grapheme for it.
        if start == done:
            reach = max(
                min(limit, stops[0] if stops else limit), done + char_width(self.text[done])
            )
            widths = (len(char.encode()) for char in self.text[done:reach].decode())
            yield from _thinning_backwards(list(accumulate(widths, initial=done))[1:])

    def overlap_reach(self, start: int, stop: int, overlap: int) -> int:
        """Roughly where the last `overlap` tokens of a chunk start."""
        starts = self.budget.token_starts(start, stop)
        return max(start + (starts[-overlap] if len(starts) > overlap else 0), start + 1)

    def overlap_starts(self, start: int, stop: int, overlap: int) -> Iterator[int]:
        """The first word, or else grapheme, from which the chunk has at most `overlap` tokens."""
        if not overlap or stop == len(self.text):
            return
        low = self.overlap_reach(start, stop, overlap)
        words = [
            at
            for at in gaps(self.text, WORD, low, stop - 1)
            if not self.text[at : at + 1].isspace()
        ]
        places = words[::-1] or [
            at for at in grapheme_stops(self.text, start, stop - 1) if at >= low
        ]
        fitting = (
            at
            for at in _thinning_backwards(places[::-1])
            if self.budget.own_tokens(at, stop) <= overlap
        )
        yield from islice(fitting, 1)


def _thinning_backwards(places: list[int]) -> Iterator[int]:
    """From the last place to the first, in steps that grow, so that few have to be counted."""
    back = 1
    while back < len(places):
        yield places[-back]
        back += 1 + back // 4
    yield from places[:1]
