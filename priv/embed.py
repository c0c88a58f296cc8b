"""Copy this Python into the priv folder of a release, beside its bundle.

`Pytok.Release.embed_python/1` runs this, with the interpreter that built the bundle.
"""

import argparse
import sys
from pathlib import Path

import install
from installer import REBUILD, InstallError, bundle, runtime, say


def embed(priv: Path, wheels: Path | None) -> None:
    if sys.platform != "linux":
        raise InstallError(
            f"Only a release for Linux can carry its Python, and this is {sys.platform}. "
            "Build the release in a Linux container, or leave the step out on this system."
        )
    if not bundle.found_in(priv):
        # The app was compiled with a Python that has pytok_port in its own site-packages.
        install.set_up_bundle(priv, wheels)
    if not bundle.checked(priv / bundle.NAME):
        raise InstallError(
            f"The app has no whole bundle for {sys.executable} ({bundle.NAME}). Run: {REBUILD}"
        )
    target = priv / "runtime"
    runtime.copy(target, priv / bundle.NAME)
    runtime.verify(target, priv / bundle.NAME)
    say(f"Embedded {sys.executable} in {bundle.size(target) / 1e6:.1f} MB")
    if not bundle.has_kernels(priv / bundle.NAME):
        say(
            "warning: the release has no compiled kernels, so it tokenizes far more slowly. "
            f"Install a C compiler and Python's headers, and run: {REBUILD}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("priv", type=Path)
    parser.add_argument("--wheels", type=Path, help="as for the installer")
    options = parser.parse_args()
    try:
        embed(options.priv.resolve(), options.wheels and options.wheels.absolute())
    except (InstallError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
