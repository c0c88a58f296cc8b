"""The word cache's hash table, from a word to its *entry*. A slot is half a cache line:

    key, 16 bytes
      short word   │ its text, up to 15 bytes, then zeros             │ its size
      long word    │ its hash, 8 bytes      │ ~(its size << 16), 8 bytes
    entry, 16 bytes
      inline       │ id            │ id    │ id           │ 3 stops │ count, up to 3
      spilled      │ tokens' place │ count │ word's place │ unused  │ SPILLED
      uncached     │ unused                │ word's place │ unused  │ UNCACHED

Only a short word's entry can be inline, and only a long word's entry has the word's place.

A *stop* is where a token ends in its word. What doesn't fit in a slot goes to the *spills*, a list
of numbers that a *place* points into: a long word's text, and the ids and stops of many tokens.

Invariant: a key's second half is never 0, which marks an empty slot, and a word is within
`MOST_PROBES` slots of its *home slot*, the one that its hash names.

The idea of slots that hold both the word and its tokens comes from gigatoken.
"""

import cython
from cython import NULL
from cython.cimports.libc.string import memset
from cython.cimports.pytok_port.kernels.layouts import (
    INLINE_TOKENS,
    Key,
    Slot,
    p_CacheEntry,
    p_Key,
    p_NewWord,
    p_Slot,
    p_Token,
)
from cython.cimports.pytok_port.kernels.native import (
    GOLDEN,
    hash_of,
    isize,
    load64,
    p_u8,
    u8,
    u32,
    u64,
    u64x64,
)

# These counts mark the other forms of entry. The model tokenizes an `UNCACHED` word each time.
SPILLED = cython.declare(cython.const[u8], 4)
UNCACHED = cython.declare(cython.const[u8], 5)
# In those forms, the entry's three `ids` have these meanings.
TOKENS_PLACE = cython.declare(cython.const[isize], 0)
TOKENS_COUNT = cython.declare(cython.const[isize], 1)
WORD_PLACE = cython.declare(cython.const[isize], 2)

LONGEST_SHORT_WORD = cython.declare(cython.const[isize], 15)
# A stop has eight bits, so a longer word is never cached.
LONGEST_WORD = cython.declare(cython.const[isize], 255)
# A search gives up after this many slots, so words that are made to collide cost only a miss each.
MOST_PROBES = cython.declare(cython.const[isize], 16)
_SPREAD = cython.declare(cython.const[u64], 0x56E8FEB86659FD93)

# Each size of a short word has a row of four numbers: the masks of the word's bytes in the key's
# two halves, the size as the key's last byte, and one unused.
_key_masks = cython.declare(u64x64)


def _fill_key_masks() -> None:
    for size in range(LONGEST_SHORT_WORD + 1):
        row = cython.cast(p_u8, _key_masks + 4 * size)
        memset(row, 0xFF, size)
        row[cython.sizeof(Key) + 7] = size


_fill_key_masks()


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def key_of(word: p_u8, size: isize) -> Key:
    """A word's key. This reads 16 bytes, however short the word is."""
    key = cython.declare(Key)
    if size > LONGEST_SHORT_WORD:
        key.low, key.high = hash_of(word, size), ~cython.cast(u64, size << 16)
        return key
    masks = _key_masks + 4 * size
    key.low, key.high = load64(word) & masks[0], load64(word + 8) & masks[1] | masks[2]
    return key


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def same_key(first: p_Key, second: p_Key) -> cython.bint:
    return ((first[0].low ^ second[0].low) | (first[0].high ^ second[0].high)) == 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def home_of(slots: p_Slot, bits: cython.int, key: p_Key) -> p_Slot:
    """The slot where the search for a key starts."""
    return slots + ((key[0].low * GOLDEN ^ key[0].high * _SPREAD) >> (64 - bits))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def slots_size(bits: cython.int) -> isize:
    """The bytes of a table. It has spare slots at its end, so that no search wraps around."""
    return ((1 << bits) + MOST_PROBES) * cython.sizeof(Slot)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def find_short(home: p_Slot, key: p_Key) -> p_Slot:
    """A short word's slot, or the empty one where it belongs, or NULL if there is no room."""
    for step in range(MOST_PROBES):
        if not home[step].key.high or same_key(cython.address(home[step].key), key):
            return home + step
    return NULL


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def move_slots(
    source: p_Slot, source_bits: cython.int, target: p_Slot, target_bits: cython.int
) -> isize:
    """Put each word in another table if it finds room, and count those."""
    count: isize = 0
    for index in range((1 << source_bits) + MOST_PROBES):
        if not source[index].key.high:
            continue
        home = home_of(target, target_bits, cython.address(source[index].key))
        for step in range(MOST_PROBES):
            if not home[step].key.high:
                home[step] = source[index]
                count += 1
                break
    return count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def count_of(cached: p_CacheEntry) -> isize:
    """The number of an entry's tokens."""
    return cached[0].count if cached[0].count <= INLINE_TOKENS else cached[0].ids[TOKENS_COUNT]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def has_plain_spans(word: p_NewWord, tokens: p_Token) -> cython.bint:
    """Whether stops alone give the spans: each token follows the last, or shares its span."""
    start: u32 = 0
    stop: u32 = 0
    for index in range(word[0].count):
        start = start if tokens[index].stop == stop else stop
        stop = tokens[index].stop
        if tokens[index].start != start or start >= word[0].size or stop > word[0].size:
            return False
    return True
