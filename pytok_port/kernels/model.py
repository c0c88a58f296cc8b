"""What every model provides. As it stands, this is WordLevel."""

import cython
from cython.cimports.pytok_port.kernels.buffers import Buffer
from cython.cimports.pytok_port.kernels.native import Token, isize, p_Token, p_u8, u32
from cython.cimports.pytok_port.kernels.vocabulary import Vocabulary

from pytok_port.errors import TokenizerError


@cython.cclass
class Model:
    """`missing_unknown` is the error message for text that needs an `unknown` that is None."""

    def __init__(self, vocabulary: Vocabulary, unknown: int | None, missing_unknown: str) -> None:
        self.vocabulary = vocabulary
        self.unknown = -1 if unknown is None else unknown
        self.missing_unknown = missing_unknown
        self._tokens = Buffer()
        # Whether the tokens of the last word may be cached.
        self.repeatable: cython.bint = True
        self.keeps_tally = False
        self.tally = 0.0

    @cython.cfunc
    def room(self, count: isize) -> p_Token:
        size: isize = count * cython.sizeof(Token)
        if size > self._tokens.capacity:
            self._tokens.reserve(size)
        self.tokens = cython.cast(p_Token, self._tokens.data)
        return self.tokens

    @cython.cfunc
    @cython.exceptval(0, check=True)
    def require_unknown(self) -> u32:
        if self.unknown < 0:
            raise TokenizerError(self.missing_unknown)
        return self.unknown

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def whole(self, token_id: u32, size: isize) -> isize:
        """Make the word one token."""
        tokens = self.room(1)
        tokens[0].id, tokens[0].start, tokens[0].stop = token_id, 0, size
        return 1

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def tokenize(self, word: p_u8, size: isize) -> isize:
        """Put the word's tokens in `tokens`, and count them."""
        token_id = self.vocabulary.find(word, size)
        return self.whole(
            self.require_unknown() if token_id < 0 else cython.cast(u32, token_id), size
        )

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def tokenize_spelled(self, word: p_u8, size: isize) -> isize:
        """As `tokenize` on the word in GPT-2's alphabet, with spans in the word as it is given."""
        raise NotImplementedError

    @cython.cfunc
    @cython.exceptval(check=False)
    def replay(self, count: isize, size: isize) -> cython.bint:
        """Add cached `tokens` to the tally. False if the word has to be tokenized after all."""
        return True
