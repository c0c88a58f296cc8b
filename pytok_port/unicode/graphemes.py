"""Extended grapheme clusters (UAX #29), as a table-driven machine that both paths run."""

from collections.abc import Iterator
from enum import IntEnum, auto
from functools import cache, lru_cache

from pytok_port.unicode import tables
from pytok_port.unicode.charset import CharSet, lookup_table


class _Kind(IntEnum):
    """What a character is to the rules. The last three are states only."""

    OTHER = 0
    CONTROL = auto()
    CR = auto()
    LF = auto()
    PREPEND = auto()
    SPACING_MARK = auto()
    EXTEND = auto()
    CONJUNCT_EXTEND = auto()
    LINKER = auto()
    JOINER = auto()
    REGIONAL = auto()
    PICTOGRAPHIC = auto()
    CONSONANT = auto()
    L = auto()
    V = auto()
    T = auto()
    LV = auto()
    LVT = auto()
    JOINED_PICTOGRAPH = auto()
    LINKED_CONSONANT = auto()
    START = auto()


KINDS = len(_Kind)
START = int(_Kind.START)
# Set in a transition when a new cluster starts at the character.
BREAK = 0x80

_CONTROLS = {_Kind.CONTROL, _Kind.CR, _Kind.LF, _Kind.START}
_EXTENDERS = {_Kind.EXTEND, _Kind.CONJUNCT_EXTEND, _Kind.LINKER, _Kind.JOINER}
_CONTINUED_BY = {
    _Kind.CR: {_Kind.LF},
    _Kind.L: {_Kind.L, _Kind.V, _Kind.LV, _Kind.LVT},
    _Kind.V: {_Kind.V, _Kind.T},
    _Kind.LV: {_Kind.V, _Kind.T},
    _Kind.T: {_Kind.T},
    _Kind.LVT: {_Kind.T},
    _Kind.REGIONAL: {_Kind.REGIONAL},
    _Kind.JOINED_PICTOGRAPH: {_Kind.PICTOGRAPHIC},
    _Kind.LINKED_CONSONANT: {_Kind.CONSONANT},
}


def _transition(state: _Kind, kind: _Kind) -> int:
    if kind in _CONTINUED_BY.get(state, ()):
        return _Kind.OTHER if kind is _Kind.REGIONAL else kind
    if state in _CONTROLS or kind in _CONTROLS:
        return kind | BREAK
    if kind not in _EXTENDERS:
        return kind if state is _Kind.PREPEND or kind is _Kind.SPACING_MARK else kind | BREAK
    if state is _Kind.PICTOGRAPHIC:
        return _Kind.JOINED_PICTOGRAPH if kind is _Kind.JOINER else state
    if state in (_Kind.CONSONANT, _Kind.LINKED_CONSONANT) and kind is not _Kind.EXTEND:
        return _Kind.LINKED_CONSONANT if kind is _Kind.LINKER else state
    return kind


@cache
def transitions() -> bytes:
    """The next state for `state * KINDS + kind`, with `BREAK` set where a cluster starts."""
    return bytes(_transition(state, kind) for state in _Kind for kind in _Kind)


@cache
def kinds() -> bytes:
    """The kind of every code point."""
    named = ((f"grapheme:{kind.name.lower()}", kind) for kind in _Kind)
    single = {"\r": _Kind.CR, "\n": _Kind.LF, "\u200d": _Kind.JOINER}
    listed = [(tables.chars(name), int(kind)) for name, kind in named if tables.has(name)]
    return lookup_table([*listed, *((CharSet.of(char), kind) for char, kind in single.items())])


def clusters(text: str) -> Iterator[str]:
    """Cut `text` into the characters that a reader sees.

    >>> [len(cluster) for cluster in clusters("e\\u0301\\r\\nx")]
    [2, 2, 1]
    """
    kind_of, table = kinds(), transitions()
    state, start = START, 0
    for index, char in enumerate(text):
        step = table[state * KINDS + kind_of[ord(char)]]
        state = step & ~BREAK
        if step & BREAK and index:
            yield text[start:index]
            start = index
    if text:
        yield text[start:]


@lru_cache(maxsize=4096)
def always_break(left: str, right: str) -> bool:
    """Whether a cluster ends between two characters, whatever came before them."""
    first, second = kinds()[ord(left)], kinds()[ord(right)]
    table = transitions()
    states = {table[state * KINDS + first] & ~BREAK for state in range(KINDS)}
    return all(table[state * KINDS + second] & BREAK for state in states)
