"""Moving a cut so that no chunk is all whitespace, where that can be done.

If a long run of whitespace follows a cut, the next chunk may be full before it reaches any text.
The chunk before it then takes as much of the whitespace as fits. If that is not enough, it hands
its last word to the next chunk:

    one two|␣␣␣␣␣␣␣␣      the second chunk would be blank
    one |two␣␣␣␣␣␣␣␣      both have text
"""

import re
from bisect import bisect_left
from itertools import islice

from pytok_port.chunking.budget import Budget
from pytok_port.chunking.gaps import TRIES, WORD, gaps, grapheme_stops
from pytok_port.text.utf8 import char_width

# The characters for which `str.isspace` holds, in UTF-8.
_SPACES = re.compile(
    rb"(?:[\t-\r\x1c- ]|\xc2[\x85\xa0]|\xe1\x9a\x80|\xe2\x80[\x80-\x8a\xa8\xa9\xaf]|\xe2\x81\x9f"
    rb"|\xe3\x80\x80)++"
)


class Blanks:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.text = budget.text
        # In practice no token has over 256 bytes, so more whitespace than this can't fit in a
        # chunk, and need not be counted.
        self.most_spaces = 256 * budget.max_tokens
        # The last run of whitespace that was found, so that a long one is read only once.
        self._last_spaces = range(0)

    def next_content(self, position: int) -> int:
        """The first character from `position` on that is no whitespace, or the end of the text."""
        if position not in self._last_spaces:
            spaces = _SPACES.match(self.text, position)
            if spaces is None:
                return position
            self._last_spaces = range(position, spaces.end())
        return self._last_spaces.stop

    def sparing_a_blank(
        self, start: int, done: int, stop: int, tokens: int
    ) -> tuple[int, int] | None:
        """The chunk's stop and count, moved if the whitespace after `stop` would be a blank chunk.

        None means that the chunk should be tried again with less overlap.
        """
        if self.next_content(stop) == stop or self.takes_its_spaces(stop):
            return stop, tokens
        content_end = start + len(self.text[start:stop].decode().rstrip().encode())
        filled = self.budget.first_fitting(
            start, stop, [self.furthest_in_spaces(start, content_end)]
        )
        fullest = filled or (stop, tokens)
        if self.takes_its_spaces(fullest[0]):
            return fullest
        if start < done and self.spares_a_blank(done, content_end):
            return None
        # The last word, or else its end, goes to the next chunk with the whitespace.
        content = self.next_content(done)
        last_word = islice(gaps(self.text, WORD, content + 1, content_end - 1), 1)
        last_graphemes = grapheme_stops(self.text, content, content_end - 1)[: -2 * TRIES : -1]
        moved = (at for at in (*last_word, *last_graphemes) if self.spares_a_blank(at, content_end))
        return self.budget.first_fitting(start, content, moved) or fullest

    def takes_its_spaces(self, start: int) -> bool:
        """Whether a chunk that starts in whitespace can reach the character after it."""
        content = self.next_content(start)
        if content == len(self.text):
            return start == content
        if content - start > self.most_spaces:
            return False
        return (
            self.budget.count(start, content + char_width(self.text[content]))
            <= self.budget.max_tokens
        )

    def furthest_in_spaces(self, start: int, content_end: int) -> int:
        """The last stop in the whitespace at `content_end` at which the chunk at `start` fits.

        It is `content_end` itself if there is none.
        """
        end = min(self.next_content(content_end), content_end + self.most_spaces)
        stops = [content_end, *grapheme_stops(self.text, content_end, end)]
        over = bisect_left(
            stops, True, key=lambda stop: self.budget.count(start, stop) > self.budget.max_tokens
        )
        return stops[max(over - 1, 0)]

    def spares_a_blank(self, start: int, content_end: int) -> bool:
        """Whether starting a chunk at `start` avoids a blank one after it.

        That holds if the chunk fits, and the next can take what it leaves of the whitespace at
        `content_end` and still reach some text.
        """
        stop = self.furthest_in_spaces(start, content_end)
        return self.budget.count(start, stop) <= self.budget.max_tokens and self.takes_its_spaces(
            stop
        )
