"""What the name in `tokenizer.ggml.pre` stands for, as a GGUF file holds no pattern.

The names are llama.cpp's. Where it simplifies a pattern for its regex engine, this is the model's.
"""

from typing import NamedTuple

from pytok_port.errors import TokenizerError
from pytok_port.formats.word_patterns import (
    CONTRACTION,
    DIGIT,
    DIGITS,
    LEAD,
    LETTERS,
    LLAMA3,
    O200K,
    QWEN2,
    SIGNS,
    SPACES,
    TEKKEN,
    by_case,
)
from pytok_port.patterns.gpt2 import GPT2_PATTERN


class Rules(NamedTuple):
    """Each pattern in turn cuts its matches out of the words that the earlier ones left."""

    patterns: tuple[str, ...]
    # Whether a word that is a token is taken whole, whatever the merges would make of it.
    ignore_merges: bool = False
    # Whether BOS starts each text, if the file doesn't say.
    add_bos: bool = False
    # Whether the model takes a pair as RoBERTa does, if the file doesn't say.
    add_sep: bool = False


_QWEN35 = (
    rf"{CONTRACTION}|{LEAD}[\p{{L}}\p{{M}}]+|{DIGIT}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{SPACES}"
)
_SEED_CODER = rf"{CONTRACTION}|{LETTERS}|{DIGIT}|{SIGNS}|{SPACES}"
_KIMI_WORDS = by_case(CONTRACTION + "?", without=r"&&[^\p{Han}]")
_KIMI = rf"\p{{Han}}+|{_KIMI_WORDS}|{DIGITS}|{SIGNS}[\r\n]*|{SPACES}"
_BLOOM = r" ?[^(\s|.,!?\x{2026}\x{3002}\x{FF0C}\x{3001}\x{964}\x{6D4}\x{60C})]+"
_FALCON = (r"[\p{P}$+<=>^~|`]+", GPT2_PATTERN, "[0-9]{3}")

_DEEPSEEK_SCRIPTS = r"[\x{800}-\x{9FA5}\x{AC00}-\x{D7FF}]+"
_DEEPSEEK_CODER = (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_SCRIPTS, DIGIT)
# The letters that have a case, less these ranges.
_DEEPSEEK_LETTER = (
    r"[\p{Lu}\p{Ll}\p{Lt}&&[^\x{560}-\x{588}\x{10C7}-\x{10FF}\x{1C80}-\x{1C8A}\x{2D00}-\x{2D2D}"
    r"\x{A790}-\x{AB6F}\x{10570}-\x{105BC}\x{10D50}-\x{10D85}\x{16E40}-\x{1E8FF}]]"
)
_DEEPSEEK_LLM = (
    r"[\r\n]",
    rf"\s?{_DEEPSEEK_LETTER}+",
    r"\s?[!-/:-~\x{FF01}-\x{FF0F}\x{FF1A}-\x{FF5E}\x{2018}-\x{201F}\x{3000}-\x{3002}]+",
    r"\s+\z",
    _DEEPSEEK_SCRIPTS,
    r"\p{N}+",
)
_ASCII_SIGNS = r"!-/:-@\[-`{-~"
_HAN_AND_KANA = r"[\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]+"
_WORDS_AND_SIGNS = (
    rf"[{_ASCII_SIGNS}][A-Za-z]+|[^\r\n\p{{L}}\p{{P}}\p{{S}}]?[\p{{L}}\p{{M}}]+| ?[\p{{P}}\p{{S}}]+"
)
_DEEPSEEK_WORDS = rf"{_WORDS_AND_SIGNS}[\r\n]*|{SPACES}"
_DEEPSEEK_V3 = (DIGITS, _HAN_AND_KANA, _DEEPSEEK_WORDS)
_SPARK = (DIGITS, _HAN_AND_KANA, rf"{_WORDS_AND_SIGNS}|[\r\n]|\s+(?!\S)|\s+", DIGIT)

_UFAKZEKA = rf"{LETTERS}|{DIGIT}|{SIGNS}[\r\n]*|{SPACES}"
_MINICPM5 = (DIGITS, rf"{CONTRACTION}|{LETTERS}|\p{{N}}+|{SIGNS}[\r\n]*|{SPACES}")
# A run of spaces is cut into powers of two.
_SPACE_RUNS = "|".join(rf"\s{{{2**power}}}(?!\S)" for power in range(9, 1, -1))
_JAIS2 = (
    rf"{CONTRACTION}|{LETTERS}|{DIGITS}|{SIGNS}[\r\n]*|\s*[\r\n]+|{_SPACE_RUNS}|\s{{1,2}}(?!\S)|\s"
)
# Words with single spaces between them stay together.
_EXAONE_MOE = rf"{CONTRACTION}|{LEAD}\p{{L}}(?:\p{{M}}| ?\p{{L}})*|{DIGIT}|{SIGNS}[\r\n/]?|{SPACES}"
_YOUTU = (
    r"[\x{AC00}-\x{D7A3}\x{3131}-\x{318E}]+|[\x{3105}-\x{312F}]+|"
    r"[\x{FF01}\x{FF0C}\x{FF1A}\x{FF1B}\x{2014}\x{2018}\x{2019}\x{201C}\x{201D}\x{2026}"
    rf"\x{{3001}}-\x{{303F}}\x{{FE30}}-\x{{FE4F}}]+|{_HAN_AND_KANA}",
    rf"{by_case(CONTRACTION + '?')}|{DIGIT}|{SIGNS}[\r\n/]*|{SPACES}",
)
_CHAMELEON = (
    "<sentinel:[0-9]+>",
    "IMGIMG[A-I]{1,4}Z",
    r"[\t\n]| {4}| {2}",
    DIGIT,
    rf"[\p{{P}}{_ASCII_SIGNS}]",
    GPT2_PATTERN,
)


