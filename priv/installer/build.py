"""Making a bundle. The kernels take longest, so all else is done while they compile."""

import compileall
import hashlib
import os
import platform
import shlex
import shutil
import sys
import sysconfig
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from py_compile import PycInvalidationMode

from installer import bundle, project, say, steps
from installer.packages import Packages

# With -I and -S the pinned tools are all that setup.py can import, as in a new venv.
_RUN_SETUP = """
import runpy, site, sys
site.addsitedir(sys.argv.pop(1))
sys.argv[0] = "setup.py"
runpy.run_path("setup.py", run_name="__main__")
"""
_IMPORT_SERVER = "import sys; sys.path.insert(0, sys.argv[1]); import pytok_port.port.server"
_COMPILER_SETTINGS = ("CFLAGS", "CPPFLAGS", "LDFLAGS")
# No worker reads these. Scripts and records would also hold the paths of this build.
_UNUSED = (
    "bin",
    ".lock",
    "pytok_port/cli",
    "regex/tests",
    "google/protobuf/compiler",
    "google/protobuf/json_format.py",
    "google/protobuf/testdata",
    "*.dist-info/RECORD",
    "**/*.pyi",
    "**/*.pxd",
    "**/*.[ch]",
)


@dataclass(frozen=True)
class Recipe:
    """How a bundle gets built, apart from the interpreter, which is this one."""

    # The digest of the project.
    sources: str
    wheels: Path | None
    # False if there is no compiler.
    compiles: bool = True

    @property
    def prebuilt(self) -> bool:
        return self.wheels is not None and any(self.wheels.glob("pytok_port-*.whl"))

    def key(self) -> str:
        """The bundle's name in the cache.

        No path is part of it, so that projects and venvs share a bundle. Nor is the compiler's
        name.
        """
        python = [sys.version, sysconfig.get_config_var("EXT_SUFFIX")]
        system = [sysconfig.get_platform(), platform.libc_ver()]
        settings = [os.environ.get(name, "") for name in _COMPILER_SETTINGS]
        wheels = self.wheels and project.digest_of(sorted(self.wheels.glob("*.whl")), self.wheels)
        facts = [self.sources, self.compiles, python, system, settings, wheels]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]

    def build(self, work: Path) -> Path:
        """Make the bundle somewhere in the empty folder `work`."""
        started = time.monotonic()
        packages = Packages(self.wheels)
        say(f"Installing pytok_port for {sys.executable}. Later set-ups reuse this build.")
        target = work / "bundle"
        needs_compiling = self.compiles and not self.prebuilt
        with _compiling_kernels(packages, work) if needs_compiling else nullcontext():
            packages.install("Fetching the dependencies", "worker", target)
            if self.prebuilt:
                packages.install_prebuilt(target)
            else:
                _copy_sources(project.package_files(), target)
            _remove_unused(target)
            _strip_debug_symbols(target)
            _byte_compile(target)
        for kernel in (work / "compiled").rglob("*.so"):
            kernel.rename(target / kernel.relative_to(work / "compiled"))
        check = [sys.executable, "-I", "-S", "-B", "-c", _IMPORT_SERVER, str(target)]
        steps.run("Checking the result", check, work, "The new build of pytok_port doesn't start.")
        bundle.seal(target, self.key(), self.sources)
        say(f"Built {bundle.size(target) / 1e6:.1f} MB in {time.monotonic() - started:.0f} s")
        return target


def missing_for_kernels() -> str | None:
    """What keeps the kernels from compiling here."""
    compiler = os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc"
    flags = f"{os.environ.get('CFLAGS', '')} {os.environ.get('CPPFLAGS', '')}"
    headers = sysconfig.get_path("include")
    command = [*shlex.split(f"{compiler} {flags}"), "-I", headers, "-fsyntax-only", "-x", "c", "-"]
    if steps.succeeds(command, "#include <Python.h>\n"):
        return None
    if Path(headers, "Python.h").exists():
        return f"a working C compiler ({compiler})"
    return "Python's headers (Python.h)"


def _compiling_kernels(packages: Packages, work: Path) -> AbstractContextManager[None]:
    tools, source = work / "tools", work / "source"
    packages.install("Fetching the build tools", "build", tools)
    # From a copy, as a build writes beside its sources, and the checkout may be read-only.
    _copy_sources([*project.package_files(), project.ROOT / "setup.py"], source)
    command = [sys.executable, "-I", "-S", "-c", _RUN_SETUP, str(tools)]
    command += ["--quiet", "build_ext", "--build-lib", str(work / "compiled")]
    failure = "The kernels didn't compile. To do without them, far more slowly, set CC=false."
    return steps.running("Compiling the kernels", command, source, failure)


def _copy_sources(files: list[Path], target: Path) -> None:
    for path in files:
        bundle.copy_file(path, target / path.relative_to(project.ROOT))


def _remove_unused(target: Path) -> None:
    for pattern in _UNUSED:
        for path in list(target.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def _strip_debug_symbols(target: Path) -> None:
    """Save 3 MB on Linux, by stripping msgpack and regex. Without `strip` nothing changes."""
    if sys.platform == "linux":
        for library in [*target.glob("msgpack/*.so"), *target.glob("regex/*.so")]:
            steps.strip(library, "--strip-debug")


def _byte_compile(target: Path) -> None:
    # By default Python compares the times of files, which a copy into a release changes. It would
    # then compile everything at each start of a read-only release.
    mode = PycInvalidationMode.UNCHECKED_HASH
    compileall.compile_dir(target, quiet=2, stripdir=str(target), invalidation_mode=mode)
