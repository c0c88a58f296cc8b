"""SentencePiece's character map, applied in the two ways of `components.charsmap`."""

import cython
from cython.cimports.libc.string import memcmp, strlen
from cython.cimports.pytok_port.kernels.aligned import Aligned
from cython.cimports.pytok_port.kernels.native import (
    bytes_of,
    char_before,
    code_at,
    isize,
    p_u8,
    p_u32,
    u8,
    u32,
    width_of,
)
from cython.cimports.pytok_port.kernels.normalizers import NormalizerStep
from cython.cimports.pytok_port.kernels.trie import Trie
from cython.cimports.pytok_port.kernels.vocabulary import Vocabulary

from pytok_port.unicode import graphemes

_SHORT_GRAPHEME = cython.declare(isize, 6)
_BREAK = cython.declare(u8, graphemes.BREAK)
_KINDS = cython.declare(isize, graphemes.KINDS)
_START = cython.declare(isize, graphemes.START)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _offset(unit: u32) -> u32:
    return unit >> 10 << ((unit & 0x200) >> 6)


@cython.cclass
class _Mapping(NormalizerStep):
    _units: bytes
    _replacements: bytes
    # What the last successful `_match` found.
    _replacement: p_u8

    @cython.cfunc
    @cython.inline
    @cython.final
    @cython.exceptval(check=False)
    def _unit(self, node: u32) -> u32:
        inside: cython.bint = node < len(self._units) // 4
        return cython.cast(p_u32, bytes_of(self._units))[node] if inside else 1 << 31

    @cython.cfunc
    @cython.final
    @cython.exceptval(check=False)
    def _match(self, data: p_u8, start: isize, stop: isize, shortest: cython.bint) -> isize:
        """Where the shortest or longest key at `start` ends, or 0."""
        replacements = bytes_of(self._replacements)
        node = _offset(self._unit(0))
        end: isize = 0
        for position in range(start, stop):
            node ^= data[position]
            unit = self._unit(node)
            if data[position] == 0 or unit >> 31 or unit & 0xFF != data[position]:
                break
            node ^= _offset(unit)
            if unit & 0x100 and (position + 1 == stop or data[position + 1] & 0xC0 != 0x80):
                at = self._unit(node) << 1 >> 1
                if at < len(self._replacements) and replacements[at] & 0xC0 != 0x80:
                    end, self._replacement = position + 1, replacements + at
                    if shortest:
                        break
        return end


@cython.final
@cython.cclass
class ByGrapheme(_Mapping):
    _kinds: bytes
    _transitions: bytes
    # For each ASCII character, whether it stays as it is when more ASCII follows.
    _plain: bytes
    # The source's bytes that have been accounted for. It lags if the text starts with a removal.
    _used: isize
    _ends_with_insertion: cython.bint

    def __init__(self, units: bytes, replacements: bytes) -> None:
        self._units, self._replacements = units, replacements
        self._kinds, self._transitions = graphemes.kinds(), graphemes.transitions()
        codes = bytes(range(128))
        plain = bytearray(256)
        for code in range(128):
            plain[code] = code != ord("\r") and not self._match(
                bytes_of(codes), code, code + 1, True
            )
        self._plain = bytes(plain)

    @cython.cfunc
    def apply(self, source: Aligned) -> Aligned:
        data, size, plain = source.data, source.size, bytes_of(self._plain)
        self.result.clear(source.tracked, source.start)
        self._used, self._ends_with_insertion = 0, False
        position: isize = 0
        done: isize = 0
        while position < size:
            while position + 1 < size and plain[data[position]] and data[position + 1] < 0x80:
                position += 1
            stop = self._cluster_end(data, position, size)
            several: cython.bint = stop - position > width_of(data[position])
            whole: cython.bint = several and stop - position < _SHORT_GRAPHEME
            whole = whole and self._match(data, position, stop, True) > 0
            while position < stop:
                end = stop if whole else position + width_of(data[position])
                if whole or self._match(data, position, end, True):
                    self._keep(source, done, position)
                    self._substitute(source, position, end)
                    done = end
                position = end
        if not done:
            return source
        self._keep(source, done, size)
        return self.result

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _cluster_end(self, data: p_u8, position: isize, size: isize) -> isize:
        kinds, transitions = bytes_of(self._kinds), bytes_of(self._transitions)
        state = transitions[_START * _KINDS + kinds[code_at(data + position)]] & ~_BREAK
        while True:
            position += width_of(data[position])
            if position == size:
                return position
            state = transitions[state * _KINDS + kinds[code_at(data + position)]]
            if state & _BREAK:
                return position

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _keep(self, source: Aligned, start: isize, stop: isize) -> cython.int:
        self._ends_with_insertion &= start == stop
        if self._used == start or not source.tracked:
            self._used = stop
            return self.result.copy(source, start, stop)
        while start < stop:
            width = width_of(source.data[start])
            self.result.put(source.data + start, width, source.origin(self._used))
            self._used += width_of(source.data[self._used])
            start += width
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _substitute(self, source: Aligned, start: isize, stop: isize) -> cython.int:
        """Pair old characters with new ones. Then insert what is left of the new."""
        new = self._replacement
        if not new[0] and not self.result.size:
            return 0
        if not new[0] and self._ends_with_insertion and source.tracked:
            # In the reference, an insertion and then a removal add up to a replacement.
            for position in range(
                char_before(self.result.data, self.result.size), self.result.size
            ):
                self.result.origins[position] = source.origins[self._used]
        while new[0] or start < stop:
            self._ends_with_insertion = start == stop
            if new[0]:
                origin = source.origin(self._used - (start == stop))
                self.result.put(new, width_of(new[0]), origin)
                new += width_of(new[0])
            if start < stop:
                start += width_of(source.data[start])
                self._used += width_of(source.data[self._used]) if source.tracked else 0
        return 0


