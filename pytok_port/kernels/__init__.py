"""The compiled hot loops, in Cython's pure-Python mode. They run only when compiled.

Each mirrors a plain module, which defines its result. They work on valid UTF-8 and flat
arrays, and may read up to `PADDING` bytes past the end of a `Buffer`'s contents.
"""

import os
import warnings
from functools import cache
from importlib.machinery import ExtensionFileLoader
from importlib.util import find_spec

_spec = find_spec(f"{__name__}.encoder")
_COMPILED = _spec is not None and isinstance(_spec.loader, ExtensionFileLoader)
ENABLED = _COMPILED and os.environ.get("PYTOK_KERNELS") != "0"

if ENABLED:
    from pytok_port.kernels import (
        added_tokens,
        aligned,
        automaton,
        bpe,
        charsmap,
        detokenizer,
        encoder,
        forms,
        guard,
        hangup,
        lattice,
        merging,
        model,
        normalizers,
        offset_trimming,
        pairs,
        pre_tokenizers,
        scored_bpe,
        unigram,
        vocabulary,
        word_cache,
        word_cuts,
        wordpiece,
    )

__all__ = [
    "ENABLED",
    "added_tokens",
    "aligned",
    "automaton",
    "bpe",
    "charsmap",
    "detokenizer",
    "encoder",
    "forms",
    "guard",
    "hangup",
    "lattice",
    "merging",
    "missing_notice",
    "model",
    "normalizers",
    "offset_trimming",
    "pairs",
    "pre_tokenizers",
    "scored_bpe",
    "unigram",
    "vocabulary",
    "warn_if_missing",
    "word_cache",
    "word_cuts",
    "wordpiece",
]


def missing_notice() -> str | None:
    if _COMPILED:
        return None
    return (
        "pytok_port is running without its compiled kernels, which is far slower. Install a C "
        "compiler and Python's headers (on Debian: apt install gcc python3-dev), then install "
        "pytok_port again (from Mix: mix deps.clean --build tokenizers)."
    )


@cache
def warn_if_missing() -> None:
    if notice := missing_notice():
        warnings.warn(notice, RuntimeWarning, stacklevel=1)
