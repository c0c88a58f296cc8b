"""What every trainer provides."""

from abc import ABC, abstractmethod
from collections import Counter

from pytok_port.components.added_tokens import read_new_tokens
from pytok_port.components.definition import Definition, Fields, checked
from pytok_port.engine.pipeline import Pipeline
from pytok_port.trainers.progress import Progress


class Trainer(ABC):
    default_vocab_size = 30_000

    def __init__(self, fields: Fields) -> None:
        self.vocab_size = fields.get("vocab_size", int, self.default_vocab_size)
        self.show_progress = fields.get("show_progress", bool, default=True)
        self.special_tokens = read_new_tokens(fields.get("special_tokens", list, []), special=True)
        self.special_texts = [token.content for token in self.special_tokens]

    def inherit(self, pipeline: Pipeline) -> None:  # noqa: B027 - most trainers inherit nothing
        """Take what the options leave open from the tokenizer that is being trained."""

    @abstractmethod
    def train(self, words: dict[str, int], report: Progress) -> Definition:
        """The fields of the model that training sets."""


def read_alphabet(fields: Fields) -> set[str]:
    """The first character of each entry of `initial_alphabet`."""
    entries = fields.get("initial_alphabet", list, [])
    return {checked(entry, str, f"{fields.path}.initial_alphabet")[:1] for entry in entries} - {""}


def count_chars(words: dict[str, int]) -> Counter[str]:
    # Words of the same count are joined, so that the loop over characters runs in C.
    by_count: dict[int, list[str]] = {}
    for word, count in words.items():
        by_count.setdefault(count, []).append(word)
    chars: Counter[str] = Counter()
    for count, group in by_count.items():
        chars.update({char: n * count for char, n in Counter("".join(group)).items()})
    return chars
