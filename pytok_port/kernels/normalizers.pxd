from pytok_port.kernels.aligned cimport Aligned

cdef class NormalizerStep:
    cdef Aligned result
    cdef Aligned apply(self, Aligned source)
