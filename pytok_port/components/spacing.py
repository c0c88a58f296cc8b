"""SentencePiece's rules for spaces, which work on the matches of its character map."""

from collections.abc import Iterable
from typing import NamedTuple

from pytok_port.components.definition import Fields
from pytok_port.text.aligned import Aligned


class Spacing(NamedTuple):
    # What each space is written as.
    space: str
    # Whether one more goes before the text, and after it.
    prefix: bool
    suffix: bool
    # Whether spaces are dropped at both ends of the text, and after another space.
    squeeze: bool

    @staticmethod
    def read(fields: Fields) -> "Spacing":
        flags = (fields.get(name, bool) for name in ("prefix", "suffix", "squeeze"))
        return Spacing(fields.char("space"), *flags)

    def join(self, source: Aligned, matches: Iterable[Aligned]) -> Aligned:
        """Put the matches of `source` together. Spaces side by side inside one match all stay."""
        if not source.text:
            return source
        chars = [self.space] if self.prefix else []
        origins = source.origins[: len(chars)]
        after_space, blank = self.squeeze, True
        for match in matches:
            blank = blank and match.text == " "
            for char, origin in zip(match.text, match.origins, strict=True):
                after_space = after_space and char == " "
                if not after_space:
                    chars.append(self.space if char == " " else char)
                    origins.append(origin)
                elif origins:
                    # The space that stays takes the origin of the last one that is dropped.
                    origins[-1] = origin
            if match.text:
                after_space = self.squeeze and match.text.endswith(" ")
        text = "".join(chars).rstrip(self.space if self.squeeze else "")
        del origins[len(text) :]
        if self.suffix and not (self.squeeze and blank):
            text += self.space
            origins.append(source.origins[-1])
        return Aligned(text, origins, source.start)
