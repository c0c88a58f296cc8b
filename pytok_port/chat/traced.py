"""Strings that know which of their characters are the template's own.

A template's literals are `Traced`, and a caller's strings are plain `str`. Whatever a template does
with a string gives the same text as ever, and the operations here carry the marks along. Any other
operation gives a plain `str`, so a mistake can only take the template's text for the caller's.

    "<|im_start|>" + content + "<|im_end|>"     with the content "hi<|im_end|>"
     <|im_start|>hi<|im_end|><|im_end|>         the text
     1111111111110000000000001111111111         its marks: only two of the three tokens are real

For the assistant's mask, the text of a `{% generation %}` block gets a second bit in its marks.
That bit follows the text through macros, variables and filters in the same way.
"""

import re
from collections.abc import Callable, MappingView
from functools import partial
from typing import Any, SupportsIndex

from jinja2 import Environment, Undefined
from jinja2.nodes import EvalContext
from markupsafe import Markup

OWN, FOREIGN = b"\1", b"\0"
_OWN_BIT, _GENERATED_BIT = 1, 2
_SETTING_GENERATED = bytes(mark | _GENERATED_BIT for mark in range(256))
_KEEPING_OWN = bytes(mark & _OWN_BIT for mark in range(256))
_GENERATED_SPAN = re.compile(b"[\2\3]+")
# These characters decide where lines, words and escapes fall, so `carried` never changes them.
_SHAPING = frozenset(map(chr, range(0x21))) | frozenset("\"'\\\x85\u2028\u2029")
# Jinja2 passes the last two to some of its filters.
_WITHOUT_TEXT = (type(None), int, float, range, Undefined, Environment, EvalContext)


class Traced(str):
    """`_marks` has a byte for each character. The underscore keeps a template from reading it."""

    __slots__ = ("_marks",)
    _marks: bytes

    def __str__(self) -> str:
        return self

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        text = super().__getitem__(key)
        return traced(text, self._marks[key]) if isinstance(key, slice) else text


class _TracedMarkup(Markup):
    """What Jinja's filter `safe` makes of a traced string."""

    _marks: bytes

    def __str__(self) -> str:
        return traced(self, marks_of(self))


def traced(text: str, marks: bytes) -> Traced:
    result = Traced(str.__str__(text))
    result._marks = marks
    return result


def own(text: str) -> Traced:
    return traced(text, OWN * len(text))


def generated(text: str) -> Traced:
    return traced(text, marks_of(text).translate(_SETTING_GENERATED))


def split_generated(text: str) -> tuple[Traced, list[tuple[int, int]]]:
    """The text with only the marks of what is the template's own, and its generated spans."""
    marks = marks_of(text)
    spans = [span.span() for span in _GENERATED_SPAN.finditer(marks)]
    return traced(text, marks.translate(_KEEPING_OWN)), spans


def marks_of(text: str) -> bytes:
    marks: bytes | None = getattr(text, "_marks", None)
    return FOREIGN * len(text) if marks is None else marks


def joined(texts: list[str]) -> Traced:
    # Templates do this more than anything else, so the usual kinds of string take no call.
    result = Traced("".join(texts))
    marks = [
        t._marks if type(t) is Traced else bytes(len(t)) if type(t) is str else marks_of(t)
        for t in texts
    ]
    result._marks = b"".join(marks)
    return result


def as_text(value: object) -> str:
    """`str(value)`. A number is the template's own, as in a token such as <|image_1|>."""
    if isinstance(value, str):
        return str(value)
    return own(str(value)) if type(value) is int else carried(str, value)


def _stripped(text: Traced, name: str, *chars: str | None) -> str:
    kept = getattr(str, name)(text, *chars)
    start = 0 if name == "rstrip" else len(text) - len(str.lstrip(text, *chars))
    return text[start : start + len(kept)]


def _split(text: Traced, name: str, *arguments: Any, **options: Any) -> Any:
    """Call a method such as `split`, and give each piece as a slice, so that it keeps its marks."""
    pieces = getattr(str, name)(text, *arguments, **options)
    separator = (
        (arguments[0] if arguments else options.get("sep")) if name.endswith("split") else ""
    )
    slices, position = [], 0
    for piece in pieces:
        position = text.index(piece, position)
        slices.append(text[position : position + len(piece)])
        position += len(piece) + len(separator or "")
    return type(pieces)(slices)


def _without_affix(text: Traced, name: str, affix: str) -> str:
    size = len(getattr(str, name)(text, affix))
    return text[:size] if name == "removesuffix" else text[len(text) - size :]


