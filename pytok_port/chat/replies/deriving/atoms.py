"""Splitting a template's text into atoms, and comparing markers."""

import re
from collections.abc import Iterable

from pytok_port.chat.replies.syntax import Marker
from pytok_port.chat.template import any_of

# A tag may be open-ended, as <function= is.
_TAG = r"<[^<>\s]{2,}>?|\[/?[A-Z][A-Z_ ]{2,40}\]"


class Atoms:
    """An atom is a control token, a tag, a number, a bracket, or a run of other characters.

    >>> Atoms([]).of('<calls>[<call n="1">')
    ('<calls>', '[', '<call', 'n="', '1', '">')
    """

    def __init__(self, control_tokens: Iterable[str]) -> None:
        tag = f"{any_of(control_tokens).pattern}|{_TAG}"
        self._tag = re.compile(tag)
        self._atom = re.compile(rf"{tag}|\d+|```|(?:(?!{tag}|```)[^\s\d\[\]{{}}(),])+|\S")

    def of(self, text: str) -> Marker:
        return tuple(self._atom.findall(text))

    def is_tag(self, atom: str) -> bool:
        return self._tag.fullmatch(atom) is not None

    def tags(self, marker: Marker) -> list[str]:
        return list(filter(self.is_tag, marker))

    def through_tags(self, marker: Marker, count: int) -> Marker:
        """The marker through its `count`-th tag, or all of it if there is no such tag."""
        places = [at for at, atom in enumerate(marker) if self.is_tag(atom)]
        return marker[: places[count - 1] + 1] if 0 < count <= len(places) else marker


def common_start(first: Marker, *others: Marker) -> Marker:
    for at, column in enumerate(zip(first, *others, strict=False)):
        if len(set(column)) > 1:
            return first[:at]
    return first[: min(map(len, (first, *others)))]


def common_end(first: Marker, second: Marker) -> Marker:
    return common_start(first[::-1], second[::-1])[::-1]


def without_start(marker: Marker, *starts: Marker) -> Marker:
    """The marker after removing each of `starts` in turn, where it begins with that one."""
    for start in starts:
        marker = marker[len(start) :] if marker[: len(start)] == start else marker
    return marker


def without_end(marker: Marker, end: Marker) -> Marker:
    return without_start(marker[::-1], end[::-1])[::-1]


def before(marker: Marker, atoms: Iterable[str]) -> Marker:
    """The marker up to the first of these atoms."""
    return marker[: min((marker.index(atom) for atom in atoms if atom in marker), default=None)]
