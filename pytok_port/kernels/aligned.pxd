from pytok_port.kernels.buffers cimport Buffer
from pytok_port.kernels.native cimport isize, p_u8, p_u32, u32

cdef class Aligned:
    cdef Buffer _data, _origins
    cdef p_u8 data
    cdef p_u32 origins
    cdef isize size, capacity
    cdef bint tracked
    cdef u32 start
    cdef int clear(self, bint tracked, u32 start) except? -1
    cdef int room(self, isize extra) except? -1
    cdef int load(self, p_u8 data, isize start, isize stop, bint tracked) except? -1
    cdef int copy(self, Aligned source, isize start, isize stop) except? -1
    cdef int put(self, p_u8 data, isize size, u32 origin) except? -1
    cdef u32 origin(self, isize position) noexcept

cdef class CharSet:
    cdef bytes _bounds
    cdef bint has(self, u32 code) noexcept
