"""The rules of every download: when a cached copy serves, what is retried, and what is damaged.

docs/hub.md states them. Elixir has the same in `Pytok.Load.Policy`, and tests/both_sides.json has
the cases of both.
"""

import hashlib
import logging
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Generic, Literal, TypeVar

from pytok_port.errors import LimitError, NotFoundError, TokenizerError

_Loaded = TypeVar("_Loaded")
# An answer's status, or what went wrong with a request that has no usable answer.
Cause = int | Literal["cut", "silent", "damaged", "failed"]

LOG = logging.getLogger("pytok_port")
# The network's time when the caller sets none, without a cached copy and with one.
_DOWNLOAD_SECONDS = 600
_REFRESH_SECONDS = 30
_BACKOFF_SECONDS = (0.1, 0.5, 1, 2)
MOST_RETRIES = len(_BACKOFF_SECONDS)
_RETRIES: dict[Cause, int] = {"silent": 1, "damaged": 2}
_RETRIES |= dict.fromkeys(("cut", 202, 408, 429, 500, 502, 503, 504), MOST_RETRIES)
# The longest `Retry-After` to wait for. A rate limit may ask for longer, as it is sure to end.
_LONGEST_BUSY_SECONDS = 30


class GoneError(NotFoundError):
    """The Hub itself says that a revision or a file doesn't exist, so no cached copy serves."""


@dataclass
class Copy(Generic[_Loaded]):
    """A loaded tokenizer. `unknown` names the files that it lacks and that the model may have."""

    value: _Loaded
    unknown: Sequence[str] = ()
    # The Hub has listed one of the unknown files, so a failed download can't fall back on this.
    is_partial: bool = False


def load(
    name: str,
    cached: Callable[[], Copy[_Loaded] | None],
    download: Callable[[Copy[_Loaded] | None, float], Copy[_Loaded]],
    *,
    pinned: bool,
    offline: bool,
    timeout: float | None,
) -> _Loaded:
    """Chooses between the cached copy and `download`, which gets that copy and its seconds."""
    try:
        copy = cached()
    except TokenizerError:
        # A copy that doesn't load may be damaged, and a download replaces it.
        if offline:
            raise
        copy = None
    if not offline and not (copy and pinned and not copy.unknown):
        default = _REFRESH_SECONDS if copy else _DOWNLOAD_SECONDS
        try:
            copy = download(copy, default if timeout is None else timeout)
        except TokenizerError as error:
            if copy is None or copy.is_partial or isinstance(error, GoneError | LimitError):
                raise
            LOG.warning("using the cached %s, as %s", name, error)
    if copy is None:
        raise NotFoundError(f"{name} is not in the cache, and HF_HUB_OFFLINE is set")
    if copy.unknown:
        LOG.warning(
            "%s may be incomplete, as it was loaded without: %s", name, ", ".join(copy.unknown)
        )
    return copy.value


def retry_wait(
    cause: Cause, headers: Mapping[str, str], earlier: Sequence[Cause], most: int = MOST_RETRIES
) -> float | None:
    """The seconds until the next try, after the `earlier` failures, or None if there is none.

    `most` lowers the number of retries, except for a rate limit that states its wait.
    """
    stated = stated_wait(headers)
    is_limited = cause == 429 and stated is not None
    if len(earlier) >= (MOST_RETRIES if is_limited else most):
        return None
    if earlier.count(cause) >= _RETRIES.get(cause, 0):
        return None
    backoff = _BACKOFF_SECONDS[len(earlier)]
    if stated is None:
        return backoff
    if is_limited:
        # The Hub rounds its wait to seconds, so the limit may outlast a wait of zero.
        return max(stated, backoff) if "ratelimit" in headers else stated
    return stated if stated <= _LONGEST_BUSY_SECONDS else None


def stated_wait(headers: Mapping[str, str]) -> int | None:
    """The seconds until every used-up rate limit ends, or else those of `Retry-After`."""
    if waits := re.findall(r"\br=0\s*;\s*t=(\d{1,9})", headers.get("ratelimit", "")):
        return max(map(int, waits))
    after = headers.get("retry-after", "")
    if re.fullmatch(r"[0-9]{1,18}", after):
        return int(after)
    with suppress(ValueError):
        return max(0, int(parsedate_to_datetime(after).timestamp()) - int(time.time()))
    return None


def is_intact(data: bytes, size: int | None, etag: str | None) -> bool:
    """Whether these are the bytes that the Hub described. An etag that is no hash proves nothing.

    The Hub's etag is a git blob id or a SHA-256. A mirror's may be a plain SHA-1, or a shortened
    SHA-256.
    """
    if size not in (None, len(data)):
        return False
    if not etag or not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", etag):
        return True
    hashes = (("sha1", b"blob %d\0" % len(data)), ("sha256", b""), ("sha1", b""))
    digests = (hashlib.new(kind, start + data, usedforsecurity=False) for kind, start in hashes)
    return any(digest.hexdigest().startswith(etag) for digest in digests)
