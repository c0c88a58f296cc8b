"""OpenAI's published estimate of a chat's tokens, as it publishes no template for hosted models.

The numbers are those of "How to count tokens with tiktoken" in OpenAI's cookbook. Its rule covers a
tool's own parameters, and is carried on here to the schemas nested in them.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from pytok_port.chat.history import shapes, visible
from pytok_port.chat.loss import Loss
from pytok_port.chat.request import Message, Request
from pytok_port.engine import Engine
from pytok_port.engine.guarded import SpecialTokens
from pytok_port.errors import SpecialTokenError
from pytok_port.formats.tiktoken.encodings import ENCODINGS

# A text to count, or a number of tokens.
_Cost = str | int

_PER_MESSAGE, _PER_NAME, _PER_CALL, _FOR_REPLY = 3, 1, 3, 3
_PER_TOOL = {"cl100k_base": 10, "o200k_base": 7}
_FOR_TOOLS, _FOR_PROPERTIES, _PER_PROPERTY, _FOR_ENUM, _PER_CHOICE = 12, 3, 3, -3, 3
# The keywords whose values are schemas or lists of them, and those that have schemas by name.
_NESTING = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_NAMING = ("properties", "$defs", "definitions")


def encoding_of(engine: Engine) -> str | None:
    """Which of the encodings of OpenAI's chat models this is, however it was loaded."""
    added = engine.pipeline.added_tokens.by_content
    # gpt-oss has o200k_base's tokens too, but it has a template of its own.
    if "<|channel|>" in added:
        return None
    ids = {content: token.id for content, token in added.items()}
    return next((n for n in _PER_TOOL if ENCODINGS[n].special_tokens.items() <= ids.items()), None)


class Estimate:
    """Stands in for `Templated` when counting and fitting."""

    digest = b"estimate"

    def __init__(self, engine: Engine, encoding: str, request: Request) -> None:
        self._engine = engine
        self._request = request
        self._tools = list(_of_tools(request.tools or [], _PER_TOOL[encoding]))
        self.losses: list[Loss] = []

    def count(self) -> int:
        request, total = self._request, self._fixed(self._request.special_tokens)
        for index, message in zip(request.indices, request.messages, strict=True):
            try:
                total += self._sum(_of_message(message), request.special_tokens)
            except SpecialTokenError as error:
                raise error.within(f"the message at index {index}", index=index) from None
            if not all(map(shapes.is_image, visible.of_message(message).media)):
                self.losses.append(Loss("part", index, cause="count"))
        return total

    def trial_count(self, messages: list[Message]) -> int:
        mode: SpecialTokens = "match" if self._request.special_tokens == "match" else "text"
        return self._fixed(mode) + sum(self._sum(_of_message(each), mode) for each in messages)

    def without_reasoning(self, text: str) -> str:
        """The text as it is, since no template drops its reasoning."""
        return text

    def _fixed(self, special_tokens: SpecialTokens) -> int:
        """The tokens that don't depend on the messages: tools, documents and the reply's header."""
        documents = self._request.documents
        sources: dict[str, Iterable[_Cost]] = {
            "tools": self._tools,
            "documents": [visible.compact(documents)] if documents else [],
        }
        total = _FOR_REPLY
        for name, costs in sources.items():
            try:
                total += self._sum(costs, special_tokens)
            except SpecialTokenError as error:
                raise error.within(f"the {name}", source=name) from None
        return total

    def _sum(self, costs: Iterable[_Cost], special_tokens: SpecialTokens) -> int:
        count = self._engine.guarding(special_tokens).encoder.count
        return sum(c if isinstance(c, int) else count(c.encode()) for c in costs)


def _of_message(message: Message) -> Iterator[_Cost]:
    seen = visible.of_message(message)
    yield _PER_MESSAGE + _PER_NAME * ("name" in message) + _PER_CALL * len(shapes.calls_of(message))
    yield from (*seen.texts, *seen.reasoning)
    yield from (str(message[key]) for key in ("role", "tool_call_id") if key in message)


def _of_tools(tools: list[Message], per_tool: int) -> Iterator[_Cost]:
    for tool in tools:
        function = shapes.function_of(tool)
        yield per_tool
        if "name" in function:
            yield f"{function['name']}:{_description(function)}"
            yield from _of_schema(function.get("parameters", function.get("input_schema")))
        else:
            yield visible.compact(tool)
    yield _FOR_TOOLS if tools else 0


def _of_schema(schema: Any) -> Iterator[_Cost]:
    """The cost of what a schema holds, beyond its own name, type and description."""
    if not isinstance(schema, dict):
        return
    if isinstance(choices := schema.get("enum"), list):
        yield _FOR_ENUM + _PER_CHOICE * len(choices)
        yield from map(_text, choices)
    yield from (_text(schema[key]) for key in ("const", "default", "$ref") if key in schema)
    for named in (schema.get(key) for key in _NAMING):
        if named and isinstance(named, dict):
            yield _FOR_PROPERTIES
            for name, inner in named.items():
                yield _PER_PROPERTY
                yield f"{name}:{_summary(inner)}"
                yield from _of_schema(inner)
    for nested in (schema.get(key) for key in _NESTING):
        for inner in nested if isinstance(nested, list) else [nested]:
            if isinstance(inner, dict):
                yield _summary(inner)
                yield from _of_schema(inner)


def _summary(schema: object) -> str:
    fields = schema if isinstance(schema, dict) else {}
    return f"{_text(fields.get('type', ''))}:{_description(fields)}"


def _description(schema: Message) -> str:
    return _text(schema.get("description") or "").removesuffix(".")


def _text(value: object) -> str:
    return value if isinstance(value, str) else visible.compact(value)
