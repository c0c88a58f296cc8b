from typing import TypeAlias

from cython import p_void, pointer

u8: TypeAlias = int
u16: TypeAlias = int
u32: TypeAlias = int
u64: TypeAlias = int
i32: TypeAlias = int
i64: TypeAlias = int
isize: TypeAlias = int
f64: TypeAlias = float
p_u8: TypeAlias = pointer[int]
p_u16: TypeAlias = pointer[int]
p_u32: TypeAlias = pointer[int]
p_u64: TypeAlias = pointer[int]
p_i32: TypeAlias = pointer[int]
p_i64: TypeAlias = pointer[int]
p_f64: TypeAlias = pointer[float]
u8x256: TypeAlias = pointer[int]
u32x256: TypeAlias = pointer[int]
i32x256: TypeAlias = pointer[int]
u64x64: TypeAlias = pointer[int]

BATCH: int
DEAD: int
START: int
EMPTY_SPAN: int
GOLDEN: int
PADDING: int

class Token:
    id: int
    start: int
    stop: int

class Move:
    state: int
    bounds: int
    later_bounds: int

class Node:
    parent: int
    code: int
    id: int
    children: int

class Slot:
    low: int
    high: int
    ids: p_u32
    stops: p_u8
    count: int

class Keys:
    lows: p_u64
    highs: p_u64
    homes: p_u32

class Path:
    score: float
    rival: float
    start: int
    id: int

class Edit:
    code: int
    change: int
    rank: int
    order: int

class PairCount:
    key: int
    count: int
    link: int
    is_new: bool

p_Token: TypeAlias = pointer[Token]
p_Move: TypeAlias = pointer[Move]
p_Node: TypeAlias = pointer[Node]
p_Slot: TypeAlias = pointer[Slot]
p_Keys: TypeAlias = pointer[Keys]
p_Path: TypeAlias = pointer[Path]
p_Edit: TypeAlias = pointer[Edit]
p_PairCount: TypeAlias = pointer[PairCount]

def opaque(address: p_void) -> p_void: ...
def want_huge_pages(address: p_void, size: int) -> None: ...
def prefetch(address: p_void) -> None: ...
def bytes_of(data: bytes) -> p_u8: ...
def to_bytes(data: p_void, size: int) -> bytes: ...
def new_bytes(size: int) -> bytes: ...
def load64(at: p_u8) -> int: ...
def copy_padded(target: p_u8, source: p_u8, size: int) -> None: ...
def width_of(lead: int) -> int: ...
def char_before(data: p_u8, position: int) -> int: ...
def code_at(at: p_u8) -> int: ...
def put_code(at: p_u8, code: int) -> int: ...
def put_bounds(out: p_u32, position: int, count: int) -> p_u32: ...
def mix(state: int, value: int) -> int: ...
def hash_of(data: p_u8, size: int) -> int: ...
def heap_push(heap: p_u64, size: int, entry: int) -> None: ...
def heap_pop(heap: p_u64, size: int) -> int: ...
def spell_byte(at: p_u8, byte: int) -> int: ...
def unspell(data: p_u8, size: int) -> int: ...
def least_of(keys: p_i32, count: int) -> int: ...
def exit_now(status: int) -> None: ...
def wait_for_hangup(descriptor: int) -> None: ...
