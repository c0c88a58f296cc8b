"""Encoding text that the caller has split into words.

As in the reference, each word goes through the pipeline as a text of its own. Its tokens have its
index as their word id, and offsets within it.
"""

from array import array
from collections.abc import Iterable, Sequence

from pytok_port.components.offset_trimming import trim
from pytok_port.components.post_processors import Trim
from pytok_port.engine import Engine, footprint
from pytok_port.engine.layout import PackedStretch, Window
from pytok_port.errors import LimitError, SpecialTokenError, TokenizerError
from pytok_port.limits import check_limit
from pytok_port.text.packed_tokens import Run
from pytok_port.text.utf8 import Text, to_utf8


def checked(engine: Engine, words: Iterable[Text]) -> list[bytes]:
    if isinstance(words, str | bytes) or not isinstance(words, Iterable):
        raise TokenizerError(f"expected a list of words, got {type(words).__name__}")
    found = []
    for index, word in enumerate(words):
        try:
            found.append(to_utf8(word))
        except TokenizerError as error:
            raise error._reworded(f"{error}, in the word at index {index}", word=index) from None
    check_limit(engine.limits, "max_text_bytes", sum(map(len, found)), "the text's size in bytes")
    return found


def encode(
    engine: Engine, sequences: Sequence[list[bytes]], add_special_tokens: bool
) -> list[PackedStretch]:
    """As `Engine.encode`, for one list of words or a pair."""
    layout, truncation = engine.layouts[len(sequences), add_special_tokens], engine.truncation
    places = [None] if len(sequences) == 1 else [0, 1]
    encoded = [_Words(engine, *each) for each in zip(sequences, places, strict=True)]
    size = sum(encoded[gap.sequence].size for gap in layout.gaps)
    footprint.check(engine.limits, size, "the encoding")
    lengths = [words.length for words in encoded]
    kept = truncation.kept(lengths, layout.reserved) if truncation else lengths
    stretches = layout.stretches.copy()
    for position, sequence, placement in layout.gaps:
        words, trims, window = encoded[sequence], placement.trims, None
        if truncation and kept[sequence] < words.length:
            leading = None
            if any(step.spares_prefix for step in trims):
                leading = words.joined(trims, words.length).offsets.tobytes()
            cut = kept[sequence], truncation.stride, truncation.from_left
            window = Window(*cut, placement.overflow_label, leading)
        stretches[position] = words.joined(trims, 0 if window else 1).data, placement.label, window
    return stretches


def encode_batch(
    engine: Engine, inputs: list[list[list[bytes]]], add_special_tokens: bool
) -> list[list[PackedStretch]]:
    """Check and encode each input. An error says which of several it is about."""
    results, size = [], 0
    for index, sequences in enumerate(inputs):
        try:
            packed = encode(engine, [checked(engine, s) for s in sequences], add_special_tokens)
        except TokenizerError as error:
            error._note(index=index)
            if len(inputs) == 1 or isinstance(error, LimitError):
                raise
            if isinstance(error, SpecialTokenError):
                raise error.within(f"the input at index {index}") from None
            raise error._reworded(f"{error}, in the input at index {index}") from None
        size += footprint.of_encoding(packed)
        footprint.check(engine.limits, size, "the results")
        results.append(packed)
    return results


class _Words:
    """The tokens of each word of a sequence. `sequence` is its place in a pair, if any."""

    def __init__(self, engine: Engine, words: list[bytes], sequence: int | None) -> None:
        self._words = words
        self._runs: list[bytes] = []
        self.size = self.length = 0
        for index, word in enumerate(words):
            try:
                run = engine.encoder.encode(word)
            except SpecialTokenError as error:
                place = f"the word at index {index}"
                if sequence is not None:
                    place += f" of the {'second' if sequence else 'first'} list"
                    error._note(sequence=sequence)
                raise error.within(place, word=index) from None
            self._runs.append(run)
            self.length += len(Run(run))
            self.size += len(run)
            footprint.check(engine.limits, self.size, "the encoding")

    def joined(self, trims: tuple[Trim, ...], leading: int) -> Run:
        """All the words' tokens as one run, with offsets trimmed by `offset_trimming.trim`."""
        ids, offsets, word_ids, ends = (array("I") for _ in range(4))
        texts = bytearray()
        for index, (word, data) in enumerate(zip(self._words, self._runs, strict=True)):
            run = Run(trim(data, word, trims, max(leading - len(ids), 0)))
            if count := len(run):
                ids.extend(run.ids)
                offsets.extend(run.offsets)
                word_ids.extend([index] * count)
                ends.extend(len(texts) + end for end in run.text_ends)
                texts += run.data[len(run.data) - run.text_ends[-1] :]
        return Run((array("I", [len(ids)]) + ids + offsets + word_ids + ends).tobytes() + texts)
