"""All the fields of an encoding as one line of JSON, for a text of any size.

A long text is encoded in segments that end at safe split points. As in an encode stream, each later
one starts with an *anchor*: the last characters of the one before, whose tokens are dropped. The
JSON has one field after another, so each field waits in a temporary file.
"""

import codecs
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from typing import Any, NamedTuple

from pytok_port.cli.corpus import joined
from pytok_port.cli.output import print_json, to_json
from pytok_port.cli.streamed_ids import ID_BYTES, marking_last
from pytok_port.encoding import Encoding
from pytok_port.engine import Engine
from pytok_port.engine.streaming.encode import last_cut
from pytok_port.limits import check_limit
from pytok_port.tokenizer import Tokenizer

_FIELDS = (
    "ids",
    "tokens",
    "offsets",
    "type_ids",
    "attention_mask",
    "special_tokens_mask",
    "word_ids",
)
_Columns = dict[str, list[Any]]


class _Segment(NamedTuple):
    text: bytes
    start: int
    anchor_tokens: int


def print_fields(
    tokenizer: Tokenizer,
    blocks: Iterator[bytes],
    special: bool,
    place: dict[str, Any],
    on_drop: Callable[[], None],
) -> None:
    """Print the keys of `place`, and then the fields of `tokenizer.encode`.

    It calls `on_drop` if truncation drops tokens.
    """
    engine = tokenizer._engine
    start = list(islice(blocks, 2))
    blocks = chain(start, blocks)
    truncation, model = engine.truncation, engine.pipeline.model
    # A model's running score and its random draws can't be carried from one `encode` to the next.
    divisible = model.repeatable and not model.keeps_running_score
    if len(start) < 2:
        text = b"".join(start)
    elif truncation and not truncation.from_left:
        text = _start_to_truncate(engine, blocks, special)
    elif truncation or not divisible or len(engine.layouts[1, special].gaps) != 1:
        text = joined(blocks)
    else:
        _print_in_segments(tokenizer, blocks, special, place)
        return
    encoding = tokenizer.encode(text, add_special_tokens=special)
    if truncation and sum(encoding.attention_mask) < engine.count([text], special):
        on_drop()
    print_json(place | _columns(encoding))


def _columns(encoding: Encoding) -> _Columns:
    return {name: getattr(encoding, name) for name in _FIELDS}


def _start_to_truncate(engine: Engine, blocks: Iterator[bytes], special: bool) -> bytes:
    """Enough of the text's start to be truncated, which gives the same encoding as all of it."""
    text = b""
    for segment in _segments(engine, blocks):
        text = engine.checked(text[: segment.start] + segment.text)
        if len(engine.ids([text], special)) < engine.count([text], special):
            break
    # Read the rest too, so that invalid UTF-8 in it is still an error.
    for _ in blocks:
        pass
    return text


def _segments(engine: Engine, blocks: Iterable[bytes]) -> Iterator[_Segment]:
    pending, start, anchor_chars, anchor_tokens = "", 0, 0, 0
    for text in codecs.iterdecode(blocks, "utf-8"):
        pending += text
        check_limit(engine.limits, "max_text_bytes", len(pending), "the stream's pending text")
        found = last_cut(engine, pending, anchor_chars)
        # Words are numbered on from the anchor's last token, so it must have one.
        if found is None or not found[2]:
            continue
        settled = pending[: found[0]].encode()
        yield _Segment(settled, start, anchor_tokens)
        split, anchor, anchor_tokens = found
        start += len(settled) - len(anchor.encode())
        pending, anchor_chars = anchor + pending[split:], len(anchor)
    yield _Segment(pending.encode(), start, anchor_tokens)


def _columns_by_segment(
    whole: Tokenizer, blocks: Iterable[bytes], special: bool
) -> Iterator[_Columns]:
    """The rows that each segment adds, with the offsets and words of the whole text."""
    layout = whole._engine.layouts[1, special]
    opening, closing = (len(packed) // ID_BYTES for packed in layout.ids_between)
    last_word = 0
    for segment, last in marking_last(_segments(whole._engine, blocks), _Segment(b"", 0, 0)):
        encoding = whole.encode(segment.text, add_special_tokens=special)
        columns, stop = _columns(encoding), len(encoding) - closing
        offsets, words = columns["offsets"], columns["word_ids"]
        first = 0
        if segment.anchor_tokens:
            first = opening + segment.anchor_tokens
            shift, word_shift = segment.start, last_word - words[first - 1]
            offsets[first:stop] = [(a + shift, b + shift) for a, b in offsets[first:stop]]
            words[first - 1 : stop] = [word + word_shift for word in words[first - 1 : stop]]
        if not last:
            last_word = words[stop - 1]
        yield {name: rows[first : None if last else stop] for name, rows in columns.items()}


def _print_in_segments(
    tokenizer: Tokenizer, blocks: Iterable[bytes], special: bool, place: dict[str, Any]
) -> None:
    whole, padding = tokenizer.replace(padding=None), tokenizer._engine.padding
    with ExitStack() as stack:
        spools = {
            name: stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8"))
            for name in _FIELDS
        }
        length = 0
        for columns in _columns_by_segment(whole, blocks, special):
            for name, rows in columns.items():
                spools[name].write(", " * bool(length and rows) + to_json(rows)[1:-1])
            length += len(columns["ids"])
        filler = whole.encode("", add_special_tokens=False)
        if padding:
            missing = tokenizer._engine.pad_target(length) - length
            filler = filler.pad(
                missing, pad_id=padding.id, pad_type_id=padding.type_id, pad_token=padding.token
            )
        on_left = bool(padding and padding.on_left)
        opening = to_json(place)[:-1] + ", " * bool(place)
        for name, rows in _columns(filler).items():
            pads, comma = to_json(rows)[1:-1], ", " * bool(length and rows)
            sys.stdout.write(f'{opening}"{name}": [' + (pads + comma) * on_left)
            spools[name].seek(0)
            shutil.copyfileobj(spools[name], sys.stdout)
            sys.stdout.write((comma + pads) * (not on_left) + "]")
            opening = ", "
        print("}")
