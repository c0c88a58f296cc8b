"""The files of OpenAI's encodings. They never change, so a cached one costs no request."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pytok_port.errors import LimitError, NetworkError, TokenizerError
from pytok_port.limits import Limits
from pytok_port.sources import policy, web
from pytok_port.sources.file import Source, replace_file

_Loaded = TypeVar("_Loaded")

_URL = "https://openaipublic.blob.core.windows.net/encodings"
_SHARED_FILES = {"o200k_harmony": "o200k_base", "gpt2": "r50k_base", "p50k_edit": "p50k_base"}


def load(
    encoding: str, read: Callable[[Source], _Loaded], limits: Limits, timeout: float | None
) -> _Loaded:
    """`read` checks the file's hash. Only what it accepts is cached."""
    name = f"{_SHARED_FILES.get(encoding, encoding)}.tiktoken"
    mirror = os.environ.get("PYTOK_OPENAI_ENDPOINT", "").strip().rstrip("/")
    url = f"{mirror}/encodings/{name}" if mirror else f"{_URL}/{name}"
    # For a user with no home folder this stays relative, where `Path.expanduser` would raise.
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    path = Path(cache, "pytok_port", name)

    def cached() -> policy.Copy[_Loaded] | None:
        with suppress(OSError):
            return policy.Copy(read(Source.read(path, limits)))
        return None

    def download(_copy: object, seconds: float) -> policy.Copy[_Loaded]:
        requests = web.Requests(seconds, web.RequestError.explain)
        source = requests.run(url, lambda: _get(requests, url, limits))
        try:
            loaded = read(source)
        except LimitError:
            raise
        except TokenizerError as error:
            raise NetworkError(str(error)) from None
        try:
            if not cache.startswith("~"):
                replace_file(path, source.data)
        except OSError as error:
            policy.LOG.warning("the tokenizer was not cached: %s", error)
        return policy.Copy(loaded)

    offline = os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on")
    return policy.load(name, cached, download, pinned=True, offline=offline, timeout=timeout)


def _get(requests: web.Requests, url: str, limits: Limits) -> Source:
    source = Source.of(requests.get(url, {}, limits.max_file_bytes + 1)[1], url, limits)
    if not re.search(rb" \d+\r?\n\Z", source.data[-20:]):
        raise web.RequestError("damaged", "the answer is cut off, or is no file of ranks")
    return source
