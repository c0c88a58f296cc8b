"""Decimal numbers as the reference reads them, which is up to one bit off.

Its parser divides the digits by a power of ten and so rounds twice. A quarter of XLM-R's
scores differ from the nearest float that way, and Unigram's ties depend on it.
"""

import math

_POWERS = [float(f"1e{exponent}") for exponent in range(309)]
_MOST_DIGITS = 2**64 - 1


def parse(text: str) -> float:
    """Read a JSON number.

    >>> parse("-9.130167961120605"), parse("25e-1")
    (-9.130167961120604, 2.5)
    """
    whole, _, fraction = text.partition(".")
    if len(text) <= 20 and fraction.isdigit():
        return int(whole + fraction) / _POWERS[len(fraction)]
    mantissa, _, exponent = text.lower().partition("e")
    whole, _, fraction = mantissa.removeprefix("-").partition(".")
    digits, power = int(whole + fraction), int(exponent or 0) - len(fraction)
    while digits > _MOST_DIGITS:
        digits, power = digits // 10, power + 1
    if abs(power) >= len(_POWERS):
        return float(text)
    value = digits * _POWERS[power] if power >= 0 else digits / _POWERS[-power]
    return -value if text.startswith("-") else value


def as_written(value: float) -> float:
    """A float whose shortest decimal form `parse` reads as `value`, or else `value` itself."""
    nearby = (value, math.nextafter(value, math.inf), math.nextafter(value, -math.inf))
    return next((near for near in nearby if parse(repr(near)) == value), value)
