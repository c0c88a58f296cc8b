"""Operations of the classic tokenizers, which `pytok_port.classic` implements."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pytok_port.components.definition import Definition
from pytok_port.port.operations.group import File, Group

if TYPE_CHECKING:
    from pytok_port.classic.naive import NaiveTokenizer


class ClassicOperations(Group):
    def bpe_options(self, options: Definition, files: dict[str, File]) -> Definition:
        """A byte-level BPE tokenizer from options, some of which are files."""
        from pytok_port.classic import bpe_options

        sources: Definition = {name: self._source(file) for name, file in files.items()}
        return self._export(
            bpe_options.build_engine(bpe_options.BpeOptions(**options, **sources), self._limits)
        )

    def gpt2_vocab(self, file: File) -> dict[str, int]:
        """The tokens and ids of a vocabulary file."""
        from pytok_port.classic import gpt2_vocab

        return gpt2_vocab.read_values(self._source(file), self._limits)

    def naive_train(self, fields: Definition, path: str, corpus_name: str) -> object:
        """A naive tokenizer's fields after training, and its metrics."""
        from pytok_port.classic import naive

        trained, metrics = naive.NaiveTokenizer(**fields).train(path, corpus_name)
        return self._export_naive(trained), metrics

    def naive_load(self, file: File) -> Definition:
        """A naive tokenizer's fields, from its file."""
        from pytok_port.classic import naive

        return self._export_naive(naive.read(self._source(file), self._limits))

    def naive_save(self, fields: Definition) -> str:
        """The JSON of a naive tokenizer's file."""
        from pytok_port.classic import naive

        return naive.write(naive.NaiveTokenizer(**fields))

    def _export_naive(self, tokenizer: NaiveTokenizer) -> Definition:
        from pytok_port.classic import naive

        trained = tokenizer.unknown_token_id is not None
        engine = self._export(naive.engine_of(tokenizer, self._limits)) if trained else None
        names = ("string_to_id", "unknown_token_id", "corpus")
        return {name: getattr(tokenizer, name) for name in names} | {"tokenizer": engine}
