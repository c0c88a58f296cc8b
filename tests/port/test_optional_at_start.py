"""A worker starts and encodes whatever the system refuses of what is optional."""

import sys

import pytest
from support.workers import Worker

from pytok_port import kernels

CAP = 500_000_000
PRELUDE = """
import errno, fcntl, os, resource, runpy, sys, threading
def refusing(error):
    def refuse(*arguments, **options):
        raise error
    return refuse
"""
BROKEN_KERNELS = """
from importlib.machinery import ExtensionFileLoader as Loader
create = Loader.create_module
Loader.create_module = lambda self, spec: (
    refusing(ImportError("GLIBC_9 not found")) if "_compiled" in spec.name else create
)(self, spec)
"""
CAP_REFUSED_LATER = """
accept = resource.setrlimit
def once(*arguments):
    resource.setrlimit = refusing(ValueError("current limit exceeds maximum limit"))
    accept(*arguments)
resource.setrlimit = once
"""


def hello_under(refusal, tmp_path):
    """Checks that a worker encodes after this code has run, and gives its greeting."""
    script = f"{PRELUDE}{refusal}\nrunpy.run_module('pytok_port', run_name='__main__')"
    flags = f"--max-worker-bytes={CAP}", f"--table-dir={tmp_path}"
    worker = Worker(*flags, command=("-c", script))
    with worker.process:
        key, _ = worker.load()
        assert worker.call("count", key, [b"a b a"], True) == ("ok", [3])
    return worker.hello[2]


@pytest.mark.parametrize(
    "refusal",
    [
        "resource.setrlimit = refusing(ValueError('current limit exceeds maximum limit'))",
        "resource.setrlimit = refusing(OSError(errno.ENOSYS, 'not implemented'))",
        "resource.getrlimit = resource.setrlimit = refusing(OSError(errno.ENOSYS, ''))",
        "resource.setrlimit = lambda *ignored: None",
    ],
)
def test_a_worker_whose_cap_is_refused_or_ignored_says_that_it_has_none(refusal, tmp_path):
    assert hello_under(refusal, tmp_path)["memory_cap"] is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows this cap")
@pytest.mark.parametrize("refusal", ["", CAP_REFUSED_LATER])
def test_a_worker_names_the_cap_that_it_has(refusal, tmp_path):
    assert hello_under(refusal, tmp_path)["memory_cap"] == CAP


@pytest.mark.parametrize(
    "refusal",
    [
        "threading.Thread.start = refusing(RuntimeError('no new thread'))",
        "fcntl.fcntl = refusing(PermissionError())",
        "os.scandir = refusing(FileNotFoundError())",
    ],
)
def test_a_worker_needs_no_thread_larger_pipe_or_shared_tables(refusal, tmp_path):
    assert hello_under(refusal, tmp_path)["kernels"] is kernels.ENABLED


@pytest.mark.skipif(not kernels.ENABLED, reason="needs the kernels")
def test_kernels_that_do_not_load_leave_plain_python_and_a_notice(tmp_path):
    hello = hello_under(BROKEN_KERNELS, tmp_path)
    assert not hello["kernels"]
    assert "GLIBC_9 not found" in hello["notice"]
