from pytok_port.kernels.native cimport i64, isize, u32

cimport cython

@cython.final
cdef class Guard:
    cdef bytes _is_control, _trusted
    cdef i64 _unknown_id
    cdef isize _admitted
    cdef bint looks_inside
    cdef readonly bint has_refused
    cdef bint admits(self, u32 token_id, u32 last_origin) noexcept
    cdef void note_found(self, u32 token_id) noexcept
    cdef bint _controls(self, u32 token_id) noexcept
