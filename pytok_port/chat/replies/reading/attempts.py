"""Deciding what a text that starts like a call is: a call, an invalid call, or plain text.

| The text after the opener | A certain opener | Any other opener |
|---|---|---|
| A whole call of a given tool | A call | A call |
| A whole call of another tool | Invalid: unknown_tool | The same |
| A whole call, with no tools given | A call | A call, but text if it has no opener at all |
| A call's start, and then the end | Invalid: cut | The same if it names a given tool, else text |
| Anything else | Invalid: syntax | The same if it has a given tool and arguments, else text |

An opener is *certain* if its trigger alone shows that a call is meant. Prose that only mentions
one, as in "the <tool_call> tag", stays text.
"""

import re
from typing import Any

from pytok_port.chat.replies.reading.call import Call, CallReader
from pytok_port.chat.replies.reading.cursor import (
    Cursor,
    IncompleteError,
    MismatchError,
    pattern_of,
)
from pytok_port.chat.replies.reading.grammar import BARE_OBJECT, Grammar, is_wordy
from pytok_port.chat.replies.reading.symbols import SYMBOL
from pytok_port.chat.replies.syntax import Calls, ObjectForm, Opener

# ("content" or "reasoning", text), ("tool_call", a `Call`) or ("invalid", (text, reason)).
Event = tuple[str, Any]

# Prose that mentions a marker goes on with one of these, as in "the <tool_call> tag".
_AFTER_MENTION = " `'\".,"
# Models whose calls have no opener may still announce one with a special token.
_ANNOUNCEMENT = re.compile(r"<\|\w{1,40}\|>|<(\|\w{0,40}\|?)?\Z")


def opener_at(
    cursor: Cursor, grammar: Grammar, on_new_line: bool, *, is_fresh: bool
) -> Opener | None:
    """The opener whose trigger is at the cursor, if any. The cursor stays where it is.

    `is_fresh` says that no content has come yet. An opener with no trigger, or with only "[",
    counts only then.
    """
    start = cursor.at
    for opener in grammar.openers:
        if opener is BARE_OBJECT:
            is_here = on_new_line and cursor.text.startswith("{", start)
        elif opener.trigger in ((), ("[",)):
            is_here = is_fresh
        else:
            is_allowed = on_new_line or not is_wordy(opener.trigger)
            is_here = is_allowed and cursor.take_whole(opener.trigger)
        cursor.at = start
        if is_here:
            return opener
    return None


def next_opener_at(cursor: Cursor, grammar: Grammar) -> Opener | None:
    """The opener of a further call, which may be only its last atoms or a separator."""
    calls, start = grammar.syntax.calls, cursor.at
    if calls is None:
        return None
    whole = calls.openers[0].marker
    is_object = isinstance(calls.form, ObjectForm)
    # The scanner reads the comma between two objects itself.
    separator = () if is_object else calls.between[len(calls.closer) :]
    for opener in calls.openers:
        if opener.is_certain and cursor.take_whole(opener.trigger):
            cursor.at = start
            return opener
    for marker in (separator, *(whole[at:] for at in range(len(whole)))):
        if cursor.take_whole(marker):
            cursor.at = start
            return Opener(marker, marker, calls.openers[0].is_certain)
    if is_object and cursor.take_whole(("{",)):
        cursor.at = start
        return Opener((), (), calls.openers[0].is_certain)
    return None


def is_last(grammar: Grammar, atom: str) -> bool:
    """Whether an atom occurs only once in what follows the last call, so that it ends the calls."""
    return bool(grammar.syntax.calls and grammar.syntax.calls.after_last.count(atom) == 1)


