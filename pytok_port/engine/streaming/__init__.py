"""Encoding and decoding piece by piece, with exactly the one-shot result.

A stream's state is plain bytes that its owner keeps: a header, then what is still pending.
It starts as `HEADER_SIZE` zeros. To feed a stream, append to its state and advance it.
"""

from typing import Generic, NamedTuple, TypeVar

HEADER_SIZE = 40
T = TypeVar("T")


class Advance(NamedTuple, Generic[T]):
    output: T
    state: bytes
    # Until the state has grown to this size, advancing again is not worth its cost.
    wait_for: int


def back_off(state: bytes) -> int:
    """The `wait_for` of a state.

    Each advance reads the whole state. So a long one must grow by an eighth before the next
    advance, which keeps the work linear when nothing can be given out for a long time.
    """
    return len(state) + 1 + (len(state) // 8 if len(state) > 512 else 0)
