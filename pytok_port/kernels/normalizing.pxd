from pytok_port.kernels.text cimport Text

cdef class Step:
    cdef Text result
    cdef Text apply(self, Text source)
