"""What the name in `tokenizer.ggml.pre` stands for, as a GGUF file holds no pattern.

The names are llama.cpp's. Where it simplifies a pattern for its regex engine, this is the model's.
"""

from typing import NamedTuple

from pytok_port.errors import TokenizerError
from pytok_port.patterns.gpt2 import GPT2_PATTERN


class Rules(NamedTuple):
    """Each pattern in turn cuts its matches out of the words that the earlier ones left."""

    patterns: tuple[str, ...]
    # Whether a word that is a token is taken whole, whatever the merges would make of it.
    ignore_merges: bool = False
    # Whether BOS starts each text, if the file doesn't say.
    add_bos: bool = False


_ENDING = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}", r"\p{Ll}\p{Lm}\p{Lo}\p{M}"
_DIGIT, _DIGITS = r"\p{N}", r"\p{N}{1,3}"
_SIGNS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def _by_case(ending: str = "", without: str = "") -> str:
    """Words that end where a capital follows a small letter."""
    upper, lower = f"[{_UPPER}{without}]", f"[{_LOWER}{without}]"
    return f"{_LEAD}{upper}*{lower}+{ending}|{_LEAD}{upper}+{lower}*{ending}"


_LLAMA3 = rf"{_ENDING}|{_LEAD}\p{{L}}+|{_DIGITS}|{_SIGNS}[\r\n]*|{_SPACES}"
_QWEN2 = rf"{_ENDING}|{_LEAD}\p{{L}}+|{_DIGIT}|{_SIGNS}[\r\n]*|{_SPACES}"
_QWEN35 = (
    rf"{_ENDING}|{_LEAD}[\p{{L}}\p{{M}}]+|{_DIGIT}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{_SPACES}"
)
_SEED = rf"{_ENDING}|{_LEAD}\p{{L}}+|{_DIGIT}|{_SIGNS}|{_SPACES}"
_GPT4O = rf"{_by_case(_ENDING + '?')}|{_DIGITS}|{_SIGNS}[\r\n/]*|{_SPACES}"
_TEKKEN = rf"{_by_case()}|{_DIGIT}|{_SIGNS}[\r\n/]*|{_SPACES}"
_KIMI_WORDS = _by_case(_ENDING + "?", without=r"&&[^\p{Han}]")
_KIMI = rf"\p{{Han}}+|{_KIMI_WORDS}|{_DIGITS}|{_SIGNS}[\r\n]*|{_SPACES}"
_BLOOM = r" ?[^(\s|.,!?\x{2026}\x{3002}\x{FF0C}\x{3001}\x{964}\x{6D4}\x{60C})]+"
_FALCON = (r"[\p{P}$+<=>^~|`]+", GPT2_PATTERN, "[0-9]{3}")

_DEEPSEEK_SCRIPTS = r"[\x{800}-\x{9FA5}\x{AC00}-\x{D7FF}]+"
_DEEPSEEK_CODER = (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_SCRIPTS, _DIGIT)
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
_DEEPSEEK_V3 = (
    _DIGITS,
    r"[\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|"
    + _SPACES,
)

# Names that share their rules stand together, between spaces.
_FAMILIES = {
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling exaone4 gigachat a.x-4.0 mellum "
    "modern-bert roberta-bpe jina-es jina-de jina-v1-en jina-v2-es jina-v2-de "
    "jina-v2-code": Rules((GPT2_PATTERN,)),
    "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2": Rules(
        (_DIGIT, GPT2_PATTERN)
    ),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 lfm2 midm-2.0 jina-v5-nano": Rules(
        (_LLAMA3,), ignore_merges=True, add_bos=True
    ),
    "dbrx smaug-bpe chatglm-bpe": Rules((_LLAMA3,)),
    "glm4 glm5": Rules((_LLAMA3,), ignore_merges=True),
    "qwen2 deepseek-r1-qwen stablelm2 hunyuan solar-open megrez kormo f2llmv2 grok-2 "
    "bailingmoe bailingmoe2 llada-moe": Rules((_QWEN2,)),
    "qwen35": Rules((_QWEN35,)),
    "seed-coder": Rules((_SEED,)),
    "gpt-4o llama4 minimax-m2 kanana2": Rules((_GPT4O,)),
    "granite-embed-multi-97m": Rules((_GPT4O,), ignore_merges=True),
    "tekken pixtral": Rules((_TEKKEN,), ignore_merges=True, add_bos=True),
    "kimi-k2": Rules((_KIMI,)),
    "deepseek-llm": Rules(_DEEPSEEK_LLM),
    "deepseek-coder": Rules(_DEEPSEEK_CODER),
    "deepseek-v3 hunyuan-dense joyai-llm": Rules(_DEEPSEEK_V3),
    "falcon": Rules(_FALCON),
    "bloom poro-chat gpt3-finnish": Rules((_BLOOM,)),
    "viking": Rules((_BLOOM, _DIGIT)),
}
RULES = {name: rules for names, rules in _FAMILIES.items() for name in names.split()}


def rules_of(name: str | None) -> Rules:
    """Other rules would give wrong ids in silence, so a name that tells nothing is refused."""
    remedy = "load the model's tokenizer.json instead"
    if not name or name == "default":
        raise TokenizerError(
            "tokenizer.ggml.pre: the file doesn't name its pre-tokenizer, so how it splits text is "
            f"unknown; convert the model again with a current llama.cpp, or {remedy}"
        )
    if name not in RULES:
        raise TokenizerError(f"tokenizer.ggml.pre: unknown pre-tokenizer {name[:80]!r}; {remedy}")
    return RULES[name]
