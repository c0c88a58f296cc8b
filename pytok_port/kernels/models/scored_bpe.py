"""SentencePiece's BPE, as `components.models.scored_bpe` defines it.

The word's symbols are a linked list, and a heap has each pair whose joined text is a token. Both
are in the scratch memory:

    a `Piece` for each byte, and one more │ heap of `rank << 32 | the left symbol's first byte`

Invariant: every pair that can merge has a current entry on the heap. Stale entries are skipped.
"""

import cython
from cython import NULL
from cython.cimports.pytok_port.kernels.layouts import Piece, p_NewWord, p_Piece
from cython.cimports.pytok_port.kernels.native import (
    heap_pop,
    heap_push,
    i32,
    i32x256,
    isize,
    p_i32,
    p_u8,
    p_u64,
    u32,
    u64,
    width_of,
)

from pytok_port.kernels.base.buffers import Bytes
from pytok_port.kernels.base.vocabulary import Vocabulary
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.models.model import Model, has_all_bytes, read_byte_ids


@cython.final
@cython.cclass
class ScoredBPE(Model):
    """A symbol is known by its first byte, which is the index of its `Piece`.

    A heap entry is a rank and then a symbol. It counts only while the piece that the symbol makes
    with the next one has that rank.
    """

    # For each id: its rank as an i32, negative if the token never matches, and a byte that is set
    # if the model's file marks the token as unused.
    _ranks: Bytes
    _unused: Bytes
    _byte_ids: i32x256

    def __init__(
        self,
        vocabulary: Vocabulary,
        unknown: int | None,
        missing_unknown: str,
        *,
        ranks: bytes,
        unused: bytes,
        byte_ids: list[int | None],
    ) -> None:
        super().__init__(vocabulary, unknown, missing_unknown)
        self._ranks, self._unused = Bytes(ranks), Bytes(unused)
        read_byte_ids(self._byte_ids, byte_ids)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def tokenize(self, word: p_NewWord, work: Workspace) -> cython.int:
        text, size = word[0].text, cython.cast(isize, word[0].size)
        pieces = self._merged(word, work)
        start: isize = 0
        is_after_unknown: cython.bint = False
        while start < size:
            stop: isize = pieces[start].usable_stop
            token_id = self._matching_id(text + start, stop - start)
            if token_id < 0 and has_all_bytes(self._byte_ids, text + start, stop - start):
                for position in range(start, stop):
                    work.tokens.add(self._byte_ids[text[position]], position, position + 1)
            elif token_id < 0 and is_after_unknown:
                work.tokens.items()[work.tokens.size - 1].stop = stop
            else:
                work.tokens.add(self.require_unknown() if token_id < 0 else token_id, start, stop)
            last_id = work.tokens.items()[work.tokens.size - 1].id
            is_after_unknown = cython.cast(i32, last_id) == self.unknown
            start = stop
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(NULL)
    def _merged(self, word: p_NewWord, work: Workspace) -> p_Piece:
        """Make all of a word's merges, and give its pieces.

        Each merge takes one entry and adds at most two, so the heap stays under 2 * size.
        """
        size = cython.cast(isize, word[0].size)
        memory = work.scratch.reserve((size + 1) * (cython.sizeof(Piece) + 2 * cython.sizeof(u64)))
        pieces = cython.cast(p_Piece, memory)
        heap = cython.cast(p_u64, pieces + size + 1)
        waiting: isize = 0
        start: isize = 0
        while start < size:
            stop: isize = start + width_of(word[0].text[start])
            pieces[start].stop = pieces[start].usable_stop = stop
            pieces[stop].before, pieces[start].joined = start, -1
            if start:
                waiting = self._offer(word, pieces, pieces[start].before, heap, waiting)
            start = stop
        while waiting:
            work.spend(1)
            entry = heap_pop(heap, waiting)
            waiting -= 1
            left = cython.cast(u32, entry)
            token_id = pieces[left].joined
            if token_id < 0 or self._entry(token_id, left) != entry:
                continue
            right = pieces[left].stop
            stop = pieces[right].stop
            pieces[left].stop, pieces[stop].before, pieces[right].joined = stop, left, -1
            if not self._unused.data[token_id]:
                pieces[left].usable_stop = stop
            waiting = self._offer(word, pieces, left, heap, waiting)
            if left:
                waiting = self._offer(word, pieces, pieces[left].before, heap, waiting)
        return pieces

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _offer(
        self, word: p_NewWord, pieces: p_Piece, left: u32, heap: p_u64, waiting: isize
    ) -> isize:
        """Put a symbol's merge with the next on the heap, if it has one. Give the heap's size."""
        right = pieces[left].stop
        token_id: i32 = -1
        if right < word[0].size:
            token_id = self._matching_id(word[0].text + left, pieces[right].stop - left)
        pieces[left].joined = token_id
        if token_id < 0:
            return waiting
        heap_push(heap, waiting, self._entry(token_id, left))
        return waiting + 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _entry(self, token_id: i32, left: u32) -> u64:
        rank: u64 = cython.cast(p_i32, self._ranks.data)[token_id]
        return rank << 32 | left

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _matching_id(self, text: p_u8, size: isize) -> i32:
        token_id = self.vocabulary.find(text, size)
        if token_id < 0 or cython.cast(p_i32, self._ranks.data)[token_id] < 0:
            return -1
        return token_id
