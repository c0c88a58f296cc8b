"""OpenAI's published estimate of a chat's tokens, as it publishes no template for hosted models."""

import json
from collections.abc import Iterator

from pytok_port.chat.loss import Loss
from pytok_port.chat.request import Message, Request
from pytok_port.engine import Engine
from pytok_port.engine.guarded import SpecialTokens
from pytok_port.errors import SpecialTokenError
from pytok_port.formats.tiktoken_encodings import ENCODINGS

_PER_MESSAGE, _PER_NAME, _FOR_REPLY = 3, 1, 3


def applies(engine: Engine) -> bool:
    """Whether this is the encoding of OpenAI's chat models, however it was loaded."""
    added = engine.pipeline.added_tokens.by_content
    ids = {content: token.id for content, token in added.items()}
    chat_encodings = (ENCODINGS[name].special_tokens for name in ("cl100k_base", "o200k_base"))
    # gpt-oss has these too, but it has a template of its own.
    return "<|channel|>" not in ids and any(each.items() <= ids.items() for each in chat_encodings)


class Estimate:
    digest = b"estimate"

    def __init__(self, engine: Engine, request: Request) -> None:
        self._engine = engine
        self._request = request
        self.losses: list[Loss] = []

    def count(self) -> int:
        return self._count(self._request.messages, self._request.special_tokens)

    def trial_count(self, messages: list[Message]) -> int:
        special_tokens = self._request.special_tokens
        return self._count(messages, "text" if special_tokens == "error" else special_tokens)

    def _count(self, messages: list[Message], special_tokens: SpecialTokens) -> int:
        encoder, request = self._engine.guarding(special_tokens).encoder, self._request

        def count(text: str, place: str) -> int:
            try:
                return int(encoder.count(text.encode()))
            except SpecialTokenError as error:
                raise error.within(place) from None

        extras = {"tools": request.tools, "documents": request.documents}
        total = _FOR_REPLY + sum(count(_json(v), f"the {name}") for name, v in extras.items() if v)
        for index, message in zip(request.indices, messages, strict=False):
            texts = sum(count(text, f"the message at index {index}") for text in _texts(message))
            total += _PER_MESSAGE + _PER_NAME * ("name" in message) + texts
        return total


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _texts(message: Message) -> Iterator[str]:
    for name, value in message.items():
        if name == "content" and isinstance(value, list):
            texts = (part.get("text") if isinstance(part, dict) else part for part in value)
            yield from (text for text in texts if isinstance(text, str))
        else:
            yield value if isinstance(value, str) else _json(value)
