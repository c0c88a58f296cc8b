"""A byte-fallback BPE of Mistral's size and shape, made from the pieces of T5."""

import json
import random
from pathlib import Path

import pytest
import tokenizers
from huggingface_hub import hf_hub_download
from support import pipelines

from pytok_port import Tokenizer, kernels
from pytok_port.cli.parity import differences

SPACES_TO_MARKS = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
# Both ways to mark spaces give the model a whole text as one word.
SHAPES = {
    "normalizer": {
        "type": "Sequence",
        "normalizers": [{"type": "Prepend", "prepend": "▁"}, SPACES_TO_MARKS],
    },
    "pre_tokenizer": {
        "type": "Metaspace",
        "replacement": "▁",
        "prepend_scheme": "first",
        "split": False,
    },
}
DECODER = {
    "type": "Sequence",
    "decoders": [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ],
}


@pytest.fixture(scope="module")
def model():
    t5 = json.loads(Path(hf_hub_download("google-t5/t5-small", "tokenizer.json")).read_bytes())
    pieces = [piece for piece, _ in t5["model"]["vocab"] if not piece.startswith("<")]
    pieces += ["▁" * 8, "of▁the"]
    # With its prefixes and characters in the vocabulary, merges can reach each piece.
    prefixes = [piece[:stop] for piece in pieces for stop in range(1, len(piece) + 1)]
    learned = dict.fromkeys([*prefixes, *"".join(pieces)])
    merges = [
        [token[:cut], token[cut:]]
        for token in learned
        for cut in range(1, len(token))
        if token[:cut] in learned and token[cut:] in learned
    ]
    tokens = ["<unk>", "<s>", *(f"<0x{byte:02X}>" for byte in range(256)), *learned]
    # Some ids must not fit in 16 bits.
    assert len(tokens) > 2**16
    return {
        "type": "BPE",
        "vocab": {token: token_id for token_id, token in enumerate(tokens)},
        "merges": merges,
        "unk_token": "<unk>",
        "fuse_unk": True,
        "byte_fallback": True,
    }


@pytest.fixture(scope="module", params=SHAPES)
def ours(request, model):
    added_tokens = [{"content": "<s>", "special": True, "normalized": False}]
    shape = {request.param: SHAPES[request.param]}
    return Tokenizer(model, added_tokens=added_tokens, decoder=DECODER, **shape)


@pytest.fixture(scope="module")
def texts(prose):
    rng = random.Random(0)
    odd = [pipelines.text(rng, 80) for _ in range(100)]
    return [prose[:20_000], prose[-6000:], "Größe 中文 😀 <0x41> " * 50, "e" * 5000, *odd]


def test_every_field_equals_the_reference(ours, texts):
    reference = tokenizers.Tokenizer.from_str(ours.to_json())
    for text in texts:
        assert list(differences(ours, reference, [text])) == [], text[:80]


def test_a_character_outside_the_vocabulary_becomes_its_bytes_and_comes_back(ours, prose):
    encoding = ours.encode("the中")
    assert encoding.tokens[-3:] == ["<0xE4>", "<0xB8>", "<0xAD>"]
    assert encoding.offsets[-3:] == [(3, 6)] * 3
    text = "中😀\0\n" + prose[:5000]
    assert ours.decode(ours.encode_ids(text)) == text


@pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")
def test_the_kernels_equal_the_plain_path(ours, texts):
    assert ours.compiled_stages()["model"]
    pipeline = ours._engine.pipeline
    plain = pipeline.plain_encoder()
    for text in map(str.encode, texts):
        assert pipeline.encoder.encode(text) == plain.encode(text), text[:80]
        assert pipeline.encoder.ids(text) == plain.ids(text), text[:80]
