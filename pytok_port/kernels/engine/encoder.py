"""Text to tokens through the kernels, as `engine.plain_encoder.PlainEncoder` defines it.

    text -> raw added tokens -> normalizer -> normalized added tokens -> pre-tokenizer -> collector

Invariant: an `Encoder` only reads its own fields during a call. All that changes is in a `Lane`.
"""

import os
from array import array
from typing import TypeAlias

import cython
from cython import NULL
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.layouts import RunView
from cython.cimports.pytok_port.kernels.native import (
    address_of,
    bytes_of,
    f64,
    isize,
    item_of,
    new_bytes,
    p_u8,
    p_u32,
    u32,
)

from pytok_port.kernels.base.aligned import Aligned
from pytok_port.kernels.base.buffers import Numbers
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.cache.word_cache import WordCache
from pytok_port.kernels.engine.collectors import Collector, Words
from pytok_port.kernels.engine.columns import Columns
from pytok_port.kernels.engine.ids import Ids, ResumedIds
from pytok_port.kernels.engine.runs import run_size, write_run
from pytok_port.kernels.models.model import Model
from pytok_port.kernels.stages.added_tokens import NO_TOKEN, Finder
from pytok_port.kernels.stages.guard import Guard
from pytok_port.kernels.stages.normalizers import NormalizerStep, normalize
from pytok_port.kernels.stages.pre_tokenizers import PreTokenizerStep

Packed: TypeAlias = "array[int]"

# A shorter text keeps the GIL, as encoding it takes less time than getting the GIL back.
_LEAST_WITHOUT_GIL = cython.declare(cython.const[isize], 512)
_ONE_ID = array("I", [0])
_MOST_IDLE_LANES = cython.declare(isize, min(os.cpu_count() or 1, 16))


@cython.final
@cython.cclass
class Lane(Workspace):
    """What one thread needs to encode: a workspace, with a word cache and the collectors."""

    cache: WordCache
    ids: Ids
    resumed: ResumedIds
    columns: Columns
    listing: Words

    def __init__(self, cache: WordCache, verbatim_id: int | None) -> None:
        super().__init__()
        self.cache, self.ids, self.resumed = cache, Ids(cache), ResumedIds(cache)
        self.columns, self.listing = Columns(cache, verbatim_id), Words()
        self._buffers += self.ids.buffers + self.resumed.buffers
        self._buffers += self.columns.buffers + self.listing.buffers


