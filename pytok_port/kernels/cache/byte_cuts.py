"""Splitting a byte-level word between two characters beyond ASCII, if no token spans that place.

Scripts without spaces have long words that seldom come twice. Their pieces do come again, so the
word cache has them. Invariant: the pieces give the same tokens as the whole word. The table has a
bit for each *tie*, which is a thing that forbids a split:

    byte_pairs                    │ char_pairs                   │ chars
    a token has these two bytes,  │ a token has these two        │ a token that no merge makes
    but not both their characters │ characters; by their hash    │ starts or ends with this one

`chars` is for `ignore_merges`. A piece with such a token's text would be taken for a whole word and
become that token, which merging the real word never gives.
"""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.layouts import Ties, p_Span, p_Ties
from cython.cimports.pytok_port.kernels.native import (
    address_of,
    char_before,
    code_at,
    from_byte_chars,
    has_bit,
    is_ascii8,
    is_utf8,
    isize,
    load16,
    p_u8,
    set_bit,
    u32,
    width_of,
)
from cython.cimports.pytok_port.kernels.vectors import ByteSet, add_to_set, find_in_set

from pytok_port.kernels.base.aligned import Aligned
from pytok_port.kernels.base.buffers import Bytes, Spans
from pytok_port.kernels.base.tables import Table
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.cache.word_cuts import pair_bit
from pytok_port.kernels.models.bpe import BPE
from pytok_port.kernels.stages.pre_tokenizers import PreTokenizerStep

# A word of up to this many bytes is likely to come again as it is.
_LONGEST_UNCUT = cython.declare(cython.const[isize], 8)


def build_ties(model: BPE) -> memoryview:
    """The table of ties.

    The model must have a token for each byte of UTF-8, and each merge must make the token whose
    text is its two tokens' texts joined.
    """
    table: Table = Table(cython.sizeof(Ties))
    ties = cython.cast(p_Ties, table.data)
    vocabulary = model.vocabulary
    text: Bytes = Bytes()
    work: Workspace = Workspace()
    for entry in range(vocabulary.count):
        size = vocabulary.size_of(entry)
        token = cython.cast(p_u8, memcpy(text.end(size), vocabulary.text_of(entry), size))
        size = from_byte_chars(token, size)
        for position in range(1, size):
            if token[position - 1] >= 0x80 and token[position] >= 0xC0:
                _tie(ties, token, position, size)
        may_be_piece: cython.bint = size > 0 and max(token[0], token[size - 1]) >= 0x80
        if may_be_piece and is_utf8(token, size) and model.is_only_whole(token, size, work):
            set_bit(ties[0].chars, code_at(token))
            set_bit(ties[0].chars, code_at(token + char_before(token, size)))
    return table.view()


@cython.cfunc
@cython.exceptval(check=False)
def _tie(ties: p_Ties, token: p_u8, position: isize, size: isize) -> cython.void:
    start, stop = char_before(token, position), position + width_of(token[position])
    if stop <= size and is_utf8(token + start, stop - start):
        set_bit(ties[0].char_pairs, pair_bit(code_at(token + start), code_at(token + position)))
    else:
        set_bit(ties[0].byte_pairs, load16(token + position - 1))


@cython.final
@cython.cclass
class CutBeyondAscii(PreTokenizerStep):
    """Splits words at untied places. It adds no pieces for ASCII text, so the words are used."""

    _table: object
    _ties: p_Ties
    _wide: ByteSet

    def __init__(self, ties: memoryview) -> None:
        self._table, self._ties = ties, cython.cast(p_Ties, address_of(ties))
        for byte in range(0x80, 0x100):
            add_to_set(cython.address(self._wide), byte)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, words: Spans, pieces: Spans, work: Workspace) -> cython.bint:
        if not words.size:
            return False
        data, spans = source.data, words.items()
        start: isize = spans[0].start
        stop: isize = spans[words.size - 1].stop
        if find_in_set(cython.address(self._wide), data, start, stop) == stop:
            return False
        # Each split point follows a character of two bytes or more.
        out = pieces.end(words.size + (stop - start) // 2)
        for index in range(words.size):
            start, stop = spans[index].start, spans[index].stop
            if (stop - start > _LONGEST_UNCUT) & (not is_ascii8(data + start)):
                out = self._cut(data, start, stop, out)
            else:
                out[0] = spans[index]
                out += 1
        pieces.size = out - pieces.items()
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _cut(self, data: p_u8, start: isize, stop: isize, out: p_Span) -> p_Span:
        ties = self._ties
        left: u32 = code_at(data + start)
        position = start + width_of(data[start])
        while position < stop:
            right: u32 = code_at(data + position)
            is_tied: cython.bint = (left < 0x80) | (right < 0x80)
            is_tied |= has_bit(ties[0].byte_pairs, load16(data + position - 1))
            is_tied |= has_bit(ties[0].char_pairs, pair_bit(left, right))
            is_tied |= has_bit(ties[0].chars, left) | has_bit(ties[0].chars, right)
            out[0].start, out[0].stop = start, position
            out += not is_tied
            start = start if is_tied else position
            left, position = right, position + width_of(data[position])
        out[0].start, out[0].stop = start, stop
        return out + 1
