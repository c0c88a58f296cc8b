"""WordPiece, as `components.models.wordpiece` defines it."""

import cython
from cython.cimports.pytok_port.kernels.model import Model
from cython.cimports.pytok_port.kernels.native import isize, p_u8
from cython.cimports.pytok_port.kernels.trie import Trie
from cython.cimports.pytok_port.kernels.vocabulary import Vocabulary


@cython.cclass
class WordPiece(Model):
    _trie: Trie
    _longest_word: isize

    def __init__(
        self,
        vocabulary: Vocabulary,
        unknown: int | None,
        missing_unknown: str,
        *,
        prefix: bytes,
        longest_word: isize,
    ) -> None:
        super().__init__(vocabulary, unknown, missing_unknown)
        self._trie = Trie(vocabulary, set(), prefix)
        self._longest_word = longest_word

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def tokenize(self, word: p_u8, size: isize) -> isize:
        chars: isize = 0
        for position in range(size if size > self._longest_word else 0):
            chars += word[position] & 0xC0 != 0x80
        if chars > self._longest_word:
            return self.whole(self.require_unknown(), size)
        tokens = self.room(size)
        start: isize = 0
        count: isize = 0
        while start < size:
            found = self._trie.prefixes(word, start, size, 2 if start else 1)
            if not found:
                return self.whole(self.require_unknown(), size)
            tokens[count] = self._trie.found[found - 1]
            tokens[count].start = start
            start = tokens[count].stop
            count += 1
        return count
