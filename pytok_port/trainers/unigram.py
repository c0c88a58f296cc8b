"""Training Unigram: fit the scores of many pieces, drop the least useful, and repeat."""

import math
from array import array

from pytok_port import kernels
from pytok_port.components.definition import Definition, Fields
from pytok_port.components.models.unigram import UNKNOWN_PENALTY
from pytok_port.components.models.vocabulary import Vocabulary
from pytok_port.engine.pipeline import Pipeline
from pytok_port.errors import TokenizerError
from pytok_port.trainers import seeds
from pytok_port.trainers.base import Trainer, count_chars, read_alphabet
from pytok_port.trainers.lattice import Lattice
from pytok_port.trainers.progress import Progress

# Scores by piece.
_Pieces = dict[str, float]
_LEAST_EXPECTED = 0.5


class UnigramTrainer(Trainer):
    default_vocab_size = 8000

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.initial_alphabet = read_alphabet(fields)
        self.unk_token = fields.optional("unk_token", str)
        self.fits_per_round = fields.get("n_sub_iterations", int, 2)
        self.max_piece_length = fields.get("max_piece_length", int, 16)
        self.seed_size = fields.get("seed_size", int, 1_000_000)
        self.shrinking_factor = fields.get("shrinking_factor", float, 0.75)
        if not 0 < self.shrinking_factor < 1:
            fields.refuse("shrinking_factor", "a number between 0 and 1")
        self.reserved = list(dict.fromkeys(self.special_texts))
        if self.unk_token is not None and self.unk_token not in self.reserved:
            self.reserved.insert(0, self.unk_token)

    def inherit(self, pipeline: Pipeline) -> None:
        """Keep the model's unknown token, if the trained tokenizer will have that token anyway."""
        unknown_id = pipeline.model.unknown_id()
        if self.unk_token is not None or unknown_id is None:
            return
        token = pipeline.model.vocabulary.token_of(unknown_id)
        if token is not None and token in (*self.reserved, *pipeline.added_tokens.by_content):
            self.unk_token = token
            self.reserved = list(dict.fromkeys([*self.reserved, token]))

    def train(self, words: dict[str, int], report: Progress) -> Definition:
        chars = count_chars(words)
        required = sorted((chars.keys() | self.initial_alphabet) - set(self.reserved))
        if len(required) + len(self.reserved) > self.vocab_size:
            raise TokenizerError(
                f"vocab_size is {self.vocab_size}, too small for the corpus's {len(required)} "
                f"characters and {len(self.reserved)} special tokens"
            )
        pieces = self._seed(words, dict(chars.most_common()), report)
        corpus = [word.encode() for word in words], list(words.values())
        # Pruning stops a tenth above `vocab_size`, and `_choose` then drops the last pieces.
        target, first_size = self.vocab_size * 11 // 10, len(pieces)
        while True:
            for _ in range(self.fits_per_round):
                pieces = _fit(pieces, *corpus)
            report("prune", first_size - max(len(pieces), target), max(first_size - target, 0))
            if len(pieces) < target:
                break
            size = max(target - 1, int(len(pieces) * self.shrinking_factor))
            pieces, before = _prune(pieces, size, *corpus), len(pieces)
            if len(pieces) == before:
                break
        vocab = [(token, 0.0) for token in self.reserved] + self._choose(pieces, required)
        unk_id = None if self.unk_token is None else self.reserved.index(self.unk_token)
        return {"vocab": vocab, "unk_id": unk_id}

    def _seed(self, words: dict[str, int], chars: dict[str, int], report: Progress) -> _Pieces:
        found = seeds.repeats(words, self.max_piece_length, report)
        ranked = sorted(((count * len(piece), piece) for piece, count in found), reverse=True)
        counts = chars | {piece: n for n, piece in ranked[: max(self.seed_size - len(chars), 0)]}
        total = math.log(sum(counts.values()))
        return {piece: math.log(count) - total for piece, count in counts.items()}

    def _choose(self, pieces: _Pieces, required: list[str]) -> list[tuple[str, float]]:
        lowest = min(pieces.values(), default=0.0)
        chosen = {char: pieces.get(char, lowest) for char in required}
        others = [piece for piece in pieces if piece not in chosen and piece not in self.reserved]
        room = self.vocab_size - len(self.reserved) - len(chosen)
        chosen |= {piece: pieces[piece] for piece in others[:room]}
        return sorted(chosen.items(), key=lambda entry: (-entry[1], entry[0]))


def _lattice(pieces: _Pieces) -> "Lattice | kernels.Lattice":
    vocabulary = Vocabulary.numbering(pieces)
    scores = array("d", pieces.values()).tobytes()
    unknown_score = min(pieces.values(), default=0.0) - UNKNOWN_PENALTY
    if kernels.ENABLED:
        return kernels.Lattice(vocabulary.kernel, scores, unknown_score)
    return Lattice(vocabulary, scores, unknown_score)


def _fit(pieces: _Pieces, words: list[bytes], weights: list[int]) -> _Pieces:
    """One step of expectation maximization. The digamma function is a prior against rare pieces."""
    expected = zip(pieces, _lattice(pieces).expected(words, weights), strict=True)
    counts = {piece: count for piece, count in expected if count >= _LEAST_EXPECTED}
    total = _digamma(math.fsum(counts.values()) or 1.0)
    return {piece: _digamma(count) - total for piece, count in counts.items()}


def _prune(pieces: _Pieces, size: int, words: list[bytes], weights: list[int]) -> _Pieces:
    """Keep the characters, and then the pieces whose loss would lower the likelihood most."""
    lattice = _lattice(pieces)
    # The last entry counts the unknown piece.
    uses = [0] * (len(pieces) + 1)
    for word, weight in zip(words, weights, strict=True):
        for token_id in lattice.best(word, True)[1]:
            uses[token_id] += weight
    total = sum(uses)
    losses: dict[str, float] = {}
    for piece, count in zip(pieces, uses, strict=False):
        if len(piece) == 1:
            losses[piece] = math.inf
        elif count:
            _, split = lattice.best(piece.encode(), False)
            # The reference scales by the number of all pieces here, where SentencePiece takes
            # the length of `split`. Its vocabularies are the ones to match.
            new_total = math.log(total + count * len(pieces))
            without = sum(math.log(uses[other] + count) - new_total for other in split)
            losses[piece] = count * (math.log(count / total) - without)
    kept = sorted(losses, key=losses.__getitem__, reverse=True)[:size]
    return {piece: pieces[piece] for piece in kept}


def _digamma(value: float) -> float:
    """By the recurrence ψ(x) = ψ(x + 1) - 1/x, and then the asymptotic series."""
    result = 0.0
    while value < 8:
        result, value = result - 1 / value, value + 1
    square = 1 / (value * value)
    series = square * (1 / 12 - square * (1 / 120 - square / 252))
    return result + math.log(value) - 0.5 / value - series
