"""What goes into a bundle, the Pythons that can build and run one, and the doctor's findings."""

import hashlib
import os
import re
import shutil
import stat
import subprocess
import sys
import tomllib
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest
import uv
from packaging.requirements import Requirement
from support.stand_in_project import BUNDLE, PACKAGE, PRIV, Project, write, write_wheel

REBUILD = "mix deps.compile tokenizers --force"
# Hides the Python that a venv was made from, and so its pip.
NO_BASE = "import sys; sys.base_prefix = '/nonexistent'"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def site_of(python):
    [site] = python.parent.parent.glob("lib/*/site-packages")
    return site


def test_a_build_says_what_it_does_and_keeps_what_a_worker_needs(project):
    write_wheel(project.index, "dependency", {"dependency.py": "LOCKED = False"}, version=2)
    output = project.install()
    assert re.search("Installing.*build tools.*Compiling.*dependencies.*Built", output, re.DOTALL)
    assert (project.bundle / "dependency.py").read_text() == "LOCKED = True"
    for unused in "build_tool.py", "pytok_port/cli", "pytok_port/kernels/parts/native.h":
        assert not (project.bundle / unused).exists()
    assert list(project.root.rglob("__pycache__")) == []


def test_a_copy_of_the_bundle_starts_from_its_byte_code(project):
    project.install()
    for source in project.bundle.rglob("*.py"):
        source.write_text("this would not compile")
    assert project.works()


@pytest.mark.parametrize("name", ["dependency", "build_tool"])
def test_a_package_with_another_hash_is_refused(project, name):
    write_wheel(project.index, name, {f"{name}.py": "changed = True"})
    assert "do not match the hashes" in project.install(status=1).lower()
    assert not project.bundle.exists()


def test_the_locks_pin_what_the_manifest_allows():
    manifest = tomllib.loads((PRIV.parent / "pyproject.toml").read_text())
    pins = {}
    for lock in PRIV.glob("locks/*.txt"):
        for line in lock.read_text().replace("\\\n", "").splitlines()[1:]:
            pin = re.fullmatch(r"([\w-]+)==([\w.]+)( ;[^-]+)?( +--hash=sha256:\w{64})+", line)
            pins[pin[1]] = pin[2]
    assert not {"rich", "typer"} & pins.keys()
    named = manifest["project"]["dependencies"] + manifest["build-system"]["requires"]
    for requirement in map(Requirement, named):
        if requirement.name not in ("rich", "typer"):
            assert pins[requirement.name.lower()] in requirement.specifier, "run: make lock"


def test_a_folder_of_wheels_takes_the_place_of_the_index(project):
    write_wheel(project.index, "dependency", {"dependency.py": "LOCKED = False"}, version=2)
    project.install("--wheels", project.index, PIP_FIND_LINKS=None)
    assert (project.bundle / "dependency.py").read_text() == "LOCKED = False"
    assert len(project.builds()) == 1


def test_a_wheel_of_this_version_needs_no_compiler(project):
    files = PACKAGE | {"pytok_port/kernels/fake.so": "prebuilt"}
    write_wheel(project.index, "pytok_port", files, version=0)
    assert "again, for this version" in project.install("--wheels", project.index, status=1)
    write_wheel(project.index, "pytok_port", files)
    assert "warning" not in project.install("--wheels", project.index, CC="false")
    assert project.builds() == []
    assert project.works()


def test_settings_for_the_users_own_installs_are_no_obstacle(project):
    write(project.folder / "shadow/build_tool.py", "raise SystemExit('shadowed')")
    write(project.folder / "shadow/pip.py", "raise SystemExit('shadowed')")
    settings = {"PIP_USER": "1", "PIP_REQUIRE_VIRTUALENV": "true"}
    base = Path(sys.base_prefix, "bin", BUNDLE)
    path = project.commands(python3=f'exec {sys.executable} "$@"')
    project.install(python=base, PATH=path, PYTHONPATH=project.folder / "shadow", **settings)
    assert project.works()


