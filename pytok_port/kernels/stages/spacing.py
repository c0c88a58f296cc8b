"""SentencePiece's character map and its rules for spaces, in one pass.

`components.spacing` defines the rules. With `prefix` and `squeeze`:

    source   ␣␣ﬁ␣␣b␣
    result   ▁fi▁b

A *match* is a key's replacement, a protected piece or a lone space. The rules work on matches, so
spaces side by side within one all stay.

Invariant: `drops_spaces` holds exactly if `squeeze` is set and the text so far is empty or ends
with a space. `is_blank` holds while every match has been one space and no other text has come.
"""

import cython
from cython.cimports.libc.string import memcmp, memcpy, strlen
from cython.cimports.pytok_port.kernels.layouts import SpaceState, p_SpaceState
from cython.cimports.pytok_port.kernels.native import (
    bytes_of,
    code_at,
    has_bit,
    isize,
    p_u8,
    put_code,
    set_bit,
    u32,
    u64,
    width_of,
)
from cython.cimports.pytok_port.kernels.vectors import add_to_set

from pytok_port.kernels.base.aligned import Aligned
from pytok_port.kernels.base.buffers import Bytes
from pytok_port.kernels.base.vocabulary import Vocabulary
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.stages.charsmap import ByLongestMatch

_CODE_POINTS = cython.declare(cython.const[isize], 0x110000)


@cython.final
@cython.cclass
class WithSpacing(ByLongestMatch):
    # The UTF-8 that is written for a space, packed in a number, and its size in bytes.
    _space: u64
    _width: isize
    _prefix: cython.bint
    _suffix: cython.bint
    _squeeze: cython.bint
    # Whether a space before an ASCII character can start neither a key nor a protected piece, so
    # that it needs no look-up.
    _is_space_plain: cython.bint
    # This has a bit for each character of two or three bytes that starts no key or protected text.
    _plain_chars: Bytes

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
        super().__init__(units, replacements, protected)
        self._is_space_plain = not self.stops.has[ord(" ")]
        add_to_set(cython.address(self.stops), ord(" "))
        self._prefix, self._suffix, self._squeeze = prefix, suffix, squeeze
        encoded: bytes = space.encode()
        self._width = len(encoded)
        memcpy(cython.address(self._space), bytes_of(encoded), self._width)
        self._plain_chars = Bytes(bytes(_CODE_POINTS // 8))
        packed: u32 = 0
        char = cython.cast(p_u8, cython.address(packed))
        for code in range(0x80, 0x10000):
            if not (
                self.starts_key(char, put_code(char, code)) or self.protected.leads.has[char[0]]
            ):
                set_bit(self._plain_chars.data, code)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, result: Aligned, work: Workspace) -> cython.bint:
        if not source.size:
            return False
        if self._prefix:
            self._put_space(source.origin(0), result)
        state = cython.declare(SpaceState)
        state.drops_spaces, state.is_blank = self._squeeze, True
        self._add_matches(source, cython.address(state), result, work)
        while self._squeeze and self._ends_with_space(result):
            result.size -= self._width
        if self._suffix and not (self._squeeze and state.is_blank):
            self._put_space(source.origin(source.size - 1), result)
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _put_space(self, origin: u32, result: Aligned) -> cython.int:
        result.room(self._width)
        result.put_short(self._space, self._width, origin)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _ends_with_space(self, result: Aligned) -> cython.bint:
        start = result.size - self._width
        return (
            start >= 0
            and memcmp(result.data + start, cython.address(self._space), self._width) == 0
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_matches(
        self, source: Aligned, state: p_SpaceState, result: Aligned, work: Workspace
    ) -> cython.int:
        data, size, found = source.data, source.size, work.found.end(self.protected.trie.longest)
        plain_chars = self._plain_chars.data
        position: isize = 0
        done: isize = 0
        while position < size:
            while position < size and has_bit(plain_chars, code_at(data + position)):
                position += 2 + (data[position] >= 0xE0)
            position = self.next_stop(source, position) if position < size else size
            if position == size:
                break
            if self._is_space_plain and data[position] == ord(" ") and data[position + 1] < 0x80:
                _keep_unmatched(source, done, position, state, result)
                self._add(data + position, 1, source, position, 1, state, result)
                position = done = position + 1
                continue
            work.spend(self.protected.trie.longest + 1)
            stop = self.protected.longest_stop(data, position, size, found)
            match = self.key_at(data, position, position if stop else size, False)
            if not stop and not match.stop and data[position] != ord(" "):
                position += width_of(data[position])
                continue
            _keep_unmatched(source, done, position, state, result)
            if match.stop:
                stop, new_size = match.stop, strlen(cython.cast(cython.p_char, match.replacement))
                self._add(match.replacement, new_size, source, position, 0, state, result)
            else:
                stop = max(stop, position + 1)
                self._add(data + position, stop - position, source, position, 1, state, result)
            position = done = stop
        return _keep_unmatched(source, done, size, state, result)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _add(
        self,
        text: p_u8,
        size: isize,
        source: Aligned,
        at: isize,
        step: isize,
        state: p_SpaceState,
        result: Aligned,
    ) -> cython.int:
        """Append one match, which starts at `at` in the source.

        `step` is 1 if it is the source's own text, whose bytes each have an origin. It is 0 for a
        replacement, whose bytes share one.
        """
        state[0].is_blank &= size == 1 and text[0] == ord(" ")
        for index in range(size):
            origin = source.origin(at + step * index)
            if text[index] != ord(" "):
                state[0].drops_spaces = False
                result.put(text + index, 1, origin)
            elif not state[0].drops_spaces:
                self._put_space(origin, result)
            elif result.size:
                # The space that stays takes the origin of the last one that is dropped.
                result.size -= self._width
                self._put_space(origin, result)
        if size:
            state[0].drops_spaces = self._squeeze and text[size - 1] == ord(" ")
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _keep_unmatched(
    source: Aligned, start: isize, stop: isize, state: p_SpaceState, result: Aligned
) -> cython.int:
    """Copy text that has no match and no space."""
    if start == stop:
        return 0
    state[0].drops_spaces = state[0].is_blank = False
    return result.copy(source, start, stop)
