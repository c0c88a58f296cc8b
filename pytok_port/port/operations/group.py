"""What the groups of operations share: the worker's cache, and exporting a tokenizer."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pytok_port.components.definition import Definition
from pytok_port.components.models import Model
from pytok_port.components.models.unigram import Unigram
from pytok_port.engine import Engine
from pytok_port.port.cache import Cache

if TYPE_CHECKING:
    from pytok_port.sources.file import Source

# A file's name, if it has one, and its bytes.
File = list[Any]


class Group:
    """`self._engine(key)` gives the tokenizer that a key names, or raises `MissingPartsError`."""

    def __init__(self, cache: Cache, report_progress: Callable[[list[Any]], None]) -> None:
        self._cache = cache
        self._engine = cache.engine
        self._limits = cache.limits
        self._report_progress = report_progress

    def _source(self, file: File) -> Source:
        from pytok_port.sources.file import Source

        name, data = file
        return Source.of(data, name, self._limits)

    def _export(self, engine: Engine) -> Definition:
        """A tokenizer as the client holds it: its parts, its settings and its config."""
        exported = self._cache.export_engine(engine)
        exported["model_info"] = model_info(engine.pipeline.model)
        if config := engine.config:
            ids = {token: engine.pipeline.token_to_id(token) for token in config.tokens.values()}
            known = {token: found for token, found in ids.items() if found is not None}
            exported["config"] = config.definition | {"ids": known}
            if config.generation_config:
                exported["generation_config"] = config.generation_config
            if config.load_warnings:
                exported["warnings"] = config.load_warnings
        return exported


def model_info(model: Model) -> Definition:
    options = {name: value for name, value in model.definition.items() if name != "sentencepiece"}
    lowest = {"min_score": model.min_score} if isinstance(model, Unigram) else {}
    return options | lowest | {"vocab_size": len(model.vocabulary)}