@pytest.mark.parametrize(
    "commands",
    [{"uv": f'exec {uv.find_uv_bin()} "$@"'}, {"python3.14": f'exec {sys.executable} "$@"'}],
    ids=["uv", "another Python"],
)
def test_a_venv_without_pip_borrows_an_installer(project, commands):
    python = project.bare_venv()
    (site_of(python) / "alone.pth").write_text(NO_BASE)
    assert "apt install python3-pip" in project.install(python=python, PATH="/none", status=1)
    project.install(python=python, PATH=f"{python.parent}:{project.commands(**commands)}")
    assert "served by" in project.launch(python)


def test_a_named_python_that_has_the_package_needs_no_bundle(project):
    project.install()
    python = project.bare_venv()
    shutil.copytree(project.bundle, site_of(python), dirs_exist_ok=True)
    assert project.install("--reuse", python=python) == ""
    assert not project.bundle.exists()
    assert "served by" in project.launch(python)


def test_a_package_in_the_users_site_is_not_reused(project):
    python = project.bare_venv("--system-site-packages")
    home = {"HOME": project.folder, "PYTHONUSERBASE": None, "PYTHONNOUSERSITE": None}
    env = project.environment(**home)
    user_site = subprocess.check_output([python, "-m", "site", "--user-site"], env=env, text=True)
    write(Path(user_site.strip(), "pytok_port/__init__.py"), "")
    subprocess.run([python, "-E", "-P", "-c", "import pytok_port"], env=env, check=True)
    project.install("--reuse", python=python, **home)
    assert "served by" in project.launch(python)


@pytest.fixture
def upgraded(project):
    """After a build, gives an interpreter that says it is Python 3.99."""
    project.install()
    python = project.bare_venv()
    # Only the launcher is deceived, as the standard library needs the truth.
    lie = """
import sys
def lie(event, arguments):
    if event == "exec" and getattr(arguments[0], "co_filename", "").endswith("launch.py"):
        sys.version_info = (3, 99, 0)
sys.addaudithook(lie)
"""
    write(site_of(python) / "upgraded.py", lie)
    write(site_of(python) / "upgraded.pth", "import upgraded")
    return python


@pytest.mark.parametrize("command", [BUNDLE, "python3"])
def test_the_right_version_on_the_path_wins_over_the_recorded_python(project, upgraded, command):
    right = project.commands(**{command: f'exec {sys.executable} "$@"'})
    path = f"{upgraded.parent}:{right}"
    output = project.launch(upgraded, "--any-python", "--flag", PATH=path)
    assert output == f"served by {sys.executable} with --flag\n"
    found = findings(project, "--any-python", python=upgraded, PATH=path)
    assert found["Interpreter"][0].startswith(sys.executable)


def test_another_version_of_python_is_told_what_the_build_is_for(project, upgraded):
    problem = f"It is python3.99{sys.abiflags}, and this build is for {BUNDLE}."
    assert problem in project.launch(upgraded, "--any-python", PATH=upgraded.parent)
    # An interpreter that the user named is never swapped.
    assert problem in project.launch(upgraded, PATH=Path(sys.executable).parent)
    assert REBUILD in findings(project, python=upgraded)["Bundle"][1]


def test_building_for_another_python_replaces_the_bundle(project):
    project.install()
    project.bundle.rename(project.priv / "python3.10")
    project.install()
    assert list(project.priv.glob("python3*")) == [project.bundle]


def test_a_bundle_for_another_platform_is_named_as_that(project):
    project.install()
    write(project.bundle / f"regex/_regex{EXTENSION_SUFFIXES[0]}", "")
    assert project.works()
    write(project.bundle / "regex/_regex.cpython-311-sparc-linux-gnu.so", "")
    assert "it was built for sparc-linux-gnu, and " in project.launch(sys.executable)
    assert "sparc-linux-gnu" in findings(project)["Bundle"][0]


