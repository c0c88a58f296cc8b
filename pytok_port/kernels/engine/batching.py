"""Handing a text's words to the word cache in full batches.

Added tokens can split a text into many short segments, as Gemma's line breaks do. The cache is
quickest with many words at once, so short segments wait in a backlog, with the tokens between them.
Invariant: despite the backlog, a subclass gets cache entries and added tokens in the text's order.
"""

import cython
from cython.cimports.pytok_port.kernels.layouts import BATCH, Row, p_CacheEntry, p_Row, p_Span
from cython.cimports.pytok_port.kernels.native import isize, p_u8, u32

from pytok_port.kernels.base.aligned import Aligned
from pytok_port.kernels.base.buffers import Buffer, Spans
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.cache.word_cache import WordCache
from pytok_port.kernels.engine.collectors import Collector

# Entries are taken this many at a time, so that what is made of them stays in the L1 cache.
TAKEN_AT_ONCE = cython.declare(cython.const[isize], 128)
# A segment of more bytes than this is looked up at once, as copying it to the backlog costs more.
_LONGEST_WAITING = cython.declare(cython.const[isize], 2048)


@cython.cclass
class BatchingCollector(Collector):
    """A subclass takes added tokens and cache entries in the order of the text."""

    cache: WordCache
    # The backlog is a copy of the waiting segments' text, with their words and pieces as its spans.
    text: Aligned
    words: Spans
    pieces: Spans
    # Each `Row` is an added token, whose `word` is the number of the pieces before it.
    tokens: Buffer

    def __init__(self, cache: WordCache) -> None:
        self.cache, self.text, self.tokens = cache, Aligned(), Buffer()
        self.words, self.pieces = Spans(), Spans()
        self.buffers = [self.text.data_memory, self.text.origins_memory]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take_token(self, text: Aligned, start: isize, stop: isize, token_id: u32) -> cython.int:
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def take_words(self, words: p_Span) -> cython.void:
        """Note the words that the next pieces are split from."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take_entries(
        self, text: Aligned, pieces: p_Span, entries: p_CacheEntry, count: isize, work: Workspace
    ) -> cython.int:
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def start(self, original: p_u8) -> cython.void:
        self.words.size = self.pieces.size = self.tokens.size = 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_token(
        self, text: Aligned, start: isize, stop: isize, token_id: u32, work: Workspace
    ) -> cython.int:
        if stop - start > _LONGEST_WAITING or self.tokens.size == BATCH:
            self.finish(work)
        if not self.pieces.size:
            return self.take_token(text, start, stop, token_id)
        row = cython.cast(p_Row, self.tokens.reserve(BATCH * cython.sizeof(Row))) + self.tokens.size
        row[0].id, row[0].start, row[0].word = token_id, self.text.size, self.pieces.size
        if self.reads_tokens:
            self.text.copy(text, start, stop)
        row[0].stop = self.text.size
        self.tokens.size += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_words(self, text: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.int:
        if not words.size:
            return 0
        start: isize = words.items()[0].start
        stop: isize = words.items()[words.size - 1].stop
        is_long: cython.bint = stop - start > _LONGEST_WAITING
        if is_long or self.pieces.size + pieces.size > BATCH:
            self.finish(work)
        if is_long or (work.is_last_part and not self.pieces.size):
            self.take_words(words.items())
            return self.look_up_all(text, pieces.items(), pieces.size, work)
        if not self.pieces.size:
            self.text.clear(self.needs_origins, 0)
        _add_moved(self.words, words, self.text.size - start)
        _add_moved(self.pieces, pieces, self.text.size - start)
        return self.text.copy(text, start, stop)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def finish(self, work: Workspace) -> cython.int:
        self.take_words(self.words.items())
        self.look_up_all(self.text, self.pieces.items(), self.pieces.size, work)
        self.words.size = self.pieces.size = self.tokens.size = 0
        return 0

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1)
    def look_up_all(
        self, text: Aligned, pieces: p_Span, count: isize, work: Workspace
    ) -> cython.int:
        """Take the cache entries of these pieces, and the backlog's tokens in their places."""
        tokens = cython.cast(p_Row, self.tokens.data)
        next_token: isize = 0
        done: isize = 0
        while done < count:
            first = done
            batch_stop: isize = min(done + BATCH, count)
            entries = self.cache.look_up(text.data, pieces + first, batch_stop - first, work)
            while done < batch_stop:
                stop: isize = min(done + TAKEN_AT_ONCE, batch_stop)
                if next_token < self.tokens.size:
                    stop = min(stop, cython.cast(isize, tokens[next_token].word))
                self.take_entries(text, pieces + done, entries + done - first, stop - done, work)
                done = stop
                while next_token < self.tokens.size and tokens[next_token].word == done:
                    token = tokens[next_token]
                    self.take_token(text, token.start, token.stop, token.id)
                    next_token += 1
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _add_moved(target: Spans, source: Spans, distance: isize) -> cython.int:
    out, spans = target.end(source.size), source.items()
    for index in range(source.size):
        out[index].start = spans[index].start + distance
        out[index].stop = spans[index].stop + distance
    target.size += source.size
    return 0
