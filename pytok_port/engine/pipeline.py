"""The stages that are costly to set up: everything but post-processing, truncation and padding."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from pytok_port import kernels
from pytok_port._lazy import cached_property
from pytok_port.components.added_tokens import AddedToken, AddedTokens, Finder
from pytok_port.components.decoders import Decoder
from pytok_port.components.models.base import Model
from pytok_port.components.normalizers import Normalizer
from pytok_port.components.piece_decoder import PieceDecoder
from pytok_port.components.pre_tokenizer_steps import Step, ToByteChars
from pytok_port.components.pre_tokenizers import PreTokenizer
from pytok_port.engine.decoding.detokenizer import Detokenizer
from pytok_port.engine.decoding.lost_spaces import markers_around
from pytok_port.engine.decoding.piece_detokenizer import PieceDetokenizer
from pytok_port.engine.plain_encoder import PlainEncoder
from pytok_port.engine.unmarking import KernelSteps, kernel_steps, steps_that_leave_spaces
from pytok_port.limits import Limits

T = TypeVar("T")

_MOST_DERIVED = 32


@dataclass(frozen=True, eq=False)
class Pipeline:
    model: Model
    added_tokens: AddedTokens = field(default_factory=AddedTokens)
    normalizer: Normalizer | None = None
    pre_tokenizer: PreTokenizer | None = None
    decoder: Decoder | None = None

    def __post_init__(self) -> None:
        # Added tokens may have been numbered for another model, as after Elixir's `set_model`.
        object.__setattr__(
            self, "added_tokens", self.added_tokens.apart_from(self.model.vocabulary)
        )

    @property
    def pre_tokenizer_steps(self) -> list[Step]:
        return self.pre_tokenizer.steps if self.pre_tokenizer else []

    @cached_property
    def finders(self) -> tuple[Finder, Finder]:
        return self.added_tokens.finders(self.normalizer)

    @cached_property
    def detokenizer(self) -> Detokenizer:
        markers = partial(markers_around, self.normalizer, self.pre_tokenizer)
        stages = self.model.vocabulary, self.added_tokens, markers
        if isinstance(self.decoder, PieceDecoder):
            return PieceDetokenizer(*stages, self.decoder)
        return Detokenizer(*stages, self.decoder)

    @property
    def compiled(self) -> bool:
        return kernels.ENABLED and self.model.vocabulary.highest_id <= self.model.kernel_id_limit

    @cached_property
    def encoder(self) -> "PlainEncoder | kernels.Encoder":
        return self._compiled_encoder() if self.compiled else self.plain_encoder()

    def plain_encoder(self) -> PlainEncoder:
        return PlainEncoder(self.model, self.finders, self.normalizer, self.pre_tokenizer)

    @cached_property
    def words(self) -> Callable[[bytes], list[bytes]]:
        """Gives a text's words as the model would see them, so with their markers."""
        if not self.compiled:
            return self.encoder.words
        steps = kernel_steps(self.normalizer, self.pre_tokenizer_steps)
        return self._kernel_encoder(self.model, steps).words

    def _compiled_encoder(self) -> "kernels.Encoder":
        written = self.normalizer, self.pre_tokenizer_steps
        steps = steps_that_leave_spaces(
            *written, has_normalized_tokens=bool(self.finders[1].tokens)
        )
        if steps and (model := self.model.reading_spaces):
            return self._kernel_encoder(model, steps)
        return self._kernel_encoder(self.model, kernel_steps(*written))

    def _kernel_encoder(self, model: Model, steps: KernelSteps) -> "kernels.Encoder":
        # If the last step writes byte characters, the kernels skip it. The model reads the bytes
        # themselves, and a word that is in the word cache needs no conversion at all.
        ends_with_byte_chars = any(
            isinstance(step, ToByteChars) for step in self.pre_tokenizer_steps[-1:]
        )
        is_byte_level = model.kernel_reads_bytes and ends_with_byte_chars
        raw, normalized = (finder.kernel() for finder in self.finders)
        return kernels.Encoder(
            model.kernel,
            seeds=model.kernel_seeds(is_byte_level=is_byte_level),
            raw=raw,
            normalizer_steps=steps.normalizer,
            normalized=normalized,
            pre_tokenizer_steps=steps.pre_tokenizer,
            is_byte_level=is_byte_level,
            cut=model.kernel_byte_cut() if is_byte_level else model.kernel_cut(),
            verbatim_id=model.verbatim_id,
            calls_python=self.calls_python,
        )

    @cached_property
    def calls_python(self) -> bool:
        """Whether encoding runs Python code for each text or word, and so holds the GIL."""
        normalizes = self.normalizer is None or self.normalizer.compiles()
        splits = all(step.compiles() for step in self.pre_tokenizer_steps)
        return not (self.compiled and normalizes and splits)

    def size(self) -> int:
        """The bytes that the caches have grown to."""
        built = vars(self)
        caches = [built[name] for name in ("encoder", "detokenizer") if name in built]
        return sum(cache.size() for cache in (*caches, *self._derived.values()))

    @cached_property
    def _derived(self) -> dict[Hashable, Any]:
        return {}

    def derive(self, key: Hashable, build: Callable[[], T]) -> T:
        """Cache something that a higher layer builds from this pipeline. It must have a `size`."""
        value: T | None = self._derived.get(key)
        if value is None:
            if len(self._derived) >= _MOST_DERIVED:
                self._derived.clear()
            value = self._derived[key] = build()
        return value

    def compiled_stages(self) -> dict[str, bool]:
        """For each stage that is present, whether all of it runs in the kernels."""
        stages = {"model": self.compiled}
        if self.added_tokens.by_id:
            stages["added_tokens"] = self.compiled
        if self.normalizer:
            stages["normalizer"] = self.compiled and self.normalizer.compiles()
        if self.pre_tokenizer:
            stages["pre_tokenizer"] = self.compiled and all(
                s.compiles() for s in self.pre_tokenizer_steps
            )
        return stages | {"decoder": self.detokenizer.compiled}

    def with_tokens(self, tokens: Iterable[AddedToken], limits: Limits) -> "Pipeline":
        added = self.added_tokens.extended(tokens, self.model.vocabulary)
        return replace(self, added_tokens=added.check(limits))

    def token_to_id(self, token: str) -> int | None:
        added = self.added_tokens.by_content.get(token)
        return added.id if added else self.model.vocabulary.id_of(token)

    def vocab(self, *, with_added_tokens: bool) -> dict[str, int]:
        added = self.added_tokens.by_content.values() if with_added_tokens else ()
        return dict(self.model.vocabulary.entries()) | {t.content: t.id for t in added}

    def vocab_size(self, *, with_added_tokens: bool) -> int:
        vocabulary = self.model.vocabulary
        added = self.added_tokens.by_content if with_added_tokens else ()
        return len(vocabulary) + sum(vocabulary.id_of(content) is None for content in added)
