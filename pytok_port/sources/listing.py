"""The Hub's description of a revision. Elixir downloads it, and has a worker read it."""

import json
from contextlib import suppress

from pytok_port.sources.names import is_commit


def read_listing(answer: bytes) -> tuple[str | None, list[str] | None]:
    """The commit and the paths of its files, if the answer is a listing."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        listing = json.loads(answer)
        if is_commit(listing["sha"]):
            return listing["sha"], [str(file["rfilename"]) for file in listing["siblings"]]
    return None, None
