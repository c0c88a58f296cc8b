"""Mistral's tekken.json: a pattern and ranks as in tiktoken, after the special tokens' ids."""

import base64
from dataclasses import replace

from pytok_port.components.definition import Fields, at_path
from pytok_port.components.post_processors import framing_template
from pytok_port.engine import Engine
from pytok_port.engine.config import Config
from pytok_port.errors import TokenizerError
from pytok_port.formats import tokenizer_json
from pytok_port.formats.merges import merges_of
from pytok_port.formats.tiktoken import pattern as tiktoken_pattern
from pytok_port.limits import Limits, check_limit
from pytok_port.sources.file import Source
from pytok_port.text.byte_alphabet import ALPHABET, to_byte_chars

_ROLES = {"bos": "<s>", "eos": "</s>", "pad": "<pad>", "unk": "<unk>"}
# Files of these versions may list no special tokens. They then have the ones below, from id 0.
_EARLY_VERSIONS = ("v1", "v2", "v3", "v7")
_EARLY_SPECIAL_TOKENS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] "
    "[/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] "
    "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)


def read(source: Source, limits: Limits) -> Engine:
    file = Fields(source.json(), "tekken")
    config = Fields(file.get("config", dict), "tekken.config")
    size = config.get("default_vocab_size", int)
    check_limit(limits, "max_token_id", size - 1, "the highest id")
    special_count = config.get("default_num_special_tokens", int)
    if special_count > size:
        config.refuse("default_num_special_tokens", f"at most default_vocab_size, {size}")
    special = _special_tokens(file, config, special_count)
    ordinary = _ordinary_tokens(file, size - special_count)
    vocab = _numbered([*special, *ordinary])
    pattern = at_path(
        "tekken.config.pattern", tiktoken_pattern.translate, config.get("pattern", str)
    )
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
    roles = {role: token for role, token in _ROLES.items() if token in special}
    merges = merges_of(ordinary, set(ordinary))
    document = {
        "added_tokens": [{"content": token, "special": True} for token in special],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, byte_level]},
        "post_processor": framing_template(roles.get("bos"), None, vocab, pair_type_id=0),
        "decoder": byte_level,
        "model": {"type": "BPE", "ignore_merges": True, "vocab": vocab, "merges": merges},
    }
    return replace(tokenizer_json.build(document, limits), config=Config(tokens=roles))


def _special_tokens(file: Fields, config: Fields, count: int) -> list[str]:
    """The special tokens in the order of their ids. Those with no name are called by their id."""
    listed = file.optional("special_tokens", list)
    if listed is not None:
        entries = (_entry(item, rank, "special_tokens") for rank, item in enumerate(listed))
        names = [entry.get("token_str", str) for entry in entries]
    elif config.get("version", str) in _EARLY_VERSIONS:
        names = _EARLY_SPECIAL_TOKENS.split()
    else:
        raise TokenizerError("tekken.special_tokens: missing, and only files up to v7 may lack it")
    if len(names) > count:
        config.refuse("default_num_special_tokens", f"at least {len(names)}")
    return names + [f"<SPECIAL_{token_id}>" for token_id in range(len(names), count)]


def _ordinary_tokens(file: Fields, count: int) -> list[str]:
    """The tokens of lowest rank. The file lists more than the model has."""
    listed = file.get("vocab", list)
    if len(listed) < count:
        raise TokenizerError(f"tekken.vocab: {len(listed)} tokens, but the config needs {count}")
    tokens = []
    for rank, item in enumerate(listed[:count]):
        entry = _entry(item, rank, "vocab")
        written = entry.get("token_bytes", str)
        try:
            tokens.append(to_byte_chars(base64.b64decode(written, validate=True)))
        except ValueError:
            entry.refuse("token_bytes", "base64")
    if tokens[:256] != list(ALPHABET):
        raise TokenizerError("tekken.vocab: the first 256 tokens are not the bytes in order")
    return tokens


def _entry(item: object, rank: int, name: str) -> Fields:
    entry = Fields(item, f"tekken.{name}[{rank}]")
    if entry.get("rank", int) != rank:
        entry.refuse("rank", str(rank))
    return entry


def _numbered(tokens: list[str]) -> dict[str, int]:
    ids: dict[str, int] = {}
    for token_id, token in enumerate(tokens):
        if ids.setdefault(token, token_id) != token_id:
            raise TokenizerError(f"{token[:40]!r} has two ids, {ids[token]} and {token_id}")
    return ids
