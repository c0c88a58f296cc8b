"""Encoding a batch on all cores.

Helper threads only run the kernel, without the GIL. The calling thread makes the Python results in
order, and encodes a text itself whenever the next one isn't ready.
"""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain
from threading import Thread
from typing import Any, TypeVar, cast

from pytok_port import kernels
from pytok_port.engine import Engine
from pytok_port.errors import TokenizerError
from pytok_port.text.utf8 import Text

T = TypeVar("T")
Input = Text | Sequence[Text]
Build = Callable[[list[bytes], list[bytes]], T]

# It takes this many characters to repay the start of a helper thread.
_SIZE_PER_HELPER = 64 * 1024
# A batch is read a slice at a time, as the caller counts the results' memory only when it gets
# them. A slice ends at this many characters for each core, or this many inputs.
_SLICE_SIZE_PER_CORE = 1024 * 1024
_MOST_INPUTS = 4096


def encode_each(
    engine: Engine, build: Build[T], inputs: Iterable[Input], first_index: int | None
) -> Iterator[T]:
    """What `build` makes of each input's texts and runs. Errors are those of `Engine.each`."""
    pipeline = engine.pipeline
    can_share = pipeline.compiled and not pipeline.calls_python
    if first_index is None or not can_share or (cores := _usable_cores()) == 1:
        yield from _one_by_one(engine, build, inputs, first_index)
        return
    for items, size in _slices(inputs, cores):
        done = 0
        if helpers := min(cores - 1, len(items) - 1, size // _SIZE_PER_HELPER):
            # After an error the rest is done again below, which names the first input at fault.
            with suppress(TokenizerError):
                checked = list(map(engine.checked_input, items))
                with closing(_runs(engine, list(chain.from_iterable(checked)), helpers)) as runs:
                    for texts in checked:
                        yield build(texts, [next(runs) for _ in texts])
                        done += 1
        yield from _one_by_one(engine, build, items[done:], first_index + done)
        first_index += len(items)


def _runs(engine: Engine, texts: list[bytes], helpers: int) -> Generator[bytes]:
    """Each text's run, in order. No helper outlives this generator by more than one text."""
    encoder, guarded = engine.encoder, engine.guarded
    guards: list[Any] = [guarded and guarded.new_guard() for _ in texts]
    shared = kernels.SharedTexts(cast("kernels.Encoder", engine.pipeline.encoder), texts, guards)
    threads = []
    ready: dict[int, bytes] = {}
    try:
        # No thread can start while the interpreter is ending, and the caller then does all.
        with suppress(RuntimeError):
            for _ in range(helpers):
                (thread := Thread(target=_help, args=[shared], name="pytok")).start()
                threads.append(thread)
        for index, text in enumerate(texts):
            while index not in ready:
                if run := shared.take(index):
                    ready[index] = guarded.finished(text, run, guards[index]) if guarded else run
                elif (claimed := shared.claim()) is not None:
                    ready[claimed] = encoder.encode(texts[claimed])
                elif threads:
                    threads.pop().join()
                else:
                    # A helper failed on this text, so the caller gets the error by trying it.
                    ready[index] = encoder.encode(text)
            yield ready.pop(index)
    finally:
        shared.cancel()


def _help(shared: "kernels.SharedTexts") -> None:
    with suppress(TokenizerError, MemoryError):
        shared.help()


def _one_by_one(
    engine: Engine, build: Build[T], inputs: Iterable[Input], first_index: int | None
) -> Iterator[T]:
    def encode(texts: list[bytes]) -> T:
        return build(texts, list(map(engine.encoder.encode, texts)))

    return engine.each(encode, inputs, first_index, lone=first_index is None)


def _slices(inputs: Iterable[Input], cores: int) -> Iterator[tuple[list[Input], int]]:
    """The inputs in slices, each with its characters. Even huge texts come two for each core."""
    items: list[Input] = []
    size = 0
    for item in inputs:
        # A generator may fill the same list again for its next pair.
        items.append(tuple(item) if isinstance(item, list) else item)
        if isinstance(item, (str, bytes)):
            size += len(item)
        elif isinstance(item, (list, tuple)):
            size += sum(len(text) for text in item if isinstance(text, (str, bytes)))
        is_large = size >= cores * _SLICE_SIZE_PER_CORE and len(items) >= 2 * cores
        if is_large or len(items) == _MOST_INPUTS:
            yield items, size
            items, size = [], 0
    if items:
        yield items, size


def _usable_cores() -> int:
    """One, if the variable that Hugging Face's library reads says so."""
    if os.environ.get("TOKENIZERS_PARALLELISM", "").lower() in ("false", "0", "off", "no"):
        return 1
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
