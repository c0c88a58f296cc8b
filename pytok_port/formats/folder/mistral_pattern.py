"""`fix_mistral_regex`: some of Mistral's tokenizer.json files were published with a wrong pattern.

The conditions are those of transformers, so that a folder has the same ids here as there.
"""

import re
from dataclasses import replace

from pytok_port.components.definition import Definition
from pytok_port.engine import Engine
from pytok_port.engine.fields import field_definition, read_component
from pytok_port.formats.folder.tokenizer_config import TokenizerConfig
from pytok_port.formats.word_patterns import TEKKEN

_MODEL_TYPES = (None, "mistral", "mistral3", "ministral", "pixtral", "voxtral")
# Mistral's SentencePiece vocabularies are smaller than this, and have no pattern.
_MOST_UNAFFECTED_TOKENS = 100_000
# From 5.0.0 on, but not its pre-releases, transformers is trusted to have saved the right pattern.
_FIXED_VERSION = re.compile(r"(?!5\.0\.0\.?(?:dev|rc|a|b))(?:[5-9]|[1-9]\d)")
_SPLIT = {
    "type": "Split",
    "pattern": {"Regex": TEKKEN},
    "behavior": "Isolated",
    "invert": False,
}
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
_WRONG = (
    "tokenizer.json seems to have the wrong pattern that some of Mistral's models were published "
    'with, which gives wrong ids; set "fix_mistral_regex" in tokenizer_config.json to true to '
    "replace it, or to false to keep it"
)
_NOT_APPLIED = (
    "fix_mistral_regex is not applied, as no config.json says that the model is Mistral's"
)


def repair(engine: Engine, config: TokenizerConfig) -> tuple[Engine, list[str]]:
    """The engine with the pattern that the folder asks for, and any warning."""
    asked, model = config.options.data.get("fix_mistral_regex"), config.model
    if not (asked if model is None else _may_be_affected(model)):
        return engine, []
    own = field_definition(engine, "pre_tokenizer")
    if not own or engine.pipeline.vocab_size(with_added_tokens=True) <= _MOST_UNAFFECTED_TOKENS:
        return engine, []
    if own["type"] == "Sequence":
        replaced, kept = own["pretokenizers"][:1], own["pretokenizers"][1:]
    else:
        replaced, kept = [], [_BYTE_LEVEL if own["type"] == "Metaspace" else own]
    if replaced == [_SPLIT]:
        return engine, []
    if model is None:
        return engine, [_NOT_APPLIED]
    if not asked:
        return engine, [_WRONG] if asked is None else []
    fixed = {"type": "Sequence", "pretokenizers": [_SPLIT, *kept]}
    pre_tokenizer = read_component("pre_tokenizer", fixed, engine.limits)
    return replace(engine, pipeline=replace(engine.pipeline, pre_tokenizer=pre_tokenizer)), []


def _may_be_affected(model: Definition) -> bool:
    is_fixed = _FIXED_VERSION.match(str(model.get("transformers_version")))
    return not is_fixed and model.get("model_type") in _MODEL_TYPES
