"""What the encoder does with the words and added tokens that it finds."""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.aligned import Aligned
from cython.cimports.pytok_port.kernels.buffers import Buffer, Numbers
from cython.cimports.pytok_port.kernels.native import (
    BATCH,
    EMPTY_SPAN,
    PADDING,
    bytes_of,
    copy_padded,
    isize,
    new_bytes,
    p_u8,
    p_u32,
    to_bytes,
    u32,
    u32x256,
    width_of,
)
from cython.cimports.pytok_port.kernels.pre_tokenizers import PreTokenizerStep
from cython.cimports.pytok_port.kernels.word_cache import WordCache

from pytok_port.errors import LimitError


@cython.cclass
class Collector:
    def __init__(self, cache: WordCache, cut: PreTokenizerStep | None) -> None:
        self.cache, self._cut = cache, cut

    @cython.cfunc
    def cut(self, text: Aligned, words: Numbers) -> Numbers:
        """The words, in pieces that give the same tokens and are more likely to come again."""
        if self._cut is None:
            return words
        self._cut.apply(text, words)
        return self._cut.pieces

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_token(self, text: Aligned, start: isize, stop: isize, token_id: u32) -> cython.int:
        raise NotImplementedError

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_words(self, text: Aligned, words: Numbers) -> cython.int:
        raise NotImplementedError


@cython.cclass
class Ids(Collector):
    def __cinit__(self) -> None:
        self.ids = Numbers()

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_packed(self, ids: bytes) -> cython.int:
        count = len(ids) // 4
        memcpy(self.ids.room(count) + self.ids.size, bytes_of(ids), 4 * count)
        self.ids.size += count
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_token(self, text: Aligned, start: isize, stop: isize, token_id: u32) -> cython.int:
        self.ids.room(1)[self.ids.size] = token_id
        self.ids.size += 1
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_words(self, text: Aligned, words: Numbers) -> cython.int:
        return self.cache.add_ids(text.data, self.cut(text, words), self.ids)


@cython.cclass
class ResumedIds(Ids):
    """Sets the model's tally to `score` when `at_token` tokens are done."""

    def __cinit__(self) -> None:
        self.at_token, self.score = 0, 0.0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_token(self, text: Aligned, start: isize, stop: isize, token_id: u32) -> cython.int:
        if self.ids.size == self.at_token:
            self.cache.model.tally = self.score
        return Ids.add_token(self, text, start, stop, token_id)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_words(self, text: Aligned, words: Numbers) -> cython.int:
        pieces, model = self.cut(text, words), self.cache.model
        bounds = pieces.room(0)
        for index in range(0, pieces.size, 2):
            if self.ids.size == self.at_token:
                model.tally = self.score
            count = self.cache.tokenize(
                text.data + bounds[index], bounds[index + 1] - bounds[index]
            )
            for token in range(count):
                Ids.add_token(self, text, 0, 0, model.tokens[token].id)
        return 0


@cython.cclass
class Words(Collector):
    def __cinit__(self) -> None:
        self.words: list[bytes] = []

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_token(self, text: Aligned, start: isize, stop: isize, token_id: u32) -> cython.int:
        self.words.append(to_bytes(text.data + start, stop - start))
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_words(self, text: Aligned, words: Numbers) -> cython.int:
        bounds = words.room(0)
        for index in range(0, words.size, 2):
            self.add_token(text, bounds[index], bounds[index + 1], 0)
        return 0


