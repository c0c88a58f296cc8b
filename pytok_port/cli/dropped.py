"""Telling the user of `encode` that the tokenizer's truncation has dropped tokens."""

from pytok_port.cli.corpus import Document
from pytok_port.cli.output import warn
from pytok_port.tokenizer import Tokenizer


class DroppedTokens:
    """Names the first truncated document and only counts the others, as there may be millions."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._truncation = tokenizer.definition("truncation")
        self._documents = 0

    def note(self, document: Document) -> None:
        self._documents += 1
        if self._documents == 1:
            line = f", line {document.line}" if document.line else ""
            name = "the input" if document.file == "-" else document.file
            warn(
                f"tokens of {name}{line} were dropped, as this tokenizer truncates to "
                f"{self._truncation['max_length']}; give --no-truncation to keep them"
            )

    def sum_up(self) -> None:
        if self._documents > 1:
            warn(f"{self._documents} documents were truncated")
