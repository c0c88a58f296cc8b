"""A model's folder: which of its files count, and what they mean together.

A call to a `Folder` may be a round trip, and each name a request to the Hub. So files are asked for
together, and only once it is known that they count.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from pytok_port import formats
from pytok_port.components.models.base import MARKER
from pytok_port.engine import Engine
from pytok_port.engine.config import Config, Side
from pytok_port.errors import NotFoundError, TokenizerError
from pytok_port.formats import tiktoken, tokenizer_json
from pytok_port.formats.detection import format_of
from pytok_port.formats.folder import mistral_pattern, model_config, tokenizer_config
from pytok_port.formats.folder.config_tokens import read_special_token
from pytok_port.formats.folder.families import family_of
from pytok_port.formats.folder.family_builders import BUILDERS, Materials
from pytok_port.formats.folder.tokenizer_config import TokenizerConfig
from pytok_port.limits import Limits
from pytok_port.sources.file import Source
from pytok_port.sources.folder import Folder

_TOKENIZER = "tokenizer.json"
_VOCABULARY_FILES = tuple(dict.fromkeys(name for b in BUILDERS.values() for name in b.files))
# Files that may be a whole tokenizer, whatever the family. Llama 3's .model is a tiktoken file.
_WHOLE_FILES = ("tekken.json", "tiktoken.model", "tokenizer.model")
# Of a GGUF model that is split into several files, only the first has the tokenizer.
_LATER_SHARD = re.compile(r"-(?!00001)\d{5}-of-\d{5}\.gguf$", re.IGNORECASE)
_NAMES_SHOWN = 12


def read(folder: Folder, limits: Limits) -> Engine:
    """The folder's tokenizer, with its config, and with truncation and padding off."""
    files = dict(folder.read(tokenizer_config.FIRST_FILES))
    templates = sorted(folder.list(tokenizer_config.TEMPLATE_FOLDER) or ())
    needed = [*tokenizer_config.further_files(files, templates), _TOKENIZER]
    files |= folder.read_with_optional(needed, tokenizer_config.optional_files(files))
    config = TokenizerConfig(files)
    warnings: list[str] = []
    if source := files.get(_TOKENIZER):
        with source.naming_errors():
            engine = tokenizer_json.read(source, limits)
        engine, warnings = mistral_pattern.repair(_with_added_tokens(engine, config), config)
    else:
        engine = _without_tokenizer_json(folder, config, limits)
    named = tuple(f"{folder.name}: {warning}" for warning in warnings)
    whole = replace(_config_of(engine, config), load_warnings=named)
    return replace(engine, config=whole, truncation=None, padding=None)


def _with_added_tokens(engine: Engine, config: TokenizerConfig) -> Engine:
    if engine.padding:
        config.tokens.set_defaults({"pad": read_special_token(engine.padding.token)})
    return replace(engine, pipeline=config.tokens.added_to(engine.pipeline, engine.limits))


def _config_of(engine: Engine, config: TokenizerConfig) -> Config:
    """The config files come first, then what the tokenizer's own file says, then the family."""
    family = family_of(config.kind)
    if family.name == "Llama" and engine.pipeline.token_to_id(MARKER) is None:
        # Byte-level models such as DeepSeek name Llama's class, but take nothing from it.
        family = family_of(None)
    own = engine.config or Config(padding_side=family.padding_side)
    defaults = {
        role: token
        for role, token in {**family.tokens, **own.tokens}.items()
        if role not in config.tokens.named and engine.pipeline.token_to_id(token) is not None
    }
    padding_side = _side(engine.padding.on_left) if engine.padding else own.padding_side
    truncation_side = _side(bool(engine.truncation and engine.truncation.from_left))
    return Config(
        tokens=defaults | config.tokens.roles,
        max_length=config.max_length
        or own.max_length
        or model_config.max_length(config.model or {}, config.kind),
        chat_templates=config.chat_templates or own.chat_templates,
        padding_side=config.padding_side or padding_side,
        truncation_side=config.truncation_side or truncation_side,
        generation_config=config.generation_config,
    )


