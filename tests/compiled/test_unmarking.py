"""Models that read spaces as markers, against the reference and the plain path."""

import json
import random

import pytest
import tokenizers
from support import pipelines

from pytok_port import Tokenizer, kernels
from pytok_port.cli.parity import differences

pytestmark = pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")

MARK = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
PREPEND = {"type": "Prepend", "prepend": "▁"}
SPLIT = {"type": "Split", "pattern": {"String": " "}, "behavior": "Removed", "invert": False}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
DIGITS = {"type": "Digits", "individual_digits": True}
FLAGS = dict.fromkeys(["single_word", "lstrip", "rstrip", "special"], False)


def normalizers(*steps):
    return {"normalizer": {"type": "Sequence", "normalizers": list(steps)}}


def pre_tokenizers(*steps):
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": list(steps)}}


def added(content, *, normalized):
    return {"added_tokens": [{"id": 0, "content": content, "normalized": normalized, **FLAGS}]}


# Each has whether the kernels may leave its spaces as they are.
SHAPES = [
    (normalizers(PREPEND, MARK), True),
    ({"normalizer": MARK, "pre_tokenizer": SPLIT} | added("\n", normalized=False), True),
    (pre_tokenizers(METASPACE) | added("a b", normalized=True), True),
    (pre_tokenizers(DIGITS, METASPACE | {"prepend_scheme": "always"}), True),
    (normalizers(MARK, PREPEND), False),
    (normalizers(MARK) | added("a b", normalized=True), False),
    (normalizers(MARK) | pre_tokenizers(SPLIT | {"invert": True}), False),
    (normalizers(MARK) | pre_tokenizers(SPLIT | {"pattern": {"String": "▁"}}), False),
    (pre_tokenizers(METASPACE | {"split": True}), False),
    (pre_tokenizers(METASPACE | {"replacement": "a"}), False),
    ({}, False),
]


def random_model(rng):
    """A space is a token too, which no marked text may give."""
    tokens, merges = [*"abc▁▁▁ é中"], []
    for _ in range(rng.randrange(40)):
        merges.append([rng.choice(tokens), rng.choice(tokens)])
        tokens.append("".join(merges[-1]))
    tokens += [f"<0x{byte:02X}>" for byte in range(256)]
    vocab = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
    return {"type": "BPE", "vocab": vocab, "merges": merges, "byte_fallback": True}


@pytest.mark.parametrize(("shape", "leaves_spaces"), SHAPES)
def test_spaces_and_markers_give_the_same_tokens(shape, leaves_spaces):
    for seed in range(25):
        rng = random.Random(seed)
        document = json.dumps({"model": random_model(rng), **shape})
        ours, reference = Tokenizer.from_buffer(document), tokenizers.Tokenizer.from_str(document)
        pipeline = ours._engine.pipeline
        plain = pipeline.plain_encoder()
        for _ in range(10):
            text = pipelines.text(rng) + "".join(rng.choices("ab  ▁é中с", k=rng.randrange(20)))
            # A normalized added token decodes as it was written, unlike in the reference.
            assert set(differences(ours, reference, [text])) <= {"decoded text"}, (seed, text)
            assert pipeline.encoder.ids(text.encode()) == plain.ids(text.encode()), (seed, text)
            assert pipeline.words(text.encode()) == plain.words(text.encode()), (seed, text)
        assert ("kernel" in vars(pipeline.model.reading_spaces)) is leaves_spaces
