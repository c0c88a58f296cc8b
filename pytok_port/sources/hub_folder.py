"""A model's files at one commit of a repository. It needs `huggingface_hub`.

The Hub's listing names the commit and its files, so an absent one costs no request. Some mirrors
have no listing. Then each file is tried, and the first answer's commit is kept to.
"""

import hashlib
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TypeVar
from urllib.parse import urlsplit

import huggingface_hub
from huggingface_hub import constants
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    EntryNotFoundError,
    HfHubHTTPError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
    build_hf_headers,
)

from pytok_port.errors import NotFoundError
from pytok_port.limits import Limits
from pytok_port.sources import disk, web
from pytok_port.sources.file import Source
from pytok_port.sources.folder import GGUF_MAGIC, LazyFolder
from pytok_port.sources.hub_download import BUSY_STATUSES, Download, status_of

_Result = TypeVar("_Result")

# Files with these endings are asked for whole, and others by ranges, as they may hold weights.
_SMALL = (".json", ".jinja", ".txt", ".model", ".tiktoken")
_BACKOFF_SECONDS = (0.1, 0.5, 1, 2)


def is_commit(revision: str | None) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40}", revision or ""))


@dataclass(frozen=True)
class Place:
    """Where a model is. `only` names the one file to load, if the caller chose one."""

    repo: str
    revision: str
    subfolder: str
    only: str | None

    def path(self, name: str) -> str:
        return f"{self.subfolder}/{name}".strip("/")

    def own_file(self, *key: str) -> Path:
        """Our own files sit beside the library's, so that they go when its cache is cleared."""
        digest = hashlib.sha256(repr((self.subfolder, *key)).encode()).hexdigest()[:32]
        folder = "models--" + self.repo.replace("/", "--")
        return Path(constants.HF_HUB_CACHE, folder, "pytok_port", digest)


@dataclass
class Record:
    """What one load has learned. The files themselves are cached by their commit."""

    commit: str | None = None
    # All of the commit's files, if the Hub lists them.
    paths: list[str] | None = None
    # The whole size of each file that was asked for, or None if it isn't there.
    sizes: dict[str, int | None] = field(default_factory=dict)


class CachedFolder(LazyFolder):
    """The files of a record, with no request."""

    def __init__(self, place: Place, record: Record, limits: Limits) -> None:
        super().__init__(f"{place.repo}/{place.subfolder}".rstrip("/"), limits)
        self.place = place
        self.record = record

    def list(self, subfolder: str = "") -> Sequence[str] | None:
        if self.record.paths is None:
            return None
        above = PurePosixPath(self.place.path(subfolder))
        inside = (path for path in map(PurePosixPath, self.record.paths) if above in path.parents)
        return sorted({path.relative_to(above).parts[0] for path in inside})

    def fetch(self, name: str) -> Source | None:
        if self.is_absent(name):
            return None
        if copy := self.copy(name):
            return copy
        raise NotFoundError(f"the cached copy of {self.name} lacks {name}", path=name)

    def is_absent(self, name: str) -> bool:
        if self.record.paths is not None:
            return self.place.path(name) not in self.record.paths
        return self.record.sizes.get(name, 0) is None

    def start_file(self, name: str) -> Path:
        return self.place.own_file(self.record.commit or "", name, "start")

    def copy(self, name: str) -> Source | None:
        if self.record.commit is None:
            return None
        whole = huggingface_hub.try_to_load_from_cache(
            self.place.repo, self.place.path(name), revision=self.record.commit
        )
        if isinstance(whole, str):
            source = disk.read_start(whole, self.start_size, self.limits)
            return Source(source.data, f"{self.name}/{name}", source.whole_size)
        if (size := self.record.sizes.get(name)) and self.start_file(name).is_file():
            start = Source.read(self.start_file(name), self.limits).data
            if len(start) >= min(size, self.start_size):
                return Source(start, f"{self.name}/{name}", size)
        return None


