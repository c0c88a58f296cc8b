"""A chat with its template: rendering it, and encoding it so that only the template has control."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytok_port.chat import prompt, traced
from pytok_port.chat.control import Control
from pytok_port.chat.request import Request
from pytok_port.chat.template import Rendering, compiled
from pytok_port.engine import Engine
from pytok_port.engine.layout import PackedStretch
from pytok_port.errors import SpecialTokenError, TemplateRefusedError, TokenizerError
from pytok_port.text.packed_tokens import Run
from pytok_port.text.utf8 import byte_positions


class Templated:
    def __init__(
        self, engine: Engine, source: str, tokens: Mapping[str, str], request: Request
    ) -> None:
        self._control = Control(engine, compiled(source, engine.limits))
        self._tokens = tokens
        self._request = request

    def render(self) -> str:
        rendering = self._render(self._request)
        if self._request.special_tokens == "error":
            self._engine_for(rendering, self._all())
        return str.__str__(rendering.text)

    def count(self, kept: list[int], *, strict: bool = True) -> int:
        """The count of these messages. Unless `strict`, a forged token is never an error."""
        rendering = self._render(self._only(kept))
        engine = self._engine_for(rendering, kept if strict else None)
        return engine.count([engine.checked(rendering.text)], add_special_tokens=False)

    def encode(self, *, masked: bool) -> tuple[bytes, list[PackedStretch], bytes | None]:
        """The prompt, its encoding, and if `masked` a byte for each token: 1 if it is generated."""
        if masked and self._request.continued:
            raise TokenizerError("continue_final_message can't be used with the assistant's mask")
        if masked and not self._control.template.marks_generation:
            raise TokenizerError(
                "the chat template has no {% generation %} block to tell the assistant's "
                "tokens by; give one that has as jinja"
            )
        rendering = self._render(self._request)
        engine = self._engine_for(rendering, self._all())
        text = engine.checked(rendering.text)
        stretches = engine.encode([text], add_special_tokens=False)
        return text, stretches, _mask(rendering, stretches) if masked else None

    def _all(self) -> list[int]:
        return list(range(len(self._request.messages)))

    def _only(self, kept: list[int]) -> Request:
        return replace(self._request, messages=[self._request.messages[index] for index in kept])

    def _render(self, request: Request) -> Rendering:
        return prompt.render(self._control, request, self._tokens)

    def _engine_for(self, rendering: Rendering, kept: list[int] | None) -> Engine:
        """The engine to encode with. Given the `kept` messages, it first checks them if asked."""
        if self._request.special_tokens == "match":
            return self._control.engine
        if self._request.special_tokens == "error" and kept is not None:
            strict = self._control.guarding(rendering.text, strict=True)
            data = strict.checked(rendering.text)
            try:
                strict.encoder.count(data)
            except SpecialTokenError as error:
                start = len(data[: error.position].decode())
                place = self._source_of(rendering, slice(start, start + len(error.token)), kept)
                raise TokenizerError(f"{place} holds the control token {error.token!r}") from None
        return self._control.guarding(rendering.text, strict=False)

    def _source_of(self, rendering: Rendering, span: slice, kept: list[int]) -> str:
        """Which of the caller's values a span of the prompt came from.

        The values are trusted one after another, until one adds to the span's own characters.
        """
        request, count = self._only(kept), len(kept)
        others = ("tools", "documents", "variables")
        places = [
            *(f"the message at index {index}" for index in kept),
            *(f"one of the {name}" for name in others),
        ]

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
        return next(
            (p for p, v in zip(places, values, strict=True) if token in repr(v)), "the chat"
        )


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
