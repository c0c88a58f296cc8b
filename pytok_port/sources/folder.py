"""The named files of one model, wherever they are."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from pytok_port.sources.file import Source


class Folder(ABC):
    """A folder on disk, a repository on the Hub, or the files that a client has sent."""

    # What errors call the folder.
    name: str

    @abstractmethod
    def read(self, names: Sequence[str]) -> dict[str, Source]:
        """The files that there are. Ask for many at once, as a call may be a round trip."""

    @abstractmethod
    def list(self, subfolder: str = "") -> Sequence[str] | None:
        """The names in a subfolder, without its own, or None if that can't be known."""


class MemoryFolder(Folder):
    def __init__(self, name: str, files: Mapping[str, bytes]) -> None:
        self.name = name
        self._files = files

    def read(self, names: Sequence[str]) -> dict[str, Source]:
        present = (name for name in names if name in self._files)
        return {name: Source(self._files[name], f"{self.name}/{name}") for name in present}

    def list(self, subfolder: str = "") -> Sequence[str]:
        paths = (path.rpartition("/") for path in self._files)
        return sorted(name for folder, _, name in paths if folder == subfolder)
