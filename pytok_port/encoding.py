"""The result of encoding, read from its packed stretches on demand."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeVar

from pytok_port.components.post_processors import Label
from pytok_port.components.truncation import check_stride, windows
from pytok_port.engine.layout import PackedStretch, Window
from pytok_port.errors import TokenizerError
from pytok_port.text.packed_tokens import NO_WORD, Run

T = TypeVar("T")
Span = tuple[int, int]
Direction = Literal["left", "right"]


@dataclass(frozen=True)
class _Stretch:
    """Tokens `start` to `stop` of a run."""

    run: Run
    start: int
    stop: int
    label: Label
    attended: bool = True
    window: Window | None = None
    first_offsets: Span | None = None

    def __len__(self) -> int:
        return self.stop - self.start

    def offsets(self) -> list[Span]:
        numbers = self.run.offsets[2 * self.start : 2 * self.stop]
        spans = list(zip(numbers[::2], numbers[1::2], strict=True))
        return [self.first_offsets, *spans[1:]] if self.first_offsets and spans else spans

    def windows(self) -> Iterator["_Stretch"]:
        """The window that is kept, then those that overflow."""
        if (window := self.window) is None:
            yield self
            return
        leading = memoryview(window.leading_offsets or b"").cast("I")
        spans = windows(len(self.run), window.length, window.stride, from_left=window.from_left)
        for index, (start, stop) in enumerate(spans):
            first = (leading[2 * start], leading[2 * start + 1]) if leading else None
            piece = replace(self, start=start, stop=stop, first_offsets=first)
            yield replace(piece, label=window.overflow_label, window=None) if index else piece


def _combinations(stretches: list[_Stretch]) -> list[list[_Stretch]]:
    """Every overflow of a pair's two sequences together, in the reference's order."""
    found: list[list[_Stretch]] = []
    for index, stretch in enumerate(stretches):
        _, *overflow = stretch.windows()
        found = [[*earlier, last] for earlier in found for last in (stretch, *overflow)]
        found += [[*stretches[:index], last] for last in overflow]
    return found


def _slice(stretches: list[_Stretch], start: int, stop: int) -> Iterator[_Stretch]:
    for stretch in stretches:
        low, high = max(start, 0), min(stop, len(stretch))
        if low < high:
            yield replace(
                stretch,
                start=stretch.start + low,
                stop=stretch.start + high,
                label=stretch.label._replace(sequence_ids=()),
                window=None,
                first_offsets=None if low else stretch.first_offsets,
            )
        start, stop = start - len(stretch), stop - len(stretch)


def _on_left(direction: Direction) -> bool:
    if direction not in ("left", "right"):
        raise TokenizerError(f'direction: expected "left" or "right", got {direction!r}')
    return direction == "left"


def _of_stretches(stretches: list[_Stretch]) -> "Encoding":
    ranges: dict[int, Span] = {}
    position = 0
    for stretch in stretches:
        for sequence_id in stretch.label.sequence_ids:
            start, stop = ranges.get(sequence_id, (position, position))
            ranges[sequence_id] = (start if stop == position else position, position + len(stretch))
        position += len(stretch)
    return Encoding(stretches, ranges, lambda: map(_of_stretches, _combinations(stretches)))


def from_packed(packed: list[PackedStretch]) -> "Encoding":
    whole = [
        _Stretch(run := Run(data), 0, len(run), label, window=window)
        for data, label, window in packed
    ]
    return _of_stretches([next(stretch.windows()) for stretch in whole])


@dataclass(frozen=True, eq=False, repr=False)
class Encoding:
    """Tokens and what is known about them. Only a `Tokenizer` makes one.

    Offsets and the positions that the `char` methods take are UTF-8 bytes of the original text.
    `sequence_id` is 0 for the first text of a pair and 1 for the second.

    >>> encoding = bert.encode("To Oban")
    >>> encoding.tokens, encoding.word_ids
    (['[CLS]', 'to', 'ob', '##an', '[SEP]'], [None, 0, 1, 1, None])
    >>> encoding.word_to_tokens(1), encoding.word_to_chars(1)
    ((2, 4), (3, 7))
    """

    _stretches: list[_Stretch]
    _ranges: dict[int, Span] = field(default_factory=dict)
    _overflow: Callable[[], Iterable["Encoding"]] = tuple

    def __len__(self) -> int:
        return sum(map(len, self._stretches))

    def __repr__(self) -> str:
        return f"<Encoding of {len(self)} tokens>"

    def _column(self, read: Callable[[_Stretch], Iterable[T]]) -> list[T]:
        column: list[T] = []
        for stretch in self._stretches:
            column += read(stretch)
        return column

    @cached_property
    def ids(self) -> list[int]:
        """Each token's id."""
        return self._column(lambda s: s.run.ids[s.start : s.stop].tolist())

    @cached_property
    def tokens(self) -> list[str]:
        """Each token's text, spelled as in the vocabulary."""
        return self._column(lambda s: s.run.tokens(s.start, s.stop))

    @cached_property
    def offsets(self) -> list[Span]:
        """The bytes of its text that each token covers, or (0, 0) for one that covers none."""
        return self._column(_Stretch.offsets)

    @cached_property
    def type_ids(self) -> list[int]:
        """Each token's type id, by which a model such as BERT tells the texts of a pair apart."""
        return self._column(lambda s: [s.label.type_id] * len(s))

    @cached_property
    def attention_mask(self) -> list[int]:
        """0 for padding, and 1 for every other token."""
        return self._column(lambda s: [int(s.attended)] * len(s))

    @cached_property
    def special_tokens_mask(self) -> list[int]:
        """1 for padding and the post-processor's tokens, and 0 for those of the text."""
        return self._column(lambda s: [int(s.label.special)] * len(s))

    @cached_property
    def word_ids(self) -> list[int | None]:
        """The word of its text that each token is part of, or None for one that was added."""
        words = self._column(lambda s: s.run.words[s.start : s.stop])
        return [None if word == NO_WORD else word for word in words]

    @cached_property
    def sequence_ids(self) -> list[int | None]:
        """The text that each token came from, or None for one that was added."""
        column: list[int | None] = [None] * len(self)
        for sequence_id in range(self.n_sequences):
            start, stop = self._range(sequence_id)
            column[start:stop] = [sequence_id] * (stop - start)
        return column

    @property
    def n_sequences(self) -> int:
        """The number of texts: 2 for a pair."""
        return len(self._ranges) or 1

    @cached_property
    def overflowing(self) -> list["Encoding"]:
        """The windows of what truncation cut off. They are built when first asked for."""
        return list(self._overflow())

    def _range(self, sequence_id: int) -> Span:
        return self._ranges.get(sequence_id, (0, len(self)))

    def token_to_sequence(self, token: int) -> int | None:
        """The text that the token at this index came from, or None."""
        ranges = self._ranges or {0: (0, len(self) + 1)}
        return next((n for n, (start, stop) in ranges.items() if start <= token < stop), None)

    def token_to_chars(self, token: int) -> Span | None:
        """The bytes that the token at this index covers, or None if it is of no text."""
        inside = token < len(self) and self.token_to_sequence(token) is not None
        return self.offsets[token] if inside else None

    def token_to_word(self, token: int) -> int | None:
        """The word that the token at this index is part of, or None."""
        return self.word_ids[token] if self.token_to_chars(token) else None

    def word_to_tokens(self, word: int, sequence_id: int = 0) -> Span | None:
        """The first token of a word and the one after its last, or None if it has none."""
        found = [i for i in range(*self._range(sequence_id)) if self.word_ids[i] == word]
        return (found[0], found[-1] + 1) if found else None

    def word_to_chars(self, word: int, sequence_id: int = 0) -> Span | None:
        """The bytes that a word covers, or None if there is no such word."""
        tokens = self.word_to_tokens(word, sequence_id)
        return tokens and (self.offsets[tokens[0]][0], self.offsets[tokens[1] - 1][1])

    def char_to_token(self, position: int, sequence_id: int = 0) -> int | None:
        """The index of the first token that covers a byte position, or None."""
        tokens = range(*self._range(sequence_id))
        return next((i for i in tokens if position in range(*self.offsets[i])), None)

    def char_to_word(self, position: int, sequence_id: int = 0) -> int | None:
        """The word that covers a byte position, or None."""
        token = self.char_to_token(position, sequence_id)
        return None if token is None else self.token_to_word(token)

    def with_sequence_id(self, sequence_id: int) -> "Encoding":
        """A copy in which every token counts as part of this sequence."""
        return replace(self, _ranges=self._ranges | {sequence_id: (0, len(self))})

    def pad(
        self,
        length: int,
        *,
        direction: Direction = "right",
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
    ) -> "Encoding":
        """A copy that is at least `length` long, as is each of its overflow windows.

        Padding goes at the end that `direction` names, and has the attention mask 0.

        >>> bert.encode("a").pad(5, direction="left").ids
        [0, 0, 101, 1037, 102]
        """
        count = max(length - len(self), 0)
        run = Run.of_special([pad_id] * count, [pad_token] * count)
        filler = _Stretch(run, 0, count, Label(pad_type_id, special=True), attended=False)
        shift = count * _on_left(direction)

        def pad(window: Encoding) -> Encoding:
            return window.pad(
                length,
                direction=direction,
                pad_id=pad_id,
                pad_type_id=pad_type_id,
                pad_token=pad_token,
            )

        return Encoding(
            [filler, *self._stretches] if shift else [*self._stretches, filler],
            {n: (start + shift, stop + shift) for n, (start, stop) in self._ranges.items()},
            lambda: map(pad, self._overflow()),
        )

    def truncate(
        self, length: int, *, stride: int = 0, direction: Direction = "right"
    ) -> "Encoding":
        """A copy that is at most `length` long, cut at the end that `direction` names.

        What is cut off becomes its overflow, in windows that share `stride` tokens. A stride that
        is not below `length` raises `TokenizerError`.

        >>> cut = bert.encode("a b c", add_special_tokens=False).truncate(2, stride=1)
        >>> cut.tokens, [window.tokens for window in cut.overflowing]
        (['a', 'b'], [['b', 'c']])
        """
        from_left = _on_left(direction)
        if length >= len(self):
            return self
        if length <= 0:
            return Encoding([], _overflow=lambda: [self])
        check_stride(stride, length)

        def pieces() -> Iterator[list[_Stretch]]:
            spans = windows(len(self), length, stride, from_left=from_left)
            return (list(_slice(self._stretches, *span)) for span in spans)

        return Encoding(next(pieces()), _overflow=lambda: map(Encoding, list(pieces())[1:]))
