"""Ranking the lines of code in any language, by their indentation and the blank lines between.

Less indentation gives a better cut. At equal indentation, a line after a blank one is best, and the
first line of a body is worst. A line that closes or continues a statement, or that follows its
comment or decorator, is `ATTACHED`.
"""

import re

from pytok_port.chunking.cuts import ATTACHED, LINE, Cuts

_LINE = re.compile(rb"^([ \t]*+)(\S[^\n]*+)\n?", re.MULTILINE)
# A comment, a decorator or an attribute, which is about the code after it.
_LEADS_IN = re.compile(
    rb"#(?!include|define|undef|if|el|endif|pragma)|//|/\*|\(\*|--|;|%|<!--|@|template\b|-spec\b"
    rb"|\[[A-Z]\w*(?:\(.*\))?\]\s*$"
)
# A line that carries on or closes what an earlier one opened.
_CARRIES_ON = re.compile(
    rb"[)\]}]|\{\s*$|</|\|>|\.\w|(?:end|fi|done|esac)\b[\s;,.)]*$"
    rb"|(?:else|elif|elsif|except|catch|finally|rescue)\b"
)
# In a block comment or a long string, indentation and blank lines say nothing about the code.
_VERBATIM = re.compile(
    rb"""^[ \t]*+/\*.*?(?:\*/|\Z)|(?<!['"\\`])\"\"\".*?(?:\"\"\"|\Z)""", re.M | re.S
)
_DEEPEST = 64
# How a line stands to the one before, from the best place for a cut to the worst.
_AFTER_BLANK, _NEXT_LINE, _OPENS_BODY = _STANDINGS = range(3)


def find_cuts(text: bytes) -> Cuts:
    cuts = Cuts()
    add_lines(cuts, text, 0, len(text))
    return cuts


def add_lines(cuts: Cuts, text: bytes, start: int, stop: int) -> None:
    """Add the start of each line that isn't blank, other than the first."""
    verbatim = (match.span() for match in _VERBATIM.finditer(text, start, stop))
    verbatim_start = verbatim_stop = 0
    last_end, last_indent = None, 0
    # The indentation of the last comment or decorator, until the code that it is about comes.
    lead_indent = None
    for line in _LINE.finditer(text, start, stop):
        position = line.start()
        while verbatim_stop <= position:
            verbatim_start, verbatim_stop = next(verbatim, (stop, stop))
        if verbatim_start < position:
            cuts.add(position, ATTACHED - 1 if position != last_end else ATTACHED)
            last_end = line.end()
            continue
        indent = min(len(line[1].expandtabs(4)), _DEEPEST)
        carries_on = _CARRIES_ON.match(line[2])
        if carries_on or (lead_indent is not None and indent >= lead_indent):
            cuts.add(position, ATTACHED)
        elif last_end is not None:
            standing = _NEXT_LINE if position == last_end else _AFTER_BLANK
            if indent > last_indent:
                standing = _OPENS_BODY
            cuts.add(position, LINE + len(_STANDINGS) * indent + standing)
        if _LEADS_IN.match(line[2]):
            lead_indent = indent if lead_indent is None else min(indent, lead_indent)
        elif not _continues_lead(lead_indent, indent, line[2]):
            lead_indent = None
        last_end, last_indent = line.end(), indent


def _continues_lead(lead_indent: int | None, indent: int, content: bytes) -> bool:
    """Whether a line holds or closes the arguments of a decorator that spans several."""
    if lead_indent is None:
        return False
    return indent > lead_indent or (
        indent == lead_indent and content.startswith((b")", b"]", b"})"))
    )
