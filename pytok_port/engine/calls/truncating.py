"""As much of one end of a text as fits a token budget.

Only a *sample* of that end is read, and it grows until the budget runs out well inside it. The
sample's tokens tell roughly where. A longer text can have fewer tokens ("unbelievabl" and
"unbelievable"), so each grapheme boundary near that place is tried, keeping the most text first.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import AnyStr, Literal

from pytok_port.components.definition import refuse
from pytok_port.engine import Engine, footprint
from pytok_port.engine.guarded import SpecialTokens
from pytok_port.errors import SpecialTokenError, TokenizerError, TooLongError
from pytok_port.text.packed_tokens import Run
from pytok_port.text.utf8 import Text, char_start, invalid_utf8, lone_surrogate
from pytok_port.unicode import graphemes

Keep = Literal["start", "end"]
# If the sample has this many tokens too many before a split point, that point is not tried.
_SPARE_TOKENS = 8
# Tokens this near a sample's cut-off edge may differ in the whole text.
_UNSURE_BYTES = 256
# The most split points to try on each side of the likely one. A bisection handles the rest.
_NEAR_SPLITS = 128


def checked_budget(engine: Engine, text: object, max_tokens: int | None) -> int:
    """A caller's `max_tokens` for a text, or the model's."""
    if not isinstance(text, str | bytes):
        raise TokenizerError(f"expected text, got {type(text).__name__}")
    if max_tokens is None and engine.config:
        max_tokens = engine.config.max_length
    if max_tokens is None:
        raise TokenizerError("max_tokens is required, as the model has no max_length")
    if type(max_tokens) is not int or max_tokens < 0:
        refuse("max_tokens", "an integer from 0 up", max_tokens)
    return max_tokens


def with_growing_samples(
    engine: Engine, text: AnyStr, max_tokens: int, fit_samples: Callable[[int], bytes | None]
) -> AnyStr:
    """Call `fit_samples` with ever larger sizes, as `Pytok.Call.Truncating` does for a worker."""
    size = 6 * max_tokens + 1024
    while True:
        if (kept := fit_samples(min(size, len(text)))) is not None:
            footprint.check(engine.limits, footprint.TEXT + len(kept), "the text")
            return kept.decode() if isinstance(text, str) else kept
        size *= 2


def fit(
    engine: Engine,
    sample: Text,
    left_out: int,
    max_tokens: int,
    keep: Keep,
    add_special_tokens: bool,
    special_tokens: SpecialTokens,
) -> bytes | None:
    """The longest start or end of a text that fits in `max_tokens`, found from a sample.

    `sample` is that end of the text, and the whole text is `left_out` longer. The result is None if
    the budget doesn't run out well inside the sample, and the caller then tries a longer one.
    """
    if keep not in ("start", "end"):
        refuse("keep", '"start" or "end"', keep)
    counter = engine.guarding("text" if special_tokens == "error" else special_tokens)
    special = counter.count([b""], add_special_tokens)
    if max_tokens < special:
        raise TooLongError(
            f"max_tokens is {max_tokens}, which leaves no room for {special} special tokens",
            tokens=special,
            max_tokens=max_tokens,
        )
    data = engine.checked(_readable(sample, left_out, keep))
    kept = _longest_fit(counter, data, not left_out, max_tokens, keep, add_special_tokens)
    return None if kept is None else checked_kept(engine, kept, special_tokens)


def checked_kept(engine: Engine, kept: bytes, special_tokens: SpecialTokens) -> bytes:
    """Return `kept`. If `special_tokens` is "error", raise for a special token in it."""
    if special_tokens == "error":
        try:
            engine.guarding("error").encoder.count(kept)
        except SpecialTokenError as error:
            raise error.within("the part that is kept") from None
    return kept


def _end_of(text: AnyStr, size: int, keep: Keep) -> AnyStr:
    return text[:size] if keep == "start" else text[len(text) - size :]


def _readable(sample: Text, left_out: int, keep: Keep) -> str:
    """The sample as a string, without a partial character or grapheme where it was cut off."""
    before = left_out if keep == "end" else 0
    if isinstance(sample, bytes) and before:
        # A character has at most three bytes after its first.
        partial = next((at for at, byte in enumerate(sample[:3]) if byte & 0xC0 != 0x80), 3)
        sample, before = sample[partial:], before + partial
    elif isinstance(sample, bytes) and left_out:
        sample = sample[: max(char_start(sample, len(sample) - 1), len(sample) - 4)]
    try:
        text = (sample.encode() if isinstance(sample, str) else sample).decode()
    except UnicodeEncodeError as error:
        raise lone_surrogate(before + error.start) from None
    except UnicodeDecodeError as error:
        raise invalid_utf8(before + error.start) from None
    if not before:
        return text
    # Where graphemes end can depend on all that came before, as in a row of flags.
    sure = (at for at, pair in enumerate(pairwise(text), 1) if graphemes.always_break(*pair))
    return text[next(sure, len(text)) :]


def _longest_fit(
    engine: Engine, data: bytes, whole: bool, max_tokens: int, keep: Keep, add_special_tokens: bool
) -> bytes | None:
    """As `fit`. `whole` says that `data` is the whole text, and not only a sample."""

    def is_over(size: int) -> bool:
        return engine.count([_end_of(data, size, keep)], add_special_tokens) > max_tokens

    if not is_over(len(data)):
        return data if whole else None
    layout = engine.layouts[1, add_special_tokens]
    room = (max_tokens - layout.special_count) // len(layout.gaps)
    run = Run(engine.encoder.encode(data))

    def size_before(token: int) -> int:
        """The bytes up to a token, which is counted from the end that is kept."""
        if token >= len(run):
            return len(data)
        return run.offsets[2 * token] if keep == "start" else len(data) - run.offsets[~(2 * token)]

    furthest = size_before(room + _SPARE_TOKENS)
    if not whole and furthest > len(data) - _UNSURE_BYTES:
        return None
    widths = [len(cluster.encode()) for cluster in graphemes.clusters(data.decode())]
    sizes = list(accumulate(widths if keep == "start" else reversed(widths), initial=0))
    likely = bisect_left(sizes, size_before(room))
    low = max(likely - _NEAR_SPLITS, 0)
    high = min(likely + _NEAR_SPLITS, bisect_right(sizes, furthest), len(sizes) - 1)
    best = next((at for at in range(high, low - 1, -1) if not is_over(sizes[at])), None)
    if best is None:
        best = bisect_left(sizes, True, 1, low, key=is_over) - 1
    elif best == high:
        best = bisect_left(sizes, True, high + 1, key=is_over) - 1
    return _end_of(data, sizes[best], keep)
