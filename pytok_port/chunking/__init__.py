"""Cutting a text into chunks that fit a token budget."""

from typing import Literal, NamedTuple

from pytok_port.chunking.budget import Chunker
from pytok_port.engine import Engine
from pytok_port.engine.guarded import SpecialTokens
from pytok_port.errors import TokenizerError

Format = Literal["markdown", "prose", "code"]


class Chunk(NamedTuple):
    """A slice of a text, its byte positions there, and its count of `tokens`."""

    text: str
    start: int
    stop: int
    tokens: int

    @property
    def headings(self) -> list[str]:
        """The titles that a chunk of Markdown stands under, outermost first."""
        return []


def chunk(
    engine: Engine,
    text: bytes,
    max_tokens: int,
    overlap: int,
    add_special_tokens: bool,
    special_tokens: SpecialTokens,
) -> list[tuple[int, int, int]]:
    """The start, stop and token count of each chunk."""
    if not isinstance(max_tokens, int) or not isinstance(overlap, int):
        raise TokenizerError("max_tokens and overlap must be integers")
    special = engine.count([b""], add_special_tokens)
    if max_tokens <= special:
        raise TokenizerError(
            f"max_tokens is {max_tokens}, which leaves no room beside {special} special tokens"
        )
    if not 0 <= overlap < max_tokens:
        raise TokenizerError(f"overlap must be from 0 to {max_tokens - 1}, below max_tokens")
    if special_tokens == "error":
        # Once for the whole text, so that the error's position is one in it.
        engine.guarding("error").encoder.count(text)
    engine = engine.guarding("text" if special_tokens == "error" else special_tokens)
    return list(
        Chunker(engine, text, max_tokens, max_tokens - special, add_special_tokens).run(overlap)
    )
