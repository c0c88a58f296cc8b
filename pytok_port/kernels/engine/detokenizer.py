"""Decodes ids by joining the decoded text of each, for `engine.decoding.detokenizer`.

Invariant: an id decodes to the same bytes at every place but the first and the last of a text. So
those bytes are worked out at the id's first use, and kept in a table with 16 bytes for each id:

    byte    0        4        8          14     15
    short   │ the text, up to 14 bytes   │ size │ flags
    long    │ start  │ stop   │ unused          │ flags, with `_IS_LONG`

`start` and `stop` are positions in `_long_texts`. The flags are 0 until the id is first used.

This kernel holds the GIL, but another thread may run during a callback and grow `_long_texts`. So
no pointer into it is held across a callback, and the result goes to the caller's own buffer.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import cython
from cython import NULL
from cython.cimports.libc.string import memchr, memcpy
from cython.cimports.pytok_port.kernels.layouts import (
    BATCH,
    LONGEST_INLINE_TEXT,
    DecodedText,
    p_DecodedText,
    p_Span,
)
from cython.cimports.pytok_port.kernels.native import (
    EMPTY_SPAN,
    bytes_of,
    from_byte_chars,
    is_utf8,
    isize,
    new_bytes,
    p_u8,
    to_bytes,
    u8,
    u32,
)

from pytok_port.kernels.base.aligned import refuse_size
from pytok_port.kernels.base.buffers import Buffer, Bytes
from pytok_port.kernels.base.vocabulary import Vocabulary

# A `decoders.Rule`: its replacements, `spaced` and `prefix`.
Rule: TypeAlias = "tuple[tuple[tuple[str, str], ...], bool, str | None]"
# Takes an id, and whether it is the first and the last of the text. Gives the decoded text, whether
# the token is special and whether it is a fallback byte, or None if the id has no token.
DecodeId: TypeAlias = "Callable[[int, bool, bool], tuple[bytes, bool, bool] | None]"

_IS_KNOWN = cython.declare(cython.const[u8], 1)
_IS_ABSENT = cython.declare(cython.const[u8], 2)
_IS_SPECIAL = cython.declare(cython.const[u8], 4)
_IS_BYTE = cython.declare(cython.const[u8], 8)
_IS_LONG = cython.declare(cython.const[u8], 16)
_NO_DECODED_TEXT = (b"", False, False)


@cython.final
@cython.cclass
class OrdinaryTexts:
    """Decodes ordinary tokens by the decoder's `Rule`s, which spares a callback for each new id."""

    _vocabulary: Vocabulary
    _added: set[int | None]
    _rules: list[tuple[bool, bytes | None, list[tuple[bytes, bytes]]]]
    _is_byte_level: cython.bint

    def __init__(
        self,
        vocabulary: Vocabulary,
        added: set[int | None],
        rules: Sequence[Rule],
        is_byte_level: bool,
    ) -> None:
        self._vocabulary, self._added, self._is_byte_level, self._rules = (
            vocabulary,
            added,
            is_byte_level,
            [],
        )
        for replacements, spaced, prefix in rules:
            pairs = [(old.encode(), new.encode()) for old, new in replacements]
            self._rules.append((spaced, None if prefix is None else prefix.encode(), pairs))

    @cython.cfunc
    def of(self, token_id: u32) -> bytes | None:
        """The id's decoded text, or None if it is unknown, added, or may be a fallback byte."""
        entry = self._vocabulary.entry_of(token_id)
        if entry < 0 or token_id in self._added:
            return None
        text: bytes = to_bytes(self._vocabulary.text_of(entry), self._vocabulary.size_of(entry))
        old: bytes
        for spaced, prefix, replacements in self._rules:
            if spaced:
                joined = prefix is not None and text.startswith(prefix)
                text = text[len(prefix or b"") :] if joined else b" " + text
            for old, new in replacements:
                if memchr(bytes_of(text), bytes_of(old)[len(old) - 1], len(text)):
                    text = text.replace(old, new)
        if not self._is_byte_level:
            return None if text.startswith(b"<0x") else text
        copy = new_bytes(len(text) + 2)
        memcpy(bytes_of(copy), bytes_of(text), len(text))
        size = from_byte_chars(bytes_of(copy), len(text))
        return text if size < 0 else copy[:size]


