"""A reply's parser as the wire carries it: its plan and state in, and events out."""

from typing import Any

from msgpack import ExtType

from pytok_port.chat.replies.parser import Finish, Parser
from pytok_port.chat.replies.plan import unpack
from pytok_port.chat.replies.reading.attempts import Event
from pytok_port.chat.request import LONG_INTEGER
from pytok_port.engine import Engine


def step(engine: Engine, plan: bytes, state: bytes, data: bytes, *, by_ids: bool) -> object:
    parser = Parser(engine.pipeline, unpack(plan), state)
    # The client has already waited as long as the last hint allowed.
    events = parser.feed(data, by_ids=by_ids, may_wait=False)
    return _for_wire(events), parser.state(), parser.hint()


def finish(
    engine: Engine, plan: bytes, state: bytes, data: bytes, said: Finish | None, *, by_ids: bool
) -> object:
    parser = Parser(engine.pipeline, unpack(plan), state)
    events = parser.feed(data, by_ids=by_ids)
    last, reason = parser.finish(said)
    return _for_wire(events + last), reason


def _for_wire(events: list[Event]) -> list[Event]:
    return [
        (kind, (value.id, value.name, _packable(value.arguments)) if kind == "tool_call" else value)
        for kind, value in events
    ]


def _packable(value: Any) -> Any:
    """The value with our extension in place of each integer that msgpack can't hold."""
    if isinstance(value, dict):
        return {key: _packable(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_packable, value))
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return ExtType(LONG_INTEGER, value.to_bytes(value.bit_length() // 8 + 1, signed=True))
    return value
