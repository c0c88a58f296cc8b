from pytok_port.kernels.buffers cimport Buffer
from pytok_port.kernels.native cimport i32, isize, p_u8, p_u32, p_u64, u32, u64

cimport cython

@cython.final
cdef class Vocabulary:
    cdef bytes _tokens, _ids
    cdef Buffer _memory
    cdef p_u8 text
    cdef p_u32 starts, ids, _entries
    cdef p_u64 _slots
    cdef u64 _mask
    cdef isize count, id_count, longest
    cdef readonly bint shares_ids
    cdef p_u64 _slot(self, p_u8 data, isize size, u64 hashed) noexcept
    cdef i32 find(self, p_u8 data, isize size) noexcept
    cdef u64 fetch(self, p_u8 data, isize size) noexcept
    cdef i32 find_fetched(self, p_u8 data, isize size, u64 hashed) noexcept
    cdef isize entry_of(self, u32 token_id) noexcept
    cdef i32 _find_bytes(self, bytes token) noexcept
