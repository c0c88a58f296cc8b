"""Chat templates. docs/chat.md has the rules."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pytok_port.chat import loss
from pytok_port.chat.history import estimate, fitting
from pytok_port.chat.request import Request, read_request
from pytok_port.components.definition import checked
from pytok_port.engine import Engine
from pytok_port.engine.config import Config
from pytok_port.engine.layout import PackedStretch
from pytok_port.errors import TemplateError

if TYPE_CHECKING:
    from pytok_port.chat.templated import Templated

# A warning's subject, which is the same for all losses of one kind in one template, and its text.
Notice = tuple[bytes, str]


class Conversation:
    """One call's chat, as the Python API and the port share it.

    With `on_loss` "warn", each result leaves its `losses`, for the caller's process to log.
    """

    def __init__(
        self, engine: Engine, config: Config | None, messages: object, options: Mapping[str, Any]
    ) -> None:
        self._engine = engine
        self._config = config or Config()
        self._request = read_request(messages, options, engine.limits)
        self._digest = b""
        self.losses: list[loss.Loss] = []

    def render(self) -> str:
        text = (templated := self._templated(self._request)).render()
        self._report(templated.losses, templated.digest)
        return text

    def encode(self, *, masked: bool) -> tuple[bytes, list[PackedStretch], bytes | None]:
        """The prompt, its encoding, and if `masked` a byte for each token: 1 if it is generated."""
        encoded = (templated := self._templated(self._request)).encode(masked=masked)
        self._report(templated.losses, templated.digest)
        return encoded

    def count(self) -> int:
        count = (counter := self._counter(self._request)).count()
        self._report(counter.losses, counter.digest)
        return count

    def fit(self, max_tokens: int) -> tuple[list[int], int]:
        """The indices of the messages to keep, and their count."""
        checked(max_tokens, int, "max_tokens")
        request, trial = self._request, self._counter(self._request).trial_count
        messages = request.messages
        kept, _ = fitting.fit(messages, lambda kept: trial([messages[i] for i in kept]), max_tokens)
        self._request = replace(request, messages=[messages[i] for i in kept], indices=kept)
        return kept, self.count()

    def notices(self) -> list[Notice]:
        firsts = loss.first_of_each_kind(self.losses)
        advice = "This is logged once. The option on_loss can make it an error, or silence it."
        return [(self._digest + each.kind.encode(), f"{each}. {advice}") for each in firsts]

    def _report(self, losses: list[loss.Loss], digest: bytes) -> None:
        if losses and self._request.on_loss == "error":
            raise loss.as_error(losses)
        if self._request.on_loss == "warn":
            self.losses, self._digest = losses, digest

    def _counter(self, request: Request) -> "Templated | estimate.Estimate":
        if self._is_estimated():
            return estimate.Estimate(self._engine, request)
        return self._templated(request)

    def _templated(self, request: Request) -> "Templated":
        # A worker that never sees a chat never imports Jinja2.
        from pytok_port.chat.templated import Templated  # noqa: PLC0415

        return Templated(self._engine, self._source(), self._config.tokens, request)

    def _is_estimated(self) -> bool:
        request = self._request
        has_template = self._config.chat_templates or request.jinja is not None or request.template
        return not has_template and estimate.applies(self._engine)

    def _source(self) -> str:
        templates, request = self._config.chat_templates, self._request
        if request.jinja is not None:
            return request.jinja
        if self._is_estimated():
            raise TemplateError(
                "OpenAI publishes no chat template for this model, so a chat can only be counted "
                "and fitted, by an estimate"
            )
        if not templates:
            raise TemplateError(
                "the tokenizer has no chat template; load it from its model's folder or repository "
                "with Pytok.load or Tokenizer.load, or give a template's source as jinja"
            )
        means_none = request.tools == [] and request.adapt and "default" in templates
        for_tools = request.tools is not None and not means_none and "tool_use" in templates
        name = request.template or ("tool_use" if for_tools else "default")
        if name not in templates:
            raise TemplateError(
                f"the tokenizer has no chat template {name[:40]!r}; "
                f"set template to one of {', '.join(templates)}",
                templates=list(templates),
            )
        return templates[name]
