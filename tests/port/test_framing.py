"""The bounds of a frame, on a channel with no worker behind it."""

import os

import pytest
from support.workers import framed

from pytok_port import kernels
from pytok_port.port.framing import Channel, FrameError


@pytest.fixture
def channel_of(tmp_path):
    """Makes a channel that reads the given bytes, and takes frames of up to 10."""
    with (tmp_path / "in").open("w+b") as source, (tmp_path / "out").open("wb") as sink:

        def channel(data):
            os.pwrite(source.fileno(), data, 0)
            # Without the kernels a channel closes its input.
            descriptor = source.fileno() if kernels.ENABLED else os.dup(source.fileno())
            return Channel(descriptor, sink.fileno(), max_frame_bytes=10)

        yield channel


def test_a_frame_of_exactly_the_limit_is_read_and_a_longer_one_is_not(channel_of):
    frames = channel_of(framed(bytes(10)) + framed(bytes(11))).frames(pytest.fail, None)
    assert next(frames) == bytes(10)
    with pytest.raises(FrameError, match="11 bytes is over the limit of 10"):
        next(frames)


@pytest.mark.parametrize("written", range(10))
def test_a_write_that_stops_anywhere_is_finished(channel_of, tmp_path, monkeypatch, written):
    monkeypatch.setattr(os, "writev", lambda sink, data: os.write(sink, b"".join(data)[:written]))
    channel_of(b"").send(b"hello")
    assert (tmp_path / "out").read_bytes() == framed(b"hello")


@pytest.mark.parametrize("length", [1, 3, 4, 6])
def test_input_that_ends_inside_a_header_or_a_frame_is_an_error(channel_of, length):
    with pytest.raises(FrameError, match="middle of a frame"):
        next(channel_of(framed(b"abc")[:length]).frames(pytest.fail, None))