def _thousands(digit: str) -> tuple[str, str]:
    """Groups of three digits from the right: 1234567 becomes 1|234567, and then 1|234|567.

    One pattern for this would look far ahead, and so have no automaton.
    """
    return rf"(?:{digit}{{3}})+(?!{digit})", rf"{digit}{{3}}"


# As in llama.cpp, the last space before a number is a word of its own.
_GROUPED_NUMBERS = (r"[^\S\r\n](?=\p{N})|\p{N}+", *_thousands(DIGIT))
_AFMOE_SCRIPTS = (
    r"[\x{E40}-\x{EFF}\x{1000}-\x{109F}\x{1100}-\x{11FF}\x{1780}-\x{17FF}\x{2F00}-\x{2FDF}"
    r"\x{3040}-\x{30FF}\x{3400}-\x{4DBF}\x{4E00}-\x{D7FF}\x{E000}-\x{FAFF}\x{FF65}-\x{FF9F}]+"
)

# Names that share their rules stand together, between spaces.
_FAMILIES = {
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling exaone4 gigachat a.x-4.0 mellum "
    "modern-bert jina-es jina-de jina-v2-es jina-v2-de": Rules((GPT2_PATTERN,)),
    "roberta-bpe jina-v1-en jina-v2-code": Rules((GPT2_PATTERN,), add_sep=True),
    "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2": Rules(
        (DIGIT, GPT2_PATTERN)
    ),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 lfm2 midm-2.0 jina-v5-nano": Rules(
        (LLAMA3,), ignore_merges=True, add_bos=True
    ),
    "dbrx smaug-bpe chatglm-bpe": Rules((LLAMA3,)),
    "glm4 glm5": Rules((LLAMA3,), ignore_merges=True),
    "qwen2 deepseek-r1-qwen stablelm2 hunyuan solar-open megrez kormo f2llmv2 grok-2 "
    "bailingmoe bailingmoe2 llada-moe": Rules((QWEN2,)),
    "qwen35": Rules((_QWEN35,)),
    "seed-coder": Rules((_SEED_CODER,)),
    "gpt-4o llama4 minimax-m2 kanana2 talkie": Rules((O200K,)),
    "granite-embed-multi-97m": Rules((O200K,), ignore_merges=True),
    "tekken pixtral": Rules((TEKKEN,), ignore_merges=True, add_bos=True),
    "kimi-k2": Rules((_KIMI,)),
    "deepseek-llm": Rules(_DEEPSEEK_LLM),
    "deepseek-coder": Rules(_DEEPSEEK_CODER),
    "deepseek-v3 hunyuan-dense joyai-llm hy_v4": Rules(_DEEPSEEK_V3),
    "falcon": Rules(_FALCON),
    "bloom poro-chat gpt3-finnish": Rules((_BLOOM,)),
    "viking": Rules((_BLOOM, DIGIT)),
    "tiny_aya cohere2moe": Rules((*_GROUPED_NUMBERS, O200K)),
    "afmoe": Rules((*_GROUPED_NUMBERS, _AFMOE_SCRIPTS, _DEEPSEEK_WORDS)),
    "superbpe": Rules((r"\p{N}+", *_thousands("[0-9]"))),
    "spark2_5": Rules(_SPARK),
    "ufakzeka": Rules((_UFAKZEKA,)),
    "laguna": Rules((r"[^\n]+|\n+", QWEN2)),
    "minicpm5": Rules(_MINICPM5, ignore_merges=True),
    "jais-2": Rules((_JAIS2,)),
    "exaone-moe": Rules((_EXAONE_MOE,)),
    "youtu": Rules(_YOUTU, ignore_merges=True),
    "chameleon": Rules(_CHAMELEON, add_bos=True),
}
_NOT_BYTE_LEVEL = ("gemma4", "granite-embed-multi-311m", "sarvam-moe", "whitespace")
RULES = {name: rules for names, rules in _FAMILIES.items() for name in names.split()}


def rules_of(name: str | None) -> Rules:
    """Other rules would give wrong ids in silence, so a name that tells nothing is refused."""
    remedy = "load the model's tokenizer.json instead"
    if not name or name == "default":
        raise TokenizerError(
            "tokenizer.ggml.pre: the file doesn't name its pre-tokenizer, so how it splits text is "
            f"unknown; convert the model again with a current llama.cpp, or {remedy}"
        )
    if name in _NOT_BYTE_LEVEL:
        raise TokenizerError(
            f"tokenizer.ggml.pre: {name!r} is not byte-level, as a gpt2 model must be; {remedy}"
        )
    if name not in RULES:
        raise TokenizerError(f"tokenizer.ggml.pre: unknown pre-tokenizer {name[:80]!r}; {remedy}")
    return RULES[name]
