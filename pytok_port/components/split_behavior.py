"""What a Split does with its pattern's matches."""

from collections.abc import Iterable
from dataclasses import dataclass

from pytok_port import kernels
from pytok_port.patterns.automaton import Automaton
from pytok_port.patterns.pattern import Pattern, Span

BEHAVIORS = ("Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous")


@dataclass(frozen=True)
class Behavior:
    name: str
    invert: bool = False

    def pieces(self, matches: Iterable[Span], length: int) -> list[Span]:
        """The non-empty pieces of a text of this length.

        >>> Behavior("MergedWithNext").pieces([(1, 2), (2, 3)], 5)
        [(0, 1), (1, 2), (2, 5)]
        """
        spans: list[tuple[Span, bool]] = []
        done = 0
        for start, stop in matches:
            if done < start:
                spans.append(((done, start), self.invert))
            spans.append(((start, stop), not self.invert))
            done = stop
        if done < length:
            spans.append(((done, length), self.invert))

        pieces: list[Span] = []
        previous = False
        for (start, stop), delimiter in spans:
            if pieces and self.joins(previous, delimiter):
                pieces[-1] = (pieces[-1][0], stop)
            elif not (delimiter and self.name == "Removed"):
                pieces.append((start, stop))
            previous = delimiter
        return [(start, stop) for start, stop in pieces if start < stop]

    def joins(self, previous: bool, current: bool) -> bool:
        """Whether two neighbouring spans form one piece, given which of them are delimiters."""
        match self.name:
            case "MergedWithPrevious":
                return current and not previous
            case "MergedWithNext":
                return previous and not current
        return self.name == "Contiguous" and previous == current

    def kernel(self, pattern: Pattern) -> "kernels.Split":
        cases = [(previous, current) for previous in (False, True) for current in (False, True)]
        joins = sum(self.joins(*case) << bit for bit, case in enumerate(cases))
        return kernels.Split(
            pattern.kernel(), invert=self.invert, removes=self.name == "Removed", joins=joins
        )

    def splits_between(self, automaton: Automaton, left: str, right: str) -> bool | None:
        """Whether a piece ends between two adjacent characters, or None if other text decides."""
        if not automaton.separates(left, right):
            return None
        befores = _may_match(automaton.always_matches(left), automaton.never_ends(left))
        afters = _may_match(automaton.always_matches(right), automaton.never_starts(right))
        outcomes = {self._splits(before, after) for before in befores for after in afters}
        return outcomes.pop() if len(outcomes) == 1 else None

    def _splits(self, match_before: bool, match_after: bool) -> bool:
        if not match_before and not match_after:
            return self.invert and self.name == "Removed"
        return not self.joins(match_before != self.invert, match_after != self.invert)


def _may_match(always: bool, never: bool) -> list[bool]:
    """The possible answers to whether a character is at the edge of a match."""
    return [True] if always else [False] if never else [True, False]
