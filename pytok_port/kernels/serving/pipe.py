"""A worker's end of its two pipes, for `port.framing`. It reads frames and writes their replies.

    `_input`     │ handled │ size │ frame │ size │ start of a frame │ free │
                           ^ `_start`                               ^ `_input.size`
    `_replies`   │ size │ reply │ size │ reply │

Invariant: `_start` passes a frame only once its reply is in `_replies`, so Python can `read` any
frame that the responder declines. `_replies` is sent before the worker waits for input, and before
Python gets a frame, so replies leave in the order of their requests.
"""

import os

import cython
from cython.cimports.libc.string import memcpy, memmove
from cython.cimports.pytok_port.kernels.native import bytes_of, f64, isize, new_bytes, p_u8
from cython.cimports.pytok_port.kernels.system import (
    EINTR,
    check_signals,
    exit_now,
    has_input,
    last_error,
    let_others_run,
    monotonic_seconds,
    read_some,
    wait_for_hangup,
    write_some,
)

from pytok_port.kernels.base.buffers import Bytes
from pytok_port.kernels.serving.responder import FRAME_HEADER, Responder
from pytok_port.kernels.serving.wire import read_big_endian

_FIRST_BUFFER = cython.declare(cython.const[isize], 64 * 1024)
# A longer frame is left to Python, whose overhead is small beside that much tokenizing.
_LONGEST_USUAL_FRAME = cython.declare(cython.const[isize], 1024 * 1024)
# Finished replies wait to share one write, but only while the requests after them total fewer bytes
# than this. A client blames a stall or a crash on its oldest unanswered request, so a finished
# request must not look unanswered for long.
_MOST_HELD_WORK = cython.declare(cython.const[isize], 16 * 1024)
# Waking a process costs more than a short request does. So while requests come back to back, the
# worker looks for the next one for this long before it sleeps.
_EAGER_SECONDS = cython.declare(cython.const[f64], 100e-6)


def exit_on_hangup(descriptor: cython.int) -> None:
    """End the process when its owner goes, even while another thread holds the GIL."""
    with cython.nogil:
        wait_for_hangup(descriptor)
        exit_now(0)


@cython.cfunc
@cython.exceptval(-1)
def _after_failure(error: cython.int) -> cython.int:
    """Return if a system call was merely interrupted, and may be made again."""
    if error != EINTR:
        raise OSError(error, os.strerror(error))
    return check_signals()


@cython.final
@cython.cclass
class Pipe:
    """A buffered reader that answers the usual requests by itself."""

    _source: cython.int
    _sink: cython.int
    _input: Bytes
    _start: isize
    _replies: Bytes
    # Whether the last read got its input within `_EAGER_SECONDS`, so that the next one polls first.
    _is_busy: cython.bint

    def __init__(self, source: cython.int, sink: cython.int) -> None:
        self._source, self._sink = source, sink
        self._input, self._replies = Bytes(), Bytes()
        self._input.reserve(_FIRST_BUFFER)

    def read(self, size: isize) -> bytes:
        """`size` bytes, or fewer at the input's end. It allocates before it reads."""
        result = new_bytes(size)
        done = min(size, self._input.size - self._start)
        memcpy(bytes_of(result), self._input.data + self._start, done)
        self._start += done
        while done < size:
            received = self._receive(bytes_of(result) + done, size - done)
            if not received:
                return result[:done]
            done += received
        return result

    def answer_usual(self, responder: Responder) -> None:
        """Answer frames until the next is one that the responder declines, or the input ends.

        The frames that came in one read get their answers in one write. After an exception, the
        frame that raised it is still to be read.
        """
        held_work: isize = 0
        try:
            while self._has(FRAME_HEADER):
                size: isize = read_big_endian(self._input.data + self._start, FRAME_HEADER)
                if size > _LONGEST_USUAL_FRAME or not self._has(FRAME_HEADER + size):
                    break
                held_work = held_work + size if self._replies.size else 0
                if held_work > _MOST_HELD_WORK:
                    self._send_replies()
                    held_work = 0
                frame = self._input.data + self._start + FRAME_HEADER
                if not responder.add_reply(frame, size, self._replies):
                    break
                self._start += FRAME_HEADER + size
        finally:
            self._send_replies()

    @cython.cfunc
    @cython.exceptval(-1)
    def _has(self, size: isize) -> cython.bint:
        """Wait until `size` bytes are there. False if the input ends first."""
        while self._input.size - self._start < size:
            self._send_replies()
            self._input.size -= self._start
            memmove(self._input.data, self._input.data + self._start, self._input.size)
            self._start = 0
            end = self._input.reserve(size) + self._input.size
            received = self._receive(end, self._input.capacity - self._input.size)
            if not received:
                return False
            self._input.size += received
        return True

    @cython.cfunc
    @cython.exceptval(-1)
    def _receive(self, target: p_u8, most: isize) -> isize:
        while True:
            with cython.nogil:
                deadline = monotonic_seconds() + _EAGER_SECONDS
                while self._is_busy and not has_input(self._source):
                    let_others_run()
                    self._is_busy = monotonic_seconds() < deadline
                received = read_some(self._source, target, most)
                error = last_error()
                self._is_busy = monotonic_seconds() < deadline
            if received >= 0:
                return received
            _after_failure(error)

    @cython.cfunc
    @cython.exceptval(-1)
    def _send_replies(self) -> cython.int:
        size, self._replies.size = self._replies.size, 0
        done: isize = 0
        while done < size:
            with cython.nogil:
                written = write_some(self._sink, self._replies.data + done, size - done)
                error = last_error()
            if written < 0:
                _after_failure(error)
            done += max(written, 0)
        if self._replies.capacity > _LONGEST_USUAL_FRAME:
            self._replies.release()
        return 0
