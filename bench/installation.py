"""Times setting up the Python side, at an older commit and in this checkout, in one run.

    python bench/installation.py

It runs the installer as `mix compile` does, without compiling the Elixir code. Each build starts
with an empty cache of bundles. pip's own cache of downloads is warmed first, for both sides alike.
"""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NO_COMPILER = {"CC": "false"}


def set_up(checkout: Path, priv: Path, cache: Path, settings: dict[str, str]) -> float:
    command: list[str | Path] = [sys.executable, "-E", "-B", checkout / "priv/install.py", priv]
    env = os.environ | {"PYTOK_CACHE_DIR": str(cache)} | settings
    started = time.perf_counter()
    subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def megabytes(priv: Path) -> float:
    if not any(priv.glob("python3.*/pytok_port/kernels/*.so")):
        sys.exit("A build has no kernels, so its figures would mislead. Install a C compiler.")
    return sum(path.stat().st_size for path in priv.rglob("*") if path.is_file()) / 1e6


def measure(older: Path, folder: Path) -> list[tuple[float, float]]:
    """The seconds and megabytes of the older build, this one, and a set-up from the cache."""
    offline = NO_COMPILER | {"PIP_NO_INDEX": "1"}
    results = []
    for number, (checkout, settings) in enumerate([(older, {}), (ROOT, {}), (ROOT, offline)]):
        priv = folder / f"priv{number}"
        results.append((set_up(checkout, priv, folder / "cache", settings), megabytes(priv)))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--older", default="8463538", help="a commit from before the cache")
    parser.add_argument("--rounds", type=int, default=3, help="the median of these is shown")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        older = folder / "older"
        older.mkdir()
        archive = subprocess.check_output(["git", "archive", options.older], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=older, check=True)
        for checkout in older, ROOT:
            set_up(checkout, folder / "warm-up", folder / "warm-up cache", NO_COMPILER)
        rounds = [measure(older, folder / str(number)) for number in range(options.rounds)]

    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Set-up | Seconds | Share of the row above | MB |\n|---|---|---|---|")
    titles = [f"First build at {options.older}", "First build", "From the cache"]
    above = None
    for title, results in zip(titles, zip(*rounds, strict=True), strict=True):
        seconds, size = map(statistics.median, zip(*results, strict=True))
        share = f"{seconds / above:.1%}" if above else ""
        print(f"| {title} | {seconds:.1f} | {share} | {size:.1f} |")
        above = seconds


if __name__ == "__main__":
    main()
