"""BPE's first symbols for a word, as `components.models.bpe` defines them."""

import cython
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pytok_port.kernels.layouts import NewWord, p_NewWord
from cython.cimports.pytok_port.kernels.native import (
    MARKER_CODE,
    address_of,
    code_at,
    i32,
    i32x256,
    isize,
    p_i32,
    p_u8,
    p_u32,
    put_byte_char,
    u32,
    width_of,
)

from pytok_port.kernels.base.buffers import Bytes, Tokens
from pytok_port.kernels.base.tables import Table
from pytok_port.kernels.base.vocabulary import Vocabulary
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.models.merging import Merger
from pytok_port.kernels.models.model import Model, has_all_bytes, read_byte_ids

# The table of characters has an id or -1 for each code below this.
_CHARS_WITH_IDS = cython.declare(cython.const[u32], 0x10000)


def build_char_ids(vocabulary: Vocabulary, reads_spaces: bool) -> memoryview:
    table: Table = Table(_CHARS_WITH_IDS * cython.sizeof(i32))
    char_ids = cython.cast(p_i32, memset(table.data, 0xFF, table.capacity))
    for entry in range(vocabulary.count):
        text, size = vocabulary.text_of(entry), vocabulary.size_of(entry)
        if size == width_of(text[0]) and code_at(text) < _CHARS_WITH_IDS:
            char_ids[code_at(text)] = vocabulary.ids[entry]
    if reads_spaces:
        char_ids[ord(" ")] = char_ids[MARKER_CODE]
    return table.view()


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _add_symbol(word: p_NewWord, token_id: u32, size: isize, tokens: Tokens) -> cython.int:
    start = tokens.items()[tokens.size - 1].stop if tokens.size > word[0].first else 0
    return tokens.add(token_id, start, start + size)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _write_byte_chars(word: p_NewWord, work: Workspace) -> isize:
    """Write the word in GPT-2's alphabet to `work.byte_chars`, and give its size there."""
    chars = work.byte_chars.reserve(2 * cython.cast(isize, word[0].size))
    size: isize = 0
    for index in range(word[0].size):
        size += put_byte_char(chars + size, word[0].text[index])
    return size


