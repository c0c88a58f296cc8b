"""What the encoder does with the words and added tokens that it finds.

Invariant: a collector serves one thread, and is given a text's words and tokens in their order.
"""

import cython
from cython.cimports.pytok_port.kernels.native import EMPTY_SPAN, isize, p_u8, to_bytes, u32

from pytok_port.kernels.base.aligned import Aligned, refuse_size
from pytok_port.kernels.base.buffers import Buffer, Bytes, Numbers, Spans
from pytok_port.kernels.base.workspace import Workspace


@cython.cclass
class Collector:
    # The buffers that grow with the text. The lane frees those that a large text has left large.
    buffers: list[Buffer]
    # This tells whether `add_token` reads the token's text.
    reads_tokens: cython.bint
    needs_origins: cython.bint
    # This tells whether `add_words` wants the words as the model sees them.
    needs_byte_chars: cython.bint

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_token(
        self, text: Aligned, start: isize, stop: isize, token_id: u32, work: Workspace
    ) -> cython.int:
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_words(self, text: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.int:
        """`pieces` are the words, split so that they give the same tokens and repeat more often."""
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def start(self, original: p_u8) -> cython.void:
        """Get ready for a text, also if the last one failed."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def finish(self, work: Workspace) -> cython.int:
        return 0


@cython.final
@cython.cclass
class Words(Collector):
    """Keeps the words' texts joined, and where each ends."""

    texts: Bytes
    ends: Numbers

    def __init__(self) -> None:
        self.reads_tokens = self.needs_byte_chars = True
        self.texts, self.ends = Bytes(), Numbers()
        self.buffers = [self.texts, self.ends]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def start(self, original: p_u8) -> cython.void:
        self.texts.size = self.ends.size = 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_token(
        self, text: Aligned, start: isize, stop: isize, token_id: u32, work: Workspace
    ) -> cython.int:
        self.texts.add(text.data + start, stop - start)
        if self.texts.size >= EMPTY_SPAN:
            refuse_size(b"the words would be")
        return self.ends.add(self.texts.size)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_words(self, text: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.int:
        for index in range(words.size):
            self.add_token(text, words.items()[index].start, words.items()[index].stop, 0, work)
        return 0

    @cython.cfunc
    def listed(self) -> list[bytes]:
        ends, words = self.ends.items(), []
        start: u32 = 0
        for index in range(self.ends.size):
            words.append(to_bytes(self.texts.data + start, ends[index] - start))
            start = ends[index]
        return words
