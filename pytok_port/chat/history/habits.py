"""What a template takes of a chat's history. Each answer comes from probes, and is kept.

A template *takes* a form if it renders it with all of its texts in the prompt, and doesn't dump it
as a Python value. Whether two user messages may follow each other, for example:

    probe    user "zqaqz", user "zqbqz"
    Qwen3    <|im_start|>user zqaqz<|im_end|> <|im_start|>user zqbqz<|im_end|>     yes
    Gemma 3  raises "Conversation roles must alternate"                            no
"""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from pytok_port.chat import probing
from pytok_port.chat.history import shapes
from pytok_port.chat.probing import Prober, sentinel
from pytok_port.chat.request import Message
from pytok_port.chat.template import Template
from pytok_port.limits import Limits

P = ParamSpec("P")
T = TypeVar("T")

_A, _B, _C, _D, _E = map(sentinel, "abcde")
_NAME, _KEY, _VALUE, _EXTRA, _ROLE = map(sentinel, ("name", "key", "value", "extra", "role"))
_TOOLS = [probing.tool(sentinel("tool"), **{_KEY: "string"})]
# The ways to say that a message has no text, as fields to add to it.
_NO_TEXT: list[Message] = [
    {},
    {"content": ""},
    {"content": None},
    {"content": [shapes.text_part("")]},
]


class CallForm(NamedTuple):
    """How a template wants a message that has tool calls."""

    # The fields that stand for no text.
    no_text: Message
    arguments_as_text: bool


def _cached(method: Callable[Concatenate["Habits", P], T]) -> Callable[Concatenate["Habits", P], T]:
    """Keep a method's result with the template, so that its probes are rendered only once."""

    @wraps(method)
    def answer(self: "Habits", /, *arguments: P.args, **options: P.kwargs) -> T:
        question = (method, *arguments, *options.items())
        return self.prober.finding(question, lambda: method(self, *arguments, **options))

    return answer


