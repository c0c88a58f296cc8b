"""Loads the first of some files that a repository has, as `from_pretrained` does."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from huggingface_hub import constants

from pytok_port.errors import TokenizerError
from pytok_port.limits import Limits
from pytok_port.sources import policy
from pytok_port.sources.hub.cache import Cache
from pytok_port.sources.hub.remote import NoFileError, Remote, is_404, undelivered

_Loaded = TypeVar("_Loaded")


def load(
    repo: str,
    revision: str,
    files: list[str],
    read: Callable[[str], _Loaded],
    limits: Limits,
    timeout: float | None,
) -> _Loaded:
    cache = Cache(repo)
    commit = cache.commit_of(revision)
    paths = [cache.find(commit, file) for file in files if not cache.is_absent(commit, file)]
    cached = next(filter(None, paths), None)

    def download(copy: policy.Copy[_Loaded] | None, seconds: float) -> policy.Copy[_Loaded]:
        remote, absent = Remote(repo, revision, limits, seconds), []
        for file in files:
            try:
                metadata = remote.describe(file, has_copy=copy is not None)
                break
            except TokenizerError as error:
                if file == files[-1] or not (is_404(error) or error.details.get("status") == 403):
                    raise
                absent += [file] if isinstance(error, NoFileError) else []
        if not (copy and cache.find(remote.commit, file) == cached):
            try:
                path = remote.download(file, metadata)
            except TokenizerError as error:
                raise undelivered(error) from None
            if not (copy and Path(path).resolve() == Path(cached or "").resolve()):
                copy = policy.Copy(read(path))
        cache.keep(revision, str(remote.commit), absent, {})
        return copy

    return policy.load(
        f"{' or '.join(files)} of {repo}",
        lambda: policy.Copy(read(cached)) if cached else None,
        download,
        # An earlier file that is not known to be absent would come before the cached one.
        pinned=commit == revision and paths[:1] == [cached],
        offline=constants.HF_HUB_OFFLINE,
        timeout=timeout,
    )
