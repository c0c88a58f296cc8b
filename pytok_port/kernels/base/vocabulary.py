"""Look-ups in a vocabulary, from a token to its id and back. Its table is:

    header │ names  │ slots     │ starts    │ ids      │ numbers  │ text
           │ by id  │ by hash   │ by entry  │ by entry │ by id    │ "a\\xffbc\\xff…"

An *entry* is a token's index in `text`, where each token ends with 0xFF, a byte that UTF-8 lacks.

- Entry `n` is `text[starts[n] : starts[n + 1] - 1]`, and has the id `ids[n]`.
- `numbers[id]` is that id's entry plus one, or 0 if the id is unused.
- `slots` is a hash table. A slot has the high half of a token's hash, and its entry plus one.
- `names[id]` repeats a token of up to `LONGEST_NAME` bytes with its size, so one load reads it.
  Only the ids below `named_count` have one.

Invariant: the number of slots is a power of two and exceeds that of the tokens by half, so probing
always reaches an empty slot.
"""

import cython
from cython.cimports.libc.string import memchr, memcmp, memcpy, memmove
from cython.cimports.pytok_port.kernels.layouts import (
    LONGEST_NAME,
    Entry,
    Merge,
    Name,
    VocabularyHeader,
    p_Entry,
    p_Merge,
    p_Name,
    p_VocabularyHeader,
)
from cython.cimports.pytok_port.kernels.native import (
    address_of,
    bytes_of,
    hash_of,
    i32,
    isize,
    new_bytes,
    p_u8,
    p_u32,
    to_bytes,
    u8,
    u32,
    u64,
)

from pytok_port.kernels.base.buffers import Bytes
from pytok_port.kernels.base.tables import Table

_END_OF_TOKEN = cython.declare(cython.const[u8], 0xFF)


@cython.final
@cython.cclass
class Vocabulary:
    count: isize
    id_count: isize
    named_count: isize
    longest: isize
    names: p_Name
    ids: p_u32
    _table: object
    _header: p_VocabularyHeader
    _slots: p_Entry
    _mask: u64
    _starts: p_u32
    _numbers: p_u32
    _text: p_u8

    def __init__(self, table: memoryview) -> None:
        header = cython.cast(p_VocabularyHeader, address_of(table))
        self._table, self._header = table, header
        self.count, self.id_count = header[0].count, header[0].id_count
        self.named_count, self.longest = header[0].named_count, header[0].longest
        self.names = cython.cast(p_Name, header + 1)
        self._slots = cython.cast(p_Entry, self.names + self.named_count)
        self._mask = header[0].slot_count - 1
        self._starts = cython.cast(p_u32, self._slots + header[0].slot_count)
        self.ids = self._starts + self.count + 1
        self._numbers = self.ids + self.count
        self._text = cython.cast(p_u8, self._numbers + self.id_count)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def text_of(self, entry: isize) -> p_u8:
        return self._text + self._starts[entry]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def size_of(self, entry: isize) -> isize:
        return self._starts[entry + 1] - self._starts[entry] - 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def entry_of(self, token_id: u32) -> isize:
        """An id's entry, or -1."""
        return cython.cast(isize, self._numbers[token_id]) - 1 if token_id < self.id_count else -1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _slot(self, data: p_u8, size: isize, hashed: u64) -> p_Entry:
        """The token's slot, or the empty one where it belongs."""
        index = hashed & self._mask
        while self._slots[index].number:
            entry: isize = self._slots[index].number - 1
            may_match: cython.bint = (
                self._slots[index].tag == hashed >> 32 and self.size_of(entry) == size
            )
            if may_match and memcmp(self.text_of(entry), data, size) == 0:
                break
            index = (index + 1) & self._mask
        return self._slots + index

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find(self, data: p_u8, size: isize) -> i32:
        """A token's id, or -1."""
        number = self._slot(data, size, hash_of(data, size))[0].number
        return cython.cast(i32, self.ids[number - 1]) if number else -1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _index_entries(self) -> cython.void:
        """Fill the rest of a new table from its header, ids and text."""
        header, start = self._header, self._text
        for entry in range(self.count):
            end = cython.cast(
                p_u8, memchr(start, _END_OF_TOKEN, self._text + header[0].text_size - start)
            )
            size: isize = end - start
            self._starts[entry + 1] = end + 1 - self._text
            header[0].longest = max(header[0].longest, cython.cast(u64, size))
            token_id, hashed = self.ids[entry], hash_of(start, size)
            header[0].shares_ids |= self._numbers[token_id] != 0
            self._numbers[token_id] = entry + 1
            slot = self._slot(start, size, hashed)
            slot[0].tag, slot[0].number = hashed >> 32, entry + 1
            if token_id < self.named_count:
                memcpy(self.names[token_id].text, start, LONGEST_NAME)
                self.names[token_id].size = min(size, LONGEST_NAME + 1)
            start = end + 1

    def shares_ids(self) -> bool:
        return bool(self._header[0].shares_ids)

    def id_of(self, token: bytes) -> int | None:
        token_id = self.find(bytes_of(token), len(token))
        return None if token_id < 0 else token_id

    def token_of(self, token_id: u32) -> str | None:
        entry = self.entry_of(token_id)
        return None if entry < 0 else to_bytes(self.text_of(entry), self.size_of(entry)).decode()

    def resolve_merges(self, merges: list[object], skip: isize) -> bytes | None:
        """The three ids of each merge, as packed `Merge`s.

        `skip` is the size of the subword prefix, which the right token loses when it is merged. It
        returns None if any merge is malformed or has an unknown token, and leaves the error to the
        caller.
        """
        packed = new_bytes(len(merges) * cython.sizeof(Merge))
        rows = cython.cast(p_Merge, bytes_of(packed))
        joined: Bytes = Bytes()
        for index in range(len(merges)):
            joined.size = 0
            left_size = _join_merge(merges[index], joined)
            if left_size < 0:
                return None
            text, right_size = joined.data, joined.size - left_size
            rows[index].left = self.find(text, left_size)
            rows[index].right = self.find(text + left_size, right_size)
            kept = max(right_size - skip, 0)
            memmove(text + left_size, text + joined.size - kept, kept)
            rows[index].result = self.find(text, left_size + kept)
            if cython.cast(i32, rows[index].left | rows[index].right | rows[index].result) < 0:
                return None
        return packed


