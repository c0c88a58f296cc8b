"""A model's files on this machine."""

import os
from collections.abc import Sequence
from pathlib import Path

from pytok_port.limits import Limits
from pytok_port.sources.file import PathLike, Source
from pytok_port.sources.folder import GGUF_MAGIC, LazyFolder


class DiskFolder(LazyFolder):
    """A folder on disk. If `path` is a file, the empty name stands for that file."""

    def __init__(self, path: PathLike, limits: Limits) -> None:
        super().__init__(os.fspath(path), limits)

    def fetch(self, name: str) -> Source | None:
        path = Path(self.name, name)
        # A link that leads nowhere is an error, as the file was meant to be there.
        if name and (path.is_dir() or not os.path.lexists(path)):
            return None
        return read_start(path if name else self.name, self.start_size, self.limits)

    def list(self, subfolder: str = "") -> Sequence[str]:
        folder = Path(self.name, subfolder)
        return sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []


def read_start(path: PathLike, count: int, limits: Limits) -> Source:
    """All of a file, or if it is a GGUF file, its first `count` bytes."""
    # A pipe can be read only once, so it is read whole.
    if Path(path).is_file():
        with Path(path).open("rb") as file:
            start = file.read(count)
            if start.startswith(GGUF_MAGIC):
                return Source(start, os.fspath(path), os.fstat(file.fileno()).st_size)
    return Source.read(path, limits)
