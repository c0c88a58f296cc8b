"""The cap on a worker's memory. Past it, allocating raises `MemoryError`, which fails one request.

The cap is on the data segment, which Linux takes to be all private memory that can be written.
Unlike a cap on the address space, it leaves out libraries and the ranges that malloc only reserves.
A system may refuse the cap, as macOS does, or ignore it, as QEMU does. The worker then has none.
"""

import builtins
import resource
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any


def cap(most_bytes: int) -> None:
    """Lower this process's cap. A lower one that it has inherited stays."""
    soft, hard = _limits()
    if most_bytes < (2**63 if soft == resource.RLIM_INFINITY else soft):
        _try_limits((most_bytes, hard))
        if current_cap() == most_bytes:
            _exempt_imports(capped=(most_bytes, hard), inherited=(soft, hard))


def current_cap() -> int | None:
    """The cap that is in force, in bytes."""
    soft, _ = _limits()
    return None if soft == resource.RLIM_INFINITY else soft


def _limits() -> tuple[int, int]:
    try:
        return resource.getrlimit(resource.RLIMIT_DATA)
    except (ValueError, OSError):
        return resource.RLIM_INFINITY, resource.RLIM_INFINITY


def _try_limits(limits: tuple[int, int]) -> None:
    # Python raises ValueError for the system's EINVAL and EPERM.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, limits)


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
        outermost = _limits() == capped
        _try_limits(inherited)
        try:
            return plain_import(name, globals, locals, fromlist, level)
        finally:
            if outermost:
                _try_limits(capped)

    builtins.__import__ = uncapped_import


def exhausted() -> str:
    """What to tell the caller of a request that ran out of memory."""
    if (most_bytes := current_cap()) is None:
        return "the worker ran out of memory"
    return (
        f"the worker ran out of memory, of which it may use {most_bytes} bytes (max_worker_bytes)"
    )


def exhausted_details() -> dict[str, object]:
    most_bytes = current_cap()
    return {} if most_bytes is None else {"limit": "max_worker_bytes", "max": most_bytes}
