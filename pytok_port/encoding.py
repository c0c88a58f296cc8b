"""The result of encoding, read from its packed stretches on demand."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeVar

from pytok_port._lazy import cached_property
from pytok_port.components.truncation import check_stride, count_windows, windows
from pytok_port.engine import footprint
from pytok_port.engine.layout import Gap, PackedStretch
from pytok_port.engine.stretches import (
    Original,
    Span,
    Stretch,
    combinations,
    count_combinations,
    cut_out,
)
from pytok_port.errors import TokenizerError
from pytok_port.limits import Limits
from pytok_port.text.packed_tokens import Run

T = TypeVar("T")
Direction = Literal["left", "right"]
# How to build the overflow windows later: one of the tuples that `_windows` matches. Each list in
# it is a list of stretches. Pickles hold recipes, so no case may change its shape.
_Recipe = tuple[Any, ...]


class _Overflow(NamedTuple):
    """How to build the windows, their number, and the most stretches and tokens that one has."""

    recipe: _Recipe = ()
    windows: int = 0
    stretches: int = 0
    tokens: int = 0


_NO_OVERFLOW = _Overflow()


def _on_left(direction: Direction) -> bool:
    if direction not in ("left", "right"):
        raise TokenizerError(f'direction: expected "left" or "right", got {direction!r}')
    return direction == "left"


def _of_stretches(stretches: list[Stretch], limits: Limits) -> "Encoding":
    ranges: dict[int, Span] = {}
    position, has_windows = 0, False
    for stretch in stretches:
        end = position + stretch.stop - stretch.start
        for sequence_id in stretch.label.sequence_ids:
            start, stop = ranges.get(sequence_id, (position, position))
            ranges[sequence_id] = (start if stop == position else position, end)
        position, has_windows = end, has_windows or stretch.window is not None
    if not has_windows:
        return Encoding(stretches, limits, ranges)
    overflow = _Overflow(
        ("combined", stretches),
        count_combinations(stretches),
        len(stretches),
        sum(stretch.longest_window() for stretch in stretches),
    )
    return Encoding(stretches, limits, ranges, overflow)


def from_packed(
    packed: list[PackedStretch],
    gaps: list[Gap],
    texts: Sequence[bytes | tuple[bytes, ...]],
    limits: Limits,
) -> "Encoding":
    stretches = [
        Stretch(run := Run(data), 0, len(run), label, False, window)
        for data, label, window in packed
    ]
    for position, sequence, _ in gaps:
        stretch = stretches[position]
        stretch.original = Original.of(texts[sequence])
        if stretch.window:
            stretches[position] = next(stretch.windows())
    return _of_stretches(stretches, limits)


def _pieces(
    stretches: list[Stretch], length: int, stride: int, from_left: bool
) -> Iterator[list[Stretch]]:
    spans = windows(sum(map(len, stretches)), length, stride, from_left=from_left)
    return (list(cut_out(stretches, *span)) for span in spans)


def _windows(recipe: _Recipe, limits: Limits) -> Iterable["Encoding"]:
    match recipe:
        case ("combined", stretches):
            return (_of_stretches(each, limits) for each in combinations(stretches))
        case ("cut", *cut):
            return (Encoding(piece, limits) for piece in islice(_pieces(*cut), 1, None))
        case ("padded", inner, length, [filler], on_left):
            return pad_all(_windows(inner, limits), length, filler, on_left)
        case ("whole", encoding):
            return [encoding]
    return ()


def _with_stretches(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Convert each stretch in nested tuples, such as a recipe."""
    if isinstance(value, tuple):
        return tuple(_with_stretches(item, convert) for item in value)
    return list(map(convert, value)) if isinstance(value, list) else value


def pad_all(
    encodings: Iterable["Encoding"], length: int, filler: Stretch, on_left: bool
) -> Iterator["Encoding"]:
    """Pad each encoding, and its overflow windows, with as much of `filler` as it needs."""

    def pad(encoding: Encoding) -> Encoding:
        count = max(length - len(encoding), 0)
        padding = Stretch(filler.run, 0, count, filler.label, padding=True)
        stretches, ranges, overflow = encoding._stretches, encoding._ranges, encoding._overflow
        if on_left:
            ranges = {n: (start + count, stop + count) for n, (start, stop) in ranges.items()}
        if overflow.windows:
            overflow = _Overflow(
                ("padded", overflow.recipe, length, [filler], on_left),
                overflow.windows,
                overflow.stretches + 1,
                max(overflow.tokens, length),
            )
        stretches = [padding, *stretches] if on_left else [*stretches, padding]
        return Encoding(stretches, encoding._limits, ranges, overflow)

    return map(pad, encodings)


