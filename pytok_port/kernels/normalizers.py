"""The simple steps of `components.normalizers`."""

from collections.abc import Callable

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.aligned import Aligned, CharSet
from cython.cimports.pytok_port.kernels.automaton import Matcher
from cython.cimports.pytok_port.kernels.buffers import Buffer, Numbers
from cython.cimports.pytok_port.kernels.native import (
    bytes_of,
    char_before,
    code_at,
    isize,
    p_u8,
    u32,
    width_of,
)

_TABLED_CODES = cython.declare(u32, 0x20000)
_LONGEST_TABLED = cython.declare(isize, 7)
_BLOCK = cython.declare(isize, 1024)


@cython.cclass
class NormalizerStep:
    def __cinit__(self) -> None:
        self.result = Aligned()

    @cython.cfunc
    def apply(self, source: Aligned) -> Aligned:
        """The step's own `result`, or `source` if there is nothing to change."""
        raise NotImplementedError


@cython.cclass
class CharMap(NormalizerStep):
    """Replaces each character with its `image`, which it asks for once.

    If an image is None, the character depends on its neighbours, and the steps that
    `fallback` gives normalize the whole text instead.
    """

    _image: Callable[[str], str | None]
    _fallback: Callable[[], list[NormalizerStep]] | None
    _fallback_steps: list[NormalizerStep]
    # Eight bytes for each character: its image, and last the image's size plus one, or 0.
    _table: Buffer

    def __init__(
        self,
        image: Callable[[str], str | None],
        fallback: Callable[[], list[NormalizerStep]] | None = None,
    ) -> None:
        self._image, self._fallback, self._fallback_steps = image, fallback, []
        self._table = Buffer(scratch=False)
        self._table.zeroed(8 * _TABLED_CODES)

    @cython.cfunc
    def apply(self, source: Aligned) -> Aligned:
        result = self.result
        result.clear(source.tracked, source.start)
        position: isize = 0
        while position < source.size:
            stop = min(position + _BLOCK, source.size)
            position = self._map_known(source, position, stop)
            if position < stop:
                if not self._map_new(code_at(source.data + position), source.origin(position)):
                    return self._fall_back(source)
                position += width_of(source.data[position])
        return result

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _map_known(self, source: Aligned, position: isize, stop: isize) -> isize:
        result = self.result
        result.room(_LONGEST_TABLED * (stop - position))
        data, out, table, size = source.data, result.data, self._table.data, result.size
        tracked: cython.bint = source.tracked
        while position < stop:
            code: u32 = data[position]
            width: isize = 1
            if code >= 0x80:
                code, width = code_at(data + position), width_of(data[position])
                if code >= _TABLED_CODES:
                    break
            entry = table + 8 * code
            image_size: isize = entry[7] - 1
            if image_size < 0:
                break
            memcpy(out + size, entry, 8)
            if tracked:
                origin, origins = source.origins[position], result.origins + size
                for index in range(8):
                    origins[index] = origin
            size += image_size
            position += width
        result.size = size
        return position

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _map_new(self, code: u32, origin: u32) -> cython.bint:
        text = self._image(chr(code))
        if text is None:
            return False
        image: bytes = text.encode()
        if code < _TABLED_CODES and len(image) <= _LONGEST_TABLED:
            entry: p_u8 = self._table.data + 8 * code
            memcpy(entry, bytes_of(image), len(image))
            entry[7] = len(image) + 1
        self.result.put(bytes_of(image), len(image), origin)
        return True

    @cython.cfunc
    def _fall_back(self, source: Aligned) -> Aligned:
        if self._fallback and not self._fallback_steps:
            self._fallback_steps = self._fallback()
        step: NormalizerStep
        for step in self._fallback_steps:
            source = step.apply(source)
        return source


@cython.cclass
class Strip(NormalizerStep):
    _spaces: CharSet
    _left: cython.bint
    _right: cython.bint

    def __init__(self, spaces: CharSet, left: bool, right: bool) -> None:
        self._spaces, self._left, self._right = spaces, left, right

    @cython.cfunc
    def apply(self, source: Aligned) -> Aligned:
        data, start, stop = source.data, 0, source.size
        while self._right and stop and self._spaces.has(code_at(data + char_before(data, stop))):
            stop = char_before(data, stop)
        while self._left and start < stop and self._spaces.has(code_at(data + start)):
            start += width_of(data[start])
        if stop - start == source.size:
            return source
        self.result.clear(source.tracked, source.start)
        self.result.copy(source, start, stop)
        return self.result


@cython.cclass
class Prepend(NormalizerStep):
    _prefix: bytes

    def __init__(self, prefix: bytes) -> None:
        self._prefix = prefix

    @cython.cfunc
    def apply(self, source: Aligned) -> Aligned:
        if not source.size:
            return source
        self.result.clear(source.tracked, source.start)
        self.result.put(bytes_of(self._prefix), len(self._prefix), source.origin(0))
        self.result.copy(source, 0, source.size)
        return self.result


@cython.cclass
class Replace(NormalizerStep):
    _matcher: Matcher
    _content: bytes
    _matches: Numbers

    def __init__(self, matcher: Matcher, content: bytes) -> None:
        self._matcher, self._content, self._matches = matcher, content, Numbers()

    @cython.cfunc
    def apply(self, source: Aligned) -> Aligned:
        self._matches.size = 0
        self._matcher.find(source.data, 0, source.size, self._matches)
        if not self._matches.size:
            return source
        result, bounds = self.result, self._matches.room(0)
        result.clear(source.tracked, source.start)
        done: isize = 0
        for index in range(0, self._matches.size, 2):
            result.copy(source, done, bounds[index])
            done = bounds[index + 1]
            result.put(bytes_of(self._content), len(self._content), source.origin(done - 1))
        result.copy(source, done, source.size)
        return result
