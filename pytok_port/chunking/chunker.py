"""Finding where each chunk's token budget runs out, and the best cut before that.

Four byte positions describe the search for one chunk. With room for 11 tokens and an overlap of 3:

    Alpha beta. Gamma delta. One two three four. Five six seven eight nine.
                ^            ^                 ^                ^
                start        done              middle           limit
    |- the previous chunk --|
                |--------- this chunk ----------|

- `start` is where this chunk begins. With no overlap it equals `done`.
- `done` is where the previous chunk ended. This one must end later.
- `limit` is the start of the first token that is over the budget.
- `middle` is halfway from `done` to `limit`, in tokens. A cut before it makes a small chunk.

`limit` is an estimate, from one encoding of the text after `start`. A chunk may tokenize
differently on its own, so each candidate cut is counted, and the first that fits is taken. The
candidates come in this order, and within each kind from right to left:

1. Between `middle` and `limit`, a paragraph's end, and then a line's or a sentence's.
2. The same before `middle`, if the next chunk can then take all the rest of the text.
3. Between `middle` and `limit`, a gap between words, and then one after an ideograph.
4. A gap between words before `middle`, if the word after it fits in a chunk of its own.
5. The end of a grapheme.
6. The end of a character inside a grapheme, but only in a chunk with no overlap.

If none fits, the search starts again with less overlap, and with none left it raises
`TooLongError`. `blanks.py` may then move the chosen cut, to avoid a chunk that is all whitespace.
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

# The lookahead must reach this many tokens past the budget. It may end inside a word, so its last
# tokens may not be those of the whole text.
_SPARE_TOKENS = 8
_LONGEST_GRAPHEME = 4096


class Chunker:
    """Cuts plain text. A subclass supplies better `candidates` and `overlap_starts`."""

    # The kinds of gap that are better than one between words, best first.
    large_gaps: tuple[Finder, ...] = (PARAGRAPH, SENTENCE)

    def __init__(self, budget: Budget, overlap: int) -> None:
        self.budget = budget
        self.overlap = min(overlap, budget.room - 1)
        self.text = budget.text
        self.blanks = Blanks(budget)
        # How many bytes are encoded to find `limit`. It adapts to the size of the last chunk.
        self.lookahead = 6 * budget.room + 64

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
        """The stop and count of the chunk at `start`, or None if no stop after `done` fits."""
        while True:
            end = char_start(self.text, min(start + self.lookahead, len(self.text)))
            starts = self.budget.token_starts(start, end)
            if end == len(self.text) or len(starts) > self.budget.room + _SPARE_TOKENS:
                break
            self.lookahead *= 2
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
        self.lookahead = (limit - start) * 5 // 4 + 64
        # The chunk should end after the first new character that is not whitespace.
        content = self.blanks.next_content(done)
        stops = self.candidates(start, content, middle, limit) if content < end else ()
        if found := self.budget.first_fitting(start, content, stops):
            return self.blanks.sparing_a_blank(start, done, *found)
        # No such cut fits. Try less overlap first, and only then allow a chunk of whitespace.
        if start < done or content == done:
            return None
        return self.budget.first_fitting(
            start, done, self.candidates(start, done, middle, min(limit, content))
        )

    def candidates(self, start: int, done: int, middle: int, limit: int) -> Iterator[int]:
        """Places to cut after `done`, in the order that the module's docstring lists."""
        ahead = char_start(self.text, min(limit + self.lookahead, len(self.text)))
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
                # This word is too long for any chunk, so it may as well start in this one.
                break
        stops = grapheme_stops(self.text, done, limit)
        if not stops:
            stops = grapheme_stops(self.text, done, done + _LONGEST_GRAPHEME, most=1)
        yield from _thinning_backwards(stops)
        # A grapheme is split only if dropping the overlap has not made it fit.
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
        """Where the next chunk may start inside this one, to share up to `overlap` tokens.

        That is the earliest such word, or else grapheme. The caller tries each start in turn, and
        then `stop` itself.
        """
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
