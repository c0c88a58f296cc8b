"""Finding where each chunk's token budget runs out, and the best cut before that.

One encoding of a window tells roughly where the budget runs out. A chunk may tokenize
differently on its own than inside the window, so each cut is confirmed by counting the chunk.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice

from pytok_port.engine import Engine
from pytok_port.errors import TokenizerError
from pytok_port.text.packed_tokens import Run
from pytok_port.text.utf8 import char_start, char_width
from pytok_port.unicode import graphemes

_SPACE = r"[^\S\u00a0\u2007\u202f]"
_CLOSERS = "\"')\\]”’»」』）"
# Group 1 is the gap. A chunk ends after it, or before it if only that fits.
_PARAGRAPH = re.compile(r"(\r?\n(?:[ \t]*\r?\n)+|\u2029)")
_SENTENCE = re.compile(
    rf"(?:[.!?…؟।][{_CLOSERS}]*(?=\s)|[。！？][{_CLOSERS}]*(?![。！？])|(?=[\r\n]))"
    r"([ \t]*(?:\r\n?|\n)?)"
)
_WORD = re.compile(rf"(?:(?={_SPACE})|[，、；：\u200b])({_SPACE}*)")
# Chinese and Japanese put no spaces between words.
_IDEOGRAPH = re.compile("[\u3040-\u30ff\u3400-\u9fff]()")
# The characters for which `str.isspace` holds, in UTF-8.
_SPACES = re.compile(
    rb"(?:[\t-\r\x1c- ]|\xc2[\x85\xa0]|\xe1\x9a\x80|\xe2\x80[\x80-\x8a\xa8\xa9\xaf]|\xe2\x81\x9f"
    rb"|\xe3\x80\x80)++"
)
_TRIES = 4
# Tokens past the budget that a window must hold, so that its cut-off end can't mislead.
_MARGIN = 8
_LONGEST_GRAPHEME = 4096


class _Spaces:
    """Finds the end of a run of whitespace, and reads a long run only once."""

    def __init__(self, text: bytes) -> None:
        self._text = text
        self._run = range(0)

    def next_content(self, position: int) -> int:
        """The first character from `position` on that is no whitespace, or the end of the text."""
        if position not in self._run:
            run = _SPACES.match(self._text, position)
            if run is None:
                return position
            self._run = range(position, run.end())
        return self._run.stop


class Chunker:
    def __init__(
        self, engine: Engine, text: bytes, max_tokens: int, room: int, add_special_tokens: bool
    ) -> None:
        self.engine = engine
        self.text = text
        self.max_tokens = max_tokens
        self.room = room
        self.add_special_tokens = add_special_tokens
        self.spaces = _Spaces(text)
        # No token is longer than this in practice, so a longer run is never counted whole.
        self.most_spaces = 256 * max_tokens
        self.window = 6 * room + 64

    def run(self, overlap: int) -> Iterator[tuple[int, int, int]]:
        start = done = 0
        while done < len(self.text):
            found = self.next_stop(start, done)
            if found is None and start == done:
                raise TokenizerError(
                    f"max_tokens is {self.max_tokens}, too few for the character at byte {start}"
                )
            if found is None:
                start = done
                continue
            done, tokens = found
            yield start, done, tokens
            start = self.overlap_start(start, done, min(overlap, self.room - 1))

    def count(self, start: int, stop: int) -> int:
        return self.engine.count([self.text[start:stop]], self.add_special_tokens)

    def token_starts(self, start: int, stop: int) -> "memoryview[int]":
        return Run(self.engine.encoder.encode(self.text[start:stop])).offsets[::2]

    def next_stop(self, start: int, done: int) -> tuple[int, int] | None:
        """Where the chunk at `start` ends, past `done`, and its count."""
        while True:
            end = char_start(self.text, min(start + self.window, len(self.text)))
            starts = self.token_starts(start, end)
            if end == len(self.text) or len(starts) > self.room + _MARGIN:
                break
            self.window *= 2
        if len(starts) <= self.room and (tokens := self.count(start, end)) <= self.max_tokens:
            return end, tokens
        if len(starts) > self.room:
            limit = start + starts[self.room]
            middle = (
                start + starts[(bisect_left(starts, done - start, 0, self.room) + self.room) // 2]
            )
        else:
            limit, middle = end, (done + end) // 2
        self.window = (limit - start) * 5 // 4 + 64
        # A chunk that ends here or earlier would bring only whitespace.
        content = self.spaces.next_content(done)
        stops = self.candidates(start, content, middle, limit) if content < end else ()
        if found := self.first_fitting(start, content, stops):
            return self.sparing_a_blank(start, done, *found)
        if start < done or content == done:
            return None
        return self.first_fitting(
            start, done, self.candidates(start, done, middle, min(limit, content))
        )

    def first_fitting(self, start: int, after: int, stops: Iterable[int]) -> tuple[int, int] | None:
        for stop in stops:
            if stop > after and (tokens := self.count(start, stop)) <= self.max_tokens:
                return stop, tokens
        return None

    def sparing_a_blank(
        self, start: int, done: int, stop: int, tokens: int
    ) -> tuple[int, int] | None:
        """The cut at `stop`, or another if the whitespace after it would be a chunk of its own."""
        if self.spaces.next_content(stop) == stop or self.takes_its_spaces(stop):
            return stop, tokens
        content_end = start + len(self.text[start:stop].decode().rstrip().encode())
        filled = self.first_fitting(start, stop, [self.furthest_in_spaces(start, content_end)])
        fullest = filled or (stop, tokens)
        if self.takes_its_spaces(fullest[0]):
            return fullest
        if start < done and self.spares_a_blank(done, content_end):
            return None
        # The last word, or else its end, goes to the next chunk with the whitespace.
        content = self.spaces.next_content(done)
        last_word = islice(self.gaps(_WORD, content + 1, content_end - 1), 1)
        last_graphemes = self.grapheme_stops(content, content_end - 1)[: -2 * _TRIES : -1]
        moved = (at for at in (*last_word, *last_graphemes) if self.spares_a_blank(at, content_end))
        return self.first_fitting(start, content, moved) or fullest

    def takes_its_spaces(self, start: int) -> bool:
        """Whether a chunk that starts in whitespace can reach the character after it."""
        content = self.spaces.next_content(start)
        if content == len(self.text):
            return start == content
        if content - start > self.most_spaces:
            return False
        return self.count(start, content + char_width(self.text[content])) <= self.max_tokens

    def furthest_in_spaces(self, start: int, content_end: int) -> int:
        """The last stop that fits in the whitespace at `content_end`, or else that position."""
        end = min(self.spaces.next_content(content_end), content_end + self.most_spaces)
        stops = [content_end, *self.grapheme_stops(content_end, end)]
        over = bisect_left(stops, True, key=lambda stop: self.count(start, stop) > self.max_tokens)
        return stops[max(over - 1, 0)]

    def spares_a_blank(self, start: int, content_end: int) -> bool:
        """Whether a chunk at `start` and the next can share the whitespace at `content_end`."""
        stop = self.furthest_in_spaces(start, content_end)
        return self.count(start, stop) <= self.max_tokens and self.takes_its_spaces(stop)

    def candidates(self, start: int, done: int, middle: int, limit: int) -> Iterator[int]:
        """Places to cut, best first. One before `middle` would make a needlessly small chunk."""
        ahead = char_start(self.text, min(limit + self.window, len(self.text)))
        for pattern in (_PARAGRAPH, _SENTENCE, _WORD, _IDEOGRAPH):
            yield from islice(self.gaps(pattern, max(middle, done + 1), limit), _TRIES)
        # A word is moved whole to the next chunk, unless it is too long for that one too.
        for stop in islice(self.gaps(_WORD, done + 1, limit), _TRIES):
            word = _WORD.search(rest := self.text[stop:ahead].decode(), 1)
            end = stop + len(rest[: word.start(1)].encode()) if word else ahead
            if (word or ahead == len(self.text)) and self.count(stop, end) <= self.max_tokens:
                yield stop
            else:
                # An earlier cut would leave room that this word, which is cut anyway, could use.
                break
        stops = self.grapheme_stops(done, limit)
        if not stops:
            stops = self.grapheme_stops(done, done + _LONGEST_GRAPHEME, most=1)
        yield from _thinning_backwards(stops)
        # Better to give up the overlap than to cut a grapheme for it.
        if start == done:
            reach = max(
                min(limit, stops[0] if stops else limit), done + char_width(self.text[done])
            )
            widths = (len(char.encode()) for char in self.text[done:reach].decode())
            yield from _thinning_backwards(list(accumulate(widths, initial=done))[1:])

    def gaps(self, pattern: re.Pattern[str], low: int, high: int) -> Iterator[int]:
        """The ends of a pattern's gaps from `high` down to `low`, if they are between graphemes."""
        base = char_start(self.text, max(low - 16, 0))
        stop = char_start(self.text, min(high + 16, len(self.text)))
        text = self.text[base:stop].decode()
        bounds = {bound for match in pattern.finditer(text) for bound in match.span(1)}
        position, index = stop, len(text)
        for bound in sorted(bounds - {0, len(text)}, reverse=True):
            position -= len(text[bound:index].encode())
            index = bound
            if low <= position <= high and graphemes.always_break(text[bound - 1], text[bound]):
                yield position

    def grapheme_stops(self, start: int, limit: int, most: int | None = None) -> list[int]:
        seen = self.text[start : char_start(self.text, min(limit + 4, len(self.text)))].decode()
        sizes = (len(cluster.encode()) for cluster in islice(graphemes.clusters(seen), most))
        return [stop for stop in accumulate(sizes, initial=start) if start < stop <= limit]

    def overlap_start(self, start: int, stop: int, overlap: int) -> int:
        """The first word, or else grapheme, from which the chunk has at most `overlap` tokens."""
        if not overlap or stop == len(self.text):
            return stop
        starts = self.token_starts(start, stop)
        low = max(start + (starts[-overlap] if len(starts) > overlap else 0), start + 1)
        words = [
            at for at in self.gaps(_WORD, low, stop - 1) if not self.text[at : at + 1].isspace()
        ]
        places = words[::-1] or [at for at in self.grapheme_stops(start, stop - 1) if at >= low]
        count = self.engine.encoder.count
        fitting = (
            at for at in _thinning_backwards(places[::-1]) if count(self.text[at:stop]) <= overlap
        )
        return next(fitting, stop)


def _thinning_backwards(places: list[int]) -> Iterator[int]:
    """From the last place to the first, in steps that grow, so that few have to be counted."""
    back = 1
    while back < len(places):
        yield places[-back]
        back += 1 + back // 4
    yield from places[:1]
