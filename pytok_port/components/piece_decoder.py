"""SentencePiece's own way from pieces to text."""

import re

from pytok_port.components import decoders
from pytok_port.components.definition import Fields, read_children
from pytok_port.components.models.base import MARKER
from pytok_port.components.normalizers import Precompiled

# A piece with no text still ends a run of byte pieces. This stands for it, as UTF-8 never has it.
_NO_TEXT = b"\xff"
# The piece <0xFF> gives another byte that is never valid, so that it isn't taken for `_NO_TEXT`.
_BYTES = {f"<0x{byte:02X}>": bytes([min(byte, 0xFE)]) for byte in range(256)}
_ESCAPED_BYTE = re.compile("[\udc80-\udcfe]")


class PieceDecoder(decoders.Decoder):
    """A `Sequence` with a `sentencepiece` field, which only a .model file sets.

    The field decides the text. The sequence's own decoders serve only to save a tokenizer.json.
    Its `strip` says which markers go at the start of a text: none, the "first", or that of "each"
    piece until one has text.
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

    def image(self, token: str) -> bytes:
        """A piece's bytes anywhere but at the start of a text."""
        fixed = self._fixed.get(token)
        return (token.replace(MARKER, " ").encode() if fixed is None else fixed) or _NO_TEXT

    def first_image(self, token: str) -> tuple[bytes, bool]:
        """A piece's bytes at the start of a text, and whether the next one is at the start too."""
        image = self.image(token).removeprefix(_NO_TEXT)
        if self._strip != "none" and token.startswith(MARKER) and token not in self._fixed:
            return image[1:], self._strip == "each" and token == MARKER
        return image, not image

    def denormalize(self, text: str) -> str:
        if self.denormalizer is None:
            return text
        return "".join(new for _, new in self.denormalizer.longest_matches(text, []))

    def join(self, tokens: list[str], *, at_start: bool) -> tuple[bytes, bool]:
        """The images of some pieces, and whether the piece after them is still at the start."""
        opening, done = b"", 0
        while at_start and done < len(tokens):
            opening, at_start = self.first_image(tokens[done])
            done += 1
        return opening + b"".join(map(self.image, tokens[done:])), at_start

    def apply(self, tokens: list[str]) -> list[str]:
        images, _ = self.join(tokens, at_start=True)
        return [self.denormalize(text_of(images))]


def text_of(images: bytes) -> str:
    """The text of joined images. Each byte that is part of no character becomes U+FFFD."""
    try:
        return images.decode()
    except UnicodeDecodeError:
        text = images.decode(errors="surrogateescape").replace("\udcff", "")
        return _ESCAPED_BYTE.sub("\ufffd", text)


def read_any_decoder(data: object) -> decoders.Decoder:
    """A tokenizer's whole decoder, which alone can be SentencePiece's."""
    fields = Fields(data, "decoder")
    return PieceDecoder(fields) if "sentencepiece" in fields.data else decoders.read_decoder(data)