@cython.cfunc
@cython.exceptval(-2)
def _join_merge(merge: object, joined: Bytes) -> isize:
    """Add a merge's two tokens to `joined`, and give the first's size, or -1 if it is malformed."""
    try:
        if isinstance(merge, list) and len(merge) == 2:
            left: bytes = str.encode(merge[0])
            right: bytes = str.encode(merge[1])
            joined.add(bytes_of(left), len(left))
            joined.add(bytes_of(right), len(right))
            return len(left)
        if not isinstance(merge, str):
            return -1
        both: bytes = str.encode(merge)
    except (TypeError, UnicodeEncodeError):
        return -1
    text, size = bytes_of(both), len(both)
    space = cython.cast(p_u8, memchr(text, ord(" "), size))
    if both.count(b" ") != 1 or both.startswith(b"#version"):
        return -1
    joined.add(text, space - text)
    joined.add(space + 1, text + size - space - 1)
    return space - text


def build_vocabulary(tokens: memoryview, ids: memoryview, id_count: isize) -> memoryview:
    """`tokens` has a 0xFF after each token, and `ids` has each one's id, below `id_count`."""
    count: isize = len(ids)
    slot_count: isize = 1 << int(count + count // 2).bit_length()
    # A few very high ids must not make the names take all memory.
    named_count = min(id_count, 2 * count + 1024)
    numbers_size = (2 * count + 1 + id_count) * cython.sizeof(u32)
    index_size = (
        named_count * cython.sizeof(Name) + slot_count * cython.sizeof(Entry) + numbers_size
    )
    table: Table = Table(cython.sizeof(VocabularyHeader) + index_size + len(tokens))
    header = cython.cast(p_VocabularyHeader, table.data)
    header[0].count, header[0].id_count, header[0].named_count = count, id_count, named_count
    header[0].slot_count, header[0].text_size = slot_count, len(tokens)
    vocabulary: Vocabulary = Vocabulary(table.view())
    if count:
        memcpy(vocabulary.ids, address_of(ids), count * cython.sizeof(u32))
        memcpy(vocabulary._text, address_of(tokens), len(tokens))
        vocabulary._index_entries()
    return table.view()
