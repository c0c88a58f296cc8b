"""Runs `pytok` in a process of its own."""

import subprocess
import sys

COMMAND = [sys.executable, "-W", "ignore", "-c", "from pytok_port.cli import main; main()"]


def pytok(*arguments, stdin=b""):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, check=False
    )
