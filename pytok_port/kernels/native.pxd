# The C types and inline helpers that all kernels share. stubs/ describes them to mypy.

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

ctypedef uint8_t u8
ctypedef uint16_t u16
ctypedef uint32_t u32
ctypedef uint64_t u64
ctypedef int32_t i32
ctypedef int64_t i64
ctypedef double f64
ctypedef Py_ssize_t isize
ctypedef u8* p_u8
ctypedef u16* p_u16
ctypedef u32* p_u32
ctypedef u64* p_u64
ctypedef i32* p_i32
ctypedef i64* p_i64
ctypedef f64* p_f64
ctypedef u8[256] u8x256
ctypedef u32[256] u32x256
ctypedef i32[256] i32x256
ctypedef u64[64] u64x64

cdef extern from *:
    """
    #define PYTOK_EMPTY_SPAN 0x80000000u
    #define PYTOK_GOLDEN 0x9E3779B97F4A7C15ull
    #include <sys/mman.h>
    static inline void *pytok_opaque(void *address) {
        __asm__("" : "+r"(address));
        return address;
    }
    static inline void pytok_want_huge_pages(void *address, size_t size) {
    #ifdef MADV_HUGEPAGE
        madvise(address, size, MADV_HUGEPAGE);
    #endif
    }
    """
    # Keeps the compiler from moving the sums that made an address after a later index.
    void* opaque "pytok_opaque"(void* address) noexcept nogil
    void want_huge_pages "pytok_want_huge_pages"(void* address, size_t size) noexcept nogil
    # Set in an origin that stands for the empty span before a position.
    const u32 EMPTY_SPAN "PYTOK_EMPTY_SPAN"
    # 2**64 divided by the golden ratio: a multiplier that spreads bits well.
    const u64 GOLDEN "PYTOK_GOLDEN"
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil

cdef enum:
    PADDING = 32

# An id, and the bytes that it covers.
cdef struct Token:
    u32 id
    u32 start
    u32 stop

# The two states that every automaton has, as `patterns.automaton` numbers them.
cdef enum:
    DEAD = 0
    START = 1

# A scanner's transition on one or two characters, and the bounds that fall before each.
cdef struct Move:
    u16 state
    u8 bounds
    u8 later_bounds

# A node of a trie: its parent, the character that leads to it, and the id that ends there or -1.
# Each child sets the bit of its character modulo 32, so most dead ends are known without a load.
cdef struct Node:
    u32 parent
    u32 code
    i32 id
    u32 children

# A word and its tokens.
cdef struct Slot:
    u64 low
    u64 high
    u32 ids[3]
    u8 stops[3]
    u8 count

cdef enum:
    BATCH = 64

# The keys of a batch of words in the word cache, and where their slots should be.
cdef struct Keys:
    u64 lows[BATCH]
    u64 highs[BATCH]
    u32 homes[BATCH]

ctypedef Keys* p_Keys

# The best way to reach a position in a word, and the score of the second best.
cdef struct Path:
    f64 score
    f64 rival
    u32 start
    i32 id

# A character of normalized text, as in `unicode.forms`, with its combining class and its place.
cdef struct Edit:
    u32 code
    i32 change
    i32 rank
    u32 order

# A pair of symbols in training, and the first link in the list of its words.
cdef struct PairCount:
    u64 key
    i64 count
    u32 link
    bint is_new

ctypedef PairCount* p_PairCount
ctypedef Edit* p_Edit
ctypedef Token* p_Token
ctypedef Move* p_Move
ctypedef Node* p_Node
ctypedef Slot* p_Slot
ctypedef Path* p_Path


cdef inline p_u8 bytes_of(bytes data) noexcept:
    return <p_u8>PyBytes_AS_STRING(data)


cdef inline bytes to_bytes(const void* data, isize size):
    return (<const char*>data)[:size]


# To be filled before anything else sees it.
cdef inline bytes new_bytes(isize size):
    return PyBytes_FromStringAndSize(NULL, size)


cdef inline u64 load64(p_u8 at) noexcept nogil:
    cdef u64 value
    memcpy(&value, at, 8)
    return value


# As memcpy, but quicker for short data. It may read and write up to 16 bytes too many.
cdef inline void copy_padded(p_u8 target, p_u8 source, isize size) noexcept nogil:
    if size <= 16:
        memcpy(target, source, 16)
    else:
        memcpy(target, source, size)


cdef inline isize width_of(u8 lead) noexcept nogil:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


