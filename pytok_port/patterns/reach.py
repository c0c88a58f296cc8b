"""How far a pattern's matches can reach, which tells where a text may be cut."""

from pytok_port.patterns.tree import Backreference, Concat, Either, Group, Node, Repeat
from pytok_port.unicode.charset import CharSet

_LOOK_AROUNDS = ("(?=", "(?!", "(?<=", "(?<!")


def consumed_sets(tree: Node) -> list[CharSet] | None:
    """The sets that a match's characters come from.

    It is None if a match may be empty, or may depend on more than one character beyond its ends.
    """
    return None if _may_be_empty(tree) else _sets(tree)


def _sets(node: Node) -> list[CharSet] | None:
    match node:
        case CharSet():
            return [node]
        case Group(opener, item) if opener in _LOOK_AROUNDS:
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


def _may_be_empty(node: Node) -> bool:
    match node:
        case CharSet():
            return False
        case Concat(items):
            return all(map(_may_be_empty, items))
        case Either(options):
            return any(map(_may_be_empty, options))
        case Repeat(item, least):
            return least == 0 or _may_be_empty(item)
        case Group(opener, item):
            return opener in _LOOK_AROUNDS or _may_be_empty(item)
        case Backreference():
            return True
