"""WordPiece, as `components.models.wordpiece` defines it: the longest token, again and again.

Invariant: either tokens cover all of a word, or the whole word is one unknown token.
"""

import cython
from cython.cimports.pytok_port.kernels.layouts import p_NewWord
from cython.cimports.pytok_port.kernels.native import isize

from pytok_port.kernels.base.trie import AFTER_PREFIX, WHOLE_TOKENS, Trie
from pytok_port.kernels.base.vocabulary import Vocabulary
from pytok_port.kernels.base.workspace import Workspace
from pytok_port.kernels.models.model import Model


@cython.final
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
        trie: memoryview,
        longest_word: isize,
    ) -> None:
        super().__init__(vocabulary, unknown, missing_unknown)
        self._trie, self._longest_word = Trie(trie, vocabulary), longest_word

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def tokenize(self, word: p_NewWord, work: Workspace) -> cython.int:
        text, size = word[0].text, cython.cast(isize, word[0].size)
        chars: isize = 0
        for position in range(size if size > self._longest_word else 0):
            chars += text[position] & 0xC0 != 0x80
        if chars > self._longest_word:
            return work.tokens.add(self.require_unknown(), 0, size)
        found = work.found.end(self._trie.longest)
        start: isize = 0
        while start < size:
            work.spend(min(self._trie.longest, size - start))
            root = AFTER_PREFIX if start else WHOLE_TOKENS
            count = self._trie.prefixes(text, start, size, root, found)
            if not count:
                work.tokens.size = word[0].first
                return work.tokens.add(self.require_unknown(), 0, size)
            work.tokens.add(found[count - 1].id, start, found[count - 1].stop)
            start = found[count - 1].stop
        return 0
