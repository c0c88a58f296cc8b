"""Install pytok_port and the launcher into a Mix app's priv folder, unless that is up to date.

`mix compile` runs this, with a Python that it has checked is new enough.
"""

import argparse
import fcntl
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NAME = f"python{sys.version_info.major}.{sys.version_info.minor}"
SOURCE_SUFFIXES = (".py", ".pxd", ".txt", ".typed")
# The user may have set these for installs into an interpreter. Ours is into a folder.
PIP_OVERRIDES = {"PIP_REQUIRE_VIRTUALENV": "false", "PIP_USER": "false"}


def sources() -> list[Path]:
    package = (path for path in (ROOT / "pytok_port").rglob("*") if path.suffix in SOURCE_SUFFIXES)
    return sorted(
        [*package, *(ROOT / name for name in ("pyproject.toml", "setup.py", "README.md"))]
    )


def fingerprint() -> str:
    digest = hashlib.sha256(f"{sys.executable} {sys.version} {has_headers()}".encode())
    for path in sources():
        if path.name != "README.md":
            digest.update(bytes(path.relative_to(ROOT)) + path.read_bytes())
    return digest.hexdigest()


def has_headers() -> bool:
    return Path(sysconfig.get_path("include"), "Python.h").exists()


def pip_install(target: Path, wheels: str | None) -> None:
    if importlib.util.find_spec("pip") is None:
        sys.exit(f"{sys.executable} has no pip. On Debian: apt install python3-pip python3-dev gcc")
    with tempfile.TemporaryDirectory() as folder:
        # From a copy, as pip builds in place and the checkout may be shared or read-only.
        for path in sources():
            copy = Path(folder, path.relative_to(ROOT))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        prebuilt = wheels and any(Path(wheels).glob("pytok_port-*.whl"))
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        command += ["--target", str(target), "pytok_port" if prebuilt else folder]
        command += ["--no-index", "--find-links", wheels] if wheels else []
        env = os.environ | PIP_OVERRIDES
        result = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    if result.returncode:
        sys.exit(
            f"{result.stdout}{result.stderr}\npip could not install pytok_port. Without a package "
            "index, name a folder of wheels: config :tokenizers, wheels: PATH"
        )


def remove_bundles(priv: Path) -> None:
    for bundle in priv.glob("python3.*"):
        shutil.rmtree(bundle)


def worker_finds_package() -> bool:
    """A worker runs isolated, so a package in the user's site doesn't count."""
    check = "import importlib.util as u, sys; sys.exit(not u.find_spec('pytok_port'))"
    return subprocess.run([sys.executable, "-I", "-c", check], check=False).returncode == 0


def build_bundle(priv: Path, wheels: str | None, stamp: str) -> None:
    """Build beside the bundle in use, so that a failure or an interruption leaves it whole."""
    print(f"Installing pytok_port and its dependencies for {sys.executable}", flush=True)
    staged = priv / "staged"
    shutil.rmtree(staged, ignore_errors=True)
    try:
        pip_install(staged, wheels)
        (staged / "fingerprint").write_text(stamp)
        remove_bundles(priv)
        staged.rename(priv / NAME)
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    if not any((priv / NAME).glob("pytok_port/kernels/*.so")):
        needs = "a C compiler" if has_headers() else "Python's headers (Python.h)"
        print(
            f"warning: without {needs}, tokenizing runs in plain Python and is far slower. "
            "On Debian: apt install gcc python3-dev, then mix deps.clean --build tokenizers"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("priv", type=Path)
    parser.add_argument("--wheels", help="install from this folder, not from a package index")
    parser.add_argument("--reuse", action="store_true", help="use this Python's own pytok_port")
    options = parser.parse_args()
    priv: Path = options.priv
    priv.mkdir(parents=True, exist_ok=True)
    # Builds into one folder take turns. The lock ends with this process.
    fcntl.flock(os.open(priv, os.O_RDONLY), fcntl.LOCK_EX)

    stamp, wanted = priv / NAME / "fingerprint", fingerprint()
    if options.reuse and worker_finds_package():
        remove_bundles(priv)
    elif not stamp.exists() or stamp.read_text() != wanted:
        build_bundle(priv, options.wheels, wanted)
    shutil.copyfile(ROOT / "priv" / "launch.py", priv / "launch.py")
    (priv / "interpreter").write_text(sys.executable)


if __name__ == "__main__":
    main()
