"""Set up pytok_port and the launcher in a Mix app's priv folder, unless that is up to date.

`mix compile` runs this, with a Python that it has checked is new enough.
"""

import argparse
import fcntl
import os
import shutil
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from installer import InstallError, build, bundle, cache, project, say, steps


def worker_finds_package() -> bool:
    """A worker runs isolated, so a package in the user's site doesn't count."""
    check = "import importlib.util as u, sys; sys.exit(not u.find_spec('pytok_port'))"
    return steps.succeeds([sys.executable, "-I", "-c", check])


def set_up_bundle(priv: Path, wheels: Path | None) -> None:
    recipe = build.Recipe(project.digest(), wheels)
    if bundle.matches(priv / bundle.NAME, recipe.key()):
        return
    with cache.opened() as builds:
        if builds.copy_out(recipe.key(), priv):
            return
        # A bundle without kernels has a key of its own, so it serves only until a compiler comes.
        missing = None if recipe.prebuilt else build.missing_for_kernels()
        recipe = replace(recipe, compiles=not missing)
        if bundle.matches(priv / bundle.NAME, recipe.key()):
            return
        builds.provide(recipe.key(), priv, recipe.build)
    if not bundle.has_kernels(priv / bundle.NAME):
        say(
            f"warning: without {missing or 'compiled kernels'}, tokenizing runs in plain Python "
            "and is far slower. On Debian: apt install gcc python3-dev. On macOS: xcode-select "
            "--install. Then: mix deps.compile tokenizers --force"
        )


def install(priv: Path, wheels: Path | None, *, reuse: bool) -> None:
    priv.mkdir(parents=True, exist_ok=True)
    # Set-ups of one folder take turns, unless its file system has no locks, as some network ones
    # don't. The lock ends with this process.
    with suppress(OSError):
        fcntl.flock(os.open(priv, os.O_RDONLY), fcntl.LOCK_EX)
    reusing = reuse and worker_finds_package()
    if not reusing:
        set_up_bundle(priv, wheels)
    for folder in bundle.found_in(priv):
        if reusing or folder.name != bundle.NAME:
            shutil.rmtree(folder)
    # A worker may start at any moment, and must not find half a file.
    launcher = (project.ROOT / "priv" / "launch.py").read_bytes()
    for name, content in ("launch.py", launcher), ("interpreter", os.fsencode(sys.executable)):
        (priv / "written").write_bytes(content)
        (priv / "written").replace(priv / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("priv", type=Path)
    parser.add_argument("--wheels", type=Path, help="install from this folder, not from an index")
    parser.add_argument("--reuse", action="store_true", help="use this Python's own pytok_port")
    options = parser.parse_args()
    # An exit, unlike the default action, ends the compiler and removes the unfinished build.
    for ending in signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
        signal.signal(ending, lambda *_: sys.exit("The build of pytok_port was interrupted."))
    try:
        install(options.priv, options.wheels and options.wheels.absolute(), reuse=options.reuse)
    except (InstallError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
