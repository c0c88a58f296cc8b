"""Warnings for what a Python caller has written that has no effect.

A file's unknown keys are not warned of, as other libraries add their own.
"""

import difflib
import warnings
from collections.abc import Collection, Iterator
from typing import Any

from pytok_port.components.added_tokens import AddedToken
from pytok_port.components.definition import Definition
from pytok_port.engine import Engine
from pytok_port.engine.fields import COMPONENT_READERS, field_definition

# The caller's line: past the function here, and the method of `Tokenizer` that calls it.
_CALLER = 3
# What to do for each attribute that Hugging Face's classes let one assign.
_REMEDIES = {
    **{name: f"use tokenizer.replace({name}=...)" for name in ("model", *COMPONENT_READERS)},
    **dict.fromkeys(
        ("encode_special_tokens", "split_special_tokens"),
        'pass special_tokens="text" to each call',
    ),
    **dict.fromkeys(
        ("pad_token", "pad_token_id", "padding_side"), "use tokenizer.replace(padding=...)"
    ),
    **dict.fromkeys(
        ("model_max_length", "truncation_side"), "use tokenizer.replace(truncation=...)"
    ),
}
# Keys that are valid, though a component's `definition` doesn't have them.
_ALSO_READ = {
    "BPE": ("vocab", "merges"),
    "Metaspace": ("add_prefix_space", "str_rep"),
    **dict.fromkeys(("Unigram", "WordLevel", "WordPiece"), ("vocab",)),
}


def warn_of_assignment(name: str) -> None:
    if remedy := _REMEDIES.get(name):
        message = f"assigning {name} changes nothing, as a Tokenizer is immutable: {remedy}"
        warnings.warn(message, stacklevel=_CALLER)


def warn_of_ignored_keys(engine: Engine, fields: Definition) -> None:
    """Warn of each key of the caller's `fields` that building `engine` did not read."""
    for name, given in fields.items():
        if name == "added_tokens":
            read: Any = [dict.fromkeys(AddedToken._fields)] * len(given or ())
        elif name == "model":
            read = engine.pipeline.model.definition
        else:
            read = field_definition(engine, name)
        for message in _ignored(given, read, name):
            warnings.warn(message, stacklevel=_CALLER)


def _ignored(given: object, read: object, path: str) -> Iterator[str]:
    if isinstance(given, list) and isinstance(read, list):
        for index, (item, read_item) in enumerate(zip(given, read, strict=False)):
            yield from _ignored(item, read_item, f"{path}[{index}]")
    elif isinstance(given, dict) and isinstance(read, dict):
        known = [*read, *_ALSO_READ.get(str(read.get("type")), ())]
        for key, value in given.items():
            if key in known:
                yield from _ignored(value, read.get(key), f"{path}.{key}")
            else:
                yield f"{path}: the key {key!r} is ignored. {_advice(str(key), known)}"


def _advice(key: str, known: Collection[str]) -> str:
    names = [name for name in known if name != "sentencepiece"]
    close = difflib.get_close_matches(key, names, n=1)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"It takes {', '.join(names)}"
