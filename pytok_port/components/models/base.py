"""What every model provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Set
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

from pytok_port import kernels
from pytok_port._lazy import cached_property
from pytok_port.components.definition import Component, Definition, Fields
from pytok_port.components.models.vocabulary import Packed, Vocabulary
from pytok_port.errors import TokenizerError
from pytok_port.limits import Limits
from pytok_port.unicode.charset import CharSet

# An id, and the bytes of the word that it covers.
Token = tuple[int, int, int]

MARKER = "\u2581"


@dataclass
class RunningScore:
    """The score of a text so far. Only a SentencePiece Unigram's choices depend on it."""

    score: float = 0.0


class Model(Component, ABC):
    """`definition` holds the options alone. The large fields are `vocabulary` and `table`."""

    # Whether `tokenize` reads and updates the running score.
    keeps_running_score = False
    # The token whose text is whatever it covers, and not its vocabulary entry.
    verbatim_id: int | None = None
    # Whether the kernel can take words as raw bytes, in place of byte characters.
    kernel_reads_bytes = False
    # Whether the kernel reads each space as a `MARKER`. The plain path never does.
    reads_spaces = False
    # The largest id that the kernel can hold.
    kernel_id_limit: ClassVar[int] = 2**31 - 1

    def __init__(self, fields: Fields, vocabulary: Vocabulary, table: Packed) -> None:
        super().__init__(fields)
        self.vocabulary = vocabulary
        self.table = table

    @classmethod
    def read_tables(cls, fields: Fields, limits: Limits) -> tuple[Vocabulary, bytes]:
        """Flatten the large fields of the model's JSON."""
        return Vocabulary.read(fields.get("vocab", dict), f"{fields.path}.vocab", limits), b""

    def write_tables(self) -> Definition:
        """The inverse of `read_tables`."""
        return {"vocab": dict(sorted(self.vocabulary.entries(), key=lambda entry: entry[1]))}

    def without(self, ids: Set[int]) -> Self:
        """A copy that never gives these ids, and tokenizes their texts in another way."""
        reduced = copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(reduced, name)
        kept = [entry for entry in self.vocabulary.entries() if entry[1] not in ids]
        limits = Limits(max_token_id=self.vocabulary.highest_id)
        reduced.vocabulary = Vocabulary.of(
            [token for token, _ in kept], [n for _, n in kept], limits
        )
        return reduced

    @abstractmethod
    def tokenize(self, word: str, running_score: RunningScore) -> list[Token]: ...

    @abstractmethod
    def build_kernel(self) -> "kernels.Model": ...

    @cached_property
    def kernel(self) -> "kernels.Model":
        return self.build_kernel()

    @cached_property
    def reading_spaces(self) -> Self | None:
        """A copy that `reads_spaces`, if the kernel can."""
        if not self.can_read_spaces():
            return None
        reader = copy(self)
        reader.reads_spaces = True
        for name in ("kernel", "_seeds"):
            vars(reader).pop(name, None)
        return reader

    def can_read_spaces(self) -> bool:
        return False

    def kernel_table(self, job: str, build: Callable[[], memoryview]) -> memoryview:
        """A table that differs if the kernel `reads_spaces`."""
        return self.vocabulary.tables.get(f"{job} {self.reads_spaces}", build)

    @property
    def repeatable(self) -> bool:
        """Whether a word always gives the same tokens, so that they can be cached."""
        return not self.keeps_running_score

    def find_joiners(self) -> set[str] | None:
        """The characters that may share a token with a `MARKER` after them.

        After any other character, a word can be split before a marker with no change to its
        tokens. None if no split point is known to be safe.
        """
        return None

    @cached_property
    def joiners(self) -> frozenset[str] | None:
        """What `find_joiners` gives, which takes a pass over the vocabulary."""

        def listed() -> list[str] | None:
            found = self.find_joiners()
            return None if found is None else sorted(found)

        joiners = self.vocabulary.tables.fact("joiners", listed)
        return None if joiners is None else frozenset(joiners)

    def kernel_seeds(self, *, is_byte_level: bool) -> memoryview:
        """The seeds of a word cache. If `is_byte_level`, their words are raw bytes."""
        if is_byte_level not in self._seeds:
            build = partial(kernels.build_seeds, self.kernel, is_byte_level, self.reads_spaces)
            self._seeds[is_byte_level] = self.kernel_table(f"seeds {is_byte_level}", build)
        return self._seeds[is_byte_level]

    @cached_property
    def _seeds(self) -> dict[bool, memoryview]:
        return {}

    def kernel_trie(self, hidden: set[int], prefix: bytes | None) -> memoryview:
        build = partial(kernels.build_trie, self.vocabulary.kernel, hidden, prefix)
        return self.vocabulary.tables.get("trie", build)

    def kernel_cut(self) -> "kernels.PreTokenizerStep | None":
        if self.joiners is None:
            return None
        return kernels.CutAtMarkers(self._kernel_joiners())

    def kernel_byte_cut(self) -> "kernels.PreTokenizerStep | None":
        """As `kernel_cut`, for words of raw bytes."""
        return None

    def kernel_cut_anywhere(self, hidden: set[int] | None) -> "kernels.PreTokenizerStep":
        """For a model with `joiners` whose tokens are their own texts.

        If unknown characters fuse, `hidden` has the ids that never match. Otherwise it is None.
        """
        build = partial(kernels.build_neighbours, self.vocabulary.kernel, hidden, self.reads_spaces)
        return kernels.CutAnywhere(self.kernel_table("neighbours", build), self._kernel_joiners())

    def _kernel_joiners(self) -> "kernels.CharSet":
        joiners = set(self.joiners or "")
        if self.reads_spaces and MARKER in joiners:
            joiners.add(" ")
        return kernels.CharSet(CharSet.of(joiners).bounds)

    def unknown_id(self) -> int | None:
        token = self.definition.get("unk_token")
        return None if token is None else self.vocabulary.id_of(token)

    def missing_unknown(self) -> str:
        return (
            f"the text needs the unknown token {self.definition.get('unk_token')!r}, "
            "which is not in the vocabulary"
        )

    def require_unknown(self) -> int:
        if (token_id := self.unknown_id()) is None:
            raise TokenizerError(self.missing_unknown())
        return token_id

    def kernel_arguments(self) -> "tuple[kernels.Vocabulary, int | None, str]":
        return self.vocabulary.kernel, self.unknown_id(), self.missing_unknown()
