"""The cap on a worker's memory. Past it, allocating raises `MemoryError`, which fails one request.

The cap is on the data segment, which Linux takes to be all private memory that can be written.
Unlike a cap on the address space, it leaves out libraries and the ranges that malloc only reserves.
"""

import builtins
import resource
import sys
from types import ModuleType
from typing import Any


def cap(most_bytes: int) -> None:
    """Lower this process's cap. A lower one that it has inherited stays."""
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if most_bytes < (2**63 if soft == resource.RLIM_INFINITY else soft):
        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, hard))
        _exempt_imports(capped=(most_bytes, hard), inherited=(soft, hard))


def _exempt_imports(capped: tuple[int, int], inherited: tuple[int, int]) -> None:
    """Lift the cap while a module is imported, which takes a few megabytes at most.

    An import that runs out of memory may do lasting harm: a package stays half loaded, or a
    library takes its C module for missing and never tries it again.
    """
    plain_import = builtins.__import__

    def uncapped_import(
        name: str,
        globals: Any = None,  # noqa: A002 - libraries pass these two by name
        locals: Any = None,  # noqa: A002
        fromlist: Any = (),
        level: int = 0,
    ) -> ModuleType:
        module = None if level else sys.modules.get(name)
        if module and all(member in vars(module) for member in fromlist or ()):
            return plain_import(name, globals, locals, fromlist, level)
        # Imports nest, and only the outermost may bring the cap back.
        outermost = resource.getrlimit(resource.RLIMIT_DATA) == capped
        resource.setrlimit(resource.RLIMIT_DATA, inherited)
        try:
            return plain_import(name, globals, locals, fromlist, level)
        finally:
            if outermost:
                resource.setrlimit(resource.RLIMIT_DATA, capped)

    builtins.__import__ = uncapped_import


def exhausted() -> str:
    """What to tell the caller of a request that ran out of memory."""
    most_bytes, _ = resource.getrlimit(resource.RLIMIT_DATA)
    if most_bytes == resource.RLIM_INFINITY:
        return "the worker ran out of memory"
    return (
        f"the worker ran out of memory, of which it may use {most_bytes} bytes (max_worker_bytes)"
    )
