"""One module for each field of tokenizer.json, and their helpers."""

from importlib import import_module

_STANDALONE = ("decode_tokens", "model_from_files", "normalize", "pre_tokenize")


def __getattr__(name: str) -> object:
    """Pickles of format version 1 look for the public standalone functions in this module."""
    if name not in _STANDALONE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("pytok_port.standalone"), name)
