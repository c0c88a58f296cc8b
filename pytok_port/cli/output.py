"""Printing users' text, which must never act on a terminal."""

import json
import re
import sys
from collections.abc import Iterable

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text as Styled

# Controls, line separators, the marks that reorder text, and what an undecodable name leaves.
_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(text: str, keep: str = "") -> str:
    r"""Write control characters as escapes.

    >>> print(escaped("a\x1b[0m\n"))
    a\x1b[0m\n
    """
    return _ACTIVE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def warn(message: object) -> None:
    print(f"pytok: warning: {escaped(str(message))}", file=sys.stderr)


def to_json(value: object, indent: int | None = None) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    # This test is much quicker than the search, and true of most lines.
    if text.isascii() and "\x7f" not in text:
        return text
    # JSON has escaped the line breaks in strings, so any that remain are those of the indentation.
    return _ACTIVE.sub(lambda found: "\n" if found[0] == "\n" else f"\\u{ord(found[0]):04x}", text)


def print_json(value: object) -> None:
    print(to_json(value))


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(*(Column(Styled(escaped(title))) for title in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Styled(escaped(str(cell))) for cell in row))
    # Wide enough that no cell is cut.
    Console(width=10_000).print(table)
