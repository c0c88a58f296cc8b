"""From words to tokens, so that the model tokenizes only the words that are new.

One word's way, by the method that takes each step:

    " tides" -> key, hash -> home slot has the key, and up to 3 tokens? --yes--> its entry
    `_look_at_homes`              | no
    `_find_missed`           one of the next 16 slots has it? ---------yes--> its entry, moved home
                                  | no: it claims an empty slot
    `_learn`                 the seeds have it? -----------------------yes--> stored in the slot
                                  | no
                             the model tokenizes it: can that be reused? -yes-> stored in the slot
                                  | no: the slot stays `UNCACHED`
    `_tokenize_in_order`     the model tokenizes it each time, in the text's order

Words come in batches, and each step is taken for all of them, so that their waits for memory
overlap. `word_slots.py` draws a slot. The seeds are a shared table of the words that are tokens.

Invariant: a slot has a word's true tokens or says `UNCACHED`, also after an error. When the slots
or the spills reach their bound, or memory runs out, the cache is emptied.
"""

import cython
from cython import NULL
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.pytok_port.kernels.layouts import (
    INLINE_TOKENS,
    Batch,
    NewWord,
    Slot,
    p_CacheEntry,
    p_Key,
    p_NewWord,
    p_Slot,
    p_Span,
    p_Token,
    pp_Slot,
)
from cython.cimports.pytok_port.kernels.native import (
    PADDING,
    address_of,
    isize,
    lowest_bit,
    p_u8,
    p_u32,
    prefetch,
    u8,
)

from pytok_port.kernels.base.buffers import Buffer, Numbers
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.cache.running_score import add_scores
from pytok_port.kernels.cache.word_slots import (
    LONGEST_SHORT_WORD,
    LONGEST_WORD,
    MOST_PROBES,
    SPILLED,
    TOKENS_COUNT,
    TOKENS_PLACE,
    UNCACHED,
    WORD_PLACE,
    count_of,
    find_short,
    has_plain_spans,
    home_of,
    key_of,
    move_slots,
    same_key,
    slots_size,
)
from pytok_port.kernels.models.model import Model

# In a batch's entry, this count means that the model has just put the tokens in the workspace.
FROM_MODEL = cython.declare(cython.const[u8], 6)
# A new cache has 2**11 slots, so one batch of new words fills at most half of them.
_FIRST_BITS = cython.declare(cython.const[cython.int], 11)
# A home slot is prefetched this many words before it is read, which covers the wait for memory.
_FETCHED_AHEAD = cython.declare(cython.const[isize], 32)
# A larger table saves few misses, and filling its new memory stalls one call for tens of ms.
_MOST_BITS = cython.declare(cython.const[cython.int], 19)
_MOST_SPILLS = cython.declare(cython.const[isize], 4 * 1024 * 1024)


