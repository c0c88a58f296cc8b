"""A worker's life: read the options, greet, and answer until the input ends."""

import argparse
import os
from contextlib import suppress
from dataclasses import fields

from pytok_port import kernels
from pytok_port.limits import DEFAULT_LIMITS, Limits
from pytok_port.port import memory
from pytok_port.port.framing import Channel, FrameError
from pytok_port.port.protocol import Session
from pytok_port.table_cache import TableFolder

if not kernels.ENABLED:
    # Plain Python can't encode without `regex`, so a broken install must fail before the hello.
    import regex  # noqa: F401

_MIB = 1024 * 1024


def serve(source: int, sink: int, arguments: list[str]) -> int:
    """Serve on two file descriptors, and return the exit status."""
    parser = argparse.ArgumentParser(
        "python -m pytok_port", description="Serve tokenizers on stdio."
    )
    parser.add_argument("--cache-bytes", type=int, default=512 * _MIB)
    parser.add_argument("--max-worker-bytes", type=int, help="fail a request that needs more")
    parser.add_argument("--table-dir", help="a folder for tables that workers share")
    for limit in fields(Limits):
        flag = "--" + limit.name.replace("_", "-")
        parser.add_argument(flag, type=int, default=getattr(DEFAULT_LIMITS, limit.name))
    options = vars(parser.parse_args(arguments))
    cache_bytes = options.pop("cache_bytes")
    max_worker_bytes = options.pop("max_worker_bytes")
    table_dir = options.pop("table_dir")
    limits = Limits(**options)

    channel = Channel(
        source, sink, 2 * max(limits.max_file_bytes, limits.max_text_bytes) + 64 * _MIB
    )
    channel.exit_with_owner()
    if max_worker_bytes is not None:
        memory.cap(max_worker_bytes)
        # Otherwise cached tokenizers could take the room that a request needs.
        cache_bytes = min(cache_bytes, max_worker_bytes // 4)
    folder = None
    if table_dir and kernels.ENABLED:
        # A table's file name has a digest of our source files, which a packager may have left out.
        with suppress(OSError):
            folder = TableFolder(table_dir)
    # This is an environment variable, as a worker of an earlier release would refuse a new flag.
    error_details = os.environ.get("PYTOK_ERROR_DETAILS") == "1"
    session = Session(channel.send, limits, cache_bytes, folder, error_details=error_details)
    try:
        session.greet()
        for frame in channel.frames(session.refuse_unread, session.responder):
            session.handle(frame)
            # Otherwise a large frame would stay in memory until the next one comes.
            del frame
    except FrameError as error:
        session.refuse(str(error))
        return 1
    except BrokenPipeError:
        pass
    return 0
