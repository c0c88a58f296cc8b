"""Finding every token that starts at a position of a text.

The trie has a node for each prefix of a token, by characters. Its table is an open-addressed hash
table of 16-byte `Node`s. For the tokens "a" (id 7) and "abc" (id 9):

    slot, by the hash of │ parent         │ code │ id │ children
    "a"                  │ WHOLE_TOKENS   │ a    │  7 │ the bit of b
    "ab"                 │ the "a" node   │ b    │ -1 │ the bit of c
    "abc"                │ the "ab" node  │ c    │  9 │ 0

A child sets the bit of its code point modulo 32, so most dead ends need no look-up.

Invariant: the table is at most two thirds full, so probing ends, and `parent` and `code` together
identify a node. A node's slot depends only on the text that leads to it. So, unlike in a double
array, the next node's address doesn't wait for this node's load, and the cache misses of one walk
overlap.
"""

import cython
from cython.cimports.libc.string import memcmp
from cython.cimports.pytok_port.kernels.layouts import Node, p_Node, p_Token
from cython.cimports.pytok_port.kernels.native import (
    GOLDEN,
    PADDING,
    address_of,
    bytes_of,
    code_at,
    i32,
    isize,
    p_u8,
    u32,
    u64,
    width_of,
)
from cython.cimports.pytok_port.kernels.vectors import ByteSet, add_to_set

from pytok_port.kernels.base.tables import Table
from pytok_port.kernels.base.vocabulary import Vocabulary

# The values of `parent`: 0 in an empty slot, one of two roots, or the parent's slot plus
# `FIRST_NODE`. The root `AFTER_PREFIX` has the tokens that continue a word, without their "##".
WHOLE_TOKENS = cython.declare(cython.const[u32], 1)
AFTER_PREFIX = cython.declare(cython.const[u32], 2)
FIRST_NODE = cython.declare(cython.const[u32], 3)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def hash_next(hashed: u64, code: u32) -> u64:
    return (hashed + code + 1) * GOLDEN


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def home_node(slots: u64, hashed: u64) -> u64:
    """The first slot to probe: the hash's high half, scaled to the number of slots."""
    return (hashed >> 32) * slots >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def child_node(nodes: p_Node, slots: u64, hashed: u64, parent: u32, code: u32) -> u64:
    """The slot of a child, or the empty slot where it belongs."""
    slot = home_node(slots, hashed)
    while nodes[slot].parent and (nodes[slot].parent != parent or nodes[slot].code != code):
        slot = slot + 1 if slot + 1 < slots else 0
    return slot


@cython.final
@cython.cclass
class Trie:
    """Reads a trie's table. `longest` is the longest token's bytes, which bounds `prefixes`."""

    longest: isize
    _table: object
    nodes: p_Node
    slots: u64

    def __init__(self, table: memoryview, vocabulary: Vocabulary) -> None:
        self._table, self.nodes = table, cython.cast(p_Node, address_of(table))
        self.slots = (len(table) - PADDING) // cython.sizeof(Node)
        self.longest = vocabulary.longest

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def prefixes(self, data: p_u8, start: isize, stop: isize, root: u32, found: p_Token) -> isize:
        """Write the id and stop of each token at `start` to `found`, shortest first.

        It returns their number. `found` must have room for `longest` tokens.
        """
        nodes, slots = self.nodes, self.slots
        hashed: u64 = root
        parent = root
        count: isize = 0
        children: u32 = 0xFFFFFFFF
        while start < stop:
            code = code_at(data + start)
            if not children >> (code & 31) & 1:
                break
            start += width_of(data[start])
            hashed = hash_next(hashed, code)
            slot = child_node(nodes, slots, hashed, parent, code)
            if not nodes[slot].parent:
                break
            found[count].id, found[count].stop = nodes[slot].id, start
            count += nodes[slot].id >= 0
            parent, children = slot + FIRST_NODE, nodes[slot].children
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add(self, data: p_u8, size: isize, token_id: i32, root: u32) -> isize:
        """Add a token, and count the nodes that are new."""
        hashed: u64 = root
        parent = root
        position: isize = 0
        added: isize = 0
        while position < size and position + width_of(data[position]) <= size:
            code = code_at(data + position)
            position += width_of(data[position])
            hashed = hash_next(hashed, code)
            slot = child_node(self.nodes, self.slots, hashed, parent, code)
            node = self.nodes + slot
            if not node[0].parent:
                node[0].parent, node[0].code, node[0].id = parent, code, -1
                added += 1
            if parent >= FIRST_NODE:
                self.nodes[parent - FIRST_NODE].children |= cython.cast(u32, 1) << (code & 31)
            if position == size:
                node[0].id = token_id
            parent = slot + FIRST_NODE
        return added


def build_trie(vocabulary: Vocabulary, hidden: set[int], prefix: bytes | None) -> memoryview:
    """The table for all tokens but the `hidden` ids.

    A token that starts with `prefix` is also put under the root `AFTER_PREFIX`, without it.
    """
    slots: isize = 4 * vocabulary.count + 64
    while True:
        table = Table(slots * cython.sizeof(Node)).view()
        if _fill_trie(Trie(table, vocabulary), vocabulary, hidden, prefix):
            return table
        slots = 2 * slots + 6 * vocabulary.longest


@cython.cfunc
@cython.exceptval(-1)
def _fill_trie(
    trie: Trie, vocabulary: Vocabulary, hidden: set[int], prefix: bytes | None
) -> cython.bint:
    """Add the tokens. Returns False if the table would be over two thirds full."""
    count: isize = 0
    for entry in range(vocabulary.count):
        token, size = vocabulary.text_of(entry), vocabulary.size_of(entry)
        token_id = vocabulary.ids[entry]
        if 3 * (count + 2 * size) > 2 * cython.cast(isize, trie.slots):
            return False
        if hidden and token_id in hidden:
            continue
        count += trie._add(token, size, token_id, WHOLE_TOKENS)
        if prefix is None or size < len(prefix) or memcmp(token, bytes_of(prefix), len(prefix)):
            continue
        count += trie._add(token + len(prefix), size - len(prefix), token_id, AFTER_PREFIX)
    return True


@cython.final
@cython.cclass
class TokenSearch:
    """A trie of a few tokens to find anywhere in a text. `leads` has their first bytes."""

    trie: Trie
    leads: ByteSet

    def __init__(self, tokens: Vocabulary) -> None:
        self.trie = Trie(build_trie(tokens, set(), None), tokens)
        for entry in range(tokens.count):
            add_to_set(cython.address(self.leads), tokens.text_of(entry)[0])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def longest_stop(self, data: p_u8, start: isize, stop: isize, found: p_Token) -> isize:
        """Where the longest token at `start` ends, or 0."""
        if not self.leads.has[data[start]]:
            return 0
        count = self.trie.prefixes(data, start, stop, WHOLE_TOKENS, found)
        return found[count - 1].stop if count else 0
