"""A batch as padded two-dimensional buffers. `Pytok.Call.Tensors` has the same rules."""

import sys
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, groupby
from typing import Any, Literal

from pytok_port.components.definition import refuse
from pytok_port.components.truncation import Truncation
from pytok_port.engine import Engine, footprint
from pytok_port.engine.calls.rows import Row, Rows
from pytok_port.engine.config import Side
from pytok_port.errors import TokenizerError, TooLongError
from pytok_port.limits import check_limit
from pytok_port.text.utf8 import Text, checked_str

DType = Literal["int64", "int32", "uint32"]
# Each type's code in `array`. NumPy's own int64 is a C long wherever that has 64 bits.
_CODES: dict[str, Any] = {
    "int64": "l" if array("l").itemsize == 8 else "q",
    "int32": "i",
    "uint32": "I",
}
_NAMES = ("input_ids", "attention_mask", "token_type_ids")


@dataclass(frozen=True, kw_only=True)
class Options:
    """Those of `Tokenizer.encode_arrays`."""

    dtype: DType
    max_length: int | None
    pad_to: int | None
    pad_to_multiple_of: int | None
    padding_side: Side | None
    pad_token: str | None
    add_special_tokens: bool

    def __post_init__(self) -> None:
        if self.dtype not in tuple(_CODES):
            refuse("dtype", '"int64", "int32" or "uint32"', self.dtype)
        if self.padding_side not in (None, "left", "right"):
            refuse("padding_side", '"left" or "right"', self.padding_side)
        for name in ("max_length", "pad_to", "pad_to_multiple_of"):
            value = getattr(self, name)
            if value is not None and (type(value) is not int or not 0 < value < 2**32):
                refuse(name, "an integer from 1 to 4294967295", value)


@dataclass(frozen=True)
class Encoded:
    """The columns of an input that is an encoding already."""

    ids: list[int]
    type_ids: list[int]
    attention_mask: list[int]

    def row(self) -> Row:
        """Its tokens without their padding."""
        spans, start = [], 0
        for type_id, group in groupby(compress(self.type_ids, self.attention_mask)):
            stop = start + len(list(group))
            if type_id:
                spans.append((start, stop, type_id))
            start = stop
        return array("I", compress(self.ids, self.attention_mask)), spans


Input = Text | Sequence[Text] | Encoded


