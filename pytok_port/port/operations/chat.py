"""Operations that render a chat template, or parse a model's reply."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from pytok_port.components.definition import Definition
from pytok_port.engine.config import Config
from pytok_port.port.operations.group import Group
from pytok_port.text.utf8 import checked_str

if TYPE_CHECKING:
    from pytok_port.chat import Conversation
    from pytok_port.chat.replies.parser import Finish
    from pytok_port.chat.replies.planning import Replies

# The token of each token role, such as "eos", and the source of each chat template by its name.
Tokens = dict[str, str]
Templates = dict[str, bytes]


class ChatOperations(Group):
    """The config is not part of a key, so each request carries its tokens and templates.

    With `reports`, a value is `[value, notices]`, where the notices tell what the prompt has lost.
    """

    def chat_render(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        messages: object,
        options: Definition,
        reports: bool = False,
    ) -> object:
        """The prompt as text."""
        chat = self._conversation(key, tokens, templates, messages, options, reports)
        return _reported(chat.render(), chat, reports)

    def chat_encode(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        messages: object,
        options: Definition,
        masked: bool,
        reports: bool = False,
    ) -> object:
        """The prompt's stretches, and the assistant's mask if `masked`."""
        chat = self._conversation(key, tokens, templates, messages, options, reports)
        return _reported(chat.encode(masked=masked)[1:], chat, reports)

    def chat_count(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        messages: object,
        options: Definition,
        reports: bool = False,
    ) -> object:
        """The prompt's number of tokens."""
        chat = self._conversation(key, tokens, templates, messages, options, reports)
        return _reported(chat.count(), chat, reports)

    def chat_fit(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        messages: object,
        options: Definition,
        max_tokens: int,
        reports: bool = False,
        plan: Definition | None = None,
        indices: list[int] | None = None,
    ) -> object:
        """Which messages fit in `max_tokens`, or the index from which the client must send more."""
        from pytok_port.chat.history import fitting

        chat = self._conversation(key, tokens, templates, messages, options, reports, indices)
        try:
            fit = chat.fit(fitting.Plan(max_tokens, **(plan or {})))
        except fitting.NeedsEarlierError as needed:
            return _reported(needed.index, chat, reports)
        return _reported(fit[:2] if plan is None else fit, chat, reports)

    def stop_ids(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        generation_config: str | None,
        options: Definition,
    ) -> list[int]:
        """The ids that end the model's turn."""
        return self._replies(key, tokens, templates, generation_config, options).stop_ids()

    def reply_start(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        generation_config: str | None,
        options: Definition,
        stop: list[str],
        prompt: bytes | None,
        by_ids: bool,
    ) -> object:
        """A reply parser's plan, first state and anchor, for the client to keep."""
        replies = self._replies(key, tokens, templates, generation_config, options)
        packed, parser = replies.start(stop, prompt, by_ids=by_ids)
        return packed, parser.state(), parser.anchor()

    def reply_step(
        self, key: bytes, plan: bytes, state: bytes, data: bytes, by_ids: bool
    ) -> object:
        """Feed a reply's parser, and give its events, its next state and a hint."""
        from pytok_port.port import replying

        return replying.step(self._engine(key), plan, state, data, by_ids=by_ids)

    def reply_finish(
        self, key: bytes, plan: bytes, state: bytes, data: bytes, by_ids: bool, said: Finish | None
    ) -> object:
        """Feed a reply's parser for the last time. `said` is a server's reason for the end."""
        from pytok_port.port import replying

        return replying.finish(self._engine(key), plan, state, data, said, by_ids=by_ids)

    def _conversation(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        messages: object,
        options: Definition,
        reports: bool,
        indices: list[int] | None = None,
    ) -> Conversation:
        from pytok_port import chat

        if not reports:
            # This client can't be told of losses, so by default its messages are not adapted.
            options = {"adapt": False, "on_loss": "ignore"} | options
        config = _chat_config(tokens, templates)
        return chat.Conversation(self._engine(key), config, messages, options, indices)

    def _replies(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        generation_config: str | None,
        options: Definition,
    ) -> Replies:
        from pytok_port.chat.replies import planning

        config = replace(_chat_config(tokens, templates), generation_config=generation_config)
        return planning.Replies(self._engine(key), config, options)


def _chat_config(tokens: Tokens, templates: Templates) -> Config:
    sources = {name: checked_str(source) for name, source in templates.items()}
    return Config(tokens=tokens, chat_templates=sources)


def _reported(value: object, chat: Conversation, reports: bool) -> object:
    return (value, chat.notices()) if reports else value