class Habits:
    """Answers questions about one template. "It" in each question is that template."""

    def __init__(self, prober: Prober) -> None:
        self.prober = prober

    @_cached
    def renders_at_all(self) -> bool:
        return self._shows_question(None) or self._shows_question(_TOOLS)

    @_cached
    def needs_tools(self) -> bool:
        """Whether it fails unless `tools` is a list, as some named "tool_use" do."""
        return not self._shows_question(None) and self._shows_question(_TOOLS)

    def _shows_question(self, tools: list[Message] | None) -> bool:
        forms = (_A, [shapes.text_part(_A)])
        chats = ([{"role": "user", "content": content}] for content in forms)
        return any(_A in (self.prober.render(chat, tools) or "") for chat in chats)

    @_cached
    def knows_role(self, role: str, *, is_first: bool) -> bool:
        """Whether it treats this role differently from a made-up one, which many just print."""
        usual = shapes.usual_role(role) or "user"
        # Some know a system message's other name only at the start of a chat.
        is_later = usual == "system" and not is_first
        earlier = [self.say("user", _D), self.say("assistant", _E)] if is_later else []
        own, made_up = (
            self.render([*earlier, *self._chat_with(self.say(usual, _A) | {"role": each}, usual)])
            for each in (role, _ROLE)
        )
        renamed = (made_up or "").lower().replace(_ROLE, role.lower())
        return own is not None and _A in own and own.lower() != renamed

    @_cached
    def wants_parts(self, role: str) -> bool:
        """Whether it takes this role's text only as a list of content parts."""
        return not self._takes(role, _A, _A) and self.takes_parts(role, "text", several=False)

    @_cached
    def takes_parts(self, role: str, part_type: str | None, *, several: bool) -> bool:
        """Whether it takes text parts of this type. Some read only the first of them."""
        texts = (_A, _B) if several else (_A,)
        typed = {"type": part_type} if part_type else {}
        # The extra value reaches the prompt only if the template prints the whole content part.
        return self._takes(role, [typed | {"text": text, _KEY: _EXTRA} for text in texts], *texts)

    def takes_data(self, role: str, data: object) -> bool:
        """Whether it renders a tool's result that is no text, and that has keys like these.

        Some templates take only objects with certain keys, such as "output". All keys that a
        template doesn't name are alike to it, so one probe serves for them.
        """
        item = data[0] if isinstance(data, list) and data else data
        keys = None
        if isinstance(item, dict):
            spelled = self.prober.template.words
            keys = frozenset(key if key in spelled else _KEY for key in item) or frozenset([_KEY])
        return self._takes_data(role, keys, in_list=isinstance(data, list))

    @_cached
    def _takes_data(self, role: str, keys: frozenset[str] | None, *, in_list: bool) -> bool:
        if keys is None and not in_list:
            return False
        texts = [sentinel(f"data{index}") for index in range(len(keys or "_"))]
        item: Any = texts[0]
        if keys:
            item = dict(zip(sorted(keys), texts, strict=True))
            # A nested value shows whether the template prints those as Python does.
            item |= {_KEY: {_VALUE: [item[_KEY]]}} if _KEY in keys else {}
        text = self.render(self._chat_around(role, [item] if in_list else item)) or ""
        return all(each in text and repr(each) not in text for each in texts)

    @_cached
    def takes_in_a_row(self, first: str, second: str) -> bool:
        """Whether it takes two messages of these roles, one after the other."""
        both = [self.say(first, _A), self.say(second, _B)]
        before = [self.say("user", _C)] if shapes.usual_role(first) == "assistant" else []
        after = [self.say("user", _D)] if shapes.usual_role(first) != "user" else []
        return _shows(self.render([*before, *both, *after]), _A, _B)

    @_cached
    def takes_instruction(self, role: str, *, is_first: bool, after_another: bool) -> bool:
        """Whether it takes a system message at the start of a chat, or in the middle."""
        opening = [self.say("system", _A)] if after_another else []
        earlier = [] if is_first else [self.say("user", _B), self.say("assistant", _C)]
        text = self.render([*opening, *earlier, self.say(role, _D), self.say("user", _E)])
        return _shows(text, _D, *[_A] * after_another)

    @_cached
    def call_form(self, *, given_as_empty: bool) -> CallForm:
        """The first form in which a call reaches the prompt, starting with the caller's own."""
        forms = _NO_TEXT[given_as_empty:] + _NO_TEXT[:given_as_empty]
        candidates = [CallForm(no_text, as_text) for as_text in (False, True) for no_text in forms]
        rendering = []
        # Some templates treat an earlier turn's call apart, and some refuse any result.
        for answered in (True, False):
            for form in candidates:
                text = self._render_call(form, answered=answered)
                if text is not None and not self._prints_none(form, text):
                    if _shows(text, _NAME, _VALUE):
                        return form
                    rendering.append(form)
        # No form shows the call. Prefer one that at least renders, so that the loss can be
        # reported.
        return [*rendering, *candidates][0]

    @_cached
    def refuses_text_with_reasoned_call(self) -> bool:
        """Whether it takes a call with reasoning, but not if the message has a text too."""
        calling = _calling(self.call_form(given_as_empty=True))
        calling |= dict.fromkeys(shapes.REASONING_FIELDS, _C)
        without, both = (
            self.render([self.say("user", _A), message], _TOOLS)
            for message in (calling, calling | self.say("assistant", _B))
        )
        return without is not None and both is None

    def _prints_none(self, form: CallForm, text: str) -> bool:
        if form.no_text != {"content": None}:
            return False
        plain = self.render([self.say("user", _A), self.say("assistant", _B)], _TOOLS) or ""
        return any(text.count(word) > plain.count(word) for word in ("None", "null"))

    def _render_call(self, form: CallForm, *, answered: bool) -> str | None:
        question = self.say("user", _A)
        later = [_result(question), self.say("assistant", _B), question] if answered else []
        return self.render([question, _calling(form), *later], _TOOLS)

    def say(self, role: str, text: str) -> Message:
        """A probe's message, with its text in a form that the template takes."""
        return {
            "role": role,
            "content": [shapes.text_part(text)] if self.wants_parts(role) else text,
        }

    def render(self, messages: list[Message], tools: list[Message] | None = None) -> str | None:
        return self.prober.render(messages, _TOOLS if self.needs_tools() else tools)

    def _takes(self, role: str, content: object, *texts: str) -> bool:
        text = self.render(self._chat_around(role, content))
        return _shows(text, *texts) and _EXTRA not in (text or "")

    def _chat_around(self, role: str, content: object) -> list[Message]:
        message = {"role": role, "content": content}
        return [message] if role == "user" else self._chat_with(message, shapes.usual_role(role))

    def _chat_with(self, message: Message, usual_role: str | None) -> list[Message]:
        """The shortest chat that has the message where one of its usual role stands."""
        question = self.say("user", _C)
        match usual_role:
            case "system":
                return [message, question]
            case "assistant":
                # Templates often treat the last answer and the earlier ones apart.
                return [question, message, self.say("user", _D), message]
            case "tool":
                calling = _calling(self.call_form(given_as_empty=True))
                return [question, calling, _result(message) | {"role": message["role"]}]
        return [message]


def _calling(form: CallForm) -> Message:
    arguments = {_KEY: _VALUE}
    call = probing.call(_NAME, shapes.json_text(arguments) if form.arguments_as_text else arguments)
    return {"role": "assistant", **form.no_text, "tool_calls": [call]}


def _result(message: Message) -> Message:
    return message | {"role": "tool", "tool_call_id": probing.CALL_ID, "name": sentinel("tool")}


def _shows(text: str | None, *sentinels: str) -> bool:
    # A template may change a text's case.
    return text is not None and all(each in text.lower() for each in sentinels)


def habits_of(
    template: Template, tokens: Mapping[str, str], variables: Mapping[str, Any], limits: Limits
) -> Habits:
    """A template's habits, probed without the caller's variables if it renders without them.

    Variables may change with each call, and each new set would need all the probes again.
    """
    habits = Habits(probing.prober_for(template, tokens, {}, limits))
    if variables and not habits.renders_at_all():
        return Habits(probing.prober_for(template, tokens, variables, limits))
    return habits
