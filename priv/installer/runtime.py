"""A *runtime*: a copy of this Python that needs nothing of a machine but its libc.

    bin/python                      the interpreter
    lib/python3XY.zip               the standard library, where any Python looks first
    lib/python3.XY/lib-dynload/     its compiled modules
    lib/*.so*                       the shared libraries that these and the bundle link to

The client names `lib` in `LD_LIBRARY_PATH`, so no binary has to be patched.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from installer import InstallError, bundle, say, standard_library, steps

_MOST_BYTES = 20_000_000
# The files of glibc and of musl, which must match the target's loader and so stay its own.
_LIBC = re.compile(r"(ld-|ld64\.|libc\.musl|lib(c|m|dl|pthread|rt|util|resolv|mvec)(-[\d.]+)?\.so)")
# A line of `ldd` is "NAME => PATH (0x…)", "NAME => not found" or "PATH (0x…)".
_LDD_LINE = re.compile(r"^\s*(?:(\S+) => )?(/.*?|not found)(?: \(0x\w+\))?$", re.MULTILINE)
# It imports each module of the bundle that a worker can reach, and prints the code that is mapped.
_IMPORT_ALL = """
import importlib, json, pkgutil, sys
sys.path.insert(0, sys.argv[1])
import pytok_port.port.server
for found in pkgutil.walk_packages(pytok_port.__path__, "pytok_port."):
    # Kernels run only as compiled, and only Python's own API downloads.
    if not any(part in found.name for part in (".__main__", ".kernels.", ".sources.")):
        importlib.import_module(found.name)
with open("/proc/self/maps", errors="surrogateescape") as maps:
    rows = [line.rstrip("\\n").split(None, 5) for line in maps]
mapped = [row[5] for row in rows if len(row) == 6 and "x" in row[1] and row[5][0] == "/"]
print(json.dumps(mapped + sys.path))
"""


def copy(target: Path, bundle_folder: Path) -> None:
    """Make a runtime in `target` that can run this bundle."""
    extensions = standard_library.extensions()
    _copy_with(extensions, target, bundle_folder)
    # OpenSSL is a third of a runtime, and only makes the hashing of a tokenizer's load faster.
    lighter = [path for path in extensions if not path.name.startswith("_hashlib.")]
    if bundle.size(target) > _MOST_BYTES and lighter != extensions:
        say(f"Leaving out OpenSSL to stay within {_MOST_BYTES // 10**6} MB")
        _copy_with(lighter, target, bundle_folder)


def _copy_with(extensions: list[Path], target: Path, bundle_folder: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    # In a venv or behind a wrapper, `sys.executable` is not the program itself.
    interpreter = Path("/proc/self/exe").resolve()
    home = target / sys.platlibdir
    [archive] = [Path(entry).name for entry in sys.path if entry.endswith(".zip")]
    modules = home / Path(sysconfig.get_path("stdlib")).name / "lib-dynload"
    modules.mkdir(parents=True)
    standard_library.write_zip(home / archive)

    libraries = _shared_libraries([interpreter, *extensions, *sorted(bundle_folder.rglob("*.so"))])
    copies = {target / "bin" / "python": interpreter}
    copies |= {modules / path.name: path for path in extensions}
    copies |= {target / "lib" / name: path for name, path in libraries.items()}
    for place, source in copies.items():
        bundle.copy_file(source, place)
        steps.strip(place, "--strip-unneeded")
        place.chmod(0o755)
    if (notice := Path(sysconfig.get_path("stdlib"), "LICENSE.txt")).exists():
        bundle.copy_file(notice, target / notice.name)


def _shared_libraries(binaries: list[Path]) -> dict[str, Path]:
    """The files that these binaries load, by the names that they ask for, apart from libc's.

    The first binary to name a library decides its file, as it does in a running process.
    """
    if not shutil.which("ldd"):
        raise InstallError("Finding Python's libraries takes ldd. On Debian: apt install libc-bin")
    libraries: dict[str, Path] = {}
    for binary in binaries:
        # It fails for a static program, and on musl for the symbols that the interpreter supplies.
        listing = subprocess.run(["ldd", binary], capture_output=True, check=False).stdout
        for asked, path in _LDD_LINE.findall(os.fsdecode(listing)):
            name = Path(asked or path).name
            # An absent library matters only if a worker needs its module, which `verify` tells.
            if path != "not found" and not _LIBC.match(name):
                libraries.setdefault(name, Path(path))
    return libraries


def verify(target: Path, bundle_folder: Path) -> None:
    """Start the copy as the client will, and check that it uses no file outside the release.

    On this machine it could otherwise seem to work, by using the original Python's files.
    """
    python = str(target / "bin" / "python")
    command = [python, "-ISB", "-Xutf8", "-c", _IMPORT_ALL, str(bundle_folder)]
    environment = {"LD_LIBRARY_PATH": str(target / "lib")}
    result = subprocess.run(command, env=environment, capture_output=True, check=False)
    remedy = "Build with another Python, such as Debian's: config :tokenizers, python: PATH"
    if result.returncode:
        output = result.stderr.decode(errors="replace")
        raise InstallError(f"{output}\nThe copy of {sys.executable} doesn't run a worker. {remedy}")
    for path in map(Path, json.loads(result.stdout)):
        if not path.is_relative_to(target.parent) and not _LIBC.match(path.name):
            raise InstallError(
                f"The copy of {sys.executable} still uses {path}, which is outside the release. "
                f"{remedy}"
            )
