"""Applying BPE's merges to words' symbols, in time linear in a word of any length.

Each merge needs the ranks of two new pairs, from a table that is too large for the processor's
nearest caches, and the next merge has to wait for them. So short words are merged side by side, one
merge each in a round, and their look-ups wait for memory together.

A short word has a key for each position, from 1 on, and the least key is its next merge:

    key: 0 │ the rank of the symbol here with the next one, 22 bits │ the position, 8 bits

Invariant: each key is that of its symbol's present pair, or at least `_NEVER` if there is no merge.
Scanning all keys is quadratic, but unlike a heap it doesn't branch. Only long words get a heap.
"""

import cython
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pytok_port.kernels.layouts import (
    KEYS_PER_SCAN,
    SIDE_BY_SIDE,
    MergingWord,
    RankQuery,
    RankTable,
    Symbol,
    Token,
    p_MergingWord,
    p_NewWord,
    p_RankQuery,
    p_RankTable,
    p_Symbol,
    p_Token,
)
from cython.cimports.pytok_port.kernels.native import (
    GOLDEN,
    address_of,
    blocks_in,
    f64,
    heap_pop,
    heap_push,
    i32,
    i32x256,
    isize,
    load16,
    mix,
    p_i32,
    p_u8,
    p_u32,
    p_u64,
    prefetch,
    u16,
    u32,
    u32x256,
    u64,
)
from cython.cimports.pytok_port.kernels.vectors import least_of

from pytok_port.kernels.base.tables import Table
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.models.model import read_byte_ids
from pytok_port.kernels.models.ranks import (
    NO_ID,
    NO_RANK,
    pair_of,
    rank_in,
    rank_of,
    rank_slot,
    view_ranks,
)

_POSITION_BITS = cython.declare(cython.const[cython.int], 8)
# A word of more symbols gets a heap, as its positions would not fit in a key.
_LONGEST_SCANNED = cython.declare(cython.const[isize], 254)
# The key of `NO_RANK` at position 0. A symbol whose key is this or greater has no merge.
_NEVER = cython.declare(cython.const[i32], 0x3FFFFF00)
_WINDOW = cython.declare(cython.const[isize], 4096)
# The tokens near a merge window's end may change when more symbols follow, and are redone.
_WINDOW_KEPT = cython.declare(cython.const[isize], 3584)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _ask_rank(
    table: p_RankTable, word: p_MergingWord, left: isize, query: p_RankQuery
) -> cython.void:
    """Prefetch the rank of the symbol at `left` with the next one, for `_take_ranks` to read."""
    symbols = word[0].symbols
    pair = pair_of(symbols[left].id, symbols[symbols[left].after].id)
    slot = rank_slot(table, pair)
    prefetch(slot)
    query[0].pair, query[0].slot = pair, slot
    query[0].key, query[0].position = word[0].keys + left, left


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _take_ranks(table: p_RankTable, queries: p_RankQuery, count: isize) -> cython.void:
    for index in range(count):
        query = queries + index
        rank = rank_in(query[0].slot, query[0].pair)
        prefetch(table[0].results + (rank & -cython.cast(u32, rank != NO_RANK)))
        query[0].key[0] = rank << _POSITION_BITS | query[0].position


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _offer_merge(heap: p_u64, size: isize, rank: u64, position: u64) -> isize:
    if rank == NO_RANK:
        return size
    heap_push(heap, size, rank << 32 | position)
    return size + 1


def build_byte_pairs(ranks: memoryview, alphabet_ids: list[int | None]) -> memoryview:
    """The merge key of each two raw bytes, so that a word's first look-ups need no hash."""
    rank_table, ids = view_ranks(address_of(ranks)), cython.declare(i32x256)
    read_byte_ids(ids, alphabet_ids)
    table: Table = Table(0x10000 * cython.sizeof(i32))
    both: u16 = 0
    in_order = cython.cast(p_u8, cython.address(both))
    for number in range(0x10000):
        both = number
        left, right = ids[in_order[0]], ids[in_order[1]]
        rank = NO_RANK if left | right < 0 else rank_of(cython.address(rank_table), left, right)
        cython.cast(p_i32, table.data)[both] = rank << _POSITION_BITS
    return table.view()


