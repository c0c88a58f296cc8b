"""Running the programs of a build."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from installer import InstallError, say

Command = Sequence[str | Path]

_SECONDS_BETWEEN_NEWS = 10
# The user may have set these for installs into an interpreter. Ours go into a folder.
_PIP_OVERRIDES = {"PIP_REQUIRE_VIRTUALENV": "false", "PIP_USER": "false"}


def succeeds(command: Command, text: str = "") -> bool:
    try:
        result = subprocess.run(
            command, input=text.encode(), capture_output=True, env=_environment(), check=False
        )
    except OSError:
        return False
    return result.returncode == 0


def strip(binary: Path, flag: str) -> None:
    """Replace a binary with a stripped copy, if there is a `strip`.

    In place, `strip` would write through links, and crash any process that has the file loaded.
    """
    stripped = binary.with_name(binary.name + ".stripped")
    if succeeds(["strip", flag, "-o", stripped, binary]):
        stripped.replace(binary)
    stripped.unlink(missing_ok=True)


def run(title: str, command: Command, folder: Path, failure: str) -> None:
    with running(title, command, folder, failure):
        pass


@contextmanager
def running(title: str, command: Command, folder: Path, failure: str) -> Iterator[None]:
    """Run a program in `folder` while the block runs, and then wait for it.

    Its output is shown only if it fails, followed by `failure`. If the block fails or is
    interrupted, the program and its children are ended.
    """
    say(f"  {title}")
    started = time.monotonic()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=_environment(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            yield
            while process.returncode is None:
                try:
                    process.wait(_SECONDS_BETWEEN_NEWS)
                except subprocess.TimeoutExpired:
                    say(f"  {title} ({time.monotonic() - started:.0f} s so far)")
        finally:
            if process.poll() is None:
                # macOS refuses to signal a group whose processes have just ended.
                with suppress(PermissionError, ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if process.returncode:
            log.seek(0)
            raise InstallError(f"{log.read().decode(errors='replace')}\n{failure}")


def _environment() -> dict[str, str]:
    """As in a worker, the user's PYTHONPATH and PYTHONHOME have no say."""
    ignored = ("PYTHONPATH", "PYTHONHOME")
    kept = {name: value for name, value in os.environ.items() if name not in ignored}
    return kept | _PIP_OVERRIDES
