"""Shortening a text to a token budget, with a marker where text is left out.

`truncating.py` finds how much of each end fits. For "one two three four five", 3 tokens and the
marker "…":

    room   3 - 1 for the marker = 2
    start  "one"      half of the room
    end    " five"    what the start has left
    result "one… five"

Tokens can merge or split where the pieces meet, so the result is counted, and if it is over, the
room shrinks by that much.
"""

from typing import AnyStr, Literal

from pytok_port.components.definition import refuse
from pytok_port.engine import Engine
from pytok_port.engine.calls import truncating
from pytok_port.engine.guarded import SpecialTokens
from pytok_port.errors import TooLongError
from pytok_port.text.utf8 import Text, to_utf8

Keep = Literal["start", "end", "both"]
MARKER = "\n[…]\n"


def truncate(
    engine: Engine,
    text: AnyStr,
    max_tokens: int | None,
    keep: Keep,
    marker: Text | None,
    add_special_tokens: bool,
    special_tokens: SpecialTokens,
) -> AnyStr:
    """The body of `Tokenizer.truncate`. Only "both" has a marker by default."""
    if keep not in ("start", "end", "both"):
        refuse("keep", '"start", "end" or "both"', keep)
    budget = truncating.checked_budget(engine, text, max_tokens)
    options = add_special_tokens, special_tokens

    def fit_samples(size: int) -> bytes | None:
        start, end, left_out = text[:size], text[len(text) - size :], len(text) - size
        if keep != "both" and marker is None:
            sample = start if keep == "start" else end
            return truncating.fit(engine, sample, left_out, budget, keep, *options)
        samples = None if keep == "end" else start, None if keep == "start" else end
        return fit(
            engine, *samples, left_out, budget, MARKER if marker is None else marker, *options
        )

    return truncating.with_growing_samples(engine, text, budget, fit_samples)


def fit(
    engine: Engine,
    start: Text | None,
    end: Text | None,
    left_out: int,
    max_tokens: int,
    marker: Text,
    add_special_tokens: bool,
    special_tokens: SpecialTokens,
) -> bytes | None:
    """The shortened text, or None if the caller must try again with longer samples.

    `start` and `end` are samples of the text's two ends, or None for an end that is not kept. The
    whole text is `left_out` longer than each, so with 0 a sample is the whole text.
    """
    lenient: SpecialTokens = "text" if special_tokens == "error" else special_tokens
    counter, marker = engine.guarding(lenient), to_utf8(marker)

    def count(text: bytes) -> int:
        return counter.count([text], add_special_tokens)

    def kept_of(sample: Text | None, keep: truncating.Keep, room: int) -> bytes | None:
        if sample is None:
            return b""
        return truncating.fit(engine, sample, left_out, max(room, 0), keep, False, lenient)

    sample = (end or b"") if start is None else start
    if not left_out:
        whole = engine.checked(sample)
        if count(whole) <= max_tokens:
            return truncating.checked_kept(engine, whole, special_tokens)
    elif kept_of(sample, "end" if start is None else "start", max_tokens) is None:
        return None
    if (least := count(marker)) > max_tokens:
        raise TooLongError(
            f"the marker takes {least} tokens, and the text may have only {max_tokens}",
            tokens=least,
            max_tokens=max_tokens,
        )
    room = max_tokens - least
    while room > 0:
        head = kept_of(start, "start", room if end is None else room - room // 2)
        tail = kept_of(end, "end", room - counter.count([head or b""], add_special_tokens=False))
        if head is None or tail is None:
            return None
        shortened = head + marker + tail
        over = count(shortened) - max_tokens
        overlaps = not left_out and len(head) + len(tail) >= len(whole)
        if over <= 0 and not overlaps:
            return truncating.checked_kept(engine, shortened, special_tokens)
        room -= max(over, 1)
    return truncating.checked_kept(engine, marker, special_tokens)
