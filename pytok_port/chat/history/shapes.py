"""The shapes in which apps and APIs keep roles, content and tool calls."""

import json
from typing import Any

from pytok_port.chat.request import Message

# The roles that instruct the model, and those of a tool's result.
INSTRUCTING = ("system", "developer")
RESULT_ROLES = ("tool", "function", "ipython", "observation")
REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")

_USUAL_ROLES = {
    **{role: role for role in ("system", "user", "assistant", "tool")},
    "developer": "system",
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    **dict.fromkeys(RESULT_ROLES, "tool"),
}
_TEXT_TYPES = ("text", "input_text", "output_text")
_REASONING_TYPES = ("thinking", "reasoning", "redacted_thinking")
_IMAGE_TYPES = ("image", "image_url", "input_image")
# What APIs put beside a part's text, and no model sees.
_TEXT_PART_KEYS = {"type", "text", "annotations", "cache_control", "citations", "logprobs"}


def usual_role(role: object) -> str | None:
    """Which of system, user, assistant and tool a role stands for, if any."""
    return _USUAL_ROLES.get(role.lower()) if isinstance(role, str) else None


def text_of(part: object) -> str | None:
    """The text of a text part. A bare string in a list of parts is one too."""
    if isinstance(part, dict):
        part = part.get("text") if part.get("type", "text") in _TEXT_TYPES else None
    return part if isinstance(part, str) else None


def type_of(part: object) -> object:
    return part.get("type") if isinstance(part, dict) else None


def is_reasoning(part: object) -> bool:
    return type_of(part) in _REASONING_TYPES


def is_image(part: object) -> bool:
    if isinstance(part, dict) and "type" not in part:
        return any(key in part for key in _IMAGE_TYPES)
    return type_of(part) in _IMAGE_TYPES


def are_parts(content: object, *, is_result: bool) -> bool:
    """Whether content is a list of parts. A tool's result may be a list of its own data instead."""
    if not isinstance(content, list):
        return False
    return not is_result or (bool(content) and all(map(_is_plain_part, content)))


def _is_plain_part(part: Any) -> bool:
    if type_of(part) in _TEXT_TYPES:
        return text_of(part) is not None and part.keys() <= _TEXT_PART_KEYS
    return type_of(part) in _IMAGE_TYPES


def text_part(text: str) -> Message:
    return {"type": "text", "text": text}


def reasoning_of(message: Message) -> Any:
    """The value of the message's reasoning field, or None if it has none."""
    return next((message[name] for name in REASONING_FIELDS if name in message), None)


def calls_of(message: Message) -> list[Any]:
    calls = message.get("tool_calls")
    return calls if isinstance(calls, list) else []


def function_of(item: Message) -> Message:
    """The object with the name of a call or a tool, which is inside it or is the item itself."""
    function = item.get("function")
    return function if isinstance(function, dict) else item


def with_function(item: Message, **changes: object) -> Message:
    """A copy of a call or a tool, with these changes to its `function_of`."""
    function = function_of(item)
    return item | changes if function is item else item | {"function": function | changes}


def parsed_arguments(arguments: object) -> object:
    """The object that this JSON text spells. Anything else comes back as it is."""
    if not isinstance(arguments, str):
        return arguments
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments
    return parsed if isinstance(parsed, dict) else arguments


def json_text(value: object) -> str:
    """A value as a template's `tojson` writes it."""
    return json.dumps(value, ensure_ascii=False)
