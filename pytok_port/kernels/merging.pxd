from pytok_port.kernels.buffers cimport Buffer
from pytok_port.kernels.native cimport f64, isize, p_Token, p_u32, u64
from pytok_port.kernels.ranks cimport Ranks

cimport cython

@cython.final
cdef class Merger:
    cdef Ranks _ranks
    cdef Buffer _results, _work, _window, _merged
    cdef f64 dropout
    cdef u64 _random
    cdef isize merge(self, p_Token tokens, isize count) except? -1
    cdef isize _by_scanning(self, p_Token tokens, isize count) noexcept
    cdef isize _by_heap(self, p_Token tokens, isize count) except? -1
    cdef isize _by_windows(self, p_Token tokens, isize count) except? -1
    cdef bint _drops(self) noexcept
