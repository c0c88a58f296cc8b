from pytok_port.kernels.buffers cimport Numbers
from pytok_port.kernels.native cimport i32, isize, p_u8, p_u32
from pytok_port.kernels.guard cimport Guard
from pytok_port.kernels.aligned cimport CharSet
from pytok_port.kernels.trie cimport Trie

cimport cython

@cython.final
cdef class Finder:
    cdef Trie _trie
    cdef bytes _rows, _leads
    cdef int _only_lead
    cdef CharSet _spaces, _word
    cdef Numbers pieces
    cdef int split(self, p_u8 data, isize size, Guard guard, p_u32 origins) except? -1
    cdef isize _longest_admitted(self, isize count, Guard guard, p_u32 origins) noexcept
    cdef isize _candidate(self, p_u8 data, isize position, isize size) noexcept
    cdef bint _inside_word(self, p_u8 data, isize start, isize stop, isize size) noexcept
    cdef int _add(self, isize start, isize stop, i32 token_id) except? -1
