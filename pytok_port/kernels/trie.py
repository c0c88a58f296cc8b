"""Finding every token that starts at a position.

Nodes sit in a hash table, placed by the hash of the text that leads to them. So the address of
the next node never waits for the load of this one, as it would in a double array, and the
cache misses of one walk overlap.
"""

import cython
from cython.cimports.libc.string import memcmp
from cython.cimports.pytok_port.kernels.buffers import Buffer
from cython.cimports.pytok_port.kernels.native import (
    GOLDEN,
    Node,
    Token,
    bytes_of,
    code_at,
    i32,
    isize,
    p_Node,
    p_Token,
    p_u8,
    prefetch,
    u32,
    u64,
    width_of,
)
from cython.cimports.pytok_port.kernels.vocabulary import Vocabulary

_FETCHED_DEPTH = cython.declare(isize, 5)
# A node is known by its slot plus this. Lower numbers are empty slots (0) and the two roots.
_FIRST_NODE = cython.declare(u32, 3)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _child(nodes: p_Node, slots: u64, hashed: u64, parent: u32, code: u32) -> u64:
    """The slot of a child, or the empty slot where it belongs."""
    slot = (hashed >> 32) * slots >> 32
    while nodes[slot].parent and (nodes[slot].parent != parent or nodes[slot].code != code):
        slot = slot + 1 if slot + 1 < slots else 0
    return slot


@cython.cclass
class Trie:
    """Root 1 has the tokens. Root 2 has the rest of each one that starts with `prefix`."""

    def __init__(self, vocabulary: Vocabulary, hidden: set[int], prefix: bytes | None) -> None:
        self._memory, self._found = Buffer(scratch=False), Buffer(scratch=False)
        self.longest = vocabulary.longest
        self._reset(4 * vocabulary.count + 64)
        entry = 0
        while entry < vocabulary.count:
            token = vocabulary.text + vocabulary.starts[entry]
            size: isize = vocabulary.starts[entry + 1] - vocabulary.starts[entry] - 1
            if 3 * (self._count + 2 * size) > 2 * cython.cast(isize, self._slots):
                self._reset(2 * self._slots + 6 * size)
                entry = 0
                continue
            if not hidden or vocabulary.ids[entry] not in hidden:
                self._add(token, size, vocabulary.ids[entry], 1)
                if prefix is not None and _starts_with(token, size, prefix):
                    self._add(token + len(prefix), size - len(prefix), vocabulary.ids[entry], 2)
            entry += 1
        self.found = cython.cast(p_Token, self._found.reserve(self.longest * cython.sizeof(Token)))

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _reset(self, slots: isize) -> cython.int:
        self._nodes = cython.cast(p_Node, self._memory.table(slots * cython.sizeof(Node)))
        self._slots, self._count = slots, 0
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add(self, data: p_u8, size: isize, token_id: i32, root: u32) -> cython.void:
        hashed: u64 = root
        parent, position = root, 0
        while position < size and position + width_of(data[position]) <= size:
            code = code_at(data + position)
            position += width_of(data[position])
            hashed = (hashed + code + 1) * GOLDEN
            slot = _child(self._nodes, self._slots, hashed, parent, code)
            node = self._nodes + slot
            if not node[0].parent:
                node[0].parent, node[0].code, node[0].id = parent, code, -1
                self._count += 1
            if parent >= _FIRST_NODE:
                self._nodes[parent - _FIRST_NODE].children |= cython.cast(u32, 1) << (code & 31)
            if position == size:
                node[0].id = token_id
            parent = slot + _FIRST_NODE

    @cython.cfunc
    @cython.exceptval(check=False)
    def fetch(self, data: p_u8, start: isize, stop: isize) -> cython.void:
        """Start loading the first nodes that `prefixes` would visit from root 1."""
        hashed: u64 = 1
        for _ in range(_FETCHED_DEPTH):
            if start < stop:
                hashed = (hashed + code_at(data + start) + 1) * GOLDEN
                start += width_of(data[start])
                prefetch(self._nodes + ((hashed >> 32) * self._slots >> 32))

    @cython.cfunc
    @cython.exceptval(check=False)
    def prefixes(self, data: p_u8, start: isize, stop: isize, root: u32) -> isize:
        """Put the id and stop of each token at `start` in `found`, shortest first. Count them."""
        nodes, slots, found = self._nodes, self._slots, self.found
        hashed: u64 = root
        parent = root
        count: isize = 0
        children: u32 = 0xFFFFFFFF
        while start < stop:
            code = code_at(data + start)
            if not children >> (code & 31) & 1:
                break
            start += width_of(data[start])
            hashed = (hashed + code + 1) * GOLDEN
            slot = _child(nodes, slots, hashed, parent, code)
            if not nodes[slot].parent:
                break
            found[count].id, found[count].stop = nodes[slot].id, start
            count += nodes[slot].id >= 0
            parent, children = slot + _FIRST_NODE, nodes[slot].children
        return count


@cython.cfunc
@cython.exceptval(check=False)
def _starts_with(data: p_u8, size: isize, prefix: bytes) -> cython.bint:
    return size >= len(prefix) and memcmp(data, bytes_of(prefix), len(prefix)) == 0
