"""What every model provides. The base class itself is WordLevel.

A model gets a batch of `NewWord`s, adds each one's tokens to `work.tokens`, and notes in the word
where they are. Invariant: a model never changes after its `__init__`, so threads can share it.
"""

import cython
from cython.cimports.libc.math import fabs
from cython.cimports.pytok_port.kernels.layouts import p_NewWord
from cython.cimports.pytok_port.kernels.native import f64, i32, isize, p_f64, p_i32, p_u8

from pytok_port.errors import TokenizerError
from pytok_port.kernels.base.vocabulary import Vocabulary
from pytok_port.kernels.base.workspace import Workspace


@cython.cclass
class Model:
    """`missing_unknown` is the error message for text that needs an `unknown` that is None."""

    vocabulary: Vocabulary
    unknown: i32
    # This is false if no word's tokens may be cached.
    is_repeatable: cython.bint
    # These are for a SentencePiece Unigram, as `cache.running_score` describes.
    keeps_running_score: cython.bint
    scores: p_f64
    largest_gain: f64
    reset_beyond: f64
    _missing_unknown: str

    def __init__(self, vocabulary: Vocabulary, unknown: int | None, missing_unknown: str) -> None:
        self.vocabulary, self._missing_unknown = vocabulary, missing_unknown
        self.unknown = -1 if unknown is None else unknown
        self.is_repeatable = True

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def require_unknown(self) -> i32:
        if self.unknown < 0:
            self._refuse_unknown()
        return self.unknown

    @cython.cfunc
    @cython.final
    @cython.with_gil
    @cython.exceptval(-1)
    def _refuse_unknown(self) -> cython.int:
        raise TokenizerError(self._missing_unknown)

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def may_reset(self, running_score: f64, size: isize) -> cython.bint:
        """Whether the running score could be set back to zero within a word of this size."""
        return fabs(running_score) + size * self.largest_gain > self.reset_beyond

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def tokenize_all(
        self, words: p_NewWord, count: isize, is_byte_level: cython.bint, work: Workspace
    ) -> cython.int:
        """Add each word's tokens to `work.tokens`, and note in the word where they are.

        If `is_byte_level`, the words are raw bytes, which only BPE can take.
        """
        for index in range(count):
            word = words + index
            word[0].first, word[0].is_repeatable = work.tokens.size, True
            self.tokenize(word, work)
            word[0].count = work.tokens.size - word[0].first
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def tokenize(self, word: p_NewWord, work: Workspace) -> cython.int:
        """Add one word's tokens to `work.tokens`."""
        token_id = self.vocabulary.find(word[0].text, word[0].size)
        if token_id < 0:
            token_id = self.require_unknown()
        return work.tokens.add(token_id, 0, word[0].size)


@cython.cfunc
@cython.exceptval(-1)
def read_byte_ids(target: p_i32, ids: list[int | None]) -> cython.int:
    """Copy an id for each of the 256 bytes, with -1 for a missing one."""
    for byte in range(256):
        token_id = ids[byte]
        target[byte] = -1 if token_id is None else token_id
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def has_all_bytes(byte_ids: p_i32, text: p_u8, size: isize) -> cython.bint:
    signs: i32 = 0
    for index in range(size):
        signs |= byte_ids[text[index]]
    return signs >= 0
