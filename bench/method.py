"""What the tables share: unseen inputs, libraries that take turns, and checking the results.

A job is a tokenizer and its cells, and runs in one process. A cell is a kind of work, with a
`warm_up` set of inputs and a `timed` one. Each cell starts with caches that have seen no text.
"""

import random
import statistics
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from libraries import REFERENCE, Job, Library

Row = list[str]
Cell = dict[str, Any]

DOCUMENT_CHARS = 4000
SHORT_CHARS = 100
MEAN = "Geometric mean"
_CHECKED_INPUTS = 100


@dataclass(frozen=True)
class Setup:
    tokenizers: dict[str, Path]
    texts: dict[str, str]
    rounds: int
    # SentencePiece's Unigram files, or the Hub's repositories that have one.
    models: list[str]
    chat_templates: list[Path]
    peers: list[Library]
    checking: bool
    # Whether a library of the `ids` table keeps its tokenizer and caches from text to text.
    one_load: bool
    # The share of each set's usual size.
    scale: float

    @property
    def first_text(self) -> str:
        return next(iter(self.texts.values()))

    def split(self, items: list[Any], most: int) -> Cell:
        """Two sets of at most `most` items that share none, from all over the text."""
        shuffled = random.Random(0).sample(items, len(items))  # noqa: S311
        count = min(max(round(most * self.scale), 1), len(items) // 2)
        return {"warm_up": shuffled[:count], "timed": shuffled[count : 2 * count]}

    def pieces(self, text: str, size: int, most: int) -> Cell:
        cut = (text[start : start + size] for start in range(0, len(text) - size + 1, size))
        return self.split(list(dict.fromkeys(cut)), most)

    def best_times(
        self, *turns: tuple[Library, Job], reference: Library | None = REFERENCE
    ) -> list[list[float]]:
        """For each turn, the seconds of each of its cells in its best round.

        The results of the first turn must be those of `reference`.
        """
        checked = reference is not None and self.checking
        first = [
            library.run(with_check(job) if checked and index == 0 else job)
            for index, (library, job) in enumerate(turns)
        ]
        if reference and checked:
            require_agreement(turns[0][1], first[0], reference)
        later = [[library.run(job) for library, job in turns] for _ in range(self.rounds - 1)]
        return [best_seconds(rounds) for rounds in zip(first, *later, strict=True)]


def job_of(tokenizer: Path | str, cells: Iterable[Cell], **more: Any) -> Job:
    return {"tokenizer": str(tokenizer), "cells": list(cells), **more}


def with_check(job: Job) -> Job:
    """After each cell is timed, its first inputs run again, and give a digest of the results."""
    return job | {"check": _CHECKED_INPUTS}


def require_agreement(job: Job, results: list[dict[str, Any]], reference: Library) -> None:
    """Exit unless `reference` gives the same digests. The echo has none."""
    checked = [
        (cell | {"warm_up": [], "timed": cell["timed"][:_CHECKED_INPUTS]}, result["digest"])
        for cell, result in zip(job["cells"], results, strict=True)
        if cell["work"] != "echo"
    ]
    untimed = job | {"cells": [cell for cell, _ in checked], "only_check": True}
    for (cell, digest), expected in zip(checked, reference.run(with_check(untimed)), strict=True):
        if digest != expected["digest"]:
            sys.exit(f"We differ from {reference.name}: {cell['work']} with {job['tokenizer']}")


def best_seconds(rounds: Iterable[list[dict[str, Any]]]) -> list[float]:
    return [min(result["seconds"] for result in cell) for cell in zip(*rounds, strict=True)]


def rate(cell: Cell, seconds: float) -> float:
    """In MB/s."""
    return sum(len(text.encode()) for text in cell["timed"]) / seconds / 1e6


def microseconds_each(cell: Cell, seconds: float) -> float:
    return 1e6 * seconds / len(cell["timed"])


def mean_rows(groups: dict[str, list[float]], columns: int) -> Iterator[Row]:
    """A row for each group, with the geometric mean of its ratios in the last column."""
    for name, ratios in groups.items():
        mean = statistics.geometric_mean(ratios)
        yield [MEAN, name, *[""] * (columns - 3), f"{mean:.2f}x"]
