from pytok_port.kernels.buffers cimport Numbers
from pytok_port.kernels.aligned cimport Aligned

cdef class PreTokenizerStep:
    cdef Numbers pieces
    cdef bint needs_origins
    cdef Aligned apply(self, Aligned source, Numbers words)
