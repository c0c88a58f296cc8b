"""WordLevel: one token for each word."""

from pytok_port import kernels
from pytok_port.components.definition import Fields
from pytok_port.components.models.base import Model, RunningScore, Token
from pytok_port.components.models.vocabulary import Packed, Vocabulary


class WordLevel(Model):
    def __init__(self, fields: Fields, vocabulary: Vocabulary, table: Packed) -> None:
        super().__init__(fields, vocabulary, table)
        fields.get("unk_token", str, "<unk>")

    def tokenize(self, word: str, running_score: RunningScore) -> list[Token]:  # noqa: ARG002
        token_id = self.vocabulary.id_by_token.get(word)
        return [(self.require_unknown() if token_id is None else token_id, 0, len(word.encode()))]

    def build_kernel(self) -> "kernels.Model":
        return kernels.Model(*self.kernel_arguments())
