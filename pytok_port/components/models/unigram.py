"""Unigram: the pieces whose scores have the highest sum."""

import math
from array import array
from functools import partial
from itertools import accumulate

from pytok_port import kernels
from pytok_port._lazy import cached_property
from pytok_port.components.definition import Definition, Fields, checked, refuse
from pytok_port.components.models.base import MARKER, Model, RunningScore, Token
from pytok_port.components.models.vocabulary import Packed, Vocabulary
from pytok_port.limits import Limits

UNKNOWN_PENALTY = 10.0
# SentencePiece moves its sums back to zero once they pass this, to keep their precision.
_RESET_BEYOND = 100_000.0

# The best way to reach a position: its score, and the start and id of its last piece.
_Path = tuple[float, int, int]


def _float32(value: float) -> float:
    return array("f", [value])[0]


class Unigram(Model):
    """`table` holds the scores.

    Only a .model file sets the `sentencepiece` field, which lists the ids that never match
    text. With it, scores are summed as SentencePiece does: in float32, over the whole text.
    """

    def __init__(self, fields: Fields, vocabulary: Vocabulary, table: Packed) -> None:
        super().__init__(fields, vocabulary, table)
        self.scores = memoryview(table).cast("d")
        if len(self.scores) <= vocabulary.highest_id:
            fields.refuse("vocab", "a score for each piece")
        self.verbatim_id = fields.optional("unk_id", int)
        if self.verbatim_id is not None and self.verbatim_id >= len(vocabulary):
            fields.refuse("unk_id", f"an id below the vocabulary's size, {len(vocabulary)}")
        fallback = fields.get("byte_fallback", bool, default=False)
        self.byte_ids: list[int | None] = vocabulary.byte_ids() if fallback else [None] * 256
        self.keeps_running_score = "sentencepiece" in fields.data
        self.hidden: set[int] = set()
        if self.keeps_running_score:
            self.hidden = set(fields.each("sentencepiece", lambda n, at: checked(n, int, at)))
        self.min_score: float = vocabulary.tables.fact("least score", self._least_score)
        self._round = _float32 if self.keeps_running_score else float
        self.unknown_score = self._round(self.min_score - UNKNOWN_PENALTY)

    def _least_score(self) -> float:
        usable = (score for n, score in enumerate(self.scores) if n not in self.hidden)
        return min(usable if self.hidden else self.scores, default=0.0)

    @classmethod
    def read_tables(cls, fields: Fields, limits: Limits) -> tuple[Vocabulary, bytes]:
        entries = fields.get("vocab", list)
        try:
            scores = array("d", [score for _, score in entries])
            vocabulary = Vocabulary.of([piece for piece, _ in entries], range(len(entries)), limits)
        except (TypeError, ValueError, OverflowError):
            for index, entry in enumerate(entries):
                path = f"{fields.path}.vocab[{index}]"
                if not isinstance(entry, list | tuple) or len(entry) != 2:
                    refuse(path, "a piece and its score", entry)
                checked(entry[0], str, path)
                checked(entry[1], float, path)
            raise
        if not math.isfinite(sum(scores)):
            fields.refuse("vocab", "finite scores")
        return vocabulary, scores.tobytes()

    def write_tables(self) -> Definition:
        return {"vocab": [[piece, self.scores[n]] for piece, n in self.vocabulary.entries()]}

    def unknown_id(self) -> int | None:
        return self.verbatim_id

    def missing_unknown(self) -> str:
        return "the text has an unknown character, and the model has no unk_id"

    def find_joiners(self) -> set[str] | None:
        # The reference starts each word's sum at zero, so there a split could change rounding.
        if not self.keeps_running_score or self.vocabulary.id_of(MARKER) in (None, *self.hidden):
            return None
        return {text[-1] for text in self.vocabulary.texts_before(MARKER)}

    @cached_property
    def _pieces(self) -> tuple[dict[str, int], int]:
        pieces = {p: n for p, n in self.vocabulary.entries() if n not in self.hidden}
        return pieces, max([1, *map(len, pieces)])

    def tokenize(self, word: str, running_score: RunningScore) -> list[Token]:
        pieces, _ = self._pieces
        position = list(accumulate((len(char.encode()) for char in word), initial=0))
        tokens: list[Token] = []
        for start, stop in self._best_spans(word, running_score):
            piece = word[start:stop]
            ids = [pieces[piece]] if piece in pieces else self._fallback(piece)
            tokens += [(token_id, position[start], position[stop]) for token_id in ids]
        return tokens

    def _fallback(self, piece: str) -> list[int]:
        ids = [token_id for byte in piece.encode() if (token_id := self.byte_ids[byte]) is not None]
        return ids if len(ids) == len(piece.encode()) else [self.require_unknown()]

    def _best_spans(self, word: str, running_score: RunningScore) -> list[tuple[int, int]]:
        """The best segmentation, with neighbouring unknown characters as one span."""
        best = self._search(word, running_score.score if self.keeps_running_score else 0.0)
        running_score.score = best[len(word)][0]
        spans: list[tuple[int, int]] = []
        stop, unknown_follows = len(word), False
        while stop:
            _, start, token_id = best[stop]
            unknown = token_id == self.verbatim_id
            spans.append((start, spans.pop()[1] if unknown and unknown_follows else stop))
            stop, unknown_follows = start, unknown
        return spans[::-1]

    def _search(self, word: str, score: float) -> dict[int, _Path]:
        """Viterbi. Of equal sums the first found wins, which has the longest last piece."""
        pieces, longest = self._pieces
        best: dict[int, _Path] = {0: (score, 0, 0)}
        for start in range(len(word)):
            stops = range(start + 1, min(start + longest, len(word)) + 1)
            if self.keeps_running_score and abs(offset := best[start][0]) > _RESET_BEYOND:
                for at in best.keys() & {start, *stops}:
                    best[at] = (_float32(best[at][0] - offset), *best[at][1:])
            for stop in stops:
                token_id = pieces.get(word[start:stop])
                if token_id is None and stop > start + 1:
                    continue
                gain = self.unknown_score if token_id is None else self.scores[token_id]
                total = self._round(best[start][0] + gain)
                if stop not in best or total > best[stop][0]:
                    best[stop] = (
                        total,
                        start,
                        self.require_unknown() if token_id is None else token_id,
                    )
        return best

    def kernel_cut(self) -> "kernels.PreTokenizerStep | None":
        # If text could match the unknown token, that would fuse with unknown text beside it.
        if self.joiners is not None and self.verbatim_id in self.hidden:
            return self.kernel_cut_anywhere(self.hidden)
        return super().kernel_cut()

    def build_kernel(self) -> "kernels.Model":
        build_first_chars = partial(kernels.build_first_chars, self.vocabulary.kernel)
        return kernels.Unigram(
            *self.kernel_arguments(),
            trie=self.kernel_trie(self.hidden, None),
            first_chars=self.vocabulary.tables.get("first chars", build_first_chars),
            scores=memoryview(self.table),
            unknown_score=self.unknown_score,
            byte_ids=self.byte_ids,
            reset_beyond=_RESET_BEYOND if self.keeps_running_score else 0.0,
        )
