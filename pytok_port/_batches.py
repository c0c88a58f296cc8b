"""Encoding a batch of inputs into `Encoding`s, and padding them to one length."""

from collections.abc import Iterable

from pytok_port.encoding import Encoding, from_packed, pad_all
from pytok_port.engine import Engine, footprint
from pytok_port.engine.calls import parallel
from pytok_port.engine.stretches import Stretch
from pytok_port.text.utf8 import Text


def encode(
    engine: Engine,
    inputs: Iterable[Text | tuple[Text, Text]],
    first_index: int | None,
    add_special_tokens: bool,
) -> list[Encoding]:
    """`first_index` is 0 for a batch, and None for one input, whose errors name no index."""

    def build(texts: list[bytes], runs: list[bytes]) -> tuple[Encoding, int]:
        packed = engine.assemble(texts, runs, add_special_tokens)
        gaps = engine.layouts[len(texts), add_special_tokens].gaps
        return from_packed(packed, gaps, texts, engine.limits), footprint.of_encoding(packed)

    encodings, size = [], 0
    for encoding, encoding_size in parallel.encode_each(engine, build, inputs, first_index):
        size += encoding_size
        footprint.check(engine.limits, size, "the results")
        encodings.append(encoding)
    if (padding := engine.padding) is None:
        return encodings
    lengths = list(map(len, encodings))
    target = engine.pad_target(max(lengths, default=0))
    added = sum(max(target - length, 0) for length in lengths)
    size += len(encodings) * footprint.STRETCH + added * footprint.UNEXPANDED_TOKEN
    footprint.check(engine.limits, size, "the padded encodings")
    filler = Stretch.filler(padding.id, padding.type_id, padding.token)
    return list(pad_all(encodings, target, filler, padding.on_left))
