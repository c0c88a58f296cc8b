# The C number types, and small helpers for bytes, UTF-8, hashes and heaps.
# Each .pxd has a stub of its name under stubs/, which describes it to mypy.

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
ctypedef u32[256] u32x256
ctypedef i32[256] i32x256
ctypedef u64[64] u64x64

cdef extern from *:
    """
    #define PYTOK_EMPTY_SPAN 0x80000000u
    #define PYTOK_GOLDEN 0x9E3779B97F4A7C15ull
    #define pytok_address_of(view) ((uint8_t *)PyMemoryView_GET_BUFFER(view)->buf)
    #define pytok_load_shared(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
    #define pytok_store_shared(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
    #define pytok_add_shared(at, value) __atomic_fetch_add(at, value, __ATOMIC_RELAXED)
    #define pytok_highest_bit(bits) (63 - __builtin_clzll(bits))
    static inline void *pytok_opaque(void *address) {
        __asm__("" : "+r"(address));
        return address;
    }
    """
    # This bit is set in an origin that stands for the empty span before a position.
    const u32 EMPTY_SPAN "PYTOK_EMPTY_SPAN"
    # This is 2**64 divided by the golden ratio, a multiplier that spreads bits well.
    const u64 GOLDEN "PYTOK_GOLDEN"
    # Gives a memoryview's first byte, which stays in place while the view lives.
    p_u8 address_of "pytok_address_of"(object view) noexcept
    # Gives a tuple's item without counting a reference, which would need the GIL.
    void* item_of "PyTuple_GET_ITEM"(object items, isize index) noexcept nogil
    # These read and write a number that another thread may use at the same time. Whoever reads
    # the new number also sees all that was written before it.
    u64 load_shared "pytok_load_shared"(p_u64 at) noexcept nogil
    void store_shared "pytok_store_shared"(p_u64 at, u64 value) noexcept nogil
    # Adds to such a number, and gives what it was before. No two threads get the same.
    u64 add_shared "pytok_add_shared"(p_u64 at, u64 value) noexcept nogil
    # Gives the address unchanged, but hides how it was computed. In `opaque(a + b) + c`, the
    # compiler must then add `c` last, so `a + b` need not wait for a `c` that is still loading.
    void* opaque "pytok_opaque"(void* address) noexcept nogil
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil
    # These give the place of a bit in a number that is not 0.
    int lowest_bit "__builtin_ctzll"(u64 bits) noexcept nogil
    int highest_bit "pytok_highest_bit"(u64 bits) noexcept nogil

cdef enum:
    # Every buffer and table has this many bytes behind its contents, for loops that overshoot.
    PADDING = 64
    # SentencePiece writes a space as this character, of three bytes.
    MARKER_CODE = 0x2581


cdef inline p_u8 bytes_of(bytes data) noexcept:
    return <p_u8>PyBytes_AS_STRING(data)


cdef inline bytes to_bytes(const void* data, isize size):
    return (<const char*>data)[:size]


# The caller must fill the result before anything else sees it.
cdef inline bytes new_bytes(isize size):
    return PyBytes_FromStringAndSize(NULL, size)


# How many blocks of `block_size` it takes to hold `count` items.
cdef inline isize blocks_in(isize count, isize block_size) noexcept nogil:
    return (count + block_size - 1) // block_size


cdef inline u16 load16(p_u8 at) noexcept nogil:
    cdef u16 value
    memcpy(&value, at, 2)
    return value


cdef inline u64 load64(p_u8 at) noexcept nogil:
    cdef u64 value
    memcpy(&value, at, 8)
    return value


# The byte of a number that comes last in memory.
cdef inline u8 last_byte_of(u64 number) noexcept nogil:
    return (<p_u8>&number)[7]


cdef inline bint has_bit(p_u8 bits, u64 index) noexcept nogil:
    return bits[index >> 3] >> (index & 7) & 1


cdef inline void set_bit(p_u8 bits, u64 index) noexcept nogil:
    bits[index >> 3] |= 1 << (index & 7)


# Whether the eight bytes at `at` are all ASCII.
cdef inline bint is_ascii8(p_u8 at) noexcept nogil:
    return not load64(at) & 0x8080808080808080ULL


# As memcpy, but quicker for short data. It may read and write up to 16 bytes too many.
cdef inline void copy_padded(void* target, void* source, isize size) noexcept nogil:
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


# Appends `position` to `out` 0, 1 or 2 times, as `count` says, and gives the new end. It always
# writes both copies, so that it needs no branch.
cdef inline p_u32 put_bounds(p_u32 out, u64 position, isize count) noexcept nogil:
    position |= position << 32
    memcpy(out, &position, 8)
    return out + count


cdef inline u64 mix(u64 state, u64 value) noexcept nogil:
    state = (state ^ value) * GOLDEN
    return state ^ state >> 32


# This reads no byte beyond `size`.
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


# The heap is a binary min-heap of `size` entries. The caller has made room for one more.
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


# Writes a byte as its byte character, as `byte_alphabet.to_byte_chars` does. It may touch two bytes.
# The shifts are multiplied in, as a branch on each byte of a foreign script would mispredict.
cdef inline isize put_byte_char(p_u8 at, u8 byte) noexcept nogil:
    cdef u32 code = byte + (byte <= 0x20) * 0x100 + (<u8>(byte - 0x7F) <= 0x21) * 0xA2
    code += (byte == 0xAD) * 0x96
    at[0] = code if code < 0x80 else 0xC0 | code >> 6
    at[1] = 0x80 | code & 0x3F
    return 1 + (code >= 0x80)


# Undoes `put_byte_char` for a whole token, in place. Gives the new size, or -1 for other text.
cdef inline isize from_byte_chars(p_u8 data, isize size) noexcept nogil:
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


# Writes each U+2581 of a token as a space, in place. Gives the new size.
cdef inline isize unmark(p_u8 data, isize size) noexcept nogil:
    cdef isize position = 0, count = 0
    cdef bint is_marker
    while position < size:
        is_marker = position + 3 <= size and code_at(data + position) == MARKER_CODE
        data[count] = 0x20 if is_marker else data[position]
        position += 3 if is_marker else 1
        count += 1
    return count


cdef inline bint is_utf8(p_u8 data, isize size) noexcept nogil:
    cdef isize index, width, position = 0
    cdef u32 code
    while position < size:
        if position + 8 <= size and is_ascii8(data + position):
            position += 8
            continue
        if data[position] < 0x80:
            position += 1
            continue
        width = width_of(data[position])
        if not 0xC2 <= data[position] <= 0xF4 or position + width > size:
            return False
        for index in range(1, width):
            if data[position + index] & 0xC0 != 0x80:
                return False
        code = code_at(data + position)
        if width == 3 and (code < 0x800 or 0xD800 <= code <= 0xDFFF):
            return False
        if width == 4 and not 0x10000 <= code <= 0x10FFFF:
            return False
        position += width
    return True
