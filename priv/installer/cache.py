"""The user's cache of bundles. Any part of it may be deleted at any time.

    builds/KEY/          a bundle, which appears by a rename and never changes
    builds/.work/        builds under way, and what interrupted ones left
    builds/.building     locked for a whole build, so that the same one doesn't run twice
    builds/.entries      locked briefly, to copy, add or evict a bundle

With two locks, a set-up from the cache doesn't wait for someone else's build.
"""

import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from installer import bundle, say

MOST_BUNDLES = 8


def root() -> Path:
    if named := os.environ.get("PYTOK_CACHE_DIR"):
        return Path(named).absolute()
    # Unlike Path.expanduser, this doesn't raise for a user who has no home.
    home_cache = os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(os.environ.get("XDG_CACHE_HOME") or home_cache, "pytok")


def obstacle(folder: Path) -> str | None:
    """Why a cache can't be kept in `folder`, which need not exist yet."""
    if not folder.is_absolute():
        return "it is not an absolute path"
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        return f"{nearest} is not a folder that you can write"
    # Workers run the code that is kept here, so nobody else may write it.
    status = nearest.stat()
    shared = status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if nearest == folder and shared:
        return "another user can write it"
    return None


class Cache:
    """Unless it is `shared`, only this process knows the folder, so it takes no locks."""

    def __init__(self, folder: Path, *, shared: bool = True) -> None:
        self._folder = folder
        self._shared = shared

    def copy_out(self, key: str, priv: Path) -> bool:
        """Put the bundle of this key into `priv`, if it is here and whole."""
        entry = self._folder / key
        with self._locked(".entries"):
            if not bundle.matches(entry, key):
                return False
            # Eviction goes by this time.
            os.utime(entry)
            bundle.place(entry, priv)
        say(f"Set up pytok_port from {entry}")
        return True

    def provide(self, key: str, priv: Path, build: Callable[[Path], Path]) -> None:
        """As `copy_out`, but build what is missing. `build` makes a bundle in an empty folder."""
        if self.copy_out(key, priv):
            return
        with self._locked(".building", waiting="Waiting for another build of pytok_port"):
            if self.copy_out(key, priv):
                return
            with self._workplace() as work:
                built = build(work)
                with self._locked(".entries"):
                    shutil.rmtree(self._folder / key, ignore_errors=True)
                    self._make_room()
                    bundle.place(built.rename(self._folder / key), priv)

    @contextmanager
    def _workplace(self) -> Iterator[Path]:
        parent = self._folder / ".work"
        shutil.rmtree(parent, ignore_errors=True)
        parent.mkdir(exist_ok=True)
        # The name is new each time, as the compiler of a killed build may still be writing.
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as work:
            yield Path(work)

    def _make_room(self) -> None:
        newest_first = sorted(entries(self._folder), key=os.path.getmtime, reverse=True)
        for entry in newest_first[MOST_BUNDLES - 1 :]:
            shutil.rmtree(entry, ignore_errors=True)

    @contextmanager
    def _locked(self, name: str, waiting: str | None = None) -> Iterator[None]:
        """The lock ends with this process, however that ends."""
        if not self._shared:
            yield
            return
        with (self._folder / name).open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if waiting:
                    say(waiting)
                fcntl.flock(file, fcntl.LOCK_EX)
            yield


def entries(folder: Path) -> list[Path]:
    return list(folder.glob("[0-9a-f]" * 32))


@contextmanager
def opened() -> Iterator[Cache]:
    """The user's cache, or a temporary one if that can't be used."""
    folder = root() / "builds"
    if reason := obstacle(folder) or _prepare(folder):
        say(f"Not using the cache {folder}, as {reason}. PYTOK_CACHE_DIR names another.")
        with tempfile.TemporaryDirectory() as temporary:
            yield Cache(Path(temporary), shared=False)
        return
    yield Cache(folder)


def _prepare(folder: Path) -> str | None:
    """Make the folder and try a lock in it. Gives the reason if the system refuses either."""
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        with (folder / ".entries").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
    except OSError as error:
        return f"the system refuses it ({error.strerror})"
    return None
