"""Training WordLevel: the most frequent words."""

from pytok_port.components.definition import Definition, Fields
from pytok_port.trainers.base import Trainer
from pytok_port.trainers.progress import Progress


class WordLevelTrainer(Trainer):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.min_frequency = fields.get("min_frequency", int, 0)

    def train(self, words: dict[str, int], report: Progress) -> Definition:  # noqa: ARG002
        frequent = [word for word, count in words.items() if count >= self.min_frequency]
        frequent.sort(key=lambda word: (-words[word], word))
        tokens = [*self.special_texts, *frequent][: self.vocab_size]
        return {"vocab": {token: token_id for token_id, token in enumerate(tokens)}}
