"""The buffers and state that change while one text is encoded.

The stages pass the text on through its fields:

    the caller's text
      added tokens    ->  raw_segments
      normalizer      ->  normalized        each step writes `result`
      added tokens    ->  normalized_segments
      pre-tokenizer   ->  words             each step writes `pieces`, and any new text to `result`
      model           ->  tokens

Invariant: only one thread uses a workspace at a time, and steps and models write nowhere else. So
any number of threads can run them without a lock. The exceptions are `CharMap` and `Form`, which
add to their own caches while they hold the GIL.
"""

import os

import cython
from cython.cimports.pytok_port.kernels.native import f64, isize, u64
from cython.cimports.pytok_port.kernels.system import check_signals, monotonic_seconds

from pytok_port.kernels.base.aligned import Aligned
from pytok_port.kernels.base.buffers import Buffer, Spans, Tokens

# A workspace keeps a buffer of up to this many bytes for the next text.
_KEPT_BYTES = cython.declare(cython.const[isize], 1024 * 1024)
# Signals need the GIL, so they are checked only this often. The clock is read after this much work,
# counted in bytes or in a model's symbols.
_SECONDS_PER_CHECK = cython.declare(cython.const[f64], 0.02)
_WORK_PER_CHECK = cython.declare(cython.const[isize], 256 * 1024)


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1)
def _run_signal_handlers() -> cython.int:
    return check_signals()


@cython.cclass
class Workspace:
    # A step writes its text to `result`, which then becomes `normalized` after a normalizer's step,
    # or `rewritten` after a pre-tokenizer's.
    result: Aligned
    normalized: Aligned
    rewritten: Aligned
    # A step of a pre-tokenizer reads `words` and writes `pieces`, and may use `matches` on the way.
    words: Spans
    pieces: Spans
    matches: Spans
    # The caller's text and the normalized text, each split into added tokens and the text between.
    raw_segments: Tokens
    normalized_segments: Tokens
    # A trie puts its matches in `found`, and a model adds its result to `tokens`.
    found: Tokens
    tokens: Tokens
    # Any function may use `scratch` until it returns, if it calls no other that does.
    scratch: Buffer
    # BPE writes a word as byte characters here, and a character with its affixes to `affixed`.
    byte_chars: Buffer
    affixed: Buffer
    # BPE's merge windows and Unigram's trie windows go here, as they are used beside `scratch`.
    windows: Buffer
    # Whether `words` come from the text's last segment, so that they need not wait for more words.
    is_last_part: cython.bint
    # This is the score of the text so far, for a model that keeps one.
    running_score: f64
    random_state: u64
    # This is set after a MemoryError, so that the workspace is freed and not used again.
    is_spent: cython.bint
    _work_until_check: isize
    _next_check: f64
    _buffers: list[Buffer]

    def __init__(self) -> None:
        self.result, self.normalized, self.rewritten = Aligned(), Aligned(), Aligned()
        self.words, self.pieces, self.matches = Spans(), Spans(), Spans()
        self.raw_segments, self.normalized_segments = Tokens(), Tokens()
        self.found, self.tokens = Tokens(), Tokens()
        self.scratch, self.byte_chars = Buffer(), Buffer()
        self.affixed, self.windows = Buffer(), Buffer()
        self.random_state = int.from_bytes(os.urandom(8))
        self._buffers = [self.words, self.pieces, self.matches, self.found, self.tokens]
        self._buffers += [self.raw_segments, self.normalized_segments]
        self._buffers += [self.scratch, self.byte_chars, self.affixed, self.windows]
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
            self._check_signals()
        return 0

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1)
    def _check_signals(self) -> cython.int:
        self._work_until_check = _WORK_PER_CHECK
        if monotonic_seconds() > self._next_check:
            _run_signal_handlers()
            self._next_check = monotonic_seconds() + _SECONDS_PER_CHECK
        return 0

    @cython.cfunc
    @cython.final
    @cython.exceptval(-1)
    def release_large(self) -> cython.int:
        """Free the buffers over `_KEPT_BYTES`, so that one large text doesn't pin its memory."""
        buffer: Buffer
        for buffer in self._buffers:
            if buffer.capacity > _KEPT_BYTES:
                buffer.release()
        return 0
