"""The cuts that any text has: at line ends, punctuation, spaces and graphemes."""

import re
from collections.abc import Iterator
from itertools import accumulate, islice

from pytok_port.text.utf8 import char_start, char_width
from pytok_port.unicode import graphemes

_SPACE = r"[^\S\u00a0\u2007\u202f]"
_CLOSERS = "\"')\\]”’»」』）"
# Group 1 is the gap. A chunk ends after it, or before it if only that fits.
PARAGRAPH = re.compile(r"(\r?\n(?:[ \t]*\r?\n)+|\u2029)")
SENTENCE = re.compile(
    rf"(?:[.!?…؟।][{_CLOSERS}]*(?=\s)|[。！？][{_CLOSERS}]*(?![。！？])|(?=[\r\n]))"
    r"([ \t]*(?:\r\n?|\n)?)"
)
WORD = re.compile(rf"(?:(?={_SPACE})|[，、；：\u200b])({_SPACE}*)")
# Chinese and Japanese put no spaces between words.
IDEOGRAPH = re.compile("[\u3040-\u30ff\u3400-\u9fff]()")
# How many gaps of one kind are counted before the next kind is tried.
TRIES = 4


def gaps(data: bytes, pattern: re.Pattern[str], low: int, high: int) -> Iterator[int]:
    """The ends of a pattern's gaps from `high` down to `low`, if they are between graphemes."""
    base = char_start(data, max(low - 16, 0))
    stop = char_start(data, min(high + 16, len(data)))
    text = data[base:stop].decode()
    bounds = {bound for match in pattern.finditer(text) for bound in match.span(1)}
    position, index = stop, len(text)
    for bound in sorted(bounds - {0, len(text)}, reverse=True):
        position -= len(text[bound:index].encode())
        index = bound
        if low <= position <= high and graphemes.always_break(text[bound - 1], text[bound]):
            yield position


def grapheme_stops(data: bytes, start: int, limit: int, most: int | None = None) -> list[int]:
    seen = data[start : char_start(data, min(limit + 4, len(data)))].decode()
    sizes = (len(cluster.encode()) for cluster in islice(graphemes.clusters(seen), most))
    return [stop for stop in accumulate(sizes, initial=start) if start < stop <= limit]


def between_graphemes(data: bytes, position: int) -> bool:
    if not 0 < position < len(data):
        return True
    pair = data[char_start(data, position - 1) : position + char_width(data[position])].decode()
    return pair != "\r\n" if pair.isascii() else graphemes.always_break(pair[0], pair[1])
