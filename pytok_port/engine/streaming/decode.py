"""Advancing a decode stream.

After the header comes what the decoder remembers of the ids so far, and then the new ids. That
memory has one of two forms, and the header gives the size of each:

- An anchor: a few ids whose text is already out, and which bring a new decoder to the same point.
  Every release of the worker reads this form, so it is used while nothing is held back.
- The decoder's saved memory, as msgpack.
"""

import struct
from array import array

import msgpack

from pytok_port.engine.decoding.detokenizer import Detokenizer
from pytok_port.engine.streaming import HEADER_SIZE, Advance, back_off
from pytok_port.engine.streaming.incremental import IncrementalDecoder

# The number of ids in the anchor, and of bytes in the saved memory.
_LAYOUT = struct.Struct(f"=QQ{HEADER_SIZE - 16}x")
_ANCHOR_LENGTH = 4


def advance(
    detokenizer: Detokenizer, state: bytes, skip_special: bool, final: bool
) -> Advance[str]:
    """Give the text that is settled, or all of it if `final`."""
    anchor_length, saved_size = _LAYOUT.unpack_from(state)
    ids_start = HEADER_SIZE + saved_size
    saved = msgpack.unpackb(state[HEADER_SIZE:ids_start])[0] if saved_size else None
    pending = array("I", state[ids_start:])
    ids = array("I", [n for n in pending if detokenizer.tokens([n], skip_special=skip_special)])
    tokens = detokenizer.tokens(ids, skip_special=skip_special)

    decoder = IncrementalDecoder(detokenizer.decoder, saved)
    decoder.feed(tokens[:anchor_length])
    text = decoder.feed(tokens[anchor_length:])
    if final:
        return Advance(text + decoder.rest(), b"", 0)

    anchor = ids[-_ANCHOR_LENGTH:]
    anchored = IncrementalDecoder(detokenizer.decoder)
    anchored.feed(tokens[-_ANCHOR_LENGTH:])
    holds = any(memory.held or memory.unfinished for memory in decoder.memories)
    if not holds and anchored.memories == decoder.memories:
        state = _LAYOUT.pack(len(anchor), 0) + anchor.tobytes()
    else:
        packed = _pack(decoder)
        state = _LAYOUT.pack(0, len(packed)) + packed
    return Advance(text, state, back_off(state))


def _pack(decoder: IncrementalDecoder) -> bytes:
    """Pads to an odd size, so that an older worker refuses the state and can't read it as ids."""
    packed: bytes = msgpack.packb([decoder.saved(), ""])
    return packed if len(packed) % 2 else msgpack.packb([decoder.saved(), " "])
