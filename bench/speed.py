"""Encoding, decoding, counting and loading, each beside a peer in the same run."""

import random
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from libraries import ELIXIR, NIF_ENGINE, OURS, PEERS, REFERENCE, REWRITE, Library

from pytok_port import Tokenizer

Row = list[str]
DOCUMENT_CHARS = 4000


@dataclass(frozen=True)
class Setup:
    tokenizers: dict[str, Path]
    texts: dict[str, str]
    rounds: int

    def cells(self) -> Iterator[tuple[str, str, str, str]]:
        for name, path in self.tokenizers.items():
            for text_name, text in self.texts.items():
                yield name, str(path), text_name, text

    def best_times(self, job: dict[str, Any], libraries: list[Library]) -> list[float]:
        """Libraries take turns, each time in a new process, so no cache has seen the texts."""
        rounds = [[library.run(job) for library in libraries] for _ in range(self.rounds)]
        return [min(times) for times in zip(*rounds, strict=True)]


def split(items: list[Any], most: int) -> dict[str, list[Any]]:
    """Two sets of at most `most` items that share none, from all over the text."""
    shuffled = random.Random(0).sample(items, len(items))  # noqa: S311
    count = min(most, len(items) // 2)
    return {"warm_up": shuffled[:count], "timed": shuffled[count : 2 * count]}


def pieces(text: str, size: int, most: int) -> dict[str, list[Any]]:
    cut = (text[start : start + size] for start in range(0, len(text) - size + 1, size))
    return split(list(dict.fromkeys(cut)), most)


def agree(job: dict[str, Any], first: Library, second: Library) -> bool:
    check = job | {"check": True, "warm_up": [], "timed": job["timed"][:100]}
    return bool(first.run(check) == second.run(check))


def require_agreement(job: dict[str, Any], first: Library, second: Library) -> None:
    if not agree(job, first, second):
        sys.exit(f"{first.name} and {second.name} differ: {job['work']} with {job['tokenizer']}")


def rate(job: dict[str, Any], seconds: float) -> float:
    return sum(len(text.encode()) for text in job["timed"]) / seconds / 1e6


def documents(setup: Setup) -> Iterator[Row]:
    """`Tokenizer.encode/3` from Elixir, 4,000 characters, in MB/s"""
    yield ["Tokenizer", "Text", "Elixir", "0.21.1", "0.23.3", "Ratio to 0.21.1", "Ratio to 0.23.3"]
    for name, path, text_name, text in setup.cells():
        job = {"work": "encode", "tokenizer": path} | pieces(text, DOCUMENT_CHARS, 300)
        require_agreement(job, ELIXIR, REFERENCE)
        ours, *others = times = setup.best_times(job, [ELIXIR, NIF_ENGINE, REFERENCE])
        rates = [f"{rate(job, seconds):.1f}" for seconds in times]
        yield [name, text_name, *rates, *(f"{seconds / ours:.1f}x" for seconds in others)]


def short_calls(setup: Setup) -> Iterator[Row]:
    """Short calls from Elixir on the first text, in µs for each"""
    yield ["Tokenizer", "Work", "Elixir", "0.21.1", "Ratio"]
    text = next(iter(setup.texts.values()))
    for name, path in setup.tokenizers.items():
        ids = Tokenizer.from_file(path).replace(truncation=None).encode_ids(text[:5_000_000])
        thousands = [ids[start : start + 1000].tolist() for start in range(0, len(ids) - 999, 1000)]
        short = {"work": "encode", "tokenizer": str(path)} | pieces(text, 100, 16_000)
        jobs: dict[str, dict[str, Any]] = {
            "100 characters, 1 caller": short,
            "100 characters, 32 callers": short | {"callers": 32},
            "decode 1,000 ids": {"work": "decode", "tokenizer": str(path)} | split(thousands, 500),
        }
        for title, job in jobs.items():
            require_agreement(job, ELIXIR, REFERENCE)
            ours, theirs = times = setup.best_times(job, [ELIXIR, NIF_ENGINE])
            each = [f"{1e6 * seconds / len(job['timed']):.1f}" for seconds in times]
            yield [name, title, *each, f"{theirs / ours:.1f}x"]


def ids(setup: Setup) -> Iterator[Row]:
    """`encode_ids` in Python, in MB/s. A peer has - if it fails, and * if its ids differ"""
    yield [
        "Tokenizer",
        "Text",
        "Ours",
        *(p.name for p in PEERS),
        "Ratio to 1.0.0",
        "Ratio to fastest",
    ]
    ratios = []
    for name, path, text_name, text in setup.cells():
        job = {"work": "ids", "tokenizer": path} | pieces(text, DOCUMENT_CHARS, 700)
        require_agreement(job, OURS, REFERENCE)
        marks = dict(_marks(job))
        ours, *others = setup.best_times(job, [OURS, *marks])
        times = dict(zip(marks, others, strict=True))
        cells = [f"{rate(job, times[p]):.0f}{marks[p]}" if p in times else "-" for p in PEERS]
        ratios.append(min(others) / ours)
        rewrite = f"{times[REWRITE] / ours:.2f}x" if REWRITE in times else "-"
        yield [name, text_name, f"{rate(job, ours):.0f}", *cells, rewrite, f"{ratios[-1]:.2f}x"]
    yield ["Geometric mean", *[""] * (len(PEERS) + 3), f"{statistics.geometric_mean(ratios):.2f}x"]


def _marks(job: dict[str, Any]) -> Iterator[tuple[Library, str]]:
    for peer in PEERS:
        peer.python()
        try:
            yield peer, "" if agree(job, peer, OURS) else "*"
        except subprocess.CalledProcessError:
            continue


def counting(setup: Setup) -> Iterator[Row]:
    """`Pytok.count/3` on a batch of documents from the first text, in MB/s"""
    yield ["Tokenizer", "Elixir", "`encode_ids` in Python", "Ratio"]
    text = next(iter(setup.texts.values()))
    for name, path in setup.tokenizers.items():
        job = {"work": "count", "tokenizer": str(path)} | pieces(text, DOCUMENT_CHARS, 1300)
        require_agreement(job, ELIXIR, REFERENCE)
        ours, direct = times = setup.best_times(job, [ELIXIR, OURS])
        yield [name, *(f"{rate(job, seconds):.0f}" for seconds in times), f"{direct / ours:.2f}x"]


def loading(setup: Setup) -> Iterator[Row]:
    """From `from_file` in Elixir to the first result, and the worker's resident memory then"""
    yield ["Tokenizer", "Seconds", "0.21.1", "Ratio", "MB", "0.21.1", "Ratio"]
    for name, path in setup.tokenizers.items():
        job = {"work": "load", "tokenizer": str(path)}
        rounds = [[ELIXIR.run(job), NIF_ENGINE.run(job)] for _ in range(setup.rounds)]
        (seconds, memory), (their_seconds, their_memory) = map(min, zip(*rounds, strict=True))
        times = [f"{seconds:.2f}", f"{their_seconds:.2f}", f"{seconds / their_seconds:.2f}x"]
        sizes = [
            f"{memory / 1e6:.0f}",
            f"{their_memory / 1e6:.0f}",
            f"{memory / their_memory:.2f}x",
        ]
        yield [name, *times, *sizes]
