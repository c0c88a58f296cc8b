"""Finding every token at every position of some words. These are the *edges* of Unigram's search.

To walk the trie from one position after another mispredicts each walk's end, and waits for each
node. Here the walks from a *trie window* of up to 128 characters take each step together, with no
branch on which of them go on. `work.windows` is cut into four arrays for that:

    walks       │ chars                    │ found             │ edges
    still going │ the window's, and those  │ tokens, as walks  │ the same, in the
                │ that its walks can reach │ reach them        │ order of their starts

Invariant: each character's first edge is that of the character alone, so no position lacks one.
"""

import cython
from cython.cimports.pytok_port.kernels.layouts import (
    Char,
    Reached,
    Walk,
    p_Char,
    p_EdgeStream,
    p_NewWord,
    p_Reached,
    p_Token,
    p_Walk,
)
from cython.cimports.pytok_port.kernels.native import (
    address_of,
    code_at,
    isize,
    p_f64,
    prefetch,
    u32,
    u64,
    width_of,
)

from pytok_port.kernels.base.trie import (
    FIRST_NODE,
    WHOLE_TOKENS,
    Trie,
    child_node,
    hash_next,
    home_node,
)
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.stages.added_tokens import NO_TOKEN

# A window has the walks from this many characters, or from fewer if tokens are very long.
_MOST_WALKS = cython.declare(cython.const[isize], 128)
_MOST_EDGES = cython.declare(cython.const[isize], 64 * 1024)
# This code follows each word's last character. It is in no token.
_WORD_END = cython.declare(cython.const[u32], 0x1FFFFF)


@cython.final
@cython.cclass
class EdgeFinder:
    """A character that is no token gets an edge with the id -1.

    `scores` are only prefetched, for the search that reads the edges. The caller keeps them alive.
    """

    _trie: Trie
    _scores: p_f64
    _walks: isize

    def __init__(self, trie: Trie, scores: memoryview) -> None:
        self._trie, self._scores = trie, cython.cast(p_f64, address_of(scores))
        self._walks = max(min(_MOST_WALKS, _MOST_EDGES // (trie.longest + 1)), 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def next_window(self, stream: p_EdgeStream, work: Workspace) -> cython.int:
        """Put the edges of the next characters between the stream's `edge` and `last_edge`."""
        most_chars: isize = self._walks + self._trie.longest + 3
        most_edges: isize = self._walks * (self._trie.longest + 1) + 1
        walks_size: isize = (self._walks + 1) * cython.sizeof(Walk) + most_chars * cython.sizeof(
            Char
        )
        walks = cython.cast(
            p_Walk, work.windows.reserve(walks_size + 2 * most_edges * cython.sizeof(Reached))
        )
        chars = cython.cast(p_Char, walks + self._walks + 1)
        found = cython.cast(p_Reached, chars + most_chars)
        edges = cython.cast(p_Token, found + most_edges)
        char_count = self._read_chars(stream, chars)
        work.spend(char_count * self._trie.longest)
        found_count = self._walk(chars, char_count, walks, found)

        # Each character's first edge is that of itself alone.
        total: isize = 0
        for index in range(char_count):
            edge = edges + total
            edge[0].id, edge[0].start = NO_TOKEN, chars[index].position
            edge[0].stop = chars[index + 1].position
            count = chars[index].edges
            chars[index].edges = total
            total += count
        for index in range(found_count):
            match = found[index]
            prefetch(self._scores + match.id)
            edge = edges + chars[match.start].edges + match.order
            edge[0].id, edge[0].start, edge[0].stop = (
                match.id,
                chars[match.start].position,
                match.stop,
            )
        stream[0].edge, stream[0].last_edge = edges, edges + total
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _read_chars(self, stream: p_EdgeStream, chars: p_Char) -> isize:
        """Fill `chars` with a trie window, and then the characters that its walks can reach.

        Returns the number of the window's own characters, with a `_WORD_END` after each word.
        """
        word: p_NewWord = stream[0].word
        position: isize = stream[0].position
        count: isize = 0
        while count < self._walks and word != stream[0].last_word:
            if word[0].is_unknown:
                word += 1
                continue
            text, size = word[0].text, cython.cast(isize, word[0].size)
            while count < self._walks and position < size:
                chars[count].code, chars[count].position = code_at(text + position), position
                chars[count].edges = 1
                position += width_of(text[position])
                count += 1
            if position == size:
                chars[count].code, chars[count].position, chars[count].edges = _WORD_END, size, 0
                count += 1
                word, position = word + 1, 0
        stream[0].word, stream[0].position = word, position
        ahead: p_Char = chars + count
        reach: isize = (
            min(position + self._trie.longest, cython.cast(isize, word[0].size)) if position else 0
        )
        while position < reach:
            ahead[0].code, ahead[0].position = code_at(word[0].text + position), position
            position += width_of(word[0].text[position])
            ahead += 1
        ahead[0].code, ahead[0].position = _WORD_END, position
        return count

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _walk(self, chars: p_Char, char_count: isize, walks: p_Walk, found: p_Reached) -> isize:
        """Put the tokens that the walks reach in `found`, and count them."""
        nodes, slots = self._trie.nodes, self._trie.slots
        alive: isize = 0
        for index in range(char_count):
            walk = walks + alive
            walk[0].hashed = hash_next(WHOLE_TOKENS, chars[index].code)
            walk[0].parent, walk[0].start = WHOLE_TOKENS, index
            prefetch(nodes + home_node(slots, walk[0].hashed))
            alive += chars[index].code != _WORD_END
        out = found
        depth: isize = 0
        while alive:
            kept = walks
            for index in range(alive):
                hashed, start = walks[index].hashed, walks[index].start
                at = chars + start + depth
                slot = child_node(nodes, slots, hashed, walks[index].parent, at[0].code)
                node = nodes[slot]
                is_token: cython.bint = (node.parent != 0) & (node.id >= 0)
                out[0].id, out[0].start, out[0].stop = node.id, start, at[1].position
                out[0].order = chars[start].edges if depth else 0
                chars[start].edges += is_token & (depth > 0)
                out += is_token
                following = at[1].code
                goes_on: cython.bint = node.children >> (following & 31) & (following != _WORD_END)
                hashed = hash_next(hashed, following)
                prefetch(nodes + (home_node(slots, hashed) & -cython.cast(u64, goes_on)))
                kept[0].hashed, kept[0].parent, kept[0].start = hashed, slot + FIRST_NODE, start
                kept += goes_on
            alive = kept - walks
            depth += 1
        return out - found
