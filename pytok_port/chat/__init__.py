"""Chat templates. docs/chat.md has the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from pytok_port.chat import loss
from pytok_port.chat.history import estimate, fitting, visible
from pytok_port.chat.history.drafts import Drafter
from pytok_port.chat.history.slots import Edit
from pytok_port.chat.request import Message, Request, read_request
from pytok_port.engine import Engine
from pytok_port.engine.config import Config
from pytok_port.engine.layout import PackedStretch
from pytok_port.errors import TemplateError, TokenizerError

if TYPE_CHECKING:
    from pytok_port.chat.templated import Templated

# A warning's key and its text. The key is the same for all losses of one kind in one template, so
# that each is logged once.
Notice = tuple[bytes, str]


class Fit(NamedTuple):
    """The indices of the messages to keep, their count, and the edits of each shortened one."""

    kept: list[int]
    tokens: int
    edits: dict[int, list[Edit]]


class Conversation:
    """One call's chat, as the Python API and the port share it.

    With `on_loss` set to "warn", each method sets `losses`, and the caller's process logs them.
    """

    def __init__(
        self,
        engine: Engine,
        config: Config | None,
        messages: object,
        options: Mapping[str, Any],
        indices: Sequence[int] | None = None,
    ) -> None:
        self._engine = engine
        self._config = config or Config()
        self._request = read_request(messages, options, engine.limits, indices)
        if not self._request.messages:
            raise TokenizerError("messages: expected at least one")
        self._estimated_encoding = _estimated_encoding(engine, self._config, self._request)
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
        return self._count(self._request, [], is_fitting=False)

    def fit(self, plan: fitting.Plan) -> Fit:
        """Raises `NeedsEarlierError` if the chat is only the latest messages, and too few."""
        request, counter = self._request, self._counter(self._request)
        drafter = Drafter(
            self._engine,
            request.messages,
            lambda messages: counter.trial_count(messages) + self._image_tokens(messages),
            counter.without_reasoning,
            marker=plan.marker,
            max_tool_tokens=plan.max_tool_tokens,
            image_tokens=request.image_tokens or 0,
        )
        fitter = fitting.Fitter(drafter, request.indices, plan, bool(request.continued))
        draft = fitter.fit()
        kept = [request.indices[position] for position in draft.positions]
        fitted = replace(request, messages=draft.messages, indices=kept)
        edits = {request.indices[at]: edits for at, edits in sorted(draft.edits.items())}
        return Fit(kept, self._count(fitted, fitter.losses, is_fitting=True), edits)

    def notices(self) -> list[Notice]:
        firsts = loss.first_of_each_kind(self.losses)
        advice = "This is logged once. The option on_loss can make it an error, or silence it."
        return [(self._digest + each.subject.encode(), f"{each}. {advice}") for each in firsts]

    def _count(self, request: Request, earlier: list[loss.Loss], *, is_fitting: bool) -> int:
        count = (counter := self._counter(request)).count()
        losses = earlier + counter.losses
        # `count` with a template counts the prompt, which is exact without images. A fit or an
        # estimate stands for all that the model sees, so there an uncounted image is a loss.
        if request.image_tokens is None and (is_fitting or self._estimated_encoding):
            placed = zip(request.indices, request.messages, strict=True)
            losses += [loss.Loss("image", i, "count") for i, m in placed if visible.image_count(m)]
        self._report(losses, counter.digest)
        return count + self._image_tokens(request.messages)

    def _image_tokens(self, messages: list[Message]) -> int:
        each = self._request.image_tokens
        return each * sum(map(visible.image_count, messages)) if each else 0

    def _report(self, losses: list[loss.Loss], digest: bytes) -> None:
        if losses and self._request.on_loss == "error":
            raise loss.as_error(losses)
        if self._request.on_loss == "warn":
            self.losses, self._digest = losses, digest

    def _counter(self, request: Request) -> "Templated | estimate.Estimate":
        if encoding := self._estimated_encoding:
            return estimate.Estimate(self._engine, encoding, request)
        return self._templated(request)

    def _templated(self, request: Request) -> "Templated":
        # A worker that never sees a chat never imports Jinja2.
        from pytok_port.chat.templated import Templated  # noqa: PLC0415

        source = source_of(self._engine, self._config, request)
        return Templated(self._engine, source, self._config.tokens, request)


def _estimated_encoding(engine: Engine, config: Config, request: Request) -> str | None:
    """The name of OpenAI's encoding, if this chat has no template and so gets its estimate."""
    has_template = config.chat_templates or request.jinja is not None or request.template
    return None if has_template else estimate.encoding_of(engine)


def source_of(engine: Engine, config: Config, request: Request) -> str:
    """The source of the template that a request chooses."""
    templates = config.chat_templates
    if request.jinja is not None:
        return request.jinja
    if _estimated_encoding(engine, config, request):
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
