"""Bringing a history, as an app keeps it, into the form that a template takes.

What the template takes already stays as it is. For Gemma 2, which has no system role and whose
roles must alternate:

    developer "Be brief."   human [text "Hi"]   human "Hello?"   ai "Hi!"
    user "Be brief.\\n\\nHi\\n\\nHello?"   assistant "Hi!"

Texts are joined with `traced.joined`, so that no character of the caller's becomes the template's.
"""

from typing import Any

from pytok_port.chat import traced
from pytok_port.chat.history import shapes
from pytok_port.chat.history.habits import Habits
from pytok_port.chat.request import Message

_NO_ARGUMENTS = ("", "null")


def adapted(messages: list[Message], habits: Habits) -> list[Message]:
    """A copy of the history for the template. Its reasoning fields are left as they are."""
    if not habits.renders_at_all():
        return messages
    # Most messages are a usual role and a string, and need no further look.
    plain = [role for role in ("user", "assistant") if not habits.wants_parts(role)]
    reshaped = [
        message
        if message.get("role") in plain
        and type(message.get("content")) is str
        and "tool_calls" not in message
        else _reshaped(message, habits, is_first=index == 0)
        for index, message in enumerate(messages)
    ]
    if any("tool_calls" in message for message in reshaped):
        reshaped = [each for message in reshaped for each in _with_text_apart(message, habits)]
    return _with_repeated_roles_joined(_with_instructions_placed(reshaped, habits), habits)


def _reshaped(message: Message, habits: Habits, *, is_first: bool) -> Message:
    role = message.get("role")
    if not isinstance(role, str):
        return message
    role = _role_for(role, habits, is_first=is_first)
    message = message | {"role": role}
    if message.get("tool_calls") == []:
        del message["tool_calls"]
    # A template treats all roles that it doesn't name alike, so one probe serves for them all.
    probed = role if role in habits.prober.template.roles else "user"
    content = _content_for(message.get("content", ""), probed, habits)
    if shapes.calls_of(message):
        return _with_calls(message, content, habits)
    return message | {"content": content}


def _role_for(role: str, habits: Habits, *, is_first: bool) -> str:
    usual = shapes.usual_role(role)
    if usual is None or usual == role or habits.knows_role(role, is_first=is_first):
        return role
    # Keep a name such as "function" if the template doesn't know "tool" either.
    return role if usual == "tool" and not habits.knows_role(usual, is_first=False) else usual


def _content_for(content: Any, role: str, habits: Habits) -> Any:
    is_result = role in shapes.RESULT_ROLES
    if shapes.are_parts(content, is_result=is_result):
        return _parts_for(content, role, habits)
    if not isinstance(content, str):
        # An object of another role is in some template's own format.
        if habits.takes_data(role, content) if is_result else isinstance(content, dict):
            return content
        content = shapes.json_text(content)
    return [shapes.text_part(content)] if habits.wants_parts(role) else content


def _parts_for(parts: list[Any], role: str, habits: Habits) -> Any:
    texts = [text for text in map(shapes.text_of, parts) if text is not None]
    several = len(texts) > 1
    if parts and habits.takes_parts(role, "text", several=several):
        return [_part_for(part, role, habits) for part in parts]
    text = _joined(texts, "\n")
    others = [part for part in parts if shapes.text_of(part) is None]
    if habits.wants_parts(role) or (others and habits.takes_parts(role, "text", several=False)):
        return [shapes.text_part(text), *others]
    # The other content parts are left out, and `losses.py` reports that.
    return text


def _part_for(part: Any, role: str, habits: Habits) -> Any:
    text = shapes.text_of(part)
    if text is None:
        return part
    if isinstance(part, str):
        return shapes.text_part(text)
    is_taken = habits.takes_parts(role, part.get("type"), several=False)
    return part if is_taken else part | {"type": "text"}


def _with_calls(message: Message, content: Any, habits: Habits) -> Message:
    form = habits.call_form(given_as_empty="content" in message)
    calls = [_call_for(call, as_text=form.arguments_as_text) for call in message["tool_calls"]]
    message = message | {"tool_calls": calls}
    if isinstance(content, list):
        is_empty = not any(shapes.text_of(part) != "" for part in content)
    else:
        # Some templates render calls only if the content is None, so whitespace counts as no text
        # there.
        is_none = form.no_text == {"content": None}
        is_empty = isinstance(content, str) and not (content.strip() if is_none else content)
    if not is_empty:
        return message | {"content": content}
    return {key: value for key, value in message.items() if key != "content"} | form.no_text


