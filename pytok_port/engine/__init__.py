"""A whole tokenizer, as the Python API and the port share it."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pytok_port.components.offset_trimming import trim
from pytok_port.components.padding import Padding
from pytok_port.components.post_processors import Label, PostProcessor, Slot, layout
from pytok_port.components.truncation import Truncation
from pytok_port.engine.pipeline import Pipeline
from pytok_port.errors import TokenizerError
from pytok_port.limits import DEFAULT_LIMITS, Limits, check_limit
from pytok_port.text.packed_tokens import Run
from pytok_port.text.utf8 import Text, to_utf8


class Window(NamedTuple):
    """How to cut a sequence that was too long. The pieces are built only when asked for."""

    length: int
    stride: int
    from_left: bool
    overflow_label: Label
    # The offsets that each token has if it comes first in a window, where that differs.
    leading_offsets: bytes | None


# A stretch of an encoding as it crosses the pipe: the data of a `Run`, and how to show it.
Part = tuple[bytes, Label, Window | None]


class _Layouts(dict[tuple[bool, bool], list[Slot]]):
    """Slots by (pair, add_special_tokens), worked out at first use."""

    def __init__(self, processor: PostProcessor | None) -> None:
        self.processor = processor

    def __missing__(self, key: tuple[bool, bool]) -> list[Slot]:
        slots = self[key] = layout(self.processor, pair=key[0], add_special_tokens=key[1])
        return slots


@dataclass(frozen=True, eq=False)
class Engine:
    pipeline: Pipeline
    post_processor: PostProcessor | None = None
    truncation: Truncation | None = None
    padding: Padding | None = None
    limits: Limits = DEFAULT_LIMITS

    @cached_property
    def _layouts(self) -> _Layouts:
        return _Layouts(self.post_processor)

    @cached_property
    def _reserved(self) -> list[int]:
        processor = self.post_processor
        return [processor.added_count(pair=pair) if processor else 0 for pair in (False, True)]

    @cached_property
    def surroundings(self) -> list[tuple[bytes, bytes] | None]:
        """The packed ids before and after a single text, without and with special tokens.

        None if the template uses the text twice or not at all.
        """

        def around(slots: list[Slot]) -> tuple[bytes, bytes] | None:
            places = [i for i, slot in enumerate(slots) if isinstance(slot.content, int)]
            ids = [s.content.ids.tobytes() if isinstance(s.content, Run) else b"" for s in slots]
            return (
                (b"".join(ids[: places[0]]), b"".join(ids[places[0] :]))
                if len(places) == 1
                else None
            )

        return [around(self._layouts[False, add]) for add in (False, True)]

    @cached_property
    def plain_surroundings(self) -> list[tuple[bytes, bytes] | None]:
        """`surroundings`, where they are all that is done to a text's ids."""
        return [None, None] if self.truncation or self.padding else self.surroundings

    def checked(self, text: Text) -> bytes:
        data = to_utf8(text)
        if len(data) > self.limits.max_text_bytes:
            check_limit(self.limits, "max_text_bytes", len(data), "the text's size in bytes")
        return data

    def checked_input(self, item: Text | Sequence[Text]) -> list[bytes]:
        if isinstance(item, bytes | str):
            return [self.checked(item)]
        if not isinstance(item, list | tuple) or len(item) != 2:
            raise TokenizerError("input must be either a string or a pair of strings")
        return [self.checked(item[0]), self.checked(item[1])]

    def kept(self, lengths: list[int], add_special_tokens: bool) -> list[int]:
        if self.truncation is None:
            return lengths
        return self.truncation.kept(lengths, add_special_tokens * self._reserved[len(lengths) - 1])

    def pad_target(self, longest: int) -> int:
        target = self.padding.target(longest) if self.padding else 0
        if target > longest:
            check_limit(self.limits, "max_padded_length", target, "the padded length")
        return target

    @cached_property
    def _fixed_parts(self) -> list[tuple[list[Part], Label, list[Part]] | None]:
        """The parts around a single text and its label, where it is never cut or trimmed."""

        def fixed(add: bool) -> tuple[list[Part], Label, list[Part]] | None:
            slots = self._layouts[False, add]
            places = [i for i, slot in enumerate(slots) if isinstance(slot.content, int)]
            if self.truncation or len(places) != 1 or slots[places[0]].trims:
                return None
            parts: list[Part] = [
                (s.content.data, s.label, None) for s in slots if isinstance(s.content, Run)
            ]
            return parts[: places[0]], slots[places[0]].label, parts[places[0] :]

        return [fixed(False), fixed(True)]

    def encode_input(self, item: Text | Sequence[Text], add_special_tokens: bool) -> list[Part]:
        """`encode`, with a short cut for the usual request."""
        if type(item) is bytes and (fixed := self._fixed_parts[add_special_tokens]):
            before, label, after = fixed
            return [
                *before,
                (self.pipeline.encoder.encode(self.checked(item)), label, None),
                *after,
            ]
        return self.encode(self.checked_input(item), add_special_tokens)

    def encode(self, texts: list[bytes], add_special_tokens: bool) -> list[Part]:
        """Encode one checked text or a pair. Padding is left to the caller, who has the batch."""
        runs = list(map(self.pipeline.encoder.encode, texts))
        kept = self.truncation and self.kept([len(Run(run)) for run in runs], add_special_tokens)
        parts: list[Part] = []
        for slot in self._layouts[len(texts) == 2, add_special_tokens]:
            index = slot.content
            if not isinstance(index, int):
                parts.append((index.data, slot.label, None))
            elif kept and kept[index] < len(Run(runs[index])):
                parts.append(self._truncated(slot, runs[index], texts[index], kept[index]))
            elif slot.trims:
                parts.append((trim(runs[index], texts[index], slot.trims, 1), slot.label, None))
            else:
                parts.append((runs[index], slot.label, None))
        return parts

    def _truncated(self, slot: Slot, run: bytes, text: bytes, length: int) -> Part:
        assert self.truncation is not None  # noqa: S101 - only truncation shortens
        leading = None
        if any(step.spares_prefix for step in slot.trims):
            leading = Run(trim(run, text, slot.trims, len(Run(run)))).offsets.tobytes()
        stride, from_left = self.truncation.stride, self.truncation.from_left
        window = Window(length, stride, from_left, slot.overflow_label, leading)
        return trim(run, text, slot.trims, 0), slot.label, window

    def ids(self, texts: list[bytes], add_special_tokens: bool) -> "array[int]":
        """The ids of `encode`, with nothing else worked out."""
        encoder = self.pipeline.encoder
        if len(texts) == 1 and (around := self.plain_surroundings[add_special_tokens]):
            return encoder.ids(texts[0], *around)
        sequences = list(map(encoder.ids, texts))
        kept = self.kept(list(map(len, sequences)), add_special_tokens)
        from_left = self.truncation is not None and self.truncation.from_left
        ids = array("I")
        for slot in self._layouts[len(texts) == 2, add_special_tokens]:
            if isinstance(slot.content, Run):
                ids.extend(slot.content.ids)
                continue
            sequence, length = sequences[slot.content], kept[slot.content]
            ids += sequence[len(sequence) - length :] if from_left else sequence[:length]
        return ids

    def padded_ids(self, ids: "array[int]") -> "array[int]":
        if self.padding is None:
            return ids
        filler = array("I", [self.padding.id]) * (self.pad_target(len(ids)) - len(ids))
        return filler + ids if self.padding.on_left else ids + filler

    def count(self, texts: list[bytes], add_special_tokens: bool) -> int:
        """The number of tokens, as if there were no truncation or padding."""
        total = 0
        for slot in self._layouts[len(texts) == 2, add_special_tokens]:
            index = slot.content
            total += (
                self.pipeline.encoder.count(texts[index]) if isinstance(index, int) else len(index)
            )
        return total
