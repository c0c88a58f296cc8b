"""Cutting a text into chunks that fit a token budget."""

import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, get_args
from weakref import WeakSet

from pytok_port.chunking import code, prose
from pytok_port.chunking.budget import Budget
from pytok_port.chunking.chunker import Chunker
from pytok_port.chunking.markdown import Outline
from pytok_port.chunking.structured import StructuredChunker
from pytok_port.components.definition import refuse
from pytok_port.engine import Engine, footprint
from pytok_port.engine.guarded import SpecialTokens
from pytok_port.errors import TokenizerError, TooLongError
from pytok_port.text.utf8 import Text

Format = Literal["markdown", "prose", "code"]
# A chunk's start, stop, count of tokens and headings.
Span = tuple[int, int, int, list[str]]

_LONE_CR = re.compile(rb"\r(?!\n)")
_warned: WeakSet[Engine] = WeakSet()


class _Fields(NamedTuple):
    text: str
    start: int
    stop: int
    tokens: int


class Chunk(_Fields):
    """A slice of a text, its byte positions there, and its count of `tokens`.

    It unpacks and compares as those four. A chunk of Markdown also has `headings`, which `_replace`
    and `_asdict` keep.
    """

    __slots__ = ()

    def __new__(
        cls, text: str, start: int, stop: int, tokens: int, *, headings: Iterable[str] | None = None
    ) -> Self:
        if headings is None:
            return super().__new__(cls, text, start, stop, tokens)
        # A plain chunk has no room for attributes, but a caller's subclass usually has.
        kind: Any = _HeadedChunk if cls is Chunk else cls
        chunk: Self = super().__new__(kind, text, start, stop, tokens)
        vars(chunk)["_headings"] = list(headings)
        return chunk

    @property
    def headings(self) -> list[str]:
        """The titles that a chunk of Markdown stands under, outermost first."""
        return list(getattr(self, "_headings", ()))

    def _asdict(self) -> dict[str, Any]:
        fields = super()._asdict()
        return fields | {"headings": self.headings} if hasattr(self, "_headings") else fields

    def _replace(self, /, **changes: Any) -> Self:
        headings = changes.pop("headings", getattr(self, "_headings", None))
        changed = super()._replace(**changes)
        return changed if headings is None else type(self)(*changed, headings=headings)

    __replace__ = _replace


class _HeadedChunk(Chunk):
    """A chunk with a `__dict__` for its headings. Pickles name this class, so it can't move."""

    def __repr__(self) -> str:
        plain = repr(Chunk(*self))
        return f"{plain.removesuffix(')')}, headings={self.headings})" if self.headings else plain


def _chunk_at(text: bytes, span: Span, form: Format | None) -> Chunk:
    start, stop, tokens, headings = span
    content = text[start:stop].decode()
    return Chunk(content, start, stop, tokens, headings=headings if form == "markdown" else None)


@dataclass(frozen=True)
class Splitter:
    """An engine with the options of `Tokenizer.chunk`, which it checks."""

    engine: Engine
    max_tokens: int
    overlap: int
    add_special_tokens: bool
    special_tokens: SpecialTokens
    format: Format | None = None
    prefix: bytes = b""

    def __post_init__(self) -> None:
        if not isinstance(self.max_tokens, int) or not isinstance(self.overlap, int):
            raise TokenizerError("max_tokens and overlap must be integers")
        if self.format not in (None, *get_args(Format)):
            refuse("format", '"markdown", "prose" or "code"', self.format)
        taken = self._counting.count([self.prefix], self.add_special_tokens)
        if self.max_tokens <= taken:
            what = "tokens of the prefix and special tokens" if self.prefix else "special tokens"
            raise TooLongError(
                f"max_tokens is {self.max_tokens}, which leaves no room beside {taken} {what}",
                tokens=taken,
                max_tokens=self.max_tokens,
            )
        if not 0 <= self.overlap < self.max_tokens:
            raise TokenizerError(
                f"overlap must be from 0 to {self.max_tokens - 1}, below max_tokens"
            )

    @property
    def _counting(self) -> Engine:
        mode = self.special_tokens
        return self.engine.guarding("text" if mode == "error" else mode)

    def spans(self, text: bytes) -> Iterator[Span]:
        if self.special_tokens == "error":
            # Check the whole text first, so that the error's position counts from the text's start.
            self.engine.guarding("error").encoder.count(text)
        budget = Budget(self._counting, text, self.max_tokens, self.prefix, self.add_special_tokens)
        lines = _LONE_CR.sub(b"\n", text) if self.format else text
        outline = Outline(lines, self.engine.limits) if self.format == "markdown" else None
        chunker: Chunker
        if outline:
            chunker = StructuredChunker(budget, self.overlap, outline.cuts)
        elif self.format:
            source = prose if self.format == "prose" else code
            chunker = StructuredChunker(budget, self.overlap, source.find_cuts(lines))
        else:
            chunker = Chunker(budget, self.overlap)
        for start, stop, tokens in chunker.run():
            content = min(chunker.blanks.next_content(start), stop - 1)
            yield start, stop, tokens, outline.headings_at(content) if outline else []

    def warn_of_truncation(self) -> None:
        """Warn, once for each tokenizer, if its truncation would shorten a chunk."""
        truncation = self.engine.truncation
        if truncation and truncation.max_length < self.max_tokens and self.engine not in _warned:
            _warned.add(self.engine)
            warnings.warn(
                f"this tokenizer truncates to {truncation.max_length} tokens, so encode will drop "
                f"part of a chunk of up to {self.max_tokens}: lower max_tokens, or use "
                "tokenizer.replace(truncation=None)",
                stacklevel=4,
            )


def chunk(
    engine: Engine,
    text: Text | list[str] | list[bytes],
    max_tokens: int | None,
    overlap: int,
    form: Format | None,
    prefix: Text,
    add_special_tokens: bool,
    special_tokens: SpecialTokens,
) -> list[Chunk] | list[list[Chunk]]:
    """The chunks of a text, or a list of them for each of a list of texts."""
    if max_tokens is None and engine.config:
        max_tokens = engine.config.max_length
    if max_tokens is None:
        raise TokenizerError("max_tokens must be given, as this tokenizer has no max_length")
    splitter = Splitter(
        engine,
        max_tokens,
        overlap,
        add_special_tokens,
        special_tokens,
        form,
        engine.checked(prefix),
    )
    splitter.warn_of_truncation()
    lone = not isinstance(text, list)
    batch = engine.checked_batch(text) if isinstance(text, list) else [engine.checked(text)]
    found = engine.each(
        lambda one: list(splitter.spans(one[0])), batch, None if lone else 0, lone=lone
    )
    results, size = [], 0
    for data, spans in zip(batch, found, strict=True):
        size += sum(footprint.CHUNK + stop - start for start, stop, _, _ in spans)
        footprint.check(engine.limits, size, "the chunks")
        results.append([_chunk_at(data, span, form) for span in spans])
    return results[0] if lone else results
