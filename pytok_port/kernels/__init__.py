"""The compiled hot loops, in Cython's pure-Python mode. They run only when compiled.

Each gives the same result as a plain Python module, which defines that result. They work on valid
UTF-8 and flat arrays. setup.py joins them all in one extension, so no two of them may define the
same top-level name.
"""

import os
import warnings
from functools import cache
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING

_spec = PathFinder.find_spec("_compiled", __path__)
EXTENSION_PATH = _spec and _spec.origin
ENABLED = EXTENSION_PATH is not None and os.environ.get("PYTOK_KERNELS") != "0"
# Why the system refuses an extension that is there, as when it was built for a newer libc.
_load_failure = None

if TYPE_CHECKING:
    from pytok_port.kernels.base.aligned import CharSet
    from pytok_port.kernels.base.machine import give_back_memory, use_vectors
    from pytok_port.kernels.base.tables import MappedFile, checksum
    from pytok_port.kernels.base.trie import build_trie
    from pytok_port.kernels.base.vocabulary import Vocabulary, build_vocabulary
    from pytok_port.kernels.cache.byte_cuts import CutBeyondAscii, build_ties
    from pytok_port.kernels.cache.seeds import build_seeds
    from pytok_port.kernels.cache.word_cuts import CutAnywhere, CutAtMarkers, build_neighbours
    from pytok_port.kernels.engine.detokenizer import Joiner, OrdinaryTexts
    from pytok_port.kernels.engine.encoder import Encoder
    from pytok_port.kernels.engine.offset_trimming import trim
    from pytok_port.kernels.engine.shared_texts import SharedTexts
    from pytok_port.kernels.models.bpe import BPE, build_char_ids, build_token_filter
    from pytok_port.kernels.models.merging import Merger, build_byte_pairs
    from pytok_port.kernels.models.model import Model
    from pytok_port.kernels.models.ranks import build_ranks
    from pytok_port.kernels.models.scored_bpe import ScoredBPE
    from pytok_port.kernels.models.unigram import Unigram, build_first_chars
    from pytok_port.kernels.models.wordpiece import WordPiece
    from pytok_port.kernels.serving.pipe import Pipe, exit_on_hangup
    from pytok_port.kernels.serving.responder import Responder
    from pytok_port.kernels.serving.routes import (
        CountRoute,
        DecodeRoute,
        EncodeRoute,
        IdsRoute,
        Route,
    )
    from pytok_port.kernels.serving.steps import StepCache, StepRoute
    from pytok_port.kernels.stages.added_tokens import Finder
    from pytok_port.kernels.stages.automaton import Callback, Matcher, Scanner
    from pytok_port.kernels.stages.charsmap import ByGrapheme, ByLongestMatch
    from pytok_port.kernels.stages.forms import Form
    from pytok_port.kernels.stages.guard import Guard
    from pytok_port.kernels.stages.normalizers import (
        CharMap,
        NormalizerStep,
        Prepend,
        Replace,
        Strip,
    )
    from pytok_port.kernels.stages.pre_tokenizers import Mark, PreTokenizerStep, Split, ToByteChars
    from pytok_port.kernels.stages.spacing import WithSpacing
    from pytok_port.kernels.stages.word_masks import MaskedSplit
    from pytok_port.kernels.training.lattice import Lattice
    from pytok_port.kernels.training.pairs import Pairs
elif ENABLED:
    try:
        from pytok_port.kernels._compiled import *  # noqa: F403
    except ImportError as error:
        ENABLED, _load_failure = False, str(error)

__all__ = [
    "BPE",
    "ENABLED",
    "EXTENSION_PATH",
    "USES_VECTORS",
    "ByGrapheme",
    "ByLongestMatch",
    "Callback",
    "CharMap",
    "CharSet",
    "CountRoute",
    "CutAnywhere",
    "CutAtMarkers",
    "CutBeyondAscii",
    "DecodeRoute",
    "EncodeRoute",
    "Encoder",
    "Finder",
    "Form",
    "Guard",
    "IdsRoute",
    "Joiner",
    "Lattice",
    "MappedFile",
    "Mark",
    "MaskedSplit",
    "Matcher",
    "Merger",
    "Model",
    "NormalizerStep",
    "OrdinaryTexts",
    "Pairs",
    "Pipe",
    "PreTokenizerStep",
    "Prepend",
    "Replace",
    "Responder",
    "Route",
    "Scanner",
    "ScoredBPE",
    "SharedTexts",
    "Split",
    "StepCache",
    "StepRoute",
    "Strip",
    "ToByteChars",
    "Unigram",
    "Vocabulary",
    "WithSpacing",
    "WordPiece",
    "build_byte_pairs",
    "build_char_ids",
    "build_first_chars",
    "build_neighbours",
    "build_ranks",
    "build_seeds",
    "build_ties",
    "build_token_filter",
    "build_trie",
    "build_vocabulary",
    "checksum",
    "exit_on_hangup",
    "give_back_memory",
    "missing_notice",
    "trim",
    "use_vectors",
    "warn_if_missing",
]

USES_VECTORS = ENABLED and use_vectors(os.environ.get("PYTOK_VECTORS") != "0")


def missing_notice() -> str | None:
    """What to tell a user whose kernels are absent, unless the user has turned them off."""
    slow = "pytok_port is running without its compiled kernels, which is far slower."
    if _load_failure:
        return f"{slow} They don't load ({_load_failure}). Build it on a system like this one."
    if EXTENSION_PATH:
        return None
    return (
        f"{slow} Build it again where there are a C compiler and Python's headers (on Debian: "
        "apt install gcc python3-dev; on macOS: xcode-select --install)."
    )


@cache
def warn_if_missing() -> None:
    if notice := missing_notice():
        warnings.warn(notice, RuntimeWarning, stacklevel=1)
