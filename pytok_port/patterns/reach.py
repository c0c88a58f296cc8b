"""How far a pattern's matches can reach, which tells where a text may be cut."""

from pytok_port.patterns.tree import LOOK_AROUNDS, Concat, Either, Group, Node, Repeat, may_be_empty
from pytok_port.unicode.charset import CharSet


def consumed_sets(tree: Node) -> list[CharSet] | None:
    """The sets that a match's characters come from.

    It is None if a match may be empty, or may depend on more than one character beyond its ends.
    """
    return None if may_be_empty(tree) else _sets(tree)


def _sets(node: Node) -> list[CharSet] | None:
    match node:
        case CharSet():
            return [node]
        case Group(opener, item) if opener in LOOK_AROUNDS:
            return [] if _is_one_char(item) else None
        case Group(_, item) | Repeat(item):
            return _sets(item)
        case Concat(items) | Either(items):
            found: list[CharSet] = []
            for sets in map(_sets, items):
                if sets is None:
                    return None
                found += sets
            return found
    return None


def _is_one_char(node: Node) -> bool:
    match node:
        case Concat((item,)) | Either((item,)):
            return _is_one_char(item)
    return isinstance(node, CharSet)
