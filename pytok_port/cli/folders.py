"""Finding the files of a folder that hold text. Each one that is left out is reported."""

import codecs
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from pytok_port.cli.output import escaped
from pytok_port.cli.reading import unzipped
from pytok_port.sources.file import Source

JSON_LINES = (".jsonl", ".ndjson")
_SNIFFED_BYTES = 8192


def extension(name: str) -> str:
    """What a name says about the content.

    >>> extension("docs/Guide.MD.gz")
    '.md'
    """
    return Path(name.lower().removesuffix(".gz")).suffix


def walk(folder: Path, *, json_lines: bool) -> Iterator[Path]:
    """The files at any depth, in the order of their names."""
    for path in sorted(folder.iterdir()):
        if reason := _reason_to_skip(path, json_lines):
            print(f"pytok: skipped {escaped(str(path))}: {reason}", file=sys.stderr)
        elif path.is_dir():
            yield from walk(path, json_lines=json_lines)
        else:
            yield path


def _reason_to_skip(path: Path, json_lines: bool) -> str | None:
    if path.name.startswith("."):
        return "it is hidden"
    if path.is_dir():
        return "it is a link to a folder" if path.is_symlink() else None
    if not path.is_file():
        return "it is not a regular file"
    if os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno())):
        return "it is this command's output"
    if json_lines:
        named_so = extension(path.name) in (*JSON_LINES, ".json")
        return None if named_so else "it is not named .jsonl, .ndjson or .json"
    return None if _starts_as_text(path) else "it is not UTF-8 text"


def _starts_as_text(path: Path) -> bool:
    with Source(b"", str(path)).naming_errors(), path.open("rb") as raw, unzipped(raw) as file:
        start = file.read(_SNIFFED_BYTES)
    try:
        return "\0" not in codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return False
