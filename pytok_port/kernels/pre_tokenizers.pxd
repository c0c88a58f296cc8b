from pytok_port.kernels.buffers cimport Numbers
from pytok_port.kernels.aligned cimport Text

cdef class Stage:
    cdef Numbers pieces
    cdef bint needs_origins
    cdef Text apply(self, Text source, Numbers words)
