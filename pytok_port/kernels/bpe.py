"""BPE's first symbols for a word, as `components.models.bpe` defines them."""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.buffers import Buffer
from cython.cimports.pytok_port.kernels.merging import Merger
from cython.cimports.pytok_port.kernels.model import Model
from cython.cimports.pytok_port.kernels.native import (
    bytes_of,
    code_at,
    i32,
    isize,
    p_i32,
    p_u8,
    p_u32,
    spell_byte,
    u32,
    width_of,
)
from cython.cimports.pytok_port.kernels.vocabulary import Vocabulary

_TABLED_CODES = cython.declare(u32, 0x10000)


@cython.final
@cython.cclass
class BPE(Model):
    _merger: Merger
    _prefix: bytes
    _suffix: bytes
    _affixed: cython.bint
    _byte_ids: bytes
    _alphabet_ids: bytes
    _drops_unknown: cython.bint
    _fuse_unk: cython.bint
    _whole_words: cython.bint
    # Each character's id plus two, or 0 until it has been looked up.
    _char_ids: Buffer
    _name: Buffer
    _spelled: Buffer
    _sources: Buffer
    _count: isize

    def __init__(
        self,
        vocabulary: Vocabulary,
        unknown: int | None,
        missing_unknown: str,
        *,
        merger: Merger,
        prefix: bytes,
        suffix: bytes,
        byte_ids: bytes,
        alphabet_ids: bytes,
        drops_unknown: bool,
        fuse_unk: bool,
        whole_words: bool,
    ) -> None:
        super().__init__(vocabulary, unknown, missing_unknown)
        self._merger, self.repeatable = merger, not merger.dropout
        self._prefix, self._suffix, self._affixed = prefix, suffix, bool(prefix or suffix)
        self._byte_ids, self._alphabet_ids = byte_ids, alphabet_ids
        self._drops_unknown, self._fuse_unk = drops_unknown, fuse_unk
        self._whole_words = whole_words
        self._char_ids = Buffer(scratch=False)
        self._char_ids.zeroed(4 * _TABLED_CODES)
        self._name, self._spelled, self._sources = Buffer(), Buffer(), Buffer()

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def tokenize(self, word: p_u8, size: isize) -> isize:
        token_id = self.vocabulary.find(word, size) if self._whole_words else -1
        if token_id >= 0:
            return self.whole(token_id, size)
        self._symbols(word, size)
        return self._merger.merge(self.tokens, self._count)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def tokenize_spelled(self, word: p_u8, size: isize) -> isize:
        tokens, alphabet_ids = self.room(size), cython.cast(p_i32, bytes_of(self._alphabet_ids))
        signs: i32 = 0
        for index in range(size):
            signs |= alphabet_ids[word[index]]
            tokens[index].id = alphabet_ids[word[index]]
            tokens[index].start, tokens[index].stop = index, index + 1
        if signs < 0 or self._affixed:
            return self._tokenize_after_spelling(word, size)
        if not self._whole_words or size > self.vocabulary.longest:
            return self._merger.merge(tokens, size)
        # Few new words are tokens, so merge while the look-up waits for memory.
        spelled_size = self._spell(word, size)
        hashed = self.vocabulary.fetch(self._spelled.data, spelled_size)
        count = self._merger.merge(tokens, size)
        token_id = self.vocabulary.find_fetched(self._spelled.data, spelled_size, hashed)
        return count if token_id < 0 else self.whole(token_id, size)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1, check=True)
    def _spell(self, word: p_u8, size: isize) -> isize:
        spelled = self._spelled.reserve(2 * size)
        spelled_size: isize = 0
        for index in range(size):
            spelled_size += spell_byte(spelled + spelled_size, word[index])
        return spelled_size

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _tokenize_after_spelling(self, word: p_u8, size: isize) -> isize:
        spelled_size = self._spell(word, size)
        count = self.tokenize(self._spelled.data, spelled_size)
        sources = cython.cast(p_u32, self._sources.reserve(4 * spelled_size))
        source: isize = -1
        for position in range(spelled_size):
            source += self._spelled.data[position] & 0xC0 != 0x80
            sources[position] = source
        for index in range(count):
            token = self.tokens + index
            token[0].start = sources[min(token[0].start, spelled_size - 1)]
            token[0].stop = sources[min(token[0].stop, spelled_size) - 1] + 1
        return count

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _symbols(self, word: p_u8, size: isize) -> cython.int:
        self.room(size)
        self._count = 0
        # The bytes of the unknown token that is still open.
        unknown: isize = 0
        position: isize = 0
        while position < size:
            name = word + position
            width = name_size = width_of(word[position])
            if self._affixed:
                name_size = self._affix(name, width, position == 0, position + width == size)
                name = self._name.data
                self.room(self._count + name_size + size - position + 1)
                token_id = self.vocabulary.find(name, name_size)
            else:
                token_id = self._char_id(name, width)
            position += width
            if token_id >= 0:
                if unknown:
                    self._add(self.unknown, unknown)
                    unknown = 0
                self._add(token_id, width)
            elif self._add_bytes(name, name_size):
                continue
            elif unknown and self._fuse_unk:
                unknown += width
            elif not self._drops_unknown:
                if unknown:
                    self._add(self.unknown, unknown)
                self.require_unknown()
                unknown = width
        if unknown:
            self._add(self.unknown, unknown)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _affix(self, char: p_u8, width: isize, first: cython.bint, last: cython.bint) -> isize:
        before = 0 if first else len(self._prefix)
        after = len(self._suffix) if last else 0
        name = self._name.reserve(before + width + after)
        memcpy(name, bytes_of(self._prefix), before)
        memcpy(name + before, char, width)
        memcpy(name + before + width, bytes_of(self._suffix), after)
        return before + width + after

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _char_id(self, char: p_u8, width: isize) -> i32:
        code, known = code_at(char), cython.cast(p_i32, self._char_ids.data)
        if code >= _TABLED_CODES:
            return self.vocabulary.find(char, width)
        if not known[code]:
            known[code] = self.vocabulary.find(char, width) + 2
        return known[code] - 2

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _add(self, token_id: u32, size: isize) -> cython.void:
        token = self.tokens + self._count
        token[0].id = token_id
        token[0].start = (token - 1)[0].stop if self._count else 0
        token[0].stop = token[0].start + size
        self._count += 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_bytes(self, name: p_u8, size: isize) -> cython.bint:
        byte_ids = cython.cast(p_i32, bytes_of(self._byte_ids))
        for index in range(size):
            if byte_ids[name[index]] < 0:
                return False
        for index in range(size):
            self._add(byte_ids[name[index]], 1)
        return True
