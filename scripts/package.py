"""Build the sdist, the wheel and the Mix package. `make package` runs this, and publishes nothing.

The Mix package is a folder from which `mix hex.publish` would run. Its Python side is in
`python`, as Mix would link to a `priv`, and the bundle would then land among the sources.
"""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

from installer import project

ROOT = project.ROOT
PYTHON_SOURCES = ("pytok_port", "setup.py", "pyproject.toml")
NOTICES = ("README.md", "LICENSE")


def copy(names: tuple[str, ...], source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    products = shutil.ignore_patterns(".*", "__pycache__", "*.so")
    for name in names:
        if (source / name).is_dir():
            shutil.copytree(source / name, target / name, ignore=products)
        else:
            shutil.copyfile(source / name, target / name)


def build_mix_package(dist: Path) -> None:
    package = dist / f"pytok-{project.version()}"
    shutil.rmtree(package, ignore_errors=True)
    copy(("lib", "mix.exs"), ROOT / "elixir_client", package)
    copy((*NOTICES, "docs"), ROOT, package)
    copy((*PYTHON_SOURCES, "priv"), ROOT, package / "python")
    print(f"Successfully built {package.name}")


def build_environment() -> dict[str, str]:
    """On Linux, link without Python's own flags.

    Those of pyenv and conda would make the wheel look for libraries in the builder's folders.
    """
    if sys.platform != "linux":
        return dict(os.environ)
    compiler = os.environ.get("CC") or sysconfig.get_config_var("CC")
    return {"LDSHARED": f"{compiler} -shared", **os.environ}


def has_kernels(wheel: Path) -> bool:
    with zipfile.ZipFile(wheel) as archive:
        return any(name.endswith(".so") for name in archive.namelist())


def add_portable_wheel(wheel: Path, dist: Path) -> None:
    """Tag a Linux wheel with the oldest C library that it runs on: manylinux, or musllinux."""
    # auditwheel looks for patchelf on the PATH, and pip puts that beside the interpreter.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    command = [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", str(dist), str(wheel)]
    subprocess.run(command, env=os.environ | {"PATH": path}, check=True)


def build_python_packages(dist: Path) -> None:
    """The wheel is built from the sdist, which shows that the sdist is complete."""
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(folder, "source"), Path(folder, "built")
        # From a copy, so that nothing left by an earlier build gets in.
        copy((*PYTHON_SOURCES, *NOTICES, "MANIFEST.in"), ROOT, source)
        print("Building the sdist and the wheel, which compiles the kernels", flush=True)
        command = [sys.executable, "-m", "build", "--quiet", "--no-isolation"]
        command += ["--outdir", str(built), str(source)]
        subprocess.run(command, cwd=dist, env=build_environment(), check=True)
        [sdist], [wheel] = built.glob("*.tar.gz"), built.glob("*.whl")
        shutil.copy(sdist, dist)
        # A Mac's wheel already names its oldest system, and auditwheel refuses one without C.
        if sys.platform == "linux" and has_kernels(wheel):
            add_portable_wheel(wheel, dist)
        else:
            shutil.copy(wheel, dist)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dist", type=Path)
    parser.add_argument("--mix-only", action="store_true", help="leave out the sdist and the wheel")
    options = parser.parse_args()
    dist = options.dist.absolute()
    build_mix_package(dist)
    if not options.mix_only:
        build_python_packages(dist)


if __name__ == "__main__":
    main()
