"""The rank of each pair of ids, in a perfect hash table. The look-up is in rank_table.pxd.

Whether a pair merges can't be predicted, so a table that probes would mispredict at every
look-up. Here each small bucket of pairs has a shift that sends them all to free slots, and a
look-up is two loads with no branch. A slot is the pair, in 42 bits, and then its rank.

A bucket is its shift and eight marks, of which each of its pairs sets one. A pair whose mark is
not set reads slot 0, which stays in the processor's cache, and not a random one.
"""

import random

import cython
from cython.cimports.libc.string import memset
from cython.cimports.pytok_port.kernels.buffers import Buffer
from cython.cimports.pytok_port.kernels.native import (
    bytes_of,
    isize,
    p_u16,
    p_u32,
    p_u64,
    u32,
    u64,
)
from cython.cimports.pytok_port.kernels.rank_table import (
    RANK_BITS,
    RankTable,
    hash_pair,
    mark_of,
    pair_of,
    slot_of,
)

_FREE = cython.declare(u64, 2**64 - 1)


@cython.cclass
class Ranks:
    """Takes rows of left, right and result. Of equal pairs, the last counts."""

    def __init__(self, rows: bytes) -> None:
        count = len(rows) // 12
        self.table: RankTable
        bits: cython.int = max(int(count * 1.5).bit_length(), 4)
        self.table.slot_shift, self.table.bucket_shift = 64 - bits, 66 - bits
        self._memory = Buffer(scratch=False)
        slots: isize = 1 << bits
        self.table.slots = cython.cast(p_u64, self._memory.table(8 * slots + slots // 2))
        self.table.buckets = cython.cast(p_u16, self.table.slots + slots)
        placed: cython.bint = False
        while not placed:
            memset(self.table.slots, 0xFF, 8 * slots)
            self.table.seed = random.SystemRandom().getrandbits(64) | 1
            placed = self._place_all(cython.cast(p_u32, bytes_of(rows)), count)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _place_all(self, rows: p_u32, count: isize) -> cython.bint:
        buckets: isize = 1 << (64 - self.table.bucket_shift)
        memory = Buffer(scratch=False)
        # Each bucket is a linked list of ranks plus one.
        heads = cython.cast(p_u32, memory.zeroed(4 * (2 * buckets + count + 1)))
        sizes, chain = heads + buckets, heads + 2 * buckets
        largest: u32 = 0
        for rank in range(count - 1, -1, -1):
            pair = pair_of(rows[3 * rank], rows[3 * rank + 1])
            bucket = hash_pair(cython.address(self.table), pair) >> self.table.bucket_shift
            link = heads[bucket]
            while link and pair_of(rows[3 * link - 3], rows[3 * link - 2]) != pair:
                link = chain[link]
            if not link:
                chain[rank + 1], heads[bucket] = heads[bucket], rank + 1
                sizes[bucket] += 1
                largest = max(largest, sizes[bucket])
        # Large buckets go first, while most slots are free.
        for size in range(cython.cast(isize, largest), 0, -1):
            for index in range(buckets):
                if sizes[index] == size and not self._place(rows, chain, heads[index], index):
                    return False
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def _place(self, rows: p_u32, chain: p_u32, head: u32, bucket: isize) -> cython.bint:
        table = cython.address(self.table)
        for shift in range(256):
            self.table.buckets[bucket] = shift << 8
            link = head
            while link:
                pair = pair_of(rows[3 * link - 3], rows[3 * link - 2])
                slot = self.table.slots + slot_of(table, hash_pair(table, pair))
                if slot[0] != _FREE:
                    break
                slot[0] = pair << RANK_BITS | (link - 1)
                self.table.buckets[bucket] |= 1 << mark_of(hash_pair(table, pair))
                link = chain[link]
            if not link:
                return True
            undone = head
            while undone != link:
                pair = pair_of(rows[3 * undone - 3], rows[3 * undone - 2])
                self.table.slots[slot_of(table, hash_pair(table, pair))] = _FREE
                undone = chain[undone]
        return False
