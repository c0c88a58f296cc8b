"""Text that remembers where each of its characters came from. The plain path works on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate

from pytok_port.unicode.forms import Edit


@dataclass(frozen=True, slots=True)
class Aligned:
    """`origins[i]` is the byte position in the caller's text that `text[i]` came from.

    Text that was inserted before every original character has `~start` instead, which stands for an
    empty span. `start` is where this text begins in the caller's.

    >>> Aligned.of("aÉb").map(lambda char: "e" if char == "É" else char)
    Aligned(text='aeb', origins=[0, 1, 3], start=0)
    """

    text: str
    origins: list[int]
    start: int = 0

    @staticmethod
    def of(text: str) -> "Aligned":
        widths = (len(char.encode()) for char in text[:-1])
        origins = range(len(text)) if text.isascii() else accumulate(widths, initial=0)
        return Aligned(text, list(origins))

    def slice(self, start: int, stop: int) -> "Aligned":
        origins = self.origins[start:stop]
        first = max(origins[0], ~origins[0]) if origins else self.start
        return Aligned(self.text[start:stop], origins, first)

    def origin_before(self, index: int) -> int:
        return self.origins[index - 1] if index else ~self.start

    def prepend(self, prefix: str) -> "Aligned":
        if not self.text:
            return self
        return Aligned(
            prefix + self.text, self.origins[:1] * len(prefix) + self.origins, self.start
        )

    def map(self, replacement_of: Callable[[str], str]) -> "Aligned":
        """Replace each character on its own. A replacement may be empty or several characters."""
        replacements = list(map(replacement_of, self.text))
        pairs = zip(replacements, self.origins, strict=True)
        return Aligned(
            "".join(replacements), [origin for new, origin in pairs for _ in new], self.start
        )

    def edit(self, edits: Iterable[Edit]) -> "Aligned":
        """Rewrite the text. As in the reference, old and new characters are paired by count."""
        chars, origins, used = [], [], 0
        for char, change in edits:
            chars.append(char)
            origins.append(self.origin_before(used) if change > 0 else self.origins[used])
            used += 1 - change
        return Aligned("".join(chars), origins, self.start)

    def replace(self, spans: Iterable[tuple[int, int]], content: str) -> "Aligned":
        """Put `content` in place of each span. It takes the origin of the span's last character."""
        pieces: list[str] = []
        origins: list[int] = []
        done = 0
        for start, stop in spans:
            pieces += (self.text[done:start], content)
            origins += self.origins[done:start] + [self.origin_before(stop)] * len(content)
            done = stop
        return Aligned(
            "".join(pieces) + self.text[done:], origins + self.origins[done:], self.start
        )
