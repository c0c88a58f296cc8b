"""Text to tokens in plain Python. This defines the result that the kernels must give."""

from array import array
from collections.abc import Iterator

from pytok_port.components.added_tokens import Finder
from pytok_port.components.guard import Guard
from pytok_port.components.models.base import MARKER, Model, RunningScore, Token
from pytok_port.components.normalizers import Normalizer
from pytok_port.components.pre_tokenizers import PreTokenizer
from pytok_port.text.aligned import Aligned
from pytok_port.text.packed_tokens import Run
from pytok_port.text.utf8 import char_width

_CACHED_WORDS = 50_000
_CACHED_WORD_LENGTH = 64


class PlainEncoder:
    """Has the methods of `kernels.Encoder`. Their texts are valid UTF-8."""

    def __init__(
        self,
        model: Model,
        finders: tuple[Finder, Finder],
        normalizer: Normalizer | None,
        pre_tokenizer: PreTokenizer | None,
    ) -> None:
        self._model = model
        self._finders = finders
        self._normalizer = normalizer
        self._pre_tokenizer = pre_tokenizer
        self._cache: dict[str, list[Token]] = {}

    def size(self) -> int:
        """Roughly the bytes that the word cache holds."""
        return 400 * len(self._cache)

    def _words(self, text: bytes, guard: Guard | None) -> Iterator[tuple[Aligned, int | None]]:
        """Each word, and each added token with its id."""
        raw, normalized = self._finders
        for segment, raw_id in raw.split(Aligned.of(text.decode()), guard):
            if raw_id is not None:
                yield segment, raw_id
                continue
            clean = self._normalizer.apply(segment) if self._normalizer else segment
            for piece, added_id in normalized.split(clean, guard):
                if added_id is None and self._pre_tokenizer:
                    yield from ((word, None) for word in self._pre_tokenizer.split(piece))
                else:
                    yield piece, added_id

    def _tokenize(self, word: str, running_score: RunningScore) -> list[Token]:
        if (tokens := self._cache.get(word)) is None:
            tokens = self._model.tokenize(word, running_score)
            if self._model.repeatable and len(word) <= _CACHED_WORD_LENGTH:
                if len(self._cache) >= _CACHED_WORDS:
                    self._cache.clear()
                self._cache[word] = tokens
        return tokens

    def encode(self, text: bytes, guard: Guard | None = None) -> bytes:
        """The data of a `Run`."""
        ids, offsets, words, tokens = [], [], [], []
        running_score = RunningScore()
        for index, (word, added_id) in enumerate(self._words(text, guard)):
            data = word.text.encode()
            pairs = zip(word.text, word.origins, strict=True)
            origins = [origin for char, origin in pairs for _ in char.encode()]
            found = (
                self._tokenize(word.text, running_score)
                if added_id is None
                else [(added_id, 0, len(data))]
            )
            for token_id, start, stop in found:
                # Byte fallback with a subword prefix gives more bytes than the word has.
                first, last = origins[min(start, len(data) - 1)], origins[min(stop, len(data)) - 1]
                ids.append(token_id)
                offsets.append(
                    (max(first, ~first), ~last if last < 0 else last + char_width(text[last]))
                )
                words.append(index)
                verbatim = added_id is not None or token_id == self._model.verbatim_id
                name = None if verbatim else self._model.vocabulary.token_by_id[token_id]
                tokens.append(data[start:stop].decode() if name is None else name)
        return Run.of(ids, offsets, words, tokens).data

    def ids(
        self, text: bytes, before: bytes = b"", after: bytes = b"", guard: Guard | None = None
    ) -> "array[int]":
        """The ids alone, between two buffers of packed ids."""
        return array("I", before) + self.resume(text, 0, 0.0, guard)[0] + array("I", after)

    def count(self, text: bytes) -> int:
        return len(self.ids(text))

    def resume(
        self, text: bytes, at_token: int, score: float, guard: Guard | None = None
    ) -> "tuple[array[int], float]":
        """The ids and the final running score, for a stream that goes on from earlier text.

        The running score is set to `score` after the first `at_token` tokens, which the stream has
        already sent.
        """
        ids = array("I")
        running_score = RunningScore()
        for word, added_id in self._words(text, guard):
            for piece in self._pieces(word.text) if added_id is None else [word.text]:
                if len(ids) == at_token:
                    running_score.score = score
                tokens = (
                    self._tokenize(piece, running_score) if added_id is None else [(added_id, 0, 0)]
                )
                ids.extend([token_id for token_id, _, _ in tokens])
        return ids, running_score.score

    def _pieces(self, word: str) -> list[str]:
        """Split a long word before each marker that no token joins to the character before it.

        The tokens stay the same, but the pieces can be cached, and `resume` can start at one.
        """
        if MARKER not in word[1:] or (joiners := self._model.joiners) is None:
            return [word]
        splits = [
            i for i in range(1, len(word)) if word[i] == MARKER and word[i - 1] not in joiners
        ]
        return [
            word[start:stop] for start, stop in zip([0, *splits], [*splits, len(word)], strict=True)
        ]

    def words(self, text: bytes) -> list[bytes]:
        """What the model would be given, and the added tokens. Training counts these."""
        return [word.text.encode() for word, _ in self._words(text, None)]
