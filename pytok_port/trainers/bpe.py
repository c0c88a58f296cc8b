"""Training BPE and WordPiece: merge the most frequent pair, again and again."""

import heapq
from array import array
from collections.abc import Iterator

from pytok_port import kernels
from pytok_port.components.definition import Definition, Fields
from pytok_port.engine.pipeline import Pipeline
from pytok_port.trainers.base import Trainer, count_chars, read_alphabet
from pytok_port.trainers.pairs import Pairs
from pytok_port.trainers.progress import Progress

_MERGES_PER_REPORT = 256


class _Numbering(dict[str, int]):
    """A vocabulary that gives the next free id to any new token that is looked up."""

    def __missing__(self, token: str) -> int:
        self[token] = len(self)
        return self[token]


class BpeTrainer(Trainer):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.min_frequency = fields.get("min_frequency", int, 0)
        self.limit_alphabet = fields.optional("limit_alphabet", int)
        self.initial_alphabet = read_alphabet(fields)
        self.prefix = fields.optional("continuing_subword_prefix", str)
        self.suffix = fields.optional("end_of_word_suffix", str)
        self.max_token_length = fields.optional("max_token_length", int)

    def inherit(self, pipeline: Pipeline) -> None:
        if self.prefix is None:
            self.prefix = pipeline.model.definition["continuing_subword_prefix"]
        if self.suffix is None:
            self.suffix = pipeline.model.definition.get("end_of_word_suffix")

    def train(self, words: dict[str, int], report: Progress) -> Definition:
        alphabet = self._alphabet(words)
        vocab = _Numbering()
        for token in (*self.special_texts, *sorted(alphabet)):
            vocab.setdefault(token, len(vocab))
        # Symbols with an affix are numbered as they come. Frequent words go first, so
        # that ties between pairs favour common symbols.
        ordered = sorted(words, key=words.__getitem__, reverse=True)
        as_symbols = [
            array("I", map(vocab.__getitem__, self._symbols(w, alphabet))) for w in ordered
        ]
        kind = kernels.Pairs if kernels.ENABLED else Pairs
        pairs = kind([symbols.tobytes() for symbols in as_symbols], [words[w] for w in ordered])
        merges = list(self._merges(pairs, vocab, report))
        report("merge", len(vocab), len(vocab))
        return {
            "vocab": dict(vocab),
            "merges": merges,
            "continuing_subword_prefix": self.prefix,
            "end_of_word_suffix": self.suffix,
        }

    def _alphabet(self, words: dict[str, int]) -> set[str]:
        counts = count_chars(words)
        ranked = sorted(counts.keys() - self.initial_alphabet, key=lambda c: (-counts[c], c))
        return set([*sorted(self.initial_alphabet), *ranked][: self.limit_alphabet])

    def _symbols(self, word: str, alphabet: set[str]) -> list[str]:
        symbols = list(word)
        if self.prefix:
            symbols[1:] = map(self.prefix.__add__, word[1:])
        symbols[-1] += self.suffix or ""
        if alphabet.issuperset(word):
            return symbols
        return [symbol for symbol, char in zip(symbols, word, strict=True) if char in alphabet]

    def _merges(
        self, pairs: "Pairs | kernels.Pairs", vocab: _Numbering, report: Progress
    ) -> Iterator[list[str]]:
        """Of equally frequent pairs, the one with the lowest ids goes first."""
        tokens, lengths = list(vocab), [1] * len(vocab)
        queue = [(-pairs.count(pair), pair) for pair in pairs.take_new()]
        heapq.heapify(queue)
        while queue and len(vocab) < self.vocab_size:
            priority, pair = heapq.heappop(queue)
            # A queued pair's count can only fall, so a stale entry is corrected when it is popped.
            if (count := pairs.count(pair)) != -priority:
                heapq.heappush(queue, (-count, pair))
                continue
            if count < max(self.min_frequency, 1):
                break
            left, right = divmod(pair, 2**32)
            token = tokens[left] + tokens[right].removeprefix(self.prefix or "")
            if (merged := vocab[token]) == len(tokens):
                tokens.append(token)
                lengths.append(0)
            lengths[merged] = lengths[left] + lengths[right]
            yield [tokens[left], tokens[right]]
            pairs.merge(pair, merged)
            for new in pairs.take_new():
                longest = self.max_token_length
                if longest is None or lengths[new >> 32] + lengths[new & 0xFFFFFFFF] < longest:
                    heapq.heappush(queue, (-pairs.count(new), new))
            if len(vocab) % _MERGES_PER_REPORT == 0:
                report("merge", len(vocab), self.vocab_size)


class WordPieceTrainer(BpeTrainer):
    def train(self, words: dict[str, int], report: Progress) -> Definition:
        vocab = super().train(words, report)["vocab"]
        return {"vocab": vocab, "continuing_subword_prefix": self.prefix}
