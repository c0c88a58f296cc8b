"""The fields of SentencePiece's protobuf messages that decide how text is encoded and decoded."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from pytok_port.errors import TokenizerError

# For each message, each field's name, number, type and default.
_MESSAGES: dict[str, list[tuple[str, int, str, str | None]]] = {
    "Piece": [("piece", 1, "bytes", None), ("score", 2, "float", None), ("type", 3, "int32", "1")],
    "Trainer": [
        ("model_type", 3, "int32", "1"),
        ("treat_whitespace_as_suffix", 24, "bool", None),
        ("byte_fallback", 35, "bool", None),
        ("bos_id", 41, "int32", "1"),
        ("eos_id", 42, "int32", "2"),
        ("unk_surface", 44, "bytes", r" \342\201\207 "),
    ],
    "Normalizer": [
        ("precompiled_charsmap", 2, "bytes", None),
        ("add_dummy_prefix", 3, "bool", "true"),
        ("remove_extra_whitespaces", 4, "bool", "true"),
        ("escape_whitespaces", 5, "bool", "true"),
    ],
    "Model": [
        ("pieces", 1, "Piece", None),
        ("trainer_spec", 2, "Trainer", None),
        ("normalizer_spec", 3, "Normalizer", None),
        ("denormalizer_spec", 5, "Normalizer", None),
    ],
}


@cache
def _model_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="model.proto")
    for name, fields in _MESSAGES.items():
        described = file.message_type.add(name=name)
        for field_name, number, kind, default in fields:
            nested = kind in _MESSAGES
            described.field.add(
                name=field_name,
                number=number,
                label="LABEL_REPEATED" if field_name == "pieces" else "LABEL_OPTIONAL",
                type="TYPE_MESSAGE" if nested else f"TYPE_{kind.upper()}",
                type_name=f".{kind}" if nested else None,
                default_value=default,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


def parse(data: bytes) -> Any:
    problem = TokenizerError("not a SentencePiece model, or one that is cut off")
    try:
        model = _model_class().FromString(data)
    except message.DecodeError:
        raise problem from None
    # The specs come last, so a file cut between two pieces parses, but lacks them.
    if not model.HasField("normalizer_spec"):
        raise problem
    return model
