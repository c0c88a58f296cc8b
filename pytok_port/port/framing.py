"""Frames on file descriptors: a 4-byte big-endian size, then that many bytes."""

import contextlib
import fcntl
import io
import os
import select
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from pytok_port import kernels

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_EAGER_SECONDS = 100e-6
_PIPE_SIZE = 1024 * 1024
_BUFFER_SIZE = 64 * 1024


class FrameError(Exception):
    """The input can't be read any further."""


class _EagerPipe(io.FileIO):
    """Looks for input for a moment before it sleeps, while requests come back to back.

    Waking a process costs more than a short request does.
    """

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor)
        self._watched = select.poll()
        self._watched.register(descriptor, select.POLLIN)
        self._busy = False

    def readinto(self, buffer: "WriteableBuffer") -> int:
        deadline = time.perf_counter() + _EAGER_SECONDS
        while self._busy and not self._watched.poll(0) and time.perf_counter() < deadline:
            os.sched_yield()
        size = super().readinto(buffer)
        self._busy = time.perf_counter() < deadline
        return size


class Channel:
    def __init__(self, source: int, sink: int, max_frame_bytes: int) -> None:
        self._source = io.BufferedReader(_EagerPipe(source), _BUFFER_SIZE)
        self._sink = sink
        self._max_frame_bytes = max_frame_bytes
        for descriptor in (source, sink):
            # Only Linux has this, and only pipes allow it.
            with contextlib.suppress(AttributeError, OSError):
                fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)

    def frames(self, skipped: Callable[[bytes], None]) -> Iterator[bytes]:
        """Each frame. If one doesn't fit in memory, `skipped` gets its first bytes instead."""
        read = self._source.read
        while header := read(4):
            size = int.from_bytes(header)
            if size > self._max_frame_bytes:
                raise FrameError(
                    f"a frame of {size} bytes is over the limit of {self._max_frame_bytes}"
                )
            try:
                yield _whole(read(size), size if len(header) == 4 else -1)
            except MemoryError:
                # `read` allocates before it reads, so all of the frame is still in the pipe.
                skipped(self._skip(size))

    def _skip(self, size: int) -> bytes:
        sizes = (min(_BUFFER_SIZE, size - done) for done in range(0, size, _BUFFER_SIZE))
        blocks = (_whole(self._source.read(block_size), block_size) for block_size in sizes)
        start = next(blocks)
        deque(blocks, maxlen=0)
        return start

    def send(self, frame: bytes) -> None:
        written = os.writev(self._sink, (header := len(frame).to_bytes(4), frame))
        if written < len(frame) + 4:
            for rest in (memoryview(header)[written:], memoryview(frame)[max(written - 4, 0) :]):
                _write_all(self._sink, rest)

    def exit_with_owner(self) -> None:
        """End the process when nobody reads its output, even in the middle of a request."""
        watch = kernels.hangup.exit_on_hangup if kernels.ENABLED else _exit_on_hangup
        threading.Thread(target=watch, args=[self._sink], daemon=True).start()


def _write_all(descriptor: int, data: memoryview) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def _whole(frame: bytes, size: int) -> bytes:
    if len(frame) != size:
        raise FrameError("the input ended in the middle of a frame")
    return frame


def _exit_on_hangup(descriptor: int) -> None:
    watched = select.poll()
    watched.register(descriptor, select.POLLHUP)
    watched.poll()
    os._exit(0)


def claim_stdout() -> int:
    """Take standard output for frames alone. Whatever is printed goes to standard error."""
    sink = os.dup(1)
    os.dup2(2, 1)
    return sink
