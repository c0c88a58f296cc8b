"""SentencePiece's BPE, as `components.models.scored_bpe` defines it."""

import cython
from cython.cimports.pytok_port.kernels.buffers import Buffer
from cython.cimports.pytok_port.kernels.model import Model
from cython.cimports.pytok_port.kernels.native import (
    bytes_of,
    heap_pop,
    heap_push,
    i32,
    isize,
    p_i32,
    p_u8,
    p_u32,
    p_u64,
    u32,
    u64,
    width_of,
)
from cython.cimports.pytok_port.kernels.vocabulary import Vocabulary


@cython.final
@cython.cclass
class ScoredBPE(Model):
    """A symbol is known by its first byte, which is its index in the arrays below.

    A heap entry is a rank and then a symbol. It counts only while the piece that the symbol makes
    with the next one has that rank.
    """

    _ranks: bytes
    _unused: bytes
    _byte_ids: bytes
    _work: Buffer
    _heap: p_u64
    _heap_size: isize
    _stops: p_u32
    _before: p_u32
    # The end of the last symbol that started here and isn't unused.
    _usable: p_u32
    # The piece that the symbol makes with the next one, or -1.
    _joined: p_i32

    def __init__(
        self,
        vocabulary: Vocabulary,
        unknown: int | None,
        missing_unknown: str,
        *,
        ranks: bytes,
        unused: bytes,
        byte_ids: bytes,
    ) -> None:
        super().__init__(vocabulary, unknown, missing_unknown)
        self._ranks, self._unused, self._byte_ids = ranks, unused, byte_ids
        self._work = Buffer()

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def tokenize(self, word: p_u8, size: isize) -> isize:
        self._split(word, size)
        self._merge(word, size)
        tokens, byte_ids = self.room(size), cython.cast(p_i32, bytes_of(self._byte_ids))
        count: isize = 0
        start: isize = 0
        while start < size:
            stop: isize = self._usable[start]
            token_id = self._matching_id(word + start, stop - start)
            if token_id < 0 and self._has_bytes(word + start, stop - start):
                for position in range(start, stop):
                    tokens[count].id = byte_ids[word[position]]
                    tokens[count].start, tokens[count].stop = position, position + 1
                    count += 1
            elif token_id < 0 and count and cython.cast(i32, tokens[count - 1].id) == self.unknown:
                tokens[count - 1].stop = stop
            else:
                tokens[count].id = self.require_unknown() if token_id < 0 else token_id
                tokens[count].start, tokens[count].stop = start, stop
                count += 1
            start = stop
        return count

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _split(self, word: p_u8, size: isize) -> cython.int:
        """Each merge takes one entry and adds at most two, so the heap stays under 2 * size."""
        slots = size + 1
        self._heap, self._heap_size = cython.cast(p_u64, self._work.reserve(32 * slots)), 0
        self._stops = cython.cast(p_u32, self._heap + 2 * slots)
        self._before, self._usable = self._stops + slots, self._stops + 2 * slots
        self._joined = cython.cast(p_i32, self._stops + 3 * slots)
        start: isize = 0
        while start < size:
            stop: isize = start + width_of(word[start])
            self._stops[start] = self._usable[start] = stop
            self._before[stop], self._joined[start] = start, -1
            if start:
                self._offer(word, size, self._before[start])
            start = stop
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _merge(self, word: p_u8, size: isize) -> cython.void:
        while self._heap_size:
            entry = heap_pop(self._heap, self._heap_size)
            self._heap_size -= 1
            left = cython.cast(u32, entry)
            token_id = self._joined[left]
            if token_id < 0 or self._entry(token_id, left) != entry:
                continue
            right = self._stops[left]
            stop = self._stops[right]
            self._stops[left], self._before[stop], self._joined[right] = stop, left, -1
            if not bytes_of(self._unused)[token_id]:
                self._usable[left] = stop
            self._offer(word, size, left)
            if left:
                self._offer(word, size, self._before[left])

    @cython.cfunc
    @cython.exceptval(check=False)
    def _offer(self, word: p_u8, size: isize, left: u32) -> cython.void:
        right: isize = self._stops[left]
        token_id: i32 = -1
        if right < size:
            token_id = self._matching_id(word + left, self._stops[right] - left)
        self._joined[left] = token_id
        if token_id >= 0:
            heap_push(self._heap, self._heap_size, self._entry(token_id, left))
            self._heap_size += 1

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _entry(self, token_id: i32, left: u32) -> u64:
        rank: u64 = cython.cast(p_i32, bytes_of(self._ranks))[token_id]
        return rank << 32 | left

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _matching_id(self, text: p_u8, size: isize) -> i32:
        token_id = self.vocabulary.find(text, size)
        if token_id < 0 or cython.cast(p_i32, bytes_of(self._ranks))[token_id] < 0:
            return -1
        return token_id

    @cython.cfunc
    @cython.exceptval(check=False)
    def _has_bytes(self, text: p_u8, size: isize) -> cython.bint:
        signs: i32 = 0
        for index in range(size):
            signs |= cython.cast(p_i32, bytes_of(self._byte_ids))[text[index]]
        return signs >= 0
