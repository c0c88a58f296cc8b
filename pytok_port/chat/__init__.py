"""Chat templates. docs/chat.md has the rules."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pytok_port.chat import estimate, fitting
from pytok_port.chat.request import read_request
from pytok_port.components.definition import checked
from pytok_port.engine import Engine
from pytok_port.engine.config import Config
from pytok_port.errors import TokenizerError

if TYPE_CHECKING:
    from pytok_port.chat.templated import Templated


class Conversation:
    """One call's chat, as the Python API and the port share it."""

    def __init__(
        self, engine: Engine, config: Config | None, messages: object, options: Mapping[str, Any]
    ) -> None:
        self._engine = engine
        self._config = config or Config()
        self._request = read_request(messages, options, engine.limits)

    def templated(self) -> "Templated":
        # A worker that never sees a chat never imports Jinja2.
        from pytok_port.chat.templated import Templated  # noqa: PLC0415

        return Templated(self._engine, self._source(), self._config.tokens, self._request)

    def count(self) -> int:
        everything = list(range(len(self._request.messages)))
        if self._is_estimated():
            return estimate.Estimate(self._engine, self._request).count(everything)
        return self.templated().count(everything)

    def fit(self, max_tokens: int) -> tuple[list[int], int]:
        """The indices of the messages to keep, and their count."""
        checked(max_tokens, int, "max_tokens")
        request = self._request
        # Only a message that is kept is an error for holding a control token.
        strict = request.special_tokens == "error"
        if self._is_estimated():
            lenient = replace(request, special_tokens="text") if strict else request
            count: Callable[[list[int]], int] = estimate.Estimate(self._engine, lenient).count
            check: Callable[[list[int]], int] = estimate.Estimate(self._engine, request).count
        else:
            templated = self.templated()
            count, check = partial(templated.count, strict=False), templated.count
        kept, tokens = fitting.fit(request.messages, count, max_tokens)
        return kept, check(kept) if strict else tokens

    def _is_estimated(self) -> bool:
        request = self._request
        has_template = self._config.chat_templates or request.jinja is not None or request.template
        return not has_template and estimate.applies(self._engine)

    def _source(self) -> str:
        templates, request = self._config.chat_templates, self._request
        if request.jinja is not None:
            return request.jinja
        if self._is_estimated():
            raise TokenizerError(
                "OpenAI publishes no chat template for this model, so a chat can only be counted "
                "and fitted, by an estimate"
            )
        if not templates:
            raise TokenizerError(
                "the tokenizer has no chat template; load it from its model's folder or repository "
                "with Pytok.load or Tokenizer.load, or give a template's source as jinja"
            )
        for_tools = request.tools is not None and "tool_use" in templates
        name = request.template or ("tool_use" if for_tools else "default")
        if name not in templates:
            raise TokenizerError(
                f"the tokenizer has no chat template {name[:40]!r}; "
                f"set template to one of {', '.join(templates)}"
            )
        return templates[name]
