from typing import TypeAlias

from cython import pointer

RANK_BITS: int
NO_RANK: int
NO_ID: int

class RankTable:
    slots: pointer[int]
    buckets: pointer[int]
    seed: int
    bucket_shift: int
    slot_shift: int

p_RankTable: TypeAlias = pointer[RankTable]

def pair_of(left: int, right: int) -> int: ...
def hash_pair(table: p_RankTable, pair: int) -> int: ...
def mark_of(hashed: int) -> int: ...
def slot_of(table: p_RankTable, hashed: int) -> int: ...
def rank_of(table: p_RankTable, left: int, right: int) -> int: ...
