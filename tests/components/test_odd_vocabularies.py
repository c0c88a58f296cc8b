"""Vocabularies and maps that no trainer would make. `make sanitize` runs these too."""

import base64
import random

import pytest
from support import pipelines

from pytok_port import Tokenizer, TokenizerError, kernels

pytestmark = pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")

TOKENS = [
    "",
    "a",
    "b",
    "ab",
    "ba",
    "##",
    "##a",
    "\0",
    "▁",
    "▁a",
    "a▁",
    "Ġ",
    "<0x61>",
    "😀",
    "a" * 300,
]


def outcome(function, text):
    try:
        return function(text)
    except TokenizerError as error:
        return str(error)


def assert_paths_agree(tokenizer, texts, seed):
    pipeline = tokenizer._engine.pipeline
    plain = pipeline.plain_encoder()
    for text in map(str.encode, texts * 2):
        assert outcome(pipeline.encoder.encode, text) == outcome(plain.encode, text), (seed, text)
        assert outcome(pipeline.encoder.ids, text) == outcome(plain.ids, text), (seed, text)


def odd_model(rng):
    tokens = rng.sample(TOKENS, rng.randrange(len(TOKENS)))
    vocab = dict(zip(tokens, rng.sample(range(rng.choice([20, 70_000])), len(tokens)), strict=True))
    merges = [[a, b] for a in tokens for b in tokens if a and b and a + b in vocab]
    unknown = rng.choice([*tokens, "absent"])
    pieces = [[token, rng.choice([0.0, 5.0, -1e30, -1.0])] for token in tokens + tokens[:2]]
    return rng.choice(
        [
            {"type": "BPE", "merges": merges, "byte_fallback": True, "vocab": vocab},
            {"type": "BPE", "merges": merges, "unk_token": unknown, "vocab": vocab},
            {"type": "WordPiece", "unk_token": unknown, "vocab": vocab},
            {"type": "WordLevel", "unk_token": unknown, "vocab": vocab},
            {
                "type": "Unigram",
                "unk_id": rng.choice([None, 0]) if pieces else None,
                "vocab": pieces,
            },
        ]
    )


def test_sparse_empty_and_overlong_tokens(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        stage = rng.choice([None, {"type": "ByteLevel"}, {"type": "WhitespaceSplit"}])
        tokenizer = Tokenizer(odd_model(rng), pre_tokenizer=stage)
        texts = ["".join(rng.choices([*TOKENS, " "], k=rng.randrange(6))) for _ in range(6)]
        assert_paths_agree(tokenizer, texts, seed)
        ids = rng.choices([*tokenizer.get_vocab().values(), 19, 2**32 - 1], k=5)
        assert tokenizer.decode(ids) == " ".join(
            t for t in map(tokenizer.id_to_token, ids) if t is not None
        )


def test_a_damaged_character_map(seeds):
    good = pipelines.charsmap()
    for seed in seeds[::5]:
        rng, damaged = random.Random(seed), bytearray(good)
        for _ in range(3000):
            damaged[rng.randrange(4, 20_000)] = rng.randrange(256)
        stage = {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(damaged).decode()}
        stage |= {"sentencepiece": ["ab"]} if seed % 2 else {}
        model = {"type": "Unigram", "unk_id": 0, "vocab": [["?", 0.0], ["a", -1.0]]}
        texts = [pipelines.text(rng, 60) for _ in range(10)]
        assert_paths_agree(Tokenizer(model, normalizer=stage), texts, seed)


def test_the_word_cache_stays_exact_and_bounded_past_its_size(gpt2):
    tokenizer, rng = gpt2.replace(normalizer=None), random.Random(0)
    letters = bytes(32 if byte < 28 else 97 + byte % 26 for byte in range(256))
    sample = rng.randbytes(3000).translate(letters)
    expected = tokenizer._engine.pipeline.plain_encoder().ids(sample)
    for _ in range(12):
        tokenizer.count(rng.randbytes(1_000_000).translate(letters))
        assert tokenizer.encode_ids(sample) == expected
        assert tokenizer._engine.pipeline.size() < 48 * 2**20
