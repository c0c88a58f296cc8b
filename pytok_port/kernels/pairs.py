"""Pair counts for training, as `trainers.pairs.Pairs` defines them."""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.buffers import Buffer, Numbers
from cython.cimports.pytok_port.kernels.native import (
    PairCount,
    bytes_of,
    i64,
    isize,
    mix,
    p_i64,
    p_PairCount,
    p_u32,
    u32,
    u64,
)


@cython.final
@cython.cclass
class Pairs:
    _symbols: Numbers
    # Each word's start in `_symbols`, and its length now.
    _words: Numbers
    _weights: Buffer
    # A hash table. An empty slot's key is 0, so keys are pairs plus one.
    _table: Buffer
    _slots: isize
    _used: isize
    # Linked lists of the words that hold a pair: a word, and the next link plus one.
    _links: Numbers
    _new: list[int]

    def __init__(self, words: list[bytes], weights: list[int]) -> None:
        self._symbols, self._words = Numbers(scratch=False), Numbers(scratch=False)
        self._weights, self._links = Buffer(scratch=False), Numbers(scratch=False)
        self._weights.reserve(8 * len(words))
        self._table, self._slots, self._new = Buffer(scratch=False), 0, []
        self._grow()
        for index in range(len(words)):
            word: bytes = words[index]
            length = len(word) // 4
            symbols = self._symbols.room(length) + self._symbols.size
            memcpy(symbols, bytes_of(word), 4 * length)
            self._words.add_pair(self._symbols.size, length)
            self._symbols.size += length
            cython.cast(p_i64, self._weights.data)[index] = weights[index]
            for at in range(1, length):
                self._add(symbols[at - 1], symbols[at], index)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _find(self, pair: u64) -> p_PairCount:
        table = cython.cast(p_PairCount, self._table.data)
        slot = mix(0, pair) & (self._slots - 1)
        while table[slot].key and table[slot].key != pair + 1:
            slot = (slot + 1) & (self._slots - 1)
        return table + slot

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _grow(self) -> cython.int:
        old, old_slots = self._table, self._slots
        table = Buffer(scratch=False)
        table.zeroed(max(2 * old_slots, 1024) * cython.sizeof(PairCount))
        self._table, self._slots = table, max(2 * old_slots, 1024)
        for slot in range(old_slots):
            entry = cython.cast(p_PairCount, old.data) + slot
            if entry[0].key:
                self._find(entry[0].key - 1)[0] = entry[0]
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _add(self, left: u64, right: u64, index: isize) -> cython.int:
        if 2 * self._used >= self._slots:
            self._grow()
        entry = self._find(left << 32 | right)
        self._used += not entry[0].key
        entry[0].key = (left << 32 | right) + 1
        entry[0].count += cython.cast(p_i64, self._weights.data)[index]
        if not entry[0].link or self._links.room(0)[entry[0].link - 1] != index:
            self._links.add_pair(index, entry[0].link)
            entry[0].link = self._links.size - 1
        if not entry[0].is_new:
            entry[0].is_new = True
            self._new.append(left << 32 | right)
        return 0

    def count(self, pair: u64) -> int:
        return self._find(pair)[0].count

    def take_new(self) -> list[int]:
        new, self._new = self._new, []
        for pair in new:
            self._find(pair)[0].is_new = False
        return [pair for pair in new if self._find(pair)[0].count]

    def merge(self, pair: u64, merged: u32) -> None:
        entry = self._find(pair)
        link, entry[0].link = entry[0].link, 0
        while link:
            index, link = self._links.room(0)[link - 1], self._links.room(0)[link]
            self._merge_in(index, pair >> 32, cython.cast(u32, pair), merged)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _merge_in(self, index: isize, left: u64, right: u64, merged: u32) -> cython.int:
        bounds = cython.cast(p_u32, self._words.data) + 2 * index
        word = cython.cast(p_u32, self._symbols.data) + bounds[0]
        weight: i64 = cython.cast(p_i64, self._weights.data)[index]
        length: isize = bounds[1]
        at: isize = 0
        kept: isize = 0
        while at < length:
            symbol = word[at]
            at += 1
            if symbol == left and at < length and word[at] == right:
                symbol, at = merged, at + 1
                self._find(left << 32 | right)[0].count -= weight
                if kept:
                    self._find(cython.cast(u64, word[kept - 1]) << 32 | left)[0].count -= weight
                    self._add(word[kept - 1], merged, index)
                if at < length:
                    self._find(right << 32 | word[at])[0].count -= weight
                    self._add(merged, word[at], index)
            word[kept] = symbol
            kept += 1
        bounds[1] = kept
        return 0
