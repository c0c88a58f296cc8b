"""What of a chat doesn't reach the model, and how a caller is told. No message quotes the chat."""

from dataclasses import dataclass
from typing import Literal

from pytok_port.errors import LostError

LossKind = Literal["message", "part", "call", "result", "tools", "documents", "image"]

_SUBJECTS: dict[LossKind, str] = {
    "message": "text of the message at index {}",
    "part": "a part of the message at index {}",
    "call": "a tool call in the message at index {}",
    "result": "the tool's result in the message at index {}",
    "tools": "the tools",
    "documents": "the documents",
    "image": "an image in the message at index {}, as image_tokens is not set",
}


@dataclass(frozen=True)
class Loss:
    kind: LossKind
    # The message's place in the caller's list.
    index: int | None = None
    # What leaves it out: the prompt, a count, or `fit` because the template refuses the message.
    cause: Literal["template", "count", "refusal"] = "template"

    def __str__(self) -> str:
        if self.cause == "refusal":
            return (
                f"fit leaves out the message at index {self.index}, as the chat template refuses it"
            )
        actor = "the chat template" if self.cause == "template" else "the count"
        return f"{actor} leaves out {_SUBJECTS[self.kind].format(self.index)}"

    @property
    def subject(self) -> str:
        """What the losses that get one warning have in common."""
        return f"{self.cause} {self.kind}"


def first_of_each_kind(losses: list[Loss]) -> list[Loss]:
    firsts: dict[str, Loss] = {}
    for loss in losses:
        firsts.setdefault(loss.subject, loss)
    return list(firsts.values())


def as_error(losses: list[Loss]) -> LostError:
    """The message has the first loss of each kind, and the details the first of all."""
    first = losses[0]
    place = {} if first.index is None else {"index": first.index}
    return LostError("; ".join(map(str, first_of_each_kind(losses))), lost=first.kind, **place)
