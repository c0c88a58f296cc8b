"""OpenAI's .tiktoken files: a token in base64 and its rank on each line."""

import base64
import re
from itertools import chain
from pathlib import PurePath

from pytok_port.components.pre_tokenizers import GPT2_PATTERN
from pytok_port.engine import Engine
from pytok_port.errors import TokenizerError
from pytok_port.formats import tokenizer_json
from pytok_port.formats.merges import merges_of
from pytok_port.limits import Limits
from pytok_port.sources.file import Source
from pytok_port.text.byte_alphabet import spell

# The file holds neither the pattern nor the special tokens: the encoding's name implies them.
_ENDING = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CL100K = (
    rf"{_ENDING}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*"
    r"|\s+\z|\s*[\r\n]|\s+(?!\S)|\s"
)
_O200K = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_ENDING}?|{_LEAD}{_UPPER}+{_LOWER}*{_ENDING}?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_FILL_IN = ("fim_prefix", "fim_middle", "fim_suffix")
_O200K_SPECIAL = {199999: "endoftext", 200018: "endofprompt"}
_HARMONY = {199998: "startoftext", 200002: "return", 200003: "constrain", 200005: "channel"}
_HARMONY |= {200006: "start", 200007: "end", 200008: "message", 200012: "call"}
_RESERVED = [(n, f"reserved_{n}") for n in range(200000, 201088) if n not in _HARMONY]

ENCODINGS: dict[str, tuple[str, list[tuple[int, str]]]] = {
    "cl100k_base": (
        _CL100K,
        [*enumerate(("endoftext", *_FILL_IN), 100257), (100276, "endofprompt")],
    ),
    "o200k_base": (_O200K, [*_O200K_SPECIAL.items()]),
    "o200k_harmony": (_O200K, [*_O200K_SPECIAL.items(), *_HARMONY.items(), *_RESERVED]),
    "r50k_base": (GPT2_PATTERN, [(50256, "endoftext")]),
    "gpt2": (GPT2_PATTERN, [(50256, "endoftext")]),
    "p50k_base": (GPT2_PATTERN, [(50256, "endoftext")]),
    "p50k_edit": (GPT2_PATTERN, [(50256, "endoftext"), *enumerate(_FILL_IN, 50281)]),
}
# The encoding of each family of OpenAI's models. The first pattern that matches counts. The Elixir
# client has this table too, and tests/both_sides.json holds the two to the same cases.
_MODEL_FAMILIES = [
    ("o200k_harmony", r"gpt-oss-.*"),
    ("o200k_base", r"(o1|o3|o4-mini|gpt-5|gpt-4\.[15]|(chat)?gpt-4o)([-.].*)?|ft:gpt-4o.*"),
    ("cl100k_base", r"(gpt-4|gpt-3\.?5)(-.*)?|ft:(gpt-4|gpt-3\.5-turbo).*"),
    ("cl100k_base", r"(ft:)?(davinci|babbage)-002(:.*)?|text-embedding-(ada-002|3-small|3-large)"),
    ("p50k_edit", r"(text|code)-davinci-edit-001"),
    ("p50k_base", r"text-davinci-00[23]|code-(davinci|cushman)-00[12]|(davinci|cushman)-codex"),
    (
        "r50k_base",
        r"((text|code)-(similarity-|search-)?)?(davinci|curie|babbage|ada)((-doc|-code)?-001)?",
    ),
    ("gpt2", r"gpt-2"),
]


def read(source: Source, encoding: str | None, limits: Limits) -> Engine:
    pattern, special = ENCODINGS[_encoding_name(encoding, source.name)]
    ranks = _ranks(source)
    # tiktoken joins whichever two neighbours make the token of lowest rank.
    merges = merges_of(sorted(ranks, key=ranks.__getitem__), ranks)
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Removed", "invert": True}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
    document = {
        "added_tokens": [
            {"id": n, "content": f"<|{name}|>", "special": True} for n, name in special
        ],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, byte_level]},
        "decoder": byte_level,
        "model": {"type": "BPE", "ignore_merges": True, "vocab": ranks, "merges": merges},
    }
    return tokenizer_json.build(document, limits, keep_ids=True)


def infer_encoding(name: str) -> str | None:
    """The encoding that a file or an OpenAI model is named after.

    >>> infer_encoding("my_cl100k_base.tiktoken"), infer_encoding("gpt-4o-mini")
    ('cl100k_base', 'o200k_base')
    """
    path = PurePath(name)
    model = path.name.removesuffix(".tiktoken")
    by_encoding = (
        known for known in ENCODINGS if model.endswith(known) or path.stem.endswith(known)
    )
    by_model = (known for known, pattern in _MODEL_FAMILIES if re.fullmatch(pattern, model))
    return next(chain(by_encoding, by_model), None)


def _encoding_name(encoding: str | None, file_name: str | None) -> str:
    name = encoding or infer_encoding(file_name or "")
    if name is not None and name in ENCODINGS:
        return name
    problem = (
        f"unsupported tiktoken encoding {name!r}" if name else "could not infer a tiktoken encoding"
    )
    raise TokenizerError(
        f"{problem}; name the file after one of {', '.join(ENCODINGS)}, or set tiktoken_encoding"
    )


def _ranks(source: Source) -> dict[str, int]:
    ranks: dict[str, int] = {}
    seen: set[int] = set()
    for line_number, line in source.lines():
        if not line.strip():
            continue
        try:
            token, digits = line.split()
            text, rank = spell(base64.b64decode(token, validate=True)), int(digits)
        except ValueError:
            problem = f"expected a token in base64 and its rank, got {line[:80]!r}"
            raise TokenizerError(f"line {line_number}: {problem}; is the file cut off?") from None
        if rank in seen:
            raise TokenizerError(f"line {line_number}: rank {rank} again; is the file cut off?")
        seen.add(rank)
        ranks[text] = rank
    if lacking := [byte for byte in range(256) if spell(bytes([byte])) not in ranks]:
        raise TokenizerError(f"byte {lacking[0]} has no token; is the file empty or cut off?")
    return ranks
