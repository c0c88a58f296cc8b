"""Answers `decode_step` and `decode_steps`, whose results `engine.streaming.decode_step` defines.

    decode_step:   key, state, id, skip special tokens      gives   [text, state]
    decode_steps:  key, [[state, id, skip special], …]      gives   [[text, state], …]

Invariant: a step is a pure function of its three arguments, and this kernel never looks inside a
state. It gets each result in the first of three ways that applies:

1. The stream is in the *resting state*, where it is past the text's start and holds nothing back,
   and the id decodes to whole characters. The result is the id's decoded text and the same state.
2. The `StepCache` has the result.
3. The plain function computes the result, and the cache keeps it.

For GPT-2, where "茶" is split over two tokens:

    token        state before           way       text
    " cup"       resting                1         " cup"
    E8 8C        resting                2 or 3    ""
    B6           E8 8C is unfinished    2 or 3    "茶"
"""

from collections.abc import Callable

import cython
from cython import NULL
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.pytok_port.kernels.layouts import p_Reader
from cython.cimports.pytok_port.kernels.native import (
    bytes_of,
    isize,
    new_bytes,
    p_u8,
    to_bytes,
    u32,
)

from pytok_port.kernels.base.buffers import Bytes
from pytok_port.kernels.engine.detokenizer import DecodeId, Joiner
from pytok_port.kernels.serving.routes import Route
from pytok_port.kernels.serving.wire import (
    put_array_size,
    put_bin_size,
    put_str,
    take,
    take_bin_size,
    take_bool,
    take_uint,
)

_MOST_STEP_CACHE_BYTES = cython.declare(cython.const[isize], 8 * 1024 * 1024)
# About what a dict's slot and the headers of two `bytes` take.
_STEP_ENTRY_OVERHEAD = cython.declare(cython.const[isize], 128)


@cython.final
@cython.cclass
class StepCache:
    """The msgpack of earlier steps' results. It is emptied when it is full. A key is

    │ the state │ the id, 32 bits │ 1 if special tokens are skipped, else 0 │
    """

    _results: dict[bytes, bytes]
    _size: isize

    def __init__(self) -> None:
        self._results = {}

    def size(self) -> int:
        return self._size

    @cython.cfunc
    def find(self, key: bytes) -> bytes | None:
        return self._results.get(key)

    @cython.cfunc
    @cython.exceptval(-1)
    def keep(self, key: bytes, result: bytes) -> cython.int:
        size: isize = _STEP_ENTRY_OVERHEAD + len(key) + len(result)
        if self._size + size > _MOST_STEP_CACHE_BYTES:
            self._results, self._size = {}, 0
        self._results[key] = result
        self._size += size
        return 0


@cython.final
@cython.cclass
class StepRoute(Route):
    """`packed_step` is the plain function, and gives the msgpack of its result.

    `keeping` and `skipping` are the tables of decoded texts for streams that keep special tokens
    and for those that skip them. Without a table, every step goes through the cache.

    If `starts_resting`, the decoder treats a text's first token like any other. The empty state of
    a new stream then counts as the resting state.
    """

    _packed_step: Callable[[bytes, int, bool], bytes]
    _cache: StepCache
    _resting: Bytes
    _starts_resting: cython.bint
    _keeping: tuple[Joiner, DecodeId] | None
    _skipping: tuple[Joiner, DecodeId] | None

    def __init__(
        self,
        packed_step: Callable[[bytes, int, bool], bytes],
        cache: StepCache,
        resting: bytes,
        *,
        starts_resting: bool,
        keeping: tuple[Joiner, DecodeId] | None,
        skipping: tuple[Joiner, DecodeId] | None,
    ) -> None:
        self._packed_step, self._cache, self._resting = packed_step, cache, Bytes(resting)
        self._starts_resting, self._keeping, self._skipping = starts_resting, keeping, skipping

    @cython.cfunc
    @cython.exceptval(-1)
    def answer_step(self, reader: p_Reader, out: Bytes) -> cython.bint:
        size: isize = take_bin_size(reader)
        state = take(reader, size)
        token_id: u32 = take_uint(reader)
        skip_special = take_bool(reader)
        if not reader[0].at:
            return False
        is_resting: cython.bint = size == 0 and self._starts_resting
        if size == self._resting.size:
            is_resting = memcmp(state, self._resting.data, size) == 0
        if not (is_resting and self._add_whole(token_id, skip_special, out)):
            result = self._result(state, size, token_id, skip_special)
            out.add(bytes_of(result), len(result))
        return True

    @cython.cfunc
    @cython.exceptval(-1)
    def _add_whole(self, token_id: u32, skip_special: cython.bint, out: Bytes) -> cython.bint:
        """Add a resting stream's result, unless the id needs more than its decoded text."""
        table = self._skipping if skip_special else self._keeping
        if table is None:
            return False
        joiner: Joiner = table[0]
        text: p_u8 = NULL
        size = joiner.find_whole(token_id, table[1], cython.address(text))
        if size < 0:
            return False
        put_array_size(out, 2)
        put_str(out, text, size)
        put_bin_size(out, self._resting.size)
        out.add(self._resting.data, self._resting.size)
        return True

    @cython.cfunc
    def _result(self, state: p_u8, size: isize, token_id: u32, skip_special: cython.bint) -> bytes:
        key = new_bytes(size + cython.sizeof(u32) + 1)
        memcpy(bytes_of(key), state, size)
        memcpy(bytes_of(key) + size, cython.address(token_id), cython.sizeof(u32))
        bytes_of(key)[size + cython.sizeof(u32)] = skip_special
        result = self._cache.find(key)
        if result is None:
            result = self._packed_step(to_bytes(state, size), token_id, bool(skip_special))
            self._cache.keep(key, result)
        return result
