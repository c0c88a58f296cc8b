from pytok_port.kernels.buffers cimport Buffer
from pytok_port.kernels.native cimport isize, p_u32, u32
from pytok_port.kernels.rank_table cimport RankTable

cimport cython

@cython.final
cdef class Ranks:
    cdef Buffer _memory
    cdef RankTable table
    cdef bint _place_all(self, p_u32 rows, isize count) except? -1
    cdef bint _place(self, p_u32 rows, p_u32 chain, u32 head, isize bucket) noexcept
