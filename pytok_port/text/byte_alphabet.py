"""GPT-2's alphabet: one visible character for each of the 256 bytes."""

from itertools import count

_VISIBLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_spare = count(0x100)

ALPHABET = "".join(chr(byte if byte in _VISIBLE else next(_spare)) for byte in range(256))
_BYTE_OF = {char: byte for byte, char in enumerate(ALPHABET)}


def to_byte_chars(data: bytes) -> str:
    """Write bytes in the alphabet.

    >>> to_byte_chars(b" hi\\n")
    'ĠhiĊ'
    """
    return data.decode("latin-1").translate(ALPHABET)


def from_byte_chars(token: str) -> bytes:
    """The bytes that a token stands for, or its UTF-8 if it has other characters too."""
    try:
        return bytes(map(_BYTE_OF.__getitem__, token))
    except KeyError:
        return token.encode()
