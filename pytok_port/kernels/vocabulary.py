"""Look-ups in a flat vocabulary, in both directions."""

import cython
from cython.cimports.libc.string import memcmp
from cython.cimports.pytok_port.kernels.buffers import Buffer, Numbers
from cython.cimports.pytok_port.kernels.native import (
    PADDING,
    bytes_of,
    hash_of,
    i32,
    isize,
    p_u8,
    p_u32,
    p_u64,
    prefetch,
    to_bytes,
    u32,
    u64,
)


@cython.cclass
class Vocabulary:
    """Entry `n` is `text[starts[n] : starts[n + 1] - 1]`, and its id is `ids[n]`."""

    def __init__(self, tokens: bytes, ids: bytes) -> None:
        self._tokens, self._ids = tokens + bytes(PADDING), ids
        self.text = bytes_of(self._tokens)
        self.ids = cython.cast(p_u32, bytes_of(ids))
        self.count = len(ids) // 4
        self.id_count = 0
        for entry in range(self.count):
            self.id_count = max(self.id_count, cython.cast(isize, self.ids[entry]) + 1)
        slots: isize = 1 << (2 * len(ids) // 4).bit_length()
        self._mask = slots - 1
        self._memory = Buffer(scratch=False)
        memory = self._memory.table(8 * slots + 4 * (self.count + 1 + self.id_count))
        self._slots = cython.cast(p_u64, memory)
        self.starts = cython.cast(p_u32, self._slots + slots)
        self._entries = self.starts + self.count + 1
        self.shares_ids, self.longest = False, 0

        entry = 0
        for position in range(len(tokens)):
            if self.text[position] == 0xFF and entry < self.count:
                token, size = self.text + self.starts[entry], position - self.starts[entry]
                self.shares_ids |= self._entries[self.ids[entry]] != 0
                self._entries[self.ids[entry]] = entry + 1
                entry += 1
                self.starts[entry] = position + 1
                self.longest = max(self.longest, size)
                hashed = hash_of(token, size)
                self._slot(token, size, hashed)[0] = hashed >> 32 << 32 | entry

    @cython.cfunc
    @cython.exceptval(check=False)
    def _slot(self, data: p_u8, size: isize, hashed: u64) -> p_u64:
        """The token's slot, or an empty one. A slot is half a hash, then an entry plus one."""
        index = hashed & self._mask
        while self._slots[index]:
            if self._slots[index] >> 32 == hashed >> 32:
                bounds = self.starts + cython.cast(u32, self._slots[index]) - 1
                same_size: cython.bint = bounds[1] - bounds[0] - 1 == size
                if same_size and memcmp(self.text + bounds[0], data, size) == 0:
                    break
            index = (index + 1) & self._mask
        return self._slots + index

    @cython.cfunc
    @cython.exceptval(check=False)
    def find(self, data: p_u8, size: isize) -> i32:
        """A token's id, or -1."""
        return self.find_fetched(data, size, hash_of(data, size))

    @cython.cfunc
    @cython.exceptval(check=False)
    def fetch(self, data: p_u8, size: isize) -> u64:
        """Start a look-up, and give the hash that `find_fetched` ends it with."""
        hashed = hash_of(data, size)
        prefetch(self._slots + (hashed & self._mask))
        return hashed

    @cython.cfunc
    @cython.exceptval(check=False)
    def find_fetched(self, data: p_u8, size: isize, hashed: u64) -> i32:
        entry = cython.cast(u32, self._slot(data, size, hashed)[0])
        return cython.cast(i32, self.ids[entry - 1]) if entry else -1

    @cython.cfunc
    @cython.exceptval(check=False)
    def entry_of(self, token_id: u32) -> isize:
        """An id's entry, or -1."""
        return cython.cast(isize, self._entries[token_id]) - 1 if token_id < self.id_count else -1

    @cython.cfunc
    @cython.exceptval(check=False)
    def _find_bytes(self, token: bytes) -> i32:
        return self.find(bytes_of(token), len(token))

    def id_of(self, token: bytes) -> int | None:
        token_id = self._find_bytes(token)
        return None if token_id < 0 else token_id

    def token_of(self, token_id: u32) -> str | None:
        entry = self.entry_of(token_id)
        if entry < 0:
            return None
        return self._tokens[self.starts[entry] : self.starts[entry + 1] - 1].decode()

    def resolve_merges(self, merges: list[object], skip: isize) -> bytes | None:
        """Three ids for each merge, or None if any merge is amiss."""
        table = Numbers(scratch=False)
        rows = table.room(3 * len(merges))
        for index in range(len(merges)):
            merge = merges[index]
            if isinstance(merge, str) and not merge.startswith("#version"):
                merge = merge.split(" ")
            if not isinstance(merge, list) or len(merge) != 2:
                return None
            try:
                left: bytes = str.encode(merge[0])
                right: bytes = str.encode(merge[1])
            except (TypeError, UnicodeEncodeError):
                return None
            row = cython.cast(p_u32, rows + 3 * index)
            row[0], row[1] = self._find_bytes(left), self._find_bytes(right)
            row[2] = self._find_bytes(left + right[skip:] if skip else left + right)
            if (row[0] | row[1] | row[2]) >> 31:
                return None
        return to_bytes(rows, 12 * len(merges))
