"""Chat templates for Python callers."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple, Self, TypeVar, Unpack

from pytok_port.chat import Conversation
from pytok_port.chat.history import fitting, shapes
from pytok_port.chat.history.slots import Edit
from pytok_port.chat.request import ChatOptions, simpler
from pytok_port.components.definition import refuse
from pytok_port.encoding import Encoding, from_packed
from pytok_port.engine.calls.abridging import MARKER
from pytok_port.replies import Event, Piece, Reply, ReplyOptions, ReplyParser
from pytok_port.tokenizer import Tokenizer

_Result = TypeVar("_Result")

# The losses that have been logged. Templates may come from users, so the set has a bound.
_logged: set[bytes] = set()
_MOST_LOGGED = 4096


class _Fields(NamedTuple):
    messages: list[Any]
    tokens: int


class Fitted(_Fields):
    """The caller's own `messages` that `Chat.fit` has kept, and the number of their `tokens`.

    It unpacks and compares as those two. It also has `dropped` and `shortened`, which `_replace`
    and `_asdict` keep.
    """

    __slots__ = ()

    def __new__(
        cls,
        messages: list[Any],
        tokens: int,
        *,
        dropped: Iterable[int] | None = None,
        shortened: Iterable[int] | None = None,
    ) -> Self:
        if dropped is None and shortened is None:
            return super().__new__(cls, messages, tokens)
        # A plain `Fitted` has no room for attributes, but a caller's subclass usually has.
        kind: Any = _DetailedFitted if cls is Fitted else cls
        fitted: Self = super().__new__(kind, messages, tokens)
        vars(fitted).update(_dropped=list(dropped or ()), _shortened=list(shortened or ()))
        return fitted

    @property
    def dropped(self) -> list[int]:
        """The indices of the messages that are left out."""
        return list(getattr(self, "_dropped", ()))

    @property
    def shortened(self) -> list[int]:
        """The indices of the messages that are shortened, and so are copies."""
        return list(getattr(self, "_shortened", ()))

    def _indices(self) -> dict[str, list[int]]:
        if not hasattr(self, "_dropped"):
            return {}
        return {"dropped": self.dropped, "shortened": self.shortened}

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | self._indices()

    def _replace(self, /, **changes: Any) -> Self:
        indices = self._indices()
        indices |= {name: changes.pop(name) for name in ("dropped", "shortened") if name in changes}
        changed = super()._replace(**changes)
        return type(self)(changed.messages, changed.tokens, **indices) if indices else changed

    __replace__ = _replace


class _DetailedFitted(Fitted):
    """A `Fitted` with a `__dict__` for its indices. Pickles name this class, so it can't move."""


