"""The texts of a message that may be shortened, and the edits that put a shorter text there.

A *slot* is the place of one such text. An *edit* is a path inside the message with its new text, or
with None to remove a part. Clients apply the edits to their own messages, in order.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from pytok_port.chat.history import shapes
from pytok_port.chat.history.shapes import Path
from pytok_port.chat.request import Message

Edit = tuple[Path, str | None]


@dataclass(frozen=True)
class Slot:
    # The message's position among those that are being fitted.
    position: int
    path: Path
    text: str = field(compare=False)
    # The other text parts of the same content, whose texts are joined into `text`.
    joined: tuple[Path, ...] = ()
    # If the value at `path` is JSON text: its parsed value, and the path of `text` in that.
    inside: tuple[Any, Path] | None = field(default=None, compare=False)
    # Whether that JSON text is all ASCII, which its edit then is too.
    is_escaped: bool = False

    def edits(self, text: str) -> list[Edit]:
        if self.inside:
            # A lone surrogate, which JSON text may have as an escape, stays an escape.
            value = shapes.with_value(*self.inside, text)
            dumped = json.dumps(value, ensure_ascii=self.is_escaped)
            text = dumped.encode(errors="backslashreplace").decode()
        return [(self.path, text), *((path, None) for path in reversed(self.joined))]


def of_results(position: int, message: Message) -> list[Slot]:
    if shapes.is_result_item(message):
        return _of_content(position, ("output",), message.get("output"), is_result=True)
    content = message.get("content")
    if shapes.usual_role(message.get("role")) == "tool":
        return _of_content(position, ("content",), content, is_result=True)
    return [
        slot
        for at, part in enumerate(content if isinstance(content, list) else [])
        if shapes.type_of(part) == "tool_result"
        for slot in _of_content(
            position, ("content", at, "content"), part.get("content"), is_result=True
        )
    ]


def of_speech(position: int, message: Message) -> list[Slot]:
    """The reasoning and the text of the user's or the assistant's message."""
    if shapes.is_instruction(message) or of_results(position, message):
        return []
    names = [name for name in shapes.REASONING_FIELDS if isinstance(message.get(name), str)]
    reasoning = [Slot(position, (name,), message[name]) for name in names]
    return reasoning + _of_content(position, ("content",), message.get("content"), is_result=False)


def of_arguments(position: int, message: Message) -> list[Slot]:
    """The longest string in each call's arguments. Shortening only that keeps the JSON valid."""
    places: list[tuple[Path, Any]] = []
    if shapes.is_call_item(message):
        places.append((("arguments",), message.get("arguments")))
    for at, call in enumerate(shapes.calls_of(message)):
        if isinstance(call, dict):
            function = shapes.function_of(call)
            inner = () if function is call else ("function",)
            places.append((("tool_calls", at, *inner, "arguments"), function.get("arguments")))
    slots = []
    for path, given in places:
        arguments = shapes.parsed_arguments(given)
        if isinstance(arguments, dict) and (longest := shapes.longest_string(arguments)):
            inner, text = longest[0], longest[1].encode(errors="replace").decode()
            if arguments is given:
                slots.append(Slot(position, (*path, *inner), text))
            else:
                inside = arguments, inner
                slots.append(Slot(position, path, text, inside=inside, is_escaped=given.isascii()))
    return slots


def _of_content(position: int, path: Path, content: Any, *, is_result: bool) -> list[Slot]:
    if isinstance(content, str):
        return [Slot(position, path, content)]
    if not shapes.are_parts(content, is_result=is_result):
        is_data = is_result and isinstance(content, dict | list)
        return [Slot(position, path, shapes.json_text(content))] if is_data else []
    texts = {at: text for at, text in enumerate(map(shapes.text_of, content)) if text is not None}
    if not texts:
        return []
    first, *others = texts
    inner = () if isinstance(content[first], str) else ("text",)
    joined = tuple((*path, at) for at in others)
    return [Slot(position, (*path, first, *inner), "\n".join(texts.values()), joined)]
