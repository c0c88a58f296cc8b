"""Running a batch on all cores. The kernels give up the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from pytok_port.engine import Engine
from pytok_port.text.utf8 import Text

T = TypeVar("T")
Input = Text | Sequence[Text]

# A thread takes about this many characters at a time, or this many inputs if they are short.
_SLICE_SIZE = 128 * 1024
# With more inputs than this in a slice, most of the time is Python's, which threads can't share.
_MOST_INPUTS = 256


def each(
    engine: Engine, run: Callable[[list[bytes]], T], inputs: Iterable[Input], first_index: int
) -> Iterator[T]:
    """As `Engine.each`, with the same results and the same first error."""
    cores = _usable_cores()
    if cores == 1 or engine.pipeline.calls_python:
        yield from engine.each(run, inputs, first_index)
        return
    # No thread starts until a slice is submitted, and none outlives the call by more than a slice.
    threads = ThreadPoolExecutor(cores, "pytok")
    running: deque[Future[list[T]]] = deque()
    try:
        for items, is_long in _slices(inputs):
            results = engine.each(run, items, first_index)
            first_index += len(items)
            if is_long or running:
                running.append(threads.submit(list, results))
            else:
                yield from results
            # The caller counts the results' memory, so few may be made ahead of it.
            while len(running) > (2 * cores if is_long else 0):
                yield from running.popleft().result()
        for future in running:
            yield from future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _slices(inputs: Iterable[Input]) -> Iterator[tuple[list[Input], bool]]:
    """The inputs in slices, each with whether it has enough text for a thread."""
    items: list[Input] = []
    size = 0
    for item in inputs:
        items.append(item)
        texts = item if isinstance(item, list | tuple) else [item]
        size += sum(len(text) for text in texts if isinstance(text, str | bytes))
        if size >= _SLICE_SIZE or len(items) == _MOST_INPUTS:
            yield items, size >= _SLICE_SIZE
            items, size = [], 0
    if items:
        yield items, False


def _usable_cores() -> int:
    """One, if the variable that Hugging Face's library reads says so."""
    if os.environ.get("TOKENIZERS_PARALLELISM", "").lower() in ("false", "0", "off", "no"):
        return 1
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
