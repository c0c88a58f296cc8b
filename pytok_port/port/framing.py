"""Frames on file descriptors: a 4-byte big-endian size, then that many bytes."""

import contextlib
import fcntl
import io
import os
import select
import threading
from collections import deque
from collections.abc import Callable, Iterator

from pytok_port import kernels

_PIPE_SIZE = 1024 * 1024
_BUFFER_SIZE = 64 * 1024


class FrameError(Exception):
    """The input can't be read any further."""


class Channel:
    def __init__(self, source: int, sink: int, max_frame_bytes: int) -> None:
        self._pipe = kernels.Pipe(source, sink) if kernels.ENABLED else None
        self._source = self._pipe or io.BufferedReader(io.FileIO(source), _BUFFER_SIZE)
        self._sink = sink
        self._max_frame_bytes = max_frame_bytes
        for descriptor in (source, sink):
            # Only Linux has this, and only pipes allow it.
            with contextlib.suppress(AttributeError, OSError):
                fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)

    def frames(
        self, skipped: Callable[[bytes], None], responder: "kernels.Responder | None"
    ) -> Iterator[bytes]:
        """Each frame that the responder doesn't answer.

        If memory runs out for one, `skipped` gets its first bytes instead.
        """
        while True:
            size = None
            try:
                if self._pipe and responder:
                    self._pipe.answer_usual(responder)
                if (size := self._next_size()) is None:
                    return
                yield _whole(self._source.read(size), size)
            except MemoryError:
                # `read` allocates before it reads, so all of the frame is still to be read.
                skipped(self._skip(size or self._next_size() or 0))

    def _next_size(self) -> int | None:
        if not (header := self._source.read(4)):
            return None
        size = int.from_bytes(header)
        if size > self._max_frame_bytes:
            raise FrameError(
                f"a frame of {size} bytes is over the limit of {self._max_frame_bytes}"
            )
        _whole(header, 4)
        return size

    def _skip(self, size: int) -> bytes:
        """Read past a frame in small blocks, and give the first, which has the request's id."""
        sizes = (min(_BUFFER_SIZE, size - done) for done in range(0, size, _BUFFER_SIZE))
        blocks = (_whole(self._source.read(block_size), block_size) for block_size in sizes)
        start = next(blocks, b"")
        deque(blocks, maxlen=0)
        return start

    def send(self, frame: bytes) -> None:
        written = os.writev(self._sink, (header := len(frame).to_bytes(4), frame))
        if written < len(frame) + 4:
            for rest in (memoryview(header)[written:], memoryview(frame)[max(written - 4, 0) :]):
                _write_all(self._sink, rest)

    def exit_with_owner(self) -> None:
        """End the process when nobody reads its output, even in the middle of a request."""
        watch = kernels.exit_on_hangup if kernels.ENABLED else _exit_on_hangup
        # A container may allow no more threads. The worker then ends when it next reads or writes.
        with contextlib.suppress(RuntimeError):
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
    # macOS may return with no event.
    while not watched.poll():
        pass
    os._exit(0)


def claim_stdout() -> int:
    """Take standard output for frames alone. Whatever is printed goes to standard error."""
    sink = os.dup(1)
    os.dup2(2, 1)
    return sink
