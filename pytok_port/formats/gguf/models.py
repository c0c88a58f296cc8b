"""The model, normalizer, pre-tokenizer and decoder for each value of `tokenizer.ggml.model`."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from pytok_port.components.definition import Definition
from pytok_port.components.models.base import MARKER
from pytok_port.errors import TokenizerError
from pytok_port.formats.gguf.metadata import Metadata
from pytok_port.formats.gguf.pre_tokenizers import rules_of
from pytok_port.formats.gguf.vocabulary import PREFIX, Tokens, per_token
from pytok_port.formats.sentencepiece import pieces
from pytok_port.formats.sentencepiece.pieces import Kind
from pytok_port.text.byte_alphabet import to_byte_chars

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
# In GPT-2's alphabet these letters stand for the bytes that UTF-8 never has.
_SPARE_LETTERS = to_byte_chars(bytes([0xC0, 0xC1, *range(0xF5, 0x100)]))
_MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": MARKER}


class Built(NamedTuple):
    """Some fields of a tokenizer.json, and the token roles that go before and after each text."""

    document: Definition
    before: str | None
    after: str | None
    # Whether the model takes a pair as RoBERTa does, if the file doesn't say.
    add_sep: bool = False


def _framed(
    document: Definition, metadata: Metadata, *, bos: bool = False, eos: bool = False
) -> Built:
    """Add BOS and EOS as the file says. `bos` and `eos` are the defaults if it doesn't say."""
    bos = metadata.get(PREFIX + "add_bos_token", bool, default=bos)
    eos = metadata.get(PREFIX + "add_eos_token", bool, default=eos)
    return Built(document, "bos" if bos else None, "eos" if eos else None)


def _byte_level_bpe(metadata: Metadata, tokens: Tokens) -> Built:
    rules = rules_of(metadata.optional(PREFIX + "pre", str))
    splits = [_split(pattern) for pattern in rules.patterns]
    document = {
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*splits, _BYTE_LEVEL]},
        "decoder": _byte_level_decoder(tokens),
        "model": _listed_bpe(metadata, tokens) | {"ignore_merges": rules.ignore_merges},
    }
    return _framed(document, metadata, bos=rules.add_bos)._replace(add_sep=rules.add_sep)


def _byte_level_decoder(tokens: Tokens) -> Definition:
    """ByteLevel, but a user-defined token such as DeepSeek's "ü" decodes as that letter.

    The plain decoder would take the letter for a byte character, and give a byte that UTF-8 lacks.
    """
    steps = [
        {
            "type": "Replace",
            "pattern": {"String": letter},
            "content": to_byte_chars(letter.encode()),
        }
        for letter in _SPARE_LETTERS
        if letter in tokens.ids and tokens.kinds[tokens.ids[letter]] == Kind.USER_DEFINED
    ]
    return {"type": "Sequence", "decoders": [*steps, _BYTE_LEVEL]} if steps else _BYTE_LEVEL


def _gemma4(metadata: Metadata, tokens: Tokens) -> Built:
    fallback = {"byte_fallback": True, "unk_token": tokens.by_role.get("unk"), "fuse_unk": True}
    document = {
        "normalizer": _MARK_SPACES,
        "decoder": _piece_decoder(strip=False),
        "model": _listed_bpe(metadata, tokens) | fallback,
    }
    # The model needs BOS, and llama.cpp adds it even where an early file says not to.
    return _framed(document, metadata)._replace(before="bos")


def _split(pattern: str) -> Definition:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def _listed_bpe(metadata: Metadata, tokens: Tokens) -> Definition:
    # Of repeated merges the first counts here, and the last in a tokenizer.json.
    merges = list(dict.fromkeys(metadata.array(PREFIX + "merges", str)))
    if not merges:
        raise TokenizerError(f"{PREFIX}merges: missing")
    return {"type": "BPE", "vocab": tokens.ids, "merges": merges}


