"""A repository's folder in the cache of `huggingface_hub`, which other tools share.

models--OWNER--NAME/refs/REVISION             holds a commit hash
                    snapshots/COMMIT/PATH     a link to blobs/ETAG
                    .no_exist/COMMIT/PATH     marks a file that the commit lacks
                    pytok_port/DIGEST         our records, and the starts of GGUF files
                    pytok_port/COMMIT.json    the commit's listing, which Elixir reads
"""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, try_to_load_from_cache

from pytok_port.errors import TokenizerError
from pytok_port.sources import policy
from pytok_port.sources.file import replace_file
from pytok_port.sources.names import is_commit


class Cache:
    def __init__(self, repo: str) -> None:
        self._repo = repo
        self.folder = Path(constants.HF_HUB_CACHE, "models--" + repo.replace("/", "--"))

    def commit_of(self, revision: str) -> str | None:
        with suppress(OSError, ValueError):
            revision = Path(self.folder, "refs", revision).read_text().strip()
        return revision if is_commit(revision) else None

    def find(self, commit: str | None, path: str) -> str | None:
        found = self._look_up(commit, path)
        return found if isinstance(found, str) else None

    def is_absent(self, commit: str | None, path: str) -> bool:
        return not isinstance(self._look_up(commit, path), str | None)

    def _look_up(self, commit: str | None, path: str) -> object:
        try:
            # With no commit nothing is found, but the library still checks the path.
            return try_to_load_from_cache(self._repo, path, revision=commit or "0" * 40)
        except OSError:
            return None
        except ValueError as error:
            raise TokenizerError(str(error)) from None

    def names(self, commit: str | None, subfolder: str) -> list[str]:
        inside = Path(self.folder, "snapshots", commit, subfolder).glob("*") if commit else ()
        return sorted(path.name for path in inside)

    def own_file(self, *key: str) -> Path:
        return self.folder / "pytok_port" / hashlib.sha256(repr(key).encode()).hexdigest()[:32]

    def keep(
        self, revision: str, commit: str, absent: Iterable[str], own: Mapping[Path, bytes]
    ) -> None:
        """Points the revision at the commit, once all its files have loaded.

        A cache that can't be written is no reason to fail a load.
        """
        files = {Path(self.folder, ".no_exist", commit, path): b"" for path in absent} | {**own}
        # The library's tools take a ref without a snapshot for damage.
        if revision != commit and Path(self.folder, "snapshots", commit).is_dir():
            files[Path(self.folder, "refs", revision)] = commit.encode()
        try:
            for path, data in files.items():
                if not path.is_file() or path.read_bytes() != data:
                    replace_file(path, data)
        except OSError as error:
            policy.LOG.warning("the tokenizer was not cached: %s", error)