def _side(is_left: bool) -> Side:
    return "left" if is_left else "right"


def _without_tokenizer_json(folder: Folder, config: TokenizerConfig, limits: Limits) -> Engine:
    builder = BUILDERS.get(family_of(config.kind).name)
    found = folder.read(builder.files) if builder else {}
    if builder and len(found) == len(builder.files) and not any(map(_is_ranks, found.values())):
        sources = [found[name] for name in builder.files]
        return builder.build(Materials(folder.name, sources, config, limits))
    names = folder.list()
    if source := _whole_file(folder, names):
        return _with_added_tokens(formats.load(source, None, tiktoken.Options(), limits), config)
    if builder:
        wanted = " and ".join(builder.files)
        raise _nothing_found(folder, names, f"{wanted} for {config.kind}")
    has_vocabulary = any(name in _VOCABULARY_FILES for name in names or ())
    if config.kind and (has_vocabulary or config.options.data):
        raise TokenizerError(
            f"{folder.name} has no tokenizer.json, and {config.kind} can't be built from other "
            f"files; only these families can: {', '.join(BUILDERS)}. Code in a repo is never run, "
            "so save a tokenizer.json with transformers"
        )
    if has_vocabulary:
        raise TokenizerError(
            f"{folder.name} has no tokenizer.json, and doesn't say what family its vocabulary is "
            "for; set tokenizer_class in tokenizer_config.json, or model_type in config.json"
        )
    raise _nothing_found(folder, names, f"a config with one of {', '.join(_VOCABULARY_FILES)}")


def _is_ranks(source: Source) -> bool:
    """Whether a .model file is really a tiktoken file, as Llama 3's is."""
    return (source.name or "").endswith(".model") and format_of(source.data) == "tiktoken"


def _whole_file(folder: Folder, names: Sequence[str] | None) -> Source | None:
    """The folder's tekken.json, tiktoken file or GGUF file, if it has one."""
    wanted = [name for name in _WHOLE_FILES if names is None or name in names]
    found = folder.read(wanted) if wanted else {}
    for name in wanted:
        if name in found and (name != "tokenizer.model" or _is_ranks(found[name])):
            return found[name]
    for extension in (".tiktoken", ".gguf"):
        # An mmproj file holds a model's vision part, and no tokenizer.
        matches = [n for n in names or () if n.lower().endswith(extension) and "mmproj" not in n]
        matches = [name for name in matches if not _LATER_SHARD.search(name)]
        if len(matches) > 1:
            raise TokenizerError(
                f"{folder.name} has several {extension} files, so load one of them: "
                f"{_listed(matches)}"
            )
        if matches:
            return folder.read(matches).get(matches[0])
    return None


def _nothing_found(folder: Folder, names: Sequence[str] | None, vocabulary: str) -> TokenizerError:
    holds = "" if names is None else f" It holds {_listed(names) or 'nothing'}."
    return NotFoundError(
        f"{folder.name} has no tokenizer.{holds} Looked for tokenizer.json; {vocabulary}; "
        "tekken.json; and a .tiktoken or .gguf file",
        path=folder.name,
    )


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(sorted(names)[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def write(engine: Engine) -> tuple[dict[str, str], list[str]]:
    """The text of each file by its path, and the ways in which they would give other results."""
    text, warnings = tokenizer_json.write(engine, pretty=True)
    if engine.truncation or engine.padding:
        warnings.append("truncation and padding are saved, but are off when a folder is loaded")
    for role, token in engine.config.tokens.items() if engine.config else ():
        if token not in engine.pipeline.added_tokens.by_content:
            warnings.append(f"the {role} token {token!r} will be a special token when it is loaded")
    return {_TOKENIZER: text} | tokenizer_config.write(engine), warnings