@cython.final
@cython.cclass
class Merger:
    dropout: f64
    _tables: object
    _ranks: RankTable
    # For two raw bytes, read as one 16-bit number, this has their merge's key with position 0.
    _byte_pairs: p_i32
    _alphabet_ids: i32x256

    def __init__(
        self,
        ranks: memoryview,
        byte_pairs: memoryview,
        alphabet_ids: list[int | None],
        dropout: f64,
    ) -> None:
        read_byte_ids(self._alphabet_ids, alphabet_ids)
        self._tables, self.dropout = (ranks, byte_pairs), dropout
        self._ranks = view_ranks(address_of(ranks))
        self._byte_pairs = cython.cast(p_i32, address_of(byte_pairs))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def merge_all(self, words: p_NewWord, count: isize, work: Workspace) -> cython.int:
        """Merge each word's symbols in place, and lower its count."""
        for batch_number in range(blocks_in(count, SIDE_BY_SIDE)):
            first = batch_number * SIDE_BY_SIDE
            self._side_by_side(words + first, min(SIDE_BY_SIDE, count - first), work)
        for index in range(count):
            word = words + index
            tokens = work.tokens.items() + word[0].first
            if word[0].is_bytes and (self.dropout or not 1 < word[0].size <= _LONGEST_SCANNED):
                self._put_bytes(word, tokens)
            if word[0].count > _WINDOW and not self.dropout:
                word[0].count = self._by_windows(tokens, word[0].count, work)
            elif word[0].count > _LONGEST_SCANNED or (self.dropout and word[0].count > 1):
                word[0].count = self._by_heap(tokens, word[0].count, work)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _put_bytes(self, word: p_NewWord, tokens: p_Token) -> cython.void:
        for index in range(word[0].size):
            tokens[index].id = self._alphabet_ids[word[0].text[index]]
            tokens[index].start, tokens[index].stop = index, index + 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _side_by_side(self, words: p_NewWord, count: isize, work: Workspace) -> cython.int:
        """Merge the short ones of these words, one merge of each in a round.

        The scratch memory is cut into these arrays:

            started words │ active words │ rank queries │ symbols of all │ keys of all
        """
        # Position 0 and the one after the last hold `NO_ID`, which spares the rounds a branch.
        places: isize = 0
        for index in range(count):
            places += min(words[index].count, _LONGEST_SCANNED) + KEYS_PER_SCAN + 1
        place_size = cython.sizeof(RankQuery) + cython.sizeof(Symbol) + cython.sizeof(i32)
        memory = work.scratch.reserve(2 * count * cython.sizeof(MergingWord) + places * place_size)
        started = cython.cast(p_MergingWord, memory)
        active = started + count
        queries = cython.cast(p_RankQuery, active + count)
        symbols = cython.cast(p_Symbol, queries + places)
        keys = cython.cast(p_i32, symbols + places)

        table, query = self._ranks, queries
        started_count: isize = 0
        for index in range(count):
            size: isize = words[index].count
            if size < 2 or size > _LONGEST_SCANNED or self.dropout:
                continue
            word = started + started_count
            started_count += 1
            word[0].word, word[0].symbols, word[0].keys = words + index, symbols, keys
            word[0].key_count = (size + KEYS_PER_SCAN) & -KEYS_PER_SCAN
            for block in range(word[0].key_count // KEYS_PER_SCAN):
                memset(keys + block * KEYS_PER_SCAN, 0x7F, KEYS_PER_SCAN * cython.sizeof(i32))
            tokens = work.tokens.items() + words[index].first
            symbols[0].id, symbols[0].after, symbols[size + 1].id = NO_ID, 1, NO_ID
            text, is_bytes = words[index].text, words[index].is_bytes
            for left in range(size if is_bytes else 0):
                symbols[left + 1].id = self._alphabet_ids[text[left]]
                symbols[left + 1].before, symbols[left + 1].after = left, left + 2
                keys[left + 1] = self._byte_pairs[load16(text + left)] | left + 1
            for left in range(0 if is_bytes else size, 0, -1):
                symbols[left].id = tokens[left - 1].id
                symbols[left].before, symbols[left].after = left - 1, left + 1
                _ask_rank(cython.address(table), word, left, query)
                query += 1
            # The last symbol has no pair, though the loop read the byte after the word.
            keys[size] = _NEVER
            symbols += size + 2
            keys += word[0].key_count

        memcpy(active, started, started_count * cython.sizeof(MergingWord))
        active_count, query_count = started_count, query - queries
        while active_count:
            _take_ranks(cython.address(table), queries, query_count)
            active_count = self._round(active, active_count, queries)
            query_count = 2 * active_count
        for index in range(started_count):
            self._keep_merged(started + index, work)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _round(self, active: p_MergingWord, count: isize, queries: p_RankQuery) -> isize:
        """Make one merge in each word, and ask for the ranks of the two new pairs.

        Words with no merge left are dropped from `active`. Returns the number that stay.
        """
        table = self._ranks
        leasts = cython.declare(u32x256)
        kept: isize = 0
        for index in range(count):
            least = least_of(active[index].keys, active[index].key_count)
            active[kept], leasts[kept] = active[index], least
            kept += least < _NEVER
        for index in range(kept):
            word = active + index
            symbols = word[0].symbols
            left = leasts[index] & ((1 << _POSITION_BITS) - 1)
            right = symbols[left].after
            following = symbols[right].after
            symbols[left].id = table.results[leasts[index] >> _POSITION_BITS]
            symbols[left].after, symbols[following].before = following, left
            word[0].keys[right] = _NEVER
            _ask_rank(cython.address(table), word, left, queries + 2 * index)
            _ask_rank(cython.address(table), word, symbols[left].before, queries + 2 * index + 1)
        return kept

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _keep_merged(self, merged: p_MergingWord, work: Workspace) -> cython.void:
        word, symbols = merged[0].word, merged[0].symbols
        tokens = work.tokens.items() + word[0].first
        kept: isize = 0
        left: isize = 1
        while left <= word[0].count:
            following = symbols[left].after
            start: u32 = left - 1 if word[0].is_bytes else tokens[left - 1].start
            stop: u32 = following - 1 if word[0].is_bytes else tokens[following - 2].stop
            tokens[kept].id, tokens[kept].start, tokens[kept].stop = symbols[left].id, start, stop
            kept, left = kept + 1, following
        word[0].count = kept

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _by_heap(self, tokens: p_Token, count: isize, work: Workspace) -> isize:
        """Merge `count` symbols in place, and give the new count. The scratch memory is:

            heap of `rank << 32 | position` │ ranks │ after │ before

        Each merge takes one entry and adds at most two, so the heap stays under 2 * count.
        """
        table = cython.address(self._ranks)
        place_size = 2 * cython.sizeof(u64) + 3 * cython.sizeof(u32)
        heap = cython.cast(p_u64, work.scratch.reserve(place_size * (count + 1)))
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
            size = _offer_merge(heap, size, ranks[left], left)
        while size:
            work.spend(1)
            entry = heap_pop(heap, size)
            size -= 1
            if self.dropout and self._drops(work):
                skipped -= 1
                heap[skipped] = entry
                continue
            while skipped < 2 * count:
                heap_push(heap, size, heap[skipped])
                size, skipped = size + 1, skipped + 1
            left = cython.cast(u32, entry)
            if ranks[left] != entry >> 32:
                continue
            right, merged = after[left], table[0].results[entry >> 32]
            following = after[right]
            tokens[left].id, tokens[left].stop = merged, tokens[right].stop
            after[left], before[following] = following, left
            ranks[left] = ranks[right] = NO_RANK
            if following < count:
                ranks[left] = rank_of(table, merged, tokens[following].id)
                size = _offer_merge(heap, size, ranks[left], left)
            if left:
                left = before[left]
                ranks[left] = rank_of(table, tokens[left].id, merged)
                size = _offer_merge(heap, size, ranks[left], left)
        kept, left = 0, 0
        while left < count:
            tokens[kept] = tokens[left]
            kept, left = kept + 1, after[left]
        return kept

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _by_windows(self, tokens: p_Token, count: isize, work: Workspace) -> isize:
        """Merge a long word one merge window of symbols at a time, so that the heap stays small.

        A list of tokens is a word's result exactly if merging the symbols of any two neighbours
        gives those two tokens. So each window starts with the symbols of the last token kept, and
        if that token comes out again, the windows join. If it doesn't, which takes a contrived
        vocabulary, the whole word is merged with one heap.
        """
        window = cython.cast(
            p_Token, work.windows.reserve((_WINDOW + count) * cython.sizeof(Token))
        )
        merged = window + _WINDOW
        start: isize = 0
        done: isize = 0
        while True:
            size = min(_WINDOW, count - start)
            for index in range(size):
                window[index].id = tokens[start + index].id
                window[index].start, window[index].stop = start + index, start + index + 1
            last: cython.bint = start + size == count
            size = self._by_heap(window, size, work)
            while not last and size and window[size - 1].stop > start + _WINDOW_KEPT:
                size -= 1
            if size < 2 - last or (start and window[0].stop != merged[done].stop):
                return self._by_heap(tokens, count, work)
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
    @cython.nogil
    @cython.exceptval(check=False)
    def _drops(self, work: Workspace) -> cython.bint:
        """Whether dropout skips the next merge, by a random number of 53 bits."""
        work.random_state += GOLDEN
        return (mix(mix(work.random_state, 0), 0) >> 11) < self.dropout * 2.0**53
