"""Taking attributes such as `{#boats .wide}` off a heading's title."""

import re

_NAMED = r"[#.][^\s{}#.][^\s{}]*"
_ATTRIBUTE = rf"""(?:{_NAMED}|[\w-]+=(?:"[^"]*"|[^\s{{}}"]+)|-)"""
# kramdown puts a colon first.
_ATTRIBUTES = re.compile(rf"\{{:? *({_ATTRIBUTE}(?: +{_ATTRIBUTE})*) *\}}")
_CLOSING_HASHES = re.compile(r" #+\Z")


def without_attributes(text: str) -> str:
    """The end of a title without its attributes. Other braces stay, as in a route or a set.

    >>> [without_attributes(text) for text in ("Ferry {#boats}", "GET /boats/{id}", "Let {a=b}")]
    ['Ferry', 'GET /boats/{id}', 'Let {a=b}']
    """
    start = text.rfind("{")
    found = _ATTRIBUTES.fullmatch(text.rstrip(), start) if start >= 0 else None
    if not found or not any(item[0] in "#.-" for item in found[1].split()):
        return text
    title = text[:start]
    # A URI template such as `/boats{.format}` or `/{#part}` has no space before its braces.
    if title.endswith("/") or (title[-1:].strip() and not found[1].startswith("#")):
        return text
    return _CLOSING_HASHES.sub("", title.rstrip())
