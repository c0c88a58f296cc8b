"""Collecting all that an encoding tells of each token: id, offsets, word and text.

Cache entries first become `Row`s, whose spans are in the normalized text. Each row then goes into
the columns of a run, with its span taken through the origins to the caller's text. Invariant: the
columns have the same length, and `ends` has where each token's text ends in `texts`.
"""

import cython
from cython import NULL
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.layouts import (
    INLINE_TOKENS,
    LONGEST_NAME,
    Name,
    Row,
    RunView,
    Span,
    p_CacheEntry,
    p_Row,
    p_Span,
)
from cython.cimports.pytok_port.kernels.native import (
    EMPTY_SPAN,
    isize,
    p_u8,
    p_u32,
    prefetch,
    u32,
    width_of,
)

from pytok_port.kernels.base.aligned import Aligned, refuse_size
from pytok_port.kernels.base.buffers import Buffer, Bytes, Numbers, Spans
from pytok_port.kernels.base.vocabulary import Vocabulary
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.cache.word_cache import WordCache
from pytok_port.kernels.cache.word_slots import SPILLED, TOKENS_PLACE, count_of
from pytok_port.kernels.engine.batching import TAKEN_AT_ONCE, BatchingCollector
from pytok_port.kernels.stages.added_tokens import NO_TOKEN


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_row(row: p_Row, token_id: u32, start: u32, stop: u32, word: u32) -> cython.void:
    row[0].id, row[0].start, row[0].stop, row[0].word = token_id, start, stop, word


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _original_span(first: u32, last: u32, original: p_u8) -> Span:
    """The bytes of the caller's text between the characters of two origins."""
    span = cython.declare(Span)
    span.start = first & ~EMPTY_SPAN
    span.stop = last & ~EMPTY_SPAN if last & EMPTY_SPAN else last + width_of(original[last])
    return span


