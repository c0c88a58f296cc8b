from pytok_port.kernels.buffers cimport Buffer
from pytok_port.kernels.native cimport f64, i32, isize, p_Token, p_u8, u32
from pytok_port.kernels.vocabulary cimport Vocabulary

cdef class Model:
    cdef Vocabulary vocabulary
    cdef i32 unknown
    cdef object missing_unknown
    cdef Buffer _tokens
    cdef p_Token tokens
    cdef bint repeatable, keeps_tally
    cdef f64 tally
    cdef p_Token room(self, isize count) except *
    cdef u32 require_unknown(self) except? 0
    cdef isize whole(self, u32 token_id, isize size) except? -1
    cdef isize tokenize(self, p_u8 word, isize size) except? -1
    cdef isize tokenize_spelled(self, p_u8 word, isize size) except? -1
    cdef bint replay(self, isize count, isize size) noexcept
