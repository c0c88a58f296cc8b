"""What of a chat doesn't reach the model, and how a caller is told. No message quotes the chat."""

from dataclasses import dataclass
from typing import Literal

from pytok_port.errors import LostError

LossKind = Literal["message", "part", "call", "result", "tools", "documents"]

_SUBJECTS: dict[LossKind, str] = {
    "message": "text of the message at index {}",
    "part": "a part of the message at index {}",
    "call": "a tool call in the message at index {}",
    "result": "the tool's result in the message at index {}",
    "tools": "the tools",
    "documents": "the documents",
}


@dataclass(frozen=True)
class Loss:
    kind: LossKind
    # The message's place in the caller's list.
    index: int | None = None

    def __str__(self) -> str:
        return f"the chat template leaves out {_SUBJECTS[self.kind].format(self.index)}"


def first_of_each_kind(losses: list[Loss]) -> list[Loss]:
    firsts: dict[LossKind, Loss] = {}
    for loss in losses:
        firsts.setdefault(loss.kind, loss)
    return list(firsts.values())


def as_error(losses: list[Loss]) -> LostError:
    """The message has the first loss of each kind, and the details the first of all."""
    first = losses[0]
    place = {} if first.index is None else {"index": first.index}
    return LostError("; ".join(map(str, first_of_each_kind(losses))), lost=first.kind, **place)
