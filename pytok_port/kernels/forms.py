"""NFC, NFD, NFKC and NFKD, as `unicode.forms` defines them."""

from collections.abc import Callable

import cython
from cython.cimports.libc.stdlib import qsort
from cython.cimports.pytok_port.kernels.aligned import Aligned
from cython.cimports.pytok_port.kernels.buffers import Buffer
from cython.cimports.pytok_port.kernels.native import (
    Edit,
    bytes_of,
    char_before,
    code_at,
    isize,
    p_Edit,
    put_code,
    u32,
    u64,
    width_of,
)
from cython.cimports.pytok_port.kernels.normalizers import NormalizerStep


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _by_class(left: cython.p_const_void, right: cython.p_const_void) -> cython.int:
    first, second = cython.cast(p_Edit, left), cython.cast(p_Edit, right)
    if first[0].rank != second[0].rank:
        return first[0].rank - second[0].rank
    return 1 if first[0].order > second[0].order else -1


@cython.cclass
class Form(NormalizerStep):
    """Copies stable text, and normalizes each unstable run with the character before it."""

    _unstable: bytes
    _classes: bytes
    _decompose: Callable[[str], str]
    _decomposed: dict[int, str]
    _pairs: dict[int, int]
    _edits: Buffer

    def __init__(
        self,
        unstable: bytes,
        classes: bytes,
        decompose: Callable[[str], str],
        pairs: dict[int, int],
    ) -> None:
        self._unstable, self._classes, self._pairs = unstable, classes, pairs
        self._decompose, self._decomposed = decompose, {}
        self._edits = Buffer()

    @cython.cfunc
    def apply(self, source: Aligned) -> Aligned:
        data, size, unstable = source.data, source.size, bytes_of(self._unstable)
        position: isize = 0
        done: isize = 0
        while position < size:
            if data[position] < 0x80:
                position += 1
            elif not unstable[code_at(data + position)]:
                position += width_of(data[position])
            else:
                start = char_before(data, position) if position else 0
                while position < size and unstable[code_at(data + position)]:
                    position += width_of(data[position])
                if not done:
                    self.result.clear(source.tracked, source.start)
                self.result.copy(source, done, start)
                count = self._decompose_run(source, start, position)
                self._reorder(count)
                self._write(source, start, self._compose(count) if self._pairs else count)
                done = position
        if not done:
            return source
        self.result.copy(source, done, size)
        return self.result

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _decompose_run(self, source: Aligned, position: isize, stop: isize) -> isize:
        count: isize = 0
        while position < stop:
            code = code_at(source.data + position)
            position += width_of(source.data[position])
            parts = self._decomposed.get(code)
            if parts is None:
                if len(self._decomposed) > 20_000:
                    self._decomposed.clear()
                parts = self._decomposed[code] = self._decompose(chr(code))
            text: str = parts
            memory = self._edits.reserve((count + len(text)) * cython.sizeof(Edit))
            for index in range(len(text)):
                edit = cython.cast(p_Edit, memory) + count
                edit[0].code, edit[0].order, edit[0].change = ord(text[index]), count, index > 0
                edit[0].rank = bytes_of(self._classes)[edit[0].code]
                count += 1
        return count

    @cython.cfunc
    @cython.exceptval(check=False)
    def _reorder(self, count: isize) -> cython.void:
        edits = cython.cast(p_Edit, self._edits.data)
        start: isize = 0
        for stop in range(count + 1):
            if stop == count or not edits[stop].rank:
                if stop - start > 1:
                    qsort(edits + start, stop - start, cython.sizeof(Edit), _by_class)
                start = stop + 1

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _compose(self, count: isize) -> isize:
        edits = cython.cast(p_Edit, self._edits.data)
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
    @cython.exceptval(-1, check=True)
    def _write(self, source: Aligned, used: isize, count: isize) -> cython.int:
        edits, result = cython.cast(p_Edit, self._edits.data), self.result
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