@cython.final
@cython.cclass
class BPE(Model):
    _merger: Merger
    _prefix: Bytes
    _suffix: Bytes
    _is_affixed: cython.bint
    # These have each byte's fallback token, and its token in GPT-2's alphabet.
    _byte_ids: i32x256
    _alphabet_ids: i32x256
    _drops_unknown: cython.bint
    _fuse_unk: cython.bint
    _whole_words: cython.bint
    _char_table: object
    _char_ids: p_i32

    def __init__(
        self,
        vocabulary: Vocabulary,
        unknown: int | None,
        missing_unknown: str,
        *,
        merger: Merger,
        char_ids: memoryview,
        prefix: bytes,
        suffix: bytes,
        byte_ids: list[int | None],
        alphabet_ids: list[int | None],
        drops_unknown: bool,
        fuse_unk: bool,
        whole_words: bool,
    ) -> None:
        super().__init__(vocabulary, unknown, missing_unknown)
        self._merger, self.is_repeatable = merger, not merger.dropout
        self._char_table, self._char_ids = char_ids, cython.cast(p_i32, address_of(char_ids))
        self._prefix, self._suffix = Bytes(prefix), Bytes(suffix)
        self._is_affixed = bool(prefix or suffix)
        read_byte_ids(self._byte_ids, byte_ids)
        read_byte_ids(self._alphabet_ids, alphabet_ids)
        self._drops_unknown, self._fuse_unk = drops_unknown, fuse_unk
        self._whole_words = whole_words

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def tokenize_all(
        self, words: p_NewWord, count: isize, is_byte_level: cython.bint, work: Workspace
    ) -> cython.int:
        for index in range(count):
            word = words + index
            word[0].first, word[0].is_repeatable = work.tokens.size, self.is_repeatable
            word[0].is_bytes = word[0].may_be_whole = False
            if not is_byte_level:
                self._add_symbols(word, word[0].text, word[0].size, work)
            elif self._is_affixed or not self._add_alphabet_symbols(word, work):
                self._add_byte_char_symbols(word, work)
            word[0].count = work.tokens.size - word[0].first
        self._merger.merge_all(words, count, work)
        for index in range(count if self._whole_words else 0):
            if words[index].may_be_whole and self.vocabulary.may_have(words[index].hashed):
                self._prefer_whole(words + index, work)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def is_only_whole(self, text: p_u8, size: isize, work: Workspace) -> cython.bint:
        """Whether a token's bytes give it only because they are a whole word."""
        if not self._whole_words:
            return False
        word = cython.declare(NewWord)
        word.text, word.size, word.first, word.count = text, size, 0, size
        work.tokens.size = 0
        self._add_alphabet_symbols(cython.address(word), work)
        self._merger.merge_all(cython.address(word), 1, work)
        return word.count > 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _add_alphabet_symbols(self, word: p_NewWord, work: Workspace) -> cython.bint:
        """The quick way for a word to be spelled. False if a byte has no token."""
        text, size, tokens = word[0].text, word[0].size, work.tokens.end(word[0].size)
        signs: i32 = 0
        for index in range(size):
            token_id = self._alphabet_ids[text[index]]
            signs |= token_id
            tokens[index].id, tokens[index].start, tokens[index].stop = token_id, index, index + 1
        if signs < 0:
            return False
        work.tokens.size += size
        word[0].is_bytes = True
        if self._whole_words and size <= self.vocabulary.longest:
            # Few new words are tokens, so they are merged while the look-up waits for memory.
            chars_size = _write_byte_chars(word, work)
            word[0].hashed = self.vocabulary.fetch(work.byte_chars.data, chars_size)
            word[0].may_be_whole = True
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _prefer_whole(self, word: p_NewWord, work: Workspace) -> cython.int:
        chars_size = _write_byte_chars(word, work)
        token_id = self.vocabulary.find(work.byte_chars.data, chars_size)
        if token_id >= 0:
            token = work.tokens.items() + word[0].first
            token[0].id, token[0].start, token[0].stop = token_id, 0, word[0].size
            word[0].count = 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_byte_char_symbols(self, word: p_NewWord, work: Workspace) -> cython.int:
        """Spell the word, and give its symbols the spans that they have in the word as it came."""
        size = _write_byte_chars(word, work)
        self._add_symbols(word, work.byte_chars.data, size, work)
        sources = cython.cast(p_u32, work.scratch.reserve(size * cython.sizeof(u32)))
        source: isize = -1
        for position in range(size):
            source += work.byte_chars.data[position] & 0xC0 != 0x80
            sources[position] = source
        for index in range(word[0].first, work.tokens.size):
            token = work.tokens.items() + index
            token[0].start = sources[min(token[0].start, size - 1)]
            token[0].stop = sources[min(token[0].stop, size) - 1] + 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_symbols(self, word: p_NewWord, text: p_u8, size: isize, work: Workspace) -> cython.int:
        token_id = self.vocabulary.find(text, size) if self._whole_words else -1
        if token_id >= 0:
            return work.tokens.add(token_id, 0, size)
        position = 0 if self._is_affixed else self._add_known_chars(text, size, work.tokens)
        # These are the bytes of the unknown token that is still open.
        unknown: isize = 0
        while position < size:
            name = text + position
            width = name_size = width_of(text[position])
            if self._is_affixed:
                name_size = self._affix(name, position == 0, position + width == size, work)
                name = work.affixed.data
            if self._is_affixed or code_at(name) >= _CHARS_WITH_IDS:
                token_id = self.vocabulary.find(name, name_size)
            else:
                token_id = self._char_ids[code_at(name)]
            position += width
            if token_id >= 0:
                if unknown:
                    _add_symbol(word, self.unknown, unknown, work.tokens)
                    unknown = 0
                _add_symbol(word, token_id, width, work.tokens)
            elif has_all_bytes(self._byte_ids, name, name_size):
                for index in range(name_size):
                    _add_symbol(word, self._byte_ids[name[index]], 1, work.tokens)
            elif unknown and self._fuse_unk:
                unknown += width
            elif not self._drops_unknown:
                if unknown:
                    _add_symbol(word, self.unknown, unknown, work.tokens)
                self.require_unknown()
                unknown = width
        if unknown:
            _add_symbol(word, self.unknown, unknown, work.tokens)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _add_known_chars(self, text: p_u8, size: isize, tokens: Tokens) -> isize:
        """The quick way for characters that are tokens. Gives the position of the first other."""
        out, char_ids = tokens.end(size), self._char_ids
        position: isize = 0
        while position < size:
            code = code_at(text + position)
            if code >= _CHARS_WITH_IDS or char_ids[code] < 0:
                break
            out[0].id, out[0].start = char_ids[code], position
            position += width_of(text[position])
            out[0].stop = position
            out += 1
        tokens.size = out - tokens.items()
        return position

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _affix(self, text: p_u8, first: cython.bint, last: cython.bint, work: Workspace) -> isize:
        """Write a character with its prefix and suffix to `work.affixed`, and give the size."""
        before = 0 if first else self._prefix.size
        after = self._suffix.size if last else 0
        width = width_of(text[0])
        name = work.affixed.reserve(before + width + after)
        memcpy(name, self._prefix.data, before)
        memcpy(name + before, text, width)
        memcpy(name + before + width, self._suffix.data, after)
        return before + width + after
