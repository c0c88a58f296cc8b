"""Finding how a template writes a call's arguments.

The sample call has a string and a number as its arguments. `find` tries the forms in this order:

    ObjectForm    {"name": "TOOL", "arguments": {"A": "STRING", "B": 7}}
    LiteralForm   TOOL[ARGS]{"A": "STRING", "B": 7}    or    TOOL(A='STRING', B=7)
    TaggedForm    TOOL<key>A</key><value>STRING</value><key>B</key><value>7</value>

Further samples, with other values, show how the template quotes and escapes them.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pytok_port.chat.probing import CALL_ID, sentinel
from pytok_port.chat.replies.deriving.atoms import Atoms, common_end, common_start, without_end
from pytok_port.chat.replies.deriving.samples import (
    ARGUMENTS,
    FIRST_KEY,
    NUMBER,
    SECOND_ID,
    SECOND_KEY,
    STRING,
    TOOL,
    Samples,
    between,
)
from pytok_port.chat.replies.syntax import (
    ID,
    KEY,
    NAME,
    LiteralForm,
    Marker,
    ObjectForm,
    Path,
    TaggedForm,
)

# The atom that stands in a marker for each of the samples' sentinels.
_PLACEHOLDERS = {TOOL: NAME, CALL_ID: ID, SECOND_ID: ID, FIRST_KEY: KEY, SECOND_KEY: KEY}
_SENTINEL = re.compile(f"({'|'.join(_PLACEHOLDERS)})")
_LEFT, _RIGHT = sentinel("left"), sentinel("right")


class Found(NamedTuple):
    """A sample's call: the text before it, its head and form, and all that follows it."""

    before: str
    head: Marker
    form: ObjectForm | LiteralForm | TaggedForm
    after: str


def find(text: str, samples: Samples, atoms: Atoms) -> Found | None:
    """The first call in a sample, or None if the sample doesn't show all of it."""
    if not re.search(f"{FIRST_KEY}.*{STRING}.*{SECOND_KEY}.*{NUMBER}", text, re.DOTALL):
        return None
    name = re.search(f"{TOOL}|{CALL_ID}|{SECOND_ID}", text)
    start = min(name.start() if name else len(text), text.index(FIRST_KEY))
    for at, stop, value in _objects(text, text.index(FIRST_KEY)):
        if form := _object_form(value):
            return Found(text[:at], (), form, text[stop:])
        if value == ARGUMENTS:
            start = min(start, at)
            return Found(text[:start], _marker(text[start:at], atoms), LiteralForm(), text[stop:])
    head = text[start : text.index(FIRST_KEY)]
    after = text.partition(str(NUMBER))[2]
    if literal := _literal_form(text, samples):
        head = head.rstrip().removesuffix(literal.opening)
        return Found(text[:start], _marker(head, atoms), literal, after.lstrip()[1:])
    return _tagged(text[:start], _marker(head, atoms), text, samples, atoms)


def _marker(text: str, atoms: Atoms) -> Marker:
    """A sample's text as a marker, with a placeholder atom for each sentinel."""
    pieces = _SENTINEL.split(text)
    return tuple(
        a for p in pieces for a in ((_PLACEHOLDERS[p],) if p in _PLACEHOLDERS else atoms.of(p))
    )


def _objects(text: str, position: int) -> Iterator[tuple[int, int, Any]]:
    """The JSON objects around a position with their spans, outermost first."""
    for brace in re.finditer(r"\{", text[:position]):
        with suppress(ValueError, RecursionError):
            value, stop = json.JSONDecoder().raw_decode(text, brace.start())
            if stop > position:
                yield brace.start(), stop, value


def _object_form(call: dict[str, Any]) -> ObjectForm | None:
    if list(call) == [TOOL]:
        return ObjectForm((), (), (), ())
    name, arguments = _path(call, TOOL), _path(call, ARGUMENTS)
    arguments = arguments or _path(call, json.dumps(ARGUMENTS))
    ids = _path(call, CALL_ID) or _path(call, SECOND_ID)
    return ObjectForm(name, arguments, ids, tuple(call)) if name and arguments else None


def _path(value: object, wanted: object) -> Path:
    """The keys that lead to `wanted` in nested objects, or () if it is absent."""
    for key, item in value.items() if isinstance(value, dict) else ():
        if (inner := _path(item, wanted)) or item == wanted:
            return (key, *inner)
    return ()


