"""SentencePiece's BPE, for the vocabularies whose merging no list of pairs can express."""

import heapq
from array import array
from itertools import accumulate

from pytok_port import kernels
from pytok_port.components.definition import Fields, checked
from pytok_port.components.models.base import MARKER, RunningScore, Token
from pytok_port.components.models.bpe import BPE
from pytok_port.components.models.vocabulary import Packed, Vocabulary


class ScoredBPE(BPE):
    """Merges any two neighbours whose joined text is a piece: lowest rank first, then leftmost.

    Only a .model file sets the `sentencepiece` field. Its `ranks` has each id's rank, or null if
    the piece never matches text. Its `unused` lists the ids that take part in merging, and then
    fall apart again. The merges in `table` serve only to save a tokenizer.json.
    """

    kernel_reads_bytes = False

    def __init__(self, fields: Fields, vocabulary: Vocabulary, table: Packed) -> None:
        super().__init__(fields, vocabulary, table)
        own = Fields(fields.get("sentencepiece", dict), f"{fields.path}.sentencepiece")
        self.ranks = own.each("ranks", lambda n, at: None if n is None else checked(n, int, at))
        count = len(self.ranks)
        if count <= vocabulary.highest_id or any((rank or 0) >= count for rank in self.ranks):
            own.refuse("ranks", "a rank for each piece, below the number of pieces")
        self.unused = set(own.each("unused", lambda n, at: checked(n, int, at)))

    def find_joiners(self) -> set[str] | None:
        # An unknown marker would join the unknown text before it.
        if self._matching_id(MARKER) is None:
            return None
        return {text[-1] for text in self.vocabulary.texts_before(MARKER)}

    def can_read_spaces(self) -> bool:
        return False

    def _matching_id(self, text: str) -> int | None:
        token_id = self.vocabulary.id_of(text)
        return None if token_id is None or self.ranks[token_id] is None else token_id

    def tokenize(self, word: str, running_score: RunningScore) -> list[Token]:  # noqa: ARG002
        position = list(accumulate((len(char.encode()) for char in word), initial=0))
        stops = self._longest_usable(word)
        tokens: list[Token] = []
        index = 0
        while index < len(word):
            piece, start, stop = word[index : stops[index]], position[index], position[stops[index]]
            index = stops[index]
            byte_ids = [n for byte in piece.encode() if (n := self.byte_ids[byte]) is not None]
            if (token_id := self._matching_id(piece)) is not None:
                tokens.append((token_id, start, stop))
            elif len(byte_ids) == stop - start:
                tokens += [(n, at, at + 1) for at, n in enumerate(byte_ids, start)]
            else:
                unknown = self.require_unknown()
                if tokens and tokens[-1][0] == unknown:
                    _, start, _ = tokens.pop()
                tokens.append((unknown, start, stop))
        return tokens

    def _longest_usable(self, word: str) -> list[int]:
        """For each character, the end of the last symbol that started there and isn't unused.

        If "ab" is unused and "abc" is not, "abc" is one token, and "abd" is a, b and d.
        """
        end = len(word)
        # A symbol is known by its start. One that has joined the symbol before it stops at 0.
        stops, before = list(range(1, end + 1)), list(range(-1, end))
        usable = stops.copy()
        queue: list[tuple[int | None, int, int, int]] = []

        def offer(left: int) -> None:
            if left >= 0 and stops[left] < end:
                stop = stops[stops[left]]
                if (token_id := self._matching_id(word[left:stop])) is not None:
                    heapq.heappush(queue, (self.ranks[token_id], left, stop, token_id))

        for index in range(end):
            offer(index)
        while queue:
            _, left, stop, token_id = heapq.heappop(queue)
            right = stops[left]
            if not 0 < right < end or stops[right] != stop:
                continue
            stops[left], stops[right], before[stop] = stop, 0, left
            if token_id not in self.unused:
                usable[left] = stop
            offer(before[left])
            offer(left)
        return usable

    def build_kernel(self) -> "kernels.Model":
        return kernels.ScoredBPE(
            *self.kernel_arguments(),
            ranks=array("i", [-1 if rank is None else rank for rank in self.ranks]).tobytes(),
            unused=bytes(token_id in self.unused for token_id in range(len(self.ranks))),
            byte_ids=self.byte_ids,
        )
