"""Reading arguments that stand between tags.

A value has no quotes, so it may hold its own closing tag. It ends at the first closing tag that
the next argument or the call's closer follows:

    <parameter=a>x</parameter>y</parameter> <parameter=b>7</parameter> </function>
                 |--- a's value|                         b
"""

import re
from contextlib import suppress
from typing import Any

from pytok_port.chat.replies.reading import literals
from pytok_port.chat.replies.reading.cursor import Cursor, IncompleteError, MismatchError
from pytok_port.chat.replies.reading.schemas import Schema, type_of
from pytok_port.chat.replies.reading.symbols import Symbols
from pytok_port.chat.replies.syntax import KEY, Calls, Marker, TaggedForm


class Tagged:
    def __init__(self, calls: Calls, form: TaggedForm, symbols: Symbols) -> None:
        self._calls, self._form, self._symbols = calls, form, symbols
        after_key = re.escape(form.before_string[0])
        self._key = re.compile(rf"(?!/)(?:(?!{after_key})[^\n<>\ud800-\udfff]){{1,200}}")

    def arguments(self, cursor: Cursor, schema: Schema) -> dict[str, Any]:
        """Read up to the call's closer."""
        arguments = {}
        while not cursor.sees([self._calls.closer_start]):
            key, is_typed_string = self._open(cursor)
            text = self._text(cursor, key, is_outermost=True)
            arguments[key] = self._value(text, is_typed_string, schema.of_member(key), 0)
        return arguments

    def _open(self, cursor: Cursor) -> tuple[str, bool]:
        """Read up to a value. Give its key, and whether the marker before it is a string's."""
        cursor.take(self._form.separator)
        cursor.expect(self._form.key_open)
        key = cursor.word(self._key).strip()
        for marker in (self._form.before_string, *self._form.before_others):
            if cursor.take(marker):
                return key, marker == self._form.before_string
        # The key may have swallowed the start of a marker that is yet to arrive in full.
        raise MismatchError

    def _text(self, cursor: Cursor, key: str, *, is_outermost: bool) -> str:
        """Read a value's text and its closing tag.

        An outermost value ends only at a closing tag that the rest of the call follows.
        """
        form, start = self._form, cursor.at
        closing = tuple(key if atom == KEY else atom for atom in form.value_close)
        if form.wrapper and cursor.text.startswith(form.wrapper[0], start):
            cursor.at = max(cursor.text.find(form.wrapper[1], start), start)
        opening = (*form.key_open, key, *form.before_string)
        while span := cursor.find(closing, cursor.at):
            cursor.at = span[1]
            if KEY in form.value_close and _is_unbalanced(cursor, opening, closing, start):
                continue
            if not is_outermost or self._goes_on(cursor):
                cursor.at = span[1]
                return cursor.text[start : span[0]]
        raise IncompleteError

    def _goes_on(self, cursor: Cursor) -> bool:
        """Whether another argument, or the end of the call, comes next."""
        calls, start = self._calls, cursor.at
        try:
            if not cursor.take(calls.closer_start):
                return bool(self._open(cursor))
            # Models may leave out the closer's outer tags, before the next call or the end.
            rest = calls.closer[len(calls.closer_start) :]
            try:
                return not rest or cursor.sees([rest, *(each.trigger for each in calls.openers)])
            except IncompleteError:
                if cursor.is_final:
                    return True
                raise
        except MismatchError:
            return False
        finally:
            cursor.at = start

    def _value(self, text: str, is_typed_string: bool, schema: Schema, depth: int) -> Any:
        """A value's text as a string, or as the number, list or object that it stands for.

        The template's marker decides if it has one for each type, and else the schema does. A text
        that parses as no other allowed type is a string.
        """
        form = self._form
        text = text.removeprefix(form.padding[0]).removesuffix(form.padding[1])
        if form.item_key and (members := self._members(text, depth)):
            return self._nested(members, schema, depth)
        text = self._symbols.to_text(text)
        is_string = is_typed_string if form.before_others else schema.types == {"string"}
        if form.wrapper and text.startswith(form.wrapper[0]) and text.endswith(form.wrapper[1]):
            if form.wrapper[0] == '"':
                return literals.whole(text, literals.JSON, self._symbols)
            return text[len(form.wrapper[0]) : -len(form.wrapper[1])]
        if not is_string:
            types = set() if form.before_others else schema.types
            if form.item_key and not text.strip() and types and "string" not in types:
                return [] if "array" in types else {} if "object" in types else None
            with suppress(MismatchError):
                value = literals.whole(text, literals.PYTHON, self._symbols)
                if type_of(value) != "string" and (
                    "string" not in types or type_of(value) in types
                ):
                    return value
        if form.escapes:
            chars = dict(form.escapes)
            return re.sub("|".join(map(re.escape, chars)), lambda found: chars[found[0]], text)
        return text

    def _members(self, text: str, depth: int) -> list[tuple[str, str]]:
        """The keys and texts of a value that consists of tagged members, or else an empty list."""
        if depth > literals.MOST_DEPTH:
            raise MismatchError
        cursor, members = Cursor(text.rstrip(), is_final=True), []
        with suppress(MismatchError, IncompleteError):
            while cursor.at < len(cursor.text):
                key, _ = self._open(cursor)
                members.append((key, self._text(cursor, key, is_outermost=False)))
            return members
        return []

    def _nested(self, members: list[tuple[str, str]], schema: Schema, depth: int) -> Any:
        """The members as a list if all have the key of a list's items, and else as an object."""
        is_list = all(key == self._form.item_key for key, _ in members)
        if is_list and ("array" in schema.types or "object" not in schema.types):
            return [self._value(text, False, schema.of_item(), depth + 1) for _, text in members]
        return {k: self._value(text, False, schema.of_member(k), depth + 1) for k, text in members}


def _is_unbalanced(cursor: Cursor, opening: Marker, closing: Marker, start: int) -> bool:
    """Whether the closing tag before the cursor belongs to a nested value with the same key."""
    value = cursor.text[start : cursor.at]
    return value.count("".join(opening)) >= value.count("".join(closing)) > 0
