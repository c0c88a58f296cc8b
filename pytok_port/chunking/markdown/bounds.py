"""Refusing Markdown that would end a worker, by its memory or by its time.

The parser builds a tree of the whole text first, and aborts the process if memory runs out. Its
nodes come from *marks*: line ends, the characters that open markup, and table cells.
`"a\\n" * 1000` has 1,000 marks and 2,000 nodes. The time goes to blocks, sentences and lines.
"""

import re

from pytok_port.chunking.cuts import Cuts
from pytok_port.errors import LimitError
from pytok_port.limits import DEFAULT_LIMITS, Limits

_MARK_CHARACTERS = b"\n\0*_`[]<>&\\!#$"
_LIST_MARKERS = [bytes([marker, space]) for marker in b"-+" for space in b" \t"]
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789)", b"000000000.")
# The line of dashes under a table's head.
_DELIMITER_ROW = re.compile(rb"^(?=[^\n|]*+\|)[ \t>|:]*+-[ \t\r|:-]*+$", re.MULTILINE)
_BLANK_LINE = re.compile(rb"\n[ \t\r]*\n|\Z")
# A mark makes up to two nodes of 48 bytes, in an array that grows by doubling. The rest is for the
# parser's stacks, and for the cuts and titles that are collected while the tree is alive.
_BYTES_PER_MARK = 256
# The copies of the text, of which a `str` may take four bytes a character, and the first array.
_BYTES_PER_BYTE = 8
# Ordinary Markdown has a mark in about 11 bytes, and a unit in about 38.
_TEXT_BYTES_PER_MARK = 8
_TEXT_BYTES_PER_UNIT = 32


class BoundedCuts(Cuts):
    """Raises `LimitError` when a text has too many blocks, sentences and lines of code."""

    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self._units, self._most = 0, _most(limits, _TEXT_BYTES_PER_UNIT)

    def add(self, position: int, rank: int) -> None:
        self.count_unit()
        super().add(position, rank)

    def count_unit(self) -> None:
        self._units += 1
        if self._units > self._most:
            what = "blocks, sentences and lines of code"
            raise _too_many(what, self._units, self._most, _TEXT_BYTES_PER_UNIT)


def _most(limits: Limits, bytes_each: int) -> int:
    """How many items a text may have, at one for each `bytes_each` of `max_text_bytes`.

    A `max_text_bytes` below the default doesn't lower this, or short, dense texts would be refused.
    """
    return max(limits.max_text_bytes, DEFAULT_LIMITS.max_text_bytes) // bytes_each


def _too_many(what: str, count: int, most: int, bytes_each: int) -> LimitError:
    return LimitError(
        f"the Markdown has more than {most} {what}, the limit of one for each {bytes_each} bytes "
        "of max_text_bytes; chunk it in parts, or without a format",
        limit="max_text_bytes",
        value=count * bytes_each,
        max=most * bytes_each,
    )


def check(text: bytes, limits: Limits) -> None:
    """Raise `LimitError` for too many marks, or `MemoryError` if their tree might not fit."""
    marks, most = _count_marks(text), _most(limits, _TEXT_BYTES_PER_MARK)
    if marks > most:
        what = "line ends, markup characters and table cells"
        raise _too_many(what, marks, most, _TEXT_BYTES_PER_MARK)
    # Ask for the parser's memory once, so that a lack of it raises here and doesn't abort there.
    # The zeros are never touched, so they take no time and no real memory.
    bytes(marks * _BYTES_PER_MARK + len(text) * _BYTES_PER_BYTE)


def _count_marks(text: bytes) -> int:
    characters = len(text) - len(text.translate(None, _MARK_CHARACTERS))
    numbered = text.translate(_DIGITS_AS_ZERO)
    items = sum(map(text.count, _LIST_MARKERS)) + numbered.count(b"0. ") + numbered.count(b"0.\t")
    return characters + items + _count_cells(text)


def _count_cells(text: bytes) -> int:
    """An upper bound on the table cells. The parser fills each short row to the head's width."""
    cells = block_stop = lines_left = counted_to = widest = 0
    for row in _DELIMITER_ROW.finditer(text) if b"|" in text else ():
        if row.start() > block_stop:
            blank = _BLANK_LINE.search(text, row.end())
            block_stop, widest = blank.start() if blank else len(text), 0
            # The head's row and this one come before the lines that are counted.
            lines_left = text.count(b"\n", row.start(), block_stop) + 2
        else:
            lines_left -= text.count(b"\n", counted_to, row.start())
        counted_to = row.start()
        # Tables may follow one another with no blank line, and then the widest so far counts.
        columns = row[0].strip(b" \t\r>|").count(b"|") + 1
        cells += max(columns - widest, 0) * lines_left
        widest = max(widest, columns)
    return cells
