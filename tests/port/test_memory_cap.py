"""The cap on a worker's memory, with a stand-in for the system's limits."""

import builtins
import resource
import sys

import pytest

from pytok_port.port import memory

INHERITED = (1000, 2000)


@pytest.fixture
def limits(monkeypatch):
    """Every pair of limits that has been in force, in order."""
    history = [INHERITED]
    monkeypatch.setattr(resource, "getrlimit", lambda _kind: history[-1])
    monkeypatch.setattr(resource, "setrlimit", lambda _kind, pair: history.append(pair))
    # `cap` replaces this function, and `monkeypatch` puts it back.
    monkeypatch.setattr(builtins, "__import__", builtins.__import__)
    return history


@pytest.mark.parametrize(("asked", "expected"), [(999, 999), (1000, 1000), (1001, 1000)])
def test_an_inherited_cap_is_lowered_and_never_raised(limits, asked, expected):
    memory.cap(asked)
    assert limits[-1] == (expected, 2000)


def test_the_cap_is_lifted_until_the_outermost_import_ends(limits, tmp_path, monkeypatch):
    (tmp_path / "inner.py").touch()
    (tmp_path / "outer.py").write_text("import inner, resource\nseen = resource.getrlimit(0)")
    monkeypatch.syspath_prepend(tmp_path)
    memory.cap(500)
    __import__("outer")
    del sys.modules["inner"]
    assert (sys.modules.pop("outer").seen, limits[-1]) == (INHERITED, (500, 2000))
