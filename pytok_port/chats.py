"""Chat templates for Python callers."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, Unpack

from pytok_port.chat import Conversation
from pytok_port.chat.request import ChatOptions
from pytok_port.encoding import Encoding, from_packed
from pytok_port.tokenizer import Tokenizer

_Result = TypeVar("_Result")

# The losses that have been logged. Templates may come from users, so the set has a bound.
_logged: set[bytes] = set()
_MOST_LOGGED = 4096


class Fitted(NamedTuple):
    """The caller's own messages that `Chat.fit` has kept, and the number of their tokens."""

    messages: list[Any]
    tokens: int


class Chat:
    r"""Turns messages into a model's prompt, as transformers' `apply_chat_template` does.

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
    - `adapt` is true by default, and brings roles, parts and tool calls into the form that the
      template takes. Without it, the template gets the messages as transformers gives them.
    - `on_loss` says what happens if some of the chat doesn't reach the prompt. "warn", the default,
      logs once for each template and kind of loss. "error" raises, and "ignore" is silent.

    A chat that the template refuses raises `TokenizerError` with the template's own message. A
    template that takes too much time or memory raises `LimitError`.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._engine = tokenizer._engine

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
        self, messages: Sequence[Any], *, max_tokens: int, **options: Unpack[ChatOptions]
    ) -> Fitted:
        """Drop the oldest turns until `count` is at most `max_tokens`.

        A turn is a user's message and all that follows until the next. The system messages and
        the last turn always stay, and if they are too many tokens it raises `TokenizerError`.
        """
        kept, tokens = self._run(lambda chat: chat.fit(max_tokens), messages, options)
        return Fitted([messages[index] for index in kept], tokens)

    def _run(
        self, work: Callable[[Conversation], _Result], messages: Sequence[Any], options: ChatOptions
    ) -> _Result:
        conversation = Conversation(self._engine, self._engine.config, messages, options)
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
