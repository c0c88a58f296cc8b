"""The four normalization forms at Unicode 9, with the edits that keep offsets exact."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby

from pytok_port._lazy import cached_property
from pytok_port.unicode import tables
from pytok_port.unicode.charset import CharSet, lookup_table

# A character, and how it relates to the source: 0 replaces one character, 1 is inserted,
# and -n replaces one character and removes the next n.
Edit = tuple[str, int]

_SYLLABLES = range(0xAC00, 0xD7A4)
_LEADS = range(0x1100, 0x1113)
_VOWELS = range(0x1161, 0x1176)
_TAILS = range(0x11A8, 0x11C3)
_ENDINGS = len(_TAILS) + 1


def combining_class(char: str) -> int:
    return ord(tables.mapping("combining_class").get(char, "\0"))


def decompose(char: str, *, compatible: bool) -> str:
    if char.isascii():
        return char
    if ord(char) in _SYLLABLES:
        rest, ending = divmod(ord(char) - _SYLLABLES.start, _ENDINGS)
        lead, vowel = divmod(rest, len(_VOWELS))
        return chr(_LEADS[lead]) + chr(_VOWELS[vowel]) + (chr(_TAILS[ending - 1]) if ending else "")
    if compatible and char in tables.mapping("compatible"):
        return tables.mapping("compatible")[char]
    return tables.mapping("canonical").get(char, char)


@cache
def compositions() -> dict[str, str]:
    """The character that each pair composes to, Hangul included."""
    pairs = dict(tables.mapping("composition"))
    for code in _SYLLABLES:
        ending = (code - _SYLLABLES.start) % _ENDINGS
        parts = chr(code - ending) + chr(_TAILS[ending - 1]) if ending else None
        pairs[parts or decompose(chr(code), compatible=False)] = chr(code)
    return pairs


@cache
def packed_compositions() -> dict[int, int]:
    return {ord(pair[0]) << 21 | ord(pair[1]): ord(char) for pair, char in compositions().items()}


@cache
def combining_class_table() -> bytes:
    classes = tables.mapping("combining_class")
    return lookup_table((CharSet.of(char), ord(value)) for char, value in classes.items())


def _compose(edits: list[Edit]) -> list[Edit]:
    result: list[Edit] = []
    starter = -1
    for char, change in edits:
        rank = combining_class(char)
        reaches = starter == len(result) - 1 or combining_class(result[-1][0]) < rank
        if starter >= 0 and reaches and (joined := compositions().get(result[starter][0] + char)):
            result[starter] = (joined, result[starter][1] + change - 1)
            continue
        if rank == 0:
            starter = len(result)
        result.append((char, change))
    return result


class Form:
    """One of NFC, NFD, NFKC and NFKD."""

    def __init__(self, name: str) -> None:
        self.compatible = "K" in name
        self.composed = name.endswith("C")

    def decompose(self, char: str) -> str:
        return decompose(char, compatible=self.compatible)

    @cached_property
    def unstable(self) -> CharSet:
        """The characters that can change, move, or join what comes before them."""
        changing = set(tables.mapping("canonical"))
        if self.composed:
            changing -= set(tables.mapping("composition").values())
            changing |= {pair[1] for pair in tables.mapping("composition")}
        if self.compatible:
            changing |= set(tables.mapping("compatible"))
        hangul = (_VOWELS, _TAILS) if self.composed else (_SYLLABLES,)
        marks = CharSet.of([*changing, *tables.mapping("combining_class")])
        return marks | CharSet.of_ranges((span.start, span.stop) for span in hangul)

    @cached_property
    def unstable_table(self) -> bytes:
        return lookup_table([(self.unstable, 1)])

    def is_normal(self, text: str) -> bool:
        """True only if normalizing is sure to leave `text` alone."""
        return text.isascii() or not any(char in self.unstable for char in set(text))

    def edits(self, text: str) -> list[Edit]:
        """Normalize `text`.

        >>> form("NFC").edits("e\\u0301!")
        [('é', -1), ('!', 0)]
        """
        ordered: list[Edit] = []
        for _, group in groupby(self._decomposed(text), lambda edit: combining_class(edit[0]) > 0):
            ordered += sorted(group, key=lambda edit: combining_class(edit[0]))
        return _compose(ordered) if self.composed else ordered

    def _decomposed(self, text: str) -> Iterator[Edit]:
        for char in text:
            for index, part in enumerate(self.decompose(char)):
                yield part, min(index, 1)


form = cache(Form)
