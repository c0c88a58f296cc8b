from pytok_port.kernels.buffers cimport Numbers
from pytok_port.kernels.native cimport isize, p_u8

cdef class Matcher:
    cdef bint matches_empty
    cdef int find(self, p_u8 data, isize start, isize stop, Numbers spans) except? -1