@cython.final
@cython.cclass
class WordCache:
    """One thread's cache. If `is_byte_level`, words are raw bytes, and not byte characters."""

    model: Model
    batch: Batch
    spills: Numbers
    _is_byte_level: cython.bint
    _memory: Buffer
    _larger: Buffer
    _slots: p_Slot
    _bits: cython.int
    _count: isize
    _seed_table: object
    _seeds: p_Slot
    _seed_bits: cython.int

    def __init__(self, model: Model, is_byte_level: cython.bint, seeds: memoryview) -> None:
        self.model, self._is_byte_level = model, is_byte_level
        self._seed_table, self._seeds = seeds, cython.cast(p_Slot, address_of(seeds))
        seed_slots = (len(seeds) - PADDING) // cython.sizeof(Slot) - MOST_PROBES
        self._seed_bits = lowest_bit(seed_slots)
        self._memory, self._larger, self.spills = Buffer(), Buffer(), Numbers()
        self._slots = cython.cast(p_Slot, self._memory.zeroed_table(slots_size(_FIRST_BITS)))
        self._bits = _FIRST_BITS

    @cython.cfunc
    @cython.exceptval(check=False)
    def size(self) -> isize:
        return self._memory.capacity + self.spills.capacity

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def ids_of(self, cached: p_CacheEntry) -> p_u32:
        """The ids of an entry that is inline or spilled. `stops_of` has where each token ends."""
        if cached[0].count == SPILLED:
            return self.spills.items() + cached[0].ids[TOKENS_PLACE]
        return cached[0].ids

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def stops_of(self, cached: p_CacheEntry) -> p_u8:
        if cached[0].count == SPILLED:
            return cython.cast(p_u8, self.ids_of(cached) + cached[0].ids[TOKENS_COUNT])
        return cached[0].stops

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(NULL)
    def look_up(self, data: p_u8, words: p_Span, count: isize, work: Workspace) -> p_CacheEntry:
        """The entries of up to `BATCH` words, valid until the next call.

        Each entry is inline, `SPILLED` or `FROM_MODEL`, and never `UNCACHED`.
        """
        while 2 * (self._count + count) > 1 << self._bits or self.spills.size > _MOST_SPILLS:
            self._make_room()
        work.spend(words[count - 1].stop - words[0].start)
        misses = self._look_at_homes(data, words, count)
        work.tokens.size = 0
        has_uncached: cython.bint = (
            self._find_missed(data, words, misses, work) if misses else False
        )
        if has_uncached or self.model.keeps_running_score:
            self._tokenize_in_order(data, words, count, work)
        return self.batch.entries

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _look_at_homes(self, data: p_u8, words: p_Span, count: isize) -> isize:
        """Copy the entry in each word's home slot to the batch, and give the number of misses.

        A word goes in `missed` if that slot has another word, or an entry that is not inline.
        """
        keys: p_Key = self.batch.keys
        homes: pp_Slot = self.batch.homes
        entries: p_CacheEntry = self.batch.entries
        missed: p_u32 = self.batch.missed
        slots, bits = self._slots, self._bits
        misses: isize = 0
        for ahead in range(count + _FETCHED_AHEAD):
            if ahead < count:
                key = key_of(data + words[ahead].start, words[ahead].stop - words[ahead].start)
                keys[ahead], homes[ahead] = key, home_of(slots, bits, cython.address(key))
                prefetch(homes[ahead])
            index = ahead - _FETCHED_AHEAD
            if index >= 0:
                home = homes[index]
                is_inline: cython.bint = home[0].cached.count <= INLINE_TOKENS
                is_hit: cython.bint = same_key(cython.address(home[0].key), keys + index)
                entries[index], missed[misses] = home[0].cached, index
                misses += not (is_hit & is_inline)
        return misses

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _find_missed(
        self, data: p_u8, words: p_Span, misses: isize, work: Workspace
    ) -> cython.bint:
        """Find the entries of the missed words. Returns whether any is `UNCACHED`.

        A new word's slot says `UNCACHED` until it is learned. A second occurrence in the batch
        finds that slot, waits as `unresolved`, and reads it again after the learning.
        """
        batch = cython.address(self.batch)
        new_words: p_NewWord = batch[0].new_words
        new_count: isize = 0
        unresolved: isize = 0
        for miss in range(misses):
            index = batch[0].missed[miss]
            word, size = data + words[index].start, words[index].stop - words[index].start
            slot = self._probe(word, size, index)
            if slot != NULL and slot[0].key.high != 0 and slot[0].cached.count != UNCACHED:
                batch[0].entries[index] = slot[0].cached
                if slot[0].cached.count == SPILLED:
                    prefetch(self.ids_of(cython.address(slot[0].cached)))
            elif slot and not slot[0].key.high:
                self._claim(slot, word, size, index)
                if size <= LONGEST_SHORT_WORD:
                    prefetch(home_of(self._seeds, self._seed_bits, batch[0].keys + index))
                new_words[new_count].text, new_words[new_count].size = word, size
                new_words[new_count].index = index
                new_count += 1
            else:
                batch[0].unresolved[unresolved] = index
                unresolved += 1
        has_uncached: cython.bint = self._learn(new_words, new_count, work) if new_count else False
        for place in range(unresolved):
            index = batch[0].unresolved[place]
            size = words[index].stop - words[index].start
            slot = self._probe(data + words[index].start, size, index)
            batch[0].entries[index].count = UNCACHED
            if slot and slot[0].key.high:
                batch[0].entries[index] = slot[0].cached
            has_uncached |= batch[0].entries[index].count == UNCACHED
        return has_uncached

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _probe(self, word: p_u8, size: isize, index: isize) -> p_Slot:
        """The word's slot, or an empty one, or NULL if it can't be cached."""
        home, key = self.batch.homes[index], self.batch.keys + index
        if size > LONGEST_WORD or not self.model.is_repeatable:
            return NULL
        for step in range(MOST_PROBES):
            slot = home + step
            if not slot[0].key.high:
                return slot
            if not same_key(cython.address(slot[0].key), key):
                continue
            if size > LONGEST_SHORT_WORD:
                if memcmp(self.spills.items() + slot[0].cached.ids[WORD_PLACE], word, size):
                    continue
            elif slot - home_of(self._slots, self._bits, cython.address(home[0].key)) < MOST_PROBES:
                # The swap brings frequent words to their home slots. The word that it moves must
                # stay within `MOST_PROBES` of its own home slot, or it could not be found.
                home[0], slot[0] = slot[0], home[0]
                return home
            return slot
        return NULL

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _claim(self, slot: p_Slot, word: p_u8, size: isize, index: isize) -> cython.int:
        if size > LONGEST_SHORT_WORD:
            numbers = (size + 3) // 4
            memcpy(self.spills.end(numbers), word, size)
            slot[0].cached.ids[WORD_PLACE] = self.spills.size
            self.spills.size += numbers
        slot[0].key, slot[0].cached.count = self.batch.keys[index], UNCACHED
        self._count += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _learn(self, words: p_NewWord, count: isize, work: Workspace) -> cython.bint:
        """Store new words' tokens from the seeds or the model. Returns whether any can't be."""
        unseeded: isize = 0
        for place in range(count):
            word = words + place
            key = self.batch.keys + word[0].index
            seed: p_Slot = NULL
            if word[0].size <= LONGEST_SHORT_WORD:
                seed = find_short(home_of(self._seeds, self._seed_bits, key), key)
            if seed and seed[0].key.high:
                self.batch.entries[word[0].index] = seed[0].cached
                self._probe(word[0].text, word[0].size, word[0].index)[0].cached = seed[0].cached
            else:
                words[unseeded] = word[0]
                unseeded += 1
        # These words are out of their order, so they must not change the running score.
        running_score, work.running_score = work.running_score, 0.0
        self.model.tokenize_all(words, unseeded, self._is_byte_level, work)
        work.running_score = running_score
        has_uncached: cython.bint = False
        for place in range(unseeded):
            word = words + place
            slot = self._probe(word[0].text, word[0].size, word[0].index)
            tokens = work.tokens.items() + word[0].first
            if word[0].is_repeatable and has_plain_spans(word, tokens):
                self._store(cython.address(slot[0].cached), word, tokens)
            else:
                has_uncached = True
            self.batch.entries[word[0].index] = slot[0].cached
        return has_uncached

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _store(self, cached: p_CacheEntry, word: p_NewWord, tokens: p_Token) -> cython.int:
        count = word[0].count
        if count <= INLINE_TOKENS and word[0].size <= LONGEST_SHORT_WORD:
            cached[0].count = count
        else:
            numbers = count + (count + 3) // 4
            self.spills.end(numbers)
            cached[0].ids[TOKENS_PLACE], cached[0].ids[TOKENS_COUNT] = self.spills.size, count
            cached[0].count = SPILLED
            self.spills.size += numbers
        ids, stops = self.ids_of(cached), self.stops_of(cached)
        for index in range(count):
            ids[index], stops[index] = tokens[index].id, tokens[index].stop
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _tokenize_in_order(
        self, data: p_u8, words: p_Span, count: isize, work: Workspace
    ) -> cython.int:
        """Have the model tokenize each `UNCACHED` word, and keep the running score up to date."""
        word = cython.declare(NewWord)
        keeps_running_score, scores = self.model.keeps_running_score, self.model.scores
        for index in range(count):
            cached = self.batch.entries + index
            word.text, word.size = data + words[index].start, words[index].stop - words[index].start
            may_reset: cython.bint = keeps_running_score and self.model.may_reset(
                work.running_score, word.size
            )
            if cached[0].count == UNCACHED or may_reset:
                self.model.tokenize_all(cython.address(word), 1, self._is_byte_level, work)
                cached[0].ids[TOKENS_PLACE], cached[0].ids[TOKENS_COUNT] = word.first, word.count
                cached[0].count = FROM_MODEL
            elif keeps_running_score:
                ids, size = self.ids_of(cached), count_of(cached)
                work.running_score = add_scores(work.running_score, scores, ids, size)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _make_room(self) -> cython.void:
        """Double the table, or empty it if it or the spills are at their bound or memory is out."""
        may_grow: cython.bint = self._bits < _MOST_BITS and self.spills.size <= _MOST_SPILLS
        if not (may_grow and self._larger.try_table(slots_size(self._bits + 1))):
            memset(self._slots, 0, slots_size(self._bits))
            self._count = self.spills.size = 0
            return
        slots = cython.cast(p_Slot, self._larger.data)
        self._count = move_slots(self._slots, self._bits, slots, self._bits + 1)
        self._slots, self._bits = slots, self._bits + 1
        self._memory.swap(self._larger)
        self._larger.release()
