"""Taking the spaces of byte-level tokens out of their offsets."""

from array import array
from functools import cache

from pytok_port import kernels
from pytok_port.components.post_processors import Trim
from pytok_port.text.byte_alphabet import to_byte_chars
from pytok_port.text.packed_tokens import Run
from pytok_port.text.utf8 import char_start, char_width
from pytok_port.unicode import tables
from pytok_port.unicode.charset import CharSet


def trim(run: bytes, text: bytes, trims: tuple[Trim, ...], leading: int) -> bytes:
    """Apply each of `trims` to the offsets of a run of `text`.

    A trim that `spares_prefix` keeps one leading space in the first token of a window. The first
    `leading` tokens are treated as such a token: 1 for a whole encoding, and all of them to get the
    offsets that each would have at a window's start.
    """
    for spares_prefix, leads in trims:
        arguments = run, text, spares_prefix, leading if leads else 0
        run = (
            kernels.trim(*arguments, kernel_spaces()) if kernels.ENABLED else plain_trim(*arguments)
        )
    return run


def _spaces() -> str:
    return tables.whitespace() + to_byte_chars(b" ")


@cache
def kernel_spaces() -> "kernels.CharSet":
    return kernels.CharSet(CharSet.of(_spaces()).bounds)


def plain_trim(data: bytes, text: bytes, spares_prefix: bool, leading: int) -> bytes:
    """Each space of a token moves an offset by one character of the text, as in the reference."""
    run, spaces = Run(data), _spaces()
    offsets = array("I", run.offsets)
    for index, token in enumerate(run.tokens(0, len(run))):
        start, stop = offsets[2 * index], offsets[2 * index + 1]
        before = len(token) - len(token.lstrip(spaces))
        after = len(token) - len(token.rstrip(spaces))
        if spares_prefix and before == 1 and (index < leading or start == 0):
            before = 0
        for _ in range(before):
            start = min(start + char_width(text[start]), stop) if start < stop else stop
        while after and stop:
            stop, after = char_start(text, stop - 1), after - 1
        offsets[2 * index] = start
        if not after:
            offsets[2 * index + 1] = max(start, stop)
    return run.with_offsets(offsets.tobytes()).data
