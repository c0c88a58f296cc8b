"""The rank of each pair of ids, in a perfect hash table. The table is:

    header │ slots: 64 bits each          │ buckets: 16 bits each │ results: by rank
           │ left 21 │ right 21 │ rank 22 │ shift 8 │ marks 8     │ the id that a merge makes

Whether a pair merges can't be predicted, so a table that probes would mispredict at every
look-up. Here each small bucket of pairs has a shift that sends them all to free slots, and a
look-up is two loads with no branch.

Invariant: a pair can only be in the slot that its bucket's shift gives.

Each pair sets one of its bucket's eight marks. A pair whose mark is not set reads slot 0, which
stays in the processor's cache, and not a random one.
"""

import os

import cython
from cython.cimports.libc.string import memset
from cython.cimports.pytok_port.kernels.layouts import (
    Merge,
    RankHeader,
    RankTable,
    p_Merge,
    p_RankHeader,
    p_RankTable,
)
from cython.cimports.pytok_port.kernels.native import (
    GOLDEN,
    address_of,
    isize,
    p_u8,
    p_u16,
    p_u32,
    p_u64,
    u16,
    u32,
    u64,
)

from pytok_port.kernels.base.buffers import Buffer
from pytok_port.kernels.base.tables import Table

_ID_BITS = cython.declare(cython.const[cython.int], 21)
_RANK_BITS = cython.declare(cython.const[cython.int], 22)
NO_RANK = cython.declare(cython.const[u32], 0x3FFFFF)
# This id is in no merge, as `BPE.kernel_id_limit` is lower.
NO_ID = cython.declare(cython.const[u32], 0x1FFFFF)
_SLOTS_PER_BUCKET = cython.declare(cython.const[isize], 4)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _free_slot() -> u64:
    return ~cython.cast(u64, 0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pair_of(left: u32, right: u32) -> u64:
    return cython.cast(u64, left) << _ID_BITS | right


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash_pair(table: p_RankTable, pair: u64) -> u64:
    return (pair + 1) * table[0].seed


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _mark_of(hashed: u64) -> cython.int:
    return hashed >> 36 & 7


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _slot_of(table: p_RankTable, hashed: u64, bucket: u64) -> u64:
    return (hashed ^ hashed >> 29) * (GOLDEN + 2 * (bucket >> 8)) >> table[0].slot_shift


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def rank_slot(table: p_RankTable, pair: u64) -> p_u64:
    """The only slot that can hold the pair."""
    hashed = _hash_pair(table, pair)
    bucket: u64 = table[0].buckets[hashed >> table[0].bucket_shift]
    is_marked = bucket >> _mark_of(hashed) & 1
    return table[0].slots + (_slot_of(table, hashed, bucket) & -is_marked)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def rank_in(slot: p_u64, pair: u64) -> u32:
    """The pair's rank, or `NO_RANK`: any other pair in the slot leaves high bits after the XOR."""
    return min(slot[0] ^ pair << _RANK_BITS, NO_RANK)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def rank_of(table: p_RankTable, left: u32, right: u32) -> u32:
    pair = pair_of(left, right)
    return rank_in(rank_slot(table, pair), pair)


@cython.cfunc
@cython.exceptval(check=False)
def view_ranks(data: p_u8) -> RankTable:
    header = cython.cast(p_RankHeader, data)
    slots: isize = 1 << header[0].bits
    table = cython.declare(RankTable)
    table.slots = cython.cast(p_u64, header + 1)
    table.buckets = cython.cast(p_u16, table.slots + slots)
    table.results = cython.cast(p_u32, table.buckets + slots // _SLOTS_PER_BUCKET)
    table.seed = header[0].seed
    table.slot_shift, table.bucket_shift = 64 - header[0].bits, 66 - header[0].bits
    return table


def build_ranks(rows: memoryview) -> memoryview:
    """Takes a `Merge` for each rank. Of equal pairs, the last counts."""
    merges = cython.cast(p_Merge, address_of(rows))
    count: isize = len(rows) // cython.sizeof(Merge)
    bits: cython.int = max(int(count + count // 2).bit_length(), 4)
    slots: isize = 1 << bits
    buckets_size = slots // _SLOTS_PER_BUCKET * cython.sizeof(u16)
    memory: Table = Table(
        cython.sizeof(RankHeader)
        + slots * cython.sizeof(u64)
        + buckets_size
        + count * cython.sizeof(u32)
    )
    header = cython.cast(p_RankHeader, memory.data)
    header[0].bits = bits
    while True:
        header[0].seed = int.from_bytes(os.urandom(8)) | 1
        table = view_ranks(memory.data)
        memset(table.slots, 0xFF, slots * cython.sizeof(u64))
        if _place_all(cython.address(table), merges, count):
            break
    for rank in range(count):
        table.results[rank] = merges[rank].result
    return memory.view()


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _linked_pair(merges: p_Merge, link: u32) -> u64:
    return pair_of(merges[link - 1].left, merges[link - 1].right)


@cython.cfunc
@cython.exceptval(-1)
def _place_all(table: p_RankTable, merges: p_Merge, count: isize) -> cython.bint:
    """False if some bucket has no shift that works, which another hash seed will mend."""
    buckets: isize = 1 << (64 - table[0].bucket_shift)
    memory: Buffer = Buffer()
    # Each bucket is a linked list. A link is a rank plus one, and `chain` has the next link.
    heads = cython.cast(p_u32, memory.zeroed((2 * buckets + count + 1) * cython.sizeof(u32)))
    sizes, chain = heads + buckets, heads + 2 * buckets
    largest: u32 = 0
    for rank in range(count - 1, -1, -1):
        pair = _linked_pair(merges, rank + 1)
        bucket = _hash_pair(table, pair) >> table[0].bucket_shift
        link = heads[bucket]
        while link and _linked_pair(merges, link) != pair:
            link = chain[link]
        if not link:
            chain[rank + 1], heads[bucket] = heads[bucket], rank + 1
            sizes[bucket] += 1
            largest = max(largest, sizes[bucket])
    # Large buckets go first, while most slots are free.
    for size in range(cython.cast(isize, largest), 0, -1):
        for index in range(buckets):
            if sizes[index] == size and not _place(table, merges, chain, heads[index], index):
                return False
    return True


@cython.cfunc
@cython.exceptval(check=False)
def _place(
    table: p_RankTable, merges: p_Merge, chain: p_u32, head: u32, index: isize
) -> cython.bint:
    """Put a bucket's pairs in free slots, by the first shift that works. False if none does."""
    bucket = table[0].buckets + index
    for shift in range(256):
        bucket[0] = shift << 8
        link = head
        while link:
            pair = _linked_pair(merges, link)
            hashed = _hash_pair(table, pair)
            slot = table[0].slots + _slot_of(table, hashed, bucket[0])
            if slot[0] != _free_slot():
                break
            slot[0] = pair << _RANK_BITS | (link - 1)
            bucket[0] |= 1 << _mark_of(hashed)
            link = chain[link]
        if not link:
            return True
        undone = head
        while undone != link:
            hashed = _hash_pair(table, _linked_pair(merges, undone))
            table[0].slots[_slot_of(table, hashed, bucket[0])] = _free_slot()
            undone = chain[undone]
    return False
