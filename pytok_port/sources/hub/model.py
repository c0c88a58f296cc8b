"""Loads a model's files as one copy, which is cached or downloaded.

A revision's record is written once all its files have loaded. So a failed download never leaves
files of two commits together.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Generic, TypeVar

from huggingface_hub import constants

from pytok_port.errors import NotFoundError, TokenizerError
from pytok_port.limits import Limits
from pytok_port.sources import policy
from pytok_port.sources.folder import LazyFolder
from pytok_port.sources.hub.cache import Cache
from pytok_port.sources.hub.folder import HubFolder, Place, Record
from pytok_port.sources.hub.remote import Remote, is_404, undelivered
from pytok_port.sources.names import is_commit

_Loaded = TypeVar("_Loaded")

# Version 0.2 didn't always fetch these, so a copy that it cached as complete may lack them.
_LATER_FILES = ("config.json", "generation_config.json")


@dataclass
class Model(Generic[_Loaded]):
    """Without `needs_config`, a tokenizer.json that was cached alone counts as a copy."""

    place: Place
    read: Callable[[LazyFolder], _Loaded]
    limits: Limits
    needs_config: bool

    def load(self, timeout: float | None) -> _Loaded:
        cached = HubFolder(self.place, self._known_record(), self.limits)
        return policy.load(
            self.place.name,
            lambda: self._read_cached(cached),
            lambda copy, seconds: self._download(cached, copy, seconds),
            pinned=is_commit(self.place.revision),
            offline=constants.HF_HUB_OFFLINE,
            timeout=timeout,
        )

    def _record_file(self, revision: str) -> Path:
        place = self.place
        return Cache(place.repo).own_file(place.subfolder, revision, place.only or "", "record")

    def _known_record(self) -> Record:
        """Our own record, or else one for the files that Hugging Face's tools have cached."""
        place, cache = self.place, Cache(self.place.repo)
        commit = cache.commit_of(place.revision)
        for revision in filter(None, (place.revision, commit)):
            with suppress(OSError, ValueError, TypeError):
                return Record(**json.loads(self._record_file(revision).read_bytes()))
        # Other tools may have cached only tokenizer.json, which is not the whole model. The cache
        # counts as a copy only if it shows that this other file was asked for too.
        sign = place.only or ("tokenizer_config.json" if self.needs_config else "tokenizer.json")
        was_asked = cache.find(commit, place.path(sign)) or cache.is_absent(
            commit, place.path(sign)
        )
        return Record(commit if was_asked else None)

    def _read_cached(self, folder: HubFolder) -> policy.Copy[_Loaded] | None:
        try:
            return policy.Copy(self.read(folder), sorted(folder.unknown))
        except TokenizerError:
            if folder.unknown & {"tokenizer.json", self.place.only}:
                return None
            raise

    def _download(
        self, cached: HubFolder, copy: policy.Copy[_Loaded] | None, seconds: float
    ) -> policy.Copy[_Loaded]:
        place, known = self.place, cached.record
        remote = Remote(place.repo, place.revision, self.limits, seconds)
        if copy and not copy.unknown and _current_commit(remote, cached) == known.commit:
            self._keep(cached)
            return copy

        paths, no_listing = None, None
        try:
            paths = None if place.only else remote.listing()
        except TokenizerError as error:
            # A copy that is made without a listing must not replace one that had it.
            if type(error) is policy.GoneError or (copy and known.paths is not None):
                raise undelivered(error) from None
            no_listing = error
        if copy and copy.unknown:
            remote.commit = remote.commit or _current_commit(remote, cached)
            needed = [n for n in copy.unknown if known.paths is None or n not in _LATER_FILES]
            copy.is_partial = any(
                fnmatchcase(path, place.path(name))
                for name in needed
                for path in (paths or () if name != "*" else ())
            )

        sizes = dict(known.sizes) if copy and remote.commit == known.commit else {}
        folder = HubFolder(place, Record(remote.commit, paths, sizes), self.limits, remote)
        try:
            loaded = self.read(folder)
        except NotFoundError:
            # Only the listing could have named the tokenizer, such as a GGUF file.
            if no_listing and not isinstance(no_listing, NotFoundError) and "*" in folder.unknown:
                raise no_listing from None
            raise
        self._keep(folder)
        return policy.Copy(loaded, sorted(folder.unknown))

    def _keep(self, folder: HubFolder) -> None:
        place, record, commit = self.place, folder.record, str(folder.record.commit)
        own, absent = {}, []
        for name, source in folder.files.items():
            if source and source.whole_size and not folder.cache.find(commit, place.path(name)):
                own[folder.start_file(name)] = source.data
            elif source is None and name not in folder.unknown:
                absent.append(place.path(name))
        if record.paths is not None:
            listing = {"sha": commit, "siblings": [{"rfilename": path} for path in record.paths]}
            own[folder.cache.folder / "pytok_port" / f"{commit}.json"] = json.dumps(
                listing
            ).encode()
        for revision in [place.revision] if folder.unknown else [commit, place.revision]:
            own[self._record_file(revision)] = json.dumps(asdict(record)).encode()
        folder.cache.keep(place.revision, commit, absent, own)


def _current_commit(remote: Remote, cached: HubFolder) -> str | None:
    """The revision's commit, or None if that lacks the copy's first file."""
    name = next(name for name, source in cached.files.items() if source)
    try:
        return remote.describe(cached.place.path(name), has_copy=True).commit_hash
    except TokenizerError as error:
        if is_404(error):
            return None
        raise
