"""GGUF, llama.cpp's model file. Its metadata has the tokenizer, token roles and chat templates."""

from dataclasses import replace

from pytok_port.components.definition import Definition
from pytok_port.components.post_processors import framing_template
from pytok_port.engine import Engine
from pytok_port.engine.config import Config
from pytok_port.errors import TokenizerError
from pytok_port.formats import tokenizer_json
from pytok_port.formats.gguf.metadata import Metadata
from pytok_port.formats.gguf.models import FAMILIES, Built, Family
from pytok_port.formats.gguf.vocabulary import PREFIX, Tokens
from pytok_port.limits import Limits
from pytok_port.sources.file import Source

_TEMPLATE = "tokenizer.chat_template"


def read(source: Source, limits: Limits) -> Engine:
    """Raises `IncompleteError` if `source` is the start of a file, and too little of it."""
    source.refuse_impostors()
    metadata = Metadata(source, limits)
    family = _family(metadata)
    tokens = Tokens(metadata, family.default_ids, family.rewrite)
    built = family.build(metadata, tokens)
    framing = {
        "added_tokens": tokens.added(metadata),
        "post_processor": _framing(built, tokens, metadata),
    }
    config = Config(
        tokens=tokens.by_role,
        max_length=_context_length(metadata),
        chat_templates=_chat_templates(metadata),
    )
    return replace(tokenizer_json.build(built.document | framing, limits), config=config)


def _family(metadata: Metadata) -> Family:
    name = metadata.optional(PREFIX + "model", str)
    if name is None or name in ("none", "no_vocab"):
        raise TokenizerError(_why_no_tokenizer(metadata))
    if name not in FAMILIES:
        raise TokenizerError(
            f"{PREFIX}model: unsupported tokenizer {name[:80]!r}: expected one of "
            + ", ".join(FAMILIES)
        )
    return FAMILIES[name]


def _why_no_tokenizer(metadata: Metadata) -> str:
    if shard := metadata.optional("split.no", int):
        count = metadata.get("split.count", int, default=shard + 1)
        return (
            f"this is part {shard + 1} of a split GGUF file, and only the first has the "
            f"tokenizer; load the one whose name ends in -00001-of-{count:05}.gguf"
        )
    if metadata.optional("general.architecture", str) == "clip":
        return "this GGUF file is a projector (mmproj), with no tokenizer; load the model's own"
    return "this GGUF file has no tokenizer; load the language model's own file"


def _framing(built: Built, tokens: Tokens, metadata: Metadata) -> Definition | None:
    before = built.before and tokens.required(built.before)
    after = built.after and tokens.required(built.after)
    if not before and not after:
        return None
    opener, type_id = _second_text(built, tokens, metadata) if before and after else (before, 0)
    template = framing_template(before, after, tokens.ids, pair_type_id=0)
    second = framing_template(opener, after, tokens.ids, pair_type_id=type_id)
    template["pair"] = template["single"] + second["pair"][len(second["single"]) :]
    template["special_tokens"] |= second["special_tokens"]
    return template


def _second_text(built: Built, tokens: Tokens, metadata: Metadata) -> tuple[str | None, int]:
    """The token before a pair's second text, and that text's type id.

    BERT        [CLS] a [SEP] b [SEP]     with b of type 1
    ModernBERT  [CLS] a [SEP] b [SEP]
    RoBERTa     <s> a </s> </s> b </s>
    a decoder   <s> a </s> <s> b </s>
    """
    if built.before == "cls":
        return None, 1
    bos, eos, sep = tokens.by_role["bos"], tokens.by_role["eos"], tokens.by_role.get("sep")
    if bos == "[CLS]":
        return None, 0
    is_encoder = built.add_sep or sep == eos
    if metadata.get(PREFIX + "add_sep_token", bool, default=is_encoder):
        return sep or eos, 0
    return None if is_encoder else bos, 0


def _context_length(metadata: Metadata) -> int | None:
    architecture = metadata.optional("general.architecture", str)
    length = metadata.get(f"{architecture}.context_length", int, default=0)
    return length if length > 0 else None


def _chat_templates(metadata: Metadata) -> dict[str, str]:
    named = metadata.keys_under(_TEMPLATE + ".")
    keys = {"default": _TEMPLATE} | {key.removeprefix(_TEMPLATE + "."): key for key in named}
    templates = {name: metadata.optional(key, str) for name, key in keys.items()}
    return {name: template for name, template in templates.items() if template}
