"""The texts of a batch, which the calling thread and helper threads encode together.

    texts      0       1        2        3        4    5
    claimed    helper  caller   helper   helper │ `_claimed` is 4: the next thread takes text 4
    finished   yes     -        yes      not yet

A helper gives up the GIL once, for all the texts that it claims. Threads that took the GIL for each
result would keep putting each other to sleep.

Invariant: each text is claimed once. A helper writes a text's run before it marks it as finished,
and never touches it again.
"""

import cython
from cython.cimports.pytok_port.kernels.native import (
    add_shared,
    bytes_of,
    isize,
    item_of,
    load_shared,
    p_u8,
    store_shared,
    to_bytes,
    u64,
)

from pytok_port.kernels.base.buffers import Buffer
from pytok_port.kernels.engine.encoder import Encoder, Lane
from pytok_port.kernels.engine.runs import run_size, write_run
from pytok_port.kernels.stages.guard import Guard


@cython.final
@cython.cclass
class _SharedText:
    data: p_u8
    size: isize
    guard: Guard | None
    run: Buffer
    is_finished: u64

    def __init__(self, text: bytes, guard: Guard | None) -> None:
        self.data, self.size, self.guard, self.run = bytes_of(text), len(text), guard, Buffer()


@cython.final
@cython.cclass
class SharedTexts:
    """Each text has a guard or None. The encoder must not be one that `calls_python`."""

    _encoder: Encoder
    # This keeps alive the bytes that each `_SharedText` points into.
    _owners: tuple[bytes, ...]
    _texts: tuple[_SharedText, ...]
    _count: isize
    _claimed: u64

    def __init__(self, encoder: Encoder, texts: list[bytes], guards: list[Guard | None]) -> None:
        self._encoder, self._owners, self._count = encoder, tuple(texts), len(texts)
        self._texts = tuple([_SharedText(*each) for each in zip(texts, guards, strict=True)])

    def claim(self) -> int | None:
        """The index of a text that the caller is now to encode, or None if all are claimed."""
        index: isize = add_shared(cython.address(self._claimed), 1)
        return index if index < self._count else None

    def cancel(self) -> None:
        """Let no thread claim another text."""
        store_shared(cython.address(self._claimed), self._count)

    def take(self, index: isize) -> bytes | None:
        """The run of a text that a helper has finished, or else None. Each run is given once."""
        text: _SharedText = self._texts[index]
        if not load_shared(cython.address(text.is_finished)):
            return None
        run = to_bytes(text.run.data, text.run.size)
        text.run.release()
        text.is_finished = False
        return run

    def help(self) -> None:
        """Encode texts until all are claimed. After an error, that text stays unfinished."""
        lane = self._encoder.take_lane()
        try:
            with cython.nogil:
                while True:
                    index: isize = add_shared(cython.address(self._claimed), 1)
                    if index >= self._count:
                        break
                    self._encode(cython.cast(_SharedText, item_of(self._texts, index)), lane)
        except MemoryError:
            lane.is_spent = True
            raise
        finally:
            self._encoder.return_lane(lane)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _encode(self, text: _SharedText, lane: Lane) -> cython.int:
        self._encoder.collect_without_gil(text.data, text.size, lane.columns, text.guard, lane)
        run = lane.columns.view()
        text.run.size = run_size(cython.address(run), False)
        write_run(cython.address(run), False, text.run.reserve(text.run.size))
        store_shared(cython.address(text.is_finished), True)
        return 0
