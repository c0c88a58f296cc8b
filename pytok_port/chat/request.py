"""What a caller says about a chat, checked and made into plain JSON values."""

import dataclasses
import json
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from typing import Any, Literal, TypedDict

from msgpack import ExtType

from pytok_port.chat.budget import LONGEST_INTEGER_BITS
from pytok_port.components.definition import at_path, checked, refuse
from pytok_port.engine.guarded import SpecialTokens
from pytok_port.errors import LimitError, TokenizerError
from pytok_port.limits import Limits, check_limit
from pytok_port.text.utf8 import to_str, to_utf8

Message = dict[str, Any]
OnLoss = Literal["warn", "error", "ignore"]

_RESERVED_VARIABLES = ("messages", "tools", "documents", "add_generation_prompt")
# Each value counts this much on top of its text, for what a template writes around it.
_VALUE_SIZE = 16
# On the wire, an integer of over 64 bits is this msgpack extension: big-endian and signed.
LONG_INTEGER = 1
# `dict` comes first, as asking whether something is a `Mapping` is slow.
_OBJECTS = (dict, Mapping)


class ChatOptions(TypedDict, total=False):
    """The options of the methods of `Chat`, which docs/chat.md describes."""

    add_generation_prompt: bool
    continue_final_message: bool | str
    tools: Sequence[Mapping[str, Any]] | str | None
    documents: Sequence[Mapping[str, Any]] | None
    template: str | None
    jinja: str | None
    variables: Mapping[str, Any] | None
    now: datetime | str | None
    special_tokens: SpecialTokens
    adapt: bool
    on_loss: OnLoss
    image_tokens: int | None


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    # Each message's place in the caller's list.
    indices: Sequence[int]
    tools: list[Message] | None
    documents: list[Message] | None
    variables: dict[str, Any]
    add_generation_prompt: bool
    # The field of the last message to continue, if any.
    continued: str | None
    template: str | None
    jinja: str | None
    now: datetime
    special_tokens: SpecialTokens
    adapt: bool
    on_loss: OnLoss
    image_tokens: int | None
    # Roughly the bytes of all the caller's values.
    size: int


