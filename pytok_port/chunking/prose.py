"""Where paragraphs and sentences start. A line wrap is neither."""

import re

from pytok_port.chunking import sentences
from pytok_port.chunking.cuts import BLOCK, DOUBTFUL, SENTENCE, Cuts

_PARAGRAPH_GAP = re.compile(rb"\n(?:[ \t\f\r]*+\n)++|\xe2\x80\xa9")
_LIST_LINE = re.compile(rb"\n(?=[ \t]*+(?:[-*+]|\xe2\x80\xa2|\d{1,2}[.)])[ \t])")


def find_cuts(text: bytes) -> Cuts:
    cuts = Cuts()
    start = 0
    for stop in (*(gap.end() for gap in _PARAGRAPH_GAP.finditer(text)), len(text)):
        cuts.add(start, BLOCK)
        for line in _LIST_LINE.finditer(text, start, stop):
            cuts.add(line.end(), BLOCK + 1)
        add_sentences(cuts, text, start, stop)
        start = stop
    return cuts


def add_sentences(cuts: Cuts, text: bytes, start: int, stop: int) -> None:
    """Add the start of each sentence of a paragraph, other than its first."""
    paragraph = text[start:stop].decode()
    position, done, last = start, 0, len(paragraph.rstrip("> \t\r\n\f\v"))
    for _, index, doubt in sentences.ends(paragraph):
        if index >= last:
            break
        position += len(paragraph[done:index].encode())
        done = index
        cuts.add(position, DOUBTFUL if doubt else SENTENCE)
