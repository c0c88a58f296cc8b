"""SentencePiece's own way from pieces to text."""

import re

from pytok_port.components import decoders
from pytok_port.components.definition import Fields, read_children
from pytok_port.components.models.base import MARKER
from pytok_port.components.normalizers import Precompiled

# A piece with no text must still keep the byte pieces on its two sides from forming a character. It
# decodes to this byte, which UTF-8 never has, and which `text_of` removes.
_NO_TEXT = b"\xff"
# The piece <0xFF> gives another byte that is never valid, so that it isn't taken for `_NO_TEXT`.
_BYTES = {f"<0x{byte:02X}>": bytes([min(byte, 0xFE)]) for byte in range(256)}
_ESCAPED_BYTE = re.compile("[\udc80-\udcfe]")


class PieceDecoder(decoders.Decoder):
    """A `Sequence` with a `sentencepiece` field, which only a .model file sets.

    The field decides the text. The sequence's own decoders serve only to save a tokenizer.json.
    The field's `strip` says which leading "▁" are removed from a text: "none", only the "first",
    or that of "each" piece until one has text.
    """

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        fields.choice("type", ["Sequence"])
        read_children(fields, "decoders", decoders.read_decoder)
        own = Fields(fields.get("sentencepiece", dict), f"{fields.path}.sentencepiece")
        self.unknown = own.get("unk_piece", str)
        self._strip = own.choice("strip", ["none", "first", "each"])
        byte_pieces = _BYTES if own.get("byte_fallback", bool) else {}
        self._fixed = byte_pieces | {self.unknown: own.get("unk_surface", str).encode()}
        charsmap = Precompiled(own).charsmap
        self.denormalizer = charsmap if charsmap.units else None

    def decode_piece(self, token: str) -> bytes:
        """A piece's bytes anywhere but at the start of a text."""
        fixed = self._fixed.get(token)
        return (token.replace(MARKER, " ").encode() if fixed is None else fixed) or _NO_TEXT

    def decode_first_piece(self, token: str) -> tuple[bytes, bool]:
        """A piece's bytes at the start of a text, and whether the next one is at the start too."""
        decoded = self.decode_piece(token).removeprefix(_NO_TEXT)
        if self._strip != "none" and token.startswith(MARKER) and token not in self._fixed:
            return decoded[1:], self._strip == "each" and token == MARKER
        return decoded, not decoded

    def denormalize(self, text: str) -> str:
        if self.denormalizer is None:
            return text
        return "".join(new for _, new in self.denormalizer.longest_matches(text, []))

    def join(self, tokens: list[str], *, at_start: bool) -> tuple[bytes, bool]:
        """The pieces' bytes, joined, and whether the next piece is still at the text's start."""
        opening, done = b"", 0
        while at_start and done < len(tokens):
            opening, at_start = self.decode_first_piece(tokens[done])
            done += 1
        return opening + b"".join(map(self.decode_piece, tokens[done:])), at_start

    def apply(self, tokens: list[str]) -> list[str]:
        joined, _ = self.join(tokens, at_start=True)
        return [self.denormalize(text_of(joined))]


def text_of(joined: bytes) -> str:
    """The text of `join`'s bytes. Each byte that is part of no character becomes U+FFFD."""
    try:
        return joined.decode()
    except UnicodeDecodeError:
        text = joined.decode(errors="surrogateescape").replace("\udcff", "")
        return _ESCAPED_BYTE.sub("\ufffd", text)


def read_any_decoder(data: object) -> decoders.Decoder:
    """Read a tokenizer's top-level decoder. Only that one can be a `PieceDecoder`."""
    fields = Fields(data, "decoder")
    return PieceDecoder(fields) if "sentencepiece" in fields.data else decoders.read_decoder(data)
