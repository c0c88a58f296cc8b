"""The shapes in which apps and APIs keep roles, content and tool calls.

Here and in this folder, a *part* is a content part: an item of a message's list of content.
"""

import json
from collections.abc import Iterator
from typing import Any

from pytok_port.chat.request import Message

# The keys and indices that lead to a value inside a message.
Path = tuple[Any, ...]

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
_DEEPEST_STRING = 8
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


def is_user_text(message: Message) -> bool:
    """Whether the user wrote it. In Anthropic's API, a tool's results have the user's role too."""
    return usual_role(message.get("role")) == "user" and not parts_of_type(message, "tool_result")


def is_instruction(message: Message) -> bool:
    return usual_role(message.get("role")) == "system"


def parts_of_type(message: Message, kind: str) -> list[Message]:
    content = message.get("content")
    return [part for part in content if type_of(part) == kind] if isinstance(content, list) else []


def is_call_item(message: Message) -> bool:
    """Whether it is a call in OpenAI's Responses API, such as a "function_call"."""
    return str(message.get("type")).endswith("_call") and "role" not in message


def is_result_item(message: Message) -> bool:
    return str(message.get("type")).endswith("_call_output")


def text_part(text: str) -> Message:
    return {"type": "text", "text": text}


def reasoning_of(message: Message) -> Any:
    """The value of the message's reasoning field, or None if it has none."""
    return next((message[name] for name in REASONING_FIELDS if name in message), None)


def calls_of(message: Message) -> list[Any]:
    calls = message.get("tool_calls")
    return calls if isinstance(calls, list) else []


def function_of(item: Message) -> Message:
    """The object that has a call's or a tool's name: its "function", or else the item itself."""
    function = item.get("function")
    return function if isinstance(function, dict) else item


def with_function(item: Message, **changes: object) -> Message:
    """A copy of a call or a tool, with these changes to its `function_of`."""
    function = function_of(item)
    return item | changes if function is item else item | {"function": function | changes}


def parsed_arguments(arguments: object) -> object:
    """The object that this JSON text holds. Any other value comes back as it is."""
    if not isinstance(arguments, str):
        return arguments
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments
    return parsed if isinstance(parsed, dict) else arguments


def strings_in(value: object, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Each string in a value with its path, but for blank ones and those under the key "type"."""
    if isinstance(value, str) and value.strip() and path[-1:] != ("type",):
        yield path, value
    elif isinstance(value, dict | list) and len(path) < _DEEPEST_STRING:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings_in(item, (*path, key))


def longest_string(value: object) -> tuple[Path, str] | None:
    return max(strings_in(value), key=lambda found: len(found[1]), default=None)


def with_value(container: Any, path: Path, value: object) -> Any:
    """A copy with `value` at the path. A value of None removes the item there."""
    if not path:
        return value
    copy = container.copy()
    copy[path[0]] = with_value(container[path[0]], path[1:], value)
    if copy[path[0]] is None:
        del copy[path[0]]
    return copy


def json_text(value: object) -> str:
    """A value as a template's `tojson` writes it."""
    return json.dumps(value, ensure_ascii=False)
