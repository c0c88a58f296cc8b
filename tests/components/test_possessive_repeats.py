"""A possessive repeat never gives back what it took, on the automaton or the backtracker."""

import itertools

import pytest
import tokenizers

from pytok_port import Tokenizer
from pytok_port.patterns.pattern import from_regex

# The automaton can run a possessive repeat of single characters.
ON_AUTOMATON = [
    r"a++",
    r"a++a",
    r"a++b",
    r"a*+ab|b",
    r"a?+a",
    r"a?+b",
    r"[ab]++b|a",
    r"[^b]?+é",
    r"(?:a++b)+",
    r"(?i:A++)b",
    r"\s++(?!a)|b",
    r"[^\r\n\p{L}]?+\p{L}++| ++",
]
ON_BACKTRACKER = [r"(?:ab)++a", r"(?:a|ab)++b", r"(?:ab)?+a", r"(?:ab)*+ab|b", r"(?<=b)a++a?"]
# In Oniguruma, a + after an interval repeats it again and is not possessive.
NOT_POSSESSIVE = [r"a{1,2}+a", r"a{2}+"]
TEXTS = ["".join(chars) for size in range(6) for chars in itertools.product("ab é", repeat=size)]


@pytest.mark.parametrize("source", ON_AUTOMATON + ON_BACKTRACKER + NOT_POSSESSIVE)
def test_both_engines_match_as_the_reference(source):
    pattern = from_regex(source)
    if source not in NOT_POSSESSIVE:
        assert (pattern.automaton is not None) == (source in ON_AUTOMATON)
    ours = Tokenizer(
        {"type": "WordLevel", "vocab": {"<unk>": 0}},
        pre_tokenizer={
            "type": "Split",
            "pattern": {"Regex": source},
            "behavior": "Removed",
            "invert": True,
        },
    )
    reference = tokenizers.Tokenizer.from_str(ours.to_json())
    for text in TEXTS:
        spans = reference.encode(text).offsets
        assert list(pattern.spans(text)) == spans, text
        in_bytes = [tuple(len(text[:bound].encode()) for bound in span) for span in spans]
        assert ours.encode(text).offsets == in_bytes, text
