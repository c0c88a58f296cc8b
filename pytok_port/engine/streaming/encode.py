"""Advancing an encode stream.

The pending text starts with an anchor: a few characters whose tokens are already out. They stand
in for all earlier text, so that what follows is not treated as a text's start. Each advance encodes
up to the last safe split point, and leaves out the anchor's tokens:

    before    │ header │ anchor │ settled text │ the rest │
                                               ^ the last safe split point
    after     │ header │ the last few settled characters, as the anchor │ the rest │
"""

import codecs
import struct
from array import array
from typing import NamedTuple

from pytok_port.engine import Engine
from pytok_port.engine.streaming import HEADER_SIZE, Advance, back_off
from pytok_port.engine.streaming.cuts import CONTEXT, is_safe
from pytok_port.errors import SpecialTokenError, TokenizerError
from pytok_port.limits import check_limit

_LAYOUT = struct.Struct("=QQQQd")
# An advance tries only this many places, from the text's end, for a safe split point.
_MOST_TRIES = 256


class _Header(NamedTuple):
    anchor_chars: int
    anchor_tokens: int
    emitted_tokens: int
    dropped_bytes: int
    running_score: float


def advance(engine: Engine, state: bytes, add_special_tokens: bool, final: bool) -> Advance[bytes]:
    """Give the packed ids that are settled, or all of them if `final`."""
    header = _Header(*_LAYOUT.unpack_from(state))
    try:
        return _advance(engine, header, state, add_special_tokens, final)
    except SpecialTokenError as error:
        raise SpecialTokenError(error.token, header.dropped_bytes + error.position) from None


def _advance(
    engine: Engine, header: _Header, state: bytes, add_special_tokens: bool, final: bool
) -> Advance[bytes]:
    pending = state[HEADER_SIZE:]
    check_limit(engine.limits, "max_text_bytes", len(pending), "the stream's pending text")
    try:
        text, _ = codecs.utf_8_decode(pending, "strict", final)
    except UnicodeDecodeError as error:
        position = header.dropped_bytes + error.start
        raise TokenizerError(
            f"text is not valid UTF-8 at byte {position}", position=position
        ) from None

    layout = engine.layouts[1, add_special_tokens]
    around = layout.ids_between
    # A template may use the text twice, or not at all.
    if len(layout.gaps) != 1 or _needs_whole_text(engine):
        ids = engine.padded_ids(engine.ids([pending], add_special_tokens)) if final else array("I")
        return Advance(ids.tobytes(), state, 2 * len(state))
    opening = b"" if header.anchor_chars else around[0]
    if final:
        ids, _ = _resume(engine, header, pending)
        output = opening + ids.tobytes() + around[1]
        return Advance(output + _filler(engine, header.emitted_tokens + len(output) // 4), b"", 0)

    if (found := last_cut(engine, text, header.anchor_chars)) is None:
        return Advance(b"", state, back_off(state))
    cut, anchor, anchor_tokens = found
    settled = text[:cut].encode()
    ids, running_score = _resume(engine, header, settled)
    output, dropped = opening + ids.tobytes(), len(settled) - len(anchor.encode())
    emitted = header.emitted_tokens + len(output) // 4
    fields = len(anchor), anchor_tokens, emitted, header.dropped_bytes + dropped, running_score
    return Advance(output, _LAYOUT.pack(*fields) + pending[dropped:], 0)


def _needs_whole_text(engine: Engine) -> bool:
    """Whether no id can be given before the end, as with dropout, truncation or left padding."""
    model = engine.pipeline.model
    random = not (model.repeatable or model.keeps_running_score)
    return (
        random or engine.truncation is not None or bool(engine.padding and engine.padding.on_left)
    )


def _resume(engine: Engine, header: _Header, text: bytes) -> "tuple[array[int], float]":
    ids, running_score = engine.encoder.resume(text, header.anchor_tokens, header.running_score)
    return ids[header.anchor_tokens :], running_score


def _filler(engine: Engine, length: int) -> bytes:
    pad_id = engine.padding.id if engine.padding else 0
    return (array("I", [pad_id]) * (engine.pad_target(length) - length)).tobytes()


def last_cut(engine: Engine, text: str, done: int) -> tuple[int, str, int] | None:
    """The last safe split point, the anchor before it, and the number of the anchor's tokens."""
    last = len(text) - CONTEXT
    for cut in range(last, max(done, last - _MOST_TRIES), -1):
        if is_safe(engine.pipeline, text, cut):
            anchor = text[max(cut - CONTEXT, 0) : cut]
            try:
                return cut, anchor, engine.encoder.count(anchor.encode())
            except TokenizerError:
                # The anchor starts with half a word, which a model may have no token for.
                continue
    return None
