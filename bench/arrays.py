"""What padded arrays cost beside the ids alone."""

import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

from method import Row, Setup

from pytok_port import Tokenizer

_BATCH = 32


def _ids(tokenizer: Tokenizer, batch: list[str]) -> object:
    return [tokenizer.encode_ids(text) for text in batch]


def _arrays(tokenizer: Tokenizer, batch: list[str]) -> object:
    return tokenizer.encode_arrays(batch, pad_token=tokenizer.id_to_token(0))


def _seconds(
    call: Callable[[Tokenizer, list[str]], object], path: Path, texts: dict[str, list[str]]
) -> float:
    """Each measurement has a new tokenizer, so that no cache has seen the texts."""
    tokenizer = Tokenizer.from_file(path).replace(truncation=None, padding=None)
    call(tokenizer, texts["warm_up"])
    timed = texts["timed"]
    started = time.perf_counter()
    for start in range(0, len(timed), _BATCH):
        call(tokenizer, timed[start : start + _BATCH])
    return time.perf_counter() - started


def arrays(setup: Setup) -> Iterator[Row]:
    """`encode_arrays` in Python, in batches of 32 as int64, in µs for each text"""
    yield ["Tokenizer", "Text", "Characters", "`encode_arrays`", "`encode_ids`", "Ratio"]
    for (name, path), (text_name, text) in product(setup.tokenizers.items(), setup.texts.items()):
        for size in (100, 1000):
            texts = setup.pieces(text, size, 2000)
            rounds = [
                [_seconds(call, path, texts) for call in (_arrays, _ids)]
                for _ in range(setup.rounds)
            ]
            times = [min(each) for each in zip(*rounds, strict=True)]
            shown = [f"{1e6 * seconds / len(texts['timed']):.1f}" for seconds in times]
            yield [name, text_name, f"{size:,}", *shown, f"{times[0] / times[1]:.2f}"]
