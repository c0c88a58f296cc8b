"""The real setup.py on two tiny kernels, with toolchains that can't compile on all cores."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from stand_in_project import write

KERNELS = {
    "answer.py": "from pytok_port.kernels.half import half\nANSWER = 2 * half()\n",
    "half.py": "def half():\n    return 21\n",
}
COMPILER = shutil.which("cc")


@pytest.mark.skipif(not COMPILER, reason="needs a C compiler")
@pytest.mark.parametrize(
    "refused",
    ["*-flto-partition*", "*-shared*-flto*", "*-no-such-flag*"],
    ids=["not GCC", "a linker that can't optimize", "only make is missing"],
)
def test_the_kernels_build_without_parallel_compiling(tmp_path, refused):
    shutil.copy(Path(__file__).parent.parent / "setup.py", tmp_path)
    for name, text in KERNELS.items():
        write(tmp_path / "pytok_port/kernels" / name, text)
    compiler = tmp_path / "compiler"
    write(compiler, f'#!/bin/sh\ncase "$*" in {refused}) exit 1;; esac\nexec {COMPILER} "$@"\n')
    compiler.chmod(0o755)
    env = os.environ | {"CC": str(compiler), "MAKE": "/nonexistent"}
    build = [sys.executable, "setup.py", "-q", "build_ext", "--build-lib", "built"]
    subprocess.run(build, cwd=tmp_path, env=env, check=True)

    check = [sys.executable, "-c", "import _compiled; print(_compiled.ANSWER)"]
    assert subprocess.check_output(check, cwd=tmp_path / "built/pytok_port/kernels") == b"42\n"
