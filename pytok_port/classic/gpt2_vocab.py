"""GPT-2's vocabulary, after rust-tokenizers."""

from dataclasses import dataclass
from typing import ClassVar

from pytok_port._lazy import cached_property
from pytok_port.errors import TokenizerError
from pytok_port.formats.model_files import read_vocab_json
from pytok_port.limits import DEFAULT_LIMITS, Limits
from pytok_port.sources.file import PathLike, Source

_END_OF_TEXT = "<|endoftext|>"


@dataclass(frozen=True, repr=False)
class Gpt2Vocab:
    """Look-ups in a vocab.json, whose ids by token are `values`.

    `<|endoftext|>` is the unknown, BOS and EOS token, and the one special value.

    >>> Gpt2Vocab({"a": 0, "<|endoftext|>": 1}).token_to_id("b")
    1
    """

    values: dict[str, int]

    unknown_value: ClassVar[str] = _END_OF_TEXT
    bos_value: ClassVar[str] = _END_OF_TEXT
    eos_value: ClassVar[str] = _END_OF_TEXT

    @staticmethod
    def from_file(path: PathLike, *, limits: Limits = DEFAULT_LIMITS) -> "Gpt2Vocab":
        """Read a vocab.json. One without `<|endoftext|>` raises `TokenizerError`."""
        return Gpt2Vocab(read_values(Source.read(path, limits), limits))

    @cached_property
    def indices(self) -> dict[int, str]:
        """Each id's token."""
        return {token_id: token for token, token_id in self.values.items()}

    @property
    def special_values(self) -> dict[str, int]:
        """Each special token's id."""
        return {_END_OF_TEXT: self.values[_END_OF_TEXT]}

    @property
    def special_indices(self) -> dict[int, str]:
        """Each special id's token."""
        return {self.values[_END_OF_TEXT]: _END_OF_TEXT}

    def token_to_id(self, token: str) -> int:
        """A token's id, or else that of the unknown token."""
        return self.values.get(token, self.values[_END_OF_TEXT])

    def id_to_token(self, number: int) -> str:
        """The token that has this id, or else the unknown token."""
        return self.indices.get(number, _END_OF_TEXT)


def read_values(source: Source, limits: Limits) -> dict[str, int]:
    values = read_vocab_json(source, limits)
    with source.naming_errors():
        if _END_OF_TEXT not in values:
            raise TokenizerError(f"the vocabulary lacks the special token {_END_OF_TEXT}")
    return values
