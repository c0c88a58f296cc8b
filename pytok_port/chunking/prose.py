"""Where paragraphs and sentences start. A line wrap is neither."""

import re

from pytok_port.chunking.cuts import BLOCK, DOUBTFUL, SENTENCE, Cuts


def _any_of(characters: str) -> bytes:
    """A pattern for one of these characters in UTF-8."""
    return b"(?:%s)" % b"|".join(re.escape(char.encode()) for char in characters)


_PARAGRAPH_GAP = re.compile(rb"\n(?:[ \t\f\r]*+\n)++|\xe2\x80\xa9")
_LIST_LINE = re.compile(rb"\n(?=[ \t]*+(?:[-*+]|\xe2\x80\xa2|\d{1,2}[.)])[ \t])")
_CLOSERS = _any_of("\"')]*_”’»」』）") + b"*+"
_FULL_WIDTH_STOP = _any_of("。！？｡")
_SENTENCE_END = re.compile(
    rb"(?:%s%s(?=\s)|%s++%s)[ \t]*+(?:\r?\n)?"
    % (_any_of(".!?…؟۔।։።"), _CLOSERS, _FULL_WIDTH_STOP, _CLOSERS)
)
# These two match what comes before a full stop. The first includes the number of a list item.
_NEVER_LAST = re.compile(
    rb"(?:\b(?:[eE]\.g|[iI]\.e|[cC]f|vs|viz|Mrs?|Ms|Dr|Prof|z\. ?B|d\. ?h|bzw)|\n[ \t]*\d\d?)\Z"
)
_SELDOM_LAST = re.compile(
    rb"(?<![\w\x80-\xff'])(?:[A-Z]|[a-z]\.[a-z]|St|Mt|Jr|Sr|No|Nr|[fF]igs?|[eE]q|[vV]ol|pp?|al|ca"
    rb"|approx|Inc|Ltd|Co|Corp|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\Z"
)
_LONGEST_ABBREVIATION = 8
# The next character, past a wrapped line's indentation and quote marks.
_NEXT = re.compile(rb"[\s>]*+(.[\x80-\xbf]*)")
# In Japanese, these particles carry a sentence on after a quotation.
_QUOTATIVES = "とっ"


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
    for end in _SENTENCE_END.finditer(text, start, stop):
        following = _NEXT.match(text, end.end(), stop)
        if following is None:
            break
        next_char = following[1].decode()
        doubtful = next_char.islower() or (next_char in _QUOTATIVES and "」" in end[0].decode())
        if end[0].startswith((b". ", b".\n", b".\r", b".\t")):
            word = (max(end.start() - _LONGEST_ABBREVIATION, start - 1, 0), end.start())
            if _NEVER_LAST.search(text, *word):
                continue
            doubtful = doubtful or bool(_SELDOM_LAST.search(text, *word))
        cuts.add(end.end(), DOUBTFUL if doubtful else SENTENCE)
