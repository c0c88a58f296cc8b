"""Users' text and ids, checked once on their way in. Every later stage relies on valid UTF-8."""

from array import array
from codecs import utf_8_decode
from collections.abc import Iterable

from pytok_port.errors import TokenizerError

Text = str | bytes

# A long text is checked in blocks, as its decoded copy could take four times its size.
_CHECKED_AT_ONCE = 64 * 1024


def invalid_utf8(position: int) -> TokenizerError:
    return TokenizerError(f"text is not valid UTF-8 at byte {position}", position=position)


def lone_surrogate(position: int) -> TokenizerError:
    """The position counts characters, as such a text has no bytes."""
    return TokenizerError(f"text has a lone surrogate at index {position}", position=position)


def to_str(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise invalid_utf8(error.start) from None


def to_utf8(text: Text) -> bytes:
    if isinstance(text, str):
        try:
            return text.encode()
        except UnicodeEncodeError as error:
            raise lone_surrogate(error.start) from None
    if not isinstance(text, bytes):
        raise TokenizerError(f"expected text, got {type(text).__name__}")
    if not text.isascii():
        _check_utf8(text)
    return text


def _check_utf8(data: bytes) -> None:
    done = 0
    try:
        while done < len(data):
            stop = done + _CHECKED_AT_ONCE
            done += utf_8_decode(data[done:stop], "strict", stop >= len(data))[1]
    except UnicodeDecodeError as error:
        raise invalid_utf8(done + error.start) from None


def checked_str(text: Text) -> str:
    return to_utf8(text).decode()


def pack_ids(ids: Iterable[int]) -> bytes:
    try:
        return array("I", ids).tobytes()
    except (TypeError, OverflowError):
        raise TokenizerError("ids must be integers from 0 to 4294967295") from None


def char_width(lead: int) -> int:
    """The length of the UTF-8 character whose first byte is `lead`."""
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


def char_start(data: bytes, position: int) -> int:
    """The start of the character that holds byte `position`."""
    while 0 < position < len(data) and data[position] & 0xC0 == 0x80:
        position -= 1
    return position


def byte_positions(text: str, indices: Iterable[int]) -> dict[int, int]:
    """The position in UTF-8 of each of these indices of characters."""
    positions, done, position = {}, 0, 0
    for index in sorted(indices):
        position += len(text[done:index].encode())
        positions[index], done = position, index
    return positions
