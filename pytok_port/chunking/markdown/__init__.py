"""The cuts and headings of Markdown, from the events of pulldown-cmark, a CommonMark parser."""

import re
from bisect import bisect_right
from typing import Any

from pytok_port.chunking import code, prose
from pytok_port.chunking.cuts import AFTER_HEADING, ATTACHED, BLOCK, LINE
from pytok_port.chunking.markdown import bounds, formulas, front_matter
from pytok_port.chunking.markdown.titles import without_attributes
from pytok_port.limits import Limits

_FILLED_LINE = re.compile(rb"^[ \t>]*+[^\s>]", re.MULTILINE)
_CONTAINERS = {"BlockQuote", "List", "Item"}
_LEAVES = {"Paragraph", "Heading", "CodeBlock", "HtmlBlock", "Table"}
_DEEPEST = 16
# Titles are shortened to this, as every chunk of a section repeats them. A line of dashes under a
# long paragraph makes all of it a title.
_LONGEST_TITLE = 1000

Titles = tuple[tuple[int, str], ...]


class Outline:
    """The `cuts` of a document, and the headings that each position stands under."""

    def __init__(self, text: bytes, limits: Limits) -> None:
        self.cuts = bounds.BoundedCuts(limits)
        self._text = text
        # `_titles[n]` has the level and title of each heading in force from `_title_starts[n]` on.
        self._title_starts = [0]
        self._titles: list[Titles] = [()]
        # For each open list, item and quote, the titles that apply again after it.
        self._containers: list[Titles] = []
        self._line_start = self._block_start = self._block_stop = 0
        self._last_cut = -1
        # Whether the last block was a heading.
        self._after_heading = False
        self._read(limits)

    def headings_at(self, position: int) -> list[str]:
        titles = self._titles[bisect_right(self._title_starts, position) - 1]
        return [title for _, title in titles]

    def _parse(self, limits: Limits) -> Any:
        """The parser's events, for the text without its front matter and its formulas."""
        import pyromark  # noqa: PLC0415 - most workers never need it

        start, stop = front_matter.span(self._text)
        if start < stop:
            self._add_loose_lines(stop)
        # Replace the front matter with blank lines, so that the parser's positions stay right.
        self._text = b"\n" * stop + self._text[stop:]
        # Check the limits first, as finding formulas takes long in a text that is all markup.
        bounds.check(self._text[stop:], limits)
        source = formulas.hide(self._text).decode()
        return pyromark.events_with_range(source, options=pyromark.Options.ENABLE_TABLES)

    def _read(self, limits: Limits) -> None:
        events = self._parse(limits)
        # The item of a tight list has its text without a paragraph around it.
        bare_text: list[int] = []
        for event, span in events:
            edge, name, details = _unpack(event)
            start, stop = span["start"], span["end"]
            if name not in _CONTAINERS and name not in _LEAVES and name != "Rule":
                bare_text = [bare_text[0] if bare_text else start, stop]
                continue
            if bare_text:
                self._add_leaf("Paragraph", None, *bare_text)
                bare_text = []
            if name == "Heading":
                title = _title(events, self._text[start:stop])
                self._add_heading(int(details["level"][1]), title, start, stop)
            elif name == "Rule" and self._text.find(b"$$", start, stop) >= 0:
                self._add_leaf("Formula", None, start, stop)
            elif name not in _CONTAINERS:
                self._add_leaf(name, details, start, stop)
                if edge == "Start":
                    _skip_to_end(events, name)
            elif edge == "Start":
                # Lists and quotes that open on one line share a cut, but each takes time.
                self.cuts.count_unit()
                self._start_block(start)
                self._containers.append(self._titles[-1])
            elif (outer := self._containers.pop()) is not self._titles[-1]:
                self._set_titles(stop, outer)
        self._add_loose_lines(len(self._text))

    def _start_block(self, start: int, level: int | None = None, *, html: bool = False) -> int:
        """Add the cut at the start of a block's first line, and give its position."""
        newline = self._text.rfind(b"\n", self._block_start, start)
        self._block_start = start
        if newline >= 0:
            self._line_start = newline + 1
            self._add_loose_lines(self._line_start)
        self._add_block_cut(self._line_start, None if self._containers else level, html=html)
        return self._line_start

    def _add_block_cut(
        self, position: int, level: int | None = None, *, html: bool = False
    ) -> None:
        # A list, its first item and that one's paragraph start together, and the outermost counts.
        if position <= self._last_cut:
            return
        if self._after_heading:
            # A heading may be cut from code or a table to keep that whole, but not from HTML.
            rank = ATTACHED if html else AFTER_HEADING
        elif level is not None:
            rank = level
        else:
            rank = BLOCK + min(len(self._containers), _DEEPEST)
        # Before the first block there is at most a byte order mark.
        if self._last_cut >= 0:
            self.cuts.add(position, rank)
        self._last_cut, self._after_heading = position, False

    def _add_loose_lines(self, stop: int) -> None:
        """Add the lines that the parser has no event for, such as the definitions of links."""
        lines = [at for at in self._lines(self._block_stop, stop) if at > self._last_cut]
        if lines:
            self._add_block_cut(lines[0])
        for position in lines[1:]:
            self.cuts.add(position, LINE)
        self._block_stop = max(self._block_stop, stop)

    def _add_heading(self, level: int, title: str, start: int, stop: int) -> None:
        is_first = self._last_cut < 0
        position = self._start_block(start, level)
        outer = tuple(each for each in self._titles[-1] if each[0] < level)
        self._set_titles(0 if is_first else position, (*outer, (level, title)))
        self._block_stop, self._after_heading = stop, True

    def _set_titles(self, position: int, titles: Titles) -> None:
        self._title_starts.append(max(position, self._title_starts[-1]))
        self._titles.append(titles)

    def _add_leaf(self, name: str, details: object, start: int, stop: int) -> None:
        first_line = self._start_block(start, html=name == "HtmlBlock")
        self._block_stop = stop
        if name == "Paragraph":
            prose.add_sentences(self.cuts, self._text, start, stop)
        elif name == "Table":
            for row, position in enumerate(self._lines(first_line, stop)[1:]):
                # The head stays with its line of dashes and the first row.
                self.cuts.add(position, ATTACHED if row < 2 else LINE)
        elif name == "Formula" or (name == "CodeBlock" and details != "Indented"):
            # Each fence stays with the line of code beside it.
            lines = self._lines(first_line, stop)
            if len(lines) > 2:
                self.cuts.add(lines[1], ATTACHED)
                code.add_lines(self.cuts, self._text, lines[1], lines[-1])
            if len(lines) > 1:
                self.cuts.add(lines[-1], ATTACHED)
        else:
            code.add_lines(self.cuts, self._text, first_line, stop)

    def _lines(self, start: int, stop: int) -> list[int]:
        return [line.start() for line in _FILLED_LINE.finditer(self._text, start, stop)]