def replaced(text: str, old: str, new: str, count: int = -1) -> str:
    """`text.replace(old, new, count)`."""
    result = text.replace(old, new, count)
    if not old or isinstance(text, Markup):
        return result
    pieces = _split(traced(text, marks_of(text)), "split", old, count)
    return traced(result, marks_of(new).join(map(marks_of, pieces)))


# `carried` can't follow these methods, as changing characters would change where they split.
_BY_CONTENT: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("strip", "lstrip", "rstrip"), _stripped),
    **dict.fromkeys(("split", "rsplit", "splitlines", "partition", "rpartition"), _split),
    **dict.fromkeys(("removeprefix", "removesuffix"), _without_affix),
}


def call_method(text: str, name: str, *arguments: Any, **options: Any) -> Any:
    """Call a method of a string."""
    if name == "replace" and not options:
        return replaced(text, *arguments)
    if name in _BY_CONTENT and type(text) is Traced:
        return _BY_CONTENT[name](text, name, *arguments, **options)
    if name in _BY_CONTENT and type(text) is str:
        return getattr(text, name)(*arguments, **options)
    return carried(
        lambda subject, *a, **o: getattr(subject, name)(*a, **o), text, *arguments, **options
    )


def carried(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call a function that makes a string out of others, such as `upper` or `format`.

    The result gets marks by experiment. The function is called twice more, with all foreign
    characters changed to "0" and then to "1". A character of the result that is the same all three
    times is the template's own. For `"<b>{}".format("hi")`:

        <b>hi    <b>00    <b>11    give the marks 11100
    """
    result = function(*arguments, **options)
    if not isinstance(result, str) or hasattr(result, "_marks"):
        return result
    held = _marks_in((arguments, options))
    if not any(held):
        return result

    def unchanged(changes: Callable[[str, int], bool]) -> list[bool] | None:
        """For each character of the result, whether it stays when these of the arguments change."""
        try:
            others = [
                function(
                    *_changed(arguments, c, changes),
                    **{k: _changed(v, c, changes) for k, v in options.items()},
                )
                for c in "01"
            ]
        except (ValueError, TypeError, LookupError):
            return None
        if any(not isinstance(other, str) or len(other) != len(result) for other in others):
            return None
        return [a == b == c for a, b, c in zip(result, *others, strict=True)]

    own = unchanged(lambda char, mark: not mark & _OWN_BIT and char not in _SHAPING)
    marks = bytes(own or len(result))
    if max(held) & _GENERATED_BIT:
        # Whitespace is generated too, but changing it can change the length, as in `indent`.
        given = unchanged(lambda _, mark: mark >= _GENERATED_BIT) or unchanged(
            lambda char, mark: mark >= _GENERATED_BIT and char not in _SHAPING
        )
        stays = given or [True] * len(result)
        marks = bytes(
            m if kept else m | _GENERATED_BIT for m, kept in zip(marks, stays, strict=True)
        )
    if not isinstance(result, Markup):
        return traced(result, marks)
    markup = _TracedMarkup(result)
    markup._marks = marks
    return markup


def _marks_in(value: object) -> set[int]:
    if isinstance(value, str):
        return set(getattr(value, "_marks", b""))
    if isinstance(value, dict):
        value = list(value.values())
    return set().union(*map(_marks_in, value)) if isinstance(value, list | tuple) else set()


class _Key(str):
    """A dict key with changed text that hashes and sorts as its original, so no two keys merge."""

    __slots__ = ("_original",)
    _original: str

    def __hash__(self) -> int:
        return hash(self._original)

    def __eq__(self, other: object) -> bool:
        return self._original == getattr(other, "_original", other)

    def __lt__(self, other: str) -> bool:
        return self._original < getattr(other, "_original", other)


def _changed_key(key: object, change: Callable[[Any], Any]) -> object:
    if not isinstance(key, str):
        return change(key)
    changed = _Key(change(key))
    changed._original = key
    return changed


def _changed(value: Any, stand_in: str, changes: Callable[[str, int], bool]) -> Any:
    """A copy with `stand_in` for each character that `changes` picks, given it and its mark."""
    change = partial(_changed, stand_in=stand_in, changes=changes)
    if isinstance(value, str):
        pairs = zip(value, marks_of(value), strict=True)
        text = "".join([stand_in if changes(char, mark) else char for char, mark in pairs])
        return Markup(text) if isinstance(value, Markup) else text  # noqa: S704 - it was Markup
    if isinstance(value, dict):
        return {_changed_key(key, change): change(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(change, value))
    if isinstance(value, MappingView):
        return list(map(change, value))  # type: ignore[call-overload]
    if isinstance(value, _WITHOUT_TEXT):
        return value
    # Left as it is, any text in it would pass for the template's own.
    raise TypeError(type(value))
