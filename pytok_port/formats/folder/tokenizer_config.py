"""tokenizer_config.json, and the small files that add to it or override it."""

import io
import re
from collections.abc import Mapping

from pytok_port.components.definition import Definition, checked, refuse
from pytok_port.engine import Engine
from pytok_port.engine.config import Config, Side
from pytok_port.formats.folder import model_config
from pytok_port.formats.folder.config_file import ConfigFile
from pytok_port.formats.folder.config_tokens import ConfigTokens
from pytok_port.formats.folder.families import family_of
from pytok_port.formats.tokenizer_json import dumps
from pytok_port.sources.file import Source

TEMPLATE_FOLDER = "additional_chat_templates"
_CONFIG = "tokenizer_config.json"
_DEFAULT_TEMPLATE = "chat_template.jinja"
_SENTENCE_CONFIG = "sentence_bert_config.json"
_MODEL_CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
# The files that always count. What they hold decides which others do.
FIRST_FILES = (_CONFIG, _DEFAULT_TEMPLATE, _SENTENCE_CONFIG, GENERATION_CONFIG)


def further_files(first: Mapping[str, Source], template_names: list[str]) -> list[str]:
    """The other small files that count, given `FIRST_FILES` and the names in `TEMPLATE_FOLDER`."""
    config = ConfigFile(first.get(_CONFIG))
    names = [f"{TEMPLATE_FOLDER}/{name}" for name in template_names if name.endswith(".jinja")]
    if not (names or _DEFAULT_TEMPLATE in first or config.data.get("chat_template")):
        names.append("chat_template.json")
    if config.data.get("added_tokens_decoder") is None:
        names += ["special_tokens_map.json", "added_tokens.json"]
    if not config.get("tokenizer_class", str):
        names.append(_MODEL_CONFIG)
    return names


def optional_files(first: Mapping[str, Source]) -> list[str]:
    """The files that may add to the config, given `FIRST_FILES`. A folder loads without them."""
    options = ConfigFile(first.get(_CONFIG))
    if not (kind := options.get("tokenizer_class", str)):
        return []
    may_be_mistral = family_of(kind).name in ("", "Llama") or "fix_mistral_regex" in options.data
    return [_MODEL_CONFIG] if may_be_mistral or not _stated_length(first, options) else []


def _stated_length(files: Mapping[str, Source], options: ConfigFile) -> int | None:
    return ConfigFile(files.get(_SENTENCE_CONFIG)).length("max_seq_length") or options.length(
        "model_max_length" if "model_max_length" in options.data else "max_len"
    )


class TokenizerConfig:
    """What `FIRST_FILES`, `further_files` and `optional_files` say together."""

    def __init__(self, files: Mapping[str, Source]) -> None:
        def file(name: str) -> ConfigFile:
            return ConfigFile(files.get(name))

        self.options = options = file(_CONFIG)
        # The tokenizer's class, or else the model's type.
        self.kind = options.get("tokenizer_class", str)
        if not self.kind:
            model = file(_MODEL_CONFIG)
            self.kind = model.get("tokenizer_class", str) or model.get("model_type", str)
        self.model = model_config.read(files.get(_MODEL_CONFIG))
        self.tokens = ConfigTokens(
            options, file("special_tokens_map.json"), file("added_tokens.json")
        )
        self.max_length = _stated_length(files, options)
        self.chat_templates = (
            _template_files(files)
            or options.read("chat_template", _read_templates)
            or file("chat_template.json").read("chat_template", _read_templates)
            or {}
        )
        self.padding_side = options.read("padding_side", _read_side)
        self.truncation_side = options.read("truncation_side", _read_side)
        # Only replies need this file, so a fault in it is left for them to report.
        generation = files.get(GENERATION_CONFIG)
        self.generation_config = (
            generation.data.decode("utf-8-sig", "replace") if generation else None
        )


def _read_side(value: object, path: str) -> Side:
    if value not in ("left", "right"):
        refuse(path, '"left" or "right"', value)
    return "left" if value == "left" else "right"


def _template_files(files: Mapping[str, Source]) -> dict[str, str]:
    templates = {}
    for path, source in files.items():
        if path.endswith(".jinja"):
            name = "default" if path == _DEFAULT_TEMPLATE else path.partition("/")[2]
            with source.naming_errors():
                text = io.StringIO(source.text(), newline=None).read()
            templates[name.removesuffix(".jinja")] = text
    return templates


def _read_templates(value: object, path: str) -> dict[str, str]:
    if isinstance(value, str):
        return {"default": checked(value, str, path)} if value else {}
    if isinstance(value, dict):
        value = [{"name": name, "template": source} for name, source in value.items()]
    if not isinstance(value, list):
        refuse(path, "a string, or a list of names and templates", value)
    templates = {}
    for index, entry in enumerate(value):
        place = f"{path}[{index}]"
        name = checked(checked(entry, dict, place).get("name"), str, f"{place}.name")
        templates[name] = checked(entry.get("template"), str, f"{place}.template")
    return templates


def write(engine: Engine) -> dict[str, str]:
    """The text of tokenizer_config.json, generation_config.json and the templates, by path."""
    config = engine.config or Config()
    # With any other class, transformers would rebuild the pipeline in that class's own way.
    document: Definition = {"tokenizer_class": "PreTrainedTokenizerFast"}
    document |= {f"{role}_token": token for role, token in config.tokens.items()}
    if engine.config:
        # Otherwise the stored padding and truncation would decide these.
        document.setdefault("pad_token", None)
        document |= {"padding_side": config.padding_side, "truncation_side": config.truncation_side}
    if config.max_length:
        document["model_max_length"] = config.max_length
    document["clean_up_tokenization_spaces"] = False
    document["added_tokens_decoder"] = _decoder(engine, config)
    templates = config.chat_templates
    files = {}
    if all(_fits_a_file(name, source) for name, source in templates.items()):
        files = {_template_path(name): source for name, source in templates.items()}
    else:
        document["chat_template"] = [{"name": n, "template": s} for n, s in templates.items()]
    if config.generation_config:
        files[GENERATION_CONFIG] = config.generation_config
    return {_CONFIG: dumps(document, pretty=True) + "\n"} | files


def _decoder(engine: Engine, config: Config) -> Definition:
    named = set(config.tokens.values())
    fields = ("content", "single_word", "lstrip", "rstrip", "normalized", "special")
    return {
        str(token_id): {field: getattr(token, field) for field in fields}
        for token_id, token in sorted(engine.pipeline.added_tokens.by_id.items())
        # Loading makes a listed token special if it has a token role, so an ordinary one is left
        # out.
        if token.special or token.content not in named
    }


def _fits_a_file(name: str, source: str) -> bool:
    """Whether the name is safe in a path, and reading the file would give this very source."""
    is_safe = re.fullmatch(r"[a-z0-9_-]{1,100}", name)
    return bool(is_safe) and "\r" not in source and not source.startswith("\ufeff")


def _template_path(name: str) -> str:
    return _DEFAULT_TEMPLATE if name == "default" else f"{TEMPLATE_FOLDER}/{name}.jinja"