def read(
    cursor: Cursor,
    grammar: Grammar,
    opener: Opener,
    start: int,
    *,
    on_new_line: bool,
    name: str | None = None,
) -> Event | None:
    """Try to read a call. Give its event, which covers the text from `start`, or None for text.

    The cursor is at the opener, and `name` is the tool's if a section's header has given it. After
    an event, the cursor is past its text. After None it is unmoved, unless the reply is ids and the
    call had no control token: that call is a quotation, and the cursor is past it.
    """
    calls, tools, at = grammar.syntax.calls, grammar.tools, cursor.at
    if calls is None:
        return None
    reader = CallReader(cursor, calls, tools, grammar.symbols)
    reader.name = name
    try:
        call = _whole_call(cursor, calls, reader, opener)
        reason = "" if tools.allow(call.name) else "unknown_tool"
        is_meant = opener.is_certain or tools.include(call.name) or bool(reason or opener.marker)
        if opener is BARE_OBJECT:
            is_meant = is_meant and reader.has_closer
    except (IncompleteError, MismatchError) as error:
        is_cut = isinstance(error, IncompleteError)
        is_unknown_tool = opener is BARE_OBJECT and reader.name and not tools.include(reader.name)
        if is_cut and not cursor.is_final and not is_unknown_tool:
            raise
        is_meant = opener is not BARE_OBJECT and _is_meant(reader, grammar, opener, is_cut=is_cut)
        if not (is_cut or on_new_line or (reader.name and tools.include(reader.name))):
            is_meant = is_meant and not _is_mention(cursor, opener, at)
        reason = _recover(cursor, grammar, calls, at, is_cut=is_cut) if is_meant else ""
        if name and not tools.allow(name) and reason == "syntax":
            reason = "unknown_tool"
    raw = cursor.text[start : cursor.at]
    if not is_meant:
        cursor.at = at
        return None
    needs_symbol = grammar.calls_have_symbols and not opener.is_certain
    if needs_symbol and not (SYMBOL.search(raw) or _symbol_follows(cursor, calls)):
        return None
    return ("invalid", (grammar.symbols.to_text(raw), reason)) if reason else ("tool_call", call)


def _whole_call(cursor: Cursor, calls: Calls, reader: CallReader, opener: Opener) -> Call:
    is_bare = not (opener.marker or calls.after_last or reader.name)
    if is_bare and (announcement := _ANNOUNCEMENT.match(cursor.text, cursor.at)):
        cursor.at = announcement.end()
    cursor.expect(opener.marker)
    call = reader.read(is_certain=opener.is_certain)
    reader.has_closer = reader.close()
    if is_bare and not opener.is_certain:
        # JSON that an answer goes on to talk about is no call.
        reader.name, reader.has_arguments = None, False
        _expect_end_or_object(cursor)
    return call


def _expect_end_or_object(cursor: Cursor) -> None:
    try:
        if not cursor.take((";",)) and not cursor.sees([("{",), (",", "{"), ("]",)]):
            raise MismatchError
    except IncompleteError:
        if not cursor.is_final:
            raise


def _is_meant(reader: CallReader, grammar: Grammar, opener: Opener, *, is_cut: bool) -> bool:
    """Whether a call that failed to parse was meant as a call, and so is invalid and not text."""
    if opener.is_certain:
        return True
    is_named = grammar.tools.include(reader.name)
    return is_named and (reader.has_arguments or is_cut)


def _is_mention(cursor: Cursor, opener: Opener, start: int) -> bool:
    """Whether prose goes on after the opener at `start`. It moves the cursor."""
    cursor.at = start
    cursor.take(opener.trigger)
    is_control = SYMBOL.search(cursor.text, start, cursor.at)
    return not is_control and cursor.text[cursor.at : cursor.at + 1] in _AFTER_MENTION


def _symbol_follows(cursor: Cursor, calls: Calls) -> bool:
    """Whether a control token closes the calls here, as it does if only the opener is missing."""
    start, rest = cursor.at, calls.after_last[len(calls.closer) :]
    found = bool(SYMBOL.search("".join(rest))) and cursor.take_whole(rest)
    cursor.at = start
    return found


def _recover(cursor: Cursor, grammar: Grammar, calls: Calls, start: int, *, is_cut: bool) -> str:
    """Move to the end of a failed call, and give the reason for which it is invalid."""
    text, sections = cursor.text, grammar.syntax.sections
    if is_cut:
        # All the rest belongs to this call. It may be one open string, so what looks like a later
        # call might only be quoted in it. If it ends with a closer, it is malformed and not cut
        # off.
        cursor.at = len(text)
        closers = ("".join(marker) for marker in calls.recoveries)
        return "syntax" if "".join(text[-256:].split()).endswith(tuple(closers)) else "cut"
    cursor.at = start
    opener = calls.openers[0]
    cursor.take_whole(opener.trigger)
    # The call ends after a closer, or else before the next call or the section's end.
    following = [opener.trigger] if opener.is_certain else []
    following += [(sections.end,)] if sections else []
    ends = [*map(pattern_of, calls.recoveries), *(f"(?={pattern_of(m)})" for m in following if m)]
    found = re.compile("|".join(ends) or "(?!)").search(text, max(cursor.at, start + 1))
    if not found and not cursor.is_final:
        raise IncompleteError
    cursor.at = found.end() if found else len(text)
    return "syntax"