@cython.final
@cython.cclass
class ByLongestMatch(_Mapping):
    _protected: Trie

    def __init__(self, units: bytes, replacements: bytes, protected: Vocabulary) -> None:
        self._units, self._replacements = units, replacements
        self._protected = Trie(protected, set(), None)

    @cython.cfunc
    def apply(self, source: Aligned) -> Aligned:
        data, size, result, protected = source.data, source.size, self.result, self._protected
        result.clear(source.tracked, source.start)
        position: isize = 0
        done: isize = 0
        while position < size:
            count = protected.prefixes(data, position, size, 1) if protected.longest else 0
            end = 0 if count else self._match(data, position, size, False)
            if count:
                position = protected.found[count - 1].stop
            elif end:
                result.copy(source, done, position)
                new_size = strlen(cython.cast(cython.p_char, self._replacement))
                result.put(self._replacement, new_size, source.origin(position))
                position = done = end
            else:
                position += width_of(data[position])
        if not done:
            return source
        result.copy(source, done, size)
        return result


@cython.final
@cython.cclass
class WithSpacing(_Mapping):
    """The longest match and the rules for spaces in one pass, as `components.spacing` has them."""

    _protected: Trie
    _space: bytes
    _prefix: cython.bint
    _suffix: cython.bint
    _squeeze: cython.bint
    # Whether spaces at the start of the next match are dropped.
    _after_space: cython.bint
    # Whether each match so far has been one space.
    _blank: cython.bint

    def __init__(
        self,
        units: bytes,
        replacements: bytes,
        protected: Vocabulary,
        space: str,
        prefix: bool,
        suffix: bool,
        squeeze: bool,
    ) -> None:
        self._units, self._replacements = units, replacements
        self._protected = Trie(protected, set(), None)
        self._prefix, self._suffix, self._squeeze = prefix, suffix, squeeze
        self._space = space.encode()

    @cython.cfunc
    def apply(self, source: Aligned) -> Aligned:
        if not source.size:
            return source
        result, space, width = self.result, bytes_of(self._space), len(self._space)
        result.clear(source.tracked, source.start)
        if self._prefix:
            result.put(space, width, source.origin(0))
        self._after_space, self._blank = self._squeeze, True
        self._add_matches(source)
        while self._squeeze and self._ends_with(space, width):
            result.size -= width
        if self._suffix and not (self._squeeze and self._blank):
            result.put(space, width, source.origin(source.size - 1))
        return result

    @cython.cfunc
    @cython.exceptval(check=False)
    def _ends_with(self, text: p_u8, size: isize) -> cython.bint:
        start = self.result.size - size
        return start >= 0 and memcmp(self.result.data + start, text, size) == 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _add_matches(self, source: Aligned) -> cython.int:
        data, size, protected = source.data, source.size, self._protected
        position: isize = 0
        done: isize = 0
        while position < size:
            count = protected.prefixes(data, position, size, 1) if protected.longest else 0
            end = 0 if count else self._match(data, position, size, False)
            if not count and not end and data[position] != ord(" "):
                position += width_of(data[position])
                continue
            self._keep(source, done, position)
            if end:
                new_size = strlen(cython.cast(cython.p_char, self._replacement))
                self._add(self._replacement, new_size, source, position, 0)
            else:
                end = protected.found[count - 1].stop if count else position + 1
                self._add(data + position, end - position, source, position, 1)
            position = done = end
        return self._keep(source, done, size)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1, check=True)
    def _keep(self, source: Aligned, start: isize, stop: isize) -> cython.int:
        """Copy text that has no match and no space."""
        if start == stop:
            return 0
        self._after_space = self._blank = False
        return self.result.copy(source, start, stop)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _add(self, text: p_u8, size: isize, source: Aligned, at: isize, step: isize) -> cython.int:
        """Add one match. `step` is 1 if it is the source's own text, and 0 for a replacement."""
        result, width = self.result, len(self._space)
        self._blank &= size == 1 and text[0] == ord(" ")
        for index in range(size):
            origin = source.origin(at + step * index)
            if text[index] != ord(" "):
                self._after_space = False
                result.put(text + index, 1, origin)
            elif not self._after_space:
                result.put(bytes_of(self._space), width, origin)
            elif result.size:
                result.size -= width
                result.put(bytes_of(self._space), width, origin)
        if size:
            self._after_space = self._squeeze and text[size - 1] == ord(" ")
        return 0
