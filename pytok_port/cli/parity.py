"""Comparing a tokenizer with the reference, Hugging Face's `tokenizers`, field by field."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from pytok_port.encoding import Encoding
from pytok_port.tokenizer import Tokenizer

_COLUMNS = (
    "ids",
    "tokens",
    "type_ids",
    "attention_mask",
    "special_tokens_mask",
    "word_ids",
    "sequence_ids",
)


def differences(
    ours: Tokenizer, reference: Any, texts: list[str], *, add_special_tokens: bool = True
) -> Iterator[str]:
    """The fields in which the two differ on one text or a pair."""
    first, second = texts[0], texts[1] if len(texts) == 2 else None
    expected = reference.encode(first, second, add_special_tokens=add_special_tokens)
    actual = ours.encode(first, second, add_special_tokens=add_special_tokens)
    positions = [list(accumulate((len(c.encode()) for c in text), initial=0)) for text in texts]
    yield from _differences(actual, expected, positions)
    if list(ours.encode_ids(first, second, add_special_tokens=add_special_tokens)) != expected.ids:
        yield "encode_ids"
    for skip in (True, False):
        decoded = reference.decode(expected.ids, skip_special_tokens=skip)
        if ours.decode(expected.ids, skip_special_tokens=skip) != decoded:
            yield "decoded text"


def _differences(actual: Encoding, expected: Any, positions: list[list[int]]) -> Iterator[str]:
    yield from (name for name in _COLUMNS if getattr(actual, name) != getattr(expected, name))
    if not _same_offsets(actual, expected, positions):
        yield "offsets"
    elif actual.char_offsets != expected.offsets:
        yield "char_offsets"
    if len(actual.overflowing) != len(expected.overflowing):
        yield "overflowing"
    for window, expected_window in zip(actual.overflowing, expected.overflowing, strict=False):
        yield from (f"overflowing {n}" for n in _differences(window, expected_window, positions))


def _same_offsets(actual: Encoding, expected: Any, positions: list[list[int]]) -> bool:
    """The reference counts characters. Where it doesn't say of which text, either will do."""
    numbered = expected.n_sequences == len(positions)
    rows = zip(actual.offsets, expected.offsets, expected.sequence_ids, strict=False)
    for span, (start, stop), sequence in rows:
        texts = [positions[sequence]] if numbered and sequence is not None else positions
        if not any(stop < len(text) and span == (text[start], text[stop]) for text in texts):
            return False
    return True
