"""Operations on one component of a tokenizer."""

from __future__ import annotations

from typing import Any

from pytok_port.components.added_tokens import read_new_tokens
from pytok_port.components.definition import Definition
from pytok_port.components.models import read_model, write_model
from pytok_port.engine.fields import read_component
from pytok_port.port.operations.group import File, Group, model_info
from pytok_port.text.utf8 import checked_str


class ComponentOperations(Group):
    def add_tokens(self, key: bytes, tokens: list[Any], special: bool) -> object:
        """The part of the added tokens, with these among them."""
        new = read_new_tokens(tokens, special=special)
        pipeline = self._engine(key).pipeline.with_tokens(new, self._limits)
        return self._cache.export("added_tokens", pipeline.added_tokens)

    def model(self, options: Definition, files: list[File]) -> Definition:
        """A model's part, from its definition or from its options and files."""
        definition = self.read_model(options, files) if files else options
        model = read_model(definition, self._limits)
        return {"model": self._cache.export("model", model), "model_info": model_info(model)}

    def read_model(self, options: Definition, files: list[File]) -> Definition:
        """A model's definition, from files such as vocab.json and merges.txt."""
        from pytok_port.formats import model_files

        return model_files.read(options, list(map(self._source, files)), self._limits)

    def model_definition(self, key: bytes) -> Definition:
        """The model as tokenizer.json has it."""
        return write_model(self._engine(key).pipeline.model)

    def model_files(self, key: bytes) -> list[tuple[str, str]]:
        """The name and text of each of the model's own files."""
        from pytok_port.formats import model_files

        return list(model_files.write(self._engine(key).pipeline.model).items())

    def check(self, role: str, definition: Definition) -> None:
        """Raise if `definition` is not a valid value for the field `role` of tokenizer.json."""
        read_component(role, definition, self._limits)

    def normalize(self, normalizer: Definition, text: bytes) -> str:
        """Run a normalizer alone."""
        stage = read_component("normalizer", normalizer, self._limits)
        return str(stage.normalize(checked_str(text)))

    def pre_tokenize(self, pre_tokenizer: Definition, text: bytes) -> object:
        """Run a pre-tokenizer alone."""
        stage = read_component("pre_tokenizer", pre_tokenizer, self._limits)
        return stage.pre_tokenize(checked_str(text))

    def decode_tokens(self, decoder: Definition, tokens: list[bytes]) -> str:
        """Run a decoder alone."""
        stage = read_component("decoder", decoder, self._limits)
        return str(stage.decode(list(map(checked_str, tokens))))
