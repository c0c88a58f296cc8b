"""Holds `huggingface_hub` to a deadline and a size, and turns its errors into ours."""

import inspect
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import huggingface_hub
from huggingface_hub import constants

# Only `utils` has these in every version that we support.
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    EntryNotFoundError,
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)
from huggingface_hub.utils.tqdm import tqdm

from pytok_port.errors import (
    DownloadTimeoutError,
    NetworkError,
    NotFoundError,
    TokenizerError,
    UnavailableError,
)
from pytok_port.limits import Limits, check_limit
from pytok_port.sources import web

_Result = TypeVar("_Result")

BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
# A progress bar is the library's only hook into a download, and its older versions take none.
_TAKES_PROGRESS_BAR = "tqdm_class" in inspect.signature(huggingface_hub.hf_hub_download).parameters


class MissingError(NotFoundError):
    """The Hub itself says that the revision or the file doesn't exist."""


def is_offline() -> bool:
    return constants.HF_HUB_OFFLINE


@dataclass
class Download:
    """The first of some files that a repository has. `force` replaces its cached copy."""

    name: str
    revision: str
    files: list[str]
    limits: Limits
    force: bool = False

    def cached_path(self) -> str | None:
        for file in self.files:
            try:
                path = huggingface_hub.try_to_load_from_cache(
                    self.name, file, revision=self.revision
                )
            except (OSError, ValueError) as error:
                raise self._explain(error) from error
            if isinstance(path, str):
                return path
        return None

    def fetch(self, started: float, timeout: float, *, by_commit: bool) -> str:
        """The file's path, within `timeout` seconds of the monotonic time `started`.

        With `by_commit` the cache keeps its record of the revision, and a busy Hub is not retried.
        """
        deadline = started + timeout
        return self.within(
            lambda: self._fetch_first(deadline, by_commit=by_commit), started, timeout
        )

    def within(self, work: Callable[[], _Result], started: float, timeout: float) -> _Result:
        """Run requests until `timeout` seconds after `started`, and explain their failure."""
        outcome = web.start(work, started + timeout)
        if not outcome.done():
            raise self.error(f"the download took longer than {timeout} s", DownloadTimeoutError)
        try:
            return outcome.result()
        except TokenizerError:
            raise
        except Exception as error:  # noqa: BLE001 - each HTTP library has errors of its own
            raise self._explain(error) from None

    def error(
        self, cause: str, kind: type[TokenizerError] = NetworkError, **details: Any
    ) -> TokenizerError:
        message = f"the Hub gave no {' or '.join(self.files)} for {self.name}: {cause}"
        return kind(message, repo=self.name, **details)

    def not_cached(self) -> TokenizerError:
        return self.error("it is not in the cache, and HF_HUB_OFFLINE is set", NotFoundError)

    def _fetch_first(self, deadline: float, *, by_commit: bool) -> str:
        for file in self.files[:-1]:
            try:
                return self._fetch(file, deadline, by_commit=by_commit)
            except (EntryNotFoundError, HfHubHTTPError) as error:
                if status_of(error) not in (403, 404):
                    raise
        return self._fetch(self.files[-1], deadline, by_commit=by_commit)

    def _fetch(self, file: str, deadline: float, *, by_commit: bool) -> str:
        revision, size = self.revision, None
        url = huggingface_hub.hf_hub_url(self.name, file, revision=revision)
        try:
            metadata = huggingface_hub.get_hf_file_metadata(url)
        except HfHubHTTPError as error:
            # The download below waits for a busy Hub, which is worth it only with nothing cached.
            if by_commit or status_of(error) not in BUSY_STATUSES:
                raise
        else:
            if not metadata.commit_hash:
                raise self.error("the answer names no commit, so it may be a captive portal's")
            size = metadata.size
            if by_commit:
                revision = metadata.commit_hash
        return self.save(file, revision, size, deadline)

    def save(self, file: str, revision: str, stated_size: int | None, deadline: float) -> str:
        """Download a file to the library's cache, and give its path."""
        check_limit(self.limits, "max_file_bytes", stated_size or 0, f"the size of {file}")
        hook: dict[str, Any] = {}
        if _TAKES_PROGRESS_BAR:
            hook["tqdm_class"] = _guarding_bar(file, self.limits, deadline)
        return str(
            huggingface_hub.hf_hub_download(
                self.name, file, revision=revision, force_download=self.force, **hook
            )
        )

    def _explain(self, error: BaseException) -> TokenizerError:
        match error:
            case LocalEntryNotFoundError() if error.__cause__:
                return self._explain(error.__cause__)
            case GatedRepoError():
                return self.error(
                    "the repository is gated; accept its terms and set HF_TOKEN",
                    NotFoundError,
                    status=status_of(error),
                )
            case RepositoryNotFoundError():
                return self.error(
                    "the repository was not found or requires authentication; "
                    "check its spelling, or set HF_TOKEN to a token that can read it",
                    NotFoundError,
                )
            case RevisionNotFoundError():
                return self.error(
                    f"it has no revision {self.revision!r}", MissingError, revision=self.revision
                )
            case EntryNotFoundError() if status_of(error):
                return self.error(
                    f"it has no such file at {self.revision!r}",
                    MissingError,
                    revision=self.revision,
                )
            case OSError(filename=str(path)):
                return self.error(
                    f"its cache can't be used ({path}: {error.strerror}); "
                    "set HF_HOME to a folder that you can write",
                    UnavailableError,
                    path=path,
                )
            case HFValidationError():
                return self.error(_summary(error), TokenizerError)
        kind, details = web.classify(error, status_of(error))
        return self.error(_summary(error), kind, **details)


def _summary(error: BaseException) -> str:
    return " ".join(str(error).split())[:300] or type(error).__name__


def status_of(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _guarding_bar(file: str, limits: Limits, deadline: float) -> type[tqdm]:
    """A progress bar that ends its download when that is too large, or nobody waits for it."""

    class GuardingBar(tqdm):
        received = 0

        def update(self, n: float | None = 1) -> Any:
            self.received += int(n or 0)
            check_limit(limits, "max_file_bytes", self.received, f"the size so far of {file}")
            if time.monotonic() > deadline:
                raise DownloadTimeoutError(f"the download of {file} was abandoned")
            return super().update(n)

    return GuardingBar
