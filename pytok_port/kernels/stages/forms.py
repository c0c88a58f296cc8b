"""NFC, NFD, NFKC and NFKD, as `unicode.forms` defines them.

A character is *unstable* if the form can change it, reorder it or join it to the one before. Stable
text is copied. Each run of unstable characters, with the character before it, becomes an array of
`Edit`s, which are sorted by combining class and, for NFC and NFKC, composed:

    source       e      U+0301
    decomposed   e, 0   U+0301, 0      each is a code point and its `change`
    composed     é, -1

A `change` of 0 replaces one source character, 1 is an insertion, and -n also removes the next n.

Invariant: the sum of `1 - change` over the edits is the number of source characters, so writing the
edits in order gives each new character its origin.
"""

from collections.abc import Callable

import cython
from cython.cimports.libc.stdlib import qsort
from cython.cimports.pytok_port.kernels.layouts import Edit, p_Edit
from cython.cimports.pytok_port.kernels.native import (
    bytes_of,
    char_before,
    code_at,
    is_ascii8,
    isize,
    p_u8,
    put_code,
    u32,
    u64,
    width_of,
)

from pytok_port.kernels.base.aligned import Aligned
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.stages.normalizers import NormalizerStep

# The cache of decompositions is emptied when it has more characters than this.
_MOST_DECOMPOSED = cython.declare(cython.const[isize], 20_000)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _by_class(left: cython.p_const_void, right: cython.p_const_void) -> cython.int:
    """Compare by combining class, and then by position, as `qsort` is not stable."""
    first, second = cython.cast(p_Edit, left), cython.cast(p_Edit, right)
    if first[0].rank != second[0].rank:
        return first[0].rank - second[0].rank
    return 1 if first[0].order > second[0].order else -1


@cython.final
@cython.cclass
class Form(NormalizerStep):
    """One normalization form. It holds the GIL from a text's first unstable character on.

    `unstable` and `classes` have a byte for each code point. `pairs` maps `first << 21 | second` to
    the composed code point, and is empty for NFD and NFKD.
    """

    _unstable_table: bytes
    _unstable: p_u8
    _classes: bytes
    _decompose: Callable[[str], str]
    _decomposed: dict[int, str]
    _pairs: dict[int, int]

    def __init__(
        self,
        unstable: bytes,
        classes: bytes,
        decompose: Callable[[str], str],
        pairs: dict[int, int],
    ) -> None:
        self._unstable_table, self._unstable = unstable, bytes_of(unstable)
        self._classes, self._pairs = classes, pairs
        self._decompose, self._decomposed = decompose, {}

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, result: Aligned, work: Workspace) -> cython.bint:
        position = self._next_unstable(source, 0)
        if position == source.size:
            return False
        self._normalize_from(source, position, result, work)
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _next_unstable(self, source: Aligned, position: isize) -> isize:
        data, size = source.data, source.size
        while position < size:
            if is_ascii8(data + position):
                position += 8
            elif self._unstable[code_at(data + position)]:
                return position
            else:
                position += width_of(data[position])
        return size

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _normalize_from(
        self, source: Aligned, position: isize, result: Aligned, work: Workspace
    ) -> cython.int:
        data, size = source.data, source.size
        done: isize = 0
        while position < size:
            start = char_before(data, position) if position else 0
            while position < size and self._unstable[code_at(data + position)]:
                position += width_of(data[position])
            result.copy(source, done, start)
            count = self._decompose_run(source, start, position, work)
            edits = cython.cast(p_Edit, work.scratch.data)
            _reorder(edits, count)
            count = self._compose(edits, count) if self._pairs else count
            _write_edits(source, start, edits, count, result)
            done = position
            position = self._next_unstable(source, position)
        return result.copy(source, done, size)

    @cython.cfunc
    @cython.exceptval(-1)
    def _decompose_run(
        self, source: Aligned, position: isize, stop: isize, work: Workspace
    ) -> isize:
        """Write the characters' decompositions to `work.scratch` as `Edit`s, and count those."""
        count: isize = 0
        while position < stop:
            work.spend(1)
            code = code_at(source.data + position)
            position += width_of(source.data[position])
            parts = self._decomposed.get(code)
            if parts is None:
                if len(self._decomposed) > _MOST_DECOMPOSED:
                    self._decomposed.clear()
                parts = self._decomposed[code] = self._decompose(chr(code))
            text: str = parts
            memory = work.scratch.reserve((count + len(text)) * cython.sizeof(Edit))
            for index in range(len(text)):
                edit = cython.cast(p_Edit, memory) + count
                edit[0].code, edit[0].order, edit[0].change = ord(text[index]), count, index > 0
                edit[0].rank = bytes_of(self._classes)[edit[0].code]
                count += 1
        return count

    @cython.cfunc
    @cython.exceptval(-1)
    def _compose(self, edits: p_Edit, count: isize) -> isize:
        """Join edits to their starters where Unicode allows, in place. Returns the new count."""
        kept: isize = 0
        starter: isize = -1
        for index in range(count):
            if starter >= 0 and (starter == kept - 1 or edits[kept - 1].rank < edits[index].rank):
                pair = cython.cast(u64, edits[starter].code) << 21 | edits[index].code
                joined: u32 = self._pairs.get(pair, 0)
                if joined:
                    edits[starter].code = joined
                    edits[starter].change += edits[index].change - 1
                    continue
            if not edits[index].rank:
                starter = kept
            edits[kept] = edits[index]
            kept += 1
        return kept


@cython.cfunc
@cython.exceptval(-1)
def _write_edits(
    source: Aligned, used: isize, edits: p_Edit, count: isize, result: Aligned
) -> cython.int:
    for index in range(count):
        origin = source.origin(used - 1 if edits[index].change > 0 else used)
        for _ in range(1 - edits[index].change):
            used += width_of(source.data[used])
        result.room(4)
        width = put_code(result.data + result.size, edits[index].code)
        for byte in range(width if result.tracked else 0):
            result.origins[result.size + byte] = origin
        result.size += width
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _reorder(edits: p_Edit, count: isize) -> cython.void:
    """Sort each run of combining marks by class."""
    start: isize = 0
    for stop in range(count + 1):
        if stop == count or not edits[stop].rank:
            if stop - start > 1:
                qsort(edits + start, stop - start, cython.sizeof(Edit), _by_class)
            start = stop + 1
