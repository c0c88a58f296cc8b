"""Sample replies: how a template writes an assistant's message after a user's question."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pytok_port.chat import probing
from pytok_port.chat.history import shapes
from pytok_port.chat.history.habits import Habits
from pytok_port.chat.probing import CALL_ID, sentinel
from pytok_port.chat.request import Message

QUESTION, TEXT, THOUGHT, RESULT = map(sentinel, ("question", "text", "thought", "result"))
TOOL, FIRST_KEY, SECOND_KEY, STRING = map(sentinel, ("name", "akey", "bkey", "string"))
NUMBER = 735_192_846
# Some templates sort the keys, and these stay in their order.
ARGUMENTS = {FIRST_KEY: STRING, SECOND_KEY: NUMBER}
SECOND_ID = "zqcallid2"
_TOOLS = [probing.tool(sentinel("tool"), **{sentinel("key"): "string"})]
_THINKING = dict.fromkeys(shapes.REASONING_FIELDS, THOUGHT)


class Samples:
    """Each sample is the prompt from the end of the question on, or "" if the template fails."""

    def __init__(self, habits: Habits) -> None:
        self._habits = habits
        self.template = habits.prober.template
        self._answer = habits.say("assistant", TEXT)

    def _after_question(self, *messages: Message, prompted: bool = False) -> str:
        chat = [self._habits.say("user", QUESTION), *messages]
        render = self._habits.prober.render
        text = render(chat, _TOOLS, prompted=prompted) or render(chat, None, prompted=prompted)
        return (text or "").partition(QUESTION)[2]

    def _calling(self, *arguments: Mapping[str, Any]) -> Message:
        form = self._habits.call_form(given_as_empty=True)
        calls = [
            probing.call(TOOL, shapes.json_text(each) if form.arguments_as_text else each, call_id)
            for each, call_id in zip(arguments, (CALL_ID, SECOND_ID), strict=False)
        ]
        return {"role": "assistant", **form.no_text, "tool_calls": calls}

    def calls(self, *arguments: Mapping[str, Any]) -> str:
        """A message with one or two calls, which have these arguments."""
        text = self._after_question(self._calling(*arguments))
        return text if TOOL in text else ""

    def one_call_with(self, variables: Mapping[str, Any]) -> str:
        """`one_call`, with more of the template's variables set."""
        chat = [self._habits.say("user", QUESTION), self._calling(ARGUMENTS)]
        return self._habits.prober.render(chat, _TOOLS, more=variables) or ""

    @cached_property
    def question_end(self) -> str:
        return self._after_question()

    @cached_property
    def generation_prompt(self) -> str:
        return self._after_question(prompted=True)

    @cached_property
    def answer(self) -> str:
        text = self._after_question(self._answer)
        return text if TEXT in text else ""

    @cached_property
    def one_call(self) -> str:
        return self.calls(ARGUMENTS)

    @cached_property
    def two_calls(self) -> str:
        text = self.calls(ARGUMENTS, ARGUMENTS)
        return text if text.count(STRING) == 2 else ""

    @cached_property
    def reasoned(self) -> str:
        """Some templates write the reasoning only beside a call."""
        messages = (self._answer, self._calling(ARGUMENTS))
        texts = (self._after_question(message | _THINKING) for message in messages)
        return next((text for text in texts if THOUGHT in text), "")

    def answer_to_next_question(self) -> str:
        text = self._after_question(self._answer, self._habits.say("user", RESULT))
        return between(text, TEXT, RESULT)

    def call_to_result(self) -> str:
        result = self._habits.say("tool", RESULT) | {"tool_call_id": CALL_ID, "name": TOOL}
        return between(self._after_question(self._calling(ARGUMENTS), result), str(NUMBER), RESULT)


def opening(sample: str) -> str:
    """A sample up to its first sentinel."""
    return re.split(f"{TEXT}|{THOUGHT}|{TOOL}|{CALL_ID}", sample, maxsplit=1)[0]


def between(sample: str, first: str, second: str) -> str:
    return sample.partition(first)[2].partition(second)[0]
