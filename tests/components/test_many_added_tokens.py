"""Added tokens are read and normalized in bulk, with the results of taking one at a time."""

import random

from support import pipelines

from pytok_port import TokenizerError
from pytok_port.components.added_tokens import AddedToken, read_added_tokens
from pytok_port.components.normalizers import read_normalizer

ODD_VALUES = [None, True, 0, 1, -1, 2**32 - 1, 2**32, 1.0, "", "x", "\ud800", [], {}]


def entry(rng):
    flags = ("single_word", "lstrip", "rstrip", "normalized", "special")
    fields = {name: rng.random() < 0.5 for name in flags}
    fields |= {"id": rng.randrange(9), "sentencepiece": rng.choice(["", "x"])}
    fields = {name: value for name, value in fields.items() if rng.random() < 0.7}
    fields["content"] = pipelines.text(rng, 4)
    if rng.random() < 0.2:
        fields[rng.choice(AddedToken._fields)] = rng.choice(ODD_VALUES)
    return fields if rng.random() < 0.98 else rng.choice(ODD_VALUES)


def outcome(read, items):
    try:
        # The text of the tokens tells 1 from True.
        return repr(read(items))
    except TokenizerError as error:
        return str(error)


def one_by_one(items):
    return [AddedToken.read(item, f"added_tokens[{index}]") for index, item in enumerate(items)]


def test_reading_gives_the_same_tokens_and_errors():
    rng = random.Random(0)
    lists = [[entry(rng) for _ in range(rng.randrange(5))] for _ in range(2000)]
    expected = [outcome(one_by_one, items) for items in lists]
    assert [outcome(read_added_tokens, items) for items in lists] == expected
    assert 200 < sum(text.startswith("added_tokens[") for text in expected) < 1000


def test_normalizing_gives_the_same_texts(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        definition = pipelines._component(rng, pipelines.NORMALIZERS, "normalizers")
        normalizer = read_normalizer(definition or {"type": "NFKD"})
        texts = [pipelines.text(rng, 6) for _ in range(60)]
        assert normalizer.normalize_all(texts) == list(map(normalizer.normalize, texts)), seed
