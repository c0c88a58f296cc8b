"""A syntax with the tables that the scanner needs, for one kind of input: ids or text."""

import re
from collections.abc import Iterable

from pytok_port.chat.replies.reading.call import Tools
from pytok_port.chat.replies.reading.symbols import SYMBOL, Symbols
from pytok_port.chat.replies.syntax import LiteralForm, Marker, ObjectForm, Opener, Syntax

# Stands for a JSON call whose opener the model has left out. It counts as a call only if it names a
# tool and the closer follows.
BARE_OBJECT = Opener((), (), is_certain=False)


class Grammar:
    def __init__(
        self, syntax: Syntax, tools: Tools, symbols: Symbols, stops: Iterable[str]
    ) -> None:
        """`stops` has the texts that end a reply besides the template's own."""
        self.syntax, self.tools, self.symbols = syntax, tools, symbols
        calls, sections = syntax.calls, syntax.sections
        self.openers = calls.openers if calls else ()
        if calls and isinstance(calls.form, ObjectForm) and calls.recoveries:
            self.openers += (BARE_OBJECT,)
        # With ids, a call must have a control token if the template's calls have one.
        self.calls_have_symbols = bool(
            calls and SYMBOL.search("".join(calls.openers[0].marker + calls.after_last))
        )
        # The atoms that may stand between and after calls, in any order.
        self.glue = list(dict.fromkeys(calls.between + calls.after_last)) if calls else []
        if calls and isinstance(calls.form, ObjectForm):
            self.glue += [",", "]"]
        inner = {*syntax.reasoning_close, *self.glue, *(a for o in self.openers for a in o.marker)}
        # An end of turn that also occurs inside another marker ends the reply only outside that
        # marker, so the scanner must decide. The other ends are plain stop strings.
        self.inner_ends = [end for end in syntax.ends if end in inner]
        self.stops = [end for end in {*syntax.ends, *stops} if end not in self.inner_ends]

        of_sections = [(sections.end,), syntax.turn_open] if sections else []
        triggers = [opener.trigger for opener in self.openers if not is_wordy(opener.trigger)]
        either = [*((end,) for end in self.inner_ends), *of_sections]
        if not sections:
            either += [syntax.content_open, syntax.reasoning_close, *triggers]
        of_content = [] if sections else [syntax.reasoning_open, *syntax.content_closes]
        # For reasoning and for content, the characters that may start a marker. The scanner passes
        # over all others without a look.
        self.breaks = {
            "reasoning": self._first_characters(either),
            "content": self._first_characters(either + of_content),
        }
        self.next_break = {
            kind: re.compile(f"[{re.escape(chars)}]" if chars else "(?!)")
            for kind, chars in self.breaks.items()
        }

    def _first_characters(self, markers: list[Marker]) -> str:
        firsts = {marker[0][0] for marker in markers if marker and not is_wordy(marker)}
        # Line breaks before a marker are dropped with it.
        has_padding = firsts or self.openers or self.syntax.pads_end
        return "".join(sorted(firsts)) + ("\r\n" if has_padding else "")

    def settling_texts(self) -> list[str]:
        """The texts whose arrival may settle a long call, or reasoning that holds one."""
        syntax, texts = self.syntax, list(self.inner_ends)
        if calls := syntax.calls:
            texts += [recovery[-1] for recovery in calls.recoveries]
            texts += calls.after_last[-1:]
            if not calls.closer:
                # With no closer, the arguments' last bracket ends the call.
                is_python = isinstance(calls.form, LiteralForm) and calls.form.opening == "("
                texts.append(")" if is_python else "}")
        return [*texts, *syntax.reasoning_close[:1], *syntax.reasoning_close[-1:]]


def is_wordy(marker: Marker) -> bool:
    """Whether the marker starts as ordinary text may. Such a marker counts only on a new line."""
    return not marker or marker[0][0].isalnum() or marker[0] == "["