def _unpack(event: Any) -> tuple[str | None, str | None, Any]:
    """An event's edge, which is "Start" or "End" if it has one, its tag's name and details."""
    if isinstance(event, str):
        return None, event, None
    ((edge, tag),) = event.items()
    if edge not in ("Start", "End"):
        return None, None, None
    if isinstance(tag, str):
        return edge, tag, None
    ((name, details),) = tag.items()
    return edge, name, details


def _skip_to_end(events: Any, name: str | None) -> None:
    closing = {"End": name}
    for event, _ in events:
        if event == closing:
            return


def _title(events: Any, source: bytes) -> str:
    """The text of the heading that has just started, without its markup and attributes."""
    # Only the text after the last code span can be attributes.
    settled: list[str] = []
    ending: list[str] = []
    for event, _ in events:
        if isinstance(event, str):
            ending.append(" ")
        elif _unpack(event)[1] == "Heading":
            break
        elif "Code" in event:
            settled += [*ending, event["Code"]]
            ending = []
        else:
            ending.append(event.get("Text") or "")
    last = "".join(ending)
    is_escaped = source[: source.rfind(b"{")].endswith(b"\\")
    settled.append(last if is_escaped else without_attributes(last))
    return "".join(settled).strip()[:_LONGEST_TITLE]
