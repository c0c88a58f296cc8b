"""The models of tokenizer.json, and their flat form for the wire."""

import msgpack

from pytok_port.components.definition import Definition, Fields
from pytok_port.components.models.base import Model
from pytok_port.components.models.bpe import BPE
from pytok_port.components.models.scored_bpe import ScoredBPE
from pytok_port.components.models.unigram import Unigram
from pytok_port.components.models.vocabulary import Vocabulary
from pytok_port.components.models.wordlevel import WordLevel
from pytok_port.components.models.wordpiece import WordPiece
from pytok_port.errors import TokenizerError
from pytok_port.limits import Limits
from pytok_port.table_cache import UNSHARED, Tables

__all__ = ["Model", "pack_model", "read_model", "unpack_model", "write_model"]

_KINDS: dict[str, type[Model]] = {
    "BPE": BPE,
    "Unigram": Unigram,
    "WordLevel": WordLevel,
    "WordPiece": WordPiece,
}
_TELLTALES = {"merges": "BPE", "max_input_chars_per_word": "WordPiece"}
# A tokenizer value that a client has stored holds a packed model, so this format is permanent.
_PACKED_FORMAT = 1


def _kind(fields: Fields) -> type[Model]:
    by_vocab = "Unigram" if isinstance(fields.data.get("vocab"), list) else "WordLevel"
    kind = _KINDS[fields.kind(_KINDS, _TELLTALES | {"vocab": by_vocab})]
    return ScoredBPE if kind is BPE and "sentencepiece" in fields.data else kind


def read_model(data: object, limits: Limits, path: str = "model") -> Model:
    fields = Fields(data, path)
    kind = _kind(fields)
    return kind(fields, *kind.read_tables(Fields(data, path), limits))


def write_model(model: Model) -> Definition:
    return model.definition | model.write_tables()


def pack_model(model: Model) -> bytes:
    vocabulary = model.vocabulary
    tables = [vocabulary.tokens, vocabulary.ids.tobytes(), model.table]
    packed: bytes = msgpack.packb([_PACKED_FORMAT, model.definition, *tables])
    return packed


def unpack_model(packed: object, limits: Limits, tables: Tables = UNSHARED) -> Model:
    """Rebuild a model from the unpacked msgpack that `pack_model` wrote."""
    match packed:
        case [
            version,
            options,
            bytes() | memoryview() as tokens,
            bytes() | memoryview() as ids,
            bytes() | memoryview() as table,
        ] if version == _PACKED_FORMAT:
            fields = Fields(options, "model")
            return _kind(fields)(fields, Vocabulary(tokens, ids, limits, tables), table)
    raise TokenizerError("model: not a packed model of a known format")
