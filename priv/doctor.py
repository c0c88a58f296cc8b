"""The findings of `mix pytok.doctor` on the interpreter, the bundle and the caches.

Each line has a subject, what was found, and a remedy if that is wrong, with tabs between them.
"""

import argparse
import importlib.util
import os
import platform
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import launch
from installer import REBUILD, build, bundle, cache, project


class Finding(NamedTuple):
    subject: str
    found: str
    remedy: str = ""


def examine_bundle(folder: Path) -> Finding:
    if folder.name != bundle.NAME:
        remedy = f"Use {folder.name}, or build for this Python: {REBUILD}"
        return Finding("Bundle", f"{folder} is for another Python", remedy)
    if problem := launch.other_platform(folder):
        return Finding("Bundle", f"{folder} can't be used, as {problem}", REBUILD)
    manifest = bundle.checked(folder)
    if manifest is None:
        return Finding("Bundle", f"{folder} has files that are missing or changed", REBUILD)
    if manifest.sources != project.digest():
        return Finding("Bundle", f"{folder} was built from other sources", REBUILD)
    return Finding("Bundle", f"{folder} ({megabytes(folder)})")


def examine_installed_package() -> Finding:
    spec = importlib.util.find_spec("pytok_port")
    if spec is None or spec.origin is None:
        return Finding("Bundle", "none, and this Python has no pytok_port", REBUILD)
    folder = Path(spec.origin).parent
    found = f"none, as this Python has {folder}"
    stated = folder / "_version.py"
    if stated.exists() and runpy.run_path(str(stated))["__version__"] == project.version():
        return Finding("Bundle", found)
    remedy = f"It is not version {project.version()}. Upgrade it, or uninstall it and: {REBUILD}"
    return Finding("Bundle", found, remedy)


def examine_cache(subject: str, folder: Path) -> Finding:
    if reason := cache.obstacle(folder):
        remedy = "Set PYTOK_CACHE_DIR to a folder that only you can write."
        return Finding(subject, f"{folder} can't be used, as {reason}", remedy)
    return Finding(subject, f"{folder} ({megabytes(folder)})")


def megabytes(folder: Path) -> str:
    return f"{bundle.size(folder) / 1e6:.1f} MB"


def findings(priv: Path) -> Iterator[Finding]:
    yield Finding("Interpreter", f"{sys.executable} (Python {platform.python_version()})")
    bundles = bundle.found_in(priv)
    yield examine_bundle(bundles[0]) if bundles else examine_installed_package()
    # A missing compiler matters only if the kernels are missing too, which the worker tells.
    missing = build.missing_for_kernels()
    yield Finding("Compiler", f"kernels can't be built without {missing}" if missing else "works")
    yield examine_cache("Build cache", cache.root() / "builds")
    yield examine_cache("Table cache", cache.root() / "tables")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("priv", type=Path)
    parser.add_argument(launch.ANY_PYTHON, action="store_true", help="as for the launcher")
    options = parser.parse_args()
    python = launch.fitting_python(options.priv) if options.any_python else sys.executable
    if python != sys.executable:
        os.execv(python, [python, "-E", "-s", "-B", __file__, options.priv])  # noqa: S606
    for finding in findings(options.priv):
        print(*finding, sep="\t")


if __name__ == "__main__":
    main()
