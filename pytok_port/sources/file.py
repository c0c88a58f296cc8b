"""The bytes of a file, and what to say when they are not what was expected."""

import codecs
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytok_port.errors import IncompleteError, LimitError, MissingFileError, TokenizerError
from pytok_port.limits import Limits, check_limit

PathLike = str | os.PathLike[str]

# What is left of JSON that is cut off: an open string, or the start of a value such as `fals`.
_UNFINISHED_VALUE = re.compile(r'"(?:[^"\\]|\\.)*+\\?|[\w.+\\-]{0,6}\s*')

_BLOCK_BYTES = 1024 * 1024


@dataclass(frozen=True)
class Source:
    data: bytes
    name: str | None = None
    # The size of the whole file, if `data` is only its start, as for GGUF.
    whole_size: int | None = None

    @staticmethod
    def read(path: PathLike, limits: Limits) -> "Source":
        try:
            size = Path(path).stat().st_size
        except FileNotFoundError as error:
            raise MissingFileError(error.errno, error.strerror, error.filename) from None
        check_limit(limits, "max_file_bytes", size, f"the size of {os.fspath(path)}")
        # A pipe or a device has no size, and may never end.
        blocks, total = [], 0
        with Path(path).open("rb") as file:
            while total <= limits.max_file_bytes and (block := file.read(size or _BLOCK_BYTES)):
                blocks.append(block)
                total += len(block)
        return Source.of(b"".join(blocks), os.fspath(path), limits)

    @staticmethod
    def of(data: bytes, name: str | None, limits: Limits) -> "Source":
        check_limit(limits, "max_file_bytes", len(data), f"the size of {name or 'the data'}")
        return Source(data, name)

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Put the file's name before the message of any `TokenizerError` that the block raises."""
        try:
            yield
        except IncompleteError:
            raise
        except TokenizerError as error:
            if not self.name:
                raise
            raise error._reworded(f"{self.name}: {error}", path=self.name) from None

    def refuse_impostors(self) -> None:
        """Raise for a Git LFS pointer or a web page, which is what a wrong download gives."""
        start = self.data[:200].removeprefix(codecs.BOM_UTF8).lstrip().lower()
        if start.startswith(b"version https://git-lfs"):
            raise TokenizerError("this is a Git LFS pointer, not the file; run `git lfs pull`")
        if start.startswith((b"<!doctype html", b"<html")):
            raise TokenizerError("this is a web page (HTML), not the file; download the raw file")

    def text(self) -> str:
        self.refuse_impostors()
        return self.decoded()

    def decoded(self) -> str:
        try:
            text = self.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = self.data.count(b"\n", 0, error.start) + 1
            raise not_utf8(self.data, line, cut_off=_is_cut_utf8(self.data)) from None
        if is_utf16(self.data):
            raise not_utf8(self.data, 1)
        return text

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number. Not `splitlines`, as tokens may hold its other line breaks."""
        text = self.text()
        for line_number, line in enumerate(text.split("\n" if "\n" in text else "\r"), 1):
            yield line_number, line.rstrip("\r")

    def json(self, parse_float: Callable[[str], float] = float) -> Any:
        text = self.text()
        try:
            return json.loads(text, parse_float=parse_float)
        except RecursionError:
            raise LimitError(
                "the JSON is nested too deeply (max_json_depth)", limit="max_json_depth"
            ) from None
        except json.JSONDecodeError as error:
            raise _not_json(text, error) from None
        except ValueError as error:
            raise TokenizerError(f"not valid JSON: {error}") from None


def is_utf16(start: bytes) -> bool:
    return start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or start[:8].count(0) >= 3


def not_utf8(start: bytes, line: int, *, cut_off: bool = False) -> TokenizerError:
    if is_utf16(start):
        return TokenizerError("the file is UTF-16; save it as UTF-8")
    if cut_off:
        return TokenizerError("the file is cut off in the middle of a character")
    return TokenizerError(f"line {line} is not valid UTF-8", line=line)


def _is_cut_utf8(data: bytes) -> bool:
    """Whether bytes that are no UTF-8 are the start of some that are."""
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data)
    except UnicodeDecodeError:
        return False
    return True


def _starts_with_whole_value(text: str) -> bool:
    try:
        json.JSONDecoder().raw_decode(text.lstrip())
    except ValueError:
        return False
    return True


def _not_json(text: str, error: json.JSONDecodeError) -> TokenizerError:
    if not text.strip():
        return TokenizerError("the file is empty")
    unfinished = error.pos and _UNFINISHED_VALUE.fullmatch(text, error.pos)
    if unfinished and not _starts_with_whole_value(text):
        return TokenizerError("the file is cut off: its JSON ends too early; download it again")
    line, column = error.lineno, error.colno
    message = f"not valid JSON at line {line}, column {column}: {error.msg}"
    return TokenizerError(message, line=line, column=column)


def write_atomically(path: PathLike, text: str) -> None:
    """A reader sees the old file or the new one, never a part."""
    try:
        _swap_in(Path(path).resolve(), text.encode())
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def replace_file(path: Path, data: bytes) -> None:
    """As `write_atomically`, but it makes the folder, and replaces a link and not its target."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _swap_in(path, data)


def _swap_in(target: Path, data: bytes) -> None:
    draft = target.with_name(f".{target.name}.{os.urandom(16).hex()}")
    try:
        draft.write_bytes(data)
        draft.replace(target)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, os.fspath(target)) from None
