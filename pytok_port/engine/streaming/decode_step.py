"""Decoding one id at a time, for a stream that has no end.

Such a stream can't hold text back for a last call. So, as `DecodeStream` in Hugging Face's
tokenizers does, each step gives what its id adds to the text as it would be if it ended there.
"""

import msgpack

from pytok_port import kernels
from pytok_port.engine.decoding.detokenizer import Detokenizer
from pytok_port.engine.streaming.incremental import IncrementalDecoder, shared_length


def step(
    detokenizer: Detokenizer, state: bytes, token_id: int, skip_special: bool
) -> tuple[str, bytes]:
    """The text that an id adds, which may be none, and the next state. The first state is empty."""
    tokens = detokenizer.tokens([token_id], skip_special=skip_special)
    if not tokens:
        return "", state
    saved = msgpack.unpackb(state) if state else None
    decoder = IncrementalDecoder(detokenizer.decoder, saved, lenient=True)
    given = decoder.rest()
    text = _added(given, decoder.feed(tokens) + decoder.rest())
    decoder.forget()
    return text, msgpack.packb(decoder.saved())


def route(detokenizer: Detokenizer) -> "kernels.Route":
    """`step` for the compiled responder."""
    if detokenizer.runs_regex:
        return kernels.Route()

    def packed_step(state: bytes, token_id: int, skip_special: bool) -> bytes:
        packed: bytes = msgpack.packb(step(detokenizer, state, token_id, skip_special))
        return packed

    new = IncrementalDecoder(detokenizer.decoder, lenient=True)
    return kernels.StepRoute(
        packed_step,
        detokenizer.step_cache,
        msgpack.packb(new.resting()),
        starts_resting=new.saved() == new.resting(),
        keeping=detokenizer.middle_texts(skip_special=False),
        skipping=detokenizer.middle_texts(skip_special=True),
    )


def _added(given: str, text: str) -> str:
    """What `text` adds to `given`. The caller already has `given`, so it can't be taken back.

    >>> _added("is", "is it"), _added("ab", "a bc"), _added(" n'", "n't"), _added("a", "X")
    (' it', ' c', 't', 'X')
    """
    shared = shared_length(given, text)
    changed, added = given[shared:], text[shared:]
    if changed in added:
        return added.replace(changed, "", 1)
    for char in changed:
        added = added.removeprefix(char)
    return added
