from pytok_port.kernels.buffers cimport Buffer, Numbers
from pytok_port.kernels.model cimport Model
from pytok_port.kernels.native cimport isize, p_Keys, p_Slot, p_u8, p_u32, u64

cimport cython

@cython.final
cdef class WordCache:
    cdef Model model
    cdef bint _spelled, _seeded
    cdef Buffer _memory
    cdef Numbers _spills
    cdef p_Slot _slots
    cdef int _bits
    cdef isize _count
    cdef isize tokenize(self, p_u8 word, isize size) except? -1
    cdef int prepare(self) except? -1
    cdef int add_ids(self, p_u8 data, Numbers words, Numbers ids) except? -1
    cdef int add_spans(self, p_u8 data, p_u32 bounds, isize batch, Numbers spans) except? -1
    cdef void _fetch(self, p_u8 data, p_u32 bounds, isize batch, p_Keys keys) noexcept
    cdef isize _lookup(self, p_u8 word, isize size, u64 low, u64 high) except? -1
    cdef p_Slot _probe(self, p_u8 word, isize size, u64 low, u64 high) noexcept
    cdef isize _recall(self, p_Slot slot) except? -1
    cdef int _store(self, p_Slot slot, p_u8 word, isize size, isize count) except? -1
    cdef int _allocate(self, int bits) except? -1
    cdef int _grow(self, int bits) except? -1
    cdef int _make_room(self) except? -1
