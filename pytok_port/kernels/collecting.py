"""What the encoder does with the words and added tokens that it finds."""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.buffers import Buffer, Numbers
from cython.cimports.pytok_port.kernels.native import (
    EMPTY_SPAN,
    bytes_of,
    isize,
    new_bytes,
    p_u8,
    p_u32,
    to_bytes,
    u32,
    width_of,
)
from cython.cimports.pytok_port.kernels.splitting import Stage
from cython.cimports.pytok_port.kernels.text import Text
from cython.cimports.pytok_port.kernels.word_cache import WordCache

from pytok_port.errors import LimitError


@cython.cclass
class Collector:
    def __init__(self, cache: WordCache, cut: Stage | None) -> None:
        self.cache, self._cut = cache, cut

    @cython.cfunc
    def cut(self, text: Text, words: Numbers) -> Numbers:
        """The words, in pieces that give the same tokens and are more likely to come again."""
        if self._cut is None:
            return words
        self._cut.apply(text, words)
        return self._cut.pieces

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_token(self, text: Text, start: isize, stop: isize, number: u32) -> cython.int:
        raise NotImplementedError

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_words(self, text: Text, words: Numbers) -> cython.int:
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
    def add_token(self, text: Text, start: isize, stop: isize, number: u32) -> cython.int:
        self.ids.room(1)[self.ids.size] = number
        self.ids.size += 1
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_words(self, text: Text, words: Numbers) -> cython.int:
        return self.cache.add_ids(text.data, self.cut(text, words), self.ids)


@cython.cclass
class ResumedIds(Ids):
    """Sets the model's tally to `score` when `at_token` tokens are done."""

    def __cinit__(self) -> None:
        self.at_token, self.score = 0, 0.0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_token(self, text: Text, start: isize, stop: isize, number: u32) -> cython.int:
        if self.ids.size == self.at_token:
            self.cache.model.tally = self.score
        return Ids.add_token(self, text, start, stop, number)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_words(self, text: Text, words: Numbers) -> cython.int:
        pieces, model = self.cut(text, words), self.cache.model
        bounds = pieces.room(0)
        for index in range(0, pieces.size, 2):
            if self.ids.size == self.at_token:
                model.tally = self.score
            count = self.cache.tokenize(text.data + bounds[index], bounds[index + 1] - bounds[index])
            for token in range(count):
                Ids.add_token(self, text, 0, 0, model.tokens[token].id)
        return 0


@cython.cclass
class Words(Collector):
    def __cinit__(self) -> None:
        self.words: list[bytes] = []

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_token(self, text: Text, start: isize, stop: isize, number: u32) -> cython.int:
        self.words.append(to_bytes(text.data + start, stop - start))
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_words(self, text: Text, words: Numbers) -> cython.int:
        bounds = words.room(0)
        for index in range(0, words.size, 2):
            self.add_token(text, bounds[index], bounds[index + 1], 0)
        return 0


@cython.cclass
class Columns(Collector):
    """Builds a `run.Run` from rows of id, start, stop, word and the end of the token's text."""

    def __init__(self, cache: WordCache, cut: Stage | None, verbatim_id: int | None) -> None:
        super().__init__(cache, cut)
        self._verbatim = -1 if verbatim_id is None else verbatim_id
        self._rows, self._texts = Numbers(), Buffer()

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def start(self, original: p_u8) -> cython.int:
        self._original, self._word = original, 0
        self._rows.size = self._texts_size = 0
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_token(self, text: Text, start: isize, stop: isize, number: u32) -> cython.int:
        self._add(text, start, stop, number, True)
        self._word += 1
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_words(self, text: Text, words: Numbers) -> cython.int:
        pieces, model = self.cut(text, words), self.cache.model
        bounds, word = pieces.room(0), words.room(0)
        for index in range(0, pieces.size, 2):
            if index % 128 == 0:
                self.cache.fetch(text.data, bounds + index, min(64, (pieces.size - index) // 2))
            base: isize = bounds[index]
            size: isize = bounds[index + 1] - base
            for number in range(self.cache.tokenize(text.data + base, size)):
                token = model.tokens[number]
                # Byte fallback with a subword prefix gives more bytes than the word has.
                start, stop = base + min(token.start, size - 1), base + min(token.stop, size)
                self._add(text, start, stop, token.id, token.id == cython.cast(u32, self._verbatim))
            if bounds[index + 1] == word[1]:
                word += 2
                self._word += 1
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _add(
        self, text: Text, start: isize, stop: isize, number: u32, verbatim: cython.bint
    ) -> cython.int:
        name, size = text.data + start, stop - start
        if not verbatim:
            vocabulary = self.cache.model.vocabulary
            entry = vocabulary.entry_of(number)
            name = vocabulary.text + vocabulary.starts[max(entry, 0)]
            size = vocabulary.starts[entry + 1] - vocabulary.starts[entry] - 1 if entry >= 0 else 0
        if self._texts_size + size > self._texts.capacity:
            if self._texts_size + size >= EMPTY_SPAN:
                raise LimitError("the tokens' texts would be larger than 2 GiB")
            self._texts.reserve(self._texts_size + size)
        memcpy(self._texts.data + self._texts_size, name, size)
        self._texts_size += size

        row, last = self._rows.room(5) + self._rows.size, text.origins[stop - 1]
        row[0], row[1] = number, text.origins[start] & ~EMPTY_SPAN
        row[2] = last & ~EMPTY_SPAN if last & EMPTY_SPAN else last + width_of(self._original[last])
        row[3], row[4] = self._word, self._texts_size
        self._rows.size += 5
        return 0

    @cython.cfunc
    def run(self) -> bytes:
        rows, count = self._rows.room(0), self._rows.size // 5
        run = new_bytes(4 + 20 * count + self._texts_size)
        cython.cast(p_u32, bytes_of(run))[0] = count
        ids = cython.cast(p_u32, bytes_of(run)) + 1
        offsets, words, ends = ids + count, ids + 3 * count, ids + 4 * count
        for index in range(count):
            row = rows + 5 * index
            ids[index], words[index], ends[index] = row[0], row[3], row[4]
            offsets[2 * index], offsets[2 * index + 1] = row[1], row[2]
        memcpy(ends + count, self._texts.reserve(0), self._texts_size)
        return run
