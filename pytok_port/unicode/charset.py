"""Sets of code points."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

CODE_POINTS = 0x110000


@dataclass(frozen=True)
class CharSet:
    """An inversion list: membership flips at each of the ascending `bounds`."""

    bounds: tuple[int, ...] = ()

    @staticmethod
    def of_ranges(ranges: Iterable[tuple[int, int]]) -> "CharSet":
        """The union of half-open ranges."""
        bounds: list[int] = []
        for start, stop in sorted(ranges):
            if bounds and start <= bounds[-1]:
                bounds[-1] = max(bounds[-1], stop)
            else:
                bounds += (start, stop)
        return CharSet(tuple(bounds))

    @staticmethod
    def of(chars: Iterable[str]) -> "CharSet":
        return CharSet.of_ranges((ord(char), ord(char) + 1) for char in chars)

    def ranges(self) -> Iterator[tuple[int, int]]:
        return zip(self.bounds[::2], self.bounds[1::2], strict=True)

    def __contains__(self, char: str) -> bool:
        return bisect_right(self.bounds, ord(char)) % 2 == 1

    def __or__(self, other: "CharSet") -> "CharSet":
        return CharSet.of_ranges([*self.ranges(), *other.ranges()])

    def __invert__(self) -> "CharSet":
        return CharSet(tuple(sorted({0, CODE_POINTS}.symmetric_difference(self.bounds))))

    def __and__(self, other: "CharSet") -> "CharSet":
        return ~(~self | ~other)


ANY = ~CharSet()


def lookup_table(values: Iterable[tuple[CharSet, int]]) -> bytes:
    """One byte for every code point: the value of the last set that holds it, else 0."""
    table = bytearray(CODE_POINTS)
    for chars, value in values:
        for start, stop in chars.ranges():
            table[start:stop] = bytes([value]) * (stop - start)
    return bytes(table)
