"""Turn a pattern into a deterministic automaton that prefers matches as a backtracker does.

A state is the ordered list of places that the pattern could be at. Order is preference, so
when one of them completes a match, those behind it are dropped. A look-ahead of one
character is decided by the character that the transition reads, which is why acceptance
belongs to a transition and not to a state.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from pytok_port.patterns.tree import Concat, Either, Group, Node, Repeat, may_be_empty
from pytok_port.unicode.charset import CODE_POINTS, CharSet

DEAD, START = 0, 1
_MAX_INSTRUCTIONS = 4000
_MAX_CELLS = 60_000
_MAX_CLASSES = 255
_MAX_VISITS = 2_000_000


class _UnsupportedError(Exception):
    """The pattern needs backtracking, or its automaton would be too large."""


@dataclass(frozen=True)
class Automaton:
    """Tables indexed by `[state][class]`. The last class stands for the end of the text."""

    class_of: bytes
    moves: list[list[int]]
    accepts: list[list[bool]]
    _separations: dict[tuple[int, int], bool] = field(default_factory=dict)

    def always_matches(self, char: str) -> bool:
        """Whether `char` ends up inside a match in every text."""
        return all(self.accepts[self.moves[START][self.class_of[ord(char)]]])

    def leaves_no_gaps(self) -> bool:
        return all(all(self.accepts[state]) for state in self.moves[START][:-1])

    def never_starts(self, char: str) -> bool:
        return self.moves[START][self.class_of[ord(char)]] == DEAD

    def never_ends(self, char: str) -> bool:
        return not any(any(self.accepts[state]) for state in self._after(self.class_of[ord(char)]))

    def separates(self, left: str, right: str) -> bool:
        """Whether the matches before two adjacent characters are the same if the text is cut."""
        pair = first, kind = self.class_of[ord(left)], self.class_of[ord(right)]
        if pair not in self._separations:
            self._separations[pair] = all(
                self.moves[state][kind] == DEAD
                and self.accepts[state][kind] == self.accepts[state][-1]
                for state in self._after(first)
            )
        return self._separations[pair]

    def _after(self, kind: int) -> set[int]:
        return {row[kind] for row in self.moves}


@dataclass
class _Instruction:
    action: Literal["match", "read", "expect", "forbid", "fork"]
    targets: tuple[int, ...] = ()
    chars: int = 0


class _Program:
    """The pattern as a graph of instructions, built from its end backwards."""

    def __init__(self, tree: Node) -> None:
        self.instructions = [_Instruction("match")]
        self.sets: dict[CharSet, int] = {}
        self.visits = 0
        self.entry = self.add(tree, 0)

    def spend(self, visits: int) -> None:
        self.visits += visits
        if self.visits > _MAX_VISITS or len(self.instructions) > _MAX_INSTRUCTIONS:
            raise _UnsupportedError

    def instruction(self, instruction: _Instruction) -> int:
        self.instructions.append(instruction)
        return len(self.instructions) - 1

    def test(self, action: Literal["read", "expect", "forbid"], chars: CharSet, then: int) -> int:
        return self.instruction(
            _Instruction(action, (then,), self.sets.setdefault(chars, len(self.sets)))
        )

    def add(self, node: Node, then: int) -> int:
        self.spend(1)
        match node:
            case CharSet():
                return self.test("read", node, then)
            case Concat(items):
                for item in reversed(items):
                    then = self.add(item, then)
                return then
            case Either(options):
                return self.instruction(
                    _Instruction("fork", tuple(self.add(item, then) for item in options))
                )
            case Group("(", item):
                return self.add(item, then)
            case Group("(?=" | "(?!" as opener, CharSet() as chars):
                return self.test("expect" if opener == "(?=" else "forbid", chars, then)
            case Repeat() if not may_be_empty(node.item):
                return self.repeat(node, then)
        raise _UnsupportedError

    def repeat(self, node: Repeat, then: int) -> int:
        leave = then
        if node.mode == "possessive":
            if not isinstance(node.item, CharSet):
                raise _UnsupportedError
            leave = self.test("forbid", node.item, then)
        for _ in range(1 if node.most is None else node.most - node.least):
            fork = self.instruction(_Instruction("fork"))
            again = self.add(node.item, fork if node.most is None else then)
            self.instructions[fork].targets = (
                (leave, again) if node.mode == "lazy" else (again, leave)
            )
            then = fork
        for _ in range(node.least):
            then = self.add(node.item, then)
        return then

    def advance(self, places: tuple[int, ...], member_of: int) -> tuple[tuple[int, ...], bool]:
        """The places after a character in these sets, and whether a match ends before it."""
        reached: dict[int, None] = {}
        seen: set[int] = set()
        pending = list(reversed(places))
        while pending and pending[-1] != 0:
            if (place := pending.pop()) in seen:
                continue
            seen.add(place)
            instruction = self.instructions[place]
            inside = bool(member_of >> instruction.chars & 1)
            if instruction.action == "read":
                if inside:
                    reached[instruction.targets[0]] = None
            elif instruction.action == "fork" or inside == (instruction.action == "expect"):
                pending += reversed(instruction.targets)
        self.spend(len(seen))
        return tuple(reached), bool(pending)


def _partition(sets: dict[CharSet, int]) -> tuple[bytes, list[int]]:
    """Group the code points that no set tells apart. Also give each group's sets, as bits."""
    flips: dict[int, int] = defaultdict(int, {0: 0, CODE_POINTS: 0})
    for chars, index in sets.items():
        for bound in chars.bounds:
            flips[bound] ^= 1 << index
    bounds = sorted(flips)
    classes: dict[int, int] = {}
    table = []
    member_of = 0
    for start, stop in pairwise(bounds):
        member_of ^= flips[start]
        kind = classes.setdefault(member_of, len(classes))
        if kind >= _MAX_CLASSES:
            raise _UnsupportedError
        table.append(bytes([kind]) * (stop - start))
    return b"".join(table), list(classes)


def _determinize(program: _Program) -> Automaton:
    class_of, classes = _partition(program.sets)
    classes.append(0)
    states: list[tuple[int, ...]] = [(), (program.entry,)]
    # START is left out, so that no transition leads back to it.
    numbers: dict[tuple[int, ...], int] = {(): DEAD}
    automaton = Automaton(class_of, [], [])
    for places in states:
        if len(states) * len(classes) > _MAX_CELLS:
            raise _UnsupportedError
        row = [program.advance(places, member_of) for member_of in classes]
        for reached, _ in row:
            if reached not in numbers:
                numbers[reached] = len(states)
                states.append(reached)
        automaton.moves.append([numbers[reached] for reached, _ in row])
        automaton.accepts.append([accepted for _, accepted in row])
    return automaton


def build_automaton(tree: Node) -> Automaton | None:
    """None if the pattern can match nothing, looks behind or far ahead, or refers back."""
    try:
        return None if may_be_empty(tree) else _determinize(_Program(tree))
    except _UnsupportedError:
        return None
