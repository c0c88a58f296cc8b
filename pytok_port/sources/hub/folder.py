"""A model's files at one commit of a repository.

The Hub's listing names the commit and its files, so an absent one costs no request. Without a
listing each file is asked for by name, and what can't be told is noted as unknown.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pytok_port.errors import TokenizerError
from pytok_port.limits import Limits
from pytok_port.sources import disk, policy
from pytok_port.sources.file import Source
from pytok_port.sources.folder import GGUF_MAGIC, LazyFolder
from pytok_port.sources.hub.cache import Cache
from pytok_port.sources.hub.remote import NoFileError, Remote, is_404, undelivered

# Files with these endings are asked for whole, and others by ranges, as they may hold weights.
_SMALL = (".json", ".jinja", ".txt", ".model", ".tiktoken")


@dataclass(frozen=True)
class Place:
    """Where a model is. `only` names the one file to load, if the caller chose one."""

    repo: str
    revision: str
    subfolder: str
    only: str | None

    @property
    def name(self) -> str:
        return f"{self.repo}/{self.subfolder}".rstrip("/")

    def path(self, name: str) -> str:
        return f"{self.subfolder}/{name}".strip("/")


@dataclass
class Record:
    """What one load has learned. The files themselves are cached by their commit."""

    commit: str | None = None
    # All of the commit's files, if the Hub lists them.
    paths: list[str] | None = None
    # The whole size of each file that was read. A record from an earlier release has None for a
    # file that gave a 404.
    sizes: dict[str, int | None] = field(default_factory=dict)


class HubFolder(LazyFolder):
    """Reads the cache, and with a `remote` downloads what the cache lacks."""

    def __init__(self, place: Place, record: Record, limits: Limits, remote: Remote | None = None):
        super().__init__(place.name, limits)
        self.place, self.record, self._remote = place, record, remote
        self.cache = Cache(place.repo)
        self.unknown: set[str] = set()

    def list(self, subfolder: str = "") -> Sequence[str] | None:
        above = PurePosixPath(self.place.path(subfolder))
        if self.record.paths is not None:
            inside = (p for p in map(PurePosixPath, self.record.paths) if above in p.parents)
            return sorted({path.relative_to(above).parts[0] for path in inside})
        self.unknown.add(f"{subfolder}/*".lstrip("/"))
        if self._remote and not subfolder:
            return None
        return self.cache.names(self.record.commit, str(above))

    def fetch(self, name: str) -> Source | None:
        if self.is_absent(name):
            return None
        # Online, a cached file is checked against the Hub, unless the record shows that it has
        # loaded before.
        source = self._copy(name) if name in self.record.sizes or not self._remote else None
        if source is None and self._remote:
            source = self._download(self._remote, name)
        elif source is None:
            self.unknown.add(name)
        if source:
            self.record.sizes[name] = source.whole_size or len(source.data)
        return source

    def is_absent(self, name: str) -> bool:
        if self.record.paths is not None:
            return self.place.path(name) not in self.record.paths
        return not self.place.only and self.cache.is_absent(
            self.record.commit, self.place.path(name)
        )

    def start_file(self, name: str) -> Path:
        return self.cache.own_file(self.place.subfolder, self.record.commit or "", name, "start")

    def _copy(self, name: str) -> Source | None:
        if whole := self.cache.find(self.record.commit, self.place.path(name)):
            source = disk.read_start(whole, self.start_size, self.limits)
            # A damaged template still parses, so check its hash, which is the name of its blob.
            is_checked = name.endswith(".jinja")
            if is_checked and not policy.is_intact(source.data, None, Path(whole).resolve().name):
                return None
            return Source(source.data, f"{self.name}/{name}", source.whole_size)
        if (size := self.record.sizes.get(name)) and self.start_file(name).is_file():
            start = Source.read(self.start_file(name), self.limits).data
            if len(start) >= min(size, self.start_size):
                return Source(start, f"{self.name}/{name}", size)
        return None

    def _download(self, remote: Remote, name: str) -> Source | None:
        path, exists = self.place.path(name), self.record.paths is not None
        try:
            metadata, exists = remote.describe(path), True
            self.record.commit = remote.commit
            is_cached = self.cache.find(remote.commit, path)
            if (size := metadata.size) and not name.endswith(_SMALL):
                copy = self._copy(name) if is_cached else None
                known = copy if copy and copy.whole_size == size else self.files.get(name)
                count = min(self.start_size, size)
                start = remote.extend(path, known.data if known else b"", count, size)
                if start.startswith(GGUF_MAGIC):
                    return Source(start, f"{self.name}/{name}", size)
            data = Source.read(remote.download(path, metadata), self.limits).data
            return Source(data, f"{self.name}/{name}")
        except TokenizerError as error:
            if exists:
                raise undelivered(error) from None
            if self.place.only or not is_404(error):
                raise
            if not isinstance(error, NoFileError):
                self.unknown.add(name)
            return None
