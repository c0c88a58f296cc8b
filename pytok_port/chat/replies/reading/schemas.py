"""What a tool's JSON schema says about the type of an argument, for syntaxes that don't say it."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

_TYPES = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


def type_of(value: object) -> str:
    return _TYPES[type(value)]


class Schema:
    """The alternatives that a value may match. A schema that is absent or malformed has none."""

    def __init__(self, nodes: Iterable[object], root: object) -> None:
        self._root = root
        self._choices: list[dict[str, Any]] = []
        pending, seen = list(nodes), set()
        while pending:
            if isinstance(node := pending.pop(), dict) and id(node) not in seen:
                seen.add(id(node))
                self._choices.append(node)
                pending.append(self._referred_to(node.get("$ref")))
                pending += (n for key in ("anyOf", "oneOf", "allOf") for n in _list(node.get(key)))
        self.types = {kind for choice in self._choices for kind in _types(choice)}

    def _referred_to(self, reference: object) -> object:
        if not isinstance(reference, str) or not reference.startswith("#"):
            return None
        return reduce(_member, reference.split("/")[1:], self._root)

    def of_member(self, key: str) -> "Schema":
        named = [_member(choice.get("properties"), key) for choice in self._choices]
        others = (choice.get("additionalProperties") for choice in self._choices)
        return Schema(named if any(named) else others, self._root)

    def of_item(self) -> "Schema":
        return Schema((choice.get("items") for choice in self._choices), self._root)


def _types(node: dict[str, Any]) -> Iterator[str]:
    named = node.get("type")
    for name in [named] if isinstance(named, str) else _list(named):
        # Gemini's schemas have their types in capitals.
        yield "number" if (kind := str(name).lower()) == "integer" else kind
    yield from map(type_of, _list(node.get("enum")))
    if "const" in node:
        yield type_of(node["const"])
    if node.get("nullable") is True:
        yield "null"


def _member(value: object, key: str) -> object:
    return value.get(key) if isinstance(value, dict) else None


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
