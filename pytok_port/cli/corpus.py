"""The documents that a command is given: files, folders, standard input or `--text`."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from pytok_port.cli import folders, reading
from pytok_port.cli.output import warn
from pytok_port.cli.progress import ProgressLine
from pytok_port.errors import TokenizerError
from pytok_port.limits import DEFAULT_LIMITS, check_limit
from pytok_port.sources.file import Source
from pytok_port.text.utf8 import to_utf8

T = TypeVar("T")
STANDARD_INPUT = Path("-")


class Document(NamedTuple):
    """A file's text, or that of one `line` of JSON Lines. Its blocks can be read once."""

    file: str
    line: int | None
    blocks: Iterator[bytes]

    def place(self) -> dict[str, str | int]:
        return {"file": self.file} | ({"line": self.line} if self.line else {})


def joined(blocks: Iterable[bytes]) -> bytes:
    """The whole text, for work that can't be done in pieces."""
    text = bytearray()
    for block in blocks:
        text += block
        check_limit(DEFAULT_LIMITS, "max_text_bytes", len(text), "the text to hold at once")
    return bytes(text)


class Corpus:
    """With a `field`, each line of a file is a document. Otherwise each file is one."""

    def __init__(
        self,
        paths: list[Path] | None,
        literal: str | None = None,
        field: str | None = None,
        *,
        progress: bool = True,
    ) -> None:
        if literal is not None and paths:
            raise TokenizerError("give either --text or files, not both")
        self._literal, self._field = literal, field
        self.files: list[Path] = []
        self.has_folders = False
        for path in paths or [STANDARD_INPUT]:
            if path == STANDARD_INPUT or not path.is_dir():
                self.files.append(path)
                continue
            self.has_folders = True
            if not (found := list(folders.walk(path, json_lines=field is not None))):
                raise TokenizerError(f"{path}: the folder has no files to read")
            self.files += found
        if field is None:
            _warn_of_json_lines(self.files)
        # This fails for a missing file before the others have been read.
        size = sum(path.stat().st_size for path in self.files if path != STANDARD_INPUT)
        sized = all(path != STANDARD_INPUT and path.is_file() for path in self.files)
        self._progress = ProgressLine(size if sized else None, wanted=progress)
        self._bytes_read = 0

    def each(self, handle: Callable[[Document], None]) -> None:
        for path in self.files:
            for _ in self.results(handle, path):
                pass

    def results(self, handle: Callable[[Document], T], path: Path) -> Iterator[T]:
        """Handle each document of one file. An error gets the file's name and the line."""
        if self._literal is not None and self._field is None:
            yield handle(Document("-", None, iter([to_utf8(self._literal)])))
            return
        with self._opened(path) as (file, report):
            if self._field is None:
                yield handle(Document(str(path), None, _reporting(reading.blocks(file), report)))
                return
            for line, text in reading.records(file, self._field):
                with Source(b"", f"line {line}").naming_errors():
                    yield handle(Document(str(path), line, _reporting([text], report)))

    def lines(self) -> Iterator[bytes]:
        """The lines of all documents, as training takes them."""
        for path in self.files:
            with self._opened(path) as (file, _):
                if self._field is None:
                    yield from reading.text_lines(file)
                    continue
                for _line, text in reading.records(file, self._field):
                    yield from io.BytesIO(text.replace(b"\r\n", b"\n"))

    @contextmanager
    def _opened(self, path: Path) -> Iterator[tuple[io.BufferedReader, Callable[[int], None]]]:
        """The file's content, and a function to tell how many more bytes of it were read."""
        with Source(b"", str(path)).naming_errors(), ExitStack() as stack:
            stack.callback(self._progress.clear)
            raw: io.BufferedReader
            if self._literal is not None:
                raw = io.BufferedReader(io.BytesIO(to_utf8(self._literal)))
            elif path == STANDARD_INPUT:
                raw = cast(io.BufferedReader, sys.stdin.buffer)
            else:
                raw = stack.enter_context(path.open("rb"))
            before, seekable = self._bytes_read, raw.seekable()

            def report(size: int) -> None:
                # The position counts a gzip file's own bytes, as the total does.
                self._bytes_read = before + raw.tell() if seekable else self._bytes_read + size
                self._progress.show(self._bytes_read)

            yield stack.enter_context(reading.unzipped(raw)), report


def _warn_of_json_lines(files: list[Path]) -> None:
    for path in files:
        if folders.extension(path.name) in folders.JSON_LINES:
            warn(f"{path} is read as plain text, JSON syntax included; give --field for its text")
            return


def _reporting(blocks: Iterable[bytes], report: Callable[[int], None]) -> Iterator[bytes]:
    for block in blocks:
        report(len(block))
        yield block
