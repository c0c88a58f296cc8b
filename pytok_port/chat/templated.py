"""Rendering a chat, and encoding it so that only the template makes control tokens."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytok_port.chat import prompt, traced
from pytok_port.chat.control import REASONING_TAG, Control
from pytok_port.chat.history import losses
from pytok_port.chat.loss import Loss
from pytok_port.chat.request import Message, Request
from pytok_port.chat.template import Rendering, compiled
from pytok_port.engine import Engine
from pytok_port.engine.layout import PackedStretch
from pytok_port.errors import (
    ControlTokenError,
    SpecialTokenError,
    TemplateError,
    TemplateRefusedError,
    TokenizerError,
)
from pytok_port.text.packed_tokens import Run
from pytok_port.text.utf8 import byte_positions


class Templated:
    """`render`, `count` and `encode` each set `losses` to what the chat has lost."""

    def __init__(
        self, engine: Engine, source: str, tokens: Mapping[str, str], request: Request
    ) -> None:
        self._control = Control(engine, compiled(source, engine.limits))
        self._tokens = tokens
        self._request = request
        self.digest = self._control.template.digest
        self.losses: list[Loss] = []

    def render(self) -> str:
        rendering = self._checked_rendering()
        if self._request.special_tokens == "error":
            self._engine_for(rendering, strict=True)
        return str.__str__(rendering.text)

    def count(self) -> int:
        return self._count(self._checked_rendering(), strict=True)

    def trial_count(self, messages: list[Message]) -> int:
        """The count with other messages. It looks for no losses and no forged tokens."""
        return self._count(self._render(replace(self._request, messages=messages)), strict=False)

    def without_reasoning(self, text: str) -> str:
        """An assistant's text after its last reasoning tag, which is what an old turn keeps."""
        tags = self._control.template.tags.finditer(text)
        return text[max((tag.end() for tag in tags if REASONING_TAG.search(tag[0])), default=0) :]

    def _count(self, rendering: Rendering, *, strict: bool) -> int:
        engine = self._engine_for(rendering, strict=strict)
        return engine.count([engine.checked(rendering.text)], add_special_tokens=False)

    def encode(self, *, masked: bool) -> tuple[bytes, list[PackedStretch], bytes | None]:
        """The prompt, its encoding, and if `masked` a byte for each token: 1 if it is generated."""
        if masked and self._request.continued:
            raise TokenizerError("continue_final_message can't be used with the assistant's mask")
        if masked and not self._control.template.marks_generation:
            raise TemplateError(
                "the chat template has no {% generation %} block to tell the assistant's "
                "tokens by; give one that has as jinja"
            )
        rendering = self._checked_rendering(masked=masked)
        engine = self._engine_for(rendering, strict=True)
        text = engine.checked(rendering.text)
        stretches = engine.encode([text], add_special_tokens=False)
        return text, stretches, _mask(rendering, stretches) if masked else None

    def _checked_rendering(self, *, masked: bool = False) -> Rendering:
        request, template = self._request, self._control.template
        rendering = prompt.render(self._control, request, self._tokens, masked=masked)
        if request.on_loss != "ignore":
            self.losses = losses.find(
                request, rendering.text, template, lambda other: self._render(other).text
            )
        return rendering

    def _render(self, request: Request) -> Rendering:
        return prompt.render(self._control, request, self._tokens)

    def _engine_for(self, rendering: Rendering, *, strict: bool) -> Engine:
        """The engine to encode with. Unless `strict`, a forged token is never an error."""
        if self._request.special_tokens == "match":
            return self._control.engine
        if self._request.special_tokens == "error" and strict:
            checking = self._control.guarding(rendering.text, strict=True)
            data = checking.checked(rendering.text)
            try:
                checking.encoder.count(data)
            except SpecialTokenError as error:
                start = len(data[: error.position].decode())
                source = self._source_of(rendering, slice(start, start + len(error.token)))
                raise _forgery(source, error.token) from None
        return self._control.guarding(rendering.text, strict=False)

    def _source_of(self, rendering: Rendering, span: slice) -> int | str | None:
        """The index of the message, or the name of the option, that a span of the prompt came from.

        It marks more and more of the caller's values as the template's own, and renders again. A
        bisection finds the first value that changes the span's marks.
        """
        request, count = self._request, len(self._request.messages)
        others = ("tools", "documents", "variables")
        places: list[int | str] = [*request.indices, *others]

        def shows(last: int) -> bool:
            messages = [*_trusted(request.messages[: last + 1]), *request.messages[last + 1 :]]
            changes = {
                name: _trusted(getattr(request, name))
                for name in others[: max(last + 1 - count, 0)]
            }
            try:
                marks = traced.marks_of(
                    self._render(replace(request, messages=messages, **changes)).text
                )
            except TemplateRefusedError:
                return False
            return marks[span] != traced.marks_of(rendering.text)[span]

        found = bisect_left(range(len(places)), True, key=shows)
        if found < len(places):
            return places[found]
        # The template has put the value through an operation that loses its marks.
        values = [*request.messages, *(getattr(request, name) for name in others)]
        token = str.__str__(rendering.text[span])
        return next((p for p, v in zip(places, values, strict=True) if token in repr(v)), None)


def _forgery(source: int | str | None, token: str) -> ControlTokenError:
    """The error for a control token that comes from the caller's values."""
    holds = f"holds the control token {token!r}"
    if isinstance(source, int):
        return ControlTokenError(
            f"the message at index {source} {holds}", token=token, index=source
        )
    if source:
        return ControlTokenError(f"one of the {source} {holds}", token=token, source=source)
    return ControlTokenError(f"the chat {holds}", token=token)


def _trusted(value: Any) -> Any:
    if isinstance(value, dict):
        return {_trusted(key): _trusted(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_trusted, value))
    return traced.own(value) if isinstance(value, str) else value


def _mask(rendering: Rendering, stretches: list[PackedStretch]) -> bytes:
    """A token is generated if it overlaps a block."""
    text, offsets = (
        str.__str__(rendering.text),
        [n for run, *_ in stretches for n in Run(run).offsets],
    )
    positions = byte_positions(text, [bound for span in rendering.generated for bound in span])
    blocks = iter([(positions[start], positions[stop]) for start, stop in rendering.generated])
    mask, block = bytearray(), next(blocks, None)
    for start, stop in zip(offsets[::2], offsets[1::2], strict=True):
        while block and block[1] <= start:
            block = next(blocks, None)
        mask.append(block is not None and stop > block[0])
    return bytes(mask)
