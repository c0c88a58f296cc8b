"""The exact ids of a text of any size, and printing them."""

import sys
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from pytok_port._lazy import cached_property
from pytok_port.cli.reading import BLOCK_BYTES
from pytok_port.streams import EncodeStream
from pytok_port.tokenizer import Tokenizer

T = TypeVar("T")
ID_BYTES = 4
# For fewer ids than this, `str` is quicker than building a table of numerals.
_IDS_WORTH_A_TABLE = 500_000


def marking_last(items: Iterable[T], empty: T) -> Iterator[tuple[T, bool]]:
    """Each item, and whether it is the last. No items count as one `empty` one.

    >>> list(marking_last("ab", "")), list(marking_last("", ""))
    ([('a', False), ('b', True)], [('', True)])
    """
    rest = iter(items)
    item = next(rest, empty)
    for following in rest:
        yield item, False
        item = following
    yield item, True


def plain_ids(whole: Tokenizer, blocks: Iterable[bytes], special: bool = False) -> Iterator[bytes]:
    """Packed ids in pieces, from a tokenizer that neither truncates nor pads on the left."""
    stream = EncodeStream(whole, add_special_tokens=special)
    for block, last in marking_last(blocks, b""):
        yield stream._push(block, final=last)


class IdStreams:
    """Gives what `count` and `encode_ids` would, without holding the text or its ids."""

    def __init__(self, tokenizer: Tokenizer, special: bool) -> None:
        self._tokenizer, self._special = tokenizer, special
        self._whole = tokenizer.replace(truncation=None, padding=None)
        self._engine = tokenizer._engine
        self._layout = self._engine.layouts[1, special]

    @cached_property
    def _bare(self) -> Tokenizer:
        return self._whole.replace(post_processor=None)

    def count(self, blocks: Iterable[bytes]) -> int:
        own = sum(map(len, plain_ids(self._bare, blocks))) // ID_BYTES
        return self._layout.special_count + own * len(self._layout.gaps)

    def ids(self, blocks: Iterator[bytes], on_drop: Callable[[], None]) -> Iterator[bytes]:
        """Calls `on_drop` if truncation drops any of them."""
        engine = self._engine
        if engine.truncation or engine.padding or len(self._layout.gaps) != 1:
            return self._arranged(blocks, on_drop)
        return plain_ids(self._tokenizer, blocks, self._special)

    def _arranged(self, blocks: Iterator[bytes], on_drop: Callable[[], None]) -> Iterator[bytes]:
        """Truncation and padding depend on the length, so the text's ids wait in a file."""
        truncation, padding, layout = self._engine.truncation, self._engine.padding, self._layout
        from_left = bool(truncation and truncation.from_left)
        with tempfile.SpooledTemporaryFile(BLOCK_BYTES) as spool:
            length = kept = 0
            for packed in plain_ids(self._bare, blocks):
                length += spool.write(packed) // ID_BYTES
                kept = truncation.kept([length], layout.reserved)[0] if truncation else length
                if kept < length and not from_left:
                    break
            # Read the rest too, so that invalid UTF-8 in it is still an error.
            for _ in blocks:
                pass
            if kept < length:
                on_drop()
            total = layout.special_count + kept * len(layout.gaps)
            missing = self._engine.pad_target(total) - total
            filler = (array("I", [padding.id if padding else 0]) * missing).tobytes()
            on_left = bool(padding and padding.on_left)
            yield filler * on_left + layout.ids_between[0]
            for after in layout.ids_between[1:]:
                spool.seek((length - kept) * ID_BYTES if from_left else 0)
                for remaining in range(kept * ID_BYTES, 0, -BLOCK_BYTES):
                    yield spool.read(min(remaining, BLOCK_BYTES))
                yield after
            yield filler * (not on_left)


class IdPrinter:
    """Prints packed ids as numbers with spaces between them."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._printed = 0

    def print_line(self, pieces: Iterable[bytes]) -> None:
        separator = ""
        for packed in filter(None, pieces):
            sys.stdout.write(separator + self._as_text(array("I", packed)))
            separator = " "
        sys.stdout.write("\n")

    @cached_property
    def _numerals(self) -> Tokenizer:
        """A tokenizer whose tokens are their own ids in digits. Its decoder prints ids fast."""
        vocab = {str(token_id): token_id for token_id in self._tokenizer.get_vocab().values()}
        return Tokenizer({"type": "WordLevel", "vocab": vocab})

    def _as_text(self, ids: "array[int]") -> str:
        self._printed += len(ids)
        if self._printed > _IDS_WORTH_A_TABLE:
            text = self._numerals.decode(ids)
            # Decoding drops an id that is not in the vocabulary, as a pad id may be.
            if text and text.count(" ") + 1 == len(ids):
                return text
        return " ".join(map(str, ids))
