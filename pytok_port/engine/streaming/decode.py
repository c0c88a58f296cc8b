"""Advancing a decode stream.

The pending ids start with an anchor: a few whose text is already out. They stand in for all
earlier ids, so that what follows is not treated as the start of a text.
"""

import struct
from array import array

from pytok_port.engine.detokenizer import Detokenizer
from pytok_port.engine.streaming import HEADER_SIZE, Advance, back_off

_LAYOUT = struct.Struct(f"=Q{HEADER_SIZE - 8}x")
# Enough for the bytes of any one character.
_SHORTEST_ANCHOR = 4
_MOST_TRIES = 8


def advance(
    detokenizer: Detokenizer, state: bytes, skip_special: bool, final: bool
) -> Advance[str]:
    """Give the text that is settled, or all of it if `final`."""
    (anchor,) = _LAYOUT.unpack_from(state)
    decoder = detokenizer.decoder
    pending = array("I", state[HEADER_SIZE:])
    ids = array("I", [n for n in pending if detokenizer.tokens([n], skip_special=skip_special)])
    tokens = detokenizer.tokens(ids, skip_special=False)

    def text_until(stop: int) -> str:
        known = len(decoder.decode(tokens[:anchor])) if anchor else 0
        return decoder.decode(tokens[:stop])[known:]

    def can_anchor(start: int, stop: int) -> bool:
        part = tokens[start:stop]
        return decoder.settled(part, growing=False) and bool(decoder.decode(part))

    if final:
        return Advance(text_until(len(tokens)), b"", 0)
    stops = range(len(tokens), max(anchor, len(tokens) - _MOST_TRIES), -1)
    stop = next((stop for stop in stops if decoder.settled(tokens[:stop], growing=False)), None)
    if stop is None:
        state = _LAYOUT.pack(anchor) + ids.tobytes()
        return Advance("", state, back_off(state))
    length = _SHORTEST_ANCHOR
    while length < stop and not can_anchor(stop - length, stop):
        length *= 2
    start = max(stop - length, 0)
    state = _LAYOUT.pack(stop - start) + ids[start:].tobytes()
    return Advance(text_until(stop), state, back_off(state))