def _string_as_written(samples: Samples, string: str) -> str:
    """How the template writes an argument with this string in it, up to the next key."""
    sample = samples.calls(ARGUMENTS | {FIRST_KEY: _LEFT + string + _RIGHT})
    return between(sample, FIRST_KEY, SECOND_KEY)


def _literal_form(text: str, samples: Samples) -> LiteralForm | None:
    """The form of arguments such as `(a='x', b=7)`, or None if the sample has another.

    The text between the number and its key is the assignment, `=`. What the string has there beyond
    that is the quote. If a backslash in a string is not doubled, the template escapes nothing.
    """
    opening = text.partition(FIRST_KEY)[0].rstrip()[-1:]
    assignment = between(text, SECOND_KEY, str(NUMBER)).strip()
    quote = between(text, FIRST_KEY, STRING).strip().removeprefix(assignment).strip()
    if opening not in ("{", "(") or assignment not in (":", "=") or not quote:
        return None
    is_raw = "\\\\" not in _string_as_written(samples, "\\")
    return LiteralForm(opening, assignment, is_json=False, raw_quote=quote if is_raw else "")


def _tagged(before: str, head: Marker, text: str, samples: Samples, atoms: Atoms) -> Found | None:
    """The form of arguments between tags, found from the text around the sample's two values.

        <key>A </key><value> STRING </value><key> B </key><value> 7 </value></call>
               to_string            from_string     to_number       from_number

    `key_open` is the common end of what precedes each key, and `value_close` is the common start of
    what follows each value.
    """
    to_string, to_number = between(text, FIRST_KEY, STRING), between(text, SECOND_KEY, str(NUMBER))
    from_string, from_number = between(text, STRING, SECOND_KEY), text.partition(str(NUMBER))[2]
    wrapper = None
    if to_string == to_number + '"' and from_string.startswith('"'):
        wrapper, to_string, from_string = ('"', '"'), to_number, from_string[1:]
    to_next_key = _marker(from_string, atoms)
    key_open = common_end(head, to_next_key)
    to_next_key = without_end(to_next_key, key_open)
    value_close = common_start(to_next_key, _marker(from_number, atoms))
    if not (key_open and value_close and to_string.strip()):
        return None
    marked_up = _string_as_written(samples, "<&\n")
    left = marked_up.partition(_LEFT)[0].removeprefix(to_string)
    right = marked_up.partition(_RIGHT)[2].removesuffix(from_string)
    written = {char: between(_string_as_written(samples, char), _LEFT, _RIGHT) for char in "<>&\"'"}
    form = TaggedForm(
        key_open,
        before_string=atoms.of(to_string),
        before_others=_before_other_types(samples, atoms) if to_number != to_string else (),
        value_close=value_close,
        separator=to_next_key[len(value_close) :],
        item_key=_item_key(samples) if KEY in value_close else "",
        padding=(to_string[len(to_string.rstrip()) :], re.split(r"\S", from_string)[0]),
        wrapper=wrapper or ((left, right) if left and right else None),
        escapes=tuple((escape, char) for char, escape in written.items() if escape not in char),
    )
    closing = r"\s*".join(SECOND_KEY if atom == KEY else re.escape(atom) for atom in value_close)
    after = re.sub(rf"\A\s*{closing}", "", from_number)
    return Found(before, without_end(head, key_open), form, after)


def _before_other_types(samples: Samples, atoms: Atoms) -> tuple[Marker, ...]:
    """The marker between a key and its value for each other type, as with `type="number"`.

    `starts` has a pattern for the start of each sample value, which is where the marker ends.
    """
    starts: dict[str, object] = {
        "7": 7,
        r"0\.": 0.5,
        "[Tt]rue": True,
        "null|None": None,
        r"\[": [],
        r"\{": {},
    }
    found = []
    for start, value in starts.items():
        text = between(samples.calls(ARGUMENTS | {FIRST_KEY: value}), FIRST_KEY, SECOND_KEY)
        if places := list(re.finditer(start, text)):
            found.append(atoms.of(text[: places[-1].start()]))
    return tuple(dict.fromkeys(found))


def _item_key(samples: Samples) -> str:
    """The name of the tag around each item of a list."""
    text = between(samples.calls(ARGUMENTS | {FIRST_KEY: [STRING]}), FIRST_KEY, STRING)
    words: list[str] = re.findall(r"\w+", text)
    return words[-1] if words else ""
