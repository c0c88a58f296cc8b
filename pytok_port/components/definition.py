"""Reading a component's definition, with errors that give the path of the bad field."""

import reprlib
from collections.abc import Callable, Collection, Mapping
from typing import Any, NoReturn, TypeVar

from pytok_port.errors import TokenizerError
from pytok_port.patterns.pattern import Pattern, from_literal, from_regex
from pytok_port.text.utf8 import to_utf8

Definition = dict[str, Any]
T = TypeVar("T")

U32_MAX = 2**32 - 1
_REQUIRED: Any = object()
_KIND_NAMES: dict[type, str] = {
    bool: "true or false",
    int: "an integer",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "an object",
}


def refuse(path: str, expected: str, value: object) -> NoReturn:
    raise TokenizerError(f"{path}: expected {expected}, got {reprlib.repr(value)}", field=path)


def checked(value: object, kind: type[T], path: str) -> T:
    """Return `value` if it is a JSON value of this kind. Integers must fit 32 unsigned bits."""
    if kind is float and type(value) is int and abs(value) <= U32_MAX:
        value = float(value)
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        refuse(path, _KIND_NAMES[kind], value)
    if isinstance(value, int) and not 0 <= value <= U32_MAX:
        refuse(path, f"an integer from 0 to {U32_MAX}", value)
    if isinstance(value, str):
        at_path(path, to_utf8, value)
    return value


def at_path(path: str, function: Callable[..., T], *arguments: object) -> T:
    """Call `function`, and start the message of its error, if any, with `path`."""
    try:
        return function(*arguments)
    except TokenizerError as error:
        raise error._reworded(f"{path}: {error}", field=error.details.get("field", path)) from None


class Fields:
    """One JSON object. `definition` collects what was read from it, defaults filled in."""

    def __init__(self, data: object, path: str) -> None:
        self.data: Definition = checked(data, dict, path)
        self.path = path
        self.definition: Definition = {}

    def get(self, name: str, kind: type[T], default: T = _REQUIRED) -> T:
        value = self.data.get(name)
        if value is None and default is _REQUIRED:
            raise TokenizerError(f"{self.path}.{name}: missing", field=f"{self.path}.{name}")
        result = default if value is None else checked(value, kind, f"{self.path}.{name}")
        self.definition[name] = result
        return result

    def optional(self, name: str, kind: type[T]) -> T | None:
        self.definition[name] = None
        return None if self.data.get(name) is None else self.get(name, kind)

    def char(self, name: str, default: str = _REQUIRED) -> str:
        value = self.get(name, str, default)
        if len(value) != 1:
            self.refuse(name, "one character")
        return value

    def choice(self, name: str, choices: Collection[str], default: str = _REQUIRED) -> str:
        value = self.get(name, str, default)
        if value not in choices:
            self.refuse(name, f"one of {', '.join(choices)}")
        return value

    def each(self, name: str, read: Callable[[Any, str], T]) -> list[T]:
        items = self.get(name, list)
        return [read(item, f"{self.path}.{name}[{index}]") for index, item in enumerate(items)]

    def refuse(self, name: str, expected: str) -> NoReturn:
        refuse(f"{self.path}.{name}", expected, self.data.get(name))

    def kind(self, kinds: Collection[str], telltales: Mapping[str, str]) -> str:
        """The `type` field. Old files lack it, so `telltales` gives a type for a field's name."""
        guesses = (kind for field, kind in telltales.items() if field in self.data)
        return self.choice("type", kinds, next(guesses, _REQUIRED))


class Component:
    """What a field of tokenizer.json builds. Its `definition` loads in the reference."""

    def __init__(self, fields: Fields) -> None:
        self.definition = fields.definition


C = TypeVar("C", bound=Component)


def read_children(fields: Fields, name: str, read: Callable[[Any, str], C]) -> list[C]:
    children = fields.each(name, read)
    fields.definition[name] = [child.definition for child in children]
    return children


def read_pattern(fields: Fields) -> Pattern:
    """The `pattern` field of a Split or a Replace."""
    match fields.get("pattern", dict):
        case {"String": str()}:
            inner = Fields(fields.data["pattern"], f"{fields.path}.pattern")
            return from_literal(inner.get("String", str))
        case {"Regex": str(source)}:
            return at_path(f"{fields.path}.pattern.Regex", from_regex, source)
    fields.refuse("pattern", '{"String": text} or {"Regex": text}')
