"""What a client can ask for. Each public method of a group is an operation of docs/protocol.md.

A group's helpers and constants must start with an underscore, or they become operations too.

A worker's start waits for the imports at the top of these modules, so they are only those that
encoding and decoding need. Any other operation imports its own modules when it is first called.
"""

from pytok_port.port.operations.chat import ChatOperations
from pytok_port.port.operations.classic import ClassicOperations
from pytok_port.port.operations.components import ComponentOperations
from pytok_port.port.operations.decoding import DecodingOperations
from pytok_port.port.operations.encoding import EncodingOperations
from pytok_port.port.operations.loading import LoadingOperations
from pytok_port.port.operations.worker import WorkerOperations


class Operations(
    ChatOperations,
    ClassicOperations,
    ComponentOperations,
    DecodingOperations,
    EncodingOperations,
    LoadingOperations,
    WorkerOperations,
):
    """All the groups together."""


OPERATION_NAMES = [name for name in dir(Operations) if not name.startswith("_")]
