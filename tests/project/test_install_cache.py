"""The cache of bundles, and that no build damages a working one."""

import fcntl
import os
import shutil
import signal
from contextlib import contextmanager, nullcontext

import pytest
from support.stand_in_project import BUNDLE, Project, wait_until


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@contextmanager
def held_build(project, **options):
    """An installer that is in the middle of compiling, and goes on after the block."""
    before = len(project.builds())
    (project.folder / "hold").touch()
    with project.start(**options) as process:
        try:
            wait_until(lambda: len(project.builds()) > before)
            # By then pip has ended, so the compiler is all that runs.
            wait_until(lambda: any(project.cache.glob(".work/*/bundle/pytok_port")))
            yield process
        finally:
            (project.folder / "hold").unlink()
        process.stdout.read()


def test_another_project_and_venv_needs_no_index_compiler_or_pip(project):
    project.install(priv=project.folder / "first")
    shutil.rmtree(project.index)
    project.root = project.root.rename(project.folder / "another checkout")
    output = project.install(python=project.bare_venv(), CC="false", PATH="/nonexistent")
    assert output == f"Set up pytok_port from {project.cached()[0]}\n"
    assert (project.bundle / "pytok_port/kernels/fake.so").exists()
    shutil.rmtree(project.cache)
    assert project.works()
    assert project.install() == ""


def test_sources_locks_and_compiler_flags_are_in_the_key(project):
    project.install()
    for name in "pytok_port/kernels/parts/native.h", "setup.py", "priv/locks/build.txt":
        with (project.root / name).open("a") as file:
            file.write("\n")
        assert "Installing" in project.install()
    assert "Installing" in project.install(CFLAGS="-march=native")
    (project.root / "pytok_port/kernels/left by make.so").touch()
    assert "Installing" not in project.install()


@pytest.mark.parametrize(
    "change", ["sys.version += '+'", "sysconfig.get_platform = lambda: 'linux-riscv64'"]
)
def test_the_interpreter_and_the_platform_are_in_the_key(project, change):
    project.install()
    python = project.bare_venv()
    [site] = project.folder.glob("venv/lib/*/site-packages")
    (site / "other.pth").write_text(f"import sys, sysconfig; {change}")
    assert "Installing" in project.install(python=python)
    assert len(project.cached()) == 2


def test_a_bundle_without_kernels_serves_until_there_is_a_compiler(project):
    assert "warning: without" in project.install(CC="false")
    assert project.works()
    assert project.install(CC="false") == ""
    assert "warning: without" in project.install(CC="false", priv=project.folder / "second")
    assert project.builds() == []
    assert "warning" not in project.install()
    assert (project.bundle / "pytok_port/kernels/fake.so").exists()


def test_damage_is_repaired_from_the_cache_and_in_it(project):
    project.install()
    (project.bundle / "dependency.py").unlink()
    assert "Set up" in project.install()
    assert project.works()
    (project.cached()[0] / "pytok_port/kernels/fake.so").write_text("cut")
    assert "Installing" in project.install(priv=project.folder / "second")
    assert (project.cached()[0] / "pytok_port/kernels/fake.so").read_text() == "compiled"


def test_the_least_recently_used_bundles_are_evicted(project):
    project.install()
    [used] = project.cached()
    os.utime(used, (0, 0))
    others = [project.cache / f"{age:032x}" for age in range(1, 10)]
    for seconds, other in enumerate(others, 1):
        other.mkdir()
        os.utime(other, (seconds, seconds))
    project.install(priv=project.folder / "second")
    project.edit()
    project.install()
    assert len(project.cached()) == 8
    assert {used, *others[-6:]} < set(project.cached())


@pytest.mark.parametrize(
    ("fault", "message"), [("fail", "kernel.c: error"), ("index", "pip could not install")]
)
def test_a_failed_build_leaves_the_working_one(project, fault, message):
    project.install()
    before = project.cached()
    project.edit()
    if fault == "fail":
        (project.folder / "fail").touch()
    else:
        next(project.index.glob("dependency*")).unlink()
    assert message in project.install(status=1)
    assert project.works()
    assert project.cached() == before
    assert list((project.cache / ".work").iterdir()) == []


def test_a_build_that_does_not_start_is_not_kept(project):
    (project.root / "pytok_port/__init__.py").write_text("import typer")
    assert "doesn't start" in project.install(status=1)
    assert project.cached() == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_leaves_the_working_one(project, ending):
    project.install()
    project.edit()
    with held_build(project) as process:
        process.send_signal(ending)
        assert process.wait() != 0
        # An installer ends its compiler, unless it is killed outright.
        with nullcontext() if ending == signal.SIGKILL else pytest.raises(ProcessLookupError):
            os.kill(int(project.builds()[-1]), signal.SIGKILL)
    assert project.works()
    assert len(project.cached()) == 1
    assert "Installing" in project.install()
    assert list((project.cache / ".work").iterdir()) == []


def test_builds_at_the_same_time_compile_once(project):
    with held_build(project, priv=project.folder / "first") as first:
        second = project.start()
        assert "Waiting for another build" in second.stdout.readline()
    assert "Set up" in second.communicate()[0]
    assert (first.returncode, second.returncode, len(project.builds())) == (0, 0, 1)
    assert project.works()


def test_a_cached_bundle_does_not_wait_for_another_build(project):
    project.install(priv=project.folder / "first")
    with held_build(project, priv=project.folder / "second", CFLAGS="-O3"):
        project.install()
        assert project.works()


def test_a_set_up_locks_its_priv_folder(project):
    with held_build(project):
        folder = os.open(project.priv, os.O_RDONLY)
        with pytest.raises(BlockingIOError):
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.close(folder)


def test_the_cache_is_private_and_in_the_users_cache_folder(project):
    project.install(PYTOK_CACHE_DIR=None, XDG_CACHE_HOME=None, HOME=project.folder)
    assert (project.folder / ".cache/pytok/builds").stat().st_mode & 0o777 == 0o700
    output = project.install(
        priv=project.folder / "second",
        PYTOK_CACHE_DIR=None,
        XDG_CACHE_HOME=project.folder / ".cache",
    )
    assert "Set up" in output


def test_a_cache_that_others_can_write_is_not_read(project):
    project.install(priv=project.folder / "first")
    project.cache.chmod(0o777)
    assert "another user can write it" in project.install()
    assert len(project.builds()) == 2


def test_a_build_needs_no_cache(project):
    project.cache.parent.touch()
    assert "Not using the cache" in project.install()
    assert sorted(os.listdir(project.priv)) == ["interpreter", "launch.py", BUNDLE]  # noqa: PTH208
    assert project.works()
