"""An exception as the protocol tells it: `[cause, message, [kind, details]]`.

Clients of the first releases know six causes, and read exactly two elements. So the kinds of
`TokenizerError` go in a third, which a client has to ask for.
"""

import inspect
import traceback
from collections.abc import Callable
from typing import Any

from pytok_port.errors import TokenizerError
from pytok_port.port import memory

Failure = tuple[str, str, tuple[str, dict[str, Any]]]

_LARGEST_INTEGER = 2**63 - 1


def describe(
    error: Exception, name: str, operation: Callable[..., object] | None, arguments: list[Any]
) -> Failure:
    """The failure of a request for `name`. `operation` is None if no operation has that name."""
    if isinstance(error, TokenizerError):
        details = {key: _packable(value) for key, value in error.details.items()}
        return error._wire_kind, str(error), (error.kind, details)
    if isinstance(error, OSError) and error.filename:
        kind = "not_found" if isinstance(error, FileNotFoundError) else "unavailable"
        details = {"path": _packable(error.filename)}
        return "file", f"{error.filename}: {error.strerror}", (kind, details)
    if isinstance(error, MemoryError):
        return out_of_memory()
    if isinstance(error, ImportError):
        return _unavailable("internal", f"the worker's installation is broken: {error}")
    if operation is None:
        return _unavailable("protocol", f"unknown operation {name[:40]!r}")
    expected = inspect.signature(operation).parameters
    required = [key for key, value in expected.items() if value.default is value.empty]
    if not len(required) <= len(arguments) <= len(expected):
        listed = (key if key in required else f"{key} (optional)" for key in expected)
        return _unavailable("protocol", f"{name} takes the arguments {', '.join(listed)}")
    # The exception's own message is left out, as it may quote the user's text.
    frames = "".join(traceback.format_tb(error.__traceback__))
    return _unavailable("internal", f"{type(error).__name__} in {name}\n{frames}")


def unreadable(problem: str) -> Failure:
    return "protocol", problem, ("invalid_input", {})


def out_of_memory() -> Failure:
    return "limit", memory.exhausted(), ("limit", memory.exhausted_details())


def _unavailable(cause: str, message: str) -> Failure:
    return cause, message, ("unavailable", {})


def _packable(value: object) -> object:
    """A detail as msgpack can hold it. A file may state a number of any size."""
    if isinstance(value, int):
        return max(-_LARGEST_INTEGER, min(value, _LARGEST_INTEGER))
    if isinstance(value, list | tuple):
        return [_packable(item) for item in value]
    return value if value is None or isinstance(value, str | float) else str(value)
