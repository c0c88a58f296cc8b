"""WordPiece: the longest known piece, again and again."""

from pytok_port import kernels
from pytok_port.components.definition import Fields
from pytok_port.components.models.base import Model, RunningScore, Token
from pytok_port.components.models.vocabulary import Packed, Vocabulary


class WordPiece(Model):
    def __init__(self, fields: Fields, vocabulary: Vocabulary, table: Packed) -> None:
        super().__init__(fields, vocabulary, table)
        fields.get("unk_token", str, "[UNK]")
        self.prefix = fields.get("continuing_subword_prefix", str, "##")
        self.longest_word = fields.get("max_input_chars_per_word", int, 100)

    def tokenize(self, word: str, running_score: RunningScore) -> list[Token]:  # noqa: ARG002
        """With "un" and "##do" known, "undo" is those two, and "undid" is one unknown token."""
        known = self.vocabulary.id_by_token
        tokens: list[Token] = []
        start = position = 0
        while start < len(word) <= self.longest_word:
            prefix = self.prefix if start else ""
            ends = range(len(word), start, -1)
            end = next((end for end in ends if prefix + word[start:end] in known), None)
            if end is None:
                break
            size = len(word[start:end].encode())
            tokens.append((known[prefix + word[start:end]], position, position + size))
            start, position = end, position + size
        return tokens if start == len(word) else [(self.require_unknown(), 0, len(word.encode()))]

    def build_kernel(self) -> "kernels.Model":
        return kernels.WordPiece(
            *self.kernel_arguments(),
            trie=self.kernel_trie(set(), self.prefix.encode()),
            longest_word=self.longest_word,
        )
