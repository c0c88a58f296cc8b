"""priv/install.py and priv/launch.py. A tiny wheel stands in for the slow build."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

PRIV = Path(__file__).parent.parent / "priv"
BUNDLE = f"python{sys.version_info.major}.{sys.version_info.minor}"


@pytest.fixture
def wheels(tmp_path):
    (folder := tmp_path / "wheels").mkdir()
    with zipfile.ZipFile(folder / "pytok_port-1-py3-none-any.whl", "w") as wheel:
        info = "pytok_port-1.dist-info"
        wheel.writestr("pytok_port/__init__.py", "")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: pytok_port\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return folder


def install(priv, wheels, **settings):
    command = [sys.executable, PRIV / "install.py", priv, "--wheels", wheels]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, check=False)


def test_pips_settings_for_the_users_own_installs_are_no_obstacle(tmp_path, wheels):
    result = install(tmp_path / "priv", wheels, PIP_USER="1", PIP_REQUIRE_VIRTUALENV="true")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "priv" / BUNDLE / "pytok_port" / "__init__.py").exists()


def test_a_failed_build_leaves_the_working_one(tmp_path, wheels):
    (bundle := tmp_path / "priv" / BUNDLE).mkdir(parents=True)
    (bundle / "fingerprint").write_text("of older sources")
    next(wheels.iterdir()).write_bytes(b"cut short")
    assert b"pip could not install" in install(bundle.parent, wheels).stderr
    assert list(bundle.parent.iterdir()) == [bundle]
    assert (bundle / "fingerprint").read_text() == "of older sources"


def test_a_worker_starts_without_ctypes():
    script = """
import runpy, sys
sys.modules["ctypes"] = None
from pytok_port.port import server
server.serve = lambda *arguments: 42
runpy.run_path(sys.argv[1], run_name="__main__")
"""
    command = [sys.executable, "-c", script, PRIV / "launch.py"]
    assert subprocess.run(command, check=False).returncode == 42
