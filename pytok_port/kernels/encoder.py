"""Text to tokens through the kernels, as `engine.plain_encoder.PlainEncoder` defines it."""

from array import array
from typing import TypeAlias

import cython
from cython.cimports.pytok_port.kernels.added_tokens import Finder
from cython.cimports.pytok_port.kernels.aligned import Aligned
from cython.cimports.pytok_port.kernels.buffers import Numbers, release_scratch
from cython.cimports.pytok_port.kernels.collectors import (
    Collector,
    Columns,
    Ids,
    ResumedIds,
    Words,
)
from cython.cimports.pytok_port.kernels.guard import Guard
from cython.cimports.pytok_port.kernels.native import (
    bytes_of,
    f64,
    i32,
    isize,
    p_Token,
    p_u32,
    to_bytes,
)
from cython.cimports.pytok_port.kernels.normalizers import NormalizerStep
from cython.cimports.pytok_port.kernels.pre_tokenizers import PreTokenizerStep
from cython.cimports.pytok_port.kernels.word_cache import WordCache

Packed: TypeAlias = "array[int]"

# Encoders share models and scratch memory, and a callback lets another thread run.
_lock = cython.declare(cython.pymutex)


@cython.final
@cython.cclass
class Encoder:
    """`spelling` is the last step if the cache stands in for it."""

    _cache: WordCache
    _raw: Finder
    _normalizer_steps: list[NormalizerStep]
    _normalized: Finder
    _pre_tokenizer_steps: list[PreTokenizerStep]
    _spelling: PreTokenizerStep | None
    _needs_origins: cython.bint
    _segment: Aligned
    _whole: Numbers
    _ids: Ids
    _resumed: ResumedIds
    _columns: Columns
    _words: Words

    def __init__(
        self,
        cache: WordCache,
        *,
        raw: Finder,
        normalizer_steps: list[NormalizerStep],
        normalized: Finder,
        pre_tokenizer_steps: list[PreTokenizerStep],
        spelling: PreTokenizerStep | None,
        cut: PreTokenizerStep | None,
        verbatim_id: int | None,
    ) -> None:
        self._cache, self._raw, self._normalizer_steps = cache, raw, normalizer_steps
        self._normalized, self._pre_tokenizer_steps, self._spelling = (
            normalized,
            pre_tokenizer_steps,
            spelling,
        )
        step: PreTokenizerStep
        for step in pre_tokenizer_steps:
            self._needs_origins |= step.needs_origins
        self._segment, self._whole = Aligned(), Numbers()
        self._ids, self._resumed = Ids(cache, cut), ResumedIds(cache, cut)
        self._columns, self._words = Columns(cache, cut, verbatim_id), Words(cache, None)

    def size(self) -> int:
        return self._cache.size()

    def encode(self, text: bytes, guard: Guard | None = None) -> bytes:
        with _lock:
            try:
                self._columns.start(bytes_of(text))
                self._collect(text, self._columns, guard)
                return self._columns.run()
            finally:
                release_scratch()

    def ids(
        self, text: bytes, before: bytes = b"", after: bytes = b"", guard: Guard | None = None
    ) -> Packed:
        with _lock:
            try:
                self._ids.ids.size = 0
                self._ids.add_packed(before)
                self._collect(text, self._ids, guard)
                self._ids.add_packed(after)
                return _to_array(self._ids.ids)
            finally:
                release_scratch()

    def count(self, text: bytes) -> int:
        with _lock:
            try:
                self._ids.ids.size = 0
                self._collect(text, self._ids, None)
                return self._ids.ids.size
            finally:
                release_scratch()

    def resume(
        self, text: bytes, at_token: isize, score: f64, guard: Guard | None = None
    ) -> tuple[Packed, float]:
        with _lock:
            try:
                self._resumed.ids.size = 0
                self._resumed.at_token, self._resumed.score = at_token, score
                self._collect(text, self._resumed, guard)
                return _to_array(self._resumed.ids), self._cache.model.tally
            finally:
                release_scratch()

    def words(self, text: bytes) -> list[bytes]:
        with _lock:
            try:
                self._collect(text, self._words, None)
                return self._words.words
            finally:
                self._words.words = []
                release_scratch()

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _collect(self, original: bytes, collector: Collector, guard: Guard | None) -> cython.int:
        tracked: cython.bint = self._needs_origins or collector is self._columns
        if guard is not None and guard.looks_inside:
            tracked = True
        self._cache.prepare()
        self._cache.model.tally = 0.0
        self._raw.split(bytes_of(original), len(original), guard, cython.NULL)
        for index in range(self._raw.pieces.size // 3):
            piece = cython.cast(p_Token, self._raw.pieces.data)[index]
            text = self._segment
            is_token: cython.bint = cython.cast(i32, piece.id) >= 0
            # Tokens that strip whitespace can overlap, so copying each could take quadratic time.
            if not is_token or collector is self._columns or collector is self._words:
                text.load(bytes_of(original), piece.start, piece.stop, tracked)
            if is_token:
                collector.add_token(text, 0, piece.stop - piece.start, piece.id)
                continue
            step: NormalizerStep
            for step in self._normalizer_steps:
                text = step.apply(text)
            self._collect_normalized(text, collector, guard)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _collect_normalized(
        self, normalized: Aligned, collector: Collector, guard: Guard | None
    ) -> cython.int:
        origins: p_u32 = normalized.origins if normalized.tracked else cython.NULL
        self._normalized.split(normalized.data, normalized.size, guard, origins)
        for index in range(self._normalized.pieces.size // 3):
            piece = cython.cast(p_Token, self._normalized.pieces.data)[index]
            if cython.cast(i32, piece.id) >= 0:
                collector.add_token(normalized, piece.start, piece.stop, piece.id)
                continue
            text, words = normalized, self._whole
            words.size = 0
            words.add_pair(piece.start, piece.stop)
            step: PreTokenizerStep
            for step in self._pre_tokenizer_steps:
                text, words = step.apply(text, words), step.pieces
            if self._spelling is not None and collector is self._words:
                text, words = self._spelling.apply(text, words), self._spelling.pieces
            collector.add_words(text, words)
        return 0


@cython.cfunc
def _to_array(numbers: Numbers) -> Packed:
    return array("I", to_bytes(numbers.room(0), 4 * numbers.size))
