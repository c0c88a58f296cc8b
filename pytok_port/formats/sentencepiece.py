"""SentencePiece's .model files, Unigram and BPE."""

import base64
from array import array
from enum import IntEnum
from typing import Any

from pytok_port.components.definition import Definition
from pytok_port.components.models.base import MARKER
from pytok_port.components.post_processors import framing_template
from pytok_port.engine import Engine
from pytok_port.errors import TokenizerError
from pytok_port.formats import tokenizer_json
from pytok_port.formats.merges import merges_of
from pytok_port.limits import Limits
from pytok_port.sources.file import Source

_UNIGRAM, _BPE = 1, 2


class _Kind(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4


def read(source: Source, limits: Limits) -> Engine:
    # protobuf takes longer to import than a worker does to start.
    from pytok_port.formats.sentencepiece_proto import parse  # noqa: PLC0415

    source.refuse_impostors()
    proto = parse(source.data)
    trainer = proto.trainer_spec
    if trainer.model_type not in (_UNIGRAM, _BPE):
        raise TokenizerError("only Unigram and BPE .model files are supported, not word or char")
    if trainer.treat_whitespace_as_suffix or not proto.normalizer_spec.escape_whitespaces:
        raise TokenizerError("treat_whitespace_as_suffix and unescaped whitespace are unsupported")
    try:
        pieces = [(entry.piece.decode(), entry.score, entry.type) for entry in proto.pieces]
    except UnicodeDecodeError:
        raise TokenizerError("a piece is not valid UTF-8") from None
    unknown = next((n for n, (_, _, kind) in enumerate(pieces) if kind == _Kind.UNKNOWN), None)
    if unknown is None:
        raise TokenizerError("the model has no unknown piece")

    unigram = trainer.model_type == _UNIGRAM
    model = _unigram(pieces, unknown) if unigram else _bpe(pieces, unknown)
    user_defined = [piece for piece, _, kind in pieces if kind == _Kind.USER_DEFINED]
    document = {
        "added_tokens": _added_tokens(pieces, with_user_defined=not unigram),
        "normalizer": _normalizer(proto.normalizer_spec, user_defined),
        "post_processor": _template(
            pieces, trainer.eos_id if unigram else trainer.bos_id, last=unigram
        ),
        "decoder": _decoder(proto.normalizer_spec, byte_fallback=trainer.byte_fallback),
        "model": model | {"byte_fallback": trainer.byte_fallback},
    }
    return tokenizer_json.build(document, limits)


_Piece = tuple[str, float, int]


def _unigram(pieces: list[_Piece], unknown: int) -> Definition:
    def score(piece: str, stored: float, kind: int) -> float:
        bonus = array("f", [0.1 * (len(piece.encode()) - 1)])[0]
        return bonus if kind == _Kind.USER_DEFINED else stored

    matched = (_Kind.NORMAL, _Kind.USER_DEFINED)
    return {
        "type": "Unigram",
        "unk_id": unknown,
        "vocab": [[entry[0], score(*entry)] for entry in pieces],
        "sentencepiece": [n for n, (_, _, kind) in enumerate(pieces) if kind not in matched],
    }


def _bpe(pieces: list[_Piece], unknown: int) -> Definition:
    scores = {piece: score for piece, score, kind in pieces if kind == _Kind.NORMAL}
    merges = merges_of(scores, scores)
    # Of equal scores SentencePiece takes the leftmost, which is the one that has grown longest.
    merges.sort(key=lambda pair: (-scores[pair[0] + pair[1]], -len(pair[0]), -len(pair[1])))
    return {
        "type": "BPE",
        "unk_token": pieces[unknown][0],
        "fuse_unk": True,
        "vocab": {piece: token_id for token_id, (piece, _, _) in enumerate(pieces)},
        "merges": merges,
    }


def _added_tokens(pieces: list[_Piece], *, with_user_defined: bool) -> list[Definition]:
    tokens: list[Definition] = []
    for piece, _, kind in pieces:
        if kind in (_Kind.CONTROL, _Kind.UNKNOWN):
            tokens.append({"content": piece, "special": True, "sentencepiece": ""})
        elif kind == _Kind.USER_DEFINED and with_user_defined:
            tokens.append({"content": piece, "sentencepiece": piece})
    return tokens


def _replace(kind: str, pattern: str, content: str) -> Definition:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def _normalizer(spec: Any, protected: list[str]) -> Definition:
    steps: list[Definition] = []
    if spec.precompiled_charsmap:
        charsmap = base64.b64encode(spec.precompiled_charsmap).decode()
        steps.append(
            {"type": "Precompiled", "precompiled_charsmap": charsmap, "sentencepiece": protected}
        )
    if spec.add_dummy_prefix:
        steps.append({"type": "Prepend", "prepend": " "})
    elif spec.remove_extra_whitespaces:
        steps.append(_replace("Regex", r"\A +", ""))
    if spec.remove_extra_whitespaces:
        steps += [_replace("Regex", " +", MARKER), _replace("Regex", rf"{MARKER}+\z", "")]
    else:
        steps.append(_replace("String", " ", MARKER))
    return {"type": "Sequence", "normalizers": steps}


def _decoder(spec: Any, *, byte_fallback: bool) -> Definition:
    steps = [
        _replace("String", MARKER, " "),
        *[{"type": "ByteFallback"}] * byte_fallback,
        {"type": "Fuse"},
    ]
    if spec.add_dummy_prefix:
        steps.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {"type": "Sequence", "decoders": steps}


def _template(pieces: list[_Piece], token_id: int, *, last: bool) -> Definition | None:
    """As in iree_tokenizers, a Unigram ends each text with EOS, and a BPE starts it with BOS."""
    if not 0 <= token_id < len(pieces):
        return None
    name = pieces[token_id][0]
    before, after = (None, name) if last else (name, None)
    return framing_template(before, after, {name: token_id}, pair_type_id=int(not last))
