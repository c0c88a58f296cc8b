"""The published encodings: which ranks each has, and the pattern and special tokens for them."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import PurePath
from typing import NamedTuple

from pytok_port.formats.word_patterns import (
    CONTRACTION,
    DIGITS,
    LETTERS,
    LLAMA3,
    O200K,
    QWEN2,
    SIGNS,
)
from pytok_port.patterns.gpt2 import GPT2_PATTERN


class RankFile(NamedTuple):
    """`sha256` is that of the file as its maker publishes it, less a line with an empty token."""

    token_count: int
    sha256: str


class NamedEncoding(NamedTuple):
    """`pattern` has Oniguruma's syntax, and matches all of any text."""

    file: RankFile
    pattern: str
    special_tokens: dict[str, int]


_R50K_FILE = RankFile(50256, "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930")
_P50K_FILE = RankFile(50280, "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069")
_CL100K_FILE = RankFile(100256, "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7")
_O200K_FILE = RankFile(199998, "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d")
_LLAMA3_FILE = RankFile(128000, "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55")
_LLAMA4_FILE = RankFile(200000, "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed")
_QWEN_FILE = RankFile(151643, "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186")
_WHISPER_FILE = RankFile(50256, "316413f0a5497a8219e48697be7faac30a90c0756680c24114266233fba152af")

_CL100K = rf"{CONTRACTION}|{LETTERS}|{DIGITS}|{SIGNS}[\r\n]*|\s+\z|\s*[\r\n]|\s+(?!\S)|\s"


def _numbered(first_id: int, *groups: str | Iterable[str]) -> dict[str, int]:
    """Special tokens with consecutive ids. A group that is a string has names between spaces.

    >>> _numbered(7, "a b", _series("c", 0, 1))
    {'<|a|>': 7, '<|b|>': 8, '<|c_0|>': 9, '<|c_1|>': 10}
    """
    names = chain.from_iterable(
        group.split() if isinstance(group, str) else group for group in groups
    )
    return {f"<|{name}|>": token_id for token_id, name in enumerate(names, first_id)}


def _series(stem: str, first: int, last: int) -> list[str]:
    return [f"{stem}_{number}" for number in range(first, last + 1)]


def _reserved(purpose: str, first: int, last: int) -> list[str]:
    return _series(f"{purpose}_reserved_special_token", first, last)


_FILL_IN = "fim_prefix fim_middle fim_suffix"
_GPT2_SPECIAL = _numbered(50256, "endoftext")
_CL100K_SPECIAL = _numbered(100257, "endoftext", _FILL_IN) | _numbered(100276, "endofprompt")
_O200K_SPECIAL = _numbered(199999, "endoftext") | _numbered(200018, "endofprompt")
_HARMONY_SPECIAL = _O200K_SPECIAL | _numbered(
    199998,
    "startoftext endoftext reserved_200000 reserved_200001 return constrain reserved_200004",
    "channel start end message reserved_200009 reserved_200010 reserved_200011 call",
    _series("reserved", 200013, 201087),
)
# Llama's names are those of Meta's package llama-models 0.3.0.
_LLAMA3_SPECIAL = _numbered(
    128000,
    "begin_of_text end_of_text",
    _series("reserved_special_token", 0, 1),
    "finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id python_tag image",
    _series("reserved_special_token", 2, 245),
)
_LLAMA4_SPECIAL = _numbered(
    200000,
    f"begin_of_text end_of_text {_FILL_IN} header_start header_end eom eot step",
    _reserved("text_post_train", 0, 5),
    "python_start python_end finetune_right_pad",
    _reserved("text_post_train", 8, 68),
    "image_start image_end",
    _reserved("vision", 0, 1),
    "tile_x_separator tile_y_separator",
    _reserved("vision", 2, 5),
    "image vision_reserved_special_token_6 patch",
    _reserved("vision", 7, 1047),
    _reserved("reasoning", 0, 7),
    "reasoning_thinking_start reasoning_thinking_end",
    _series("reserved_special_token", 0, 903),
)
_QWEN_SPECIAL = _numbered(151643, "endoftext im_start im_end", _series("extra", 0, 204))
_WHISPER_LANGUAGES = (
    "en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no "
    "th ur hr bg lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw "
    "gl mr pa si km sn yo so af oc ka be tg sd gu am yi lo uz fo ht ps tk nn mt sa lb my bo tl "
    "mg as tt haw ln ha ba jw su yue"
)


