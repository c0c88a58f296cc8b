"""Routes: each answers one operation for one tokenizer, from an input's bytes to its answer's.

Invariant: a route writes exactly the msgpack that its operation in `port.operations` would give, or
it declines. It declines whatever is unusual, errors included, and that operation then answers.
`port.routes` makes the routes.
"""

from collections.abc import Callable, Sequence

import cython
from cython.cimports.pytok_port.kernels.layouts import p_Reader
from cython.cimports.pytok_port.kernels.native import (
    EMPTY_SPAN,
    is_utf8,
    isize,
    p_u8,
    to_bytes,
    u32,
)

from pytok_port.kernels.base.aligned import CharSet
from pytok_port.kernels.base.buffers import Bytes
from pytok_port.kernels.engine.detokenizer import DecodeId, Joiner
from pytok_port.kernels.engine.encoder import Encoder, Lane
from pytok_port.kernels.engine.offset_trimming import trim_in_place
from pytok_port.kernels.engine.runs import fits_narrow, run_size, write_run
from pytok_port.kernels.serving.wire import put_bin_size, put_str, put_uint


@cython.cclass
class Route:
    """The base class, which declines every request."""

    @cython.cfunc
    @cython.exceptval(-1)
    def answer(self, data: p_u8, size: isize, out: Bytes) -> cython.bint:
        """Add the msgpack of one input's answer to `out`. Returns False to decline."""
        return False

    @cython.cfunc
    @cython.exceptval(-1)
    def answer_step(self, reader: p_Reader, out: Bytes) -> cython.bint:
        """As `answer` for one step of a decode stream, whose three arguments `reader` is at."""
        return False


@cython.cclass
class _TextRoute(Route):
    """A route whose input is a text. A text of up to `room` tokens needs no truncation."""

    encoder: Encoder
    room: isize

    @cython.cfunc
    @cython.exceptval(-1)
    def answer(self, data: p_u8, size: isize, out: Bytes) -> cython.bint:
        if not is_utf8(data, size):
            return False
        lane = self.encoder.take_lane()
        try:
            return self.answer_text(data, size, lane, out)
        finally:
            self.encoder.return_lane(lane)

    @cython.cfunc
    @cython.exceptval(-1)
    def answer_text(self, text: p_u8, size: isize, lane: Lane, out: Bytes) -> cython.bint:
        return False

    @cython.cfunc
    @cython.final
    @cython.exceptval(-1)
    def count_ids(self, text: p_u8, size: isize, lane: Lane) -> isize:
        """Put the text's ids in the lane, and count them."""
        lane.ids.ids.size = 0
        self.encoder.collect(text, size, lane.ids, None, lane)
        return lane.ids.ids.size


@cython.final
@cython.cclass
class CountRoute(_TextRoute):
    _special_count: isize

    def __init__(self, encoder: Encoder, special_count: isize) -> None:
        self.encoder, self._special_count = encoder, special_count

    @cython.cfunc
    @cython.exceptval(-1)
    def answer_text(self, text: p_u8, size: isize, lane: Lane, out: Bytes) -> cython.bint:
        put_uint(out, self._special_count + self.count_ids(text, size, lane))
        return True


@cython.final
@cython.cclass
class IdsRoute(_TextRoute):
    """An answer is one `bin` of packed ids: `before`, the text's ids, and `after`.

    `from_left` is the side that truncation removes. If it is None, a text over `room` is declined.
    """

    _before: Bytes
    _after: Bytes
    _can_truncate: cython.bint
    _from_left: cython.bint

    def __init__(
        self, encoder: Encoder, before: bytes, after: bytes, room: isize, from_left: bool | None
    ) -> None:
        self.encoder, self.room = encoder, room
        self._before, self._after = Bytes(before), Bytes(after)
        self._can_truncate, self._from_left = from_left is not None, bool(from_left)

    @cython.cfunc
    @cython.exceptval(-1)
    def answer_text(self, text: p_u8, size: isize, lane: Lane, out: Bytes) -> cython.bint:
        count = self.count_ids(text, size, lane)
        if count > self.room and not self._can_truncate:
            return False
        kept = min(count, self.room)
        first = lane.ids.ids.end(0) - (kept if self._from_left else count)
        put_bin_size(out, self._before.size + kept * cython.sizeof(u32) + self._after.size)
        out.add(self._before.data, self._before.size)
        out.add(first, kept * cython.sizeof(u32))
        out.add(self._after.data, self._after.size)
        return True


