"""Making a last turn fit that is over the budget by itself.

It gives up what matters least, and stops as soon as the turn fits:

1. Tool results go down to a few tokens at each end, oldest first.
2. Whole exchanges go, each a call with its results, oldest first.
3. The assistant's other texts are shortened, and last the user's.

The last text that was shortened then grows again, as far as the budget allows.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import chain

from pytok_port.chat.history import shapes, slots, turns
from pytok_port.chat.history.drafts import Draft, Drafter
from pytok_port.chat.history.slots import Slot
from pytok_port.chat.request import Message
from pytok_port.errors import TemplateRefusedError

# The tokens that a shortened text keeps beside the marker: usually, and if room is short.
_USUAL_ENDS, _LEAST_ENDS = 24, 2
# A draft that uses this share of the budget is good enough, and ends the search.
_GOOD_SHARE = 0.9
_MOST_REFINEMENTS = 8


class Shortener:
    def __init__(
        self, drafter: Drafter, whole: Draft, max_tokens: int, *, keeps_last: bool
    ) -> None:
        """`whole` is the draft to shorten. With `keeps_last`, its last message is never dropped."""
        self._drafter = drafter
        self._max_tokens = max_tokens
        self._positions = whole.positions
        # The smallest count so far, for the error if nothing fits.
        self.least_tokens = whole.tokens
        starts = sorted({0, *turns.split_points(whole.messages, is_whole=True)})
        # The groups of positions that may be dropped: calls with their results, and other messages
        # of the assistant's.
        self._exchanges: list[Sequence[int]] = []
        self._asides: list[Sequence[int]] = []
        for start, stop in zip(starts, [*starts[1:], len(whole.messages)], strict=True):
            messages = whole.messages[start:stop]
            if any(map(shapes.is_user_text, messages)) or (
                keeps_last and stop == len(whole.messages)
            ):
                continue
            group = self._exchanges if turns.is_exchange(messages) else self._asides
            placed = zip(whole.positions[start:stop], messages, strict=True)
            group.append([position for position, each in placed if not shapes.is_instruction(each)])

    def fit(self) -> Draft | None:
        best = None
        for ends in (_USUAL_ENDS, _LEAST_ENDS):
            draft = self._with_fewer_exchanges(self._drafter.marker_size() + ends)
            if draft and (best is None or draft.tokens > best.tokens):
                best = draft
            if best and best.tokens >= _GOOD_SHARE * self._max_tokens:
                break
        return best or self._with_shorter_speech()

    def _with_fewer_exchanges(self, floor: int) -> Draft | None:
        """Steps 1 and 2 of the module's list. `floor` is the fewest tokens that a text keeps."""
        results = self._slots(slots.of_results, self._positions)
        lowest = dict.fromkeys(results, floor)

        def fits_without(count: int) -> bool:
            return self._fitting(self._without(self._exchanges[:count]), lowest) is not None

        count = (
            0
            if fits_without(0)
            else bisect_left(range(len(self._exchanges) + 1), True, 1, key=fits_without)
        )
        draft = self._squeezed(self._without(self._exchanges[:count]), results, floor)
        if draft is None or not count or draft.tokens >= _GOOD_SHARE * self._max_tokens:
            return draft
        # Dropping the last exchange left much room, so its call was long. Try keeping it, with its
        # text and arguments shortened too.
        last = self._exchanges[count - 1]
        texts = [
            *results,
            *self._slots(slots.of_speech, last),
            *self._slots(slots.of_arguments, last),
        ]
        return self._squeezed(self._without(self._exchanges[: count - 1]), texts, floor) or draft

    def _with_shorter_speech(self) -> Draft | None:
        """Step 3 of the module's list, with all exchanges dropped."""
        messages = self._drafter.messages
        speech = self._slots(slots.of_speech, self._positions)
        speech.sort(key=lambda slot: shapes.is_user_text(messages[slot.position]))
        texts = [*self._slots(slots.of_results, self._positions), *speech]
        for left_out in (self._exchanges, self._exchanges + self._asides):
            for ends in (_USUAL_ENDS, _LEAST_ENDS, 0):
                floor = self._drafter.marker_size() + ends
                if draft := self._squeezed(self._without(left_out), texts, floor):
                    return draft
        return None

    def _squeezed(self, positions: list[int], texts: list[Slot], floor: int) -> Draft | None:
        """The draft that fits with the fewest of these texts shortened, in their order."""
        kept = set(positions)
        texts = [
            each for each in texts if each.position in kept and self._drafter.size(each) > floor
        ]

        def shortening(count: int) -> Draft | None:
            return self._fitting(positions, dict.fromkeys(texts[:count], floor))

        if shortening(len(texts)) is None:
            return None
        count = bisect_left(range(len(texts)), True, key=lambda n: shortening(n) is not None)
        best = shortening(count)
        caps = dict.fromkeys(texts[:count], floor)
        for text in reversed(texts[:count]):
            best = best and self._given_back(best, caps, text)
            # Room can remain if the edit itself shrinks a text, as when JSON loses its indentation.
            # Then the text before it may grow too.
            if best is None or best.tokens >= _GOOD_SHARE * self._max_tokens:
                break
        return best

    def _given_back(self, best: Draft, caps: dict[Slot, int], text: Slot) -> Draft:
        """Raise this text's cap in `caps` as far as the budget allows, and give that draft."""
        # The cap in `caps` fits and `high` doesn't. A template that escapes text makes a token of
        # the cap cost more than one of the prompt, so the room that is left is only a first guess.
        high = self._drafter.size(text)
        for _ in range(_MOST_REFINEMENTS):
            cap = caps[text] + self._max_tokens - best.tokens
            cap = cap if cap < high else (caps[text] + high) // 2
            if cap <= caps[text]:
                break
            if draft := self._fitting(best.positions, caps | {text: cap}):
                best, caps[text] = draft, cap
            else:
                high = cap
        return best

    def _fitting(self, positions: Sequence[int], caps: dict[Slot, int]) -> Draft | None:
        if not positions:
            return None
        try:
            draft = self._drafter.draft(positions, caps)
        except TemplateRefusedError:
            return None
        self.least_tokens = min(self.least_tokens, draft.tokens)
        return draft if draft.tokens <= self._max_tokens else None

    def _without(self, groups: list[Sequence[int]]) -> list[int]:
        left_out = set(chain.from_iterable(groups))
        return [position for position in self._positions if position not in left_out]

    def _slots(
        self, find: Callable[[int, Message], list[Slot]], positions: Sequence[int]
    ) -> list[Slot]:
        return [slot for at in positions for slot in find(at, self._drafter.messages[at])]
