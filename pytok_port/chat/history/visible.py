"""What a model would see of a message, in the shapes of OpenAI's and Anthropic's APIs.

An app's own keys, such as "id" and "inserted_at", are never sent, and so are not looked at.
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from pytok_port.chat.history import shapes
from pytok_port.chat.request import Message

# The keys of a message, a call or a part whose value is text for the model, or JSON.
_TEXT_KEYS = ("name", "text", "refusal", "arguments", "input")
# The keys whose value may be a list of parts.
_CONTENT_KEYS = ("content", "output", "summary")
_MESSAGE_KEYS = ("name", "content", "refusal", *shapes.REASONING_FIELDS)


class Visible(NamedTuple):
    texts: list[str]
    # Reasoning is kept apart, as templates drop it from earlier turns.
    reasoning: list[str]
    # The parts that are no text, such as images.
    media: list[Message]


def of_message(message: Message) -> Visible:
    if len(message) == 2 and "role" in message and isinstance(message.get("content"), str):
        return Visible([message["content"]], [], [])
    visible = Visible([], [], [])
    is_result = shapes.usual_role(message.get("role")) == "tool" or shapes.is_result_item(message)
    # A message with a role shows only `_MESSAGE_KEYS`, as a key such as "text" may be the app's own
    # there. An item of the Responses API has no role, and shows all the known keys.
    keys = _MESSAGE_KEYS if "role" in message else message
    _add(visible, {key: message[key] for key in keys if key in message}, is_result=is_result)
    for call in (*shapes.calls_of(message), message.get("function_call")):
        if isinstance(call, dict):
            _add(visible, shapes.function_of(call), is_result=False)
    return visible


def image_count(message: Message) -> int:
    if isinstance(message.get("content"), str):
        return 0
    return sum(map(shapes.is_image, of_message(message).media))


def _add(visible: Visible, item: Message, *, is_result: bool) -> None:
    texts = visible.reasoning if shapes.is_reasoning(item) else visible.texts
    texts += _texts(item.get(key) for key in _TEXT_KEYS)
    visible.reasoning.extend(_texts([shapes.reasoning_of(item)]))
    for key in _CONTENT_KEYS:
        content: Any = item.get(key)
        if not shapes.are_parts(content, is_result=is_result):
            texts += _texts([content])
            continue
        for part in content:
            _add_part(visible._replace(texts=texts), part)


def _add_part(visible: Visible, part: Any) -> None:
    match part:
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            visible.texts.append(text)
        case dict() if shapes.is_reasoning(part) or part.keys() & {*_TEXT_KEYS, *_CONTENT_KEYS}:
            if shapes.is_image(part):
                visible.media.append(part)
            _add(visible, part, is_result=shapes.type_of(part) == "tool_result")
        case {"type": "tool_result"}:
            pass
        case dict():
            visible.media.append(part)
        case _:
            visible.texts.extend(_texts([part]))


def _texts(values: Any) -> Iterator[str]:
    return (each if isinstance(each, str) else compact(each) for each in values if each is not None)


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
