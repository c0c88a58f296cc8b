"""Running a batch on all cores. The kernels give up the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import TypeVar

from pytok_port import kernels
from pytok_port.engine import Engine
from pytok_port.errors import TokenizerError
from pytok_port.text.utf8 import Text

T = TypeVar("T")
Input = Text | Sequence[Text]
Build = Callable[[list[bytes], list[bytes]], T]

# A thread takes about this many characters at a time, or this many inputs if they are short.
_SLICE_SIZE = 64 * 1024
# With more inputs than this in a slice, most of the time is Python's, which threads can't share.
_MOST_INPUTS = 128


def encode_each(
    engine: Engine, build: Build[T], inputs: Iterable[Input], first_index: int | None
) -> Iterator[T]:
    """What `build` makes of each input's texts and runs. Errors are those of `Engine.each`."""
    if first_index is None or (cores := _usable_cores()) == 1 or engine.pipeline.calls_python:
        yield from _one_by_one(engine, build, inputs, first_index)
        return
    # No thread starts until a slice is submitted, and none outlives the call by more than a slice.
    threads = ThreadPoolExecutor(cores, "pytok")
    running: deque[Future[list[T]]] = deque()
    try:
        for items, is_long in _slices(inputs):
            job = partial(_encode_slice, engine, build, items, first_index)
            if (is_long or running) and (future := _submit(threads, engine, job)):
                running.append(future)
            else:
                while running:
                    yield from running.popleft().result()
                yield from _one_by_one(engine, build, items, first_index)
            first_index += len(items)
            # The caller counts the results' memory, so few may be made ahead of it.
            while len(running) > (2 * cores if is_long else 0):
                yield from running.popleft().result()
        for future in running:
            yield from future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _submit(threads: Executor, engine: Engine, job: Callable[[], T]) -> Future[T] | None:
    """None if there can be no thread, as when the interpreter is ending."""
    # The tables are built here, or each thread would build its own.
    _ = engine.pipeline.encoder
    try:
        return threads.submit(job)
    except RuntimeError:
        return None


def _one_by_one(
    engine: Engine, build: Build[T], inputs: Iterable[Input], first_index: int | None
) -> Iterator[T]:
    def encode(texts: list[bytes]) -> T:
        return build(texts, list(map(engine.encoder.encode, texts)))

    return engine.each(encode, inputs, first_index, lone=first_index is None)


def _encode_slice(engine: Engine, build: Build[T], items: list[Input], first_index: int) -> list[T]:
    if isinstance(engine.encoder, kernels.Encoder):
        # After an error the slice is done again below, which finds the first input at fault.
        with suppress(TokenizerError):
            inputs = list(map(engine.checked_input, items))
            runs = iter(engine.encoder.encode_all(list(chain.from_iterable(inputs))))
            return [build(texts, [next(runs) for _ in texts]) for texts in inputs]
    return list(_one_by_one(engine, build, items, first_index))


def _slices(inputs: Iterable[Input]) -> Iterator[tuple[list[Input], bool]]:
    """The inputs in slices, each with whether it has enough text for a thread."""
    items: list[Input] = []
    size = 0
    for item in inputs:
        items.append(item)
        if isinstance(item, (str, bytes)):
            size += len(item)
        elif isinstance(item, (list, tuple)):
            size += sum(len(text) for text in item if isinstance(text, (str, bytes)))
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
