"""The syntax tree of a pattern. Case, anchors and properties are already resolved in it."""

from dataclasses import dataclass
from typing import Literal

from pytok_port.unicode.charset import CharSet

LOOK_AROUNDS = ("(?=", "(?!", "(?<=", "(?<!")


@dataclass(frozen=True)
class Concat:
    items: tuple["Node", ...]


@dataclass(frozen=True)
class Either:
    options: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    item: "Node"
    least: int = 1
    most: int | None = None
    mode: Literal["greedy", "lazy", "possessive"] = "greedy"


@dataclass(frozen=True)
class Group:
    """A capture, look-around or atomic group. `opener` is how `regex` writes its start."""

    opener: str
    item: "Node"


@dataclass(frozen=True)
class Backreference:
    number: int
    ignore_case: bool


Node = CharSet | Concat | Either | Repeat | Group | Backreference


def literal(text: str) -> Node:
    return Concat(tuple(CharSet.of(char) for char in text))


def may_be_empty(node: Node) -> bool:
    match node:
        case CharSet():
            return False
        case Concat(items):
            return all(map(may_be_empty, items))
        case Either(options):
            return any(map(may_be_empty, options))
        case Repeat(item, least):
            return least == 0 or may_be_empty(item)
        case Group(opener, item):
            return opener in LOOK_AROUNDS or may_be_empty(item)
        case Backreference():
            return True
