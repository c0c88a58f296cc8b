"""SentencePiece's character map, which replaces *keys*, such as "ﬁ", with other text.

`ByGrapheme` applies it as the reference does, and `ByLongestMatch` as SentencePiece does.
`components.charsmap` defines both. The map is a double-array trie of 32-bit units, as the
darts-clone library writes it. From the highest bit down:

    a node:   0 │ offset, 21 bits │ shift the offset by 8 │ has a value │ its byte, 8 bits
    a value:  1 │ where its replacement starts, 31 bits

The child of the node at `n` for the byte `b` is at `n ^ offset ^ b`, if the unit there has that
byte. The node's value is at `n ^ offset`.

Invariant: the map comes from a file and may point anywhere, so every index is checked, and a match
or a replacement that would split a character counts as absent.
"""

import cython
from cython import NULL
from cython.cimports.libc.string import strlen
from cython.cimports.pytok_port.kernels.layouts import KeyMatch, Pairing, p_Pairing
from cython.cimports.pytok_port.kernels.native import (
    address_of,
    char_before,
    code_at,
    isize,
    load64,
    p_u8,
    p_u32,
    u8,
    u32,
    width_of,
)
from cython.cimports.pytok_port.kernels.vectors import ByteSet, add_to_set, find_in_set

from pytok_port.kernels.base.aligned import Aligned
from pytok_port.kernels.base.buffers import Bytes
from pytok_port.kernels.base.trie import TokenSearch
from pytok_port.kernels.base.vocabulary import Vocabulary
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.stages.normalizers import NormalizerStep
from pytok_port.unicode import graphemes

_IS_VALUE = cython.declare(cython.const[u32], 0x80000000)
_HAS_VALUE = cython.declare(cython.const[u32], 0x100)
_SHIFTS_OFFSET = cython.declare(cython.const[u32], 0x200)
# The reference looks a grapheme up as a whole only if it has fewer bytes than this.
_SHORT_GRAPHEME = cython.declare(cython.const[isize], 6)
_GRAPHEME_BREAK = cython.declare(u8, graphemes.BREAK)
_GRAPHEME_KINDS = cython.declare(isize, graphemes.KINDS)
_GRAPHEME_START = cython.declare(isize, graphemes.START)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _offset_of(unit: u32) -> u32:
    return unit >> 10 << (8 if unit & _SHIFTS_OFFSET else 0)


@cython.cclass
class _Mapping(NormalizerStep):
    _units: Bytes
    # Each replacement ends with a zero byte.
    _replacements: Bytes
    # The bytes at which the scan must look for a key. Any other byte is an ASCII character that
    # starts a key only if a non-ASCII character, such as an accent, follows it.
    stops: ByteSet

    def __init__(self, units: bytes, replacements: bytes) -> None:
        self._units, self._replacements = Bytes(units), Bytes(replacements + b"\0")
        self._replacements.size -= 1
        for byte in range(256):
            if byte >= 0x80 or self._starts_ascii_key(byte):
                add_to_set(cython.address(self.stops), byte)

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(check=False)
    def starts_key(self, text: p_u8, size: isize) -> cython.bint:
        """Whether some key starts with these bytes."""
        node = _offset_of(self._unit(0))
        for position in range(size):
            node ^= text[position]
            if self._unit(node) & (_IS_VALUE | 0xFF) != text[position]:
                return False
            node ^= _offset_of(self._unit(node))
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def _starts_ascii_key(self, byte: u8) -> cython.bint:
        """Whether some key is this character, or starts with it and another ASCII one."""
        node = _offset_of(self._unit(0)) ^ byte
        unit = self._unit(node)
        if not byte or unit & (_IS_VALUE | 0xFF) != byte:
            return False
        node ^= _offset_of(unit)
        following: u32
        for following in range(1, 0x80):
            if self._unit(node ^ following) & (_IS_VALUE | 0xFF) == following:
                return True
        return unit & _HAS_VALUE != 0

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def next_stop(self, source: Aligned, position: isize) -> isize:
        """The first position from here on where a key may start, or the size."""
        if self.stops.has[source.data[position]]:
            return position
        stop = find_in_set(cython.address(self.stops), source.data, position, source.size)
        return stop - 1 if stop < source.size and source.data[stop] >= 0x80 else stop

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _unit(self, node: u32) -> u32:
        is_inside: cython.bint = node < self._units.size // 4
        return cython.cast(p_u32, self._units.data)[node] if is_inside else _IS_VALUE

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(check=False)
    def key_at(self, data: p_u8, start: isize, stop: isize, shortest: cython.bint) -> KeyMatch:
        """The shortest or the longest key at `start`."""
        replacements = self._replacements.data
        node = _offset_of(self._unit(0))
        match = cython.declare(KeyMatch)
        match.stop, match.replacement = 0, NULL
        for position in range(start, stop):
            node ^= data[position]
            unit = self._unit(node)
            if data[position] == 0 or unit & (_IS_VALUE | 0xFF) != data[position]:
                break
            node ^= _offset_of(unit)
            if unit & _HAS_VALUE and (position + 1 == stop or data[position + 1] & 0xC0 != 0x80):
                at = self._unit(node) & ~_IS_VALUE
                if at < self._replacements.size and replacements[at] & 0xC0 != 0x80:
                    match.stop, match.replacement = position + 1, replacements + at
                    if shortest:
                        break
        return match


