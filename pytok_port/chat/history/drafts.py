"""Drafts of a fitted chat: some of its messages, with some of their texts shortened, counted.

A *position* is a message's index among those that the drafter has, which may be only the latest of
the caller's list. A *slot* is a text that may be shortened, as `slots.py` describes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from pytok_port.chat.history import shapes, slots, visible
from pytok_port.chat.history.slots import Edit, Slot
from pytok_port.chat.request import Message
from pytok_port.engine import Engine
from pytok_port.engine.calls import abridging

# About what a template writes around a message or a call.
_OVERHEAD = 5


@dataclass(frozen=True)
class Draft:
    positions: Sequence[int]
    messages: list[Message]
    # The edits of each message that has any, by its position.
    edits: dict[int, list[Edit]]
    tokens: int


class Drafter:
    """Keeps what it has counted and shortened, as a search makes many drafts that differ little."""

    def __init__(
        self,
        engine: Engine,
        messages: list[Message],
        count: Callable[[list[Message]], int],
        without_reasoning: Callable[[str], str],
        *,
        marker: str,
        max_tool_tokens: int | None,
        image_tokens: int,
    ) -> None:
        self.messages = messages
        self._engine = engine
        self._encoder = engine.guarding("text").encoder
        self._count = count
        self._without_reasoning = without_reasoning
        self._marker = marker
        self._max_tool_tokens = max_tool_tokens
        self._image_tokens = image_tokens
        self._weights: dict[int, int] = {}
        self._results: dict[int, list[Slot]] = {}
        self._sizes: dict[Slot, int] = {}
        self._shortened: dict[tuple[Slot, int], str] = {}

    def draft(self, positions: Sequence[int], caps: Mapping[Slot, int]) -> Draft:
        """Count the messages at `positions`, with each slot shortened to its tokens in `caps`.

        It raises if the template refuses them.
        """
        if (most := self._max_tool_tokens) is not None:
            results = (slot for position in positions for slot in self.results(position))
            caps = {**caps, **{slot: min(caps.get(slot, most), most) for slot in results}}
        messages = {position: self.messages[position] for position in positions}
        edits: dict[int, list[Edit]] = {}
        for slot, cap in caps.items():
            if slot.position in messages and self.size(slot) > cap:
                for edit in slot.edits(self._shorten(slot, cap)):
                    messages[slot.position] = shapes.with_value(messages[slot.position], *edit)
                    edits.setdefault(slot.position, []).append(edit)
        drafted = list(messages.values())
        return Draft(positions, drafted, edits, self._count(drafted))

    def results(self, position: int) -> list[Slot]:
        if position not in self._results:
            self._results[position] = slots.of_results(position, self.messages[position])
        return self._results[position]

    def size(self, slot: Slot) -> int:
        if slot not in self._sizes:
            self._sizes[slot] = self._encoder.count(slot.text.encode())
        return self._sizes[slot]

    def marker_size(self) -> int:
        return int(self._encoder.count(self._marker.encode()))

    def weight(self, position: int) -> int:
        """About how many tokens a message adds to a prompt when later turns follow it."""
        if position not in self._weights:
            message = self.messages[position]
            text = " ".join(visible.of_message(message).texts)
            if shapes.usual_role(message.get("role")) == "assistant":
                text = self._without_reasoning(text)
            weight = self._engine.encoder.count(text.encode())
            if self._max_tool_tokens is not None:
                sizes = map(self.size, self.results(position))
                weight -= sum(max(size - self._max_tool_tokens, 0) for size in sizes)
            weight = max(weight, 0) + _OVERHEAD * (1 + len(shapes.calls_of(message)))
            self._weights[position] = weight + self._image_tokens * visible.image_count(message)
        return self._weights[position]

    def _shorten(self, slot: Slot, cap: int) -> str:
        if (slot, cap) not in self._shortened:
            text = abridging.truncate(
                self._engine, slot.text, cap, "both", self._marker, False, "text"
            )
            self._shortened[slot, cap] = text
        return self._shortened[slot, cap]
