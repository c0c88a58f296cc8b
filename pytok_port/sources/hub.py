"""Loading from the Hugging Face Hub, for Python callers. The Elixir client has its own.

This module chooses between the cached copy and a download, by the rules in docs/hub.md.
"""

import logging
import re
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from pytok_port.errors import LimitError, TokenizerError, UnavailableError
from pytok_port.limits import Limits
from pytok_port.sources import web

_Loaded = TypeVar("_Loaded")


def require_library() -> None:
    if not find_spec("huggingface_hub"):
        raise UnavailableError("loading from the Hub needs: pip install huggingface_hub")


def usual_files(form: str | None, tiktoken_encoding: str | None) -> list[str]:
    if form == "sentencepiece_model":
        return ["tokenizer.model", "spiece.model", "sentencepiece.bpe.model"]
    if form == "tiktoken" and not tiktoken_encoding:
        raise TokenizerError("a tiktoken file on the Hub needs a filename or a tiktoken_encoding")
    return [f"{tiktoken_encoding}.tiktoken" if form == "tiktoken" else "tokenizer.json"]


def load_first(
    name: str,
    revision: str,
    files: list[str],
    load: Callable[[str], _Loaded],
    *,
    limits: Limits,
    timeout: float | None,
) -> _Loaded:
    """Call `load` with the path of the first of the files that the repository has."""
    require_library()
    from pytok_port.sources import hub_download  # noqa: PLC0415 - it needs the extra

    download = hub_download.Download(name, revision, files, limits)
    cached = download.cached_path()
    if hub_download.is_offline():
        if cached is None:
            raise download.not_cached()
        return load(cached)

    started = time.monotonic()
    try:
        kept = load(cached) if cached else None
    except TokenizerError as error:
        kept = None
        # A copy that is within the limits and doesn't load may be damaged.
        download.force = not isinstance(error, LimitError)
    if timeout is None:
        timeout = web.DOWNLOAD_SECONDS if kept is None else web.REFRESH_SECONDS
    if kept is None:
        return load(download.fetch(started, timeout, by_commit=False))
    if re.fullmatch(r"[0-9a-f]{40}", revision):
        return kept

    try:
        # Asked for a branch, the library points it at the new commit before it has the file, and a
        # failed download would lose the cached copy. So the branch moves once the new file loads.
        path = download.fetch(started, timeout, by_commit=True)
        if Path(path).resolve() == Path(cached or "").resolve():
            return kept
        loaded = load(path)
    except (LimitError, hub_download.MissingError):
        raise
    except TokenizerError as error:
        logging.getLogger("pytok_port").warning("using the cached %s, as %s", cached, error)
        return kept
    with suppress(TokenizerError):
        download.fetch(started, timeout, by_commit=False)
    return loaded
