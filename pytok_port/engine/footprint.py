"""Estimates, in bytes, of the memory that results take in CPython, for `max_result_bytes`."""

from pytok_port.engine.layout import PackedStretch
from pytok_port.limits import Limits, check_limit

# A list's item that is shared with others, such as a small integer or padding.
SLOT = 8
# A list's item that is an object of its own. A text's characters come on top.
NUMBER = SLOT + 32
SPAN = SLOT + 56 + 2 * 32
TEXT = SLOT + 64
CHUNK = 256
# An encoding, and each of its stretches, without the tokens.
ENCODING = 350
STRETCH = 150
# Padding and overflow windows take no room until a column expands them. A token of theirs counts
# as it then will, in a column of ids and a mask.
UNEXPANDED_TOKEN = 2 * SLOT


def check(limits: Limits, size: int, what: str) -> None:
    """Refuse a result of `size` bytes if that is over the limit."""
    if size > limits.max_result_bytes:
        # A template that repeats a sequence can make a number with too many digits to print.
        shown = min(size, 2**63)
        check_limit(limits, "max_result_bytes", shown, f"the estimated size in bytes of {what}")


def of_encoding(packed: list[PackedStretch]) -> int:
    """The size of an encoding before it is padded. The runs of special tokens are shared."""
    size = ENCODING + len(packed) * STRETCH
    for run, label, window in packed:
        if not label.special:
            size += len(run)
        if window and window.leading_offsets:
            size += len(window.leading_offsets)
    return size
