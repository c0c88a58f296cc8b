from pytok_port.kernels.aligned cimport Text

cdef class Step:
    cdef Text result
    cdef Text apply(self, Text source)
