"""A word-level baseline, after the eld_llm crate."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from pytok_port._lazy import cached_property
from pytok_port.components.definition import Fields
from pytok_port.components.models.vocabulary import Vocabulary
from pytok_port.engine import Engine
from pytok_port.errors import TokenizerError
from pytok_port.formats import tokenizer_json
from pytok_port.limits import DEFAULT_LIMITS, Limits
from pytok_port.sources.file import PathLike, Source, write_atomically
from pytok_port.text.utf8 import Text, pack_ids
from pytok_port.trainers import Files
from pytok_port.unicode import tables

# Words are lowercased, so none can be taken for this.
UNKNOWN = "<UNK>"


@dataclass(frozen=True, repr=False)
class NaiveTokenizer:
    """Each lowercased word is a token. Immutable: `train` returns a new tokenizer.

    >>> NaiveTokenizer(string_to_id={" ": 0, "a": 1, "<UNK>": 2}, unknown_token_id=2).encode("A b")
    [1, 0, 2]
    """

    tokenizer_path: str | None = None
    string_to_id: dict[str, int] = field(default_factory=dict)
    unknown_token_id: int | None = None
    # The size in bytes of each corpus, by name.
    corpus: dict[str, int] = field(default_factory=dict)

    name: ClassVar[str] = "NaiveTokenizer"

    @cached_property
    def id_to_string(self) -> dict[int, str]:
        """Each id's token."""
        return {token_id: token for token, token_id in self.string_to_id.items()}

    @property
    def vocab_size(self) -> int:
        """The number of tokens."""
        return len(self.string_to_id)

    @property
    def vocab_tokens(self) -> list[str]:
        """The tokens, in the order of their ids."""
        return sorted(self.string_to_id, key=self.string_to_id.__getitem__)

    @property
    def size(self) -> int:
        """The bytes of the saved file, or 0."""
        path = Path(self.tokenizer_path or "")
        return path.stat().st_size if path.is_file() else 0

    @cached_property
    def _engine(self) -> Engine:
        return engine_of(self, DEFAULT_LIMITS)

    def train(self, path: PathLike, corpus_name: str) -> "tuple[NaiveTokenizer, dict[str, float]]":
        """Add a file's words. Every id stays. The metrics hold `training_time` in seconds."""
        started = time.perf_counter()
        words = _word_engine({}, DEFAULT_LIMITS).pipeline.words
        seen: dict[bytes, None] = {}
        for line in Files([path], DEFAULT_LIMITS):
            seen |= dict.fromkeys(words(line))
        found = [word for word in map(bytes.decode, seen) if word.strip(tables.whitespace())]
        last = [UNKNOWN] if self.unknown_token_id is None else []
        new = [token for token in (" ", *found, *last) if token not in self.string_to_id]
        first_id = max(self.string_to_id.values(), default=-1) + 1
        vocab = self.string_to_id | {token: n for n, token in enumerate(new, first_id)}
        trained = replace(
            self,
            string_to_id=vocab,
            unknown_token_id=vocab[UNKNOWN] if last else self.unknown_token_id,
            corpus=self.corpus | {corpus_name: Path(path).stat().st_size},
        )
        return trained, {"training_time": time.perf_counter() - started}

    def encode(self, text: Text) -> list[int]:
        """The ids of the words and their spaces. Untrained, it raises `TokenizerError`."""
        return self._engine.ids([self._engine.checked(text)], False).tolist()

    def decode(self, ids: Iterable[int]) -> str:
        """Join the tokens, with the unknown token for an unknown id."""
        detokenizer, unknown = self._engine.pipeline.detokenizer, self.unknown_token_id or 0
        known = [token_id if token_id in self.id_to_string else unknown for token_id in ids]
        return detokenizer.decode(pack_ids(known), skip_special=False)

    def save(self, path: PathLike) -> "NaiveTokenizer":
        """Write JSON, and return the tokenizer with this as its path."""
        saved = replace(self, tokenizer_path=os.fspath(path))
        write_atomically(path, write(saved))
        return saved

    @staticmethod
    def load(path: PathLike) -> "NaiveTokenizer":
        """Read what `save` wrote. Any other file raises `TokenizerError`."""
        loaded = read(Source.read(path, DEFAULT_LIMITS), DEFAULT_LIMITS)
        return replace(loaded, tokenizer_path=os.fspath(path))


def _word_engine(model: dict[str, object], limits: Limits) -> Engine:
    document = {
        "model": {"type": "WordLevel", "vocab": {}} | model,
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Split", "pattern": {"Regex": r"\s+"}, "behavior": "Isolated"},
        "decoder": {"type": "Fuse"},
    }
    return tokenizer_json.build(document, limits)


def engine_of(naive: NaiveTokenizer, limits: Limits) -> Engine:
    if naive.unknown_token_id is None:
        raise TokenizerError("the tokenizer is not trained")
    unknown = naive.id_to_string[naive.unknown_token_id]
    return _word_engine({"vocab": naive.string_to_id, "unk_token": unknown}, limits)


def write(naive: NaiveTokenizer) -> str:
    names = ("string_to_id", "id_to_string", "corpus", "unknown_token_id", "tokenizer_path")
    return tokenizer_json.dumps({name: getattr(naive, name) for name in names}, pretty=False)


def read(source: Source, limits: Limits) -> NaiveTokenizer:
    with source.naming_errors():
        fields = Fields(source.json(), "tokenizer")
        vocab = fields.get("string_to_id", dict)
        Vocabulary.read(vocab, "string_to_id", limits)
        if fields.get("id_to_string", dict) != {str(n): token for token, n in vocab.items()}:
            fields.refuse("id_to_string", "the inverse of string_to_id")
        unknown = fields.optional("unknown_token_id", int)
        if unknown is not None and unknown not in vocab.values():
            fields.refuse("unknown_token_id", "the id of a token")
        corpus = fields.get("corpus", dict)
        if not all(type(size) is int for size in corpus.values()):
            fields.refuse("corpus", "sizes in bytes by name")
        return NaiveTokenizer(fields.optional("tokenizer_path", str), vocab, unknown, corpus)
