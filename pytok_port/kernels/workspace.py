"""All that changes while one text is encoded.

Steps and models hold only what never changes, and are handed a workspace to write in. So any
number of threads can run them at once, each with its own workspace, and without the GIL or a lock.
"""

import os

import cython
from cython.cimports.pytok_port.kernels.native import f64, isize, u64
from cython.cimports.pytok_port.kernels.system import check_signals

from pytok_port.kernels.aligned import Aligned
from pytok_port.kernels.buffers import Buffer, Spans, Tokens

# A workspace keeps a buffer of up to this many bytes for the next text.
_KEPT_BYTES = cython.declare(cython.const[isize], 1024 * 1024)
# Signals are looked at after about this many bytes or symbols, which is some tens of milliseconds.
_WORK_PER_CHECK = cython.declare(cython.const[isize], 1024 * 1024)


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1)
def _run_signal_handlers() -> cython.int:
    return check_signals()


@cython.cclass
class Workspace:
    # A step writes its text to `result`, and the encoder moves that to one of the other two.
    result: Aligned
    normalized: Aligned
    rewritten: Aligned
    # A step of a pre-tokenizer reads `words` and writes `pieces`, and may use `matches` on the way.
    words: Spans
    pieces: Spans
    matches: Spans
    # These are the caller's text and the normalized one, cut at their added tokens.
    raw_segments: Tokens
    normalized_segments: Tokens
    # A trie puts its matches in `found`, and a model adds its result to `tokens`.
    found: Tokens
    tokens: Tokens
    # Any function may use `scratch` until it returns, if it calls no other that does.
    scratch: Buffer
    spelled: Buffer
    affixed: Buffer
    windows: Buffer
    # This is the score of the text so far, for a model that keeps one.
    tally: f64
    random_state: u64
    _work_until_check: isize
    _buffers: list[Buffer]

    def __init__(self) -> None:
        self.result, self.normalized, self.rewritten = Aligned(), Aligned(), Aligned()
        self.words, self.pieces, self.matches = Spans(), Spans(), Spans()
        self.raw_segments, self.normalized_segments = Tokens(), Tokens()
        self.found, self.tokens = Tokens(), Tokens()
        self.scratch, self.spelled = Buffer(), Buffer()
        self.affixed, self.windows = Buffer(), Buffer()
        self.random_state = int.from_bytes(os.urandom(8))
        self._buffers = [self.words, self.pieces, self.matches, self.found, self.tokens]
        self._buffers += [self.raw_segments, self.normalized_segments]
        self._buffers += [self.scratch, self.spelled, self.affixed, self.windows]
        text: Aligned
        for text in (self.result, self.normalized, self.rewritten):
            self._buffers += [text.data_memory, text.origins_memory]
        self._work_until_check = _WORK_PER_CHECK

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def spend(self, work: isize) -> cython.int:
        """Call this in every long loop, so that Ctrl-C can end it."""
        self._work_until_check -= work
        if self._work_until_check < 0:
            self._work_until_check = _WORK_PER_CHECK
            _run_signal_handlers()
        return 0

    @cython.cfunc
    @cython.final
    @cython.exceptval(-1)
    def release_large(self) -> cython.int:
        """Give back what one large text took."""
        buffer: Buffer
        for buffer in self._buffers:
            if buffer.capacity > _KEPT_BYTES:
                buffer.release()
        return 0
