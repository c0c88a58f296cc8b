"""The tokenizers that a worker holds. All of it can be dropped, as clients send it again."""

import hashlib
import time
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgpack

from pytok_port.components.added_tokens import AddedTokens, read_added_tokens
from pytok_port.components.models import Model, pack_model, unpack_model
from pytok_port.engine import Engine
from pytok_port.engine.fields import field_definition, read_component
from pytok_port.engine.pipeline import Pipeline
from pytok_port.errors import LimitError, TokenizerError
from pytok_port.limits import Limits
from pytok_port.port import shared_models
from pytok_port.table_cache import UNSHARED, TableFolder, Tables

# The parts of a tokenizer, in the order of their digests in its key.
ROLES = ("model", "added_tokens", "normalizer", "pre_tokenizer", "post_processor", "decoder")
_PIPELINE_ROLES = tuple(role for role in ROLES if role != "post_processor")

_MOST_ENTRIES = 512
# A preloaded tokenizer takes up to eight entries, so this leaves half of them to other tokenizers.
_MOST_PRELOADED = 32
_MOST_PINS = 65_536
# A pin keeps a request's parts from eviction until the client repeats that request. A caller that
# has gone never does, so pins expire.
_PIN_SECONDS = 300
# Rough costs in bytes: of a built part for each packed byte, and of a pipeline's own tables.
_BUILT_PER_BYTE = 4
_PIPELINE_TABLES = 3 * 1024 * 1024

# A part's digest and its msgpack.
Part = tuple[bytes, bytes]


class MissingPartsError(Exception):
    def __init__(self, missing: list[bytes], needed: list[bytes]) -> None:
        self.missing = missing
        self.needed = needed


class _Pin(NamedTuple):
    digests: list[bytes]
    expires: float


@dataclass
class _Entry:
    """A part by its digest, a pipeline by its parts' digests, or an engine by its key."""

    value: Any
    size: int = 0
    needs: list[Hashable] = field(default_factory=list)
    # The components built from a part, by field name. One definition, such as ByteLevel's, can be a
    # pre-tokenizer and a decoder.
    built: dict[str, Any] = field(default_factory=dict)
    tables: Tables = UNSHARED


def _unpack(packed: bytes, what: str) -> Any:
    try:
        return msgpack.unpackb(packed)
    except (ValueError, TypeError, msgpack.UnpackException):
        raise TokenizerError(f"the tokenizer's {what} is damaged") from None


