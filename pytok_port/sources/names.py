"""Telling what a source's name is. Elixir has the same rules, held by tests/both_sides.json."""

import re
from pathlib import PurePath

_EXTENSIONS = (".json", ".model", ".tiktoken", ".gguf", ".txt")
_REPOSITORY = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def has_file_extension(name: str) -> bool:
    return PurePath(name).suffix in _EXTENSIONS


def may_be_repository(name: str) -> bool:
    return bool(_REPOSITORY.fullmatch(name))


def is_commit(revision: str | None) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40}", revision or ""))
