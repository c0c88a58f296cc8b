"""Reading one file of a corpus in flat memory, as text or as JSON Lines."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from pytok_port.errors import TokenizerError
from pytok_port.limits import DEFAULT_LIMITS
from pytok_port.sources.file import is_utf16, not_utf8
from pytok_port.text.utf8 import to_utf8
from pytok_port.trainers.corpus import lines

BLOCK_BYTES = 1 << 18
_GZIP_MAGIC = b"\x1f\x8b"


def is_gzip(file: io.BufferedReader) -> bool:
    """No UTF-8 text starts as gzip does, so the file's name is not needed."""
    return file.peek().startswith(_GZIP_MAGIC)


@contextmanager
def unzipped(file: io.BufferedReader) -> Iterator[io.BufferedReader]:
    if not is_gzip(file):
        yield file
        return
    try:
        yield io.BufferedReader(gzip.GzipFile(fileobj=file))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise TokenizerError(f"the gzip file is damaged or cut off: {error}") from None


def blocks(file: io.BufferedReader) -> Iterator[bytes]:
    """Checked UTF-8 without its BOM. A block may end inside a character."""
    block = file.read(BLOCK_BYTES)
    if is_utf16(block):
        raise not_utf8(block, 1)
    decoder, line, skipped = codecs.getincrementaldecoder("utf-8")(), 1, codecs.BOM_UTF8
    while block:
        try:
            decoder.decode(block)
        except UnicodeDecodeError as error:
            raise not_utf8(b"", line + error.object.count(b"\n", 0, error.start)) from None
        yield block.removeprefix(skipped)
        line, skipped = line + block.count(b"\n"), b""
        block = file.read(BLOCK_BYTES)
    if decoder.getstate()[0]:
        raise not_utf8(b"", line, cut_off=True)


def text_lines(file: io.BufferedReader) -> Iterator[bytes]:
    """The lines as training reads them, but an empty file is no error among many."""
    return lines(file, DEFAULT_LIMITS) if file.peek() else iter(())


def records(file: io.BufferedReader, field: str) -> Iterator[tuple[int, bytes]]:
    """The number of each line of JSON that isn't blank, and the text in its `field`."""
    for number, line in enumerate(text_lines(file), 1):
        if line.isspace() or not line:
            continue
        try:
            text = _field_of(line, field)
        except TokenizerError as error:
            raise error._reworded(f"line {number}: {error}", line=number) from None
        yield number, text


def _field_of(line: bytes, field: str) -> bytes:
    try:
        record = json.loads(line.decode().rstrip())
    except json.JSONDecodeError as error:
        raise TokenizerError(f"not valid JSON at column {error.pos + 1}: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise TokenizerError(f"the JSON can't be read: {error}") from None
    if not isinstance(record, dict):
        raise TokenizerError("expected a JSON object on each line")
    if field not in record:
        raise TokenizerError(f"no field {field!r} among {list(record)[:10]}")
    if not isinstance(text := record[field], str):
        raise TokenizerError(f"expected text in the field {field!r}, got {json.dumps(text)[:40]}")
    return to_utf8(text)
