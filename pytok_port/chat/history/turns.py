"""Where a history may be split, so that no tool call is parted from its result.

user  assistant  user  call a  call b  result a  result b  call c  result c  assistant
|     |          |     |                                   |                 |          split points
|                |                                                                      turns
"""

from pytok_port.chat.history import shapes
from pytok_port.chat.request import Message


def split_points(messages: list[Message], *, is_whole: bool) -> list[int]:
    """The positions at which the kept messages could start, last first.

    Unless the history `is_whole`, the call of a result may be among the messages before these.
    """
    found: list[int] = []
    calls = list(map(_call_ids, messages))
    called = set().union(*calls)
    # The results seen so far, going backwards, whose calls are still to come. None stands for
    # one that names no call, and so answers the assistant's message before it.
    awaited: set[str | None] = set()
    for position in reversed(range(len(messages))):
        message = messages[position]
        if results := _result_ids(message):
            awaited |= {each if each in called or not is_whole else None for each in results}
            continue
        if shapes.usual_role(message.get("role")) not in ("user", "system"):
            awaited -= {*calls[position], None}
        # In the Responses API, an item of reasoning belongs to the item after it.
        follows_reasoning = position and shapes.is_reasoning(messages[position - 1])
        if not awaited and (shapes.is_user_text(message) or not follows_reasoning):
            found.append(position)
    return found


def is_exchange(messages: list[Message]) -> bool:
    """Whether these messages have a tool's call or result."""
    return any(_call_ids(message) or _result_ids(message) for message in messages)


def _id(value: object) -> str | None:
    return None if value is None else str(value)


def _result_ids(message: Message) -> set[str | None]:
    if shapes.is_result_item(message):
        return {_id(message.get("call_id"))}
    if shapes.usual_role(message.get("role")) == "tool":
        return {_id(message.get("tool_call_id"))}
    return {_id(part.get("tool_use_id")) for part in shapes.parts_of_type(message, "tool_result")}


def _call_ids(message: Message) -> set[str | None]:
    if shapes.is_call_item(message):
        return {_id(message.get("call_id"))}
    calls = [*shapes.calls_of(message), *shapes.parts_of_type(message, "tool_use")]
    return {_id(call.get("id")) for call in calls if isinstance(call, dict)}
