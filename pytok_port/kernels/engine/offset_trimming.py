"""Taking spaces out of offsets, as `components.offset_trimming.plain_trim` defines it.

Each token's span loses one character of the text for each space at that end of the token's own
text. Invariant: a span's start never passes its stop.
"""

import cython
from cython.cimports.pytok_port.kernels.layouts import p_RunView
from cython.cimports.pytok_port.kernels.native import (
    bytes_of,
    char_before,
    code_at,
    isize,
    p_u8,
    to_bytes,
    width_of,
)

from pytok_port.kernels.base.aligned import CharSet
from pytok_port.kernels.engine.runs import view_run


def trim(
    data: bytes, text: bytes, spares_prefix: cython.bint, leading: isize, spaces: CharSet
) -> bytes:
    copied = to_bytes(bytes_of(data), len(data))
    run = view_run(bytes_of(copied))
    trim_in_place(cython.address(run), bytes_of(text), spares_prefix, leading, spaces)
    return copied


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def trim_in_place(
    run: p_RunView, original: p_u8, spares_prefix: cython.bint, leading: isize, spaces: CharSet
) -> cython.void:
    """Trim the offsets of a run of the text `original`.

    With `spares_prefix`, a token keeps a lone space at its start if it is among the first
    `leading` tokens, or starts the text.
    """
    ends, tokens = run[0].ends, run[0].texts
    for index in range(run[0].count):
        first: isize = ends[index - 1] if index else 0
        before: isize = 0
        position = first
        while position < ends[index] and spaces.has(code_at(tokens + position)):
            position, before = position + width_of(tokens[position]), before + 1
        after: isize = 0
        position = ends[index]
        while position > first and spaces.has(code_at(tokens + char_before(tokens, position))):
            position, after = char_before(tokens, position), after + 1

        span = run[0].offsets + index
        start: isize = span[0].start
        stop: isize = span[0].stop
        if spares_prefix and before == 1 and (index < leading or start == 0):
            before = 0
        for _ in range(before):
            start = min(start + width_of(original[start]), stop) if start < stop else stop
        while after and stop:
            stop, after = char_before(original, stop), after - 1
        span[0].start = start
        if not after:
            span[0].stop = max(start, stop)
