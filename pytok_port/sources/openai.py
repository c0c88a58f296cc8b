"""The files of OpenAI's encodings. They never change, so a cached one costs no request."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import TypeVar
from urllib.error import HTTPError

from pytok_port.errors import DownloadTimeoutError, LimitError, NotFoundError, TokenizerError
from pytok_port.limits import Limits
from pytok_port.sources import web
from pytok_port.sources.file import Source, replace_file

_Loaded = TypeVar("_Loaded")

_URL = "https://openaipublic.blob.core.windows.net/encodings"
_SHARED_FILES = {"o200k_harmony": "o200k_base", "gpt2": "r50k_base", "p50k_edit": "p50k_base"}


def load(
    encoding: str, read: Callable[[Source], _Loaded], limits: Limits, timeout: float | None
) -> _Loaded:
    """`read` checks the file's hash. Only what it accepts is cached."""
    name = f"{_SHARED_FILES.get(encoding, encoding)}.tiktoken"
    # For a user with no home folder this stays relative, where `Path.expanduser` would raise.
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    path = Path(cache, "pytok_port", name)
    is_offline = os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on")
    with suppress(OSError):
        try:
            return read(Source.read(path, limits))
        except TokenizerError as error:
            # A copy that is within the limits and doesn't load may be damaged.
            if is_offline or isinstance(error, LimitError):
                raise
    if is_offline:
        raise NotFoundError(f"{name} is not in the cache, and HF_HUB_OFFLINE is set")
    source = _download(
        f"{_URL}/{name}", limits, web.DOWNLOAD_SECONDS if timeout is None else timeout
    )
    loaded = read(source)
    try:
        if not cache.startswith("~"):
            replace_file(path, source.data)
    except OSError as error:
        logging.getLogger("pytok_port").warning("the tokenizer was not cached: %s", error)
    return loaded


def _download(url: str, limits: Limits, timeout: float) -> Source:
    deadline = time.monotonic() + timeout
    outcome = web.start(lambda: web.get(url, limits.max_file_bytes + 1, deadline, {}), deadline)
    if not outcome.done():
        raise DownloadTimeoutError(f"the download of {url} took longer than {timeout} s")
    try:
        return Source.of(outcome.result().body, url, limits)
    except (OSError, HTTPException) as error:
        kind, details = web.classify(error, error.code if isinstance(error, HTTPError) else None)
        raise kind(f"could not download {url}: {error}", **details) from None
