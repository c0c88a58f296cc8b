"""The real setup.py on two tiny kernels, with toolchains that lack something."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT
from support.stand_in_project import write, write_script

KERNELS = {
    "answer.py": "from pytok_port.kernels.half import half\nANSWER = 2 * half()\n",
    "half.py": "def half():\n    return 21\n",
}
COMPILER = shutil.which("cc")

pytestmark = pytest.mark.skipif(not COMPILER, reason="needs a C compiler")


def build(folder, refused):
    """Builds with no `make`, and a compiler that fails if its arguments match `refused`."""
    shutil.copy(ROOT / "setup.py", folder)
    for name, text in KERNELS.items():
        write(folder / "pytok_port/kernels" / name, text)
    compiler = folder / "compiler"
    write_script(compiler, f'case "$*" in {refused}) exit 1;; esac\nexec {COMPILER} "$@"')
    env = os.environ | {"CC": str(compiler), "MAKE": "/nonexistent"}
    command = [sys.executable, "setup.py", "-q", "build_ext", "--build-lib", "built"]
    subprocess.run(command, cwd=folder, env=env, check=True)


@pytest.mark.parametrize(
    "refused",
    ["*-flto-partition*", "*-shared*-flto*", "*-no-such-flag*"],
    ids=["not GCC", "a linker that can't optimize", "only make is missing"],
)
def test_the_kernels_build_without_parallel_compiling(tmp_path, refused):
    build(tmp_path, refused)
    check = [sys.executable, "-c", "import _compiled; print(_compiled.ANSWER)"]
    assert subprocess.check_output(check, cwd=tmp_path / "built/pytok_port/kernels") == b"42\n"


def test_a_broken_linker_fails_the_build(tmp_path):
    # A success would be cached as a compiled bundle, and outlast the linker's repair.
    with pytest.raises(subprocess.CalledProcessError):
        build(tmp_path, "*.o*.so*")
