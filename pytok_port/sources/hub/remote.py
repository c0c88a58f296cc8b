"""Requests for one repository, through `huggingface_hub`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from huggingface_hub import (
    HfFileMetadata,
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
)
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from huggingface_hub.utils.tqdm import tqdm

from pytok_port.errors import NetworkError, NotFoundError, TokenizerError, UnavailableError
from pytok_port.limits import Limits, check_limit
from pytok_port.sources import policy, web
from pytok_port.sources.file import Source
from pytok_port.sources.listing import read_listing
from pytok_port.sources.names import is_commit
from pytok_port.sources.web import RequestError

# A listing gets at most this, and half of the time, as files can still be asked for by name.
_LISTING_SECONDS = 20


class NoFileError(policy.GoneError):
    """The Hub's `EntryNotFound`, which unlike a plain 404 proves that a file is absent."""


class Remote:
    """The first answer fixes `commit`, and all later requests are for that."""

    def __init__(self, repo: str, revision: str, limits: Limits, timeout: float) -> None:
        self.commit = revision if is_commit(revision) else None
        self._repo, self._revision, self._limits = repo, revision, limits
        self._requests = web.Requests(timeout, self._explain)

    def listing(self) -> list[str]:
        url = f"{constants.ENDPOINT}/api/models/{self._repo}/revision/{quote(self._revision, '')}"
        requests = web.Requests(
            min(_LISTING_SECONDS, round(self._requests.seconds_left() / 2, 3)), self._explain
        )
        subject, most = f"the listing of {self._repo}", self._limits.max_file_bytes
        _, answer = requests.run(subject, lambda: requests.get(url, build_hf_headers(), most), 2)
        commit, paths = read_listing(answer)
        if paths is None:
            raise NotFoundError(f"the answer for {subject} is no listing")
        self.commit = commit
        return paths

    def describe(self, path: str, *, has_copy: bool = False) -> HfFileMetadata:
        """A file's metadata. With a cached copy to fall back on, a failure is not retried."""

        def ask() -> HfFileMetadata:
            web.watched_client()
            metadata = get_hf_file_metadata(self._url(path), timeout=constants.HF_HUB_ETAG_TIMEOUT)
            if not is_commit(metadata.commit_hash):
                raise RequestError("damaged", "the answer names no commit, so it may be a proxy's")
            return metadata

        metadata = self._requests.run(
            self._subject(path), ask, 0 if has_copy else policy.MOST_RETRIES
        )
        self.commit = self.commit or metadata.commit_hash
        return metadata

    def download(self, path: str, metadata: HfFileMetadata) -> str:
        """The described file's path in the library's cache. A damaged file is removed from it."""
        check_limit(self._limits, "max_file_bytes", metadata.size or 0, f"the size of {path}")

        def ask() -> str:
            web.watched_client()
            try:
                saved = hf_hub_download(
                    self._repo, path, revision=self.commit, tqdm_class=self._guarding_bar(path)
                )
            except TokenizerError:
                raise
            except Exception as error:  # noqa: BLE001 - each HTTP library has errors of its own
                raise _download_failure(error) from None
            if policy.is_intact(
                Source.read(saved, self._limits).data, metadata.size, metadata.etag
            ):
                return str(saved)
            for damaged in (Path(saved).resolve(), Path(saved)):
                damaged.unlink(missing_ok=True)
            raise RequestError("damaged", "it doesn't have the size or hash that the Hub states")

        return self._requests.run(self._subject(path), ask)

    def extend(self, path: str, start: bytes, count: int, size: int) -> bytes:
        """The first `count` of a file's `size` bytes. Only those after `start` are asked for."""

        def ask() -> bytes:
            headers = build_hf_headers() | {"range": f"bytes={len(start)}-{count - 1}"}
            span, body = self._requests.get(self._url(path), headers, count)
            # A server that ignores ranges sends the file from its start.
            if span is None and len(body) == count:
                return body
            last = re.fullmatch(rf"bytes {len(start)}-(\d{{1,18}})/(?:{size}|\*)", span or "")
            if last and body and len(body) == min(int(last[1]) + 1 - len(start), count):
                return (start + body)[:count]
            raise RequestError("damaged", "the answer is not the range asked for")

        while len(start) < count:
            start = self._requests.run(self._subject(path), ask)
        return start

    def _url(self, path: str) -> str:
        return hf_hub_url(self._repo, path, revision=self.commit or self._revision)

    def _subject(self, path: str) -> str:
        return f"{path} of {self._repo}"

    def _explain(self, failure: RequestError, subject: str) -> TokenizerError:
        start, revision = f"could not download {subject}:", self._revision
        match failure.cause, failure.headers.get("x-error-code"):
            case status, "GatedRepo":
                remedy = "the repository is gated; accept its terms and set HF_TOKEN"
                return NotFoundError(f"{start} {remedy}", status=status)
            case (_, "RepoNotFound") | (401, None):
                return NotFoundError(
                    f"{start} the repository was not found or requires authentication; "
                    "check its spelling, or set HF_TOKEN to a token that can read it"
                )
            case _, "RevisionNotFound":
                message = f"{self._repo} has no revision {revision!r}"
                return policy.GoneError(message, revision=revision)
            case _, "EntryNotFound":
                return NoFileError(f"{start} no such file at {revision!r}", revision=revision)
            case 429, _:
                remedy = "try again then, or set HF_TOKEN for a higher rate limit"
                failure = replace(failure, reason=f"{failure.reason}; {remedy}")
        return failure.explain(subject)

    def _guarding_bar(self, path: str) -> type[tqdm]:
        """A progress bar that ends its download when that is too large, or nobody waits for it."""
        limits, requests = self._limits, self._requests

        class GuardingBar(tqdm):
            received = 0

            def update(self, n: float | None = 1) -> Any:
                self.received += int(n or 0)
                check_limit(limits, "max_file_bytes", self.received, f"the size so far of {path}")
                requests.check_time(path)
                return super().update(n)

        return GuardingBar


def _download_failure(error: Exception) -> Exception:
    if isinstance(error, OSError) and error.filename:
        return UnavailableError(
            f"the Hub's cache can't be used ({error.filename}: {error.strerror}); "
            "set HF_HOME to a folder that you can write",
            path=str(error.filename),
        )
    failure = RequestError.of(error)
    # The library has already resumed a broken download several times. A bare OSError comes from its
    # check of the size.
    if failure.cause == "cut" or type(error) is OSError:
        return RequestError("damaged", "it doesn't have the size that the Hub states")
    return failure


def is_404(error: TokenizerError) -> bool:
    return isinstance(error, NoFileError) or error.details.get("status") == 404


def undelivered(error: TokenizerError) -> TokenizerError:
    """Turn a 404 into a `NetworkError`, for a file that is known to exist."""
    return NetworkError(str(error), status=404) if is_404(error) else error
