"""A model's replies for Python callers."""

import secrets
import string
from collections.abc import Iterable, Sequence
from operator import index
from typing import Any, NamedTuple, SupportsIndex, Unpack

from pytok_port.chat.replies import plan
from pytok_port.chat.replies.parser import Finish, Parser
from pytok_port.chat.request import ChatOptions
from pytok_port.components.definition import refuse
from pytok_port.encoding import Encoding
from pytok_port.errors import TokenizerError
from pytok_port.text.utf8 import pack_ids
from pytok_port.tokenizer import Tokenizer

# Some of a reply or a prompt: text, UTF-8, one id or several.
Piece = str | bytes | SupportsIndex | Iterable[int] | Encoding
# ("reasoning", text), ("content", text), ("tool_call", call) or ("done", a `Reply`).
Event = tuple[str, Any]

# Mistral's templates refuse any other id than nine letters or digits.
_ID_LENGTH, _ID_CHARACTERS = 9, string.ascii_letters + string.digits


class ReplyOptions(ChatOptions, total=False):
    """The options for reading a reply, which docs/replies.md describes."""

    prompt: Piece | None
    stop: Sequence[str]
    finish: Finish | None


class Reply(NamedTuple):
    """What a model has said.

    `message` can go back into the history. `finish` is "stop", "tool_calls" or "length". `invalid`
    has the `text` and the `reason` of all that looks like a call and must not be run.
    """

    message: dict[str, Any]
    finish: Finish
    invalid: list[dict[str, str]]


class ReplyParser:
    """Reads a reply piece by piece, for a caller that is handed the pieces and can't pull them.

    It takes the options of `Chat.parse`, and can be pickled at any point.

    >>> parser = ReplyParser(Tokenizer.load("HuggingFaceTB/SmolLM2-135M-Instruct"))
    >>> parser.feed("Paris.<|im"), parser.feed("_end|>"), parser.has_ended
    ([('content', 'Paris.')], [], True)
    >>> parser.finish()[-1][1].message["content"]
    'Paris.'
    """

    def __init__(self, tokenizer: Tokenizer, **options: Unpack[ReplyOptions]) -> None:
        # Only reading a reply's template imports Jinja2.
        from pytok_port.chat.replies.planning import Replies  # noqa: PLC0415

        chat: dict[str, Any] = dict(options)
        prompt, stop = chat.pop("prompt", None), chat.pop("stop", None) or ()
        self._said = _checked_finish(chat.pop("finish", None))
        replies = Replies(tokenizer._engine, tokenizer._engine.config, chat)
        data, by_ids = (None, False) if prompt is None else _data_of(prompt)
        self._tokenizer = tokenizer
        self._plan, self._parser = replies.start(stop, data, by_ids=by_ids)
        self._found: dict[str, list[Any]] = {
            kind: [] for kind in ("reasoning", "content", "tool_call", "invalid")
        }
        self._is_finished = False

    @property
    def has_ended(self) -> bool:
        """Whether the end of the turn or a stop string has come, so that more input is ignored."""
        return self._parser.has_ended

    def feed(self, piece: Piece) -> list[Event]:
        """Add text or ids, and give the events that no later input can change."""
        self._refuse_if_finished()
        data, by_ids = _data_of(piece)
        return self._recorded(self._parser.feed(data, by_ids=by_ids))

    def finish(self, finish: Finish | None = None) -> list[Event]:
        """Give the remaining events, of which the last is ("done", a `Reply`).

        `finish` is why the reply ended, if a server has said. Any later call raises.
        """
        self._refuse_if_finished()
        last, reason = self._parser.finish(_checked_finish(finish) or self._said)
        events, found, self._is_finished = self._recorded(last), self._found, True
        message = {
            "role": "assistant",
            "content": "".join(found["content"]),
            "reasoning_content": "".join(found["reasoning"]) or None,
            "tool_calls": found["tool_call"],
        }
        return [*events, ("done", Reply(message, reason, found["invalid"]))]

    def _refuse_if_finished(self) -> None:
        if self._is_finished:
            raise TokenizerError("the parser is already finished")

    def _recorded(self, events: list[Event]) -> list[Event]:
        public = [(kind, _public(kind, value)) for kind, value in events]
        for kind, value in public:
            self._found[kind].append(value)
        return [event for event in public if event[0] != "invalid"]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parser": self._parser.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        pipeline = self._tokenizer._engine.pipeline
        self._parser = Parser(pipeline, plan.unpack(self._plan), state["_parser"])


def _data_of(piece: Any) -> tuple[bytes, bool]:
    """UTF-8 or packed ids, and whether it is ids."""
    if isinstance(piece, str | bytes):
        return piece.encode(errors="surrogatepass") if isinstance(piece, str) else piece, False
    ids: Any = piece.ids if isinstance(piece, Encoding) else piece
    try:
        return pack_ids([index(ids)]), True
    except TypeError:
        return pack_ids(ids), True


def _checked_finish(finish: Any) -> Finish | None:
    if finish not in (None, "stop", "tool_calls", "length"):
        refuse("finish", '"stop", "tool_calls" or "length"', finish)
    checked: Finish | None = finish
    return checked


def _public(kind: str, value: Any) -> Any:
    if kind == "invalid":
        return {"text": value[0], "reason": value[1]}
    if kind != "tool_call":
        return value
    call_id = value.id or "".join(secrets.choice(_ID_CHARACTERS) for _ in range(_ID_LENGTH))
    function = {"name": value.name, "arguments": value.arguments}
    return {"id": call_id, "type": "function", "function": function}
