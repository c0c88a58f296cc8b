"""Tables that one worker builds and all workers map, as files in a folder.

The files are only a cache. If anything is wrong with one, or with the folder, the table is built in
memory instead. A file ends with a trailer that shows that it is the right table, and intact:

    the table │ its name, 32 bytes │ the table's checksum, 8 bytes

A name is the SHA-256 of the code that builds tables, the model's digest and the table's *job*, a
string that says which of the model's tables it is. A file appears whole or not at all, and is never
changed, so deleting one that is in use does no harm.
"""

import hashlib
import os
import re
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgpack

from pytok_port import kernels

_MOST_BYTES = 1024**3
_NAME_SIZE = 32
_TRAILER_SIZE = _NAME_SIZE + 8
_OUR_NAME = re.compile("[0-9a-f]{64}")
# Beside the kernels, the code in these folders decides what a table holds.
_DECIDING_FOLDERS = ("components/models", "patterns", "unicode")


class TableFolder:
    """Holds at most `most_bytes` of tables, and drops those that were mapped longest ago."""

    def __init__(self, path: str | os.PathLike[str], most_bytes: int = _MOST_BYTES) -> None:
        self._path = path
        self._most_bytes = most_bytes
        self._build = _identify_build()

    def name_of(self, digest: bytes, job: str) -> bytes:
        return hashlib.sha256(self._build + digest + job.encode()).digest()

    def find(self, name: bytes) -> memoryview | None:
        """The table, if a sound file has it."""
        path = os.path.join(self._path, name.hex())
        try:
            if not _is_ours(os.stat(self._path)):
                return None
            mapped = _map(path)
            table, trailer = mapped[:-_TRAILER_SIZE], mapped[-_TRAILER_SIZE:]
            if trailer != _trailer(name, table):
                os.unlink(path)
                return None
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        return table

    def keep(self, name: bytes, table: memoryview) -> memoryview:
        """The same table from its file, or `table` itself if there can be none."""
        path = os.path.join(self._path, name.hex())
        draft = f"{path}.{os.urandom(8).hex()}"
        with suppress(OSError):
            os.makedirs(self._path, 0o700, exist_ok=True)
            if _is_ours(os.stat(self._path)) and self._make_room(len(table) + _TRAILER_SIZE):
                try:
                    with open(draft, "xb", opener=_open_read_only) as file:
                        file.writelines((table, _trailer(name, table)))
                    # Unlike a rename, this keeps another worker's file, so both map the same one.
                    os.link(draft, path)
                finally:
                    os.unlink(draft)
        mapped = self.find(name)
        return table if mapped is None else mapped

    def _make_room(self, size: int) -> bool:
        """Delete the oldest files until `size` more bytes fit. False if they never could.

        The temporary files of a killed worker are deleted in the same way.
        """
        if size > self._most_bytes:
            return False
        files = []
        for name in filter(_OUR_NAME.match, os.listdir(self._path)):
            path = os.path.join(self._path, name)
            with suppress(FileNotFoundError):
                status = os.lstat(path)
                files.append((status.st_mtime, status.st_size, path))
        for _, file_size, path in sorted(files, reverse=True):
            size += file_size
            if size > self._most_bytes:
                with suppress(FileNotFoundError):
                    os.unlink(path)
        return True


@dataclass(frozen=True)
class Tables:
    """The tables of the model with this digest. Without a folder, each is built when asked for."""

    folder: TableFolder | None = None
    digest: bytes = b""

    def find(self, job: str) -> memoryview | None:
        return self.folder.find(self.folder.name_of(self.digest, job)) if self.folder else None

    def get(self, job: str, build: Callable[[], bytes | memoryview]) -> memoryview:
        table = self.find(job)
        if table is not None:
            return table
        table = memoryview(build())
        if self.folder is None:
            return table
        table = self.folder.keep(self.folder.name_of(self.digest, job), table)
        kernels.give_back_memory()
        return table

    def fact(self, job: str, work_out: Callable[[], Any]) -> Any:
        """Cache a small value that is slow to compute. It must survive msgpack unchanged."""
        if self.folder is None:
            return work_out()
        return msgpack.unpackb(self.get(job, lambda: msgpack.packb(work_out())))


UNSHARED = Tables()


def _identify_build() -> bytes:
    paths = [str(kernels.EXTENSION_PATH), __file__]
    for name in _DECIDING_FOLDERS:
        with os.scandir(os.path.join(os.path.dirname(__file__), name)) as entries:
            paths += sorted(entry.path for entry in entries if entry.is_file())
    sums = []
    for path in paths:
        with open(path, "rb") as file:
            sums.append(kernels.checksum(memoryview(file.read())))
    return hashlib.sha256(f"{sys.byteorder} {sums}".encode()).digest()


def _is_ours(status: os.stat_result) -> bool:
    """Whether only this user can write there. A checksum is no defence against anyone else."""
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _open_read_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o400)


def _trailer(name: bytes, table: memoryview) -> bytes:
    return name + kernels.checksum(table).to_bytes(8)


def _map(path: str) -> memoryview:
    """A file's bytes, or none if it is no plain file of this user's."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if _is_ours(status) and stat.S_ISREG(status.st_mode) and status.st_size:
            return kernels.MappedFile(descriptor, status.st_size).view()
        return memoryview(b"")
    finally:
        os.close(descriptor)
