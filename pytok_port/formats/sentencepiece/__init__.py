"""SentencePiece's .model files."""

from collections import Counter
from typing import Any, Literal

from pytok_port.engine import Engine
from pytok_port.errors import TokenizerError
from pytok_port.formats import tokenizer_json
from pytok_port.formats.sentencepiece.pieces import Kind, Options, Piece, document_of
from pytok_port.limits import Limits
from pytok_port.sources.file import Source

_MODEL_TYPES: dict[int, Literal["unigram", "bpe", "char"]] = {1: "unigram", 2: "bpe", 4: "char"}
_WORD = 3
_SPACE_OPTIONS = ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces")


def read(source: Source, limits: Limits) -> Engine:
    # protobuf takes longer to import than a worker does to start.
    from pytok_port.formats.sentencepiece.proto import parse  # noqa: PLC0415

    source.refuse_impostors()
    proto = parse(source.data)
    options = _options(proto)
    pieces = [(_text(entry.piece, "a piece"), entry.score, entry.type) for entry in proto.pieces]
    _check_pieces(pieces)
    _check_bytes(pieces, byte_fallback=options.byte_fallback)
    return tokenizer_json.build(document_of(pieces, options), limits)


def _options(proto: Any) -> Options:
    trainer, denormalizer = proto.trainer_spec, proto.denormalizer_spec
    if trainer.model_type not in _MODEL_TYPES:
        name = "word" if trainer.model_type == _WORD else trainer.model_type
        raise TokenizerError(f"model_type {name} is unsupported; unigram, bpe and char models load")
    for option in _SPACE_OPTIONS:
        # SentencePiece's trainer turns these off, so only an edited file has one.
        if denormalizer.precompiled_charsmap and getattr(denormalizer, option):
            raise TokenizerError(f"denormalizer_spec.{option} is unsupported")
    return Options(
        model_type=_MODEL_TYPES[trainer.model_type],
        byte_fallback=trainer.byte_fallback,
        unk_surface=_text(trainer.unk_surface, "unk_surface"),
        bos_id=trainer.bos_id,
        eos_id=trainer.eos_id,
        treat_whitespace_as_suffix=trainer.treat_whitespace_as_suffix,
        normalization_rules=proto.normalizer_spec.precompiled_charsmap,
        denormalization_rules=denormalizer.precompiled_charsmap,
        **{option: getattr(proto.normalizer_spec, option) for option in _SPACE_OPTIONS},
    )


def _text(data: bytes, name: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise TokenizerError(f"{name} is not valid UTF-8") from None


def _check_pieces(pieces: list[Piece]) -> None:
    counts = Counter(piece for piece, _, _ in pieces)
    if "" in counts:
        raise TokenizerError("a piece is empty")
    if len(counts) < len(pieces):
        raise TokenizerError(f"the piece {counts.most_common(1)[0][0]!r} has more than one id")
    if odd_kinds := {kind for _, _, kind in pieces} - set(Kind):
        raise TokenizerError(f"the piece type {min(odd_kinds)} is unsupported")


def _check_bytes(pieces: list[Piece], *, byte_fallback: bool) -> None:
    found = {piece for piece, _, kind in pieces if kind == Kind.BYTE}
    if found and not byte_fallback:
        raise TokenizerError("the model has byte pieces, but byte_fallback is off")
    if byte_fallback and found != {f"<0x{byte:02X}>" for byte in range(256)}:
        raise TokenizerError("byte_fallback needs the 256 byte pieces <0x00> to <0xFF>")
