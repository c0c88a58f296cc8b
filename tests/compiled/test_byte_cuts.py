"""Byte-level words that are cut between characters, against the reference."""

import json
import random

import pytest
import tokenizers

from pytok_port import Tokenizer, kernels
from pytok_port.cli.parity import differences
from pytok_port.text.byte_alphabet import ALPHABET, to_byte_chars

pytestmark = pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")

# Some share their first or last bytes, and each width is here.
CHARS = "aéжс中丮文の😀"
BYTE_LEVEL = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}


def random_model(rng):
    """Tokens start and end anywhere in a character, and no merges lead to some of them."""
    tokens, merges = dict.fromkeys(ALPHABET), []
    sample = list(to_byte_chars("".join(rng.choices(CHARS, k=60)).encode()))
    for _ in range(rng.randrange(30)):
        at = rng.randrange(len(sample) - 1)
        merges.append(sample[at : at + 2])
        sample[at : at + 2] = ["".join(merges[-1])]
        tokens[sample[at]] = None
    for _ in range(rng.randrange(3)):
        tokens[to_byte_chars("".join(rng.choices(CHARS, k=rng.randint(1, 3))).encode())] = None
    if rng.random() < 0.1:
        tokens.pop(to_byte_chars(b"\x80"))
        merges = [pair for pair in merges if to_byte_chars(b"\x80") not in pair]
    vocab = {token: number for number, token in enumerate(tokens)}
    return {"type": "BPE", "vocab": vocab, "merges": merges, "ignore_merges": rng.random() < 0.5}


def test_cut_words_give_the_tokens_of_whole_words(seeds):
    cut_models = 0
    for seed in seeds:
        rng = random.Random(seed)
        document = json.dumps({"model": random_model(rng), "pre_tokenizer": BYTE_LEVEL})
        ours, reference = Tokenizer.from_buffer(document), tokenizers.Tokenizer.from_str(document)
        for _ in range(10):
            text = "".join(rng.choices(CHARS, k=rng.choice([1, 2, 3, 8, 40])))
            assert list(differences(ours, reference, [text])) == [], (seed, text)
        cut_models += ours._engine.pipeline.model.kernel_byte_cut() is not None
    assert cut_models > len(seeds) // 2
