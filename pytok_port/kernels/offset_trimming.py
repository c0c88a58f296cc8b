"""Taking spaces out of offsets, as `components.offset_trimming.plain_trim` defines it."""

import cython
from cython.cimports.pytok_port.kernels.aligned import CharSet
from cython.cimports.pytok_port.kernels.native import (
    bytes_of,
    char_before,
    code_at,
    isize,
    p_u8,
    p_u32,
    to_bytes,
    width_of,
)


def trim(
    data: bytes, text: bytes, spares_prefix: cython.bint, leading: isize, spaces: CharSet
) -> bytes:
    run, original = to_bytes(bytes_of(data), len(data)), bytes_of(text)
    count: isize = cython.cast(p_u32, bytes_of(run))[0]
    offsets = cython.cast(p_u32, bytes_of(run)) + 1 + count
    ends = offsets + 3 * count
    tokens = cython.cast(p_u8, ends + count)
    for index in range(count):
        first: isize = ends[index - 1] if index else 0
        before: isize = 0
        position = first
        while position < ends[index] and spaces.has(code_at(tokens + position)):
            position, before = position + width_of(tokens[position]), before + 1
        after: isize = 0
        position = ends[index]
        while position > first and spaces.has(code_at(tokens + char_before(tokens, position))):
            position, after = char_before(tokens, position), after + 1

        start: isize = offsets[2 * index]
        stop: isize = offsets[2 * index + 1]
        if spares_prefix and before == 1 and (index < leading or start == 0):
            before = 0
        for _ in range(before):
            start = min(start + width_of(original[start]), stop) if start < stop else stop
        while after and stop:
            stop, after = char_before(original, stop), after - 1
        offsets[2 * index] = start
        if not after:
            offsets[2 * index + 1] = max(start, stop)
    return run
