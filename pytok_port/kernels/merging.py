"""Applying BPE's merges to a word's symbols, in time linear in a word of any length."""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.buffers import Buffer
from cython.cimports.pytok_port.kernels.native import (
    GOLDEN,
    Token,
    bytes_of,
    f64,
    heap_pop,
    heap_push,
    i32,
    i32x256,
    isize,
    least_of,
    mix,
    p_Token,
    p_u32,
    p_u64,
    prefetch,
    u8x256,
    u32,
    u32x256,
    u64,
)
from cython.cimports.pytok_port.kernels.rank_table import NO_ID, NO_RANK, p_RankTable, rank_of
from cython.cimports.pytok_port.kernels.ranks import Ranks

_LONGEST_SCANNED = cython.declare(isize, 128)
_WINDOW = cython.declare(isize, 4096)
# The tokens near a window's end may change when more symbols follow, so they are done again.
_WINDOW_KEPT = cython.declare(isize, 3584)


@cython.cclass
class Merger:
    def __init__(self, rows: bytes, dropout: f64, seed: u64) -> None:
        self._ranks = Ranks(rows)
        self._results = Buffer(scratch=False)
        results = cython.cast(p_u32, self._results.reserve(len(rows) // 3))
        for rank in range(len(rows) // 12):
            results[rank] = cython.cast(p_u32, bytes_of(rows))[3 * rank + 2]
        self._work, self._window, self._merged = Buffer(), Buffer(), Buffer()
        self.dropout, self._random = dropout, seed

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def merge(self, tokens: p_Token, count: isize) -> isize:
        """Merge in place, and count what is left."""
        if count < 2:
            return count
        if self.dropout:
            return self._by_heap(tokens, count)
        if count <= _LONGEST_SCANNED:
            return self._by_scanning(tokens, count)
        return self._by_windows(tokens, count) if count > _WINDOW else self._by_heap(tokens, count)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _by_scanning(self, tokens: p_Token, count: isize) -> isize:
        """A key is a rank and then a position, so the least key is the next merge.

        Scanning all keys is quadratic, but it doesn't branch, as a heap does.
        """
        keys = cython.declare(i32x256)
        # Position 0 and the one after the last are sentinels, which spare the loop its branches.
        ids = cython.declare(u32x256)
        after = cython.declare(u8x256)
        before = cython.declare(u8x256)
        table = self._ranks.table
        results = cython.cast(p_u32, self._results.data)
        never: i32 = NO_RANK << 8
        ids[0] = ids[count + 1] = NO_ID
        for left in range(1, count + 1):
            ids[left], after[left], before[left] = tokens[left - 1].id, left + 1, left - 1
        for left in range(1, count):
            keys[left] = _key(cython.address(table), results, ids[left], ids[left + 1], left)
        for lane in range(4):
            keys[count + lane] = never
        while True:
            least = least_of(keys + 1, count - 1)
            if least >= never:
                break
            left = least & 0xFF
            previous, right = before[left], after[left]
            following, merged = after[right], results[least >> 8]
            ids[left], after[left], before[following] = merged, following, left
            keys[right] = never
            keys[left] = _key(cython.address(table), results, merged, ids[following], left)
            keys[previous] = _key(cython.address(table), results, ids[previous], merged, previous)
        kept, left = 0, 1
        while left <= count:
            start, stop = tokens[left - 1].start, tokens[after[left] - 2].stop
            tokens[kept].id, tokens[kept].start, tokens[kept].stop = ids[left], start, stop
            kept, left = kept + 1, after[left]
        return kept

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _by_heap(self, tokens: p_Token, count: isize) -> isize:
        """Each merge takes one entry and adds at most two, so the heap stays under 2 * count."""
        table = cython.address(self._ranks.table)
        results = cython.cast(p_u32, self._results.data)
        heap = cython.cast(p_u64, self._work.reserve(28 * (count + 1)))
        ranks = cython.cast(p_u32, heap + 2 * count)
        after, before = ranks + count, ranks + 2 * count
        size: isize = 0
        # Entries that dropout skipped wait at the far end of the heap's memory.
        skipped = 2 * count
        for left in range(count):
            after[left], before[left + 1] = left + 1, left
            ranks[left] = NO_RANK
            if left + 1 < count:
                ranks[left] = rank_of(table, tokens[left].id, tokens[left + 1].id)
            size = _offer(heap, size, ranks[left], left)
        while size:
            entry = heap_pop(heap, size)
            size -= 1
            if self.dropout and self._drops():
                skipped -= 1
                heap[skipped] = entry
                continue
            while skipped < 2 * count:
                heap_push(heap, size, heap[skipped])
                size, skipped = size + 1, skipped + 1
            left = cython.cast(u32, entry)
            if ranks[left] != entry >> 32:
                continue
            right, merged = after[left], results[entry >> 32]
            following = after[right]
            tokens[left].id, tokens[left].stop = merged, tokens[right].stop
            after[left], before[following] = following, left
            ranks[left] = ranks[right] = NO_RANK
            if following < count:
                ranks[left] = rank_of(table, merged, tokens[following].id)
                size = _offer(heap, size, ranks[left], left)
            if left:
                left = before[left]
                ranks[left] = rank_of(table, tokens[left].id, merged)
                size = _offer(heap, size, ranks[left], left)
        kept, left = 0, 0
        while left < count:
            tokens[kept] = tokens[left]
            kept, left = kept + 1, after[left]
        return kept

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _by_windows(self, tokens: p_Token, count: isize) -> isize:
        """Merge a long word a window at a time, so that the heap stays small.

        Tokens are a word's result exactly if each two neighbours are the result of their own
        symbols. So each window starts with the last token kept, and if that token comes out
        again, the windows join. If it doesn't, which takes a contrived vocabulary, start over.
        """
        window = cython.cast(p_Token, self._window.reserve(_WINDOW * cython.sizeof(Token)))
        merged = cython.cast(p_Token, self._merged.reserve(count * cython.sizeof(Token)))
        start: isize = 0
        done: isize = 0
        while True:
            size = min(_WINDOW, count - start)
            for index in range(size):
                window[index].id = tokens[start + index].id
                window[index].start, window[index].stop = start + index, start + index + 1
            last: cython.bint = start + size == count
            size = self._by_heap(window, size)
            while not last and size and window[size - 1].stop > start + _WINDOW_KEPT:
                size -= 1
            if size < 2 - last or (start and window[0].stop != merged[done].stop):
                return self._by_heap(tokens, count)
            memcpy(merged + done, window, size * cython.sizeof(Token))
            done += size - 1
            start = merged[done].start
            if last:
                break
        for index in range(done + 1):
            merged[index].start = tokens[merged[index].start].start
            merged[index].stop = tokens[merged[index].stop - 1].stop
        memcpy(tokens, merged, (done + 1) * cython.sizeof(Token))
        return done + 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def _drops(self) -> cython.bint:
        self._random += GOLDEN
        return (mix(mix(self._random, 0), 0) >> 11) < self.dropout * 2.0**53


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _key(table: p_RankTable, results: p_u32, left: u32, right: u32, position: isize) -> i32:
    rank = rank_of(table, left, right)
    prefetch(results + (0 if rank == NO_RANK else rank))
    return rank << 8 | position


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _offer(heap: p_u64, size: isize, rank: u64, position: u64) -> isize:
    if rank == NO_RANK:
        return size
    heap_push(heap, size, rank << 32 | position)
    return size + 1
