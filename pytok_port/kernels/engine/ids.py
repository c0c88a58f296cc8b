"""Collecting ids alone, which needs no origins.

Invariant: `ids` has room behind its end for the three ids that each inline cache entry may write.
"""

import cython
from cython import NULL
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.layouts import (
    INLINE_TOKENS,
    CacheEntry,
    p_CacheEntry,
    p_Span,
)
from cython.cimports.pytok_port.kernels.native import f64, isize, p_u32, u32

from pytok_port.kernels.base.aligned import Aligned
from pytok_port.kernels.base.buffers import Numbers, Spans
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.cache.word_cache import WordCache
from pytok_port.kernels.cache.word_slots import SPILLED, TOKENS_PLACE, count_of
from pytok_port.kernels.engine.batching import BatchingCollector


@cython.cclass
class Ids(BatchingCollector):
    ids: Numbers

    def __init__(self, cache: WordCache) -> None:
        super().__init__(cache)
        self.ids = Numbers()
        self.buffers.append(self.ids)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take_token(self, text: Aligned, start: isize, stop: isize, token_id: u32) -> cython.int:
        return self.ids.add(token_id)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take_entries(
        self, text: Aligned, pieces: p_Span, entries: p_CacheEntry, count: isize, work: Workspace
    ) -> cython.int:
        out = self.ids.end(INLINE_TOKENS * count)
        for index in range(count):
            cached = entries + index
            size = cached[0].count
            # The whole entry is copied, as a loop over its ids would mispredict its end.
            memcpy(out, cached, cython.sizeof(CacheEntry))
            if size <= INLINE_TOKENS:
                out += size
            else:
                self.ids.size = out - self.ids.items()
                out = self._add_many(cached, INLINE_TOKENS * count, work)
        self.ids.size = out - self.ids.items()
        return 0

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(NULL)
    def _add_many(self, cached: p_CacheEntry, room: isize, work: Workspace) -> p_u32:
        """Add an entry that is not inline, and give the end, with `room` behind it."""
        count = count_of(cached)
        out = self.ids.end(count + room)
        if cached[0].count == SPILLED:
            ids = self.cache.ids_of(cached)
            for block in range(0, count, 16):
                memcpy(out + block, ids + block, 16 * cython.sizeof(u32))
        else:
            tokens = work.tokens.items() + cached[0].ids[TOKENS_PLACE]
            for index in range(count):
                out[index] = tokens[index].id
        return out + count


@cython.final
@cython.cclass
class ResumedIds(Ids):
    """For a stream: sets the running score to `score` after `at_token` tokens, with no backlog."""

    at_token: isize
    score: f64

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_token(
        self, text: Aligned, start: isize, stop: isize, token_id: u32, work: Workspace
    ) -> cython.int:
        if self.ids.size == self.at_token:
            work.running_score = self.score
        return self.ids.add(token_id)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_words(self, text: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.int:
        done: isize = 0
        while done < pieces.size and self.ids.size <= self.at_token:
            if self.ids.size == self.at_token:
                work.running_score = self.score
            self.look_up_all(text, pieces.items() + done, 1, work)
            done += 1
        return self.look_up_all(text, pieces.items() + done, pieces.size - done, work)
