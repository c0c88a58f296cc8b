"""The bytes that each token stands for in the middle of a text."""

from array import array

from pytok_port.components import decoders
from pytok_port.components.models.base import MARKER
from pytok_port.components.piece_decoder import PieceDecoder
from pytok_port.engine import Engine, footprint
from pytok_port.engine.pipeline import Pipeline
from pytok_port.text.byte_alphabet import from_byte_chars


def of_ids(engine: Engine, packed_ids: bytes) -> list[bytes | None]:
    ids = array("I", packed_ids)
    size = len(ids) * footprint.TEXT + engine.decoded_size(packed_ids)
    footprint.check(engine.limits, size, "the tokens' bytes")
    found = {token_id: of_id(engine.pipeline, token_id) for token_id in set(ids)}
    return [found[token_id] for token_id in ids]


def of_id(pipeline: Pipeline, token_id: int) -> bytes | None:
    detokenizer = pipeline.detokenizer
    if (token := detokenizer.token_of(token_id)) is None:
        return None
    added = pipeline.added_tokens.by_content.get(token)
    if added and added.special:
        return token.encode()
    (form,) = detokenizer.tokens([token_id], skip_special=False)
    decoder = detokenizer.decoder
    if isinstance(decoder, PieceDecoder):
        # `decode_piece` changes a byte piece only with byte fallback, and is not exact for 0xFF.
        is_byte = decoders.byte_of(form) and decoder.decode_piece(form) != form.encode()
        return decoders.byte_of(form) if is_byte else form.replace(MARKER, " ").encode()
    return _decoded(form, decoder.steps())


def _decoded(token: str, steps: list[decoders.Decoder]) -> bytes:
    fused = False
    for step in steps:
        if isinstance(step, decoders.ByteLevel):
            return from_byte_chars(token)
        if isinstance(step, decoders.ByteFallback) and (byte := decoders.byte_of(token)):
            return byte
        fused = fused or isinstance(step, decoders.Fuse)
        if not isinstance(step, decoders.PerToken):
            token = step.decode([token])
        elif not fused or isinstance(step, decoders.Replace):
            # Once tokens are fused, the other steps concern only the ends of the whole text.
            token = step.decode_token(token, first=False, last=False)
    return token.encode()
