"""The tables in tables.txt, which scripts/generate_unicode_tables.py writes."""

import os
from functools import cache

from pytok_port.unicode.charset import CharSet


@cache
def _rows() -> dict[str, str]:
    # Importing pathlib for this alone would add some milliseconds to a worker's start.
    path = os.path.join(os.path.dirname(__file__), "tables.txt")  # noqa: PTH118, PTH120
    with open(path, "rb") as file:  # noqa: PTH123
        lines = file.read().decode().splitlines()
    return {name: table for name, _, table in (line.partition("\t") for line in lines)}


def has(name: str) -> bool:
    return name in _rows()


def names(prefix: str) -> list[str]:
    return [name for name in _rows() if name.startswith(prefix)]


@cache
def chars(name: str) -> CharSet:
    row = _rows()[name]
    if row.startswith("@"):
        return chars(row[1:])
    codes = row.replace("-", " ").split()
    # The file's ranges are inclusive, and a CharSet's are half-open.
    return CharSet(tuple(int(code, 16) + index % 2 for index, code in enumerate(codes)))


@cache
def mapping(name: str) -> dict[str, str]:
    def text(codes: str) -> str:
        return "".join([chr(int(code, 16)) for code in codes.split(",") if code])

    pairs = (pair.partition("=") for pair in _rows()[name].split())
    return {text(key): text(value) for key, _, value in pairs}


@cache
def whitespace() -> str:
    """Every whitespace character, for `str.strip`, whose own list has U+001C to U+001F too."""
    return "".join(chr(code) for span in chars("whitespace").ranges() for code in range(*span))
