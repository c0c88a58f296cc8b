"""Where sentences end, by the terminators and closing marks of UAX #29.

    He said: „Go.“ Capt. Lee left!船开走了。
                   ^     ^        ^
                   sure  |        sure, though no space follows
                         after an abbreviation

Unlike in UAX #29, an opening bracket goes with the next sentence, and a line wrap ends none.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from pytok_port.chunking import abbreviations
from pytok_port.unicode import tables
from pytok_port.unicode.charset import CODE_POINTS, CharSet


class Doubt(Enum):
    """Why a sentence may go on after its terminator."""

    # What follows starts in lower case, or carries a quotation on.
    CONTINUATION = auto()
    ABBREVIATION = auto()


def _any_of(chars: CharSet) -> str:
    listed = (rf"\U{start:08x}-\U{stop - 1:08x}" for start, stop in chars.ranges())
    return f"[{''.join(listed)}]"


_ELLIPSIS = "…"
_TERMINALS = tables.chars("sentence:terminal") | CharSet.of(_ELLIPSIS)
_FULL_STOPS = tables.chars("sentence:full_stop")
# A dash may also start a sentence, as a command's option does.
_CONTINUERS = tables.chars("sentence:continue") & ~tables.chars("p:pd")
# Markdown's emphasis closes too.
_CLOSERS = tables.chars("sentence:close") & ~tables.chars("p:ps") | CharSet.of("*_")
# A mark such as “ closes a quotation in German and opens one in Chinese. Only a space tells which.
_SURE_CLOSERS = _CLOSERS & ~tables.chars("p:pi")
_WIDE_TERMINALS = "。！？｡︒︕︖﹖﹗"
_CJK = abbreviations.CJK_LETTERS | CharSet.of("「『【〈《〔〖（｢")
_SPACE = r"[^\S\u00a0\u2007\u202f]"
# `re` tries the ranges above U+FFFF one by one, so the first class takes them all at once.
_END = re.compile(
    rf"(?P<marks>{_any_of(_TERMINALS | CharSet((0x10000, CODE_POINTS)))}"
    rf"(?<={_any_of(_TERMINALS)}){_any_of(_TERMINALS)}*)"
    # French puts a space before its closing quotation mark.
    rf"(?:{_any_of(_CLOSERS)}*(?:[ \u00a0\u202f][»›])?(?={_SPACE})(?P<spaced>)"
    rf"|{_any_of(_SURE_CLOSERS)}*)"
    r"(?P<gap>[ \t]*(?:\r\n?|\n)?)"
)
# The next character, past a wrapped line's indentation and quote marks.
_NEXT = re.compile(r"[\s>]*+(.)")
# In Japanese, these particles carry a sentence on after a quotation.
_QUOTATIVES = "とっ"
_QUOTATION_ENDS = ("」", "』")


def ends(text: str) -> Iterator[tuple[int, int, Doubt | None]]:
    """The start and stop of the spaces after each sentence, and any doubt of its end.

    >>> [(stop, doubt and doubt.name) for _, stop, doubt in ends("Go. Capt. Lee left!船")]
    [(4, None), (10, 'ABBREVIATION'), (19, None)]
    """
    for end in _END.finditer(text):
        following = _NEXT.match(text, end.end())
        next_char, (gap_start, gap_stop) = following[1] if following else " ", end.span("gap")
        if end["spaced"] is None and not _ends_without_space(text, end, next_char):
            continue
        doubt = None
        if next_char.islower() or (
            next_char in _QUOTATIVES and text.endswith(_QUOTATION_ENDS, 0, gap_start)
        ):
            doubt = Doubt.CONTINUATION
        if gap_start == end.start() + 1 and end["marks"] in _FULL_STOPS:
            if abbreviations.never_last(text, end.start()):
                continue
            if abbreviations.seldom_last(text, end.start(), next_char):
                doubt = Doubt.ABBREVIATION
        yield gap_start, gap_stop, doubt


def _ends_without_space(text: str, end: re.Match[str], next_char: str) -> bool:
    mark = end["marks"][-1]
    if next_char in _CONTINUERS or mark == _ELLIPSIS:
        return False
    if mark in _WIDE_TERMINALS:
        return True
    if mark.isascii():
        # These also stand inside numbers, addresses and code.
        return next_char in _CJK
    if mark in _FULL_STOPS:
        # A full-width stop may stand inside a number or a name in full-width Latin letters.
        return next_char in _CJK or (end.start() > 0 and text[end.start() - 1] in _CJK)
    # A verse's number stands between two terminators, as in ॥१॥.
    return not next_char.isdigit()
