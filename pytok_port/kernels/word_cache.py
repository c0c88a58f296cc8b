"""From words to tokens, asking the model only about new words.

A slot is half a cache line. It holds a word of up to 15 bytes as its key, and up to three
tokens. A longer word's key is its hash. Whatever doesn't fit spills into a list: the word, then
the ids, then the stops. The slot's count is then 0, and its ids say where and how many. When
the slots or the spills reach their bound, the cache starts again from nothing.

The idea of a word cache whose slots hold both the word and its tokens comes from gigatoken.
"""

import cython
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.pytok_port.kernels.buffers import Buffer, Numbers
from cython.cimports.pytok_port.kernels.model import Model
from cython.cimports.pytok_port.kernels.native import (
    BATCH,
    GOLDEN,
    Keys,
    Slot,
    hash_of,
    isize,
    load64,
    p_Keys,
    p_Slot,
    p_u8,
    p_u32,
    prefetch,
    u8x256,
    u32,
    u64,
    u64x64,
    unspell,
)

from pytok_port.errors import TokenizerError

_LONGEST_INLINE = cython.declare(isize, 15)
_LONGEST_WORD = cython.declare(isize, 255)
_FIRST_BITS = cython.declare(cython.int, 10)
_MOST_BITS = cython.declare(cython.int, 20)
_MOST_SPILLS = cython.declare(isize, 4 * 1024 * 1024)
_SPREAD = cython.declare(u64, 0xD6E8FEB86659FD93)
_SEED_AFTER = cython.declare(isize, 2048)
_MOST_SEEDS = cython.declare(isize, 120_000)
# Words that are made to collide then cost a miss each, and no more.
_MOST_PROBES = cython.declare(isize, 16)

# For each size, the masks that keep a word's bytes, and the size placed in the last byte.
_masks = cython.declare(u64x64)


def _fill_masks() -> None:
    for size in range(16):
        row = cython.cast(p_u8, _masks + 4 * size)
        for index in range(size):
            row[index] = 0xFF
        row[23] = size


_fill_masks()


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _low_key(word: p_u8, size: isize) -> u64:
    return load64(word) & _masks[4 * size] if size <= _LONGEST_INLINE else hash_of(word, size)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _high_key(word: p_u8, size: isize) -> u64:
    """Never 0, which marks an empty slot. For a long word, no short one's."""
    if size > _LONGEST_INLINE:
        return ~cython.cast(u64, size << 16)
    return load64(word + 8) & _masks[4 * size + 1] | _masks[4 * size + 2]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _home(low: u64, high: u64, bits: cython.int) -> u64:
    return (low * GOLDEN ^ high * _SPREAD) >> (64 - bits)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _holds_inline(slot: p_Slot, low: u64, high: u64) -> cython.bint:
    return slot[0].low == low and slot[0].high == high and slot[0].count != 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _put_span(out: p_u32, token_id: u32, start: u32, stop: u32, word: u32) -> cython.void:
    out[0], out[1], out[2], out[3] = token_id, start, stop, word


