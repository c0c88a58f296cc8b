"""Counts of neighbouring symbols, kept up to date through merges, as `trainers.pairs` does.

    _symbols   all words' ids, one word after another
    _words     each word's span in `_symbols`, which shrinks from its end as its symbols merge
    _table     a hash table of   (left << 32 | right) + 1 │ count │ first link │ is new
    _links     linked lists of   a word's index │ the next link

A key of 0 is an empty slot. Links are numbered from 1, and 0 ends a list.

Invariant: a pair's count is the sum of its words' weights, once for each occurrence, and its list
has every word that holds it. The list may also have words that no longer do. So a merge visits only
those words, and not the whole corpus.
"""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.layouts import Link, PairCount, p_Link, p_PairCount
from cython.cimports.pytok_port.kernels.native import (
    bytes_of,
    i64,
    isize,
    mix,
    p_i64,
    p_u32,
    u32,
    u64,
)

from pytok_port.kernels.base.buffers import Buffer, Numbers, Spans


@cython.final
@cython.cclass
class Pairs:
    _symbols: Numbers
    _words: Spans
    _weights: Buffer
    _table: Buffer
    _slots: isize
    _used: isize
    _links: Buffer
    # The pairs whose counts have risen since the last `take_new`.
    _new: list[int]

    def __init__(self, words: list[bytes], weights: list[int]) -> None:
        self._symbols, self._words = Numbers(), Spans()
        self._weights, self._links = Buffer(), Buffer()
        self._weights.reserve(len(words) * cython.sizeof(i64))
        self._table, self._slots, self._new = Buffer(), 0, []
        self._grow()
        for index in range(len(words)):
            word: bytes = words[index]
            length: isize = len(word) // cython.sizeof(u32)
            symbols = cython.cast(
                p_u32, memcpy(self._symbols.end(length), bytes_of(word), len(word))
            )
            self._words.add(self._symbols.size, self._symbols.size + length)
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
    @cython.exceptval(-1)
    def _grow(self) -> cython.int:
        old, old_slots = self._table, self._slots
        table = Buffer()
        table.zeroed(max(2 * old_slots, 1024) * cython.sizeof(PairCount))
        self._table, self._slots = table, max(2 * old_slots, 1024)
        for slot in range(old_slots):
            entry = cython.cast(p_PairCount, old.data) + slot
            if entry[0].key:
                self._find(entry[0].key - 1)[0] = entry[0]
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _add(self, left: u64, right: u64, index: isize) -> cython.int:
        if 2 * self._used >= self._slots:
            self._grow()
        entry = self._find(left << 32 | right)
        self._used += not entry[0].key
        entry[0].key = (left << 32 | right) + 1
        entry[0].count += cython.cast(p_i64, self._weights.data)[index]
        links = cython.cast(
            p_Link, self._links.reserve((self._links.size + 1) * cython.sizeof(Link))
        )
        if not entry[0].link or links[entry[0].link - 1].word != index:
            links[self._links.size].word, links[self._links.size].following = index, entry[0].link
            self._links.size += 1
            entry[0].link = self._links.size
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
        number, entry[0].link = entry[0].link, 0
        while number:
            link = cython.cast(p_Link, self._links.data)[number - 1]
            number = link.following
            self._merge_in(link.word, pair >> 32, cython.cast(u32, pair), merged)

    @cython.cfunc
    @cython.exceptval(-1)
    def _merge_in(self, index: isize, left: u64, right: u64, merged: u32) -> cython.int:
        span = self._words.items() + index
        word = self._symbols.items() + span[0].start
        weight: i64 = cython.cast(p_i64, self._weights.data)[index]
        length: isize = span[0].stop - span[0].start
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
        span[0].stop = span[0].start + kept
        return 0
