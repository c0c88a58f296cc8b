# The look-up in the table that ranks.py builds.

from pytok_port.kernels.native cimport GOLDEN, p_u16, p_u64, u32, u64

cdef enum:
    RANK_BITS = 22
    NO_RANK = (1 << RANK_BITS) - 1
    # In no merge, as the kernel takes only vocabularies of lower ids.
    NO_ID = (1 << 21) - 1

cdef struct RankTable:
    p_u64 slots
    p_u16 buckets
    u64 seed
    int bucket_shift
    int slot_shift

ctypedef RankTable* p_RankTable

cdef inline u64 pair_of(u32 left, u32 right) noexcept:
    return <u64>left << 21 | right

cdef inline u64 hash_pair(RankTable* table, u64 pair) noexcept:
    return (pair + 1) * table.seed

cdef inline int mark_of(u64 hashed) noexcept:
    return hashed >> 36 & 7

cdef inline u64 slot_of(RankTable* table, u64 hashed) noexcept:
    cdef u64 multiplier = GOLDEN + 2 * (table.buckets[hashed >> table.bucket_shift] >> 8)
    return (hashed ^ hashed >> 29) * multiplier >> table.slot_shift

cdef inline u32 rank_of(RankTable* table, u32 left, u32 right) noexcept:
    cdef u64 pair = pair_of(left, right)
    cdef u64 hashed = hash_pair(table, pair)
    cdef u64 marked = table.buckets[hashed >> table.bucket_shift] >> mark_of(hashed) & 1
    cdef u64 rank = table.slots[slot_of(table, hashed) & -marked] ^ pair << RANK_BITS
    return rank if rank < NO_RANK else NO_RANK
