from pytok_port.kernels.buffers cimport Buffer
from pytok_port.kernels.native cimport i32, isize, p_Node, p_Token, p_u8, u32, u64

cimport cython

@cython.final
cdef class Trie:
    cdef Buffer _memory, _found
    cdef p_Node _nodes
    cdef p_Token found
    cdef u64 _slots
    cdef isize _count, longest
    cdef int _reset(self, isize slots) except? -1
    cdef void _add(self, p_u8 data, isize size, i32 token_id, u32 root) noexcept
    cdef void fetch(self, p_u8 data, isize start, isize stop) noexcept
    cdef isize prefixes(self, p_u8 data, isize start, isize stop, u32 root) noexcept
