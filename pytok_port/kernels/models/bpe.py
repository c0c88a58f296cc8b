"""BPE's first symbols for a word, as `components.models.bpe` defines them, for `merging.py`.

A symbol is a character's token, its fallback bytes, or the unknown token. For a byte-level word it
is a byte's token, which the merger looks up itself. Invariant: a word's symbols are in its order,
and each has the bytes of the word that it covers.
"""

import cython
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pytok_port.kernels.layouts import NewWord, p_NewWord
from cython.cimports.pytok_port.kernels.native import (
    MARKER_CODE,
    address_of,
    code_at,
    from_byte_chars,
    has_bit,
    hash_of,
    i32,
    i32x256,
    isize,
    p_i32,
    p_u8,
    p_u32,
    prefetch,
    put_byte_char,
    set_bit,
    u32,
    u64,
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
_FILTER_BITS = cython.declare(cython.const[cython.int], 21)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _filter_bit(text: p_u8, size: isize) -> u64:
    return hash_of(text, size) >> (64 - _FILTER_BITS)


def build_token_filter(vocabulary: Vocabulary, is_wanted: bool) -> memoryview:
    """A bit for the hash of each byte-level token's raw bytes, or no bits unless `is_wanted`.

    A word whose bit is clear is not a token, so `ignore_merges` need not look it up.
    """
    table: Table = Table((1 << (_FILTER_BITS - 3)) * is_wanted)
    text: Bytes = Bytes()
    for entry in range(vocabulary.count if is_wanted else 0):
        size = vocabulary.size_of(entry)
        token = cython.cast(p_u8, memcpy(text.end(size), vocabulary.text_of(entry), size))
        set_bit(table.data, _filter_bit(token, max(from_byte_chars(token, size), 0)))
    return table.view()


def build_char_ids(vocabulary: Vocabulary, reads_spaces: bool) -> memoryview:
    """The id of each character that is a token. With `reads_spaces`, a space has U+2581's id."""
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
    """Write the word as byte characters to `work.byte_chars`, and give their size."""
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
    # For each byte, the id of its fallback token, such as <0x41>, and that of its byte character.
    # A missing token has -1.
    _byte_ids: i32x256
    _alphabet_ids: i32x256
    _drops_unknown: cython.bint
    _fuse_unk: cython.bint
    _whole_words: cython.bint
    _has_whole_alphabet: cython.bint
    _tables: object
    _token_filter: p_u8
    _char_ids: p_i32

    def __init__(
        self,
        vocabulary: Vocabulary,
        unknown: int | None,
        missing_unknown: str,
        *,
        merger: Merger,
        char_ids: memoryview,
        token_filter: memoryview,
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
        self._tables, self._token_filter = (char_ids, token_filter), address_of(token_filter)
        self._char_ids = cython.cast(p_i32, address_of(char_ids))
        self._has_whole_alphabet = None not in alphabet_ids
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
            if words[index].may_be_whole and has_bit(self._token_filter, words[index].hashed):
                self._prefer_whole(words + index, work)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def is_only_whole(self, text: p_u8, size: isize, work: Workspace) -> cython.bint:
        """Whether a token's bytes give that token only through `ignore_merges`, not by merging."""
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
        """Reserve a symbol for each raw byte, for the merger to fill. False if one has no token."""
        text, size = word[0].text, word[0].size
        if not (self._has_whole_alphabet or has_all_bytes(self._alphabet_ids, text, size)):
            return False
        work.tokens.end(size)
        work.tokens.size += size
        word[0].is_bytes = True
        if self._whole_words and size <= self.vocabulary.longest:
            # Few new words are tokens, so they are merged while the look-up waits for memory.
            word[0].may_be_whole, word[0].hashed = True, _filter_bit(text, size)
            prefetch(self._token_filter + (word[0].hashed >> 3))
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _prefer_whole(self, word: p_NewWord, work: Workspace) -> cython.int:
        """For `ignore_merges`: if the whole word is a token, put that in place of its tokens."""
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
        """Add the symbols of the word's byte characters, with their spans in its raw bytes."""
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
        # This counts the bytes of unknown text that have no token yet, as more may fuse with them.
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
        """Add the word's leading characters that are tokens, and give the position after them."""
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