@cython.cclass
class WordCache:
    """If `spelled`, words are still to be written in GPT-2's alphabet, which hits never need."""

    def __init__(self, model: Model, spelled: bool) -> None:
        self.model, self._spelled = model, spelled
        self._memory, self._spills = Buffer(scratch=False), Numbers(scratch=False)
        self._seeded = False
        self._allocate(_FIRST_BITS)

    def size(self) -> int:
        return self._memory.capacity + self._spills.capacity

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def tokenize(self, word: p_u8, size: isize) -> isize:
        """Put a word's tokens in the model's `tokens`, and count them."""
        return self._lookup(word, size, _low_key(word, size), _high_key(word, size))

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def prepare(self) -> cython.int:
        """Once the cache is in real use, add the words that are tokens, as most new ones are."""
        if self._seeded or self._count < _SEED_AFTER or self.model.keeps_tally:
            return 0
        self._seeded = True
        vocabulary, word = self.model.vocabulary, cython.declare(u8x256)
        seeds = min(vocabulary.count, _MOST_SEEDS)
        self._grow(max(self._bits, int(4 * seeds).bit_length()))
        for entry in range(seeds):
            token = vocabulary.text + vocabulary.starts[entry]
            size: isize = vocabulary.starts[entry + 1] - vocabulary.starts[entry] - 1
            if size > 2 * _LONGEST_INLINE:
                continue
            memcpy(word, token, size)
            size = unspell(word, size) if self._spelled else size
            if 0 < size <= _LONGEST_INLINE:
                try:
                    self.tokenize(word, size)
                except TokenizerError:
                    continue
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_ids(self, data: p_u8, words: Numbers, ids: Numbers) -> cython.int:
        """The hot loop. It fetches the slots of a batch of words before it reads any."""
        keys = cython.declare(Keys)
        for first in range(0, words.size // 2, BATCH):
            bounds = cython.cast(p_u32, words.data) + 2 * first
            batch = min(BATCH, words.size // 2 - first)
            self._fetch(data, bounds, batch, cython.address(keys))
            slots, out = self._slots, ids.room(4 * batch) + ids.size
            for index in range(batch):
                slot = slots + keys.homes[index]
                if _holds_inline(slot, keys.lows[index], keys.highs[index]):
                    memcpy(out, slot[0].ids, 12)
                    out += slot[0].count
                    continue
                word, size = data + bounds[2 * index], bounds[2 * index + 1] - bounds[2 * index]
                count = self._lookup(word, size, keys.lows[index], keys.highs[index])
                ids.size = out - cython.cast(p_u32, ids.data)
                out = ids.room(count + 4 * batch) + ids.size
                tokens = self.model.tokens
                for token in range(count):
                    out[token] = tokens[token].id
                out += count
                slots = self._slots
            ids.size = out - cython.cast(p_u32, ids.data)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def add_spans(self, data: p_u8, bounds: p_u32, batch: isize, spans: Numbers) -> cython.int:
        """As `add_ids`, for one batch. A token is its id, start, stop and its word's index."""
        keys = cython.declare(Keys)
        self._fetch(data, bounds, batch, cython.address(keys))
        slots, out = self._slots, spans.room(12 * batch) + spans.size
        for index in range(batch):
            slot, first = slots + keys.homes[index], bounds[2 * index]
            if _holds_inline(slot, keys.lows[index], keys.highs[index]):
                # All three are written, as a loop over the real ones would mispredict its end.
                ids: p_u32 = slot[0].ids
                stops: p_u8 = slot[0].stops
                second: u32 = 0 if stops[1] == stops[0] else stops[0]
                third: u32 = second if stops[2] == stops[1] else stops[1]
                _put_span(out, ids[0], first, first + stops[0], index)
                _put_span(out + 4, ids[1], first + second, first + stops[1], index)
                _put_span(out + 8, ids[2], first + third, first + stops[2], index)
                out += 4 * slot[0].count
                continue
            size = bounds[2 * index + 1] - first
            count = self._lookup(data + first, size, keys.lows[index], keys.highs[index])
            spans.size = out - cython.cast(p_u32, spans.data)
            out = spans.room(4 * count + 12 * batch) + spans.size
            for position in range(count):
                token = self.model.tokens[position]
                _put_span(out, token.id, first + token.start, first + token.stop, index)
                out += 4
            slots = self._slots
        spans.size = out - cython.cast(p_u32, spans.data)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _fetch(self, data: p_u8, bounds: p_u32, batch: isize, keys: p_Keys) -> cython.void:
        """Start loading the words' slots. If the table then grows, a home is merely wrong."""
        slots, bits = self._slots, self._bits
        for index in range(batch):
            word, size = data + bounds[2 * index], bounds[2 * index + 1] - bounds[2 * index]
            low, high = _low_key(word, size), _high_key(word, size)
            home = _home(low, high, bits)
            keys[0].lows[index], keys[0].highs[index], keys[0].homes[index] = low, high, home
            prefetch(slots + home)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _lookup(self, word: p_u8, size: isize, low: u64, high: u64) -> isize:
        slot: p_Slot = self._probe(word, size, low, high) if size <= _LONGEST_WORD else cython.NULL
        if slot and slot[0].high:
            count = self._recall(slot)
            if not self.model.keeps_tally or self.model.replay(count, size):
                return count
        if self._spelled:
            count = self.model.tokenize_spelled(word, size)
        else:
            count = self.model.tokenize(word, size)
        if slot and not slot[0].high and self.model.repeatable and _is_regular(self.model, count):
            self._store(slot, word, size, count)
            slot[0].low, slot[0].high = low, high
            self._count += 1
            if 2 * self._count > 1 << self._bits or self._spills.size > _MOST_SPILLS:
                self._make_room()
        return count

    @cython.cfunc
    @cython.exceptval(check=False)
    def _probe(self, word: p_u8, size: isize, low: u64, high: u64) -> p_Slot:
        """The word's slot, or an empty one, or NULL. The table has spare slots at its end."""
        slot = home = self._slots + _home(low, high, self._bits)
        spills = cython.cast(p_u32, self._spills.data)
        for _ in range(_MOST_PROBES):
            if not slot[0].high:
                return slot
            same_key: cython.bint = slot[0].low == low and slot[0].high == high
            if same_key and (
                size <= _LONGEST_INLINE or not memcmp(spills + slot[0].ids[2], word, size)
            ):
                # Frequent words so end up at home, where the hot loop looks.
                if slot != home:
                    home[0], slot[0] = slot[0], home[0]
                return home
            slot += 1
        return cython.NULL

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _recall(self, slot: p_Slot) -> isize:
        count: isize = slot[0].count
        ids: p_u32 = slot[0].ids
        stops: p_u8 = slot[0].stops
        if not count:
            count, ids = ids[1], cython.cast(p_u32, self._spills.data) + ids[0]
            stops = cython.cast(p_u8, ids + count)
        tokens = self.model.room(count)
        start: u32 = 0
        stop: u32 = 0
        for index in range(count):
            start = start if stops[index] == stop else stop
            stop = stops[index]
            tokens[index].id, tokens[index].start, tokens[index].stop = ids[index], start, stop
        return count

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _store(self, slot: p_Slot, word: p_u8, size: isize, count: isize) -> cython.int:
        ids: p_u32 = slot[0].ids
        stops: p_u8 = slot[0].stops
        # A hit has to add to the tally, so it must not look like one that the hot loop can take.
        if 0 < count <= 3 and size <= _LONGEST_INLINE and not self.model.keeps_tally:
            slot[0].count = count
        else:
            spills, key_size = self._spills, size if size > _LONGEST_INLINE else 0
            key_units = (key_size + 3) // 4
            units = key_units + count + (count + 3) // 4
            record = spills.room(units) + spills.size
            memcpy(record, word, key_size)
            ids[0], ids[1], ids[2] = spills.size + key_units, count, spills.size
            spills.size += units
            ids = record + key_units
            stops = cython.cast(p_u8, ids + count)
        tokens = self.model.tokens
        for index in range(count):
            ids[index], stops[index] = tokens[index].id, tokens[index].stop
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _allocate(self, bits: cython.int) -> cython.int:
        memory = Buffer(scratch=False)
        size = ((1 << bits) + _MOST_PROBES) * cython.sizeof(Slot)
        self._slots = cython.cast(p_Slot, memory.table(size))
        self._memory, self._bits, self._count = memory, bits, 0
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _make_room(self) -> cython.int:
        if self._bits == _MOST_BITS or self._spills.size > _MOST_SPILLS:
            self._allocate(self._bits)
            self._spills.size = 0
            return 0
        return self._grow(self._bits + 1)

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _grow(self, bits: cython.int) -> cython.int:
        old_memory, old, old_count = self._memory, self._slots, (1 << self._bits) + _MOST_PROBES
        self._allocate(bits)
        for index in range(old_count):
            slot = self._slots + _home(old[index].low, old[index].high, self._bits)
            for _ in range(_MOST_PROBES if old[index].high else 0):
                if not slot[0].high:
                    slot[0] = old[index]
                    self._count += 1
                    break
                slot += 1
        del old_memory
        return 0


@cython.cfunc
@cython.exceptval(check=False)
def _is_regular(model: Model, count: isize) -> cython.bint:
    """Whether stops alone give the spans: each token follows the last, or shares its span."""
    start: u32 = 0
    stop: u32 = 0
    for index in range(count):
        start = start if model.tokens[index].stop == stop else stop
        stop = model.tokens[index].stop
        if model.tokens[index].start != start or stop > _LONGEST_WORD:
            return False
    return True
