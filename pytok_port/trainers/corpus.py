"""A corpus in files, read a line at a time."""

import codecs
import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from pytok_port.errors import TokenizerError
from pytok_port.limits import Limits, check_limit
from pytok_port.sources.file import PathLike, Source, is_utf16, not_utf8


class Files:
    """Iterates over lines, each with its newline. A BOM is dropped, and CRLF becomes LF."""

    def __init__(self, paths: Iterable[PathLike], limits: Limits) -> None:
        if isinstance(paths, str | os.PathLike):
            raise TokenizerError("expected a list of files, got one path")
        self._paths = [Path(os.fsdecode(path)) for path in paths]
        self._limits = limits
        # Fails now for a missing file, and not after the others have been read.
        self.size = sum(path.stat().st_size for path in self._paths)

    def __iter__(self) -> Iterator[bytes]:
        for path in self._paths:
            with Source(b"", str(path)).naming_errors(), path.open("rb") as file:
                yield from lines(file, self._limits)


def lines(file: BinaryIO, limits: Limits) -> Iterator[bytes]:
    longest, blank = limits.max_text_bytes, True
    for line_number, raw in enumerate(iter(partial(file.readline, longest + 1), b""), 1):
        if len(raw) > longest:
            check_limit(limits, "max_text_bytes", len(raw), f"line {line_number}'s size")
        if line_number == 1 and is_utf16(raw):
            raise not_utf8(raw, line_number)
        try:
            raw.decode()
        except UnicodeDecodeError:
            raise not_utf8(b"", line_number) from None
        line = raw.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
        blank = blank and not line.strip()
        yield line
    if blank:
        raise TokenizerError("the file is empty")
