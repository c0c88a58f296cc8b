"""What a post-processor puts around the sequences, worked out once for each kind of input."""

from typing import NamedTuple

from pytok_port.components.post_processors import Label, Placement, PostProcessor, place
from pytok_port.text.packed_tokens import Run


class Window(NamedTuple):
    """How truncation divides a sequence that is too long. Windows are built only on demand."""

    length: int
    stride: int
    from_left: bool
    overflow_label: Label
    # The offsets that each token has if it comes first in a window, where that differs.
    leading_offsets: bytes | None


# A stretch of an encoding as it crosses the pipe: a `Run`'s data, its label and its truncation.
PackedStretch = tuple[bytes, Label, Window | None]


class Gap(NamedTuple):
    """The place in a layout's stretches where the input sequence 0 or 1 goes."""

    position: int
    sequence: int
    placement: Placement


class Layout:
    """An encoding with its special tokens in place, and a gap for each sequence.

    For BERT and one text, `stretches` is `[CLS]`, an empty stretch and `[SEP]`, and the one gap
    has the position 1.
    """

    def __init__(self, processor: PostProcessor | None, *, pair: bool, add_special: bool) -> None:
        self.stretches: list[PackedStretch] = []
        self.gaps: list[Gap] = []
        # The packed special ids before each gap, and then those after the last one.
        self.ids_between = [b""]
        for placement in place(processor, pair=pair, add_special_tokens=add_special):
            content = placement.content
            if isinstance(content, Run):
                self.stretches.append((content.data, placement.label, None))
                self.ids_between[-1] += content.ids.tobytes()
            else:
                self.gaps.append(Gap(len(self.stretches), content, placement))
                self.stretches.append((b"", placement.label, None))
                self.ids_between.append(b"")
        self.special_count = sum(map(len, self.ids_between)) // 4
        # The room that truncation leaves for special tokens. For a `Sequence`, the reference adds
        # up its processors' own counts, which may differ from `special_count`.
        self.reserved = processor.added_count(pair=pair) if processor and add_special else 0


class Layouts(dict[tuple[int, bool], Layout]):
    """Layouts by the number of texts and by whether special tokens are added, made at first use."""

    def __init__(self, processor: PostProcessor | None) -> None:
        self._processor = processor

    def __missing__(self, key: tuple[int, bool]) -> Layout:
        layout = self[key] = Layout(self._processor, pair=key[0] == 2, add_special=key[1])
        return layout
