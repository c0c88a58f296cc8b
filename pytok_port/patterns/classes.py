"""The character classes that Oniguruma's syntax can name."""

from functools import cache

from pytok_port.unicode import tables
from pytok_port.unicode.charset import CharSet

_SHORTHANDS = {"d": "p:digit", "s": "p:space", "h": "posix:xdigit"}


def shorthand(letter: str, *, in_brackets: bool) -> CharSet | None:
    """The class of an escape such as \\d or \\W."""
    word = "escape:[w]" if in_brackets else "escape:w"
    name = word if letter in "wW" else _SHORTHANDS.get(letter.lower())
    if name is None:
        return None
    return ~tables.chars(name) if letter.isupper() else tables.chars(name)


def named(family: str, name: str) -> CharSet | None:
    """A property (family "p") or POSIX class (family "posix"). A leading ^ negates it."""
    key = f"{family}:" + "".join(char for char in name.lower() if char not in "^ _-")
    if not tables.has(key):
        return None
    return ~tables.chars(key) if name.startswith("^") else tables.chars(key)


_FOLDS_TO_ASCII = {"k": "\u212a", "s": "\u017f"}


@cache
def _case_groups() -> dict[str, str]:
    groups = [first + rest for first, rest in tables.mapping("case_groups").items()]
    return {char: group for group in groups for char in group}


def char_in_any_case(char: str) -> CharSet:
    # Most patterns ignore the case of ASCII alone, and reading the table would slow their load.
    if char.isascii():
        return CharSet.of(char.lower() + char.upper() + _FOLDS_TO_ASCII.get(char.lower(), ""))
    return CharSet.of(_case_groups().get(char, char))


def in_any_case(chars: CharSet) -> CharSet:
    return chars | CharSet.of("".join(g for char, g in _case_groups().items() if char in chars))
