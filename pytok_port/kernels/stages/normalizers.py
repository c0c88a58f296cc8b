"""The steps of `components.normalizers` that map characters, strip, prepend or replace.

`normalize` runs a list of steps on `work.normalized`. Invariant: a step reads `source` and appends
to an empty `result`, and gives each new byte the origin of the character that it replaces. A step
that changes nothing may return False, which spares the copy.
"""

from collections.abc import Callable

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.native import (
    bytes_of,
    char_before,
    code_at,
    isize,
    item_of,
    last_byte_of,
    load64,
    load_shared,
    lowest_bit,
    p_u64,
    store_shared,
    u32,
    u64,
    width_of,
)
from cython.cimports.pytok_port.kernels.vectors import ByteSet, add_to_set, ascii_members

from pytok_port.kernels.base.aligned import Aligned, CharSet
from pytok_port.kernels.base.buffers import Buffer, Bytes
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.stages.automaton import Matcher

# A `CharMap` caches the replacements of the code points below this, in two numbers each.
_CACHED_CODE_POINTS = cython.declare(cython.const[u32], 0x20000)
_REPLACEMENT_HEAD = cython.declare(cython.const[isize], 7)
_LONGEST_CACHED_REPLACEMENT = cython.declare(cython.const[isize], 15)
# A character map goes through its source in blocks of this many bytes, which fit in a mask.
_MAPPED_BLOCK = cython.declare(cython.const[isize], 64)


@cython.cclass
class NormalizerStep:
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, result: Aligned, work: Workspace) -> cython.bint:
        """Write the new text to the empty `result`. Returns False if the text stays as it is."""
        return False


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def normalize(steps: tuple[NormalizerStep, ...], count: isize, work: Workspace) -> cython.int:
    """Run steps on `work.normalized`."""
    for index in range(count):
        work.spend(work.normalized.size)
        work.result.clear(work.normalized.tracked, work.normalized.start)
        if cython.cast(NormalizerStep, item_of(steps, index)).apply(
            work.normalized, work.result, work
        ):
            work.normalized.take(work.result)
    return 0


