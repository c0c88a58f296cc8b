from pytok_port.kernels.native cimport isize, p_u8, p_u32, u32

cdef class Buffer:
    cdef p_u8 data
    cdef isize capacity
    cdef bint scratch
    cdef p_u8 reserve(self, isize size) except *
    cdef p_u8 zeroed(self, isize size) except *
    cdef p_u8 table(self, isize size) except *

cdef class Numbers(Buffer):
    cdef isize size
    cdef p_u32 room(self, isize extra) except *
    cdef int add_pair(self, u32 first, u32 second) except? -1

cdef int release_scratch() except? -1