cdef inline isize char_before(p_u8 data, isize position) noexcept nogil:
    position -= 1
    while position > 0 and data[position] & 0xC0 == 0x80:
        position -= 1
    return position


cdef inline u32 code_at(p_u8 at) noexcept nogil:
    cdef u32 lead = at[0]
    if lead < 0xC0:
        return lead
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | at[1] & 0x3F
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | (at[1] & 0x3F) << 6 | at[2] & 0x3F
    return (lead & 0x07) << 18 | (at[1] & 0x3F) << 12 | (at[2] & 0x3F) << 6 | at[3] & 0x3F


cdef inline isize put_code(p_u8 at, u32 code) noexcept nogil:
    cdef isize index, width = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    for index in range(width - 1, 0, -1):
        at[index] = 0x80 | code & 0x3F
        code >>= 6
    at[0] = code if width == 1 else code | 0xF00 >> width
    return width


# Writes `position` twice, and keeps `count` of the two.
cdef inline p_u32 put_bounds(p_u32 out, u64 position, isize count) noexcept nogil:
    position |= position << 32
    memcpy(out, &position, 8)
    return out + count


cdef inline u64 mix(u64 state, u64 value) noexcept nogil:
    state = (state ^ value) * GOLDEN
    return state ^ state >> 32


# Reads no byte beyond `size`.
cdef inline u64 hash_of(p_u8 data, isize size) noexcept nogil:
    cdef u64 state = size * GOLDEN, tail = 0
    cdef isize index
    if size < 8:
        for index in range(size):
            tail = tail << 8 | data[index]
        return mix(state, tail)
    for index in range(0, size - 8, 8):
        state = mix(state, load64(data + index))
    return mix(state, load64(data + size - 8))


# A binary min-heap of `size` entries. The caller has made room for one more.
cdef inline void heap_push(p_u64 heap, isize size, u64 entry) noexcept nogil:
    while size and heap[(size - 1) >> 1] > entry:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = entry


cdef inline u64 heap_pop(p_u64 heap, isize size) noexcept nogil:
    cdef u64 least = heap[0], last = heap[size - 1]
    cdef isize hole = 0, child = 1
    while child < size - 1:
        child += heap[child + 1] < heap[child]
        heap[hole] = heap[child]
        hole = child
        child = 2 * child + 1
    heap_push(heap, hole, last)
    return least


# Writes a byte in GPT-2's alphabet, as `byte_alphabet.spell` does. It may touch two bytes.
cdef inline isize spell_byte(p_u8 at, u8 byte) noexcept nogil:
    cdef u32 code = byte
    if byte <= 0x20:
        code += 0x100
    elif 0x7F <= byte <= 0xA0:
        code += 0xA2
    elif byte == 0xAD:
        code = 0x143
    at[0] = code if code < 0x80 else 0xC0 | code >> 6
    at[1] = 0x80 | code & 0x3F
    return 1 + (code >= 0x80)


# The inverse of `spell_byte` for a whole token, in place. Gives the new size, or -1.
cdef inline isize unspell(p_u8 data, isize size) noexcept nogil:
    cdef isize position = 0, count = 0
    cdef u32 code
    while position < size:
        if position + width_of(data[position]) > size:
            return -1
        code = code_at(data + position)
        if code <= 0x20 or 0x7F <= code <= 0xA0 or code == 0xAD or code > 0x143:
            return -1
        position += width_of(data[position])
        if code >= 0x100:
            code = code - 0x100 if code <= 0x120 else code - 0xA2 if code < 0x143 else 0xAD
        data[count] = code
        count += 1
    return count


# Reads `count` keys, rounded up to a multiple of four.
cdef inline i32 least_of(p_i32 keys, isize count) noexcept nogil:
    cdef i32 least = keys[0]
    cdef isize index
    for index in range(0, count, 4):
        least = min(least, min(min(keys[index], keys[index + 1]), min(keys[index + 2], keys[index + 3])))
    return least


cdef extern from "<unistd.h>":
    void exit_now "_exit"(int status) noexcept nogil

cdef extern from "<poll.h>":
    struct pollfd:
        int fd
        short events
        short revents
    enum: POLLHUP
    int poll(pollfd* watched, unsigned long count, int timeout) noexcept nogil


cdef inline void wait_for_hangup(int descriptor) noexcept nogil:
    cdef pollfd watched = pollfd(descriptor, POLLHUP, 0)
    while poll(&watched, 1, -1) < 1:
        pass
