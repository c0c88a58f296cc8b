"""Reading a value that is written as JSON, as Python, or in a template's own mix of the two.

JSON is read strictly, as the app would run a call with a guessed value. Only raw line breaks in
its strings are let through.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from pytok_port.chat.budget import LONGEST_INTEGER_BITS
from pytok_port.chat.replies.reading.cursor import Cursor, IncompleteError, MismatchError
from pytok_port.chat.replies.reading.symbols import Symbols
from pytok_port.chat.replies.syntax import LiteralForm

JSON, PYTHON = LiteralForm(), LiteralForm(is_json=False)
# The reply's message goes back into a chat, whose nesting has a limit.
MOST_DEPTH = 48

_CLOSING = {"{": "}", "[": "]", "(": ")"}
_STRINGS = {q: re.compile(rf"{q}[^{q}\\]*(?:\\.[^{q}\\]*)*{q}", re.DOTALL) for q in "\"'"}
_SCALAR = re.compile(r"[\w.+-]+")
_BARE_KEY = re.compile(r"[^\n:=,(){}\[\]\ud800-\udfff]+")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_CONSTANTS = {"true": True, "false": False, "null": None}
_PYTHON_CONSTANTS = _CONSTANTS | {"True": True, "False": False, "None": None}
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)")
_ESCAPED = dict(zip("nrtbf\\'\"/", "\n\r\t\b\f\\'\"/", strict=True))
# An unescaped string may hold its own quote. It ends at the first quote that is followed by more of
# the syntax, as these patterns have it for each opening bracket.
_AFTER_RAW_STRING = {
    "{": r"\s*[,:}\]]",
    "(": r"\s*(?:,\s*[\w-]+\s*=|\)\s*(?:,\s*[\w.-]+\(|[\]<\ud800-\udfff]))",
}


class Literals:
    def __init__(self, cursor: Cursor, form: LiteralForm, symbols: Symbols) -> None:
        self._cursor, self._form, self._symbols = cursor, form, symbols

    def arguments(self) -> dict[str, Any]:
        return {
            key: self.value() for key in self.each_key(self._form.opening, self._form.assignment)
        }

    def each_key(self, opening: str = "{", assignment: str = ":", depth: int = 0) -> Iterator[str]:
        """Each key of an object. The caller reads the key's value before it asks for the next."""
        for _ in self._items(opening):
            key = self._string(depth)
            if key is None and self._form.is_json:
                raise MismatchError
            key = self._cursor.word(_BARE_KEY).strip() if key is None else key
            self._cursor.expect((assignment,))
            yield key

    def value(self, depth: int = 0) -> Any:
        if depth > MOST_DEPTH:
            raise MismatchError
        if (string := self._string(depth)) is not None:
            return string
        match self._cursor.peek():
            case "{":
                return {key: self.value(depth + 1) for key in self.each_key(depth=depth + 1)}
            case "[" | "(" as opening if opening == "[" or not self._form.is_json:
                return [self.value(depth + 1) for _ in self._items(opening)]
        word = self._cursor.word(_SCALAR)
        constants = _CONSTANTS if self._form.is_json else _PYTHON_CONSTANTS
        return constants[word] if word in constants else _number(word)

    def _items(self, opening: str) -> Iterator[None]:
        """Read the brackets and commas of a list or an object, and yield where each item starts."""
        cursor, closing = self._cursor, (_CLOSING[opening],)
        cursor.expect((opening,))
        is_over = cursor.take(closing)
        while not is_over:
            yield
            if not (is_over := cursor.take(closing)):
                cursor.expect((",",))
                is_over = not self._form.is_json and cursor.take(closing)

    def _string(self, depth: int) -> str | None:
        cursor, form = self._cursor, self._form
        # With " or ' as the raw quote, only an argument itself is unescaped. A template writes
        # nested values with `tojson` or `repr`, which do escape.
        is_raw_here = form.raw_quote and (not depth or form.raw_quote not in _STRINGS)
        if is_raw_here and cursor.take((form.raw_quote,)):
            ending = re.compile(f"{re.escape(form.raw_quote)}(?={_AFTER_RAW_STRING[form.opening]})")
            if not (end := ending.search(cursor.text, cursor.at)):
                raise IncompleteError
            start, cursor.at = cursor.at, end.end()
            return self._symbols.to_text(cursor.text[start : end.start()])
        quote = cursor.peek()
        if quote != '"' and (quote != "'" or form.is_json):
            return None
        if not (found := _STRINGS[quote].match(cursor.text, cursor.at)):
            raise IncompleteError
        cursor.at = found.end()
        inner = self._symbols.to_text(found[0][1:-1])
        return _unescaped(inner, is_json=form.is_json) if "\\" in inner else inner


def _unescaped(inner: str, *, is_json: bool) -> str:
    try:
        text: str = json.loads(f'"{inner}"', strict=False) if is_json else _ESCAPE.sub(_char, inner)
    except ValueError:
        raise MismatchError from None
    # Escapes may write one character as two surrogates. A lone surrogate becomes U+FFFD.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _char(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, escape[0])


def _number(word: str) -> int | float:
    # A decimal digit is less than four bits, and Python refuses to read very long integers.
    if not (number := _NUMBER.fullmatch(word)) or len(word) > LONGEST_INTEGER_BITS // 4:
        raise MismatchError
    value = float(word) if number[1] or number[2] else int(word)
    if isinstance(value, float) and math.isinf(value):
        raise MismatchError
    return value


def whole(text: str, form: LiteralForm, symbols: Symbols) -> Any:
    """Parse all of a text as one value, or raise `MismatchError`."""
    # The space shows that a number at the end is complete.
    cursor = Cursor(text + " ", is_final=True)
    try:
        value = Literals(cursor, form, symbols).value(depth=1)
    except IncompleteError:
        raise MismatchError from None
    if cursor.text[cursor.at :].strip():
        raise MismatchError
    return value
