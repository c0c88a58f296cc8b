"""A pattern, ready to run."""

from array import array
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from pytok_port import kernels
from pytok_port._lazy import cached_property
from pytok_port.errors import TokenizerError
from pytok_port.patterns import word_rules
from pytok_port.patterns.automaton import Automaton, build_automaton
from pytok_port.patterns.syntax import parse
from pytok_port.patterns.tree import Backreference, Concat, Either, Group, Node, Repeat, literal
from pytok_port.unicode.charset import CODE_POINTS, CharSet

if TYPE_CHECKING:
    import regex

Span = tuple[int, int]

_MODE_SUFFIXES = {"greedy": "", "lazy": "?", "possessive": "+"}
_ASCII = CharSet((0, 0x80))
_NON_ASCII = CharSet((0x80, CODE_POINTS))
# `regex` unrolls the least count of a repeat, so nested counts multiply its memory.
_MAX_UNROLLED = 200_000
_LONGEST_BACKTRACKED = 2000


def _class_source(chars: CharSet) -> str:
    def listed(part: CharSet) -> str:
        return "".join(rf"\U{start:08x}-\U{stop - 1:08x}" for start, stop in part.ranges())

    if not chars.bounds:
        return "(?!)"
    if len(wide := (chars & _NON_ASCII).bounds) < 16:
        return f"[{listed(chars)}]"
    # `regex` tries ranges one by one. The guard spares ASCII the hundreds beyond it.
    return f"[{listed(chars & _ASCII)}[[{listed(_NON_ASCII)}]&&[{listed(CharSet(wide))}]]]"


def _source(node: Node) -> str:
    """The tree in the syntax of `regex`, with nothing left to its idea of Unicode."""
    match node:
        case CharSet():
            return _class_source(node)
        case Concat(items):
            return "".join(map(_source, items))
        case Either(options):
            return f"(?:{'|'.join(map(_source, options))})"
        case Repeat(item, least, most, mode):
            counts = f"{least},{'' if most is None else most}"
            return f"(?:{_source(item)}){{{counts}}}{_MODE_SUFFIXES[mode]}"
        case Group(opener, item):
            return f"{opener}{_source(item)})"
        case Backreference(number, ignore_case):
            return rf"(?{'i' if ignore_case else ''}:\g<{number}>)"


def _unrolled_size(node: Node) -> int:
    match node:
        case Concat(items) | Either(items):
            return 1 + sum(map(_unrolled_size, items))
        case Repeat(item, least):
            return (least + 1) * _unrolled_size(item)
        case Group(_, item):
            return _unrolled_size(item)
    return 1


class Pattern:
    def __init__(self, tree: Node, text: str | None = None) -> None:
        self.tree = tree
        self.literal = text

    @cached_property
    def automaton(self) -> Automaton | None:
        return build_automaton(self.tree)

    @property
    def has_automaton(self) -> bool:
        # One character always has. Its automaton takes 1 MB, and is often never run.
        return len(self.literal or "") == 1 or self.automaton is not None

    @cached_property
    def backtracker(self) -> "regex.Pattern[str]":
        import regex  # noqa: PLC0415 - a worker on the compiled path never needs it

        if _unrolled_size(self.tree) > _MAX_UNROLLED:
            raise TokenizerError("the pattern's repeat counts are too large")
        try:
            return regex.compile(_source(self.tree), regex.V1, cache_pattern=False)
        except regex.error as error:
            raise TokenizerError(f"unsupported pattern: {error}") from None

    def spans(self, text: str) -> Iterator[Span]:
        """The matches, as Oniguruma finds them: an empty one never touches the one before."""
        # Backtracking defines the result, but on a long text it can take quadratic time.
        if len(text) > _LONGEST_BACKTRACKED and kernels.ENABLED and self.automaton:
            return self._scanned_spans(text)
        return self._backtracked_spans(text)

    def _scanned_spans(self, text: str) -> Iterator[Span]:
        data = text.encode()
        gaps = pairwise([0, *self.kernel().bounds(data)])
        bounds = accumulate(len(data[start:stop].decode()) for start, stop in gaps)
        return zip(bounds, bounds, strict=True)

    def _backtracked_spans(self, text: str) -> Iterator[Span]:
        position, last_end = 0, -1
        while text and position <= len(text):
            # Without the GIL, so that a worker can notice its owner's death in mid-match.
            match = self.backtracker.search(text, position, concurrent=True)
            if match is None:
                return
            start, position = match.span()
            if position == last_end:
                position += 1
            else:
                yield start, (last_end := position)

    def replace(self, text: str, content: str) -> str:
        if self.literal:
            return text.replace(self.literal, content)
        bounds = [0, *(bound for span in self.spans(text) for bound in span), len(text)]
        return content.join(text[a:b] for a, b in zip(bounds[::2], bounds[1::2], strict=True))

    def _packed_spans(self, data: bytes) -> bytes:
        text = data.decode()
        bounds = array("I")
        done = size = 0
        for span in self.spans(text):
            for bound in span:
                size += len(text[done:bound].encode())
                bounds.append(size)
                done = bound
        return bounds.tobytes()

    def kernel(self) -> "kernels.Matcher":
        if automaton := self.automaton:
            return kernels.Scanner(
                memoryview(automaton.class_of), automaton.moves, automaton.accepts
            )
        return kernels.Callback(self._packed_spans)

    @cached_property
    def mask_rules(self) -> word_rules.Rules | None:
        automaton = None if self.literal else self.automaton
        return word_rules.derive(automaton) if automaton else None

    def masked_kernel(self) -> "kernels.MaskedSplit | None":
        """A quicker way to isolate the matches, for a pattern that splits text into words."""
        rules = self.mask_rules
        if not (rules and isinstance(scanner := self.kernel(), kernels.Scanner)):
            return None
        return kernels.MaskedSplit(
            scanner,
            rules.ascii_roles,
            rules.wide_roles,
            has_endings=rules.has_endings,
            **rules.options._asdict(),
        )


@lru_cache(maxsize=32)
def from_regex(source: str) -> Pattern:
    pattern = Pattern(parse(source))
    # Whichever engine will run it gets to refuse it now, and not at the first text.
    _ = pattern.automaton or pattern.backtracker
    return pattern


def from_literal(text: str) -> Pattern:
    return Pattern(literal(text), text)
