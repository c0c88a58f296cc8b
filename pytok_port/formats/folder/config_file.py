"""One of a model's small JSON files, read with errors that name the file and the field."""

from collections.abc import Callable
from typing import Any, TypeVar

from pytok_port.components.definition import Definition, checked, refuse
from pytok_port.sources.file import Source

T = TypeVar("T")


class ConfigFile:
    """A file that is absent reads as one with no fields."""

    def __init__(self, source: Source | None) -> None:
        self._source = source or Source(b"{}")
        with self._source.naming_errors():
            self.data: Definition = checked(self._source.json(), dict, "the whole file")

    def read(self, field: str, reader: Callable[[Any, str], T]) -> T | None:
        """What `reader` makes of a field's value and name, or None if it is absent or null."""
        value = self.data.get(field)
        with self._source.naming_errors():
            return None if value is None else reader(value, field)

    def get(self, field: str, kind: type[T]) -> T | None:
        return self.read(field, lambda value, path: checked(value, kind, path))

    def flag(self, field: str, *, default: bool) -> bool:
        value = self.get(field, bool)
        return default if value is None else value

    def length(self, field: str) -> int | None:
        return self.read(field, _read_length)


def _read_length(value: object, path: str) -> int | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        refuse(path, "a number", value)
    # A model with no limit has about 1e30 here, and a few have -1.
    return int(value) if 1 <= value < 2**32 else None
