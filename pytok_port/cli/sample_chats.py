"""Harmless chats of each shape that templates treat in a way of its own."""

from collections.abc import Iterator
from typing import Any

Case = tuple[str, list[dict[str, Any]], dict[str, Any]]

_TOOL = {
    "type": "function",
    "function": {
        "name": "next_ferry",
        "description": "When the next ferry leaves.",
        "parameters": {
            "type": "object",
            "properties": {
                "port": {
                    "type": "string",
                    "description": "Where from",
                    "enum": ["Oban", "Tórshavn"],
                },
                "seats": {"type": "integer", "description": "How many"},
            },
            "required": ["port"],
        },
    },
}
_CALL = {
    "id": "call12345",
    "type": "function",
    "function": {"name": "next_ferry", "arguments": {"port": "Tórshavn", "seats": 2, "via": ["a"]}},
}
_SYSTEM = {"role": "system", "content": "Be brief."}
_QUESTION = {"role": "user", "content": ' Is 1 < 2 in `a[0]` and <b>中文</b>? "Say" it\'s so.\n'}
_ANSWER = {"role": "assistant", "content": "Yes: x[i] <= y."}
_THANKS = {"role": "user", "content": "Thanks 🙂"}
_CALLING = {"role": "assistant", "content": "", "tool_calls": [_CALL]}
_RESULT = {
    "role": "tool",
    "tool_call_id": "call12345",
    "name": "next_ferry",
    "content": '{"at": 9}',
}


def _in_parts(message: dict[str, Any]) -> dict[str, Any]:
    halves = message["content"][:5], message["content"][5:]
    return message | {"content": [{"type": "text", "text": half} for half in halves]}


def cases() -> Iterator[Case]:
    """Each chat's name, messages and options, with and without a generation prompt."""
    turns = [_QUESTION, _ANSWER, _THANKS]
    tools = {"tools": [_TOOL]}
    inline = _ANSWER | {"content": "<think>\nLet me see.\n</think>\n\nYes."}
    apart = _ANSWER | {"reasoning_content": "Let me see."}
    image = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "And this?"}]}
    chats: list[Case] = [
        ("one message", [_QUESTION], {}),
        ("turns", turns, {}),
        ("a system prompt", [_SYSTEM, *turns, _ANSWER], {}),
        ("tools", [_SYSTEM, _QUESTION], tools),
        ("a tool call", [_QUESTION, _CALLING | {"content": None}], tools),
        ("a tool result", [_SYSTEM, _QUESTION, _CALLING, _RESULT], tools),
        ("a turn after a tool", [_QUESTION, _CALLING, _RESULT, _ANSWER, _THANKS], tools),
        ("parts", list(map(_in_parts, [_SYSTEM, *turns])), {}),
        ("an image", [image], {}),
        ("documents", [_QUESTION], {"documents": [{"title": "Times", "text": "At nine."}]}),
        ("reasoning in the text", [_QUESTION, inline, _THANKS, inline], {}),
        ("reasoning in a field", [_QUESTION, apart, _THANKS, apart], {}),
        ("thinking on", turns, {"variables": {"enable_thinking": True, "thinking": True}}),
        ("thinking off", turns, {"variables": {"enable_thinking": False}}),
    ]
    for name, messages, options in chats:
        yield name, messages, options
        yield f"{name}, prompted", messages, options | {"add_generation_prompt": True}
    yield "a continued answer", [_QUESTION, _ANSWER], {"continue_final_message": True}
    yield "continued parts", [_QUESTION, _in_parts(_ANSWER)], {"continue_final_message": True}