@cython.cclass
class Columns(Collector):
    """Builds a `text.packed_tokens.Run` from rows of id, start, stop, word and a size.

    The size is 0, or that of the token's own text in `_texts` if it has no vocabulary entry's.
    """

    def __init__(
        self, cache: WordCache, cut: PreTokenizerStep | None, verbatim_id: int | None
    ) -> None:
        super().__init__(cache, cut)
        self._verbatim = 2**32 - 1 if verbatim_id is None else verbatim_id
        self._rows, self._texts, self._spans = Numbers(), Buffer(), Numbers()

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def start(self, original: p_u8) -> cython.int:
        self._original, self._word = original, 0
        self._rows.size = self._texts_size = 0
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_token(self, text: Aligned, start: isize, stop: isize, token_id: u32) -> cython.int:
        row = self._rows.room(5) + self._rows.size
        _fill(
            row, token_id, text.origins[start], text.origins[stop - 1], self._word, self._original
        )
        row[4] = self._keep(text.data + start, stop - start)
        self._rows.size += 5
        self._word += 1
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_words(self, text: Aligned, words: Numbers) -> cython.int:
        pieces, word = self.cut(text, words), words.room(0)
        word_numbers = cython.declare(u32x256)
        for first in range(0, pieces.size // 2, BATCH):
            bounds, batch = pieces.room(0) + 2 * first, min(BATCH, pieces.size // 2 - first)
            for index in range(batch):
                word_numbers[index] = self._word
                ends_word: cython.bint = bounds[2 * index + 1] == word[1]
                word += 2 * ends_word
                self._word += ends_word
            self._spans.size = 0
            self.cache.add_spans(text.data, bounds, batch, self._spans)
            self._add_rows(text, bounds, word_numbers)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _add_rows(self, text: Aligned, bounds: p_u32, word_numbers: p_u32) -> cython.int:
        span, count = self._spans.room(0), self._spans.size // 4
        row = self._rows.room(5 * count) + self._rows.size
        self._rows.size += 5 * count
        origins, original, verbatim = text.origins, self._original, self._verbatim
        for _ in range(count):
            # Byte fallback with a subword prefix gives more bytes than the word has.
            limit = bounds[2 * span[3] + 1]
            start: u32 = min(span[1], limit - 1)
            stop: u32 = min(span[2], limit)
            _fill(row, span[0], origins[start], origins[stop - 1], word_numbers[span[3]], original)
            row[4] = self._keep(text.data + start, stop - start) if span[0] == verbatim else 0
            row, span = row + 5, span + 4
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _keep(self, data: p_u8, size: isize) -> isize:
        memcpy(self._texts.reserve(self._texts_size + size) + self._texts_size, data, size)
        self._texts_size += size
        return size

    @cython.cfunc
    def run(self) -> bytes:
        """Tokens' texts are looked up only here, in loops whose cache misses can overlap."""
        rows, count, vocabulary = (
            self._rows.room(0),
            self._rows.size // 5,
            self.cache.model.vocabulary,
        )
        spans = self._spans.room(2 * count)
        total: isize = self._texts_size
        for index in range(count):
            entry = -1 if rows[5 * index + 4] else vocabulary.entry_of(rows[5 * index])
            spans[2 * index] = vocabulary.starts[max(entry, 0)]
            spans[2 * index + 1] = vocabulary.starts[entry + 1] - spans[2 * index] - (entry >= 0)
            total += spans[2 * index + 1]
        if total >= EMPTY_SPAN:
            raise LimitError("the tokens' texts would be larger than 2 GiB")
        packed = new_bytes(4 + 20 * count + total)
        ids = cython.cast(p_u32, bytes_of(packed)) + 1
        # `copy_padded` may write past what it copies, which the last texts have no room for.
        padded_until: isize = total - PADDING
        offsets, words, ends = ids + count, ids + 3 * count, ids + 4 * count
        texts, kept = cython.cast(p_u8, ends + count), self._texts.data
        (ids - 1)[0], total = count, 0
        for index in range(count):
            row = rows + 5 * index
            size: isize = row[4] + spans[2 * index + 1]
            source = kept if row[4] else vocabulary.text + spans[2 * index]
            if total < padded_until:
                copy_padded(texts + total, source, size)
            elif size:
                memcpy(texts + total, source, size)
            kept, total = kept + row[4], total + size
            ids[index], words[index], ends[index] = row[0], row[3], total
            offsets[2 * index], offsets[2 * index + 1] = row[1], row[2]
        return packed


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _fill(
    row: p_u32, token_id: u32, first: u32, last: u32, word: u32, original: p_u8
) -> cython.void:
    row[0], row[1], row[3] = token_id, first & ~EMPTY_SPAN, word
    row[2] = last & ~EMPTY_SPAN if last & EMPTY_SPAN else last + width_of(original[last])