@cython.final
@cython.cclass
class ByGrapheme(_Mapping):
    """Replaces a short grapheme as a whole if a key starts it, and else each of its characters.

    Old and new characters are paired by count to give the origins, as in the reference.
    `Pairing.used` is the source position whose origin the next new character takes.
    """

    _tables: object
    _kinds: p_u8
    _transitions: p_u8

    def __init__(
        self, units: bytes, replacements: bytes, kinds: memoryview, transitions: memoryview
    ) -> None:
        super().__init__(units, replacements)
        self._tables = kinds, transitions
        self._kinds, self._transitions = address_of(kinds), address_of(transitions)
        # The scan must also stop at CR, as CR LF is the one grapheme of two ASCII characters.
        add_to_set(cython.address(self.stops), ord("\r"))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, result: Aligned, work: Workspace) -> cython.bint:
        data, size = source.data, source.size
        pairing = cython.declare(Pairing)
        pairing.used, pairing.ends_with_insertion = 0, False
        position: isize = 0
        done: isize = 0
        while position < size:
            position = self.next_stop(source, position)
            if position == size:
                break
            stop = self._cluster_end(data, position, size)
            several: cython.bint = stop - position > width_of(data[position])
            whole: cython.bint = several and stop - position < _SHORT_GRAPHEME
            whole = whole and self.key_at(data, position, stop, True).stop > 0
            while position < stop:
                end = stop if whole else position + width_of(data[position])
                match = self.key_at(data, position, end, True)
                if match.stop:
                    _keep_paired(source, done, position, cython.address(pairing), result)
                    _substitute(
                        source, position, end, match.replacement, cython.address(pairing), result
                    )
                    done = end
                position = end
        if not done:
            return False
        _keep_paired(source, done, size, cython.address(pairing), result)
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _cluster_end(self, data: p_u8, position: isize, size: isize) -> isize:
        kinds, transitions = self._kinds, self._transitions
        state = transitions[_GRAPHEME_START * _GRAPHEME_KINDS + kinds[code_at(data + position)]]
        state &= ~_GRAPHEME_BREAK
        while True:
            position += width_of(data[position])
            if position == size:
                return position
            state = transitions[state * _GRAPHEME_KINDS + kinds[code_at(data + position)]]
            if state & _GRAPHEME_BREAK:
                return position


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _keep_paired(
    source: Aligned, start: isize, stop: isize, pairing: p_Pairing, result: Aligned
) -> cython.int:
    """Append unchanged text. Its origins lag behind if the text's first characters were removed."""
    pairing[0].ends_with_insertion &= start == stop
    if pairing[0].used == start or not source.tracked:
        pairing[0].used = stop
        return result.copy(source, start, stop)
    while start < stop:
        width = width_of(source.data[start])
        result.put(source.data + start, width, source.origin(pairing[0].used))
        pairing[0].used += width_of(source.data[pairing[0].used])
        start += width
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _substitute(
    source: Aligned, start: isize, stop: isize, new: p_u8, pairing: p_Pairing, result: Aligned
) -> cython.int:
    """Append the zero-terminated `new` in place of `source[start:stop]`.

    Each new character takes the origin of the next old one. Any further new characters are
    insertions, and take that of the last old one.
    """
    if not new[0] and not result.size:
        return 0
    if not new[0] and pairing[0].ends_with_insertion and source.tracked:
        # In the reference, an insertion and then a removal add up to a replacement.
        for position in range(char_before(result.data, result.size), result.size):
            result.origins[position] = source.origins[pairing[0].used]
    while new[0] or start < stop:
        pairing[0].ends_with_insertion = start == stop
        if new[0]:
            result.room(4)
            origin = source.origin(pairing[0].used - (start == stop))
            result.put_short(load64(new), width_of(new[0]), origin)
            new += width_of(new[0])
        if start < stop:
            start += width_of(source.data[start])
            pairing[0].used += width_of(source.data[pairing[0].used]) if source.tracked else 0
    return 0


@cython.cclass
class ByLongestMatch(_Mapping):
    """Replaces the longest key at each position, but leaves the `protected` pieces as they are."""

    protected: TokenSearch

    def __init__(self, units: bytes, replacements: bytes, protected: Vocabulary) -> None:
        super().__init__(units, replacements)
        self.protected = TokenSearch(protected)
        for entry in range(protected.count):
            add_to_set(cython.address(self.stops), protected.text_of(entry)[0])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, result: Aligned, work: Workspace) -> cython.bint:
        data, size, found = source.data, source.size, work.found.end(self.protected.trie.longest)
        position: isize = 0
        done: isize = 0
        while position < size:
            position = self.next_stop(source, position)
            if position == size:
                break
            work.spend(self.protected.trie.longest + 1)
            protected_stop = self.protected.longest_stop(data, position, size, found)
            match = self.key_at(data, position, position if protected_stop else size, False)
            if match.stop:
                result.copy(source, done, position)
                new_size = strlen(cython.cast(cython.p_char, match.replacement))
                result.put(match.replacement, new_size, source.origin(position))
                position = done = match.stop
            else:
                position = max(protected_stop, position + width_of(data[position]))
        if not done:
            return False
        result.copy(source, done, size)
        return True
