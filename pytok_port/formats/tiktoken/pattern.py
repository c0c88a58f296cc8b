"""Patterns in tiktoken's syntax, that of Rust's fancy-regex, rewritten in Oniguruma's.

Most of the two is the same. What differs is translated or refused by name, never passed on.
"""

import re
from typing import NoReturn

from pytok_port.errors import TokenizerError
from pytok_port.patterns.pattern import from_regex

_ESCAPE = r"\\(?:[pPxu]\{[^}]*\}|[pP].|x\w\w|u\w{4}|k<\w+>|.)"
_OUTSIDE_CLASS = re.compile(
    rf"{_ESCAPE}|\[\^?\]?|\(\?(?:<?[=!]|>|P?<\w+>|[a-zA-Z-]*[:)])|\{{(?=,?\d)\d*,?\d*\}}[+?]?|.",
    re.DOTALL,
)
_INSIDE_CLASS = re.compile(rf"{_ESCAPE}|\[:\^?\w+:\]|\[\^?\]?|--|~~|.", re.DOTALL)
_INTERVAL = re.compile(r"\{(\d{0,9})(,?)(\d{0,9})\}([+?])")
_FLAGS = re.compile(r"\(\?([a-zA-Z-]*)([:)])")

# Rust counts the two zero-width joiners as parts of a word.
_WORD = r"[\w\x{200c}\x{200d}]"
_BOUNDARY = f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))"
_CLASSES = {r"\w": _WORD, r"\W": f"[^{_WORD}]"}
_ANCHORS = {"^": r"\A", "$": r"\z", r"\b": _BOUNDARY, r"\B": f"(?!{_BOUNDARY})"}
_MOST_UNROLLED = 16


def translate(source: str) -> str:
    r"""The pattern that matches in a tokenizer.json what `source` matches in tiktoken.

    >>> print(translate(r"\d{1,3}+|\s+$"))
    (?:\d{1}\d?+\d?+)|\s+\z
    """
    if not source:
        raise TokenizerError("the pattern is empty")
    # A group or class becomes one piece when it closes, so a repeat applies to the last piece.
    pieces: list[str] = []
    openings: list[int] = []
    position = 0
    while True:
        in_class = bool(openings) and pieces[openings[-1]].startswith("[")
        found = (_INSIDE_CLASS if in_class else _OUTSIDE_CLASS).match(source, position)
        if not found:
            break
        token, position = found[0], found.end()
        if openings and token == ("]" if in_class else ")"):
            start = openings.pop()
            pieces[start:] = ["".join(pieces[start:]) + token]
        elif token in ("--", "~~", r"\<", r"\>", r"\Z") or token.startswith("[:"):
            _refuse(token)
        elif pieces and (interval := _INTERVAL.fullmatch(token)):
            pieces[-1] = _repeated(pieces[-1], interval)
        elif flags := _FLAGS.fullmatch(token):
            if flags[2] == ":":
                openings.append(len(pieces))
            elif len(pieces) != (openings[-1] + 1 if openings else 0):
                _refuse(f"{token} after the start of a group")
            pieces.append(_flags(flags))
        elif token.startswith("[") or (token.startswith("(") and not in_class):
            openings.append(len(pieces))
            pieces.append(token.replace("(?P<", "(?<"))
        else:
            pieces.append(_atom(token) if in_class else _ANCHORS.get(token, _atom(token)))
    pattern = "".join(pieces)
    # Compiling it here makes a mistake an error about the caller's option.
    from_regex(pattern)
    return pattern


def _refuse(what: str) -> NoReturn:
    raise TokenizerError(f"{what} is not supported")


def _flags(flags: re.Match[str]) -> str:
    if set(flags[1]) - set("is-"):
        _refuse(f"{flags[0]}, with a flag other than i and s,")
    # Oniguruma's name for the flag that lets a dot match a newline is m.
    return flags[0].replace("s", "m")


def _atom(token: str) -> str:
    if token.startswith((r"\p", r"\P")):
        # Only in brackets does Oniguruma apply (?i) to a property, as Rust always does.
        return f"[{token[:2]}{{{token[2:].strip('{}')}}}]"
    if token.startswith((r"\x", r"\u")):
        return rf"\x{{{token[2:].strip('{}')}}}"
    return _CLASSES.get(token, token)


def _repeated(item: str, interval: re.Match[str]) -> str:
    """An item with an interval and a + or ?, which Oniguruma would take for a second repeat."""
    least, comma, most, mode = interval.groups()
    counts = interval[0][:-1]
    if not comma and mode == "?":
        return item + counts
    if mode == "?":
        return item + interval[0]
    optional = int(most or least or 0) - int(least or 0)
    if item.startswith("(") or not 0 <= optional <= _MOST_UNROLLED:
        return f"(?>{item}{counts})"
    # The automaton can't run an atomic group, but it can run possessive single characters.
    rest = f"{item}*+" if comma and not most else f"{item}?+" * optional
    return f"(?:{item}{{{least or 0}}}{rest})"
