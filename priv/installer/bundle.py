"""A finished bundle: its manifest, checking it against that, and putting it in a priv folder."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import launch

from installer import project

NAME = launch.BUNDLE
_MANIFEST = "bundle.json"


@dataclass(frozen=True)
class Manifest:
    key: str
    # The digest of the project that it was built from.
    sources: str
    # The digest of its own files.
    contents: str


def seal(folder: Path, key: str, sources: str) -> None:
    manifest = Manifest(key, sources, _contents(folder))
    (folder / _MANIFEST).write_text(json.dumps(asdict(manifest)))


def checked(folder: Path) -> Manifest | None:
    """The bundle's manifest, if all of its files are there as they were built."""
    try:
        manifest = Manifest(**json.loads((folder / _MANIFEST).read_bytes()))
        return manifest if manifest.contents == _contents(folder) else None
    except (OSError, ValueError, TypeError):
        return None


def matches(folder: Path, key: str) -> bool:
    manifest = checked(folder)
    return manifest is not None and manifest.key == key


def has_kernels(folder: Path) -> bool:
    return any(folder.glob("pytok_port/kernels/*.so"))


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in _files(folder))


def found_in(priv: Path) -> list[Path]:
    return sorted(priv.glob("python3.*"))


def place(built: Path, priv: Path) -> None:
    """Copy beside the bundle in use and then swap them, so that a failure leaves that one whole."""
    scratch = priv / "staged"
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        # File by file, as copytree would also copy permissions that suit only the cache.
        for path in _files(built):
            copy_file(path, scratch / "new" / path.relative_to(built))
        if (priv / NAME).exists():
            (priv / NAME).rename(scratch / "old")
        (scratch / "new").rename(priv / NAME)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _contents(folder: Path) -> str:
    files = (path for path in _files(folder) if path.name != _MANIFEST)
    return project.digest_of(files, folder)
