"""The files of a model that a client has sent so far. Reading another raises `NeedsError`."""

from collections.abc import Sequence
from typing import Any

from pytok_port.formats.folder.tokenizer_config import GENERATION_CONFIG
from pytok_port.limits import Limits
from pytok_port.sources.file import Source
from pytok_port.sources.folder import LazyFolder

# Each file's bytes and its whole size, or None if it isn't there.
Files = dict[str, list[Any] | None]
# Each subfolder's names, or None if they can't be known.
Lists = dict[str, list[str] | None]
# A client of version 0.2 has no use for these files. One that doesn't send them loads without them.
_OPTIONAL_FILES = (GENERATION_CONFIG,)


class NeedsError(Exception):
    def __init__(
        self,
        files: Sequence[tuple[str, int]] = (),
        lists: Sequence[str] = (),
        optional: Sequence[str] = (),
    ) -> None:
        self.needs = {
            "files": [file for file in files if file[0] not in optional],
            "optional": [file for file in files if file[0] in optional],
            "lists": lists,
        }


class SentFolder(LazyFolder):
    def __init__(self, name: str, files: Files, lists: Lists, limits: Limits) -> None:
        super().__init__(name, limits)
        self._lists = lists
        for path, file in files.items():
            self.files[path] = None if file is None else self._source(path, *file)

    def _source(self, path: str, data: bytes, size: int) -> Source:
        source = Source.of(data, f"{self.name}/{path}" if path else self.name, self.limits)
        return Source(data, source.name, size) if size > len(data) else source

    def read(self, names: Sequence[str]) -> dict[str, Source]:
        return self.read_with_optional(names, ())

    def read_with_optional(
        self, names: Sequence[str], optional: Sequence[str]
    ) -> dict[str, Source]:
        wanted, optional = [*names, *optional], [*optional, *_OPTIONAL_FILES]
        lacking = [(name, self.start_size) for name in wanted if self.lacks(name)]
        if any(name not in optional for name, _ in lacking):
            raise NeedsError(files=lacking, optional=optional)
        return super().read(wanted)

    def fetch(self, name: str) -> Source | None:
        return self.files.get(name)

    def list(self, subfolder: str = "") -> Sequence[str] | None:
        if subfolder not in self._lists:
            raise NeedsError(lists=[subfolder])
        return self._lists[subfolder]