class _Reader:
    """Copies a value, so that a template sees no object of the caller's, and adds up its size."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.size = 0

    def read(self, value: object, path: str) -> Any:
        result = at_path(path, self._plain, value, 1)
        check_limit(self._limits, "max_text_bytes", self.size, "the chat's size in bytes")
        return result

    def objects(
        self, value: object, path: str, indices: Sequence[int] | None = None
    ) -> list[Message]:
        if not isinstance(value, list | tuple):
            refuse(path, "a list", value)
        items = []
        try:
            for item in value:
                if type(plain := self._plain(item, 1)) is not dict:
                    raise TokenizerError(f"expected an object, got {reprlib.repr(plain)}")
                items.append(plain)
        except TokenizerError as error:
            index = indices[len(items)] if indices else len(items)
            raise error._reworded(f"{path}[{index}]: {error}", index=index) from None
        check_limit(self._limits, "max_text_bytes", self.size, "the chat's size in bytes")
        return items

    def _plain(self, value: Any, depth: int) -> Any:
        self.size += _VALUE_SIZE
        if isinstance(value, bytes):
            self.size += len(value)
            return to_str(value)
        if isinstance(value, str):
            self.size += len(value) if value.isascii() else len(to_utf8(value))
            return str.__str__(value)
        if value is None or type(value) in (bool, float):
            return value
        if type(value) is ExtType and value.code == LONG_INTEGER:
            value = int.from_bytes(value.data, signed=True)
        if type(value) is int:
            if value.bit_length() > LONGEST_INTEGER_BITS:
                raise LimitError(f"an integer has over {LONGEST_INTEGER_BITS} bits")
            return value
        if depth > self._limits.max_json_depth or self.size > self._limits.max_text_bytes:
            check_limit(self._limits, "max_json_depth", depth, "the nesting")
            check_limit(self._limits, "max_text_bytes", self.size, "the chat's size in bytes")
        if isinstance(value, _OBJECTS):
            return self._object(value, depth)
        if isinstance(value, list | tuple):
            return [self._plain(item, depth + 1) for item in value]
        return self._plain(simpler(value), depth + 1)

    def _object(self, value: Mapping[Any, Any], depth: int) -> dict[Any, Any]:
        """Most keys and values are short ASCII strings, which need no call of their own."""
        result = {}
        for key, item in value.items():
            if type(key) is str and type(item) is str and key.isascii() and item.isascii():
                self.size += 2 * _VALUE_SIZE + len(key) + len(item)
                result[key] = item
            else:
                plain_key = self._plain(key, depth)
                if isinstance(plain_key, list | dict):
                    refuse("a key", "a string or a number", key)
                result[plain_key] = self._plain(item, depth + 1)
        return result


def simpler(value: Any) -> object:
    """A value that is closer to JSON, in place of an enum, a dataclass or any other object."""
    if isinstance(value, Enum):
        return value.value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # The messages of OpenAI's client are pydantic models.
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if callable(value):
        raise TokenizerError("expected JSON values, got a function; give a tool as its JSON schema")
    # An image or the like. Templates ask only whether it is there.
    return f"<{type(value).__name__}>"


def read_request(
    messages: object,
    options: Mapping[str, Any],
    limits: Limits,
    indices: Sequence[int] | None = None,
) -> Request:
    """`indices` has the messages' places in the caller's list, if they are only some of it."""
    if unknown := options.keys() - ChatOptions.__annotations__.keys():
        names = ", ".join(ChatOptions.__annotations__)
        raise TokenizerError(f"unknown option {min(unknown)!r}: expected one of {names}")
    reader = _Reader(limits)

    def option(name: str, kind: type, default: object = None) -> Any:
        value = options.get(name)
        return default if value is None else checked(value, kind, name)

    def objects(name: str, value: object) -> list[Message] | None:
        return None if value is None else reader.objects(value, name)

    # Templates go by whether a field is there, and OpenAI's API writes the absent ones as null.
    read = reader.objects(messages, "messages", indices)
    present = [{key: value for key, value in each.items() if value is not None} for each in read]
    variables = checked(reader.read(options.get("variables") or {}, "variables"), dict, "variables")
    if reserved := [name for name in _RESERVED_VARIABLES if name in variables]:
        raise TokenizerError(f"variables: {reserved[0]} is an option or argument of its own")
    request = Request(
        messages=present,
        indices=indices or range(len(present)),
        tools=objects("tools", _parsed_tools(options.get("tools"))),
        documents=objects("documents", options.get("documents")),
        variables=variables,
        add_generation_prompt=option("add_generation_prompt", bool, default=False),
        continued=_continued(options.get("continue_final_message")),
        template=option("template", str),
        jinja=option("jinja", str),
        now=_time(options.get("now")),
        special_tokens=options.get("special_tokens", "text"),
        adapt=option("adapt", bool, default=True),
        on_loss=options.get("on_loss", "warn"),
        image_tokens=option("image_tokens", int),
        size=reader.size,
    )
    if request.special_tokens not in ("match", "text", "error"):
        refuse("special_tokens", '"match", "text" or "error"', request.special_tokens)
    if request.on_loss not in ("warn", "error", "ignore"):
        refuse("on_loss", '"warn", "error" or "ignore"', request.on_loss)
    if request.continued and request.add_generation_prompt:
        raise TokenizerError("give continue_final_message or add_generation_prompt, not both")
    if request.template is not None and request.jinja is not None:
        raise TokenizerError(
            "give template, which is a name, or jinja, which is a source, not both"
        )
    return request


def _parsed_tools(tools: object) -> object:
    if not isinstance(tools, str | bytes):
        return tools
    try:
        return json.loads(tools)
    except (ValueError, RecursionError) as error:
        raise TokenizerError(f"tools: not valid JSON: {error}") from None


def _continued(value: object) -> str | None:
    if not isinstance(value, bool | str | None):
        refuse("continue_final_message", "true, false or the name of a field", value)
    return "content" if value is True else value or None


def _time(value: object) -> datetime:
    if value is None:
        return datetime.now()
    if isinstance(value, datetime):
        return value
    try:
        return datetime.fromisoformat(to_str(value) if isinstance(value, bytes) else str(value))
    except ValueError:
        refuse("now", "a date and time", value)
