"""What the encoder does with the words and added tokens that it finds. Each serves one thread."""

import cython
from cython import NULL
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.layouts import (
    BATCH,
    INLINE_TOKENS,
    Answer,
    p_Answer,
    p_Span,
)
from cython.cimports.pytok_port.kernels.native import (
    EMPTY_SPAN,
    blocks_in,
    f64,
    isize,
    p_u8,
    p_u32,
    to_bytes,
    u32,
)

from pytok_port.kernels.aligned import Aligned, refuse_size
from pytok_port.kernels.buffers import Bytes, Numbers, Spans
from pytok_port.kernels.word_cache import WordCache
from pytok_port.kernels.word_slots import SPILLED, TOKENS_PLACE, count_of
from pytok_port.kernels.workspace import Workspace


@cython.cclass
class Collector:
    cache: WordCache
    # This tells whether `add_token` reads the token's text.
    reads_tokens: cython.bint
    needs_origins: cython.bint
    # This tells whether `add_words` wants the words as the model sees them.
    needs_spelling: cython.bint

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
        """`pieces` are the words, cut so that they give the same tokens and come more often."""
        return 0


@cython.cclass
class Ids(Collector):
    ids: Numbers

    def __init__(self, cache: WordCache) -> None:
        self.cache, self.ids = cache, Numbers()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_token(
        self, text: Aligned, start: isize, stop: isize, token_id: u32, work: Workspace
    ) -> cython.int:
        return self.ids.add(token_id)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_words(self, text: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.int:
        return self.add_pieces(text.data, pieces.items(), pieces.size, work)

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1)
    def add_pieces(self, data: p_u8, pieces: p_Span, count: isize, work: Workspace) -> cython.int:
        for batch_number in range(blocks_in(count, BATCH)):
            first = batch_number * BATCH
            batch = min(BATCH, count - first)
            answers = self.cache.answer(data, pieces + first, batch, work)
            out = self.ids.end(INLINE_TOKENS * batch)
            for index in range(batch):
                answer = answers + index
                # The whole answer is copied, as a loop over its ids would mispredict its end.
                memcpy(out, answer, cython.sizeof(Answer))
                if answer[0].count <= INLINE_TOKENS:
                    out += answer[0].count
                else:
                    self.ids.size = out - self.ids.items()
                    out = self._add_many(answer, INLINE_TOKENS * batch, work)
            self.ids.size = out - self.ids.items()
        return 0

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(NULL)
    def _add_many(self, answer: p_Answer, room: isize, work: Workspace) -> p_u32:
        """Add an answer that is not inline, and give the end, with `room` behind it."""
        count = count_of(answer)
        out = self.ids.end(count + room)
        if answer[0].count == SPILLED:
            ids = self.cache.ids_of(answer)
            for block in range(0, count, 8):
                memcpy(out + block, ids + block, 8 * cython.sizeof(u32))
        else:
            tokens = work.tokens.items() + answer[0].ids[TOKENS_PLACE]
            for index in range(count):
                out[index] = tokens[index].id
        return out + count


@cython.final
@cython.cclass
class ResumedIds(Ids):
    """Sets the tally to `score` when `at_token` tokens are done."""

    at_token: isize
    score: f64

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_token(
        self, text: Aligned, start: isize, stop: isize, token_id: u32, work: Workspace
    ) -> cython.int:
        if self.ids.size == self.at_token:
            work.tally = self.score
        return self.ids.add(token_id)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_words(self, text: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.int:
        done: isize = 0
        while done < pieces.size and self.ids.size <= self.at_token:
            if self.ids.size == self.at_token:
                work.tally = self.score
            self.add_pieces(text.data, pieces.items() + done, 1, work)
            done += 1
        return self.add_pieces(text.data, pieces.items() + done, pieces.size - done, work)


@cython.final
@cython.cclass
class Words(Collector):
    """Keeps the words' texts joined, and where each ends."""

    texts: Bytes
    ends: Numbers

    def __init__(self) -> None:
        self.reads_tokens = self.needs_spelling = True
        self.texts, self.ends = Bytes(), Numbers()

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
