"""Rendering made-up chats through a template, to learn what it does with real ones.

A *probe* is such a chat. Each of its texts is a *sentinel*: a word that no template contains, so
that finding the word in the prompt shows that the text got there, and where.
"""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any, TypeVar

from pytok_port.chat import traced
from pytok_port.chat.request import Message
from pytok_port.chat.template import Template
from pytok_port.errors import LimitError, TemplateRefusedError
from pytok_port.limits import Limits

T = TypeVar("T")

# Mistral's templates refuse an id that is not nine letters or digits.
CALL_ID = "zqcallid1"
_NOW = datetime(2025, 1, 1)
# Some findings are keyed by a caller's roles or keys, so their number needs a bound.
_MOST_FINDINGS = 512
_PROBE_SIZE = 4096


def sentinel(name: str) -> str:
    return f"zq{name}qz"


def tool(name: str, **types: str) -> Message:
    """A tool's schema with every field that some template reads."""
    properties = {key: {"type": kind, "description": "A value."} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    function = {"name": name, "description": "A tool.", "parameters": parameters}
    return {"type": "function", "function": function}


def call(name: str, arguments: object, call_id: str = CALL_ID) -> Message:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


class Prober:
    """A template with the values that stay the same from chat to chat, and what probes found."""

    def __init__(self, template: Template, values: Mapping[str, Any], limits: Limits) -> None:
        self.template = template
        self._values = values
        self._limits = limits
        self._findings: dict[object, Any] = {}
        self._runs_away = False

    def render(
        self,
        messages: list[Message],
        tools: list[Message] | None,
        *,
        prompted: bool = False,
        more: Mapping[str, Any] | None = None,
    ) -> str | None:
        """A probe's prompt, or None if the template refuses it. `more` has further variables."""
        if self._runs_away:
            return None
        variables = {
            "strftime_now": lambda pattern: _NOW.strftime(pattern),  # noqa: PLW0108 - as in prompt.py
            **(more or {}),
            **self._values,
            "messages": messages,
            "tools": tools,
            "documents": None,
            "add_generation_prompt": prompted,
        }
        try:
            return str.__str__(self.template.render(variables, self._limits, _PROBE_SIZE).text)
        except TemplateRefusedError:
            return None
        except LimitError:
            # Each further probe would take as long. The caller's own chat gives the error.
            self._runs_away = True
            return None

    def finding(self, question: object, work_out: Callable[[], T]) -> T:
        """Cache what `work_out` learns about the template, under the key `question`."""
        try:
            answer: T = self._findings[question]
        except KeyError:
            if len(self._findings) >= _MOST_FINDINGS:
                self._findings.clear()
            answer = self._findings[question] = work_out()
        return answer


class _Variables:
    """A caller's variables as the key of a cache."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values
        self._key = repr(values)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Variables) and self._key == other._key


def prober_for(
    template: Template, tokens: Mapping[str, str], variables: Mapping[str, Any], limits: Limits
) -> Prober:
    """`tokens` has the token of each token role in the model's config."""
    return _prober_for(template, tuple(tokens.items()), _Variables(variables), limits)


@lru_cache(maxsize=64)
def _prober_for(
    template: Template, tokens: tuple[tuple[str, str], ...], variables: _Variables, limits: Limits
) -> Prober:
    values = {f"{role}_token": traced.own(token) for role, token in tokens}
    return Prober(template, {**values, **variables.values}, limits)
