"""Joining the texts of ids, for `engine.detokenizer.Detokenizer`.

Each id's image in the middle of a text is worked out at its first use, and kept in 16 bytes:

    the text, up to 14 bytes                              │ its size │ flags
    its start and stop in the long texts, 32 bits each │ … │ …       │ flags, with `_IS_LONG`

This holds the GIL, but another thread may run during a callback. So no pointer into the long texts
is held across one, and the result is written to the caller's own buffer.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import cython
from cython import NULL
from cython.cimports.libc.string import memchr, memcpy
from cython.cimports.pytok_port.kernels.layouts import BATCH, LONGEST_IMAGE, Image, p_Image, p_Span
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

# A `decoders.Rule` has replacements, whether a space goes first, and the prefix that spares it.
Rule: TypeAlias = "tuple[tuple[tuple[str, str], ...], bool, str | None]"
# This gives an id's text, whether it is special and whether it is a fallback byte, by the id and
# by whether it comes first and last.
ImageOf: TypeAlias = "Callable[[int, bool, bool], tuple[bytes, bool, bool] | None]"

_IS_KNOWN = cython.declare(cython.const[u8], 1)
_IS_ABSENT = cython.declare(cython.const[u8], 2)
_IS_SPECIAL = cython.declare(cython.const[u8], 4)
_IS_BYTE = cython.declare(cython.const[u8], 8)
_IS_LONG = cython.declare(cython.const[u8], 16)
_NO_IMAGE = (b"", False, False)


@cython.final
@cython.cclass
class Images:
    """Works out the images of ordinary tokens by the decoder's rules, with no callback."""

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
        """None for an id that is unknown, added, or may be a fallback byte."""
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
    """If the decoder `minds_first` or `minds_last`, that token's image is asked for each time."""

    _id_count: isize
    _ordinary: Images | None
    _minds_first: cython.bint
    _minds_last: cython.bint
    _memory: Buffer
    _images: p_Image
    _long_texts: Bytes

    def __init__(
        self,
        id_count: isize,
        ordinary: Images | None,
        minds_first: cython.bint,
        minds_last: cython.bint,
    ) -> None:
        self._id_count, self._ordinary = id_count, ordinary
        self._minds_first, self._minds_last = minds_first, minds_last
        self._memory, self._long_texts = Buffer(), Bytes()
        # All higher ids share one more image, which is absent.
        self._images = cython.cast(
            p_Image, self._memory.zeroed((id_count + 1) * cython.sizeof(Image))
        )
        self._images[id_count].flags = _IS_KNOWN | _IS_ABSENT

    def size(self) -> int:
        return self._memory.capacity + self._long_texts.capacity

    def join(self, packed: bytes, skip_special: cython.bint, image_of: ImageOf) -> bytes:
        out: Bytes = Bytes()
        self.write(bytes_of(packed), len(packed) // cython.sizeof(u32), skip_special, image_of, out)
        return to_bytes(out.data, out.size)

    @cython.cfunc
    @cython.exceptval(-1)
    def write(
        self, packed: p_u8, count: isize, skip_special: cython.bint, image_of: ImageOf, out: Bytes
    ) -> cython.int:
        """Add the text of packed ids, of any alignment, to `out`."""
        skipped: u8 = _IS_ABSENT | _IS_SPECIAL if skip_special else _IS_ABSENT
        first: isize = 0
        stop = count
        while first < stop and self._image(packed, first, image_of)[0].flags & skipped:
            first += 1
        while first < stop and self._image(packed, stop - 1, image_of)[0].flags & skipped:
            stop -= 1
        if first == stop:
            return 0
        # This counts the fallback bytes at the end of `out`.
        open_bytes: isize = 0
        if self._minds_first:
            found = image_of(_id_at(packed, first), True, first + 1 == stop)
            open_bytes = _add_asked(found, 0, out)
            first += 1
        asks_last: cython.bint = self._minds_last and first < stop
        open_bytes = self._add_middle(
            packed, first, stop - asks_last, skipped, open_bytes, image_of, out
        )
        if asks_last:
            found = image_of(_id_at(packed, stop - 1), False, True)
            open_bytes = _add_asked(found, open_bytes, out)
        return _end_bytes(open_bytes, out)

    @cython.cfunc
    @cython.exceptval(-1)
    def _add_middle(
        self,
        packed: p_u8,
        index: isize,
        stop: isize,
        skipped: u8,
        open_bytes: isize,
        image_of: ImageOf,
        out: Bytes,
    ) -> isize:
        """Returns the number of fallback bytes that are open afterwards."""
        images, id_count = self._images, self._id_count
        while index < stop:
            block_stop = min(index + BATCH, stop)
            at = out.end((block_stop - index) * LONGEST_IMAGE)
            while index < block_stop and not open_bytes:
                image = images + min(_id_at(packed, index), id_count)
                if image[0].flags != _IS_KNOWN:
                    break
                memcpy(at, image, cython.sizeof(Image))
                at += image[0].size
                index += 1
            out.size = at - out.data
            if index == block_stop:
                continue
            image = self._image(packed, index, image_of)
            index += 1
            if image[0].flags & skipped:
                continue
            text: p_u8 = image[0].text
            size: isize = image[0].size
            if image[0].flags & _IS_LONG:
                span = cython.cast(p_Span, text)[0]
                text, size = self._long_texts.data + span.start, span.stop - span.start
            open_bytes = _add_image(text, size, image[0].flags & _IS_BYTE, open_bytes, out)
        return open_bytes

    @cython.cfunc
    @cython.exceptval(NULL)
    def _image(self, packed: p_u8, index: isize, image_of: ImageOf) -> p_Image:
        token_id = _id_at(packed, index)
        image = self._images + min(token_id, self._id_count)
        if image[0].flags:
            return image
        ordinary = None if self._ordinary is None else self._ordinary.of(token_id)
        found = image_of(token_id, False, False) if ordinary is None else (ordinary, False, False)
        text: bytes
        text, is_special, is_byte = found or _NO_IMAGE
        flags: u8 = _IS_KNOWN | _IS_ABSENT * (found is None)
        flags |= _IS_SPECIAL * is_special | _IS_BYTE * is_byte
        if len(text) <= LONGEST_IMAGE:
            memcpy(image[0].text, bytes_of(text), len(text))
            image[0].size, image[0].flags = len(text), flags
            return image
        if self._long_texts.size + len(text) >= EMPTY_SPAN:
            refuse_size(b"the tokens' texts would be")
        self._long_texts.add(bytes_of(text), len(text))
        span = cython.cast(p_Span, image[0].text)
        span[0].start, span[0].stop = self._long_texts.size - len(text), self._long_texts.size
        image[0].flags = flags | _IS_LONG
        return image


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
def _add_asked(image: tuple[bytes, bool, bool] | None, open_bytes: isize, out: Bytes) -> isize:
    text: bytes
    text, _, is_byte = image or _NO_IMAGE
    return _add_image(bytes_of(text), len(text), is_byte, open_bytes, out)


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _add_image(
    text: p_u8, size: isize, is_byte: cython.bint, open_bytes: isize, out: Bytes
) -> isize:
    """Returns the number of fallback bytes that are open afterwards."""
    if not is_byte:
        _end_bytes(open_bytes, out)
    out.add(text, size)
    return open_bytes + 1 if is_byte else 0


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _end_bytes(count: isize, out: Bytes) -> cython.int:
    """A run of byte tokens that isn't UTF-8 becomes one U+FFFD for each."""
    if count and not is_utf8(out.data + out.size - count, count):
        replacements: bytes = "\ufffd".encode() * count
        out.size -= count
        out.add(bytes_of(replacements), len(replacements))
    return 0
