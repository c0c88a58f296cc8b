"""A whole tokenizer, as the Python API and the port share it."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from pytok_port import kernels
from pytok_port._lazy import cached_property
from pytok_port.components.definition import refuse
from pytok_port.components.models.vocabulary import END
from pytok_port.components.offset_trimming import trim
from pytok_port.components.padding import Padding
from pytok_port.components.post_processors import Placement, PostProcessor
from pytok_port.components.truncation import Truncation
from pytok_port.engine import footprint
from pytok_port.engine.config import Config
from pytok_port.engine.guarded import GuardedEncoder, SpecialTokens, control_tokens
from pytok_port.engine.layout import Layouts, PackedStretch, Window
from pytok_port.engine.pipeline import Pipeline
from pytok_port.engine.plain_encoder import PlainEncoder
from pytok_port.errors import SpecialTokenError, TokenizerError
from pytok_port.limits import DEFAULT_LIMITS, Limits, check_limit
from pytok_port.text.packed_tokens import Run
from pytok_port.text.utf8 import Text, to_utf8

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Engine:
    """A pipeline, and what is done to its tokens afterwards.

    `encode`, `ids` and `count` take one text or a pair, as `checked_input` gives them. They leave
    padding to the caller, who has the whole batch.
    """

    pipeline: Pipeline
    post_processor: PostProcessor | None = None
    truncation: Truncation | None = None
    padding: Padding | None = None
    limits: Limits = DEFAULT_LIMITS
    config: Config | None = None
    # Set only on the engines that `guarded_by` gives.
    guarded: GuardedEncoder | None = None

    @cached_property
    def encoder(self) -> "GuardedEncoder | PlainEncoder | kernels.Encoder":
        return self.guarded or self.pipeline.encoder

    def guarding(self, special_tokens: SpecialTokens) -> "Engine":
        """This engine, or a copy that treats special tokens in a text as text or as an error."""
        if special_tokens == "match":
            return self
        if special_tokens not in ("text", "error"):
            refuse("special_tokens", '"match", "text" or "error"', special_tokens)
        return self._guarding[special_tokens == "error"]

    @cached_property
    def _guarding(self) -> "list[Engine]":
        control = control_tokens(self.pipeline, self.pipeline.added_tokens.special_ids)
        return [self.guarded_by(GuardedEncoder(control, strict=s)) for s in (False, True)]

    def guarded_by(self, encoder: GuardedEncoder) -> "Engine":
        engine = replace(self, guarded=encoder)
        # Each chat gets an engine of its own, and working the layouts out again would be slow.
        vars(engine)["layouts"] = self.layouts
        return engine

    @cached_property
    def whole(self) -> "Engine":
        """This engine without truncation and padding."""
        return replace(self, truncation=None, padding=None)

    @cached_property
    def layouts(self) -> Layouts:
        return Layouts(self.post_processor)

    def checked(self, text: Text) -> bytes:
        data = to_utf8(text)
        if len(data) > self.limits.max_text_bytes:
            check_limit(self.limits, "max_text_bytes", len(data), "the text's size in bytes")
        return data

    def checked_batch(self, texts: Iterable[Text]) -> list[bytes]:
        batch: list[bytes] = []
        try:
            batch.extend(map(self.checked, texts))
        except TokenizerError as error:
            # `extend` keeps the items that came before the error.
            error._note(index=len(batch))
            raise
        return batch

    def checked_input(self, item: Text | Sequence[Text]) -> list[bytes]:
        if isinstance(item, (bytes, str)):
            return [self.checked(item)]
        if not isinstance(item, list | tuple) or len(item) != 2:
            raise TokenizerError("input must be either a string or a pair of strings")
        return [self.checked(item[0]), self.checked(item[1])]

    def each(
        self,
        run: Callable[[list[bytes]], T],
        inputs: Iterable[Text | Sequence[Text]],
        first_index: int | None,
        *,
        lone: bool = False,
    ) -> Iterator[T]:
        """Check each input and call `run` on it. An error gets the input's index.

        `first_index` is the index of the first input in the caller's batch. If it is None, messages
        name no index, and an error's `index` detail counts from 0. With `lone`, the caller gave one
        input and no batch, so errors get no `index` detail.
        """
        for index, item in enumerate(inputs, first_index or 0):
            try:
                texts = self.checked_input(item)
                yield run(texts)
            except TokenizerError as error:
                if not lone:
                    error._note(index=index)
                if not isinstance(error, SpecialTokenError):
                    raise
                places = [] if first_index is None else [f"the input at index {index}"]
                if len(texts) == 2:
                    error._note(sequence=(sequence := 0 if self._refuses(texts[0]) else 1))
                    places.insert(0, f"the {'second' if sequence else 'first'} text")
                raise (error.within(" of ".join(places)) if places else error) from None

    def _refuses(self, text: bytes) -> bool:
        try:
            self.encoder.count(text)
        except SpecialTokenError:
            return True
        return False

    def encode(self, texts: list[bytes], add_special_tokens: bool) -> list[PackedStretch]:
        return self.assemble(texts, list(map(self.encoder.encode, texts)), add_special_tokens)

    def assemble(
        self, texts: list[bytes], runs: list[bytes], add_special_tokens: bool
    ) -> list[PackedStretch]:
        """The encoding of texts whose tokens are these runs."""
        layout = self.layouts[len(texts), add_special_tokens]
        if len(layout.gaps) > len(texts):
            # A template may use a sequence any number of times.
            size = sum(len(runs[gap.sequence]) for gap in layout.gaps)
            footprint.check(self.limits, size, "the encoding")
        kept = None
        if self.truncation:
            kept = self.truncation.kept([len(Run(run)) for run in runs], layout.reserved)
        stretches = layout.stretches.copy()
        for position, sequence, placement in layout.gaps:
            run, text = runs[sequence], texts[sequence]
            if kept and kept[sequence] < len(Run(run)):
                stretches[position] = self._truncated(placement, run, text, kept[sequence])
                continue
            if placement.trims:
                run = trim(run, text, placement.trims, 1)
            stretches[position] = (run, placement.label, None)
        return stretches

    def _truncated(
        self, placement: Placement, run: bytes, text: bytes, length: int
    ) -> PackedStretch:
        """The stretch of a sequence that keeps `length` tokens. It still holds the whole run."""
        assert self.truncation is not None  # noqa: S101 - only truncation shortens
        leading = None
        if any(step.spares_prefix for step in placement.trims):
            leading = Run(trim(run, text, placement.trims, len(Run(run)))).offsets.tobytes()
        stride, from_left = self.truncation.stride, self.truncation.from_left
        window = Window(length, stride, from_left, placement.overflow_label, leading)
        return trim(run, text, placement.trims, 0), placement.label, window

    def ids(self, texts: list[bytes], add_special_tokens: bool) -> "array[int]":
        """The ids of `encode`, with nothing else worked out."""
        layout, encoder = self.layouts[len(texts), add_special_tokens], self.encoder
        if len(texts) == len(layout.gaps) == 1 and not self.truncation:
            # The encoder writes the special ids itself, which saves a copy of all the others.
            return encoder.ids(texts[0], layout.ids_between[0], layout.ids_between[1])
        sequences = list(map(encoder.ids, texts))
        if self.truncation:
            kept = self.truncation.kept(list(map(len, sequences)), layout.reserved)
            sequences = list(map(self.truncation.cut, sequences, kept))
        if len(layout.gaps) > len(texts):
            size = sum(4 * len(sequences[gap.sequence]) for gap in layout.gaps)
            footprint.check(self.limits, size, "the ids")
        ids = array("I", layout.ids_between[0])
        for gap, after in zip(layout.gaps, layout.ids_between[1:], strict=True):
            ids += sequences[gap.sequence]
            ids.frombytes(after)
        return ids

    def quick_ids(self, text: Text, add_special_tokens: bool) -> "array[int] | None":
        """A shortcut for one text's ids. It gives None if the caller must take the general way."""
        layout = self.layouts[1, add_special_tokens]
        if self.truncation or self.padding or len(layout.gaps) != 1:
            return None
        data = to_utf8(text)
        if len(data) > self.limits.max_text_bytes:
            return None
        ids = self.encoder.ids(data, layout.ids_between[0], layout.ids_between[1])
        return ids if 4 * len(ids) <= self.limits.max_result_bytes else self.padded_ids(ids)

    def count(self, texts: list[bytes], add_special_tokens: bool) -> int:
        """The number of tokens, as if there were no truncation or padding."""
        layout = self.layouts[len(texts), add_special_tokens]
        total = layout.special_count
        for gap in layout.gaps:
            total += self.encoder.count(texts[gap.sequence])
        return total

    def pad_target(self, longest: int) -> int:
        """The length to pad to, in a batch whose longest encoding is this long."""
        target = self.padding.target(longest) if self.padding else 0
        if target > longest:
            check_limit(self.limits, "max_padded_length", target, "the padded length")
            footprint.check(self.limits, 4 * target, "the padded ids")
        return target

    def padded_ids(self, ids: "array[int]") -> "array[int]":
        footprint.check(self.limits, 4 * len(ids), "the ids")
        if self.padding is None:
            return ids
        filler = array("I", [self.padding.id]) * (self.pad_target(len(ids)) - len(ids))
        return filler + ids if self.padding.on_left else ids + filler

    def decoded_size(self, packed_ids: bytes) -> int:
        """An estimate of the bytes that the ids decode to, for checking `max_result_bytes`.

        It is a quick upper bound if that is within the limit, and else the sum of the tokens'
        sizes.
        """
        most = len(packed_ids) // 4 * self._longest_token
        if most <= self.limits.max_result_bytes:
            return most
        token_of = self.pipeline.detokenizer.token_of
        uses = Counter(array("I", packed_ids))
        return sum(count * len((token_of(each) or "").encode()) for each, count in uses.items())

    @cached_property
    def _longest_token(self) -> int:
        added = [token.content.encode() for token in self.pipeline.added_tokens.by_id.values()]
        tokens = self.pipeline.model.vocabulary.tokens.split(END)
        return max(map(len, tokens + added))
