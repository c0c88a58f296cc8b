"""What a bundle is made from: this project's sources, and the packages that it names."""

import hashlib
import re
import runpy
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

ROOT = Path(__file__).resolve().parents[2]

# What a worker imports, and what compiles the kernels.
Group = Literal["worker", "build"]
GROUPS: tuple[Group, ...] = ("worker", "build")

_COMMAND_LINE_ONLY = ("rich", "typer")
_BUILD_PRODUCTS = (".so", ".pyc")


def version() -> str:
    return str(runpy.run_path(str(ROOT / "pytok_port" / "_version.py"))["__version__"])


def requirements(group: Group) -> list[str]:
    """The ranges of versions that pyproject.toml allows."""
    manifest = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    if group == "build":
        return list(manifest["build-system"]["requires"])
    return [
        requirement
        for requirement in manifest["project"]["dependencies"]
        if re.split(r"[^\w.-]", requirement)[0] not in _COMMAND_LINE_ONLY
    ]


def lock(group: Group) -> Path:
    """The file of exact versions and their hashes."""
    return ROOT / "priv" / "locks" / f"{group}.txt"


def package_files() -> list[Path]:
    """All of pytok_port, but for hidden files and what a build in the checkout left there."""
    return sorted(
        path
        for path in (ROOT / "pytok_port").rglob("[!.]*")
        if path.is_file() and path.suffix not in _BUILD_PRODUCTS
    )


def digest() -> str:
    """Changes with anything here that decides a bundle's contents, the installer included."""
    installer = sorted(Path(__file__).parent.glob("*.py"))
    return digest_of([*package_files(), ROOT / "setup.py", *map(lock, GROUPS), *installer], ROOT)


def digest_of(files: Iterable[Path], folder: Path) -> str:
    """Covers the files' contents and their places in `folder`, but not where that is."""
    result = hashlib.sha256()
    for path in files:
        result.update(bytes(path.relative_to(folder)) + b"\0")
        result.update(hashlib.sha256(path.read_bytes()).digest())
    return result.hexdigest()