class Chat:
    r"""Turns messages into a model's prompt, as transformers does, and reads the model's reply.

    >>> chat = Chat(Tokenizer.load("HuggingFaceTB/SmolLM2-135M-Instruct"))
    >>> messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    >>> chat.render(messages)
    '<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n'
    >>> chat.count(messages), len(chat.encode(messages, add_generation_prompt=True))
    (14, 18)

    Every method takes these options:

    - `add_generation_prompt` ends the prompt with the opening of the assistant's turn.
    - `continue_final_message` ends it inside the last message. It may name the field to continue.
    - `tools` is a list of JSON schemas, or its JSON text. `documents` is a list of dicts.
    - `template` names one of the tokenizer's templates, and `jinja` is the source of another.
    - `variables` go to the template, as in `{"enable_thinking": False}`.
    - `now` is the time that the template sees. It defaults to the local time.
    - `special_tokens` is "text" by default, so that only the template makes control tokens.
      "match" lets the messages make them too, and "error" names the message that would.
    - `adapt` is true by default, and brings roles, content and tool calls into the form that the
      template takes. Without it, the template gets the messages as transformers gives them.
    - `on_loss` says what happens if some of the chat doesn't reach the prompt. "warn", the default,
      logs once for each template and kind of loss. "error" raises, and "ignore" is silent.
    - `image_tokens` is added to `count` and `fit` for each image.

    A chat that the template refuses raises `TokenizerError` with the template's own message. A
    template that takes too much time or memory raises `LimitError`.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._engine = tokenizer._engine

    @property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer._of(self._engine)

    def render(self, messages: Sequence[Any], **options: Unpack[ChatOptions]) -> str:
        """The prompt's text.

        In a string, a control token from a user looks like one from the template. So give a model
        the ids of `encode`, or render with `special_tokens="error"`.
        """
        return self._run(Conversation.render, messages, options)

    def encode(self, messages: Sequence[Any], **options: Unpack[ChatOptions]) -> Encoding:
        """The prompt's tokens, with no second BOS, no truncation and no padding."""
        return self._encode(messages, options, masked=False)[0]

    def encode_with_mask(
        self, messages: Sequence[Any], **options: Unpack[ChatOptions]
    ) -> tuple[Encoding, list[int]]:
        """`encode`, and a list with 1 for each token that the assistant says, for fine-tuning.

        A template without `{% generation %}` blocks raises `TokenizerError`.
        """
        return self._encode(messages, options, masked=True)

    def count(self, messages: Sequence[Any], **options: Unpack[ChatOptions]) -> int:
        """The length of `encode`. For OpenAI's hosted models, it is OpenAI's published estimate."""
        return self._run(Conversation.count, messages, options)

    def fit(
        self,
        messages: Sequence[Any],
        *,
        max_tokens: int,
        max_tool_tokens: int | None = None,
        shorten: bool = False,
        marker: str = MARKER,
        step: int | None = None,
        **options: Unpack[ChatOptions],
    ) -> Fitted:
        """Drop the oldest turns until `count` is at most `max_tokens`.

        A turn is a user's message and all that follows until the next. The system messages and
        the last turn always stay. If they are too many tokens it raises `TokenizerError`, unless
        `shorten` is set, which shortens the turn's tool results, drops its oldest calls, and
        shortens the user's message last of all. `max_tool_tokens` shortens every tool result to
        that many tokens. A shortened text keeps both ends, with `marker` between them.

        With `step`, the first kept turn moves only about that many tokens at a time, so that a
        server can reuse its cache of the prompt's start.
        """
        plan = fitting.Plan(max_tokens, max_tool_tokens, shorten, marker, step)
        if not isinstance(messages, list | tuple):
            refuse("messages", "a list", messages)
        first = fitting.first_to_read(len(messages), max_tokens)
        while True:
            indices = [index for index in range(first) if _may_instruct(messages[index])]
            indices += range(first, len(messages))
            try:
                read = [messages[index] for index in indices]
                fit = self._run(lambda chat: chat.fit(plan), read, options, indices)
                break
            except fitting.NeedsEarlierError as needed:
                first = needed.index
        kept = [reduce(_edited, fit.edits.get(index, ()), messages[index]) for index in fit.kept]
        dropped = sorted(set(range(len(messages))).difference(fit.kept))
        return Fitted(kept, fit.tokens, dropped=dropped, shortened=fit.edits.keys())

    def stop_ids(self, **options: Unpack[ChatOptions]) -> list[int]:
        """The ids at which generation should stop.

        They are the template's ends of a turn, eos, and those of generation_config.json.
        """
        from pytok_port.chat.replies.planning import Replies  # noqa: PLC0415 - it imports Jinja2

        return Replies(self._engine, self._engine.config, options).stop_ids()

    def parse(self, reply: Piece, **options: Unpack[ReplyOptions]) -> Reply:
        """Split a model's reply, as ids or text, into its reasoning, content and tool calls.

        Give the options that made the prompt, above all `tools`, and:

        - `prompt`, as an encoding, ids or text. It tells whether the reasoning is already open, and
          defaults to the template's generation prompt.
        - `stop`, a list of strings that end the reply.
        - `finish`, which is "stop", "tool_calls" or "length", if a server has said why it ended.

        No output of a model raises. A call that is cut, malformed or for an unknown tool is
        `invalid`, and is never repaired.
        """
        *_, (_, done) = self.stream([reply], **options)
        whole: Reply = done
        return whole

    def stream(self, pieces: Iterable[Piece], **options: Unpack[ReplyOptions]) -> Iterator[Event]:
        """As `parse`, for a reply that comes in pieces: all of them text, or all ids.

        It yields ("reasoning", text), ("content", text) and ("tool_call", call) as soon as each
        is certain, and last ("done", a `Reply`). It takes no more pieces once the turn has ended.
        """
        return _events(ReplyParser(self._tokenizer, **options), pieces)

    def _run(
        self,
        work: Callable[[Conversation], _Result],
        messages: Sequence[Any],
        options: ChatOptions,
        indices: list[int] | None = None,
    ) -> _Result:
        conversation = Conversation(self._engine, self._engine.config, messages, options, indices)
        result = work(conversation)
        for subject, text in conversation.notices():
            if subject not in _logged:
                if len(_logged) >= _MOST_LOGGED:
                    _logged.clear()
                _logged.add(subject)
                logging.getLogger("pytok_port").warning("%s", text)
        return result

    def _encode(
        self, messages: Sequence[Any], options: ChatOptions, *, masked: bool
    ) -> tuple[Encoding, list[int]]:
        text, stretches, mask = self._run(
            lambda chat: chat.encode(masked=masked), messages, options
        )
        gaps = self._engine.layouts[1, False].gaps
        return from_packed(stretches, gaps, [text], self._engine.limits), list(mask or b"")


def _events(parser: ReplyParser, pieces: Iterable[Piece]) -> Iterator[Event]:
    for piece in pieces:
        yield from parser.feed(piece)
        if parser.has_ended:
            break
    yield from parser.finish()


def _may_instruct(message: object) -> bool:
    """Whether a caller's message may be a system message. Only reading it would tell for sure."""
    role = message.get("role") if isinstance(message, dict) else getattr(message, "role", None)
    if type(role) is str:
        return shapes.usual_role(role) == "system"
    return role is not None or not isinstance(message, dict)


def _edited(value: Any, edit: Edit) -> Any:
    """A copy of a caller's message with an edit. Only containers on the edit's path are copied."""
    path, text = edit
    if not path:
        return text
    if not isinstance(value, Mapping | list | tuple):
        value = simpler(value)
    copy: Any = dict(value) if isinstance(value, Mapping) else list(value)
    if len(path) == 1 and text is None:
        del copy[path[0]]
    else:
        copy[path[0]] = _edited(copy[path[0]], (path[1:], text))
    return copy
