"""Encoding a caller's text so that nothing in it becomes a control token.

A control token can arise in two ways, and each has its defence:

1. The search for added tokens matches it. A `Guard` refuses the match, unless it is trusted.
2. The model builds it from ordinary text, as its vocabulary has the token too. The guard sees
   that afterwards, and the text is encoded again with a copy of the model that lacks the token.
"""

from array import array
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from typing import Any, Literal, TypeVar

from pytok_port import kernels
from pytok_port._lazy import cached_property
from pytok_port.components.guard import Guard
from pytok_port.engine.pipeline import Pipeline
from pytok_port.errors import SpecialTokenError
from pytok_port.text.packed_tokens import Run

T = TypeVar("T")
# What becomes of a special token in a caller's text.
SpecialTokens = Literal["match", "text", "error"]
# A control token that is real: its id, and its start and stop in the text.
Trusted = tuple[int, int, int]


class ControlTokens:
    """A set of a pipeline's added tokens, with the guards and the model that keep them out."""

    def __init__(self, pipeline: Pipeline, ids: frozenset[int]) -> None:
        self.pipeline = pipeline
        self.ids = ids
        is_control = bytearray(max(ids, default=-1) + 1)
        for token_id in ids:
            is_control[token_id] = 1
        self._is_control = bytes(is_control)
        unknown_id = pipeline.model.unknown_id()
        self.unknown_id = -1 if unknown_id is None else unknown_id

    def plain_guard(self, trusted: bytes) -> Guard:
        return Guard(self._is_control, self.unknown_id, trusted)

    def guard(self, trusted: bytes) -> "Guard | kernels.Guard":
        kind = kernels.Guard if self.pipeline.compiled else Guard
        return kind(self._is_control, self.unknown_id, trusted)

    @cached_property
    def without_tokens(self) -> Pipeline:
        """The pipeline with a model that lacks these tokens. Most texts never need it."""
        return replace(
            self.pipeline, model=self.pipeline.model.without(self.ids - {self.unknown_id})
        )

    def size(self) -> int:
        if "without_tokens" not in vars(self):
            return len(self._is_control)
        return (
            len(self._is_control)
            + self.without_tokens.size()
            + 4 * len(self.without_tokens.model.vocabulary.tokens)
        )


def control_tokens(pipeline: Pipeline, ids: frozenset[int]) -> ControlTokens:
    return pipeline.derive(ids, lambda: ControlTokens(pipeline, ids))


class GuardedEncoder:
    """Has an encoder's methods, and gives control tokens only where they are `trusted`.

    Any other is encoded as text, or raises `SpecialTokenError` if `strict`.
    """

    def __init__(
        self, control: ControlTokens, *, strict: bool = False, trusted: Iterable[Trusted] = ()
    ) -> None:
        self._control = control
        self._strict = strict
        self._trusted = array("I", chain.from_iterable(trusted)).tobytes()

    def encode(self, text: bytes) -> bytes:
        run: bytes = self._guarded(text, lambda e, g: e.encode(text, g), lambda r: Run(r).ids)
        return run

    def ids(self, text: bytes, before: bytes = b"", after: bytes = b"") -> "array[int]":
        ids: array[int] = self._guarded(text, lambda e, g: e.ids(text, guard=g), memoryview)
        return array("I", before) + ids + array("I", after) if before or after else ids

    def count(self, text: bytes) -> int:
        return len(self.ids(text))

    def resume(self, text: bytes, at_token: int, score: float) -> "tuple[array[int], float]":
        def resume(encoder: Any, guard: Any) -> Any:
            return encoder.resume(text, at_token, score, guard)

        result: tuple[array[int], float] = self._guarded(text, resume, lambda r: memoryview(r[0]))
        return result

    def new_guard(self) -> "Guard | kernels.Guard":
        """A guard for one text, for a caller who runs the pipeline's encoder itself."""
        return self._control.guard(self._trusted)

    def finished(self, text: bytes, run: bytes, guard: "kernels.Guard") -> bytes:
        """What `encode` gives, from the run that the pipeline's encoder made with that guard."""
        return self.encode(text) if self._was_bypassed(text, Run(run).ids, guard) else run

    def _guarded(
        self, text: bytes, run: Callable[[Any, Any], T], ids_of: Callable[[T], "memoryview[int]"]
    ) -> T:
        """Call `run` with an encoder and a guard."""
        control = self._control
        result = run(control.pipeline.encoder, guard := self.new_guard())
        if self._was_bypassed(text, ids_of(result), guard):
            return run(control.without_tokens.encoder, self.new_guard())
        return result

    def _was_bypassed(
        self, text: bytes, ids: "memoryview[int]", guard: "Guard | kernels.Guard"
    ) -> bool:
        """Whether the model made a control token. If `strict`, any that is untrusted raises."""
        bypassed = guard.was_bypassed(ids.tobytes())
        if self._strict and (bypassed or guard.has_refused):
            self._refuse_first(text)
        return bypassed

    def _refuse_first(self, text: bytes) -> None:
        """Raise for the first control token that the text would give, if it gives any."""
        pipeline = self._control.pipeline
        run, guard = Run(pipeline.encoder.encode(text)), self._control.plain_guard(self._trusted)
        for index, token_id in enumerate(run.ids):
            if token_id not in self._control.ids:
                continue
            token = pipeline.added_tokens.by_id[token_id].content
            start, stop = run.offsets[2 * index : 2 * index + 2]
            # The offsets may include stripped whitespace, and the text may have the token in
            # another case.
            offset = text[start:stop].lower().find(token.encode().lower())
            if offset >= 0 and guard.admits(token_id, start + offset):
                continue
            if offset >= 0 or token_id != self._control.unknown_id:
                raise SpecialTokenError(token, start + max(offset, 0))
