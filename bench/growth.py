"""How time and memory grow with the input. Each case runs in a process of its own."""

import random
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

from method import Row, Setup

from pytok_port import Tokenizer

T = TypeVar("T")
SHAPES = ["prose", "one word", "spaces", "added tokens", "truncated pair", "chunks"]
_LETTERS = bytes(ord("a") + byte % 26 for byte in range(256))
_WORDS = bytes(ord(" ") if byte < 30 else ord("a") + byte % 26 for byte in range(256))


def in_new_process(function: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def peak_bytes() -> int:
    status = Path("/proc/self/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])


def _forget_peak() -> int:
    """On Linux, so that loading's peak doesn't hide the call's."""
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")
    return peak_bytes()


def _cost(path: Path, shape: str, size: int, prose: str) -> tuple[float, int]:
    tokenizer = Tokenizer.from_file(path).replace(truncation=None, padding=None)
    unit = {
        "one word": random.Random(0).randbytes(size).translate(_LETTERS).decode(),  # noqa: S311
        "spaces": " ",
        "added tokens": tokenizer.definition("added_tokens")[0]["content"] + " a",
    }.get(shape, prose)
    text = (unit * (size // len(unit) + 1))[:size].encode()
    if shape == "truncated pair":
        tokenizer = tokenizer.replace(truncation={"max_length": 512, "stride": 128})
    tokenizer.encode(prose)
    before, started = _forget_peak(), time.perf_counter()
    if shape == "chunks":
        tokenizer.chunk(text, max_tokens=512)
    else:
        tokenizer.encode(text, text if shape == "truncated pair" else None)
    return time.perf_counter() - started, max(peak_bytes() - before, len(text))


def scaling(setup: Setup) -> Iterator[Row]:
    """What 10 MB costs as a multiple of 1 MB, as time / added memory"""
    yield ["Tokenizer", *SHAPES]
    prose = setup.first_text[:200_000]
    for name, path in setup.tokenizers.items():
        row = [name]
        for shape in SHAPES:
            small, large = (
                min(in_new_process(_cost, path, shape, size, prose) for _ in range(setup.rounds))
                for size in (10**6, 10**7)
            )
            row.append(f"{large[0] / small[0]:.1f} / {large[1] / small[1]:.1f}")
        yield row


def _new_words(path: Path) -> list[int]:
    tokenizer, source, peaks = Tokenizer.from_file(path), random.Random(0), []  # noqa: S311
    _forget_peak()
    for megabyte in range(1, 1001):
        tokenizer.count(source.randbytes(10**6).translate(_WORDS))
        if megabyte in (10, 100, 1000):
            peaks.append(peak_bytes())
    return peaks


def word_cache(setup: Setup) -> Iterator[Row]:
    """Peak memory in MB over random words that never repeat, with the first tokenizer"""
    yield ["Tokenizer", "After 10 MB", "After 100 MB", "After 1 GB"]
    name, path = next(iter(setup.tokenizers.items()))
    yield [name, *(f"{peak / 1e6:.0f}" for peak in in_new_process(_new_words, path))]