def _whisper_special(language_count: int) -> dict[str, int]:
    return _numbered(
        50257,
        "endoftext startoftranscript",
        _WHISPER_LANGUAGES.split()[:language_count],
        "translate transcribe startoflm startofprev nospeech notimestamps",
        (f"{step / 50:.2f}" for step in range(1501)),
    )


# Of the encodings that share a file, the first is the one that the file loads as by default.
_OPENAI_ENCODINGS = {
    "cl100k_base": NamedEncoding(_CL100K_FILE, _CL100K, _CL100K_SPECIAL),
    "o200k_base": NamedEncoding(_O200K_FILE, O200K, _O200K_SPECIAL),
    "o200k_harmony": NamedEncoding(_O200K_FILE, O200K, _HARMONY_SPECIAL),
    "r50k_base": NamedEncoding(_R50K_FILE, GPT2_PATTERN, _GPT2_SPECIAL),
    "gpt2": NamedEncoding(_R50K_FILE, GPT2_PATTERN, _GPT2_SPECIAL),
    "p50k_base": NamedEncoding(_P50K_FILE, GPT2_PATTERN, _GPT2_SPECIAL),
    "p50k_edit": NamedEncoding(
        _P50K_FILE, GPT2_PATTERN, _GPT2_SPECIAL | _numbered(50281, _FILL_IN)
    ),
}
ENCODINGS = _OPENAI_ENCODINGS | {
    "llama3": NamedEncoding(_LLAMA3_FILE, LLAMA3, _LLAMA3_SPECIAL),
    "llama4": NamedEncoding(_LLAMA4_FILE, O200K, _LLAMA4_SPECIAL),
    "qwen": NamedEncoding(_QWEN_FILE, QWEN2, _QWEN_SPECIAL),
    "whisper": NamedEncoding(_WHISPER_FILE, GPT2_PATTERN, _whisper_special(99)),
    "whisper_v3": NamedEncoding(_WHISPER_FILE, GPT2_PATTERN, _whisper_special(100)),
}
# The encoding of each family of OpenAI's models. The first pattern that matches counts. The Elixir
# client has this table too, and tests/both_sides.json holds the two to the same cases.
_MODEL_FAMILIES = [
    ("o200k_harmony", r"gpt-oss-.*"),
    ("o200k_base", r"(o1|o3|o4-mini|gpt-5|gpt-4\.[15]|(chat)?gpt-4o)([-.].*)?"),
    ("cl100k_base", r"(gpt-4|gpt-3\.?5)(-.*)?"),
    ("cl100k_base", r"(davinci|babbage)-002|text-embedding-(ada-002|3-small|3-large)"),
    ("p50k_edit", r"(text|code)-davinci-edit-001"),
    ("p50k_base", r"text-davinci-00[23]|code-(davinci|cushman)-00[12]|(davinci|cushman)-codex"),
    (
        "r50k_base",
        r"((text|code)-(similarity-|search-)?)?(davinci|curie|babbage|ada)((-doc|-code)?-001)?",
    ),
    ("gpt2", r"gpt-2"),
]


def infer_encoding(name: str) -> str | None:
    """OpenAI's encoding that a file or a model is named after.

    >>> infer_encoding("my_cl100k_base.tiktoken"), infer_encoding("gpt-4o-mini")
    ('cl100k_base', 'o200k_base')
    """
    path = PurePath(name)
    if path.name.startswith("ft:"):
        # A fine-tuned model's name is "ft:BASE:ORGANISATION:SUFFIX:ID".
        path = PurePath(path.name.split(":")[1])
    model = path.name.removesuffix(".tiktoken")
    by_encoding = (
        known for known in _OPENAI_ENCODINGS if model.endswith(known) or path.stem.endswith(known)
    )
    by_model = (known for known, pattern in _MODEL_FAMILIES if re.fullmatch(pattern, model))
    return next(chain(by_encoding, by_model), None)