def encode(
    engine: Engine, inputs: Iterable[Input], options: Options
) -> "dict[str, memoryview[int]]":
    pad_id = _pad_id(engine, options.pad_token)
    code = _CODES[options.dtype]
    bytes_per_token = len(_NAMES) * array(code).itemsize
    rows: list[Row] = []
    longest = 0
    for row in _rows(engine, inputs, options):
        rows.append(row)
        if len(row[0]) > longest:
            longest = len(row[0])
        if (size := len(rows) * longest * bytes_per_token) > engine.limits.max_result_bytes:
            footprint.check(engine.limits, size, "the arrays")
    length = _padded_length(engine, longest, options)
    footprint.check(engine.limits, len(rows) * length * bytes_per_token, "the arrays")
    if not rows or not length:
        return {name: _empty(options.dtype, len(rows), length) for name in _NAMES}
    pad_type_id = engine.padding.type_id if engine.padding else 0
    on_left = _pads_on_left(engine, options.padding_side)
    columns = _filled(rows, length, array(code).itemsize // 4, (pad_id, pad_type_id), on_left)
    return {
        name: memoryview(column).cast("B").cast(code, (len(rows), length))
        for name, column in zip(_NAMES, columns, strict=True)
    }


def _rows(engine: Engine, inputs: Iterable[Input], options: Options) -> Iterator[Row]:
    truncation = _truncation(engine, options)
    maker = Rows(engine, truncation, options.add_special_tokens)
    index = 0
    for kind, group in groupby(inputs, type):
        items: Iterator[Any] = group
        for row in (
            map(Encoded.row, items) if kind is Encoded else engine.each(maker.row, items, index)
        ):
            # Only an encoding can be too long here. Cutting a chat's would drop its last turn.
            if truncation and len(row[0]) > truncation.max_length:
                raise TooLongError(
                    f"the encoding at index {index} has {len(row[0])} tokens, but a row may have "
                    f"{truncation.max_length}: fit or truncate it first, or raise max_length",
                    index=index,
                    tokens=len(row[0]),
                    max_tokens=truncation.max_length,
                )
            yield row
            index += 1


def _pad_id(engine: Engine, named: str | None) -> int:
    if named is not None:
        token_id = engine.pipeline.token_to_id(checked_str(named))
        if token_id is None:
            raise TokenizerError(f"the pad token {named!r} is not in the vocabulary", token=named)
        return token_id
    if engine.config and (pad := engine.config.special_tokens(engine.pipeline).get("pad")):
        return pad[1]
    if engine.padding:
        return engine.padding.id
    raise TokenizerError(
        "the tokenizer has no pad token: name one with pad_token, such as the end-of-text token"
    )


def _pads_on_left(engine: Engine, side: Side | None) -> bool:
    if side:
        return side == "left"
    if engine.config:
        return engine.config.padding_side == "left"
    return engine.padding is not None and engine.padding.on_left


def _truncation(engine: Engine, options: Options) -> Truncation | None:
    config, own = engine.config, engine.truncation
    of_model = (config.max_length if config else None) or (own.max_length if own else None)
    length = options.max_length or min(filter(None, (of_model, options.pad_to)), default=None)
    if length is None:
        return None
    from_left = own.from_left if own else config is not None and config.truncation_side == "left"
    return Truncation(
        {
            "max_length": min(length, 2**32 - 1),
            "direction": "Left" if from_left else "Right",
            "strategy": own.strategy if own else "LongestFirst",
        }
    )


def _padded_length(engine: Engine, longest: int, options: Options) -> int:
    length = options.pad_to or longest
    if length < longest:
        raise TooLongError(
            f"pad_to is {length}, but an input has {longest} tokens: lower max_length",
            tokens=longest,
            max_tokens=length,
        )
    rounded = length + -length % (options.pad_to_multiple_of or 1)
    limit = engine.config.max_length if engine.config else None
    length = min(rounded, limit) if limit and length <= limit else rounded
    if length > longest:
        check_limit(engine.limits, "max_padded_length", length, "the padded length")
    return length


def _filled(
    rows: list[Row], length: int, step: int, padding: tuple[int, int], on_left: bool
) -> "list[array[int]]":
    """The padded ids, mask and type ids, as arrays of 32-bit items with `step` for each number.

    For int64, `step` is 2, and ids are copied into the low halves by a slice. Converting each id
    would cost more than tokenizing does.
    """
    low = step - 1 if sys.byteorder == "big" else 0

    def repeated(number: int, count: int) -> "array[int]":
        return array("I", number.to_bytes(4 * step, sys.byteorder)) * count

    pad_id, pad_type_id = padding
    ids, mask, types = (repeated(number, len(rows) * length) for number in (pad_id, 0, pad_type_id))
    ones = repeated(1, length)
    for index, (row, spans) in enumerate(rows):
        size = step * len(row)
        start = step * length * (index + 1) - size if on_left else step * length * index
        ids[start + low : start + size : step] = row
        mask[start : start + size] = ones[:size]
        if pad_type_id:
            types[start : start + size] = repeated(0, len(row))
        for first, stop, type_id in spans:
            types[start + step * first : start + step * stop] = repeated(type_id, stop - first)
    return [ids, mask, types]


def _empty(dtype: DType, rows: int, length: int) -> "memoryview[int]":
    """`memoryview.cast` refuses a shape with a zero in it, which ctypes allows."""
    import ctypes  # noqa: PLC0415 - a worker must start on a Python that lacks it

    return memoryview((getattr(ctypes, f"c_{dtype}") * length * rows)())
