"""A reply's parser: input in pieces of any size, and events out. Its state is plain bytes.

Input passes three stages, and each holds back only what it can't settle yet:

    ids or bytes --> text --> text up to a stop --> events
      half of a character     a stop's start        a marker's start, or an open call
"""

import codecs
from array import array
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal

import msgpack

from pytok_port.chat.replies.plan import Plan
from pytok_port.chat.replies.reading.attempts import Event
from pytok_port.chat.replies.reading.cursor import Cursor
from pytok_port.chat.replies.reading.grammar import Grammar
from pytok_port.chat.replies.reading.scanner import Place, Scanner
from pytok_port.chat.replies.reading.symbols import SYMBOL
from pytok_port.engine.calls import token_bytes
from pytok_port.engine.pipeline import Pipeline
from pytok_port.errors import TokenizerError

Finish = Literal["stop", "tool_calls", "length"]

# Text is *unsettled* while later input may change its meaning, as in an open call. Up to this
# length, it is scanned again with each piece. A longer one is scanned only when a text arrives that
# may settle it, or when it has grown by a quarter. That keeps the total time linear.
_SHORT = 128
# Once the scans of one unsettled text add up to this many times its length, only its growth causes
# another. Otherwise a string full of closers would take quadratic time.
_MOST_EFFORT = 32


@dataclass
class _Memory:
    """All that a parser keeps between two pieces. `Parser.state` packs the fields in this order."""

    # None until the first input, and then whether that was ids.
    by_ids: bool | None = None
    # What each of the three stages holds back.
    half_character: bytes = b""
    stop_start: str = ""
    unsettled: str = ""
    # The characters scanned so far for the current unsettled text.
    effort: int = 0
    has_stopped: bool = False
    has_calls: bool = False
    # Whether the last event was a call that the reply's end cut off.
    is_in_call: bool = False
    place: Place = field(default_factory=Place)


