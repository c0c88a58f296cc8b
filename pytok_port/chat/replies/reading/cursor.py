"""A position in a reply that may not have arrived in full.

Reading never guesses what comes next. If the text ends before a question is settled, it raises
`IncompleteError`, and the caller asks again with more text. So a reply gives the same result
however it is split.
"""

import re
from collections.abc import Iterable

from pytok_port.chat.replies.syntax import Marker

SPACE = re.compile(r"\s*")
_NUMBER = re.compile(r"\d+")


class IncompleteError(Exception):
    """The text ends too early to tell."""


class MismatchError(Exception):
    """The text breaks the syntax, whatever may follow."""


class Cursor:
    def __init__(self, text: str, *, is_final: bool) -> None:
        self.text = text
        self.at = 0
        # Whether the reply ends where the text does.
        self.is_final = is_final

    def skip_space(self) -> str:
        space = SPACE.match(self.text, self.at)
        self.at = space.end() if space else self.at
        return space[0] if space else ""

    def peek(self) -> str:
        """The next character after any whitespace."""
        self.skip_space()
        if self.at == len(self.text):
            raise IncompleteError
        return self.text[self.at]

    def word(self, pattern: re.Pattern[str]) -> str:
        """Read a match after any whitespace. One that ends the text may go on, and so raises."""
        self.peek()
        if not (found := pattern.match(self.text, self.at)):
            raise MismatchError
        if found.end() == len(self.text):
            raise IncompleteError
        self.at = found.end()
        return found[0]

    def take(self, marker: Marker) -> bool:
        """Move past the marker if it comes next. A number in a marker stands for any number."""
        text, start = self.text, self.at
        try:
            for atom in marker:
                self.peek()
                number = _NUMBER.match(text, self.at) if atom.isdecimal() else None
                if number and number.end() < len(text):
                    self.at = number.end()
                elif not number and text.startswith(atom, self.at):
                    self.at += len(atom)
                elif number or atom.startswith(text[self.at : self.at + len(atom)]):
                    raise IncompleteError
                else:
                    return False
            start = self.at
            return True
        finally:
            self.at = start

    def take_whole(self, marker: Marker) -> bool:
        """As `take`, but False for an empty marker, and for one that the reply's end cuts off."""
        try:
            return bool(marker) and self.take(marker)
        except IncompleteError:
            if self.is_final:
                return False
            raise

    def sees(self, markers: Iterable[Marker]) -> bool:
        """Whether one of these markers comes next. The cursor doesn't move."""
        start = self.at
        found = any(marker and self.take(marker) for marker in markers)
        self.at = start
        return found

    def expect(self, marker: Marker) -> None:
        if not self.take(marker):
            raise MismatchError

    def find(self, marker: Marker, start: int) -> tuple[int, int] | None:
        """The span of the marker's first whole occurrence from `start` on."""
        found = re.compile(pattern_of(marker)).search(self.text, start)
        return found.span() if found else None


def pattern_of(marker: Marker) -> str:
    return r"\s*".join(r"\d+" if atom.isdecimal() else re.escape(atom) for atom in marker)