@dataclass(frozen=True, eq=False, repr=False)
class Encoding:
    """Tokens and what is known about them. Only a `Tokenizer` makes one.

    Offsets and the positions that the `char` methods take are UTF-8 bytes of the original text.
    `sequence_id` is 0 for the first text of a pair and 1 for the second.

    Columns and overflow windows are built when first asked for. One that would be over the
    tokenizer's `max_result_bytes` raises `LimitError`.

    >>> encoding = bert.encode("To Oban")
    >>> encoding.tokens, encoding.word_ids
    (['[CLS]', 'to', 'ob', '##an', '[SEP]'], [None, 0, 1, 1, None])
    >>> encoding.word_to_tokens(1), encoding.word_to_chars(1)
    ((2, 4), (3, 7))
    """

    _stretches: list[Stretch]
    _limits: Limits
    _ranges: dict[int, Span] = field(default_factory=dict)
    _overflow: _Overflow = _NO_OVERFLOW

    def __len__(self) -> int:
        return sum(map(len, self._stretches))

    def __getstate__(self) -> dict[str, Any]:
        """The overflow is stored as its recipe, as a long pair has millions of windows."""
        stretches, *overflow = _with_stretches((self._stretches, *self._overflow), Stretch.stored)
        return {
            "stretches": stretches,
            "limits": self._limits,
            "ranges": self._ranges,
            "overflow": overflow,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        stretches, *overflow = _with_stretches(
            (state["stretches"], *state["overflow"]), Stretch.restore
        )
        restored = Encoding(stretches, state["limits"], state["ranges"], _Overflow(*overflow))
        vars(self).update(vars(restored))

    def __repr__(self) -> str:
        return f"<Encoding of {len(self)} tokens>"

    def _column(
        self, read: Callable[[Stretch], Iterable[T]], item_size: int, text_size: int = 0
    ) -> list[T]:
        own = sum(len(stretch) for stretch in self._stretches if not stretch.padding)
        size = own * item_size + (len(self) - own) * footprint.SLOT + text_size
        footprint.check(self._limits, size, "the column")
        column: list[T] = []
        for stretch in self._stretches:
            column += read(stretch)
        return column

    @cached_property
    def ids(self) -> list[int]:
        """Each token's id."""
        return self._column(Stretch.ids, footprint.NUMBER)

    @cached_property
    def tokens(self) -> list[str]:
        """Each token's text, as the vocabulary writes it."""
        text_size = sum(stretch.text_size() for stretch in self._stretches)
        return self._column(Stretch.tokens, footprint.TEXT, text_size)

    @cached_property
    def offsets(self) -> list[Span]:
        """The bytes of its text that each token covers, or (0, 0) for one that covers none."""
        return self._column(Stretch.offsets, footprint.SPAN)

    @cached_property
    def char_offsets(self) -> list[Span]:
        """`offsets` in characters, as Hugging Face's class gives them, for slicing a `str`.

        >>> encoding = bert.encode("Café René", add_special_tokens=False)
        >>> encoding.offsets, encoding.char_offsets
        ([(0, 5), (6, 11)], [(0, 4), (5, 9)])
        """
        return self._column(Stretch.char_offsets, footprint.SPAN)

    @cached_property
    def type_ids(self) -> list[int]:
        """Each token's type id, by which a model such as BERT tells the texts of a pair apart."""
        return self._column(lambda s: [s.label.type_id] * len(s), footprint.SLOT)

    @cached_property
    def attention_mask(self) -> list[int]:
        """0 for padding, and 1 for every other token."""
        return self._column(lambda s: [int(not s.padding)] * len(s), footprint.SLOT)

    @cached_property
    def special_tokens_mask(self) -> list[int]:
        """1 for padding and the post-processor's tokens, and 0 for those of the text."""
        return self._column(lambda s: [int(s.label.special)] * len(s), footprint.SLOT)

    @cached_property
    def word_ids(self) -> list[int | None]:
        """The word of its text that each token is part of, or None for one that was added."""
        return self._column(Stretch.word_ids, footprint.NUMBER)

    @cached_property
    def sequence_ids(self) -> list[int | None]:
        """The text that each token came from, or None for one that was added."""
        footprint.check(self._limits, len(self) * footprint.SLOT, "the column")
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
        recipe, count, stretches, tokens = self._overflow
        each = footprint.ENCODING + stretches * footprint.STRETCH
        each += tokens * footprint.UNEXPANDED_TOKEN
        footprint.check(self._limits, count * each, "the overflow windows")
        return list(_windows(recipe, self._limits))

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

        Padding goes at the end that `direction` names, and has the attention mask 0. More of it
        than fits in `max_result_bytes` raises `LimitError`.

        >>> bert.encode("a").pad(5, direction="left").ids
        [0, 0, 101, 1037, 102]
        """
        added = (length - len(self)) * footprint.UNEXPANDED_TOKEN
        footprint.check(self._limits, added, "the padding")
        filler = Stretch.filler(pad_id, pad_type_id, pad_token)
        return next(pad_all([self], length, filler, _on_left(direction)))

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
            whole = _Overflow(("whole", self), 1, len(self._stretches), len(self))
            return Encoding([], self._limits, _overflow=whole)
        check_stride(stride, length)
        cut = (self._stretches, length, stride, from_left)
        overflow = _Overflow(
            ("cut", *cut),
            count_windows(len(self), length, stride) - 1,
            min(len(self._stretches), length),
            length,
        )
        return Encoding(next(_pieces(*cut)), self._limits, _overflow=overflow)
