"""What one rendering may cost. Jinja2 itself bounds neither time nor memory.

Python can't interrupt an operation such as `"a" * n`, so each operation that can multiply a size is
checked before it runs. Every value that a template makes also gets a *weight*, which is about the
bytes that printing it would take. So `x = [x, x]`, sixty times over, is refused long before
anything prints it.
"""

import time
from collections.abc import ItemsView, KeysView, ValuesView
from contextvars import ContextVar
from typing import Any, NoReturn, TypeVar

from pytok_port.errors import LimitError
from pytok_port.limits import Limits

T = TypeVar("T")

_CONTAINERS = (list, tuple, dict, set, ItemsView, KeysView, ValuesView)
_ITEM_WEIGHT = 8
# A value may be this many times the size of the chat, on top of `max_render_bytes`.
_GROWTH = 16
# All values together may be this many times the largest. A template that appends to one string
# makes many, and drops each when it makes the next.
_TOTAL_TO_LARGEST = 256
_SECONDS_PER_CHAT_BYTE = 1e-6
# For each message, some templates look at all the others, as Gemma 4's and Command R's do.
_SECONDS_PER_MESSAGE_PAIR = 2e-6
_MOST_SECONDS_FOR_PAIRS = 15
# Loops and calls check the time, so making a value this small need not.
_QUICK_SIZE = 4096
DEEPEST = 100
LONGEST_INTEGER_BITS = 10_000


class Budget:
    def __init__(self, limits: Limits, chat_size: int, message_count: int) -> None:
        self._largest = limits.max_render_bytes + _GROWTH * chat_size
        self._left = _TOTAL_TO_LARGEST * self._largest
        seconds = limits.max_render_ms / 1000 + _SECONDS_PER_CHAT_BYTE * chat_size
        seconds += min(_SECONDS_PER_MESSAGE_PAIR * message_count**2, _MOST_SECONDS_FOR_PAIRS)
        self._allowed_ms = round(1000 * seconds)
        self._next_look = time.monotonic() + seconds
        self._cpu_deadline = time.thread_time() + seconds
        # Each container's weight and depth, by its `id`. The container is kept too, as Python could
        # otherwise reuse its `id`.
        self._weighed: dict[int, tuple[int, int, object]] = {}

    def tick(self) -> bool:
        """Check the time. Only CPU time counts, so that a busy machine doesn't fail a template."""
        if time.monotonic() > self._next_look:
            seconds_left = self._cpu_deadline - time.thread_time()
            if seconds_left <= 0:
                raise LimitError(
                    f"the chat template ran for over {self._allowed_ms} ms (max_render_ms)",
                    limit="max_render_ms",
                    max=self._allowed_ms,
                )
            self._next_look = time.monotonic() + seconds_left
        return True

    def expect(self, size: int) -> None:
        """Refuse a value of this size before it is made."""
        if size > self._largest:
            self.refuse(f"a value of over {self._largest} bytes")

    def spend(self, size: int) -> None:
        """Charge for a value of this size. Refuse it if it, or the total so far, is too large."""
        self._left -= size
        if size > self._largest or self._left < 0:
            self.expect(size)
            self.refuse(f"over {_TOTAL_TO_LARGEST * self._largest} bytes of values")
        if size > _QUICK_SIZE:
            self.tick()

    def made(self, value: T) -> T:
        """Charge for a value that the template has made, and return it."""
        if isinstance(value, str):
            self.spend(len(value))
        elif isinstance(value, int):
            self.expect_bits(value.bit_length())
        elif isinstance(value, (bytes, *_CONTAINERS)):
            self.spend(_ITEM_WEIGHT * (len(value) + 8))
            self.expect(self.weight(value))
        return value

    def expect_bits(self, bits: int) -> None:
        if bits > LONGEST_INTEGER_BITS:
            self.refuse(f"an integer of over {LONGEST_INTEGER_BITS} bits")

    def weight(self, value: object) -> int:
        return self._weigh(value)[0]

    def _weigh(self, value: Any) -> tuple[int, int]:
        if isinstance(value, str | bytes):
            return _ITEM_WEIGHT + len(value), 0
        if isinstance(value, int):
            return _ITEM_WEIGHT + value.bit_length() // 3, 0
        if not isinstance(value, _CONTAINERS):
            return _ITEM_WEIGHT, 0
        if id(value) not in self._weighed:
            items = [*value, *value.values()] if isinstance(value, dict) else value
            weighed = list(map(self._weigh, items))
            depth = 1 + max((depth for _, depth in weighed), default=0)
            self._remember(value, _ITEM_WEIGHT + sum(weight for weight, _ in weighed), depth)
        return self._weighed[id(value)][:2]

    def _remember(self, container: object, weight: int, depth: int) -> None:
        if depth > DEEPEST:
            self.refuse(f"a value that is nested over {DEEPEST} deep")
        self._weighed[id(container)] = weight, depth, container

    def added(self, left: Any, right: Any) -> Any:
        """Concatenate two lists, and add up their weights so that no item is read again."""
        (left_weight, left_depth), (right_weight, right_depth) = map(self._weigh, (left, right))
        self.expect(left_weight + right_weight)
        both = left + right
        self._remember(both, left_weight + right_weight, max(left_depth, right_depth))
        return self.made(both)

    def refuse(self, what: str) -> NoReturn:
        raise LimitError(
            f"the chat template makes {what} (max_render_bytes)", limit="max_render_bytes"
        )


# The budget of the rendering that this thread is in.
current: ContextVar[Budget] = ContextVar("budget")
