"""The patterns that are split by masks give what backtracking does."""

import random

import pytest

from pytok_port import Tokenizer, kernels
from pytok_port.patterns.pattern import from_regex
from pytok_port.patterns.word_rules import RULES

pytestmark = pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")

# Each role has characters of each width here, and the contractions have their odd spellings.
FRAGMENTS = [
    *"aZslrevtmd",
    *"éж茶𐐀ſ\u0301",
    *"1٣３𝟑½",
    *".(_$'''“，€😀",
    *"     \t\n\n\r\x0b\x85\xa0\u3000\u2028",
    *"\x00\x1c\x7f\xad\u200d\ue000",
    *["'s", "'LL", "'re", "\r\n", "word", "1234", "    ", "\n    "],
]


def random_text(rng):
    """Most texts draw on a few fragments, so that each run and each meeting of two comes often."""
    fragments = rng.sample(FRAGMENTS, rng.choice([2, 3, 5, 8, 20]))
    counts = [1] * 30 + [2, 3, 4, 30, 70]
    return "".join(rng.choice(fragments) * rng.choice(counts) for _ in range(rng.randrange(70)))


@pytest.mark.parametrize("source", RULES, ids=range(len(RULES)))
def test_masks_give_the_plain_words(source, seeds, prose):
    assert from_regex(source).masked_kernel() is not None
    # The first split leaves words that end in the middle of the text.
    first = {"type": "Split", "pattern": {"String": "$"}, "behavior": "Removed"}
    second = {"type": "Split", "pattern": {"Regex": source}, "behavior": "Isolated"}
    steps = {"type": "Sequence", "pretokenizers": [first, second]}
    pipeline = Tokenizer({"type": "WordLevel", "vocab": {}}, pre_tokenizer=steps)._engine.pipeline
    plain = pipeline.plain_encoder()
    rng = random.Random(0)
    texts = [random_text(rng) for _ in range(20 * len(seeds))]
    for text in texts + [prose[start : start + 1500] for start in range(0, len(prose), 15_000)]:
        assert pipeline.encoder.words(text.encode()) == plain.words(text.encode()), text
