"""Finding what of a chat doesn't reach its prompt.

In most chats each text stands alone between the template's own characters, which proves that it
arrived. Otherwise the chat is rendered again with a numbered label at both ends of each text, and a
label that is missing names the loss:

    message 2    "The tag </think> ends it"
    labelled     "⟨0⟩The tag ⟨1⟩</think>⟨2⟩ ends it⟨3⟩"
    prompt       "… assistant ⟨2⟩ ends it⟨3⟩ …"             the first words are lost

A search for the text itself would fail where a template escapes it, and would succeed by chance
where it is short.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from pytok_port.chat import traced
from pytok_port.chat.control import REASONING_TAG
from pytok_port.chat.history import shapes
from pytok_port.chat.loss import Loss, LossKind
from pytok_port.chat.request import Message, Request
from pytok_port.chat.template import Template
from pytok_port.errors import TemplateRefusedError

_CALL_FIELDS = frozenset(["tool_calls", "function_call"])
_FOREIGN_SPAN = re.compile(re.escape(traced.FOREIGN) + b"+")
_TAG = re.compile(r"<[^<>]*>")
_LABEL = re.compile(r"zq(\d+)qz", re.IGNORECASE)
# In Anthropic's API, calls and results are content parts.
_PART_KINDS: dict[str, LossKind] = {"tool_use": "call", "tool_result": "result"}


def find(
    request: Request, prompt: str, template: Template, render: Callable[[Request], str]
) -> list[Loss]:
    """The losses of a chat whose traced `prompt` came from `render`, in the messages' order."""
    # The prompt ends inside a continued message, and rendering has checked that its text is there.
    judged = request.messages[:-1] if request.continued else request.messages
    if not (request.tools or request.documents) and _all_stand_alone(judged, prompt):
        return []
    labeller = _Labeller(template)
    labelled = replace(
        request,
        messages=[
            *map(labeller.message, judged, request.indices),
            *request.messages[len(judged) :],
        ],
        tools=request.tools and list(map(labeller.tool, request.tools)),
        documents=request.documents and list(map(labeller.document, request.documents)),
    )
    found = list(_losses_without_text(request, judged, prompt, render))
    try:
        shown = set(map(int, _LABEL.findall(render(labelled))))
        found += [loss for number, loss in enumerate(labeller.losses) if number not in shown]
    except TemplateRefusedError:
        # The template inspects some text, and refuses it with a label. So no loss can be shown.
        pass
    return sorted(set(found), key=lambda loss: (loss.index is None, loss.index, loss.kind))


def _all_stand_alone(messages: list[Message], prompt: str) -> bool:
    """Whether each message is plain text that is a whole foreign span of the prompt."""
    texts = []
    for message in messages:
        content = message.get("content")
        if type(content) is not str or not _CALL_FIELDS.isdisjoint(message):
            return False
        texts.append(content.strip())
    text = str.__str__(prompt)
    spans = _FOREIGN_SPAN.finditer(traced.marks_of(prompt))
    shown = [text[span.start() : span.end()].strip() for span in spans]
    return shown == texts or Counter(filter(None, texts)) <= Counter(shown)


