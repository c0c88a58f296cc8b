"""The named files of one model, wherever they are."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress

from pytok_port.errors import LimitError, NotFoundError
from pytok_port.limits import Limits
from pytok_port.sources.file import Source

# A GGUF file holds weights after its tokenizer, so it is never read whole.
GGUF_MAGIC = b"GGUF"
_FIRST_BYTES = 1024 * 1024


class Folder(ABC):
    """A folder on disk, a repository on the Hub, or the files that a client has sent."""

    # What errors call the folder.
    name: str

    @abstractmethod
    def read(self, names: Sequence[str]) -> dict[str, Source]:
        """The files that there are. Ask for many at once, as a call may be a round trip."""

    def read_with_optional(
        self, names: Sequence[str], optional: Sequence[str]
    ) -> dict[str, Source]:
        """As `read`, plus each `optional` file that can be read. A failure of one is no error."""
        files = self.read(names)
        for name in optional:
            with suppress(OSError, NotFoundError, LimitError):
                files |= self.read([name])
        return files

    @abstractmethod
    def list(self, subfolder: str = "") -> Sequence[str] | None:
        """The names in a subfolder, relative to that subfolder, or None if they can't be known."""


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


class LazyFolder(Folder):
    """Fetches each file when it is first asked for, and of a GGUF file only the start."""

    def __init__(self, name: str, limits: Limits) -> None:
        self.name = name
        self.limits = limits
        self.start_size = min(_FIRST_BYTES, limits.max_file_bytes)
        # What has been asked for so far, with None for a file that isn't there.
        self.files: dict[str, Source | None] = {}

    @abstractmethod
    def fetch(self, name: str) -> Source | None:
        """The file, of which a GGUF file needs only the first `start_size` bytes."""

    def lacks(self, name: str) -> bool:
        """Whether a file must be fetched: it has not been yet, or too little of its start has."""
        if name not in self.files:
            return True
        known = self.files[name]
        return known is not None and len(known.data) < min(self.start_size, known.whole_size or 0)

    def read(self, names: Sequence[str]) -> dict[str, Source]:
        for name in filter(self.lacks, names):
            self.files[name] = self.fetch(name)
        return {name: source for name in names if (source := self.files[name])}
