"""Large packed models in the table folder, where a worker finds one that it was never sent."""

from functools import partial

import msgpack

from pytok_port.table_cache import UNSHARED, TableFolder, Tables

# A smaller model is not shared, as sending and building it is about as quick as finding its files.
_LEAST_SHARED = 256 * 1024
# These are the items of a packed model after its version and options.
_LARGE_ITEMS = ("tokens", "ids", "table")


def share(folder: TableFolder | None, digest: bytes, model: object) -> tuple[object, Tables]:
    """The unpacked msgpack of a model with its large items mapped, and its tables."""
    match model:
        case [version, options, bytes(tokens), bytes(ids), bytes(table)] if folder is not None:
            if len(tokens) + len(ids) + len(table) >= _LEAST_SHARED:
                tables = Tables(folder, digest)
                items = zip(_LARGE_ITEMS, (tokens, ids, table), strict=True)
                mapped = [tables.get(job, partial(bytes, item)) for job, item in items]
                tables.get("options", lambda: msgpack.packb([version, options]))
                return [version, options, *mapped], tables
    return model, UNSHARED


def recall(folder: TableFolder | None, digest: bytes) -> tuple[object, Tables, int] | None:
    """What `share` gave for this digest in any worker, and the model's size."""
    tables = Tables(folder, digest)
    found = []
    for job in ("options", *_LARGE_ITEMS):
        if (item := tables.find(job)) is None:
            return None
        found.append(item)
    return [*msgpack.unpackb(found[0]), *found[1:]], tables, sum(map(len, found))
