"""The command that compares tokenizers."""

import time
from array import array
from pathlib import Path
from typing import Annotated, Any

import typer

from pytok_port.cli import inputs
from pytok_port.cli.corpus import Corpus, Document
from pytok_port.cli.output import print_json, print_table
from pytok_port.cli.streamed_ids import ID_BYTES, marking_last
from pytok_port.errors import TokenizerError
from pytok_port.streams import EncodeStream
from pytok_port.tokenizer import Tokenizer


class _Measurement:
    """What one tokenizer makes of a corpus."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._bare = tokenizer.replace(truncation=None, padding=None, post_processor=None)
        self._unknown_id = tokenizer._engine.pipeline.model.unknown_id()
        self._stream = EncodeStream(self._bare)
        self.size = self._tokens = self._unknown = 0
        self._seconds = 0.0
        # The first call builds the tables.
        self._bare.count("")

    def add(self, block: bytes, ends_document: bool) -> None:
        started = time.perf_counter()
        packed = self._stream._push(block, final=ends_document)
        self._seconds += time.perf_counter() - started
        self.size += len(block)
        self._tokens += len(packed) // ID_BYTES
        if self._unknown_id is not None:
            self._unknown += array("I", packed).count(self._unknown_id)
        if ends_document:
            self._stream = EncodeStream(self._bare)

    def facts(self) -> dict[str, Any]:
        return {
            "tokens": self._tokens,
            "bytes_per_token": round(self.size / max(self._tokens, 1), 3),
            "unknown_rate": round(self._unknown / max(self._tokens, 1), 6),
            "megabytes_per_second": round(self.size / self._seconds / 1e6, 1),
        }


def stats(
    tokenizers: Annotated[list[str], typer.Argument(help="Files, folders or models' names.")],
    corpus: Annotated[
        list[Path] | None,
        typer.Option("--corpus", "-c", help="A file, a folder, or - for standard input."),
    ] = None,
    field: inputs.Field = None,
    as_json: inputs.AsJson = False,
) -> None:
    """Compare tokenizers' vocabularies, and how they do on a corpus."""
    loaded = list(map(inputs.load, tokenizers))
    measured = _measure(loaded, Corpus(corpus, field=field)) if corpus else [{}] * len(loaded)
    columns = [
        {"tokenizer": name} | _vocabulary_facts(tokenizer) | facts
        for name, tokenizer, facts in zip(tokenizers, loaded, measured, strict=True)
    ]
    if as_json:
        print_json(columns)
    else:
        header, *rows = ([name, *(column[name] for column in columns)] for name in columns[0])
        print_table(header, rows)


def _measure(tokenizers: list[Tokenizer], corpus: Corpus) -> list[dict[str, Any]]:
    measurements = list(map(_Measurement, tokenizers))

    def add(document: Document) -> None:
        # Standard input can be read only once, so each block goes to all the tokenizers.
        for block, last in marking_last(document.blocks, b""):
            for measurement in measurements:
                measurement.add(block, last)

    corpus.each(add)
    if not measurements[0].size:
        raise TokenizerError("the corpus is empty")
    return [measurement.facts() for measurement in measurements]


def _vocabulary_facts(tokenizer: Tokenizer) -> dict[str, Any]:
    lengths = sorted(map(len, tokenizer.get_vocab())) or [0]
    return {
        "model": tokenizer._engine.pipeline.model.definition["type"],
        "vocab_size": tokenizer.get_vocab_size(),
        "mean_token_length": round(sum(lengths) / len(lengths), 2),
        "median_token_length": lengths[len(lengths) // 2],
        "max_token_length": lengths[-1],
    }
