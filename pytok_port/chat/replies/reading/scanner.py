"""Splitting a reply into reasoning, content and calls.

| Mode | It reads | And goes to |
|---|---|---|
| content | Text, up to a marker | reasoning at its opener; calls after a call |
| reasoning | Text, up to its closer | content |
| calls | What stands between calls, and further calls | content at any other text |
| header | A section's header, if the syntax has sections | the mode that the header names |
| ended | Nothing | |

Each step either settles some text or raises `IncompleteError` with no effect. The text that is not
settled stays with the caller, who gives it again with what follows.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pytok_port.chat.replies.reading import attempts
from pytok_port.chat.replies.reading.attempts import Event
from pytok_port.chat.replies.reading.cursor import Cursor, IncompleteError
from pytok_port.chat.replies.reading.grammar import Grammar, is_wordy
from pytok_port.chat.replies.syntax import Marker, Opener, Sections

Mode = Literal["content", "reasoning", "calls", "header", "ended"]
Kind = Literal["content", "reasoning"]

# More whitespace than this before a marker is the model's text, and not the template's padding.
_MOST_PADDING = 64
_LONGEST_HEADER = 256
# Each reasoning block that is left open around a call starts a trial scan inside the last one's.
_DEEPEST_TRIAL = 32
_NAME = r"([\w./-]+)"


@dataclass
class Place:
    """All that the scanner remembers of the text that it has settled."""

    mode: Mode = "content"
    # Whether no text has come since the last marker.
    is_fresh: bool = True
    # Each kind that has had text is a key. Its value is the whitespace that was dropped before the
    # last marker, and comes back if more text of that kind follows.
    gaps: dict[str, str] = field(default_factory=dict)
    # How many of the unsettled characters are from the prompt, and so are not given as events.
    prompted: int = 0


class Scanner:
    def __init__(
        self, grammar: Grammar, place: Place, cursor: Cursor, *, has_ended: bool, depth: int = 0
    ) -> None:
        """`has_ended` says that the model ended its turn at the text's end, and was not cut off."""
        self._grammar, self._syntax = grammar, grammar.syntax
        self.place, self._cursor, self._has_ended = place, cursor, has_ended
        self.events: list[Event] = []
        # How many trial scans this one is inside.
        self._depth = depth

    def run(self) -> str:
        """Settle as much as possible, and give the rest."""
        cursor, place = self._cursor, self.place
        while cursor.at < len(cursor.text) and place.mode != "ended":
            start = cursor.at
            try:
                self._step()
            except IncompleteError:
                place.prompted = max(place.prompted - start, 0)
                return cursor.text[start:]
        place.prompted = 0
        return ""

    def _step(self) -> None:
        mode = self.place.mode
        if mode == "calls":
            self._between_calls()
        elif mode in ("content", "reasoning"):
            self._text(mode)
        elif self._syntax.sections:
            self._header(self._syntax.sections)

    def _enter(self, mode: Mode) -> bool:
        """Change the mode after a marker. It returns True, so that it can end a chain of `and`."""
        self.place.mode, self.place.is_fresh = mode, True
        return True

    def _emit(self, kind: Kind, start: int, stop: int) -> None:
        """Give the text from `start` to `stop` as an event, and move the cursor past it."""
        place, text = self.place, self._cursor.text[max(start, self.place.prompted) : stop]
        self._cursor.at = stop
        if place.is_fresh and text:
            if kind not in place.gaps:
                # The first text loses its leading blank lines, or the one space that tokenizers put
                # before a word. Indentation stays.
                text = re.sub(r"\A(\s*\n| (?=\S))", "", text)
            elif not text[0].isspace():
                text = place.gaps[kind] + text
            place.is_fresh, place.gaps[kind] = False, ""
        if text:
            self.events.append((kind, self._grammar.symbols.to_text(text)))

    def _text(self, kind: Kind) -> None:
        """Settle plain text up to a possible marker, or else that marker with its padding."""
        cursor, place = self._cursor, self.place
        text, start = cursor.text, cursor.at
        if not place.is_fresh:
            found = self._grammar.next_break[kind].search(text, start)
            if (stop := found.start() if found else len(text)) > start:
                return self._emit(kind, start, stop)
        padding = text[start : start + _MOST_PADDING + 1]
        padding = padding[: len(padding) - len(padding.lstrip())]
        cursor.at = after = start + len(padding)
        if len(padding) > _MOST_PADDING:
            return self._emit(kind, start, after)
        if after == len(text):
            if not cursor.is_final:
                raise IncompleteError
            is_padding = place.is_fresh or (self._has_ended and self._syntax.pads_end)
            return None if is_padding else self._emit(kind, start, after)
        was_fresh, on_new_line = place.is_fresh, place.is_fresh or "\n" in padding
        if kind == "reasoning":
            took_marker = self._reasoning_marker(start, on_new_line)
        else:
            took_marker = self._content_marker(on_new_line)
        if not took_marker:
            return self._emit(kind, start, max(after + 1, cursor.at))
        if not was_fresh and place.is_fresh:
            # Two sections of one kind would otherwise run into each other.
            place.gaps[kind] = padding or ("\n" if self._syntax.sections else "")
        return None

    def _takes(self, marker: Marker, *, on_new_line: bool = True) -> bool:
        return (on_new_line or not is_wordy(marker)) and self._cursor.take_whole(marker)

    def _takes_end(self) -> bool:
        return any(self._takes((end,)) for end in self._grammar.inner_ends) and self._enter("ended")

    def _takes_section_end(self, sections: Sections) -> bool:
        ends = ((sections.end,), self._syntax.turn_open)
        return any(map(self._takes, ends)) and self._enter("header")

    def _content_marker(self, on_new_line: bool) -> bool:
        """Read a marker or a call at the cursor, and tell whether there was one."""
        syntax, is_fresh = self._syntax, self.place.is_fresh
        if syntax.sections:
            return self._takes_section_end(syntax.sections)
        if self._takes(syntax.reasoning_open, on_new_line=is_fresh):
            return self._enter("reasoning")
        wrappers = [syntax.content_open, *syntax.content_closes]
        if is_fresh:
            # Some models close the reasoning first, even if the prompt has not opened it.
            wrappers.append(syntax.reasoning_close)
        if any(self._takes(marker, on_new_line=is_fresh) for marker in wrappers):
            return self._enter("content")
        at = self._cursor.at
        return self._call(on_new_line=on_new_line) or (self._cursor.at == at and self._takes_end())

    def _reasoning_marker(self, start: int, on_new_line: bool) -> bool:
        """As `_content_marker`, in reasoning. `start` is before the marker's padding."""
        syntax, is_fresh = self._syntax, self.place.is_fresh
        if syntax.sections:
            return self._takes_section_end(syntax.sections)
        if is_fresh and self._takes(syntax.reasoning_open):
            return True
        closers = (syntax.reasoning_close, syntax.content_open)
        if any(self._takes(marker, on_new_line=on_new_line) for marker in closers):
            return self._enter("content")
        return self._calls_in_reasoning(start, on_new_line) or self._takes_end()

    def _calls_in_reasoning(self, start: int, on_new_line: bool) -> bool:
        """Handle a call's opener inside reasoning, and tell whether there was one.

        If the reasoning is closed later, the call is only a quotation. If the reply ends first, a
        *trial* scanner reads the rest as content. Its events count if it finds calls, and else the
        rest is reasoning.
        """
        cursor, at = self._cursor, self._cursor.at
        opener = attempts.opener_at(cursor, self._grammar, on_new_line, is_fresh=False)
        if opener is None or not opener.is_certain:
            return False
        if closer := cursor.find(self._syntax.reasoning_close, at):
            self._emit("reasoning", start, at + max(len(cursor.text[at : closer[0]].rstrip()), 1))
            return True
        if not cursor.is_final:
            raise IncompleteError
        if self._depth == _DEEPEST_TRIAL:
            # The model is repeating itself. Take this call as one, before the stack overflows.
            return self._enter("content")
        place = replace(self.place, mode="content", is_fresh=True, gaps=dict(self.place.gaps))
        trial = Scanner(
            self._grammar, place, cursor, has_ended=self._has_ended, depth=self._depth + 1
        )
        trial.run()
        kinds = {value[1] if kind == "invalid" else kind for kind, value in trial.events}
        # If the reply was cut off in text after the call, the reasoning may have been going on.
        is_over = self._has_ended or place.mode == "ended" or "content" not in kinds
        if is_over and kinds & {"tool_call", "unknown_tool", "cut"}:
            self.events += trial.events
            return self._enter(place.mode)
        self._emit("reasoning", start, len(cursor.text))
        return True

    def _call(self, *, on_new_line: bool) -> bool:
        cursor, grammar = self._cursor, self._grammar
        # A call with no opener must be all of the content, so none may have come before it.
        is_fresh = self.place.is_fresh and "content" not in self.place.gaps
        opener = attempts.opener_at(cursor, grammar, on_new_line, is_fresh=is_fresh)
        return opener is not None and self._attempt(opener, cursor.at, on_new_line=on_new_line)

    def _attempt(self, opener: Opener, start: int, **options: Any) -> bool:
        event = attempts.read(self._cursor, self._grammar, opener, start, **options)
        if event:
            self.events.append(event)
        return bool(event) and self._enter("calls")

    def _between_calls(self) -> None:
        """After a call, read another or one atom of glue. Any other text leaves this mode."""
        cursor, grammar, start = self._cursor, self._grammar, self._cursor.at
        sections = self._syntax.sections
        if sections and self._takes_section_end(sections):
            return
        if opener := attempts.next_opener_at(cursor, grammar):
            cursor.skip_space()
            if self._attempt(opener, cursor.at, on_new_line=True):
                return
            cursor.at = start
        last = self._syntax.calls.after_last[-1:] if self._syntax.calls else ()
        for atom in grammar.glue:
            if self._takes((atom,)):
                if atom in grammar.inner_ends:
                    self._enter("ended")
                elif (atom,) == last and not sections and attempts.is_last(grammar, atom):
                    self._enter("content")
                return
        rest = cursor.text[start : start + _LONGEST_HEADER].strip()
        if cursor.is_final and any(atom.startswith(rest) for atom in grammar.glue):
            cursor.at = len(cursor.text)
        else:
            self._enter("header" if sections else "content")

    def _header(self, sections: Sections) -> None:
        """Read a section's header, and enter the mode or read the call that it announces.

        Text that is no header is content.
        """
        cursor, grammar = self._cursor, self._grammar
        if self._takes_section_end(sections):
            return
        blank = cursor.at
        cursor.skip_space()
        text, start = cursor.text, cursor.at
        if not any(self._takes((atom,)) for atom in sections.header_starts):
            cursor.at = blank
            self._enter("content")
            return
        stop = text.find(sections.header_end, start, start + _LONGEST_HEADER)
        if stop < 0 and (self._has_ended or len(text) >= start + _LONGEST_HEADER):
            cursor.at = blank
            self._enter("content")
            return
        if stop < 0 and not cursor.is_final:
            raise IncompleteError
        header = text[start:stop] if stop >= 0 else text[start:]
        cursor.at = stop + len(sections.header_end) if stop >= 0 else len(text)
        recipient = f"{re.escape(sections.recipient)}({re.escape(sections.namespace)})?{_NAME}"
        named = re.search(recipient, header) if sections.recipient and grammar.openers else None
        if named and (
            named[1] or grammar.tools.include(named[2]) or named[2] not in sections.known_words
        ):
            opener = grammar.openers[0]._replace(is_certain=True)
            self._attempt(opener, start, on_new_line=True, name=named[2])
        else:
            words = set(re.findall(r"\w+", header))
            self._enter("reasoning" if words >= set(sections.reasoning_words) else "content")
