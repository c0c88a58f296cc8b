from typing import TypeAlias

from cython import pointer
from cython.cimports.pytok_port.kernels.native import p_i32, p_u8, p_u16, p_u32, p_u64
from cython.cimports.pytok_port.kernels.vectors import ByteSet

class Span:
    start: int
    stop: int

class Token:
    id: int
    start: int
    stop: int

class Row:
    id: int
    start: int
    stop: int
    word: int

class RunView:
    count: int
    ids: p_u32
    offsets: pointer[Span]
    words: p_u32
    ends: p_u32
    texts: p_u8

class AddedToken:
    id: int
    single_word: int
    lstrip: int
    rstrip: int

LONGEST_NAME: int

class Name:
    text: pointer[int]
    size: int

class Entry:
    tag: int
    number: int

class VocabularyHeader:
    count: int
    id_count: int
    named_count: int
    slot_count: int
    text_size: int
    longest: int
    shares_ids: int
    unused: int

class Node:
    parent: int
    code: int
    id: int
    children: int

DEAD: int
START: int

class Move:
    state: int
    bounds: int
    later_bounds: int

LETTER: int
DIGIT: int
SYMBOL: int
APOSTROPHE: int
SPACE: int
NEWLINE: int
OTHER_BLANK: int
UNSURE: int
CAPITAL: int
SLASH: int
CASELESS: int
MARK: int
ROLES: int
RoleMasks: TypeAlias = pointer[int]
RoleSets: TypeAlias = pointer[ByteSet]

class Edit:
    code: int
    change: int
    rank: int
    order: int

class KeyMatch:
    stop: int
    replacement: p_u8

class Pairing:
    used: int
    ends_with_insertion: int

class SpaceState:
    drops_spaces: int
    is_blank: int

PAIR_BITS: int

class Ties:
    byte_pairs: pointer[int]
    char_pairs: pointer[int]
    chars: pointer[int]

BATCH: int
INLINE_TOKENS: int

class CacheEntry:
    ids: pointer[int]
    stops: pointer[int]
    count: int

class Key:
    low: int
    high: int

class Slot:
    key: Key
    cached: CacheEntry

class NewWord:
    text: p_u8
    size: int
    first: int
    count: int
    is_repeatable: int
    index: int
    is_bytes: int
    is_unknown: int
    may_be_whole: int
    hashed: int

class Batch:
    keys: pointer[Key]
    homes: pointer[pointer[Slot]]
    entries: pointer[CacheEntry]
    missed: pointer[int]
    unresolved: pointer[int]
    new_words: pointer[NewWord]

KEYS_PER_SCAN: int
SIDE_BY_SIDE: int

class Merge:
    left: int
    right: int
    result: int

class RankHeader:
    seed: int
    bits: int

class RankTable:
    slots: p_u64
    buckets: p_u16
    results: p_u32
    seed: int
    bucket_shift: int
    slot_shift: int

class Symbol:
    id: int
    before: int
    after: int

class MergingWord:
    keys: p_i32
    symbols: pointer[Symbol]
    key_count: int
    word: pointer[NewWord]

class RankQuery:
    pair: int
    slot: p_u64
    key: p_i32
    position: int

class Path:
    score: float
    rival: float
    start: int
    id: int

class Char:
    code: int
    position: int
    edges: int

class Walk:
    hashed: int
    parent: int
    start: int

class Reached:
    id: int
    start: int
    stop: int
    order: int

class EdgeStream:
    edge: pointer[Token]
    last_edge: pointer[Token]
    word: pointer[NewWord]
    last_word: pointer[NewWord]
    position: int

class Piece:
    stop: int
    before: int
    usable_stop: int
    joined: int

LONGEST_INLINE_TEXT: int

class DecodedText:
    text: pointer[int]
    size: int
    flags: int

class Link:
    word: int
    following: int

class PairCount:
    key: int
    count: int
    link: int
    is_new: int

class Reader:
    at: p_u8
    end: p_u8

p_AddedToken: TypeAlias = pointer[AddedToken]
p_CacheEntry: TypeAlias = pointer[CacheEntry]
p_Char: TypeAlias = pointer[Char]
p_EdgeStream: TypeAlias = pointer[EdgeStream]
p_Edit: TypeAlias = pointer[Edit]
p_Entry: TypeAlias = pointer[Entry]
p_DecodedText: TypeAlias = pointer[DecodedText]
p_Key: TypeAlias = pointer[Key]
p_Link: TypeAlias = pointer[Link]
p_Merge: TypeAlias = pointer[Merge]
p_MergingWord: TypeAlias = pointer[MergingWord]
p_Move: TypeAlias = pointer[Move]
p_Name: TypeAlias = pointer[Name]
p_NewWord: TypeAlias = pointer[NewWord]
p_Node: TypeAlias = pointer[Node]
p_PairCount: TypeAlias = pointer[PairCount]
p_Pairing: TypeAlias = pointer[Pairing]
p_Path: TypeAlias = pointer[Path]
p_Piece: TypeAlias = pointer[Piece]
p_RankHeader: TypeAlias = pointer[RankHeader]
p_RankQuery: TypeAlias = pointer[RankQuery]
p_RankTable: TypeAlias = pointer[RankTable]
p_Reached: TypeAlias = pointer[Reached]
p_Reader: TypeAlias = pointer[Reader]
p_Row: TypeAlias = pointer[Row]
p_RunView: TypeAlias = pointer[RunView]
p_Slot: TypeAlias = pointer[Slot]
pp_Slot: TypeAlias = pointer[pointer[Slot]]
p_SpaceState: TypeAlias = pointer[SpaceState]
p_Span: TypeAlias = pointer[Span]
p_Symbol: TypeAlias = pointer[Symbol]
p_Ties: TypeAlias = pointer[Ties]
p_Token: TypeAlias = pointer[Token]
p_Walk: TypeAlias = pointer[Walk]
p_VocabularyHeader: TypeAlias = pointer[VocabularyHeader]