@cython.final
@cython.cclass
class Joiner:
    """The table of decoded texts, and the loop that joins them.

    If the decoder `minds_first` or `minds_last`, the token at that end of a text bypasses the
    table, and `decode_id` is called for it each time.
    """

    _id_count: isize
    _ordinary: OrdinaryTexts | None
    _minds_first: cython.bint
    _minds_last: cython.bint
    _memory: Buffer
    _table: p_DecodedText
    _long_texts: Bytes

    def __init__(
        self,
        id_count: isize,
        ordinary: OrdinaryTexts | None,
        minds_first: cython.bint,
        minds_last: cython.bint,
    ) -> None:
        self._id_count, self._ordinary = id_count, ordinary
        self._minds_first, self._minds_last = minds_first, minds_last
        self._memory, self._long_texts = Buffer(), Bytes()
        # Ids from `id_count` up have no token. They are all clamped to one extra entry, which is
        # marked absent, so the joining loop needs no branch for them.
        self._table = cython.cast(
            p_DecodedText, self._memory.zeroed((id_count + 1) * cython.sizeof(DecodedText))
        )
        self._table[id_count].flags = _IS_KNOWN | _IS_ABSENT

    def size(self) -> int:
        return self._memory.capacity + self._long_texts.capacity

    def join(self, packed: bytes, skip_special: cython.bint, decode_id: DecodeId) -> bytes:
        out: Bytes = Bytes()
        self.write(
            bytes_of(packed), len(packed) // cython.sizeof(u32), skip_special, decode_id, out
        )
        return to_bytes(out.data, out.size)

    @cython.cfunc
    @cython.exceptval(-1)
    def write(
        self, packed: p_u8, count: isize, skip_special: cython.bint, decode_id: DecodeId, out: Bytes
    ) -> cython.int:
        """Add the text of packed ids, of any alignment, to `out`."""
        skipped: u8 = _IS_ABSENT | _IS_SPECIAL if skip_special else _IS_ABSENT
        first: isize = 0
        stop = count
        while first < stop and self._decoded(packed, first, decode_id)[0].flags & skipped:
            first += 1
        while first < stop and self._decoded(packed, stop - 1, decode_id)[0].flags & skipped:
            stop -= 1
        if first == stop:
            return 0
        # The number of fallback bytes at the end of `out` that are yet to be checked as UTF-8.
        open_bytes: isize = 0
        if self._minds_first:
            found = decode_id(_id_at(packed, first), True, first + 1 == stop)
            open_bytes = _add_asked(found, 0, out)
            first += 1
        asks_last: cython.bint = self._minds_last and first < stop
        open_bytes = self._add_middle(
            packed, first, stop - asks_last, skipped, open_bytes, decode_id, out
        )
        if asks_last:
            found = decode_id(_id_at(packed, stop - 1), False, True)
            open_bytes = _add_asked(found, open_bytes, out)
        return _end_bytes(open_bytes, out)

    @cython.cfunc
    @cython.exceptval(-2)
    def find_whole(self, token_id: u32, decode_id: DecodeId, text: cython.pointer[p_u8]) -> isize:
        """Point `text` at an id's decoded text, and give its size. It is valid until the next call.

        Gives -1 if the id is absent, special or a fallback byte, or if its text is not whole UTF-8.
        """
        decoded = self._decoded(cython.cast(p_u8, cython.address(token_id)), 0, decode_id)
        if decoded[0].flags & (_IS_ABSENT | _IS_SPECIAL | _IS_BYTE):
            return -1
        size = self._locate(decoded, text)
        return size if is_utf8(text[0], size) else -1

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _locate(self, decoded: p_DecodedText, text: cython.pointer[p_u8]) -> isize:
        """Point `text` at an entry's bytes, and give their size."""
        if not decoded[0].flags & _IS_LONG:
            text[0] = decoded[0].text
            return decoded[0].size
        span = cython.cast(p_Span, decoded[0].text)[0]
        text[0] = self._long_texts.data + span.start
        return span.stop - span.start

    @cython.cfunc
    @cython.exceptval(-1)
    def _add_middle(
        self,
        packed: p_u8,
        index: isize,
        stop: isize,
        skipped: u8,
        open_bytes: isize,
        decode_id: DecodeId,
        out: Bytes,
    ) -> isize:
        """Add the ids from `index` to `stop`. Returns the new value of `open_bytes`."""
        table, id_count = self._table, self._id_count
        while index < stop:
            block_stop = min(index + BATCH, stop)
            at = out.end((block_stop - index) * LONGEST_INLINE_TEXT)
            while index < block_stop and not open_bytes:
                decoded = table + min(_id_at(packed, index), id_count)
                if decoded[0].flags != _IS_KNOWN:
                    break
                # Copying the whole entry is one move. The next text overwrites the surplus.
                memcpy(at, decoded, cython.sizeof(DecodedText))
                at += decoded[0].size
                index += 1
            out.size = at - out.data
            if index == block_stop:
                continue
            decoded = self._decoded(packed, index, decode_id)
            index += 1
            if decoded[0].flags & skipped:
                continue
            text: p_u8 = NULL
            size = self._locate(decoded, cython.address(text))
            open_bytes = _add_decoded(text, size, decoded[0].flags & _IS_BYTE, open_bytes, out)
        return open_bytes

    @cython.cfunc
    @cython.exceptval(NULL)
    def _decoded(self, packed: p_u8, index: isize, decode_id: DecodeId) -> p_DecodedText:
        """The table's entry for the id at `index`, which is filled at its first use."""
        token_id = _id_at(packed, index)
        decoded = self._table + min(token_id, self._id_count)
        if decoded[0].flags:
            return decoded
        ordinary = None if self._ordinary is None else self._ordinary.of(token_id)
        found = decode_id(token_id, False, False) if ordinary is None else (ordinary, False, False)
        text: bytes
        text, is_special, is_byte = found or _NO_DECODED_TEXT
        flags: u8 = _IS_KNOWN | _IS_ABSENT * (found is None)
        flags |= _IS_SPECIAL * is_special | _IS_BYTE * is_byte
        if len(text) <= LONGEST_INLINE_TEXT:
            memcpy(decoded[0].text, bytes_of(text), len(text))
            decoded[0].size, decoded[0].flags = len(text), flags
            return decoded
        if self._long_texts.size + len(text) >= EMPTY_SPAN:
            refuse_size(b"the tokens' texts would be")
        self._long_texts.add(bytes_of(text), len(text))
        span = cython.cast(p_Span, decoded[0].text)
        span[0].start, span[0].stop = self._long_texts.size - len(text), self._long_texts.size
        decoded[0].flags = flags | _IS_LONG
        return decoded


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _id_at(packed: p_u8, index: isize) -> u32:
    token_id: u32 = 0
    memcpy(cython.address(token_id), packed + index * cython.sizeof(u32), cython.sizeof(u32))
    return token_id


@cython.cfunc
@cython.exceptval(-1)
def _add_asked(decoded: tuple[bytes, bool, bool] | None, open_bytes: isize, out: Bytes) -> isize:
    text: bytes
    text, _, is_byte = decoded or _NO_DECODED_TEXT
    return _add_decoded(bytes_of(text), len(text), is_byte, open_bytes, out)


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _add_decoded(
    text: p_u8, size: isize, is_byte: cython.bint, open_bytes: isize, out: Bytes
) -> isize:
    """Add one decoded text. Returns the new value of `open_bytes`."""
    if not is_byte:
        _end_bytes(open_bytes, out)
    out.add(text, size)
    return open_bytes + 1 if is_byte else 0


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _end_bytes(count: isize, out: Bytes) -> cython.int:
    """If the last `count` bytes of `out` are not UTF-8, replace each of them with U+FFFD."""
    if count and not is_utf8(out.data + out.size - count, count):
        replacements: bytes = "\ufffd".encode() * count
        out.size -= count
        out.add(bytes_of(replacements), len(replacements))
    return 0
