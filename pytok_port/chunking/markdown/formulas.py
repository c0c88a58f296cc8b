"""Hiding `$$` formulas from the parser, which would read their lines as Markdown.

A formula that has its lines to itself becomes a rule of the same length, as a rule is one block in
any list or quote. One that shares a line with other text becomes a word.

    "$$\nh\n=\n$$"  ->  "_________"        "So $$\nh\n$$"  ->  "So xxxxxxx"
"""

import re
from collections.abc import Iterator

# Indentation, and the marks of quotes and list items.
_LINE_PREFIX = rb"(?P<prefix>[-+*>\d.) \t]*+)"
# The lines that may open a formula, or a block in which `$$` means nothing.
_OPENING = re.compile(
    rb"^%s(?:(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+)|(?P<comment><!--)"
    rb"|<(?P<tag>(?i:pre|script|style|textarea))\b|(?P<line>(?![#|])(?=[^\n]*\$\$)[^\n]*))"
    % _LINE_PREFIX,
    re.MULTILINE,
)
_IS_NESTING = re.compile(rb"[ \t>]*(?:(?:[-+*]|\d+[.)])[ \t][ \t>]*){0,16}")
_CODE_OR_DOLLARS = re.compile(rb"\\.|`+[^`]*`+|(\$\$)")
# After a formula, its line may have punctuation and a label, as in `$$, (1)` or `$$ {#eq-tide}`.
_REST_OF_LINE = re.compile(rb"[.,;]?[ \t]*+(?:\([^()\n]*\)|\{[^{}\n]*\})?[ \t\r]*$", re.MULTILINE)
_BLANK_LINE = re.compile(rb"\n[ \t\r]*\n")


def hide(text: bytes) -> bytes:
    if b"$$" not in text:
        return text
    hidden = bytearray(text)
    for start, stop, is_block in _formulas(text):
        hidden[start:stop] = (b"_" if is_block else b"x") * (stop - start)
    return bytes(hidden)


def _formulas(text: bytes) -> Iterator[tuple[int, int, bool]]:
    position = 0
    while opening := _OPENING.search(text, position):
        if opening["line"] is None:
            position = _end_of_verbatim(text, opening)
        elif formula := _formula_at(text, opening):
            yield formula
            position = formula[1]
        else:
            position = opening.end()


def _end_of_verbatim(text: bytes, opening: re.Match[bytes]) -> int:
    if fence := opening["fence"]:
        closing = rb"\n[ \t>]*+%s{%d,}+[ \t\r]*$" % (fence[:1], len(fence))
    else:
        closing = b"-->" if opening["comment"] else b"</%s>" % opening["tag"]
    found = re.compile(closing, re.MULTILINE | re.IGNORECASE).search(text, opening.end())
    return found.end() if found else len(text)


def _formula_at(text: bytes, opening: re.Match[bytes]) -> tuple[int, int, bool] | None:
    """The span of the formula that a line opens, and whether it is a block."""
    line_start, line_stop = opening.span("line")
    marks = [m.start() for m in _CODE_OR_DOLLARS.finditer(text, line_start, line_stop) if m[1]]
    if len(marks) % 2:
        start, closing = marks[-1], text.find(b"$$", line_stop)
    elif len(marks) == 2:
        start, closing = marks
    else:
        return None
    is_block = start == line_start and bool(_IS_NESTING.fullmatch(opening["prefix"]))
    rest = _REST_OF_LINE.match(text, closing + 2)
    if closing < 0 or (closing < line_stop and not (is_block and rest)):
        return None
    # Dollars beside other text may be a price or a shell's variable, and a blank line ends a quote.
    is_bare = is_block and opening["line"].rstrip() == b"$$" and b">" not in opening["prefix"]
    if not (is_bare and rest) and _BLANK_LINE.search(text, start, closing):
        return None
    if rest:
        return start, rest.end(), is_block
    return (start, closing + 2, False) if is_bare else None
