from pytok_port.kernels.buffers cimport Buffer, Numbers
from pytok_port.kernels.native cimport f64, isize, p_u8, p_u32, u32
from pytok_port.kernels.pre_tokenizers cimport PreTokenizerStep
from pytok_port.kernels.aligned cimport Aligned
from pytok_port.kernels.word_cache cimport WordCache

cdef class Collector:
    cdef WordCache cache
    cdef PreTokenizerStep _cut
    cdef Numbers cut(self, Aligned text, Numbers words)
    cdef int add_token(self, Aligned text, isize start, isize stop, u32 token_id) except? -1
    cdef int add_words(self, Aligned text, Numbers words) except? -1

cdef class Ids(Collector):
    cdef Numbers ids
    cdef int add_packed(self, bytes ids) except? -1

cdef class ResumedIds(Ids):
    cdef isize at_token
    cdef f64 score

cdef class Words(Collector):
    cdef list words

cdef class Columns(Collector):
    cdef Numbers _rows, _spans
    cdef Buffer _texts
    cdef isize _texts_size
    cdef p_u8 _original
    cdef u32 _word
    cdef u32 _verbatim
    cdef int start(self, p_u8 original) except? -1
    cdef int _add_rows(self, Aligned text, p_u32 bounds, p_u32 word_numbers) except? -1
    cdef isize _keep(self, p_u8 data, isize size) except? -1
    cdef bytes run(self)
