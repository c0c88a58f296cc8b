"""The package's shape: its imports have no circles, and all that is public has docs."""

import inspect
import pkgutil
import subprocess
import sys
from functools import cached_property

import pytest

import pytok_port
from pytok_port import erlport

# The package's own `__init__` is replaced by an empty one, which can't hide a circle.
IMPORT_EACH_FIRST = """
import importlib, os, sys, types
folder, *names = sys.argv[1:]
import msgpack, typer, rich.console, rich.table
for name in names:
    if os.fork() == 0:
        sys.modules["pytok_port"] = package = types.ModuleType("pytok_port")
        package.__path__ = [folder]
        importlib.import_module(name)
        os._exit(0)
    if os.wait()[1]:
        sys.exit(name)
"""


def test_each_module_can_be_imported_first():
    found = [module.name for module in pkgutil.walk_packages(pytok_port.__path__, "pytok_port.")]
    left_out = ("pytok_port.__main__", "pytok_port.kernels.")
    names = [name for name in found if not name.startswith(left_out)]
    assert len(names) > 60
    subprocess.run(
        [sys.executable, "-c", IMPORT_EACH_FIRST, *pytok_port.__path__, *names], check=True
    )


@pytest.mark.parametrize("module", [pytok_port, erlport])
def test_all_that_is_public_has_docs(module):
    members = {name: getattr(module, name) for name in module.__all__}
    for owner, value in list(members.items()):
        for name, member in vars(value).items():
            documentable = property | cached_property | classmethod | staticmethod
            if name[0] != "_" and (inspect.isfunction(member) or isinstance(member, documentable)):
                members[f"{owner}.{name}"] = member
    assert [name for name, member in members.items() if not member.__doc__] == []


def test_names_and_submodules_are_imported_at_first_use():
    script = """
import sys, pytok_port
assert [name for name in sys.modules if name.startswith("pytok_port.")] == ["pytok_port._version"]
assert set(pytok_port.__all__) <= set(dir(pytok_port))
assert pytok_port.streams.DecodeStream is pytok_port.DecodeStream
assert not any(hasattr(pytok_port, name) for name in ("Tokeniser", "__main__", "no.such", ""))
from pytok_port import *
assert set(pytok_port.__all__) <= set(globals())
"""
    subprocess.run([sys.executable, "-c", script], check=True)
