"""From a chat to its prompt, as transformers' `apply_chat_template` makes it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from operator import is_
from typing import Any

from pytok_port.chat import traced
from pytok_port.chat.control import Control
from pytok_port.chat.history import adapting, shapes
from pytok_port.chat.history.habits import habits_of
from pytok_port.chat.request import Message, Request
from pytok_port.chat.template import Rendering
from pytok_port.errors import TemplateError, TemplateRefusedError, TokenizerError

# This is appended to a continued message, and the prompt is cut off where it appears. Its last
# space shows whether the template trims the message.
_END_MARK = "PYTOK_CONTINUES_HERE "


def render(
    control: Control, request: Request, tokens: Mapping[str, str], *, masked: bool = False
) -> Rendering:
    """`tokens` has the token of each token role in the model's config."""
    given = request.messages
    if request.adapt:
        habits = habits_of(control.template, tokens, request.variables, control.engine.limits)
        given = adapting.adapted(given, habits)
        if request.documents == [] or request.tools == []:
            tools = request.tools if habits.needs_tools() else request.tools or None
            request = replace(request, tools=tools, documents=request.documents or None)
    messages = parsed = [with_reasoning(_trusting(control, message)) for message in given]
    if any("tool_calls" in message for message in messages):
        arguments_as_text = (
            request.adapt and habits.call_form(given_as_empty=True).arguments_as_text
        )
        parsed = messages if arguments_as_text else list(map(_with_parsed_arguments, messages))
    try:
        return _render(control, request, parsed, tokens, masked=masked)
    except TemplateRefusedError:
        # Some templates want a tool call's arguments as the JSON text that they came as.
        if any(one is not other for one, other in zip(parsed, messages, strict=True)):
            with suppress(TemplateRefusedError):
                return _render(control, request, messages, tokens, masked=masked)
        raise


def _render(
    control: Control,
    request: Request,
    messages: list[Message],
    tokens: Mapping[str, str],
    *,
    masked: bool,
) -> Rendering:
    continued_text = ""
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
    limits = control.engine.limits
    rendering = control.template.render(variables, limits, request.size, masked=masked)
    if request.continued:
        rendering.text = _until_mark(rendering.text, continued_text, adapt=request.adapt)
    return rendering


def _trusting(control: Control, message: Message) -> Message:
    """The message with its role, and an assistant's reasoning tags, marked as the template's own.

    Nothing else of a message may become part of a control token.
    """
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


def with_reasoning(message: Message) -> Message:
    """The message with its reasoning under both names that templates read."""
    for name in shapes.REASONING_FIELDS:
        if name in message:
            return {"thinking": message[name]} | message | {"reasoning_content": message[name]}
    return message


def _with_parsed_arguments(message: Message) -> Message:
    """The message with its calls' arguments parsed from JSON text, or itself if none are text."""
    calls = shapes.calls_of(message)
    parsed = list(map(_parsed_call, calls))
    return message if all(map(is_, parsed, calls)) else message | {"tool_calls": parsed}


def _parsed_call(call: Any) -> Any:
    given = shapes.function_of(call).get("arguments") if isinstance(call, dict) else None
    arguments = shapes.parsed_arguments(given)
    return call if arguments is given else shapes.with_function(call, arguments=arguments)


def _marked(message: Message, name: str, source: str) -> tuple[Message, str]:
    """The message with the mark after the text of its field `name`, and that text."""
    value = message.get(name)
    names = (
        [n for n in shapes.REASONING_FIELDS if message.get(n) == value]
        if name in shapes.REASONING_FIELDS
        else [name]
    )
    if value is not None and not any(each in source for each in names):
        raise TemplateError(f"continue_final_message: the chat template doesn't use {name!r}")
    if isinstance(value, str):
        return message | dict.fromkeys(names, traced.joined([value, _END_MARK])), value
    parts = list(value) if isinstance(value, list) else []
    for index in reversed(range(len(parts))):
        match parts[index]:
            case {"text": str(text)} as part:
                parts[index] = dict(part) | {"text": traced.joined([text, _END_MARK])}
                return message | {name: parts}, text
    raise TokenizerError(f"continue_final_message: the last message has no text in {name!r}")


def _until_mark(text: str, continued_text: str, *, adapt: bool) -> str:
    end = text.rfind(_END_MARK.strip())
    if end < 0 or continued_text.strip() not in text:
        raise TemplateRefusedError(
            "continue_final_message: the chat template leaves out or changes the last message"
        )
    is_trimmed = not text.startswith(_END_MARK, end)
    # Before a blank message, all the whitespace is the header's. transformers strips that too.
    if is_trimmed and (continued_text.strip() or not adapt):
        end = len(text[:end].rstrip())
    return text[:end]