def _with_text_apart(message: Message, habits: Habits) -> list[Message]:
    """Split a message with reasoning, text and calls in two, if the template refuses all three."""
    has_reasoning = any(message.get(name) for name in shapes.REASONING_FIELDS)
    if not (has_reasoning and message.get("content") and shapes.calls_of(message)):
        return [message]
    if not habits.refuses_text_with_reasoned_call():
        return [message]
    text = {"role": message.get("role"), "content": message["content"]}
    return [text, _with_calls(message, "", habits)]


def _call_for(call: Any, *, as_text: bool) -> Any:
    if not isinstance(call, dict):
        return call
    function = shapes.function_of(call)
    given = arguments = function.get("arguments")
    if arguments is None or (isinstance(arguments, str) and arguments.strip() in _NO_ARGUMENTS):
        arguments = {}
    if as_text and not isinstance(arguments, str):
        arguments = shapes.json_text(arguments)
    return call if arguments is given else shapes.with_function(call, arguments=arguments)


def _with_instructions_placed(messages: list[Message], habits: Habits) -> list[Message]:
    """Move each system message that the template doesn't take where it stands.

    It is merged into the system message before it, or else into a user's message.
    """
    placed: list[Message] = []
    # The instructions that wait for a user's message.
    waiting: list[Message] = []
    for message in messages:
        role = message.get("role")
        if role in shapes.INSTRUCTING:
            if waiting or not _place(message, placed, habits):
                waiting.append(message)
            continue
        # Nothing may come between a call and its results.
        if waiting and role not in shapes.RESULT_ROLES:
            if role == "user":
                message = _merged([*waiting, message], "user", habits)  # noqa: PLW2901
            else:
                _append_as_user(waiting, placed, habits)
            waiting = []
        placed.append(message)
    if waiting:
        _append_as_user(waiting, placed, habits)
    return placed


def _place(instruction: Message, placed: list[Message], habits: Habits) -> bool:
    """Add a system message to those `placed`, if the template takes one there."""
    role = instruction["role"]
    opened = bool(placed) and placed[0].get("role") in shapes.INSTRUCTING
    if placed and all(each.get("role") in shapes.INSTRUCTING for each in placed):
        last_role = placed[-1]["role"]
        if not habits.takes_in_a_row(last_role, role):
            instruction = _merged([placed.pop(), instruction], last_role, habits)
    elif not habits.takes_instruction(role, is_first=not placed, after_another=opened):
        return False
    placed.append(instruction)
    return True


def _append_as_user(instructions: list[Message], placed: list[Message], habits: Habits) -> None:
    before = [placed.pop()] if placed and placed[-1].get("role") == "user" else []
    placed.append(_merged([*before, *instructions], "user", habits))


def _with_repeated_roles_joined(messages: list[Message], habits: Habits) -> list[Message]:
    """Messages of one role in a row become one, if the template wants roles to alternate."""
    groups: list[list[Message]] = []
    last_role = None
    for message in messages:
        role = message.get("role")
        if (
            role == last_role
            and role in ("user", "assistant")
            and "tool_calls" not in message.keys() | groups[-1][-1].keys()
            and not habits.takes_in_a_row(role, role)
        ):
            groups[-1].append(message)
        else:
            groups.append([message])
        last_role = role
    return [
        group[0] if len(group) == 1 else _merged(group, group[0]["role"], habits)
        for group in groups
    ]


def _merged(messages: list[Message], role: str, habits: Habits) -> Message:
    """One message with the fields of these, and their texts with a blank line between."""
    parts: list[Any] = []
    # The texts since the last content part that is not text, one for each message.
    texts: list[str] = []
    for message in messages:
        content = message["content"]
        if not isinstance(content, list):
            content = [content if isinstance(content, str) else shapes.json_text(content)]
        own: list[str] = []
        for part in content:
            if (text := shapes.text_of(part)) is not None:
                own.append(text)
            else:
                parts += [*_one_part([*texts, _joined(own, "\n")]), part]
                texts, own = [], []
        texts.append(_joined(own, "\n"))
    parts += _one_part(texts)
    only_text = parts[0]["text"] if len(parts) == 1 and shapes.text_of(parts[0]) else None
    fields = {key: value for message in messages for key, value in message.items()}
    return fields | {"role": role, "content": _content_for(only_text or parts, role, habits)}


def _one_part(texts: list[str]) -> list[Message]:
    text = _joined([text for text in texts if text], "\n\n")
    return [shapes.text_part(text)] if text else []


def _joined(texts: list[str], separator: str) -> str:
    if len(texts) == 1:
        return texts[0]
    return traced.joined([piece for text in texts for piece in (separator, text)][1:])
