"""How large the result of a filter or a method can be, worked out before it is called."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from pytok_port.chat.budget import DEEPEST, Budget

# These pad, repeat or raise to a power by a number that they are given.
_BY_NUMBER = {"batch", "center", "ljust", "rjust", "slice", "to_bytes", "zfill"}
# These put an argument, or as many spaces as it says, at many places of their subject.
_AT_EACH_PLACE = {"expandtabs", "translate", "urlize", "wordwrap"}
_FORMATTING = {"%", "format", "format_map"}
# These may compare all of their argument at each place of their subject.
SEARCHING = {"lstrip", "rfind", "rindex", "rpartition", "rsplit", "rstrip", "strip"}
_COMPARISONS_PER_BYTE = 1024
GROWING = {
    *_BY_NUMBER,
    *_AT_EACH_PLACE,
    *_FORMATTING,
    *("indent", "join", "pprint", "replace", "round", "sum", "tojson"),
}
_DIGITS = re.compile(r"\d+")


def check(budget: Budget, name: str, subject: Any, others: Sequence[Any]) -> None:
    """Refuse a call, one of `GROWING`, whose result could be too large or too slow to make."""
    largest = max((_magnitude(budget, other) for other in others), default=0)
    size = budget.weight(subject)
    if name in _BY_NUMBER:
        budget.expect(size + largest)
    elif name in _AT_EACH_PLACE:
        budget.expect(size * (largest + 1))
    elif name in _FORMATTING:
        budget.expect(size + _formatted(budget, subject, others))
    elif name == "round":
        budget.expect_bits(4 * largest)
    elif name == "replace" and len(others) > 1:
        text: Any = subject if isinstance(subject, bytes) else str(subject)
        old = others[0] if isinstance(subject, bytes) else str(others[0])
        budget.expect(size + text.count(old) * budget.weight(others[1]))
    elif name == "sum" and any(isinstance(other, list | tuple) for other in others):
        # Each step copies all the items so far.
        budget.spend(len(subject) * size // 256)
    elif name == "indent":
        budget.expect(size + len(str(subject).splitlines()) * largest)
    elif name == "join":
        budget.expect(size + len(subject) * max(map(budget.weight, others), default=0))
    elif name in ("tojson", "pprint") and (name == "pprint" or others):
        budget.expect(size + _lines(subject, 1) * max(largest, 1))


def check_search(budget: Budget, subject: str | bytes, others: Iterable[object]) -> None:
    """Refuse a call, one of `SEARCHING`, that would be too slow."""
    longest = max((len(other) for other in others if isinstance(other, str | bytes)), default=0)
    budget.spend(len(subject) * longest // _COMPARISONS_PER_BYTE)


def _magnitude(budget: Budget, value: object) -> int:
    return abs(value) if isinstance(value, int) else budget.weight(value)


def _formatted(budget: Budget, pattern: object, values: Sequence[Any]) -> int:
    """Each field may be the largest value, padded to a width that a value or the pattern gives."""
    text = pattern.decode("latin-1") if isinstance(pattern, bytes) else str(pattern)
    widths = sum(int(digits[:12]) for digits in _DIGITS.findall("".join(_specs(text))))
    largest = max(map(budget.weight, values), default=0)
    if "*" in text or re.search(r"\{[^{}]*\{", text):
        # The width comes from the values, where it may be written as text.
        widths += text.count("*" if "*" in text else "{") * max(
            map(int, ["0", *(d[:12] for d in _DIGITS.findall(repr(values)))])
        )
    return widths + (text.count("%") + text.count("{")) * largest


def _specs(pattern: str) -> list[str]:
    return re.findall(r"%(?:\([^%]*\))?[-+ #.\d]+|:[^{}:]*\}", pattern)


def _lines(value: object, depth: int) -> int:
    """The steps of indentation that it takes to print a value with one item on each line."""
    if depth > DEEPEST or not isinstance(value, list | tuple | dict):
        return depth
    items = value.values() if isinstance(value, dict) else value
    return 2 * depth + sum(_lines(item, depth + 1) for item in items)
