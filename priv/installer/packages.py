"""Installing other people's packages into a folder, with whichever pip or uv is at hand."""

import importlib.util
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from installer import InstallError, project, steps

_PIP_INSTALL = ["install", "--no-compile", "--no-input", "--disable-pip-version-check"]


class Packages:
    """The locked versions from a package index, or else those in a folder of wheels."""

    def __init__(self, wheels: Path | None) -> None:
        self._wheels = wheels
        self._command = _install_command()

    def install(self, title: str, group: project.Group, target: Path) -> None:
        if self._wheels:
            self._run(title, project.requirements(group), target)
        else:
            locked = ["--no-deps", "--require-hashes", "-r", str(project.lock(group))]
            self._run(title, locked, target)

    def install_prebuilt(self, target: Path) -> None:
        wanted = f"pytok_port=={project.version()}"
        self._run(f"Unpacking the wheel of {wanted}", ["--no-deps", wanted], target)

    def _run(self, title: str, arguments: list[str], target: Path) -> None:
        command = [*self._command, "--quiet", "--target", str(target), *arguments]
        if self._wheels:
            command += ["--no-index", "--find-links", str(self._wheels)]
            remedy = f"Fill {self._wheels} again, for this version of pytok_port and this Python."
        else:
            remedy = (
                "Without a package index, name a folder of wheels: config :tokenizers, wheels: PATH"
            )
        failure = f"pip could not install what pytok_port needs. {remedy}"
        steps.run(title, command, Path.cwd(), failure)


def _install_command() -> list[str]:
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-P", "-m", "pip", *_PIP_INSTALL]
    if uv := shutil.which("uv"):
        # By default uv links to the files in its cache, which other environments share.
        return [uv, "pip", "install", "--link-mode=copy", "--python", sys.executable]
    for python in _other_pythons():
        # From 22.3, a pip can install for another interpreter than its own.
        command = [str(python), "-m", "pip", "--python", sys.executable, *_PIP_INSTALL]
        if steps.succeeds([*command, "--help"]):
            return command
    raise InstallError(
        f"{sys.executable} has no pip, and there is no other pip or uv on the PATH. "
        "On Debian: apt install python3-pip python3-dev gcc"
    )


def _other_pythons() -> Iterator[Path]:
    """The one that this venv was made from comes first."""
    for folder in [Path(sys.base_prefix, "bin"), *map(Path, os.get_exec_path())]:
        for pattern in ("python3", "python3.[0-9][0-9]"):
            yield from folder.glob(pattern)
