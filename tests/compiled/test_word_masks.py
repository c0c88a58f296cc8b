"""The patterns that are split by masks give what backtracking does."""

import random
from itertools import chain, pairwise

import pytest

from pytok_port import Tokenizer, kernels
from pytok_port.formats.gguf import pre_tokenizers as gguf_pre_tokenizers
from pytok_port.formats.tiktoken.encodings import ENCODINGS
from pytok_port.patterns.pattern import from_regex
from pytok_port.patterns.word_rules import Role

pytestmark = pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")

# Each role has characters of each width here, and the contractions have their odd spellings.
FRAGMENTS = [
    *"aZslrevtmd",
    *"éÉж茶の𐐀ſǅʰ\u0301",
    *"1٣３𝟑½",
    *"./(_$'''“，€😀",
    *"     \t\n\n\r\x0b\x85\xa0\u3000\u2028",
    *"\x00\x1c\x7f\xad\u200d\ue000",
    *["'s", "'LL", "'re", "\r\n", "word", "1234", "    ", "\n    "],
]


def random_text(rng):
    """Most texts draw on a few fragments, so that each run and each meeting of two comes often."""
    fragments = rng.sample(FRAGMENTS, rng.choice([2, 3, 5, 8, 20]))
    counts = [1] * 30 + [2, 3, 4, 30, 70]
    return "".join(rng.choice(fragments) * rng.choice(counts) for _ in range(rng.randrange(70)))


PUBLISHED = sorted(
    {encoding.pattern for encoding in ENCODINGS.values()}
    | {source for rules in gguf_pre_tokenizers.RULES.values() for source in rules.patterns}
)
# A pattern for words cuts this sample in one of these ways.
SAMPLE = "a-b two        three.\n\n\n4"
ENDS = [[".\n\n\n"], [".", "\n\n\n"], [".", "\n\n", "\n"]]
SHAPES = [
    ["a", *middle, " two", " " * 7, " three", *end, "4"]
    for middle in (["-b"], "-b")
    for end in ENDS
]


def pieces_of(source):
    bounds = sorted({0, len(SAMPLE), *chain(*from_regex(source).spans(SAMPLE))})
    return [SAMPLE[start:stop] for start, stop in pairwise(bounds)]


OF_WORDS = [s for s in PUBLISHED if pieces_of(s) in SHAPES]


def assert_splits_as_backtracking_does(source, texts, behavior="Isolated"):
    # The first split leaves words that end in the middle of the text.
    first = {"type": "Split", "pattern": {"String": "$"}, "behavior": "Removed"}
    second = {"type": "Split", "pattern": {"Regex": source}, "behavior": behavior}
    steps = {
        "type": "Sequence",
        "pretokenizers": [first, second | {"invert": behavior == "Removed"}],
    }
    pipeline = Tokenizer({"type": "WordLevel", "vocab": {}}, pre_tokenizer=steps)._engine.pipeline
    plain = pipeline.plain_encoder()
    for text in texts:
        assert pipeline.encoder.words(text.encode()) == plain.words(text.encode()), (source, text)


@pytest.mark.parametrize("source", OF_WORDS, ids=range(len(OF_WORDS)))
def test_each_published_pattern_for_words_is_split_by_masks(source, seeds, prose):
    pattern, rng = from_regex(source), random.Random(0)
    roles = {pattern.mask_rules.ascii_roles[pattern.automaton.class_of[c]] for c in b"aZ ._'/\n\t"}
    assert Role.UNSURE not in roles
    texts = [random_text(rng) for _ in range(10 * len(seeds))]
    texts += [prose[start : start + 1500] for start in range(0, len(prose), 30_000)]
    assert_splits_as_backtracking_does(source, texts)
    assert_splits_as_backtracking_does(source, texts[:100], "Removed")


def random_pattern(rng):
    """One like the published patterns, with each choice made anew, and at times an odd option."""
    ending = rng.choice(["", "(?i:'s|'ll)", "(?:['’]re|_t)"])
    lead = rng.choice([" ?", r"[^\r\n\p{L}\p{N}]?", r"[^\r\n\p{L}\p{N}]?+", r"[ \t]?", r"\s?"])
    upper, lower = r"[\p{Lu}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lo}\p{M}]"
    words = rng.choice(
        [
            [rf"{lead}\p{{L}}+"],
            [rf"{lead}[\p{{L}}\p{{M}}]+{ending and ending + '?'}"],
            [f"{lead}{upper}*{lower}+{ending and ending + '?'}", f"{lead}{upper}+{lower}*"],
            ["[!-/][A-Z]*[a-z]+", rf"{lead}\p{{Lu}}*\p{{Ll}}+", rf"{lead}\p{{Lu}}+"],
            ["[!-/][A-Za-z]+", rf"{lead}\p{{L}}+"],
        ]
    )
    options = [
        *filter(None, [ending]),
        *words,
        rng.choice(["", " ?"]) + r"\p{N}" + rng.choice(["", "+", "{1,2}", "{1,3}", "{1,9}", "{3}"]),
        r" ?[^\s\p{L}\p{N}]+" + rng.choice(["", r"[\r\n]*", r"[\r\n/]*", r"\n?"]),
        *rng.choice([[], [r"\s*[\r\n]+"], [r"\s+\z", r"\s*[\r\n]"]]),
        r"\s+(?!\S)",
        rng.choice([r"\s+", r"\s"]),
    ]
    if rng.random() < 0.4:
        odd = [r"\p{Han}+", "_+", r"\.1", r"\t\t", r"\(\p{L}", "1a", r"é\.", r"\r\n", r"Z(?=\.)"]
        options.insert(rng.randrange(len(options)), rng.choice(odd))
    return "|".join(options)


def test_any_pattern_gives_its_own_matches_whether_or_not_it_gets_masks(seeds):
    masked = 0
    for seed in seeds:
        rng = random.Random(seed)
        source = random_pattern(rng)
        if from_regex(source).mask_rules:
            masked += 1
            assert_splits_as_backtracking_does(source, [random_text(rng) for _ in range(60)])
    assert len(seeds) // 8 < masked < len(seeds)