@pytest.mark.skipif(sys.platform != "linux", reason="only a build on Linux strips")
@pytest.mark.parametrize("mode", ["hardlink", "symlink"])
def test_a_build_changes_no_file_that_uv_shares(project, mode):
    wheel = write_wheel(project.index, "dependency", {"dependency.py": "", "regex/a.so": "whole"})
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    write(project.root / "priv/locks/worker.txt", f"dependency==1 --hash=sha256:{digest}")
    # As GNU's does, this strip writes into the file unless it is given another.
    strip = 'if [ "$2" = -o ]; then echo stripped >"$3"; else echo stripped >"$2"; fi'
    commands = project.commands(uv=f'exec {uv.find_uv_bin()} "$@"', strip=strip)
    cache = project.folder / "uv"
    settings = {"UV_NO_CACHE": None, "UV_CACHE_DIR": cache, "UV_LINK_MODE": mode}
    project.install(python=project.bare_venv(), PATH=commands, **settings)
    assert (project.bundle / "regex/a.so").read_text() == "stripped\n"
    assert {path.read_text() for path in cache.rglob("a.so")} == {"whole"}
    # Nor may the cached bundle depend on uv's files.
    kept = [path.lstat() for path in project.cached()[0].rglob("*") if not path.is_dir()]
    assert all(stat.S_ISREG(each.st_mode) and each.st_nlink == 1 for each in kept)


def test_a_build_needs_no_locks(project):
    python = project.bare_venv()
    refusal = "import fcntl\ndef flock(*_): raise OSError(37, 'No locks')\nfcntl.flock = flock"
    write(site_of(python) / "no_locks.py", refusal)
    write(site_of(python) / "no_locks.pth", "import no_locks")
    path = project.commands(python3=f'exec {sys.executable} "$@"')
    assert "refuses it (No locks)" in project.install(python=python, PATH=path)
    assert project.works()


@pytest.mark.parametrize(
    "lack",
    [
        'sys.modules["ctypes"] = None',
        "import ctypes; ctypes.CDLL = lambda name: open('/nonexistent')",
        "import os; os.devnull = '/nonexistent'",
    ],
)
def test_a_worker_starts_without_ctypes_a_loader_or_a_null_device(lack):
    script = f"""
import runpy, sys
{lack}
from pytok_port.port import server
server.serve = lambda *arguments: 42
runpy.run_path(sys.argv[1], run_name="__main__")
"""
    command = [sys.executable, "-c", script, PRIV / "launch.py"]
    assert subprocess.run(command, check=False).returncode == 42


def findings(project, *flags, **options):
    lines = project.install(*flags, script="doctor.py", **options).splitlines()
    return {subject: rest for subject, *rest in (line.split("\t") for line in lines)}


def test_the_doctor_shows_what_is_in_use(project):
    project.install()
    found = findings(project)
    assert [remedy for _, remedy in found.values() if remedy] == []
    assert found["Bundle"][0].startswith(str(project.bundle))
    assert found["Build cache"][0].startswith(str(project.cache))
    assert found["Table cache"][0].startswith(str(project.cache.with_name("tables")))
    assert "without" in findings(project, CC="false")["Compiler"][0]
    assert "PYTOK_CACHE_DIR" in findings(project, PYTOK_CACHE_DIR=os.devnull)["Build cache"][1]


def test_the_doctor_finds_a_bundle_that_is_stale_damaged_or_missing(project):
    project.install()
    python = project.bare_venv()
    for harm, symptom in [
        (project.edit, "other sources"),
        ((project.bundle / "dependency.py").unlink, "missing or changed"),
        (lambda: shutil.rmtree(project.bundle), "has no pytok_port"),
        (lambda: write(site_of(python) / "pytok_port/__init__.py", ""), "is not version 1"),
    ]:
        harm()
        found, remedy = findings(project, python=python)["Bundle"]
        assert symptom in found + remedy
        assert REBUILD in remedy
