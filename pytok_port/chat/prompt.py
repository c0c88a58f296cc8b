"""From a chat to its prompt, as transformers' `apply_chat_template` makes it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pytok_port.chat import traced
from pytok_port.chat.control import Control
from pytok_port.chat.request import Message, Request
from pytok_port.chat.template import Rendering
from pytok_port.errors import TemplateRefusedError, TokenizerError

_REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
# It marks where a continued message ends. Its last space shows whether the template trims.
_END_MARK = "PYTOK_CONTINUES_HERE "


def render(control: Control, request: Request, tokens: Mapping[str, str]) -> Rendering:
    """`tokens` has the token of each role in the model's config."""
    messages = [_with_reasoning(_trusting(control, message)) for message in request.messages]
    parsed = list(map(_with_parsed_arguments, messages))
    try:
        return _render(control, replace(request, messages=parsed), tokens)
    except TemplateRefusedError:
        # Some templates want a tool call's arguments as the JSON text that they came as.
        if any(one is not other for one, other in zip(parsed, messages, strict=True)):
            with suppress(TemplateRefusedError):
                return _render(control, replace(request, messages=messages), tokens)
        raise


def _render(control: Control, request: Request, tokens: Mapping[str, str]) -> Rendering:
    messages, continued_text = request.messages, ""
    if request.continued:
        last, continued_text = _marked(messages[-1], request.continued, control.template.source)
        messages = [*messages[:-1], last]
    variables = {
        "strftime_now": lambda pattern: request.now.strftime(pattern),  # noqa: PLW0108 - no `__self__` to reach
        **{f"{role}_token": traced.own(token) for role, token in tokens.items()},
        **{name: control.variable(name, value) for name, value in request.variables.items()},
        "messages": messages,
        "tools": request.tools,
        "documents": request.documents,
        "add_generation_prompt": request.add_generation_prompt,
    }
    rendering = control.template.render(variables, control.engine.limits, request.size)
    if request.continued:
        rendering.text = _until_mark(rendering.text, continued_text)
    return rendering


def _trusting(control: Control, message: Message) -> Message:
    """The message with the little that it may add to a control token marked as the template's."""
    role = message.get("role")
    if not isinstance(role, str) or role not in control.template.roles:
        return message
    trusted = message | {"role": control.template.roles[role]}
    if role == "assistant" and "content" in message:
        trusted["content"] = _each_text(message["content"], control.with_reasoning_tags)
    return trusted


def _each_text(content: Any, change: Any) -> Any:
    if isinstance(content, list):
        return [_each_text(part, change) for part in content]
    if isinstance(content, dict) and "text" in content:
        return content | {"text": _each_text(content["text"], change)}
    return change(content) if isinstance(content, str) else content


def _with_reasoning(message: Message) -> Message:
    """Templates read the reasoning under different names."""
    for name in _REASONING_FIELDS:
        if name in message:
            return {"thinking": message[name]} | message | {"reasoning_content": message[name]}
    return message


def _with_parsed_arguments(message: Message) -> Message:
    """The message itself, unless a tool call in it has an object's JSON text as its arguments."""
    calls = message.get("tool_calls")
    if not isinstance(calls, list) or (changed := list(map(_parsed_call, calls))) == calls:
        return message
    return message | {"tool_calls": changed}


def _parsed_call(call: Any) -> Any:
    match call:
        case {"function": dict(function)}:
            return call | {"function": _parsed_call(function)}
        case {"arguments": str(text)}:
            with suppress(ValueError, RecursionError):
                if isinstance(arguments := json.loads(text), dict):
                    return call | {"arguments": arguments}
    return call


def _marked(message: Message, name: str, source: str) -> tuple[Message, str]:
    """The message with the mark after the text of its field `name`, and that text."""
    value = message.get(name)
    names = (
        [n for n in _REASONING_FIELDS if message.get(n) == value]
        if name in _REASONING_FIELDS
        else [name]
    )
    if value is not None and not any(each in source for each in names):
        raise TokenizerError(f"continue_final_message: the chat template doesn't use {name!r}")
    if isinstance(value, str):
        return message | dict.fromkeys(names, traced.joined([value, _END_MARK])), value
    parts = list(value) if isinstance(value, list) else []
    for index in reversed(range(len(parts))):
        match parts[index]:
            case {"text": str(text)} as part:
                parts[index] = dict(part) | {"text": traced.joined([text, _END_MARK])}
                return message | {name: parts}, text
    raise TokenizerError(f"continue_final_message: the last message has no text in {name!r}")


def _until_mark(text: str, continued_text: str) -> str:
    end = text.rfind(_END_MARK.strip())
    if end < 0 or continued_text.strip() not in text:
        raise TemplateRefusedError(
            "continue_final_message: the chat template leaves out or changes the last message"
        )
    return text[: end if text.startswith(_END_MARK, end) else len(text[:end].rstrip())]
