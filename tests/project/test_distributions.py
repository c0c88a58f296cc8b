"""A program outside the checkout runs from the wheel and from the sdist of `make package`."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import ROOT

from pytok_port import __version__, kernels

LETTERS = {
    "model": {"type": "WordLevel", "vocab": {"<unk>": 0, "a": 1, "b": 2}},
    "pre_tokenizer": {"type": "WhitespaceSplit"},
}
FACTS = """
import importlib.metadata, pytok_port
metadata = importlib.metadata.metadata("pytok_port")
print(metadata["Version"], metadata["License-Expression"], pytok_port.kernels.ENABLED)
"""


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    env = os.environ | {"PYTHONPATH": str(ROOT / "priv")}
    subprocess.run([sys.executable, ROOT / "scripts/package.py", folder], env=env, check=True)
    return folder


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux wheels are retagged")
@pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")
def test_the_wheel_is_for_other_linux_machines_too(dist):
    [wheel] = dist.glob("*.whl")
    assert "manylinux_" in wheel.name or "musllinux_" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        [extension] = [name for name in archive.namelist() if name.endswith(".so")]
        assert os.fsencode(Path(sys.base_prefix, "lib")) + b"\0" not in archive.read(extension)


# The wheel was compiled from the sdist, so the sdist need not be compiled a second time.
@pytest.mark.parametrize(("pattern", "compiled"), [("*.whl", kernels.ENABLED), ("*.tar.gz", False)])
def test_a_program_runs_from_the_package(dist, tmp_path, pattern, compiled):
    def run(*command, text=None):
        env = os.environ | {"CC": "false", "PYTOK_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, cwd=tmp_path, env=env, input=text, text=True)

    [package] = dist.glob(pattern)
    python, pytok = tmp_path / "venv/bin/python", tmp_path / "venv/bin/pytok"
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", package)
    (tmp_path / "tokenizer.json").write_text(json.dumps(LETTERS))
    assert run(pytok, "--version") == f"pytok {__version__}\n"
    assert run(pytok, "encode", "tokenizer.json", text="a b a").split() == ["1", "2", "1"]
    assert run(python, "-c", FACTS) == f"{__version__} Apache-2.0 {compiled}\n"