class Parser:
    def __init__(self, pipeline: Pipeline, plan: Plan, state: bytes = b"") -> None:
        self._pipeline, self._plan = pipeline, plan
        self._memory = _Memory()
        if state:
            *plain, place = msgpack.unpackb(state, unicode_errors="surrogatepass")
            self._memory = _Memory(*plain)
            self._memory.place = Place(*place)
        # The text that has come since the last scan, while scans are put off, and its length.
        self._backlog: list[str] = []
        self._backlog_size = 0

    def state(self) -> bytes:
        memory = self._memory
        memory.unsettled += "".join(self._backlog)
        self._backlog, self._backlog_size = [], 0
        *plain, place = vars(memory).values()
        fields = [*plain, list(vars(place).values())]
        packed: bytes = msgpack.packb(fields, unicode_errors="surrogatepass")
        return packed

    @property
    def has_ended(self) -> bool:
        return self._memory.has_stopped or self._memory.place.mode == "ended"

    @property
    def _grammar(self) -> Grammar:
        return self._plan.grammar(by_ids=bool(self._memory.by_ids))

    def start_after(self, prompt: bytes, *, by_ids: bool) -> None:
        """Start where the prompt leaves off: in reasoning, in content, or even inside a call."""
        grammar = self._plan.grammar(by_ids=by_ids)
        syntax = grammar.syntax
        text = self._decoded(array("I", prompt)) if by_ids else prompt.decode(errors="replace")
        cursor, start = Cursor(text, is_final=False), None
        # Find the last assistant's turn. If it is still open, scan it to learn the mode at its end.
        while syntax.turn_open and (span := cursor.find(syntax.turn_open, start or 0)):
            start = span[1]
        self._memory.place = first = Place("header" if syntax.sections else "content")
        if start is not None and not any(stop in text[start:] for stop in grammar.stops):
            place = Place(first.mode)
            scanner = Scanner(grammar, place, Cursor(text[start:], is_final=False), has_ended=False)
            rest = grammar.symbols.to_text(scanner.run())
            is_all_text = all(kind in ("content", "reasoning") for kind, _ in scanner.events)
            if is_all_text and place.mode != "ended":
                self._memory.unsettled = rest = rest if rest.strip() else ""
                self._memory.place = Place(place.mode, place.is_fresh, {}, len(rest))
                return
        # The turn has calls and results in it, or the caller has given only the prompt's end. Then
        # only an opener of reasoning at the very end counts.
        opener = "".join(syntax.reasoning_open)
        if opener and "".join(text[-_SHORT:].split()).endswith(opener):
            first.mode = "reasoning"

    def feed(self, data: bytes, *, by_ids: bool, may_wait: bool = True) -> list[Event]:
        """`data` is packed ids, or UTF-8 that may start or end inside a character."""
        memory = self._memory
        # An empty list of ids still marks the reply as ids, so that `finish` says "length".
        if self.has_ended or not (data or (by_ids and memory.by_ids is None)):
            return []
        if memory.by_ids is None:
            memory.by_ids = by_ids
            if by_ids:
                memory.unsettled = self._plan.symbols.to_symbols(memory.unsettled)
                memory.place.prompted = len(memory.unsettled)
        elif memory.by_ids != by_ids:
            raise TokenizerError("a reply is either ids or text, and this one has both")
        text = self._decoded(self._before_stop_id(data)) if by_ids else self._characters(data)
        text = self._before_stop(text)
        if self.has_ended:
            return self._scan(text, is_final=True, has_ended=True)
        if may_wait and len(memory.unsettled) > _SHORT and not self._is_scan_due(text):
            self._backlog.append(text)
            self._backlog_size += len(text)
            return []
        return self._scan(text, is_final=False, has_ended=False)

    def _is_scan_due(self, text: str) -> bool:
        """Whether new text makes the long unsettled text worth scanning again."""
        unsettled = self._memory.unsettled
        if self._backlog_size + len(text) > len(unsettled) // 4:
            return True
        recent = ("".join(self._backlog[-_SHORT // 4 :]) or unsettled[-_SHORT:]) + text
        # Only a match that ends in the new text counts, as any other has had its scan.
        return any(each in recent[-len(text + each) + 1 :] for each in self._settling_texts())

    def finish(self, said: Finish | None) -> tuple[list[Event], Finish]:
        """The last events, and why the reply ended. `said` is the reason that a server gave."""
        memory, events = self._memory, []
        if not self.has_ended:
            text = self._before_stop(self._characters(b"", is_final=True), is_final=True)
            has_ended = self.has_ended or said in ("stop", "tool_calls")
            events = self._scan(text, is_final=True, has_ended=has_ended)
        if said == "length" and not self.has_ended:
            return events, "length"
        if memory.has_calls:
            return events, "tool_calls"
        # Servers strip the end of the turn from text. So a text with no end counts as complete,
        # unless it stops inside a call or inside reasoning.
        seems_cut = memory.by_ids or memory.is_in_call or memory.place.mode == "reasoning"
        return events, "length" if seems_cut and not (self.has_ended or said) else "stop"

    def hint(self) -> list[Any] | None:
        """Which further input a client can handle with no request. docs/protocol.md has more."""
        memory, grammar, stop_ids = self._memory, self._grammar, self._plan.stop_ids
        symbols, place = grammar.symbols, memory.place
        if self.has_ended:
            return ["ended", [], [], 0]
        if len(memory.unsettled) > _SHORT:
            texts = list(map(symbols.to_text, [*self._settling_texts(), *grammar.stops]))
            return ["hold", texts, stop_ids, len(memory.unsettled) // 4]
        is_clear = not (memory.unsettled or memory.stop_start or memory.half_character)
        if is_clear and not place.is_fresh and place.mode in grammar.breaks:
            starts = {*grammar.breaks[place.mode], *(stop[0] for stop in grammar.stops)}
            texts = [start for start in starts if not SYMBOL.match(start)]
            return [place.mode, texts, [*stop_ids, *symbols.of_id], 0]
        return None

    def _settling_texts(self) -> list[str]:
        is_affordable = self._memory.effort < _MOST_EFFORT * len(self._memory.unsettled)
        return self._grammar.settling_texts() if is_affordable else []

    def _before_stop_id(self, data: bytes) -> "array[int]":
        ids, stop_ids = array("I", data), self._plan.outer_stop_ids
        if not stop_ids.isdisjoint(ids):
            del ids[min(map(ids.index, stop_ids.intersection(ids))) :]
            self._memory.has_stopped = True
        return ids

    def _decoded(self, ids: "array[int]") -> str:
        """The ids' text, with a symbol for each control token of the syntax."""
        symbols, pieces = self._plan.symbols.of_id, []
        ordinary: list[bytes] = []
        known = {n: self._bytes_of(n) for n in set(ids)}
        for token_id in ids:
            if token_id in symbols:
                pieces += [self._characters(b"".join(ordinary), is_final=True), symbols[token_id]]
                ordinary.clear()
            else:
                ordinary.append(known[token_id])
        return "".join(pieces) + self._characters(b"".join(ordinary), is_final=self.has_ended)

    def _bytes_of(self, token_id: int) -> bytes:
        detokenizer = self._pipeline.detokenizer
        if detokenizer.is_per_token:
            return detokenizer.bytes_in_the_middle(token_id)
        return token_bytes.of_id(self._pipeline, token_id) or b""

    def anchor(self) -> tuple[bytes, int] | None:
        """A packed id that a client can put before other ids, and the bytes of its own text.

        `decode` then treats those ids as the middle of a text, as this parser does. The result is
        None unless the decoder handles each token on its own.
        """
        detokenizer, token_id = self._pipeline.detokenizer, self._pipeline.token_to_id("a")
        if token_id is None or not detokenizer.is_per_token:
            return None
        packed = array("I", [token_id]).tobytes()
        return packed, len(detokenizer.decode(packed, skip_special=False).encode())

    def _characters(self, data: bytes, *, is_final: bool = False) -> str:
        data = self._memory.half_character + data
        text, used = codecs.utf_8_decode(data, "replace", is_final)
        self._memory.half_character = data[used:]
        return text

    def _before_stop(self, text: str, *, is_final: bool = False) -> str:
        """The text before the first stop string to be completed.

        An end that may become a stop string is held back for the next call.
        """
        memory, stops = self._memory, self._grammar.stops
        text, memory.stop_start = memory.stop_start + text, ""
        if found := [(at + len(stop), at) for stop in stops if (at := text.find(stop)) >= 0]:
            memory.has_stopped = True
            return text[: min(found)[1]]
        if not (is_final or memory.has_stopped):
            starts = (stop[:n] for stop in stops for n in range(1, min(len(stop), len(text) + 1)))
            memory.stop_start = max(filter(text.endswith, starts), key=len, default="")
        return text[: len(text) - len(memory.stop_start)]

    def _scan(self, text: str, *, is_final: bool, has_ended: bool) -> list[Event]:
        memory = self._memory
        cursor = Cursor("".join([memory.unsettled, *self._backlog, text]), is_final=is_final)
        scanner = Scanner(self._grammar, memory.place, cursor, has_ended=has_ended)
        memory.unsettled, self._backlog, self._backlog_size = scanner.run(), [], 0
        memory.effort = memory.effort + len(cursor.text) if len(memory.unsettled) > _SHORT else 0
        for kind, value in scanner.events:
            memory.has_calls |= kind == "tool_call"
            memory.is_in_call = kind == "invalid" and value[1] == "cut"
        return _joined(scanner.events)


def _joined(events: list[Event]) -> list[Event]:
    """The events, with neighbouring texts of one kind joined."""
    joined: list[Event] = []
    for kind, group in groupby(events, itemgetter(0)):
        values = [value for _, value in group]
        is_text = kind in ("content", "reasoning")
        joined += [(kind, value) for value in (["".join(values)] if is_text else values)]
    return joined
