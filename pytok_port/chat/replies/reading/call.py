"""Reading one tool call, from after its opener to the end of its closer."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

from pytok_port.chat.replies.reading import literals
from pytok_port.chat.replies.reading.cursor import Cursor, IncompleteError, MismatchError
from pytok_port.chat.replies.reading.schemas import Schema
from pytok_port.chat.replies.reading.symbols import Symbols
from pytok_port.chat.replies.reading.tagged import Tagged
from pytok_port.chat.replies.syntax import ID, NAME, Calls, Marker, ObjectForm, Path, TaggedForm

# Models that were trained with one of these keys also write the others.
_NAME_KEYS, _ARGUMENTS_KEYS, _OTHER_KEYS = ("name",), ("arguments", "parameters"), ("type", "id")
_ID = re.compile(r"[\w.:-]{1,200}")
_USUAL_NAME = r"[\w./-]{1,200}"


class Call(NamedTuple):
    # The model's own id, if it gave one.
    id: str | None
    name: str
    arguments: dict[str, Any]


class Tools:
    """The tools that the model was given. `schemas` is None if the caller has not said which."""

    def __init__(self, schemas: Mapping[str, object] | None) -> None:
        self._schemas = schemas
        unusual = [name for name in schemas or () if not re.fullmatch(_USUAL_NAME, name)]
        self.unusual_names = sorted(unusual, key=len, reverse=True)

    def allow(self, name: str) -> bool:
        """Whether a call to this tool is valid, as any is if the tools are unknown."""
        return self._schemas is None or name in self._schemas

    def include(self, name: str | None) -> bool:
        """Whether the caller has named this tool."""
        return name in (self._schemas or ())

    def schema_of(self, name: str) -> Schema:
        root = (self._schemas or {}).get(name)
        return Schema([root], root)


class CallReader:
    """After a failure, `name` and `has_arguments` tell how much of a call there was."""

    def __init__(self, cursor: Cursor, calls: Calls, tools: Tools, symbols: Symbols) -> None:
        self._cursor, self._calls, self._tools, self._symbols = cursor, calls, tools, symbols
        self.name: str | None = None
        self.has_arguments = self.has_closer = False

    def read(self, *, is_certain: bool) -> Call:
        """Read a call's head and arguments.

        Unless the opener `is_certain`, a JSON object with a key that no call has is a mismatch.
        """
        cursor, form = self._cursor, self._calls.form
        if isinstance(form, ObjectForm):
            cursor.take(("[",))
            return self._object(form, is_certain=is_certain)
        call_id = self._head()
        name, self.has_arguments = self.name or "", True
        if isinstance(form, TaggedForm):
            # Give up on a doubtful call now. Its value would run on to the next closing tag, which
            # may belong to a real call.
            if not (is_certain or self._tools.allow(name)):
                raise MismatchError
            tagged = Tagged(self._calls, form, self._symbols)
            return Call(call_id, name, tagged.arguments(cursor, self._tools.schema_of(name)))
        return Call(call_id, name, literals.Literals(cursor, form, self._symbols).arguments())

    def close(self) -> bool:
        """Read the closer, and tell whether it was there.

        The arguments are whole, so the closer may be missing before another call or the end. Any
        other text might be more arguments, as after a brace too many.
        """
        cursor, calls = self._cursor, self._calls
        if not calls.after_last:
            return False
        try:
            if calls.closer and cursor.take(calls.closer):
                return True
            if calls.closer_start != calls.closer and cursor.sees([calls.closer_start]):
                return cursor.take(calls.closer_start) if calls.closer else True
            following = [calls.between, *((atom,) for atom in calls.after_last)]
            if isinstance(calls.form, ObjectForm):
                following += [("{",), (",", "{"), ("]",)]
            if cursor.sees([*following, *(opener.trigger for opener in calls.openers)]):
                return False
        except IncompleteError:
            if not cursor.is_final:
                raise
            cursor.at = len(cursor.text)
            return False
        raise MismatchError

    def _head(self) -> str | None:
        """Read the head by the first of its forms that matches. Set `name`, and give any id."""
        start = self._cursor.at
        for head in self._calls.heads:
            self._cursor.at = start
            with suppress(MismatchError):
                return self._read_head(head)
        raise MismatchError

    def _read_head(self, head: Marker) -> str | None:
        cursor, call_id = self._cursor, None
        for atom in head:
            if atom == NAME:
                # An unusual name, such as "files:read", is read only if a tool has it.
                names = (name for name in self._tools.unusual_names if cursor.take((name,)))
                self.name = next(names, None) or cursor.word(re.compile(_USUAL_NAME))
            elif atom == ID:
                call_id = cursor.word(_ID)
            else:
                cursor.expect((atom,))
        return call_id

    def _object(self, form: ObjectForm, *, is_certain: bool) -> Call:
        reader, call = literals.Literals(self._cursor, literals.JSON, self._symbols), {}
        names, arguments_keys = (*form.name[:1], *_NAME_KEYS), (*form.arguments, *_ARGUMENTS_KEYS)
        usual_keys = {*form.keys, *names, *arguments_keys, *_OTHER_KEYS}
        for key in reader.each_key():
            if not form.name:
                self.name = self.name or key
            elif not is_certain and key not in usual_keys:
                self.name = None
                raise MismatchError
            self.has_arguments |= key in arguments_keys or not form.name
            call[key] = reader.value()
            if key in names and isinstance(call[key], str):
                self.name = call[key]
        if not form.name:
            found = [self.name, *call.values()] if len(call) == 1 else [None, None]
        else:
            found = [
                _first(call, form.name, _NAME_KEYS),
                _first(call, form.arguments, _ARGUMENTS_KEYS),
            ]
        name, arguments = found
        if arguments is None and is_certain and call.keys() <= usual_keys:
            arguments = {}
        if isinstance(arguments, str):
            arguments = literals.whole(arguments.strip() or "{}", literals.JSON, self._symbols)
        if not (isinstance(name, str) and name and isinstance(arguments, dict)):
            raise MismatchError
        self.name, call_id = name, _first(call, form.id, ("id",))
        return Call(call_id if call_id and isinstance(call_id, str) else None, name, arguments)


def _first(call: dict[str, Any], path: Path, other_keys: tuple[str, ...]) -> Any:
    """The value at the template's own path, or else under one of `other_keys`."""
    paths = filter(None, (path, *((key,) for key in other_keys)))
    values = (reduce(_member, each, call) for each in paths)
    return next((value for value in values if value is not None), None)


def _member(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None