@cython.final
@cython.cclass
class Columns(BatchingCollector):
    """The token `verbatim_id` has the text that it covers, and not that of its vocabulary entry."""

    ids: Numbers
    offsets: Spans
    word_ids: Numbers
    ends: Numbers
    texts: Bytes
    # These are the tokens of some cache entries, with their places in the normalized text.
    rows: Buffer
    _vocabulary: Vocabulary
    _verbatim_id: u32
    _original: p_u8
    # The next piece is in this word, which has this number.
    _word: p_Span
    _word_id: u32

    def __init__(self, cache: WordCache, verbatim_id: int | None) -> None:
        super().__init__(cache)
        self._vocabulary = cache.model.vocabulary
        self.reads_tokens = self.needs_origins = True
        self._verbatim_id = NO_TOKEN if verbatim_id is None else verbatim_id
        self.ids, self.offsets, self.word_ids, self.ends = Numbers(), Spans(), Numbers(), Numbers()
        self.texts, self.rows = Bytes(), Buffer()
        self.buffers += [self.ids, self.offsets, self.word_ids, self.ends, self.texts, self.rows]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def start(self, original: p_u8) -> cython.void:
        BatchingCollector.start(self, original)
        self._original, self._word_id, self.texts.size = original, 0, 0
        self.ids.size = self.offsets.size = self.word_ids.size = self.ends.size = 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def finish(self, work: Workspace) -> cython.int:
        # Even a text without tokens needs columns that point somewhere.
        self._extend(0)
        return BatchingCollector.finish(self, work)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def view(self) -> RunView:
        run = cython.declare(RunView)
        run.count, run.ids, run.offsets = self.ids.size, self.ids.items(), self.offsets.items()
        run.words, run.ends, run.texts = self.word_ids.items(), self.ends.items(), self.texts.data
        return run

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _extend(self, count: isize) -> isize:
        """Add tokens that are yet to be filled, and give the index of the first."""
        first = self.ids.size
        self.ids.end(count)
        self.offsets.end(count)
        self.word_ids.end(count)
        self.ends.end(count)
        self.texts.end(count * LONGEST_NAME)
        self.ids.size = self.offsets.size = self.word_ids.size = self.ends.size = first + count
        return first

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take_token(self, text: Aligned, start: isize, stop: isize, token_id: u32) -> cython.int:
        index = self._extend(1)
        self._add_text(text.data + start, stop - start, 0)
        run = self.view()
        run.ids[index], run.words[index] = token_id, self._word_id
        run.offsets[index] = _original_span(
            text.origins[start], text.origins[stop - 1], self._original
        )
        run.ends[index] = self.texts.size
        self._word_id += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def take_words(self, words: p_Span) -> cython.void:
        self._word = words

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take_entries(
        self, text: Aligned, pieces: p_Span, entries: p_CacheEntry, count: isize, work: Workspace
    ) -> cython.int:
        row = cython.cast(p_Row, self.rows.reserve(INLINE_TOKENS * count * cython.sizeof(Row)))
        word, next_id = self._word, self._word_id
        for index in range(count):
            cached, start, word_id = entries + index, pieces[index].start, next_id
            ends_word: cython.bint = pieces[index].stop == word[0].stop
            word, next_id = word + ends_word, next_id + ends_word
            size = cached[0].count
            if size > INLINE_TOKENS:
                row = self._put_many(row, cached, pieces[index], word_id, work)
                continue
            # All three are written, as a loop over the real ones would mispredict its end.
            ids: p_u32 = cached[0].ids
            first: u32 = start + cached[0].stops[0]
            second: u32 = start + cached[0].stops[1]
            third: u32 = start + cached[0].stops[2]
            second_start = start if second == first else first
            _put_row(row, ids[0], start, first, word_id)
            _put_row(row + 1, ids[1], second_start, second, word_id)
            _put_row(row + 2, ids[2], second_start if third == second else second, third, word_id)
            row += size
        self._word, self._word_id = word, next_id
        return self._add_rows(text, row - cython.cast(p_Row, self.rows.data))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(NULL)
    def _put_many(
        self, row: p_Row, cached: p_CacheEntry, piece: Span, word: u32, work: Workspace
    ) -> p_Row:
        """Write the rows of an entry that is not inline. Leave room for the other entries."""
        count, done = count_of(cached), row - cython.cast(p_Row, self.rows.data)
        room = done + count + INLINE_TOKENS * TAKEN_AT_ONCE
        row = cython.cast(p_Row, self.rows.reserve(room * cython.sizeof(Row))) + done
        start: u32 = 0
        stop: u32 = 0
        if cached[0].count == SPILLED:
            ids, stops = self.cache.ids_of(cached), self.cache.stops_of(cached)
            for index in range(count):
                start = start if stops[index] == stop else stop
                stop = stops[index]
                _put_row(row + index, ids[index], piece.start + start, piece.start + stop, word)
            return row + count
        tokens = work.tokens.items() + cached[0].ids[TOKENS_PLACE]
        for index in range(count):
            # Byte fallback with a subword prefix gives more bytes than the word has.
            start = min(piece.start + tokens[index].start, piece.stop - 1)
            stop = min(piece.start + tokens[index].stop, piece.stop)
            _put_row(row + index, tokens[index].id, start, stop, word)
        return row + count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_rows(self, text: Aligned, count: isize) -> cython.int:
        first = self._extend(count)
        rows, origins, original = cython.cast(p_Row, self.rows.data), text.origins, self._original
        names, named_count = self._vocabulary.names, self._vocabulary.named_count
        run, size, verbatim_id = self.view(), self.texts.size, self._verbatim_id
        for index in range(count):
            prefetch(names + min(rows[index].id, named_count))
        for index in range(count):
            row, place = rows[index], first + index
            is_named: cython.bint = row.id < named_count and names[row.id].size <= LONGEST_NAME
            if is_named and row.id != verbatim_id:
                memcpy(run.texts + size, names + row.id, cython.sizeof(Name))
                size += names[row.id].size
            else:
                self.texts.size = size
                self._add_long_text(text, row, (count - index) * LONGEST_NAME)
                run.texts, size = self.texts.data, self.texts.size
            run.ids[place], run.words[place], run.ends[place] = row.id, row.word, size
            run.offsets[place] = _original_span(origins[row.start], origins[row.stop - 1], original)
        self.texts.size = size
        return self._add_text(run.texts, 0, 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_long_text(self, text: Aligned, row: Row, room: isize) -> cython.int:
        if row.id == self._verbatim_id:
            return self._add_text(text.data + row.start, row.stop - row.start, room)
        entry = self._vocabulary.entry_of(row.id)
        if entry < 0:
            return 0
        return self._add_text(
            self._vocabulary.text_of(entry), self._vocabulary.size_of(entry), room
        )

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _add_text(self, data: p_u8, size: isize, room: isize) -> cython.int:
        """Add a token's text if the texts stay within their limit, and leave `room` behind it."""
        if self.texts.size + size >= EMPTY_SPAN:
            refuse_size(b"the tokens' texts would be")
        self.texts.end(size + room)
        return self.texts.add(data, size)