class HubFolder(CachedFolder):
    """Downloads what the cache lacks. All its requests share one deadline."""

    def __init__(self, place: Place, limits: Limits, started: float, timeout: float) -> None:
        commit = place.revision if is_commit(place.revision) else None
        super().__init__(place, Record(commit), limits)
        self.download = Download(place.repo, place.revision, [place.only or "tokenizer"], limits)
        self._started = started
        self._timeout = timeout
        # Waiting for a busy Hub is worth it only with nothing cached.
        self.is_patient = True

    def current_commit(self, name: str) -> str | None:
        """The revision's commit, or None if that has no such file."""
        metadata = self._ask(lambda: self._describe(name, optional=True))
        return metadata.commit_hash if metadata else None

    def open(self) -> None:
        """Ask for the commit and its files, which one file alone doesn't need."""
        if self.place.only is None:
            self._ask(self._read_listing)

    def fetch(self, name: str) -> Source | None:
        if self.is_absent(name):
            return None
        source = None if self.download.force else self.copy(name)
        source = source or self._ask(lambda: self._download(name))
        self.record.sizes[name] = (source.whole_size or len(source.data)) if source else None
        return source

    def _ask(self, work: Callable[[], _Result]) -> _Result:
        return self.download.within(lambda: self._retrying(work), self._started, self._timeout)

    def _retrying(self, work: Callable[[], _Result]) -> _Result:
        for seconds in _BACKOFF_SECONDS if self.is_patient else ():
            try:
                return work()
            except HfHubHTTPError as error:
                is_late = time.monotonic() + seconds > self._started + self._timeout
                if is_late or status_of(error) not in BUSY_STATUSES:
                    raise
            time.sleep(seconds)
        return work()

    def _read_listing(self) -> None:
        api = huggingface_hub.HfApi(endpoint=constants.ENDPOINT)
        try:
            info = api.model_info(self.place.repo, revision=self.place.revision)
        except HfHubHTTPError as error:
            if isinstance(error, RevisionNotFoundError) or status_of(error) not in range(400, 406):
                raise
        except (ValueError, KeyError, TypeError):
            # This is no listing, so the files have to speak for themselves.
            return
        else:
            if is_commit(info.sha) and info.siblings is not None:
                self.record = Record(info.sha, [file.rfilename for file in info.siblings])

    def _describe(self, name: str, *, optional: bool) -> huggingface_hub.HfFileMetadata | None:
        revision = self.record.commit or self.place.revision
        url = huggingface_hub.hf_hub_url(self.place.repo, self.place.path(name), revision=revision)
        try:
            metadata = huggingface_hub.get_hf_file_metadata(url)
        except (RepositoryNotFoundError, RevisionNotFoundError):
            raise
        except (EntryNotFoundError, HfHubHTTPError) as error:
            if optional and status_of(error) == 404:
                return None
            raise
        if not is_commit(metadata.commit_hash):
            raise self.download.error("the answer names no commit, so it may be a captive portal's")
        return metadata

    def _download(self, name: str) -> Source | None:
        optional = self.place.only is None and self.record.paths is None
        if not (metadata := self._describe(name, optional=optional)):
            return None
        self.record.commit = self.record.commit or metadata.commit_hash
        if not name.endswith(_SMALL) and metadata.size:
            start = self._extend(name, metadata.location, min(self.start_size, metadata.size))
            if start.startswith(GGUF_MAGIC):
                return Source(start, f"{self.name}/{name}", metadata.size)
        deadline = self._started + self._timeout
        self.download.save(self.place.path(name), str(self.record.commit), metadata.size, deadline)
        return self.copy(name)

    def _extend(self, name: str, location: str, count: int) -> bytes:
        """The file's first `count` bytes, of which only the new ones are asked for."""
        start = known.data if (known := self.files.get(name)) else b""
        login = None
        if urlsplit(location)[:2] == urlsplit(constants.ENDPOINT)[:2]:
            login = build_hf_headers().get("authorization")
            # The Hub serves this file itself, and its branch may have moved since.
            location = huggingface_hub.hf_hub_url(
                self.place.repo, self.place.path(name), revision=self.record.commit
            )
        wanted = {"Range": f"bytes={len(start)}-{count - 1}"}
        answer = web.get(location, count, self._started + self._timeout, wanted, login)
        # A server that ignores ranges sends the file from its start.
        is_range = answer.headers.get("Content-Range", "").startswith(f"bytes {len(start)}-")
        data = start + answer.body if is_range else answer.body
        if len(data) != count:
            raise self.download.error(f"the answer for {name} is not the range asked for")
        return data
