"""Operations that make or save a whole tokenizer."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pytok_port.components.definition import Definition
from pytok_port.engine.config import Config
from pytok_port.port.operations.group import File, Group

if TYPE_CHECKING:
    from pytok_port.formats.folder.saving import Plan
    from pytok_port.port.sent_folder import Files, Lists


class LoadingOperations(Group):
    def load(
        self,
        file: File,
        form: str | None,
        tiktoken_encoding: str | None,
        tiktoken_pattern: str | None = None,
        tiktoken_special_tokens: dict[str, int] | None = None,
    ) -> Definition:
        """A tokenizer from one file."""
        from pytok_port import formats
        from pytok_port.formats import tiktoken

        options = tiktoken.Options(tiktoken_encoding, tiktoken_pattern, tiktoken_special_tokens)
        return self._export(formats.load(self._source(file), form, options, self._limits))

    def load_folder(
        self,
        name: str,
        files: Files,
        lists: Lists,
        only: str | None,
        form: str | None,
        tiktoken_options: list[Any],
    ) -> Definition:
        """A tokenizer from a model's files, or the names of those that the client must send."""
        from pytok_port.formats import loading, tiktoken
        from pytok_port.port import sent_folder

        folder = sent_folder.SentFolder(name, files, lists, self._limits)
        ranks = tiktoken.Options(*tiktoken_options)
        options = loading.Options(form=form, ranks=ranks, limits=self._limits)
        try:
            return self._export(loading.read(folder, only, options))
        except sent_folder.NeedsError as error:
            return {"needs": error.needs}

    def repo_listing(self, answer: bytes) -> tuple[str | None, list[str] | None]:
        """The commit and the paths in the Hub's description of a repository."""
        from pytok_port.sources.listing import read_listing

        return read_listing(answer)

    def build(self, document: Definition) -> Definition:
        """A tokenizer from tokenizer.json as a map."""
        from pytok_port.formats import tokenizer_json

        return self._export(tokenizer_json.build(document, self._limits))

    def train(self, key: bytes, paths: list[str], options: Definition) -> Definition:
        """A trained tokenizer. It reports its progress on the way."""
        from pytok_port import trainers

        def report(phase: str, done: int, total: int | None) -> None:
            self._report_progress([phase, done, total])

        files = trainers.Files(paths, self._limits)
        return self._export(trainers.train(self._engine(key), files, options, report))

    def save(self, key: bytes, pretty: bool) -> tuple[str, list[str]]:
        """The text of tokenizer.json, and warnings."""
        from pytok_port.formats import tokenizer_json

        return tokenizer_json.write(self._engine(key), pretty=pretty)

    def save_folder(
        self, key: bytes, config: Definition, generation_config: str | None = None
    ) -> Plan:
        """What the client must write and remove to save a model's folder."""
        from pytok_port.formats.folder import saving

        whole = Config(**config, generation_config=generation_config)
        return saving.plan(replace(self._engine(key), config=whole))