def _scored_bpe(metadata: Metadata, tokens: Tokens) -> Built:
    prefix = metadata.get(PREFIX + "add_space_prefix", bool, default=True)
    options = pieces.Options("bpe", byte_fallback=Kind.BYTE in tokens.kinds)
    prepend = [{"type": "Prepend", "prepend": MARKER}] * prefix
    document = {
        "normalizer": {"type": "Sequence", "normalizers": [*prepend, _MARK_SPACES]},
        "decoder": _piece_decoder(strip=prefix),
        "model": pieces.document_of(_pieces(metadata, tokens), options)["model"],
    }
    if prefix and metadata.optional(PREFIX + "metaspace_prepend_scheme", str) == "first":
        metaspace = {"type": "Metaspace", "replacement": MARKER, "prepend_scheme": "first"}
        document |= {"normalizer": None, "pre_tokenizer": metaspace | {"split": False}}
    return _framed(document, metadata, bos=True)


def _unigram(metadata: Metadata, tokens: Tokens) -> Built:
    character_map = metadata.array(PREFIX + "precompiled_charsmap", int)
    options = pieces.Options(
        add_dummy_prefix=metadata.get(PREFIX + "add_space_prefix", bool, default=False),
        remove_extra_whitespaces=metadata.get(
            PREFIX + "remove_extra_whitespaces", bool, default=False
        ),
        # Some files store these bytes as signed.
        normalization_rules=bytes(byte & 0xFF for byte in character_map),
    )
    document = pieces.document_of(_pieces(metadata, tokens), options)
    # llama.cpp sums scores in float64, as a tokenizer.json does, so ties fall the same way.
    del document["model"]["sentencepiece"]
    document["decoder"] = _piece_decoder(strip=options.add_dummy_prefix)
    # Of these models, only XLM-R's family has BOS as well.
    return _framed(document, metadata, eos=True)._replace(add_sep=True)


def _pieces(metadata: Metadata, tokens: Tokens) -> list[pieces.Piece]:
    """Converters pad a vocabulary with unknown or unused tokens, which the model never gives."""
    scores = per_token(metadata, "scores", float, len(tokens.texts), default=0.0)
    if not all(map(math.isfinite, scores)):
        raise TokenizerError(f"{PREFIX}scores: a score is not a finite number")
    kinds = [Kind.CONTROL if k in (Kind.UNKNOWN, Kind.UNUSED) else k for k in tokens.kinds]
    kinds[tokens.ids[tokens.required("unk")]] = Kind.UNKNOWN
    return list(zip(tokens.texts, scores, kinds, strict=True))


def _piece_decoder(*, strip: bool) -> Definition:
    steps = [
        {"type": "Replace", "pattern": {"String": MARKER}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        *[{"type": "Strip", "content": " ", "start": 1, "stop": 0}] * strip,
    ]
    return {"type": "Sequence", "decoders": steps}


def _word_piece(metadata: Metadata, tokens: Tokens) -> Built:
    lowercase = metadata.get(PREFIX + "normalizer.lowercase", bool, default=True)
    strip = metadata.get(PREFIX + "normalizer.strip_accents", bool, default=lowercase)
    document = {
        "normalizer": {"type": "BertNormalizer", "lowercase": lowercase, "strip_accents": strip},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece"},
        "model": {"type": "WordPiece", "vocab": tokens.ids, "unk_token": tokens.required("unk")},
    }
    return Built(document, "cls", "sep")


def _as_word_piece(text: str, kind: int) -> str:
    """GGUF marks the pieces that start a word, where BERT marks those that continue one.

    >>> [_as_word_piece(text, Kind.NORMAL) for text in ("▁do", "ing", "[unused0]")]
    ['do', '##ing', '[unused0]']
    """
    if text.startswith(MARKER) and text != MARKER:
        return text.removeprefix(MARKER)
    bracketed = text.startswith("[") and text.endswith("]")
    return text if bracketed or kind != Kind.NORMAL else "##" + text


class Family(NamedTuple):
    build: Callable[[Metadata, Tokens], Built]
    # The ids of the token roles that the file leaves out.
    default_ids: Mapping[str, int]
    rewrite: Callable[[str, int], str] | None = None


FAMILIES = {
    "gpt2": Family(_byte_level_bpe, {}),
    "llama": Family(_scored_bpe, {"unk": 0, "bos": 1, "eos": 2}),
    "gemma4": Family(_gemma4, {}),
    "t5": Family(_unigram, {"pad": 0, "eos": 1, "unk": 2}),
    "bert": Family(
        _word_piece, {"pad": 0, "unk": 100, "cls": 101, "sep": 102, "mask": 103}, _as_word_piece
    ),
}
