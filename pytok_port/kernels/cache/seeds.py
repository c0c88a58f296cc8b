"""The *seeds*: cache entries for the words that are tokens, in a table that all word caches share.

Many new words are whole tokens, and a seed spares them the model. The table has the layout of
`word_slots.py`. Invariant: a seed is what the model gives for its word, even if that is several
tokens.
"""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.pytok_port.kernels.layouts import (
    BATCH,
    INLINE_TOKENS,
    NewWord,
    p_NewWord,
    p_Slot,
    p_Token,
)
from cython.cimports.pytok_port.kernels.native import (
    blocks_in,
    from_byte_chars,
    is_utf8,
    isize,
    p_u8,
    prefetch,
    unmark,
)

from pytok_port.errors import TokenizerError
from pytok_port.kernels.base.buffers import Buffer, Bytes, Spans
from pytok_port.kernels.base.tables import Table
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.cache.word_slots import (
    LONGEST_SHORT_WORD,
    find_short,
    has_plain_spans,
    home_of,
    key_of,
    slots_size,
)
from pytok_port.kernels.models.model import Model

# The later tokens of a large vocabulary are too rare to be worth their time and memory.
_MOST_SEEDS = cython.declare(cython.const[isize], 120_000)


def build_seeds(model: Model, is_byte_level: bool, reads_spaces: bool) -> memoryview:
    """A table of `word_slots` with the inline entries of the vocabulary's first short tokens."""
    vocabulary = model.vocabulary
    count = min(vocabulary.count, _MOST_SEEDS) if model.is_repeatable else 0
    bits: cython.int = int(2 * count + 1).bit_length()
    table: Table = Table(slots_size(bits))
    texts: Bytes = Bytes()
    words: Spans = Spans()
    for entry in range(count):
        size = vocabulary.size_of(entry)
        word = cython.cast(p_u8, memcpy(texts.end(size), vocabulary.text_of(entry), size))
        size = from_byte_chars(word, size) if is_byte_level else size
        size = unmark(word, size) if reads_spaces else size
        if 0 < size <= LONGEST_SHORT_WORD and (is_byte_level or is_utf8(word, size)):
            words.add(texts.size, texts.size + size)
            texts.size += size
    work: Workspace = Workspace()
    memory: Buffer = Buffer()
    batch = cython.cast(p_NewWord, memory.reserve(BATCH * cython.sizeof(NewWord)))
    for batch_number in range(blocks_in(words.size, BATCH)):
        first = batch_number * BATCH
        count = min(BATCH, words.size - first)
        for index in range(count):
            span = words.items()[first + index]
            batch[index].text, batch[index].size = texts.data + span.start, span.stop - span.start
            key = key_of(batch[index].text, batch[index].size)
            prefetch(home_of(cython.cast(p_Slot, table.data), bits, cython.address(key)))
        work.tokens.size, work.running_score = 0, 0.0
        try:
            model.tokenize_all(batch, count, is_byte_level, work)
        except TokenizerError:
            # The model refuses some token's text. Seeds only save time, so the batch is skipped.
            continue
        for index in range(count):
            _add_seed(cython.cast(p_Slot, table.data), bits, batch + index, work.tokens.items())
    return table.view()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _add_seed(slots: p_Slot, bits: cython.int, word: p_NewWord, all_tokens: p_Token) -> cython.void:
    tokens = all_tokens + word[0].first
    key = key_of(word[0].text, word[0].size)
    slot = find_short(home_of(slots, bits, cython.address(key)), cython.address(key))
    is_inline: cython.bint = word[0].count <= INLINE_TOKENS and has_plain_spans(word, tokens)
    if slot and is_inline and word[0].is_repeatable:
        slot[0].key, slot[0].cached.count = key, word[0].count
        for index in range(word[0].count):
            slot[0].cached.ids[index] = tokens[index].id
            slot[0].cached.stops[index] = tokens[index].stop
