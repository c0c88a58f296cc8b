"""Dropping a chat's oldest turns until it fits a budget.

The cost follows the budget and not the history. A caller gives only the latest messages and the
system messages before them, and is asked for earlier ones if those could fit too.

Counts don't add up, as templates drop old reasoning and move the tools, so each try is a whole
prompt. The messages' own token counts, their *weights*, only say where to try first.

Turns are numbered backwards: turn 0 is the last, and "the chat at turn n" keeps the turns n to 0
with all system messages. So a higher turn is a longer chat.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from pytok_port.chat.history import shapes, turns
from pytok_port.chat.history.drafts import Draft, Drafter
from pytok_port.chat.history.shortening import Shortener
from pytok_port.chat.loss import Loss
from pytok_port.components.definition import checked, refuse
from pytok_port.engine.calls.abridging import MARKER
from pytok_port.errors import TemplateRefusedError, TooLongError

# A template that refuses this many lengths in a row is taken to refuse all longer ones.
_MOST_REFUSALS = 4
# This many tries use the weights' estimate. Later ones only stride and bisect.
_GUESSES = 2
# With `step`, anchors are counted from the start of a block of messages, and not of the whole
# history, so earlier blocks need not be read. A block has this many messages for each token of
# `step`, and so holds at least two steps.
_BLOCK_TO_STEP = 1 / 4
_SHORTEST_BLOCK = 256


@dataclass(frozen=True)
class Plan:
    """The options of `Chat.fit` that say how to fit."""

    max_tokens: int
    max_tool_tokens: int | None = None
    shorten: bool = False
    marker: str = MARKER
    step: int | None = None

    def __post_init__(self) -> None:
        checked(self.max_tokens, int, "max_tokens")
        checked(self.shorten, bool, "shorten")
        checked(self.marker, str, "marker")
        for name, value in ("max_tool_tokens", self.max_tool_tokens), ("step", self.step):
            if value is not None and not checked(value, int, name):
                refuse(name, "a positive integer", value)


def first_to_read(length: int, max_tokens: int) -> int:
    """Where the latest messages start, in a first try. `Pytok.Chat.Fitting` has the same guess."""
    return max(length - 32 - max_tokens // 32, 0)


class NeedsEarlierError(Exception):
    """Fitting takes the messages from `index` on."""

    def __init__(self, index: int) -> None:
        self.index = index


@dataclass
class Fitter:
    """`indices` has the place of each of the drafter's messages in the caller's list."""

    drafter: Drafter
    indices: Sequence[int]
    plan: Plan
    keeps_last: bool
    # The messages that would fit, and that go because the template refuses the chat with them.
    losses: list[Loss] = field(default_factory=list)

    def __post_init__(self) -> None:
        messages, indices = self.drafter.messages, self.indices
        # From this position on, no message of the history is missing.
        offset = indices[-1] - len(indices) + 1
        self._first = next(at for at, index in enumerate(indices) if index - at == offset)
        self._is_whole = offset == 0
        self._instructions = [at for at, each in enumerate(messages) if shapes.is_instruction(each)]
        split_points = turns.split_points(messages, is_whole=self._is_whole)
        # Where the kept messages may start, from the shortest chat to the longest.
        self._starts = [
            at for at in split_points if at > self._first and shapes.is_user_text(messages[at])
        ]
        if self._is_whole:
            self._starts.append(0)
        self._refusals: dict[int, TemplateRefusedError] = {}

    def fit(self) -> Draft:
        turn, draft = self._shortest()
        if draft.tokens > self.plan.max_tokens:
            return self._shortened(turn, draft)
        turn, draft = self._longest(turn, draft)
        if turn + 1 == len(self._starts):
            return draft if self._is_whole else self._ask_for_more()
        if turn + 1 in self._refusals:
            older = self._added_by(turn + 1)
            if draft.tokens + sum(map(self.drafter.weight, older)) <= self.plan.max_tokens:
                self.losses = [Loss("message", self.indices[at], cause="refusal") for at in older]
                return draft
        return self._stepped(turn, draft, self.plan.step) if self.plan.step else draft

    def _ask_for_more(self) -> NoReturn:
        read = len(self.indices) - self._first
        raise NeedsEarlierError(max(self.indices[self._first] - 3 * read, 0))

    def _first_accepted(self, first: int, stop: int) -> tuple[int, Draft] | None:
        """The first turn from `first` to `stop` that the template accepts, with its draft."""
        for turn in range(first, min(stop, first + _MOST_REFUSALS)):
            start = self._starts[turn]
            earlier = [at for at in self._instructions if at < start]
            try:
                return turn, self.drafter.draft([*earlier, *range(start, len(self.indices))], {})
            except TemplateRefusedError as error:
                self._refusals[turn] = error
        return None

    def _shortest(self) -> tuple[int, Draft]:
        count = len(self._starts)
        if found := self._first_accepted(0, count):
            return found
        if not self._is_whole:
            self._ask_for_more()
        if found := self._first_accepted(count - 1, count):
            return found
        raise self._refusals[count - 1]

    def _added_by(self, turn: int) -> list[int]:
        """The positions that the chat at `turn` has, and the chat at `turn - 1` lacks."""
        positions = range(self._starts[turn], self._starts[turn - 1])
        return [at for at in positions if not shapes.is_instruction(self.drafter.messages[at])]

    def _guess(self, turn: int, room: float) -> tuple[int, int]:
        """The highest turn whose messages beyond `turn` weigh at most `room`, and that weight."""
        total = 0
        while turn + 1 < len(self._starts):
            weight = sum(map(self.drafter.weight, self._added_by(turn + 1)))
            if total + weight > room:
                break
            turn, total = turn + 1, total + weight
        return turn, total

    def _longest(self, turn: int, draft: Draft) -> tuple[int, Draft]:
        """The longest chat that fits, given one that does. Adding a turn never lowers the count.

        The first guess shows how many tokens a unit of weight is, which corrects the second. From
        there the tries move in strides that double, and bisect once they have passed the answer.
        """
        shortest, base = turn, draft.tokens
        room, high = self.plan.max_tokens - base, len(self._starts)
        target, weight = self._guess(shortest, room)
        if target + 1 == high and not self._is_whole and weight < room / 2:
            self._ask_for_more()
        tries, stride = 0, 1
        while turn + 1 < high:
            target = min(max(target, turn + 1), high - 1)
            tried = self._first_accepted(target, high)
            fits = tried is not None and tried[1].tokens <= self.plan.max_tokens
            turn, draft = tried if tried and fits else (turn, draft)
            high, tries = high if fits else target, tries + 1
            if tries < _GUESSES and tried and weight:
                target, _ = self._guess(shortest, room * weight / max(tried[1].tokens - base, 1))
            else:
                middle = (turn + high) // 2
                target = min(turn + stride, middle) if fits else max(high - stride, middle)
                stride *= 2
        return turn, draft

    def _stepped(self, turn: int, draft: Draft, step: int) -> Draft:
        """Start the chat at the oldest *anchor* that fits. Anchors are turns `step` tokens apart.

        With turns of 400 tokens and a step of 1,000, every third turn is an anchor. They are
        counted from the start of their block, so new turns don't move them, and the prompt's start
        stays the same.
        """
        block = max(int(step * _BLOCK_TO_STEP), _SHORTEST_BLOCK)
        indices, starts = self.indices, self._starts
        block_start = indices[starts[turn]] // block * block
        if block_start <= indices[self._first] and not self._is_whole:
            raise NeedsEarlierError(max(block_start - 1, 0))
        since, last_block = 0, -1
        for each in reversed(range(len(starts))):
            if indices[starts[each]] < block_start:
                continue
            if since >= step or indices[starts[each]] // block != last_block:
                since, last_block = 0, indices[starts[each]] // block
                if each <= turn and (anchored := self._first_accepted(each, each + 1)):
                    return anchored[1] if anchored[1].tokens <= self.plan.max_tokens else draft
            since += sum(map(self.drafter.weight, self._added_by(each))) if each else 0
        # The step is longer than all that fits.
        return draft

    def _shortened(self, turn: int, draft: Draft) -> Draft:
        max_tokens, tokens = self.plan.max_tokens, draft.tokens
        least = "the system messages and the last turn"
        if turn:
            least = "the fewest turns that the chat template accepts"
        if self.plan.shorten:
            shortener = Shortener(self.drafter, draft, max_tokens, keeps_last=self.keeps_last)
            if shortened := shortener.fit():
                return shortened
            least, tokens = f"{least}, however shortened,", shortener.least_tokens
        raise TooLongError(
            f"{least} take {tokens} tokens, and max_tokens is {max_tokens}",
            tokens=tokens,
            max_tokens=max_tokens,
        )
