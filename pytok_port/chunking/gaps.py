"""The cuts that any text has: at line ends, punctuation, spaces and graphemes."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, islice

from pytok_port.chunking import sentences
from pytok_port.text.utf8 import char_start, char_width
from pytok_port.unicode import graphemes

# Gives the span of each gap of one kind. A chunk ends after a gap, or before it if only that fits.
Finder = Callable[[str], Iterable[tuple[int, int]]]

_SPACE = r"[^\S\u00a0\u2007\u202f]"
# In these patterns, group 1 is the gap.
_PARAGRAPH_GAP = re.compile(r"(\r?\n(?:[ \t]*\r?\n)+|\u2029)")
_LINE_GAP = re.compile(r"(\r\n?|\n)")
WORD_GAP = re.compile(rf"(?:(?={_SPACE})|[，、；：\u200b])({_SPACE}*)")
# Chinese and Japanese put no spaces between words.
_IDEOGRAPH_GAP = re.compile("[\u3040-\u30ff\u3400-\u9fff]()")
# How many gaps of one kind are counted before the next kind is tried.
TRIES = 4
# The bytes that a finder sees beyond its range, which hold an abbreviation or closing marks.
_CONTEXT = 32


def _finder(pattern: re.Pattern[str]) -> Finder:
    return lambda text: (match.span(1) for match in pattern.finditer(text))


def _line_and_sentence_gaps(text: str) -> Iterator[tuple[int, int]]:
    yield from _finder(_LINE_GAP)(text)
    for start, stop, doubt in sentences.ends(text):
        if doubt is not sentences.Doubt.ABBREVIATION:
            yield start, stop


PARAGRAPH = _finder(_PARAGRAPH_GAP)
SENTENCE: Finder = _line_and_sentence_gaps
WORD = _finder(WORD_GAP)
IDEOGRAPH = _finder(_IDEOGRAPH_GAP)


def gaps(data: bytes, find: Finder, low: int, high: int) -> Iterator[int]:
    """Both ends of each gap that `find` gives, from `high` down to `low`.

    A position inside a grapheme is left out.
    """
    base = char_start(data, max(low - _CONTEXT, 0))
    stop = char_start(data, min(high + _CONTEXT, len(data)))
    text = data[base:stop].decode()
    bounds = {bound for span in find(text) for bound in span}
    position, index = stop, len(text)
    for bound in sorted(bounds - {0, len(text)}, reverse=True):
        position -= len(text[bound:index].encode())
        index = bound
        if low <= position <= high and graphemes.always_break(text[bound - 1], text[bound]):
            yield position


def grapheme_stops(data: bytes, start: int, limit: int, most: int | None = None) -> list[int]:
    """The end of each grapheme after `start`, up to `limit`, or of only the first `most`."""
    seen = data[start : char_start(data, min(limit + 4, len(data)))].decode()
    sizes = (len(cluster.encode()) for cluster in islice(graphemes.clusters(seen), most))
    return [stop for stop in accumulate(sizes, initial=start) if start < stop <= limit]


def between_graphemes(data: bytes, position: int) -> bool:
    if not 0 < position < len(data):
        return True
    pair = data[char_start(data, position - 1) : position + char_width(data[position])].decode()
    return pair != "\r\n" if pair.isascii() else graphemes.always_break(pair[0], pair[1])
