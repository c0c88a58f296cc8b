"""Compiled routes for the usual requests. Each gives the bytes that its operation would."""

import sys

import msgpack

from pytok_port import kernels
from pytok_port.components.offset_trimming import kernel_spaces
from pytok_port.engine import Engine
from pytok_port.engine.layout import Layout, Window
from pytok_port.errors import TokenizerError

_ON_TEXT = (b"encode", b"encode_compact", b"ids", b"count")
_STEPS = {b"decode_step": 4, b"decode_steps": 2}
# The operations that have routes, and the number of arguments that each route takes.
ARGUMENT_COUNTS = dict.fromkeys((*_ON_TEXT, b"decode"), 3) | _STEPS


def find_route(engine: Engine, operation: bytes, flag: bool) -> "kernels.Route":
    """The route for an operation, or a bare `Route`, which declines every request.

    `flag` is `add_special` for an operation on text, and `skip_special` for `decode`. Steps carry
    their own.
    """
    if operation == b"decode":
        return engine.pipeline.detokenizer.route(skip_special=flag)
    if operation in _STEPS:
        from pytok_port.engine.streaming import decode_step  # noqa: PLC0415 - for a quicker start

        return decode_step.route(engine.pipeline.detokenizer)
    layout = engine.layouts[1, flag]
    encoder = engine.pipeline.encoder
    # A pattern that backtracks can take any time, and the responder holds other replies back.
    if not isinstance(encoder, kernels.Encoder) or engine.pipeline.calls_python:
        return kernels.Route()
    if len(layout.gaps) != 1:
        return kernels.Route()
    if operation == b"count":
        return kernels.CountRoute(encoder, layout.special_count)
    room, window = _truncation(engine, layout)
    if operation == b"ids":
        before, after = layout.ids_between
        return kernels.IdsRoute(encoder, before, after, room, window and window.from_left)
    trims = layout.gaps[0].placement.trims
    before, after = _around_run(layout, None)
    return kernels.EncodeRoute(
        encoder,
        before=before,
        after=after,
        room=room,
        after_truncated=_around_run(layout, window)[1] if window and not trims else b"",
        is_compact=operation == b"encode_compact",
        trims=trims,
        spaces=kernel_spaces(),
    )


def _truncation(engine: Engine, layout: Layout) -> tuple[int, Window | None]:
    """The most tokens that a text keeps, and a longer text's window, or None to decline it."""
    truncation = engine.truncation
    if truncation is None or truncation.max_length < layout.reserved:
        return sys.maxsize, None
    room = truncation.max_length - layout.reserved
    try:
        truncation.kept([room + 1], layout.reserved)
    except TokenizerError:
        return room, None
    label = layout.gaps[0].placement.overflow_label
    return room, Window(room, truncation.stride, truncation.from_left, label, None)


def _around_run(layout: Layout, window: Window | None) -> tuple[bytes, bytes]:
    """The msgpack of an encoding before the text's run, and after it."""
    packer = msgpack.Packer()
    position, _, placement = layout.gaps[0]
    stretches = list(map(packer.pack, layout.stretches))
    opening = [packer.pack_array_header(len(stretches)), *stretches[:position]]
    closing = [packer.pack(placement.label), packer.pack(window), *stretches[position + 1 :]]
    return b"".join(opening) + packer.pack_array_header(3), b"".join(closing)
