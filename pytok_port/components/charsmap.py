"""SentencePiece's precompiled character map: a double-array trie, then its replacements.

The trie is in the format of Susumu Yata's darts-clone. Each 32-bit unit has the byte that leads to
it in bits 0-7, a flag in bit 8 if a key ends there, and the offset of its children in bits 10-31,
shifted left by 8 more if bit 9 is set. A unit with bit 31 set holds a replacement's position.
"""

import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator

from pytok_port._lazy import cached_property
from pytok_port.errors import TokenizerError
from pytok_port.text.utf8 import char_start, char_width
from pytok_port.unicode import graphemes
from pytok_port.unicode.forms import Edit

# The reference looks a grapheme up whole only if it is shorter than this many bytes.
_SHORT_GRAPHEME = 6


class Charsmap:
    def __init__(self, data: bytes) -> None:
        size = int.from_bytes(data[:4], "little")
        if data and (len(data) < 4 + size or size % 4):
            raise TokenizerError("the character map is cut off")
        self.units = array("I", data[4 : 4 + size])
        if sys.byteorder == "big":
            self.units.byteswap()
        self.replacements = data[4 + size :] + b"\0"
        try:
            self.replacements.decode()
        except UnicodeDecodeError:
            raise TokenizerError("the character map's replacements are not UTF-8") from None

    def _unit(self, node: int) -> int:
        return self.units[node] if node < len(self.units) else 1 << 31

    def _walk(self, data: bytes, start: int) -> Iterator[tuple[int, int]]:
        """Follow the trie from `start`. Give each byte's unit, and the node of its children."""
        node = _offset(self._unit(0))
        for position in range(start, len(data)):
            unit = self._unit(node := node ^ data[position])
            if data[position] == 0 or unit & 0x800000FF != data[position]:
                return
            node ^= _offset(unit)
            yield unit, node

    def matches(self, data: bytes, start: int = 0) -> Iterator[tuple[int, str]]:
        """The end and the replacement of each key found at `start`, shortest first."""
        for end, (unit, node) in enumerate(self._walk(data, start), start + 1):
            at = self._unit(node) & 0x7FFFFFFF
            # A damaged map may point anywhere. Such entries count as absent.
            whole = char_start(self.replacements, at) == at and char_start(data, end) == end
            if unit & 0x100 and at < len(self.replacements) and whole:
                yield end, self.replacements[at : self.replacements.index(0, at)].decode()

    def may_span(self, pair: str) -> bool:
        """False only if no key holds these two characters side by side."""
        first = len(pair[0].encode())
        return pair.encode()[first - 1 : first + 1] in self._adjacent_bytes

    def split_settled(self, text: str) -> tuple[str, str]:
        """Split a stream's text into a start that no later text can change, and the rest."""
        data, position = text.encode(), 0
        while position < len(data) and not self._starts_key(data, position):
            ends = [end for end, _ in self.matches(data, position)]
            position = ends[-1] if ends else position + char_width(data[position])
        return data[:position].decode(), data[position:].decode()

    def _starts_key(self, data: bytes, start: int) -> bool:
        """Whether all the bytes from `start` on are the start of some key."""
        return sum(1 for _ in self._walk(data, start)) == len(data) - start

    @cached_property
    def _adjacent_bytes(self) -> set[bytes]:
        labels: dict[int, list[int]] = defaultdict(list)
        edges = [
            (at, unit) for at, unit in enumerate(self.units) if unit & 0xFF and unit >> 31 == 0
        ]
        for at, unit in edges:
            labels[at ^ unit & 0xFF].append(unit & 0xFF)
        return {
            bytes([unit & 0xFF, following])
            for at, unit in edges
            for following in labels.get(at ^ _offset(unit), ())
        }

    def _shortest(self, text: str) -> str | None:
        return next((replacement for _, replacement in self.matches(text.encode())), None)

    def edits_by_grapheme(self, text: str) -> list[Edit]:
        """Apply the map as the reference does: a short grapheme becomes its shortest match."""
        edits: list[Edit] = []
        for cluster in graphemes.clusters(text):
            short = len(cluster.encode()) < _SHORT_GRAPHEME
            if short and (replacement := self._shortest(cluster)) is not None:
                _substitute(edits, len(cluster), replacement)
                continue
            for char in cluster:
                replacement = self._shortest(char)
                _substitute(edits, 1, char if replacement is None else replacement)
        return edits

    def longest_matches(
        self, text: str, protected: list[str]
    ) -> Iterator[tuple[Iterable[int], str]]:
        """Apply the map as SentencePiece does.

        For each match, it gives the index in `text` that each output character came from, and then
        the output.
        """
        data = text.encode()
        index = position = 0
        while index < len(text):
            kept = max((p for p in protected if text.startswith(p, index)), key=len, default="")
            found = [] if kept else list(self.matches(data, position))
            source = data[position : found[-1][0]].decode() if found else kept or text[index]
            if found:
                yield [index] * len(found[-1][1]), found[-1][1]
            else:
                yield range(index, index + len(source)), source
            index += len(source)
            position += len(source.encode())


def _offset(unit: int) -> int:
    return unit >> 10 << ((unit & 0x200) >> 6)


def _substitute(edits: list[Edit], old_length: int, new: str) -> None:
    edits += [(char, int(index >= old_length)) for index, char in enumerate(new)]
    # A removal is recorded on the edit before it. At the text's start there is none, so the
    # reference forgets it, and its later offsets are too low. Ours must match.
    if len(new) < old_length and edits:
        edits[-1] = (edits[-1][0], edits[-1][1] + len(new) - old_length)
