"""Telling front matter, which is no part of CommonMark, from a rule at a document's start."""

import codecs
import re

_TOML = re.compile(rb"\+\+\+[ \t\r]*\n.*?^\+\+\+[ \t\r]*$", re.DOTALL | re.MULTILINE)
_DASHED = re.compile(rb"---[ \t\r]*\n(.*?)^(?:---|\.\.\.)[ \t\r]*$", re.DOTALL | re.MULTILINE)
_BLANK_LINE = re.compile(rb"[ \t\r]*\n")
# A line that is neither blank nor a comment, without its indentation.
_CONTENT = re.compile(rb"^[ \t]*+([^\s#][^\n]*)", re.MULTILINE)
# A key is quoted or has a few words. More of them before a colon are a sentence.
_KEY = rb"""(?:"[^"\n]*"|'[^'\n]*'|[\w$@.\x80-\xff]\S*(?: \S+){0,2}) ?:(?!\S)"""
_STARTS_MAPPING = re.compile(_KEY)
# Right after the dashes, a list, JSON or a carelessly written key is front matter too.
_STARTS_DATA = re.compile(rb"%s|[\w-]+ *[:=]|[{%%]|- |\[[^(]*$" % _KEY)
# A line that no mapping has, or a comment that stands apart as a heading does.
_MARKDOWN_LINE = re.compile(
    rb"^(?:#+ [^\n]*\n[ \t\r]*\n|(?![\s#\]}]|-(?!\S)|%s).)" % _KEY, re.MULTILINE
)


def span(text: bytes) -> tuple[int, int]:
    r"""The front matter's start, which is after any byte order mark, and its stop.

    >>> span(b"---\n\na: b\n---\nC"), span(b"---\n\nA b.\n\n---\nC")
    ((0, 13), (0, 0))
    """
    start = len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0
    if toml := _TOML.match(text, start):
        return toml.span()
    dashed = _DASHED.match(text, start)
    return dashed.span() if dashed and _is_yaml(dashed[1]) else (start, start)


def _is_yaml(body: bytes) -> bool:
    first = _CONTENT.search(body)
    if _BLANK_LINE.match(body):
        # A rule is usually followed by a blank line, so here every line has to look like YAML.
        return bool(first and _STARTS_MAPPING.match(first[1])) and not _MARKDOWN_LINE.search(body)
    if first is None:
        return not _MARKDOWN_LINE.search(body)
    return bool(_STARTS_DATA.match(first[1]))