class Cache:
    def __init__(self, limits: Limits, budget: int, folder: TableFolder | None = None) -> None:
        self._folder = folder
        self.limits = limits
        self._budget = budget
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        # For each request that was answered "missing", by its id: the parts that it will need.
        self.pins: dict[int, _Pin] = {}
        # The keys of the engines that are never evicted.
        self._preloaded: set[bytes] = set()
        self.pipelines_built = 0

    def engine(self, key: bytes) -> Engine:
        entry = self._entries.get(key) or self._build_engine(key)
        self._entries.move_to_end(key)
        engine: Engine = entry.value
        return engine

    def has_engine(self, key: bytes) -> bool:
        return key in self._entries and isinstance(self._entries[key].value, Engine)

    def put(self, packed: bytes, built: dict[str, Any] | None = None) -> bytes:
        digest = hashlib.sha256(packed).digest()
        if digest not in self._entries:
            entry = _Entry(None, _BUILT_PER_BYTE * len(packed), built=built or {})
            value = _unpack(packed, "part")
            entry.value, entry.tables = shared_models.share(self._folder, digest, value)
            if entry.tables is not UNSHARED:
                # A model that was just loaded is built again at its first use, on mapped tables.
                entry.built = {}
            elif "model" in entry.built:
                entry.value = None
            self._entries[digest] = entry
        self._entries.move_to_end(digest)
        return digest

    def export(self, role: str, component: Any) -> Part | None:
        """A component's digest and msgpack. It is cached too, so the client need not send it."""
        if component is None:
            return None
        is_model = isinstance(component, Model)
        packed = pack_model(component) if is_model else msgpack.packb(component.definition)
        # Added tokens were allocated among the objects of the parsed JSON. Keeping them would stop
        # Python from freeing those pages, so they are built again from the part.
        return self.put(packed, None if role == "added_tokens" else {role: component}), packed

    def export_engine(self, engine: Engine) -> dict[str, Any]:
        holders = {role: engine if hasattr(engine, role) else engine.pipeline for role in ROLES}
        parts = {role: self.export(role, getattr(holders[role], role)) for role in ROLES}
        return parts | {name: field_definition(engine, name) for name in ("truncation", "padding")}

    def pin(self, request_id: int, digests: list[bytes]) -> None:
        if len(self.pins) >= _MOST_PINS:
            del self.pins[next(iter(self.pins))]
        self.pins[request_id] = _Pin(digests, time.monotonic() + _PIN_SECONDS)

    def preload(self, key: bytes) -> None:
        """Never evict this engine. A lone one may exceed the budget, as the engine in use may."""
        self.engine(key)
        keys = self._preloaded | {key}
        if len(keys) > _MOST_PRELOADED:
            raise LimitError(
                f"at most {_MOST_PRELOADED} tokenizers can be preloaded",
                limit="preloads",
                value=len(keys),
                max=_MOST_PRELOADED,
            )
        # Word caches don't count, so that a restarted worker accepts the same tokenizers.
        size = sum(self._entries[need].size for need in self._with_needs(keys))
        if len(keys) > 1 and size > self._budget:
            raise LimitError(
                f"the preloaded tokenizers would take {size} bytes, "
                f"over the limit of {self._budget} (cache_bytes)",
                limit="cache_bytes",
                value=size,
                max=self._budget,
            )
        self._preloaded = keys

    def _with_needs(self, keys: set[bytes]) -> set[Hashable]:
        return {need for key in keys for need in (key, *self._entries[key].needs)}

    def crowded(self) -> bool:
        return len(self._entries) > _MOST_ENTRIES

    def trim(self) -> None:
        """Keep what is preloaded or pinned, the last entry used, and the most recent that fit."""
        now = time.monotonic()
        # The responder holds this dict too, so it is changed in place.
        for request_id in [number for number, pin in self.pins.items() if pin.expires <= now]:
            del self.pins[request_id]
        kept = self._with_needs(self._preloaded)
        size = sum(map(self._size, kept))
        kept.update(digest for pin in self.pins.values() for digest in pin.digests)
        for index, key in enumerate(reversed(self._entries)):
            wanted = [need for need in (key, *self._entries[key].needs) if need not in kept]
            size += sum(map(self._size, wanted))
            if index and (size > self._budget or len(kept) > _MOST_ENTRIES * 3 // 4):
                break
            kept.update(wanted)
        for key in self._entries.keys() - kept:
            del self._entries[key]

    def _size(self, key: Hashable) -> int:
        entry = self._entries[key]
        return entry.size + (entry.value.size() if isinstance(entry.value, Pipeline) else 0)

    def _build_engine(self, key: bytes) -> _Entry:
        match _unpack(key, "key"):
            case [bytes(), *others, truncation, padding] as items if len(others) == len(ROLES) - 1:
                listed = items[: len(ROLES)]
            case _:
                raise TokenizerError("the tokenizer's key is damaged")
        digests = dict(zip(ROLES, listed, strict=True))
        needed = [digest for digest in dict.fromkeys(listed) if digest is not None]
        model = digests["model"]
        if model not in self._entries and (found := shared_models.recall(self._folder, model)):
            value, tables, size = found
            self._entries[model] = _Entry(value, _BUILT_PER_BYTE * size, tables=tables)
        if missing := [digest for digest in needed if digest not in self._entries]:
            raise MissingPartsError(missing, needed)
        pipeline_key = tuple(digests[role] for role in _PIPELINE_ROLES)
        if pipeline_key not in self._entries:
            pipeline = Pipeline(*(self._part(role, digests[role]) for role in _PIPELINE_ROLES))
            parts: list[Hashable] = [digest for digest in pipeline_key if digest is not None]
            self._entries[pipeline_key] = _Entry(pipeline, _PIPELINE_TABLES, parts)
            self.pipelines_built += 1
        engine = Engine(
            self._entries[pipeline_key].value,
            self._part("post_processor", digests["post_processor"]),
            read_component("truncation", truncation, self.limits),
            read_component("padding", padding, self.limits),
            self.limits,
        )
        entry = self._entries[key] = _Entry(engine, needs=[pipeline_key, *needed])
        return entry

    def _part(self, role: str, digest: bytes | None) -> Any:
        if digest is None:
            return self._build_part(role, _Entry(None))
        entry = self._entries[digest]
        if role not in entry.built:
            entry.built[role] = self._build_part(role, entry)
        return entry.built[role]

    def _build_part(self, role: str, entry: _Entry) -> Any:
        value = entry.value
        if role == "model":
            return unpack_model(value, self.limits, entry.tables)
        if role == "added_tokens":
            tokens = AddedTokens(read_added_tokens(value or [])).check(self.limits)
            # Free the definition, which is larger than the built tokens. If a key names this part
            # for another field, that field refuses an empty list as it would the definition.
            entry.value = []
            return tokens
        return read_component(role, value, self.limits)
