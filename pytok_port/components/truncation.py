"""The truncation setting of tokenizer.json."""

from array import array
from collections.abc import Iterator

from pytok_port.components.definition import Component, Fields
from pytok_port.errors import TokenizerError, TooLongError


class Truncation(Component):
    def __init__(self, data: object, path: str = "truncation") -> None:
        super().__init__(fields := Fields(data, path))
        self.from_left = fields.choice("direction", ("Left", "Right"), "Right") == "Left"
        self.max_length = fields.get("max_length", int, 512)
        strategies = ("LongestFirst", "OnlyFirst", "OnlySecond")
        self.strategy = fields.choice("strategy", strategies, "LongestFirst")
        self.stride = fields.get("stride", int, 0)

    def kept(self, lengths: list[int], reserved: int) -> list[int]:
        """How many tokens each sequence keeps, beside `reserved` special ones."""
        room = self.max_length - reserved
        # The reference truncates nothing when the special tokens alone are too many.
        if room < 0 or sum(lengths) <= room:
            return lengths
        kept = [0] * len(lengths) if room == 0 else self._shares(lengths, room)
        for share, length in zip(kept, lengths, strict=True):
            if share < length:
                check_stride(self.stride, share)
        return [min(pair) for pair in zip(kept, lengths, strict=True)]

    def cut(self, ids: "array[int]", length: int) -> "array[int]":
        return ids[len(ids) - length :] if self.from_left else ids[:length]

    def _shares(self, lengths: list[int], room: int) -> list[int]:
        """How `strategy` divides `room` between the sequences."""
        if self.strategy == "LongestFirst":
            if len(lengths) == 1:
                return [room]
            shorter = min(*lengths, room // 2)
            return (
                [room - shorter, shorter] if lengths[0] > lengths[1] else [shorter, room - shorter]
            )
        target = int(self.strategy == "OnlySecond")
        if target >= len(lengths):
            raise TokenizerError("truncation of the second sequence needs a pair of texts")
        share = room - (sum(lengths) - lengths[target])
        if share <= 0:
            raise TooLongError("the sequence to truncate is too short to reach max_length")
        return [share if index == target else length for index, length in enumerate(lengths)]


def check_stride(stride: int, length: int) -> None:
    if 0 < length <= stride:
        raise TokenizerError(f"the stride, {stride}, must be less than the {length} tokens kept")


def windows(total: int, length: int, stride: int, *, from_left: bool) -> Iterator[tuple[int, int]]:
    """The span that truncation keeps, then each span of overflow.

    >>> list(windows(7, 4, 1, from_left=False))
    [(0, 4), (3, 7)]
    """
    if length == 0:
        yield from ((0, 0), (0, total))
        return
    for start in range(0, total - stride, length - stride):
        stop = min(start + length, total)
        yield (total - stop, total - start) if from_left else (start, stop)


def count_windows(total: int, length: int, stride: int) -> int:
    """The number of spans that `windows` gives."""
    return len(range(0, total - stride, length - stride)) if length else 2
