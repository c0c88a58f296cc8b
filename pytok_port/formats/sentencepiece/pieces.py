"""From SentencePiece's pieces and options to a tokenizer.json document.

What tokenizer.json can't say goes in fields named `sentencepiece`, beside the nearest thing that it
can say. `tokenizer_json.write` drops those fields, with a warning.
"""

import base64
from array import array
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from typing import Literal, NamedTuple

from pytok_port.components.definition import Definition
from pytok_port.components.models.base import MARKER
from pytok_port.components.models.unigram import UNKNOWN_PENALTY
from pytok_port.components.post_processors import framing_template
from pytok_port.components.spacing import Spacing
from pytok_port.errors import TokenizerError
from pytok_port.formats.merges import merges_of


class Kind(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


# A piece's text, score and `Kind`. Its id is its place in the list.
Piece = tuple[str, float, int]


class Options(NamedTuple):
    """Named as in a .model file, and with its defaults."""

    model_type: Literal["unigram", "bpe", "char"] = "unigram"
    byte_fallback: bool = False
    unk_surface: str = " \u2047 "
    bos_id: int = 1
    eos_id: int = 2
    add_dummy_prefix: bool = True
    remove_extra_whitespaces: bool = True
    escape_whitespaces: bool = True
    treat_whitespace_as_suffix: bool = False
    # The precompiled character maps for text that is encoded, and for text that is decoded.
    normalization_rules: bytes = b""
    denormalization_rules: bytes = b""


def document_of(pieces: Sequence[Piece], options: Options) -> Definition:
    """A document for `tokenizer_json.build`, which gives the ids and text of `sentencepiece`.

    Raises `TokenizerError` unless exactly one piece is the unknown one, and for a Unigram whose
    scores are all positive.

    >>> pieces = [("<unk>", 0, Kind.UNKNOWN), ("a", -2, Kind.NORMAL), ("aa", -1, Kind.NORMAL)]
    >>> document_of(pieces, Options("bpe"))["model"]["merges"]
    [['a', 'a']]
    """
    unknown_ids = _ids_of(pieces, Kind.UNKNOWN)
    if len(unknown_ids) != 1:
        raise TokenizerError(f"the model has {len(unknown_ids) or 'no'} unknown pieces, not one")
    (unknown,) = unknown_ids
    unigram = options.model_type == "unigram"
    model = _unigram(pieces, unknown) if unigram else _bpe(pieces, unknown, options)
    user_defined = [piece for piece, _, kind in pieces if kind == Kind.USER_DEFINED]
    return {
        "added_tokens": _added_tokens(pieces, with_user_defined=not unigram),
        "normalizer": _normalizer(options, user_defined),
        "post_processor": _template(
            pieces, options.eos_id if unigram else options.bos_id, last=unigram
        ),
        "decoder": _decoder(options, pieces[unknown][0]),
        "model": model | {"byte_fallback": options.byte_fallback},
    }


def _ids_of(pieces: Sequence[Piece], *kinds: Kind) -> list[int]:
    return [token_id for token_id, (_, _, kind) in enumerate(pieces) if kind in kinds]


def _unigram(pieces: Sequence[Piece], unknown: int) -> Definition:
    def score(piece: str, stored: float, kind: int) -> float:
        bonus = array("f", [0.1 * (len(piece.encode()) - 1)])[0]
        return bonus if kind == Kind.USER_DEFINED else stored

    # With such scores SentencePiece prefers the unknown piece to ones that match.
    lowest = min((stored for _, stored, kind in pieces if kind == Kind.NORMAL), default=0.0)
    if lowest > (0 if _ids_of(pieces, Kind.USER_DEFINED) else UNKNOWN_PENALTY):
        raise TokenizerError("a Unigram whose scores are all positive is unsupported")
    return {
        "type": "Unigram",
        "unk_id": unknown,
        "vocab": [[entry[0], score(*entry)] for entry in pieces],
        "sentencepiece": _ids_of(pieces, Kind.UNKNOWN, Kind.CONTROL, Kind.UNUSED, Kind.BYTE),
    }


def _bpe(pieces: Sequence[Piece], unknown: int, options: Options) -> Definition:
    """A character model is a BPE that merges nothing."""

    def matches(piece: str, kind: int) -> bool:
        # An unused piece takes part in merging, and is split again afterwards. An unused single
        # character can't be split, and so is unknown.
        if len(piece) == 1:
            return kind == Kind.NORMAL
        return options.model_type == "bpe" and kind in (Kind.NORMAL, Kind.UNUSED)

    scores = {piece: score for piece, score, kind in pieces if matches(piece, kind)}
    unused = _ids_of(pieces, Kind.UNUSED)
    usable = scores.keys() - {pieces[token_id][0] for token_id in unused}
    merges = merges_of((piece for piece in scores if piece in usable), usable)
    # Of equal scores SentencePiece takes the leftmost, which is the one that has grown longest.
    merges.sort(key=lambda pair: (-scores[pair[0] + pair[1]], -len(pair[0]), -len(pair[1])))
    model: Definition = {
        "type": "BPE",
        "unk_token": pieces[unknown][0],
        "fuse_unk": True,
        "vocab": {piece: token_id for token_id, (piece, _, _) in enumerate(pieces)},
        "merges": merges,
    }
    if unused or not _merges_suffice(pieces, scores):
        rank_of = {score: n for n, score in enumerate(sorted({*scores.values()}, reverse=True))}
        ranks = [rank_of[scores[piece]] if piece in scores else None for piece, _, _ in pieces]
        model["sentencepiece"] = {"ranks": ranks, "unused": unused}
    return model


def _merges_suffice(pieces: Sequence[Piece], scores: dict[str, float]) -> bool:
    """Whether a list of merges gives SentencePiece's ids, as it does for most trained models."""
    reserved = (pieces[token_id][0] for token_id in _ids_of(pieces, Kind.UNKNOWN, Kind.CONTROL))
    if any(len(piece) == 1 for piece in reserved):
        return False
    # A merge can't name a character that is no piece. A user-defined one never merges.
    user_defined = {pieces[token_id][0] for token_id in _ids_of(pieces, Kind.USER_DEFINED)}
    if set("".join(scores)) - scores.keys() - user_defined:
        return False
    # SentencePiece breaks a tie of scores by position, which a list of merges can't express. Only
    # for pieces that are all markers does the order of the merges give the same result.
    merged = {piece: score for piece, score in scores.items() if len(piece) > 1}
    counts = Counter(merged.values())
    return not any(counts[score] > 1 and piece.strip(MARKER) for piece, score in merged.items())


def _added_tokens(pieces: Sequence[Piece], *, with_user_defined: bool) -> list[Definition]:
    tokens: list[Definition] = []
    for piece, _, kind in pieces:
        if kind in (Kind.CONTROL, Kind.UNKNOWN):
            tokens.append({"content": piece, "special": True, "sentencepiece": ""})
        elif kind == Kind.USER_DEFINED and with_user_defined:
            tokens.append({"content": piece, "sentencepiece": piece})
    return tokens


def _replace(kind: str, pattern: str, content: str) -> Definition:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def _normalizer(options: Options, protected: list[str]) -> Definition:
    spacing = Spacing(
        space=MARKER if options.escape_whitespaces else " ",
        prefix=options.add_dummy_prefix and not options.treat_whitespace_as_suffix,
        suffix=options.add_dummy_prefix and options.treat_whitespace_as_suffix,
        squeeze=options.remove_extra_whitespaces,
    )
    steps: list[Definition] = []
    if options.normalization_rules:
        charsmap = base64.b64encode(options.normalization_rules).decode()
        steps.append(
            {"type": "Precompiled", "precompiled_charsmap": charsmap, "sentencepiece": protected}
        )
    if spacing.prefix:
        steps.append({"type": "Prepend", "prepend": " "})
    elif spacing.squeeze:
        steps.append(_replace("Regex", r"\A +", ""))
    if spacing.squeeze:
        steps.append(_replace("Regex", " +", spacing.space))
        steps.append(_replace("Regex", rf"{spacing.space}+\z", ""))
    else:
        steps.append(_replace("String", " ", spacing.space))
    if spacing.suffix:
        steps.append(_replace("Regex", r"(?<=[\s\S])\z", spacing.space))
    sequence = {"type": "Sequence", "normalizers": steps}
    # The steps are exact unless a match can be empty or hold spaces side by side.
    keeps_spaces = spacing.squeeze and any("  " in piece for piece in protected)
    if options.normalization_rules or spacing.suffix or keeps_spaces:
        return sequence | {"sentencepiece": spacing._asdict() | {"protected": protected}}
    return sequence


def _decoder(options: Options, unk_piece: str) -> Definition:
    steps = [
        _replace("String", MARKER, " "),
        *[{"type": "ByteFallback"}] * options.byte_fallback,
        {"type": "Fuse"},
    ]
    strip = "none"
    if options.add_dummy_prefix:
        steps.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
        strip = "first"
    exact = {
        "unk_piece": unk_piece,
        "unk_surface": options.unk_surface,
        "byte_fallback": options.byte_fallback,
        "strip": "each" if options.remove_extra_whitespaces else strip,
        "precompiled_charsmap": base64.b64encode(options.denormalization_rules).decode(),
    }
    return {"type": "Sequence", "decoders": steps, "sentencepiece": exact}


def _template(pieces: Sequence[Piece], token_id: int, *, last: bool) -> Definition | None:
    """As in iree_tokenizers, a Unigram ends each text with EOS, and a BPE starts it with BOS."""
    if token_id not in _ids_of(pieces, Kind.CONTROL, Kind.USER_DEFINED):
        return None
    name = pieces[token_id][0]
    before, after = (None, name) if last else (name, None)
    return framing_template(before, after, {name: token_id}, pair_type_id=int(not last))