class _Labeller:
    """Copies a chat with labels in it. `losses[n]` is the loss if label `n` is missing."""

    def __init__(self, template: Template) -> None:
        self._tags = template.tags
        self.losses: list[Loss] = []

    def _next(self, loss: Loss) -> str:
        self.losses.append(loss)
        return f"zq{len(self.losses) - 1}qz"

    def message(self, message: Message, index: int) -> Message:
        labelled, role = dict(message), shapes.usual_role(message.get("role"))
        if shapes.is_call_item(message):
            labelled = self._call(message, Loss("call", index))
        elif shapes.is_result_item(message) and "output" in message:
            labelled["output"] = self._data(message["output"], Loss("result", index))
        if "content" in message and not shapes.is_reasoning(message):
            labelled["content"] = self._content(message, role, index)
        if calls := shapes.calls_of(message):
            labelled["tool_calls"] = [self._call(call, Loss("call", index)) for call in calls]
        if "function_call" in message:
            labelled["function_call"] = self._call(message["function_call"], Loss("call", index))
        return labelled

    def _content(self, message: Message, role: str | None, index: int) -> Any:
        content, is_result = message["content"], role == "tool"
        loss = Loss("result" if is_result else "message", index)
        # An assistant's text may hold its reasoning, unless a field is meant for that.
        reasoning = shapes.reasoning_of(message) if role == "assistant" else ""
        if isinstance(content, str):
            return self._text(content, loss, reasoning)
        if not shapes.are_parts(content, is_result=is_result):
            return self._data(content, loss)
        if len(content) > 1 and not is_result:
            loss = Loss("part", index)
        return [self._part(part, loss, reasoning) for part in content]

    def _part(self, part: Any, loss: Loss, reasoning: object) -> Any:
        if (text := shapes.text_of(part)) is None:
            return part
        labelled = self._text(text, loss, reasoning)
        return labelled if isinstance(part, str) else part | {"text": labelled}

    def _text(self, text: str, loss: Loss, reasoning: object) -> str:
        """Label each piece of text between the tags at which the template may split it.

        Reasoning gets no label, as templates drop it on purpose. `reasoning` is the message's field
        for it, None for an assistant's message without that field, and "" for other roles.
        """
        # Texts are at the even indices, and tags at the odd ones.
        pieces = self._tags.split(text)
        first = 0
        if reasoning is None and len(pieces) > 1:
            # What comes before the last tag is reasoning. So may be what follows an opening one.
            first = len(pieces) - 1
            if REASONING_TAG.search(pieces[-2]):
                pieces, first = pieces[-1:], 0
        for at in range(first, len(pieces), 2):
            # An app may keep the reasoning both in its field and in the text.
            is_reasoning = reasoning and _TAG.sub("", pieces[at]).strip() == str(reasoning).strip()
            if pieces[at].strip() and not is_reasoning:
                pieces[at] = self._next(loss) + pieces[at] + self._next(loss)
        return "".join(pieces)

    def _data(self, value: Any, loss: Loss) -> Any:
        """Label the value's longest string, or else add a label as a new item."""
        if longest := shapes.longest_string(value):
            path, text = longest
            return shapes.with_value(value, path, text + self._next(loss))
        if not value and isinstance(value, dict | list):
            return value
        label = self._next(loss)
        if isinstance(value, dict):
            return value | {label: label}
        return [*value, label] if isinstance(value, list) else label

    def _call(self, call: Any, loss: Loss) -> Any:
        if not isinstance(call, dict):
            return self._data(call, loss)
        labelled = self._named(call, loss)
        given = shapes.function_of(call).get("arguments")
        arguments = shapes.parsed_arguments(given)
        if not arguments or (isinstance(arguments, str) and arguments.strip() in ("", "null")):
            return labelled
        changed = self._data(arguments, loss)
        return shapes.with_function(
            labelled, arguments=changed if arguments is given else shapes.json_text(changed)
        )

    def tool(self, tool: Message) -> Message:
        return self._named(tool, Loss("tools"))

    def document(self, document: Message) -> Message:
        if isinstance(document.get("text"), str):
            return document | {"text": document["text"] + self._next(Loss("documents"))}
        return dict(self._data(document, Loss("documents")))

    def _named(self, item: Message, loss: Loss) -> Message:
        name = shapes.function_of(item).get("name")
        if not isinstance(name, str):
            return dict(self._data(item, loss))
        return shapes.with_function(item, name=name + self._next(loss))


def _losses_without_text(
    request: Request, judged: list[Message], prompt: str, render: Callable[[Request], str]
) -> Iterator[Loss]:
    """The lost content parts that have no text to label, such as images.

    Such a content part is lost if the prompt is the same without it. A template treats those of one
    type in one role's messages alike, so each such group is tested at once.
    """
    groups: dict[tuple[str, str], list[tuple[int, Any]]] = {}
    for index, message in enumerate(judged):
        role = shapes.usual_role(message.get("role"))
        if shapes.are_parts(message.get("content"), is_result=role == "tool"):
            for part in message["content"]:
                if shapes.text_of(part) is None and not shapes.is_reasoning(part):
                    kind = "image" if shapes.is_image(part) else ""
                    key = str(role), str(shapes.type_of(part) or kind)[:40]
                    groups.setdefault(key, []).append((index, part))
    # Each group takes a rendering, and no real chat has more.
    for group in list(groups.values())[:16]:
        messages, left_out = list(request.messages), {id(part) for _, part in group}
        for index in {index for index, _ in group}:
            rest = [part for part in messages[index]["content"] if id(part) not in left_out]
            messages[index] = messages[index] | {"content": rest or [shapes.text_part("")]}
        try:
            without = render(replace(request, messages=messages))
        except TemplateRefusedError:
            continue
        # A template may put whitespace between parts that it leaves out.
        if "".join(without.split()) == "".join(prompt.split()):
            yield from (
                Loss(_PART_KINDS.get(str(shapes.type_of(part)), "part"), request.indices[at])
                for at, part in group
            )