@cython.final
@cython.cclass
class EncodeRoute(_TextRoute):
    """An answer is the msgpack `before`, the text's run, and the msgpack `after`.

        [[[CLS]'s run, label, nil], [ the text's run , label, window], [[SEP]'s run, label, nil]]
        └──────── before ───────────┘                └────────────────── after ─────────────────┘

    A text over `room` gets `after_truncated`, which has a window, in place of `after`. If that is
    empty, such a text is declined. `trims` has the arguments `spares_prefix` and `leading` of
    `trim_in_place`, for each post-processor that trims offsets.
    """

    _before: Bytes
    _after: Bytes
    _after_truncated: Bytes
    _is_compact: cython.bint
    _trims: Sequence[Sequence[bool]]
    _spaces: CharSet

    def __init__(
        self,
        encoder: Encoder,
        *,
        before: bytes,
        after: bytes,
        room: isize,
        after_truncated: bytes,
        is_compact: bool,
        trims: Sequence[Sequence[bool]],
        spaces: CharSet,
    ) -> None:
        self.encoder, self.room, self._is_compact = encoder, room, is_compact
        self._before, self._after, self._after_truncated = (
            Bytes(before),
            Bytes(after),
            Bytes(after_truncated),
        )
        self._trims, self._spaces = trims, spaces

    @cython.cfunc
    @cython.exceptval(-1)
    def answer_text(self, text: p_u8, size: isize, lane: Lane, out: Bytes) -> cython.bint:
        run = self.encoder.columns_of(text, size, None, lane)
        after = self._after if run.count <= self.room else self._after_truncated
        if not after.size:
            return False
        for spares_prefix, leads in self._trims:
            trim_in_place(cython.address(run), text, spares_prefix, leads, self._spaces)
        is_narrow: cython.bint = self._is_compact and fits_narrow(cython.address(run), size)
        packed_size = run_size(cython.address(run), is_narrow)
        if packed_size >= EMPTY_SPAN:
            return False
        out.add(self._before.data, self._before.size)
        put_bin_size(out, packed_size)
        write_run(cython.address(run), is_narrow, out.end(packed_size))
        out.size += packed_size
        out.add(after.data, after.size)
        return True


@cython.final
@cython.cclass
class DecodeRoute(Route):
    """`finish` turns the joined bytes into text. If `is_final`, valid UTF-8 can skip that call."""

    _joiner: Joiner
    _skip_special: cython.bint
    _decode_id: DecodeId
    _finish: Callable[[bytes], str]
    _is_final: cython.bint

    def __init__(
        self,
        joiner: Joiner,
        skip_special: bool,
        decode_id: DecodeId,
        finish: Callable[[bytes], str],
        is_final: bool,
    ) -> None:
        self._joiner, self._skip_special, self._decode_id = joiner, skip_special, decode_id
        self._finish, self._is_final = finish, is_final

    @cython.cfunc
    @cython.exceptval(-1)
    def answer(self, data: p_u8, size: isize, out: Bytes) -> cython.bint:
        if size % cython.sizeof(u32):
            return False
        text: Bytes = Bytes()
        self._joiner.write(
            data, size // cython.sizeof(u32), self._skip_special, self._decode_id, text
        )
        if not (self._is_final and is_utf8(text.data, text.size)):
            text = Bytes(self._finish(to_bytes(text.data, text.size)).encode())
        if text.size >= EMPTY_SPAN:
            return False
        put_str(out, text.data, text.size)
        return True
