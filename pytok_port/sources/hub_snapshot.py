"""Chooses between a cached copy of a model's files and a download, by the rules in docs/hub.md.

A revision's record is written once all its files have loaded. So a failed download never leaves
files of two commits together.
"""

import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import huggingface_hub

from pytok_port.errors import LimitError, TokenizerError
from pytok_port.limits import Limits
from pytok_port.sources import hub_download, web
from pytok_port.sources.disk import DiskFolder
from pytok_port.sources.file import replace_file
from pytok_port.sources.folder import LazyFolder
from pytok_port.sources.hub_folder import CachedFolder, HubFolder, Place, Record, is_commit

_Loaded = TypeVar("_Loaded")
_LOG = logging.getLogger("pytok_port")


def load(
    place: Place,
    read: Callable[[LazyFolder], _Loaded],
    limits: Limits,
    timeout: float | None,
    *,
    needs_config: bool = True,
) -> _Loaded:
    """Without `needs_config`, a tokenizer.json that was cached alone will do as a last resort."""
    started, is_offline = time.monotonic(), hub_download.is_offline()
    kept, is_damaged = None, False
    if record := _read_record(place):
        try:
            kept = read(CachedFolder(place, record, limits))
        except TokenizerError as error:
            if is_offline or isinstance(error, LimitError):
                raise
            is_damaged = True
    if kept is not None and (is_offline or is_commit(place.revision)):
        return kept
    if timeout is None:
        timeout = web.DOWNLOAD_SECONDS if kept is None else web.REFRESH_SECONDS
    folder = HubFolder(place, limits, started, timeout)
    folder.download.force = is_damaged
    folder.is_patient = kept is None
    try:
        if is_offline:
            raise folder.download.not_cached()
        if kept is not None and record and _is_current(record, folder):
            return kept
        folder.open()
        loaded = read(folder)
    except (LimitError, hub_download.MissingError):
        raise
    except TokenizerError as error:
        if kept is None and (shared := _shared_folder(place, needs_config=needs_config)):
            kept = read(DiskFolder(shared, limits))
        if kept is None:
            raise
        if not is_offline:
            _LOG.warning("using the cached %s, as %s", folder.name, error)
        return kept
    _write_record(folder)
    return loaded


def _is_current(record: Record, folder: HubFolder) -> bool:
    present = [name for name, size in record.sizes.items() if size is not None]
    return bool(present) and folder.current_commit(present[0]) == record.commit


def _record_file(place: Place) -> Path:
    return place.own_file(place.revision, place.only or "", "record")


def _read_record(place: Place) -> Record | None:
    """A record that can't be read counts as none."""
    with suppress(OSError, ValueError, TypeError):
        return Record(**json.loads(_record_file(place).read_bytes()))
    return None


def _write_record(folder: HubFolder) -> None:
    """A cache that can't be written is no reason to fail a download."""
    try:
        for name, source in folder.files.items():
            if source and source.whole_size:
                replace_file(folder.start_file(name), source.data)
        replace_file(_record_file(folder.place), json.dumps(asdict(folder.record)).encode())
    except OSError as error:
        _LOG.warning("the tokenizer was not cached: %s", error)


def _shared_folder(place: Place, *, needs_config: bool) -> Path | None:
    """The folder as Hugging Face's own tools have saved it.

    They save only the files that they were asked for. A tokenizer.json that came alone would load
    without its config, so there has to be a sign that more was asked for.
    """
    sign = place.only or ("tokenizer_config.json" if needs_config else "tokenizer.json")
    with suppress(OSError, ValueError):
        path = huggingface_hub.try_to_load_from_cache(
            place.repo, place.path(sign), revision=place.revision
        )
        if isinstance(path, str):
            return Path(path).parents[sign.count("/")]
    return None