@cython.final
@cython.cclass
class Encoder:
    """Any number of threads can share an encoder, as each call takes a lane of its own.

    If `is_byte_level`, the last step, which writes byte characters, is skipped, as the model takes
    raw bytes. An encoder that `calls_python` for each word keeps the GIL, or it would wait for it
    each time. Any other takes the GIL only for a character that is new to a `CharMap`, or text that
    a `Form` has to change.
    """

    _calls_python: cython.bint
    _model: Model
    _seeds: memoryview
    _verbatim_id: int | None
    _raw: Finder
    _normalizer_steps: tuple[NormalizerStep, ...]
    _normalizer_count: isize
    _normalized: Finder
    _pre_tokenizer_steps: tuple[PreTokenizerStep, ...]
    _pre_tokenizer_count: isize
    _is_byte_level: cython.bint
    # This splits the words into pieces for the word cache, without changing their tokens.
    _cut: PreTokenizerStep | None
    _needs_origins: cython.bint
    # Taking from a list and adding to it can't be interrupted, so the lanes need no lock.
    _idle_lanes: list[Lane]

    def __init__(
        self,
        model: Model,
        *,
        seeds: memoryview,
        raw: Finder,
        normalizer_steps: list[NormalizerStep],
        normalized: Finder,
        pre_tokenizer_steps: list[PreTokenizerStep],
        is_byte_level: bool,
        cut: PreTokenizerStep | None,
        verbatim_id: int | None,
        calls_python: bool,
    ) -> None:
        self._model, self._seeds, self._verbatim_id = model, seeds, verbatim_id
        self._raw, self._normalized = raw, normalized
        self._normalizer_steps = tuple(normalizer_steps)
        self._normalizer_count = len(normalizer_steps)
        self._pre_tokenizer_steps = tuple(pre_tokenizer_steps)
        self._pre_tokenizer_count = len(pre_tokenizer_steps)
        self._is_byte_level, self._cut, self._calls_python = is_byte_level, cut, calls_python
        step: PreTokenizerStep
        for step in pre_tokenizer_steps:
            self._needs_origins |= step.needs_origins
        self._idle_lanes = []

    def size(self) -> int:
        """The bytes that the word caches have grown to."""
        total: isize = 0
        lane: Lane
        for lane in self._idle_lanes:
            total += lane.cache.size()
        return total

    def encode(self, text: bytes, guard: Guard | None = None) -> bytes:
        lane = self.take_lane()
        try:
            run = self.columns_of(bytes_of(text), len(text), guard, lane)
            packed = new_bytes(run_size(cython.address(run), False))
            write_run(cython.address(run), False, bytes_of(packed))
            return packed
        finally:
            self.return_lane(lane)

    def ids(
        self, text: bytes, before: bytes = b"", after: bytes = b"", guard: Guard | None = None
    ) -> Packed:
        lane = self.take_lane()
        try:
            lane.ids.ids.size = 0
            _add_packed(lane.ids.ids, before)
            self.collect(bytes_of(text), len(text), lane.ids, guard, lane)
            _add_packed(lane.ids.ids, after)
            return _to_array(lane.ids.ids)
        finally:
            self.return_lane(lane)

    def count(self, text: bytes) -> int:
        lane = self.take_lane()
        try:
            lane.ids.ids.size = 0
            self.collect(bytes_of(text), len(text), lane.ids, None, lane)
            return lane.ids.ids.size
        finally:
            self.return_lane(lane)

    def resume(
        self, text: bytes, at_token: isize, score: f64, guard: Guard | None = None
    ) -> tuple[Packed, float]:
        lane = self.take_lane()
        try:
            lane.resumed.ids.size = 0
            lane.resumed.at_token, lane.resumed.score = at_token, score
            self.collect(bytes_of(text), len(text), lane.resumed, guard, lane)
            return _to_array(lane.resumed.ids), lane.running_score
        finally:
            self.return_lane(lane)

    def words(self, text: bytes) -> list[bytes]:
        lane = self.take_lane()
        try:
            self.collect(bytes_of(text), len(text), lane.listing, None, lane)
            return lane.listing.listed()
        finally:
            self.return_lane(lane)

    @cython.cfunc
    def take_lane(self) -> Lane:
        """The lane that was used last, as its cache is the warmest."""
        if self._idle_lanes:
            return self._idle_lanes.pop()
        return Lane(WordCache(self._model, self._is_byte_level, self._seeds), self._verbatim_id)

    @cython.cfunc
    @cython.exceptval(-1)
    def return_lane(self, lane: Lane) -> cython.int:
        lane.release_large()
        if not lane.is_spent and len(self._idle_lanes) < _MOST_IDLE_LANES:
            self._idle_lanes.append(lane)
        return 0

    @cython.cfunc
    def columns_of(self, text: p_u8, size: isize, guard: Guard | None, lane: Lane) -> RunView:
        """The text's tokens, which stay in the lane until its next use."""
        self.collect(text, size, lane.columns, guard, lane)
        return lane.columns.view()

    @cython.cfunc
    @cython.exceptval(-1)
    def collect(
        self, text: p_u8, size: isize, collector: Collector, guard: Guard | None, work: Workspace
    ) -> cython.int:
        try:
            if size < _LEAST_WITHOUT_GIL or self._calls_python:
                return self.collect_without_gil(text, size, collector, guard, work)
            with cython.nogil:
                self.collect_without_gil(text, size, collector, guard, work)
        except MemoryError:
            # The lane's own cache may be what fills the memory, and would then fail every call.
            work.is_spent = True
            raise
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def collect_without_gil(
        self, text: p_u8, size: isize, collector: Collector, guard: Guard | None, work: Workspace
    ) -> cython.int:
        tracked: cython.bint = self._needs_origins or collector.needs_origins
        if guard is not None and guard.looks_inside:
            tracked = True
        work.running_score = 0.0
        collector.start(text)
        self._raw.split(text, size, guard, NULL, work.raw_segments, work)
        for index in range(work.raw_segments.size):
            segment = work.raw_segments.items()[index]
            # Tokens that strip whitespace can overlap, so copying each could take quadratic time.
            if segment.id == NO_TOKEN or collector.reads_tokens:
                work.normalized.load(text, segment.start, segment.stop, tracked)
            if segment.id == NO_TOKEN:
                normalize(self._normalizer_steps, self._normalizer_count, work)
                is_last: cython.bint = index + 1 == work.raw_segments.size
                self._collect_normalized(collector, guard, is_last, work)
            else:
                collector.add_token(
                    work.normalized, 0, segment.stop - segment.start, segment.id, work
                )
        return collector.finish(work)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _collect_normalized(
        self, collector: Collector, guard: Guard | None, is_last: cython.bint, work: Workspace
    ) -> cython.int:
        data, size = work.normalized.data, work.normalized.size
        origins: p_u32 = work.normalized.origins if work.normalized.tracked else NULL
        self._normalized.split(data, size, guard, origins, work.normalized_segments, work)
        step_count = self._pre_tokenizer_count
        if self._is_byte_level and not collector.needs_byte_chars:
            step_count -= 1
        for index in range(work.normalized_segments.size):
            segment = work.normalized_segments.items()[index]
            if segment.id != NO_TOKEN:
                collector.add_token(work.normalized, segment.start, segment.stop, segment.id, work)
                continue
            work.is_last_part = is_last and index + 1 == work.normalized_segments.size
            work.words.size = 0
            work.words.add(segment.start, segment.stop)
            if self._pre_tokenize(step_count, work):
                self._hand_over(work.rewritten, collector, work)
            else:
                self._hand_over(work.normalized, collector, work)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _pre_tokenize(self, step_count: isize, work: Workspace) -> cython.bint:
        """Split `work.words`. Returns True if they are then in `work.rewritten`."""
        is_rewritten: cython.bint = False
        for index in range(step_count):
            work.spend(work.words.size)
            work.pieces.size = 0
            step = item_of(self._pre_tokenizer_steps, index)
            source = cython.cast(cython.p_void, work.normalized)
            if is_rewritten:
                source = cython.cast(cython.p_void, work.rewritten)
            if cython.cast(PreTokenizerStep, step).apply(
                cython.cast(Aligned, source), work.words, work.pieces, work
            ):
                work.rewritten.take(work.result)
                is_rewritten = True
            work.words.swap(work.pieces)
        return is_rewritten

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _hand_over(self, text: Aligned, collector: Collector, work: Workspace) -> cython.int:
        work.pieces.size = 0
        if self._cut is not None and not collector.needs_byte_chars:
            self._cut.apply(text, work.words, work.pieces, work)
        if not work.pieces.size:
            return collector.add_words(text, work.words, work.words, work)
        return collector.add_words(text, work.words, work.pieces, work)


@cython.cfunc
@cython.exceptval(-1)
def _add_packed(numbers: Numbers, packed: bytes) -> cython.int:
    count: isize = len(packed) // cython.sizeof(u32)
    memcpy(numbers.end(count), bytes_of(packed), len(packed))
    numbers.size += count
    return 0


@cython.cfunc
def _to_array(numbers: Numbers) -> Packed:
    # Repeating an array is the quickest way that Python has to make one of a given size.
    packed = _ONE_ID * numbers.size
    memcpy(address_of(memoryview(packed)), numbers.reserve(0), numbers.size * cython.sizeof(u32))
    return packed
