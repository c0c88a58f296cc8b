"""Each Unicode-sensitive component against the reference, on every assigned character."""

import base64

import pytest
import tokenizers
from support import pipelines

from pytok_port import Tokenizer, kernels
from pytok_port.patterns import classes
from pytok_port.unicode.charset import CharSet

SURROGATES = CharSet((0xD800, 0xE000))
# The two planes of private use are alike throughout, so their ends stand for them.
INNER_PRIVATE = CharSet((0xF0010, 0x10FFF0))


def split(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}


STAGES = [
    *(
        ("normalizer", {"type": kind})
        for kind in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Nmt")
    ),
    *(("normalizer", {"type": kind}) for kind in ("StripAccents", "BertNormalizer", "Precompiled")),
    *(("pre_tokenizer", {"type": kind}) for kind in ("ByteLevel", "BertPreTokenizer", "Digits")),
    *(("pre_tokenizer", {"type": kind}) for kind in ("Whitespace", "WhitespaceSplit")),
    *(("pre_tokenizer", {"type": kind}) for kind in ("Punctuation", "UnicodeScripts")),
    ("pre_tokenizer", split(r"\p{Lu}|\p{Ll}1|a\p{M}|a\p{P}1|\p{S}1a")),
    ("pre_tokenizer", split(r"\w+|\s")),
]


@pytest.fixture(scope="module")
def texts():
    assigned = ~classes.named("p", "cn") & ~SURROGATES & ~INNER_PRIVATE
    chars = [chr(code) for span in assigned.ranges() for code in range(*span)]
    assert "\ua7cb" in chars
    # The plain path would take minutes for all of them.
    chars = chars if kernels.ENABLED else chars[::53]
    return ["".join(f"a{c}1" for c in chars[at : at + 200]) for at in range(0, len(chars), 200)]


@pytest.mark.parametrize(
    ("role", "stage"), STAGES, ids=lambda v: v if type(v) is str else v["type"]
)
def test_every_character_equals_the_reference(texts, role, stage):
    if stage["type"] == "Precompiled":
        stage = stage | {"precompiled_charsmap": base64.b64encode(pipelines.charsmap()).decode()}
    ours = Tokenizer({"type": "WordLevel", "vocab": {"<unk>": 0}}, **{role: stage})
    reference = getattr(tokenizers.Tokenizer.from_str(ours.to_json()), role)
    for text in texts:
        if role == "normalizer":
            expected = [reference.normalize_str(text)]
        else:
            expected = [word for word, _ in reference.pre_tokenize_str(text)]
        assert (
            list(map(bytes.decode, ours._engine.pipeline.encoder.words(text.encode()))) == expected
        )


def test_the_shortcut_for_the_case_of_ascii_equals_the_table():
    for char in map(chr, range(128)):
        assert classes.char_in_any_case(char) == classes.in_any_case(CharSet.of(char))


def test_long_images_are_the_same_when_they_are_known(bert):
    pipeline, text = bert._engine.pipeline, "한글 ǅ 뷁가".encode() * 9
    expected = pipeline.plain_encoder().encode(text)
    assert [pipeline.encoder.encode(text) for _ in range(2)] == [expected] * 2