@cython.final
@cython.cclass
class CharMap(NormalizerStep):
    """Replaces each character on its own, with what the Python function `replacement_of` gives.

    Each replacement is asked for once, and cached in two arrays of 64-bit numbers, by code point:

        heads   the first 7 bytes │ the size plus one, or 0 if it is not cached yet
        tails   the next 8 bytes

    Threads share the arrays without a lock. Each number is read and written atomically, and a tail
    is written before its head, so a thread that sees a head also sees its tail.

    A replacement of None means that the character depends on its neighbours. Then the steps of
    `fallback` normalize the whole text instead.
    """

    _replacement_of: Callable[[str], str | None]
    _fallback: Callable[[], list[NormalizerStep]] | None
    _fallback_steps: tuple[NormalizerStep, ...]
    _memory: Buffer
    _heads: p_u64
    _tails: p_u64
    # The ASCII characters that the map changes.
    _changed: ByteSet

    def __init__(
        self,
        replacement_of: Callable[[str], str | None],
        fallback: Callable[[], list[NormalizerStep]] | None = None,
    ) -> None:
        self._replacement_of, self._fallback, self._fallback_steps = replacement_of, fallback, ()
        self._memory = Buffer()
        self._heads = cython.cast(
            p_u64, self._memory.zeroed(2 * _CACHED_CODE_POINTS * cython.sizeof(u64))
        )
        self._tails = self._heads + _CACHED_CODE_POINTS
        for code in range(0x80):
            if replacement_of(chr(code)) != chr(code):
                add_to_set(cython.address(self._changed), code)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, result: Aligned, work: Workspace) -> cython.bint:
        position: isize = 0
        while position < source.size:
            stop = min(position + _MAPPED_BLOCK, source.size)
            result.room(_LONGEST_CACHED_REPLACEMENT * (stop - position))
            position = self._map_ascii(source, position, stop, result)
            position = self._map_known(source, position, stop, result)
            if position < stop:
                work.spend(16 * _MAPPED_BLOCK)
                code = code_at(source.data + position)
                if not self._map_new(code, source.origin(position), result):
                    return self._fall_back(work)
                position += width_of(source.data[position])
        return True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _map_ascii(self, source: Aligned, block: isize, stop: isize, result: Aligned) -> isize:
        """Map the block's leading ASCII, copying unchanged bytes in bulk. Returns its end."""
        changed: u64 = 0
        wide = ascii_members(
            cython.address(self._changed), 1, source.data + block, cython.address(changed)
        )
        stop = min(stop, block + lowest_bit(wide)) if wide else stop
        done = block
        while changed and block + lowest_bit(changed) < stop:
            position = block + lowest_bit(changed)
            changed &= changed - 1
            result.copy(source, done, position)
            head = load_shared(self._heads + source.data[position])
            if not 0 < last_byte_of(head) <= _REPLACEMENT_HEAD + 1:
                return position
            result.put_short(head, last_byte_of(head) - 1, source.origin(position))
            done = position + 1
        result.copy(source, done, stop)
        return stop

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _map_known(self, source: Aligned, position: isize, stop: isize, result: Aligned) -> isize:
        """Map up to `stop`, or to a character that is not cached. Returns where it stopped."""
        data, out, heads, size = source.data, result.data, self._heads, result.size
        source_origins, origins = source.origins, result.origins
        tracked: cython.bint = source.tracked
        while position < stop:
            code: u32 = data[position]
            width: isize = 1
            if code >= 0x80:
                code, width = code_at(data + position), width_of(data[position])
                if code >= _CACHED_CODE_POINTS:
                    break
            head = load_shared(heads + code)
            new_size: isize = last_byte_of(head) - 1
            if new_size < 0:
                break
            memcpy(out + size, cython.address(head), 8)
            if tracked:
                origin = source_origins[position]
                for at in range(8):
                    (origins + size)[at] = origin
            if new_size > _REPLACEMENT_HEAD:
                result.size = size + _REPLACEMENT_HEAD
                result.put_short(load_shared(self._tails + code), 0, source.origin(position))
            size += new_size
            position += width
        result.size = size
        return position

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _map_new(self, code: u32, origin: u32, result: Aligned) -> cython.bint:
        """Append a character's replacement from Python, and cache it. False if there is none."""
        text = self._replacement_of(chr(code))
        if text is None:
            return False
        new: bytes = text.encode()
        if code < _CACHED_CODE_POINTS and len(new) <= _LONGEST_CACHED_REPLACEMENT:
            padded: bytes = new.ljust(_LONGEST_CACHED_REPLACEMENT, b"\0")
            packed: bytes = padded[:_REPLACEMENT_HEAD] + bytes([len(new) + 1])
            store_shared(self._tails + code, load64(bytes_of(padded) + _REPLACEMENT_HEAD))
            store_shared(self._heads + code, load64(bytes_of(packed)))
        result.put(bytes_of(new), len(new), origin)
        return True

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def _fall_back(self, work: Workspace) -> cython.bint:
        """Normalize `work.normalized` in place. Returns False, so that `result` is ignored."""
        if self._fallback and not self._fallback_steps:
            self._fallback_steps = tuple(self._fallback())
        # Another thread may replace the attribute, so the steps are held here while they run.
        steps = self._fallback_steps
        normalize(steps, len(steps), work)
        return False


@cython.final
@cython.cclass
class Strip(NormalizerStep):
    _spaces: CharSet
    _left: cython.bint
    _right: cython.bint

    def __init__(self, spaces: CharSet, left: bool, right: bool) -> None:
        self._spaces, self._left, self._right = spaces, left, right

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, result: Aligned, work: Workspace) -> cython.bint:
        data, start, stop = source.data, 0, source.size
        while self._right and stop and self._spaces.has(code_at(data + char_before(data, stop))):
            stop = char_before(data, stop)
        while self._left and start < stop and self._spaces.has(code_at(data + start)):
            start += width_of(data[start])
        if stop - start == source.size:
            return False
        result.copy(source, start, stop)
        return True


@cython.final
@cython.cclass
class Prepend(NormalizerStep):
    _prefix: Bytes

    def __init__(self, prefix: bytes) -> None:
        self._prefix = Bytes(prefix)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, result: Aligned, work: Workspace) -> cython.bint:
        if not source.size:
            return False
        result.put(self._prefix.data, self._prefix.size, source.origin(0))
        result.copy(source, 0, source.size)
        return True


@cython.final
@cython.cclass
class Replace(NormalizerStep):
    _matcher: Matcher
    _content: Bytes

    def __init__(self, matcher: Matcher, content: bytes) -> None:
        self._matcher, self._content = matcher, Bytes(content)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, source: Aligned, result: Aligned, work: Workspace) -> cython.bint:
        work.matches.size = 0
        self._matcher.find(source.data, 0, source.size, work.matches, work)
        if not work.matches.size:
            return False
        done: isize = 0
        for index in range(work.matches.size):
            match = work.matches.items()[index]
            result.copy(source, done, match.start)
            done = match.stop
            result.put(self._content.data, self._content.size, source.origin(done - 1))
        result.copy(source, done, source.size)
        return True
