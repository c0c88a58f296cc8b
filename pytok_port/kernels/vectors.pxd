# The loops that use vector instructions. vectors.h describes each.

from pytok_port.kernels.native cimport i32, isize, p_i32, p_u8, p_u32, p_u64, u8, u64

cdef extern from "vectors.h" nogil:
    ctypedef struct ByteSet:
        u8 has[256]

    bint choose_vectors(bint is_wanted) noexcept
    void add_to_set(ByteSet* members, u8 byte) noexcept
    isize find_in_set(ByteSet* members, p_u8 data, isize position, isize stop) noexcept
    u64 ascii_members(ByteSet* sets, isize count, p_u8 data, p_u64 masks) noexcept
    u64 tail_bytes(p_u8 data) noexcept
    i32 least_of(p_i32 keys, isize count) noexcept
    void narrow(p_u8 target, p_u32 source, isize count) noexcept
