"""Dropping a chat's oldest turns until it fits a budget."""

from collections.abc import Callable

from pytok_port.chat.request import Message
from pytok_port.errors import TemplateRefusedError, TooLongError

_ALWAYS_KEPT = ("system", "developer")
_RESULT_ROLES = ("tool", "function", "ipython", "observation")
# A template that refuses this many lengths in a row is taken to refuse all longer ones.
_MOST_REFUSALS = 4
# A very long history is tried from this many turns up, as the whole of it may be over a limit.
_FIRST_TURNS = 1024


def fit(
    messages: list[Message], count: Callable[[list[int]], int], max_tokens: int
) -> tuple[list[int], int]:
    """The indices of the messages to keep, and their `count`.

    Counts don't add up, as templates drop old reasoning and move the tools, so each try is counted
    whole. Bisecting takes eleven tries for a thousand turns.
    """
    starts = _turn_starts(messages)
    refusals: list[TemplateRefusedError] = []

    def first_accepted(first: int, stop: int) -> tuple[int, list[int], int] | None:
        for index in range(first, stop):
            kept = [
                i
                for i, each in enumerate(messages)
                if i >= starts[index] or each.get("role") in _ALWAYS_KEPT
            ]
            try:
                return index, kept, count(kept)
            except TemplateRefusedError as error:
                refusals.append(error)
        return None

    # `starts` goes from the shortest chat to the longest.
    best = first_accepted(0, min(_MOST_REFUSALS, len(starts))) or first_accepted(
        len(starts) - 1, len(starts)
    )
    if best is None:
        raise refusals[-1]
    low, high = best[0] + 1, len(starts)
    # A chat of a usual length goes first as a whole, as it often fits.
    middle = max(low, min(high - 1, _FIRST_TURNS))
    while low < high:
        tried = first_accepted(middle, min(middle + _MOST_REFUSALS, high))
        if tried and tried[2] <= max_tokens:
            best, low = tried, tried[0] + 1
        else:
            high = middle
        middle = min(2 * low, high - 1) if high == len(starts) else (low + high) // 2
    if best[2] > max_tokens:
        least = "the system messages and the last turn"
        if best[0]:
            least = "the fewest turns that the chat template accepts"
        raise TooLongError(
            f"{least} take {best[2]} tokens, and max_tokens is {max_tokens}",
            tokens=best[2],
            max_tokens=max_tokens,
        )
    return best[1], best[2]


def _turn_starts(messages: list[Message]) -> list[int]:
    """Where the kept messages may start, last first: at a user's message, or at the very start."""
    starts: list[int] = []
    called = {call for message in messages for call in _call_ids(message)}
    # The results seen so far, going backwards, whose calls are still to come. None stands for
    # one that names no call, and so answers the assistant's message before it.
    awaited: set[object] = set()
    for index in range(len(messages) - 1, 0, -1):
        message = messages[index]
        if results := _result_ids(message):
            awaited |= {result if result in called else None for result in results}
        elif message.get("role") == "user":
            starts += [] if awaited else [index]
        elif message.get("role") not in _ALWAYS_KEPT:
            awaited -= {*_call_ids(message), None}
    return [*starts, 0]


def _parts(message: Message, kind: str) -> list[Message]:
    content = message.get("content")
    parts = content if isinstance(content, list) else []
    return [part for part in parts if isinstance(part, dict) and part.get("type") == kind]


def _id(value: object) -> str | None:
    return None if value is None else str(value)


def _result_ids(message: Message) -> set[object]:
    if message.get("role") in _RESULT_ROLES:
        return {_id(message.get("tool_call_id"))}
    return {_id(part.get("tool_use_id")) for part in _parts(message, "tool_result")}


def _call_ids(message: Message) -> set[object]:
    calls = message.get("tool_calls")
    listed = [*(calls if isinstance(calls, list) else ()), *_parts(message, "tool_use")]
    return {_id(call.get("id")) for call in listed if isinstance(call, dict)}
