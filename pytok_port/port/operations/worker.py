"""Operations on the worker itself and its cache."""

from __future__ import annotations

import sys
from contextlib import suppress

from pytok_port import kernels
from pytok_port._version import __version__
from pytok_port.components.definition import Definition
from pytok_port.errors import TokenizerError
from pytok_port.port import memory
from pytok_port.port.operations.group import Group

PROTOCOL_VERSION = 1

_SAMPLE = "A café, 12 cups: 茶.\n".encode()


class WorkerOperations(Group):
    def info(self) -> Definition:
        """The facts of the hello."""
        return {
            "version": __version__,
            "protocol": PROTOCOL_VERSION,
            "python": sys.version.split()[0],
            "kernels": kernels.ENABLED,
            "memory_cap": memory.current_cap(),
            "notice": kernels.missing_notice(),
        }

    def stages(self, key: bytes) -> dict[str, bool]:
        """Whether each stage runs compiled."""
        return self._engine(key).pipeline.compiled_stages()

    def put(self, part: bytes) -> bytes:
        """Cache a part, and give its digest."""
        return self._cache.put(part)

    def preload(self, key: bytes) -> None:
        """Build a tokenizer's tables, and never evict it."""
        engine = self._engine(key).whole
        # The first use builds the tables, even if a model with no unknown token refuses the text.
        with suppress(TokenizerError):
            engine.encode([_SAMPLE], add_special_tokens=True)
            engine.ids([_SAMPLE], add_special_tokens=True)
        engine.pipeline.detokenizer.decode(bytes(4), skip_special=True)
        self._cache.preload(key)
