"""tokenizer.json."""

import json
from typing import Any

from pytok_port.components.added_tokens import AddedTokens, read_added_tokens
from pytok_port.components.definition import Definition, refuse
from pytok_port.components.models import Model, read_model
from pytok_port.engine import Engine
from pytok_port.engine.fields import (
    COMPONENT_READERS,
    check_depth,
    field_definition,
    read_component,
)
from pytok_port.engine.pipeline import Pipeline
from pytok_port.errors import TokenizerError
from pytok_port.formats import floats
from pytok_port.limits import Limits
from pytok_port.sources.file import Source

_CONFIG_FIELDS = {"tokenizer_class", "model_max_length", "added_tokens_decoder", "do_lower_case"}


def read(source: Source, limits: Limits) -> Engine:
    document = source.json(floats.parse)
    if not isinstance(document, dict) or not isinstance(document.get("model"), dict):
        raise TokenizerError(_what_it_is(document))
    return build(document, limits)


def _what_it_is(document: object) -> str:
    if isinstance(document, dict) and _CONFIG_FIELDS & document.keys():
        return "this is a tokenizer_config.json; load the tokenizer.json beside it"
    if isinstance(document, dict) and document and all(type(v) is int for v in document.values()):
        return "this is a vocab.json, not a tokenizer.json; load it as a model, with its merges"
    return "model: missing, so this is not a tokenizer.json"


def build(document: Definition, limits: Limits, *, keep_ids: bool = False) -> Engine:
    """Build a tokenizer. Added tokens get their ids anew, unless told to `keep_ids`."""
    if document.get("version", "1.0") != "1.0":
        refuse("version", '"1.0"', document["version"])
    for name in document.keys() - {"model", "added_tokens", *COMPONENT_READERS}:
        check_depth(document[name], name, limits)
    built = {name: read_component(name, document.get(name), limits) for name in COMPONENT_READERS}
    model = read_model(document.get("model"), limits)
    tokens = read_added_tokens(document.get("added_tokens") or [])
    added = AddedTokens(tokens) if keep_ids else AddedTokens().extended(tokens, model.vocabulary)
    pipeline = Pipeline(
        model, added.check(limits), built["normalizer"], built["pre_tokenizer"], built["decoder"]
    )
    return Engine(pipeline, built["post_processor"], built["truncation"], built["padding"], limits)


def write(engine: Engine, *, pretty: bool) -> tuple[str, list[str]]:
    """The text of a tokenizer.json, and the ways in which it would give other results."""
    names = ("truncation", "padding", "added_tokens", *list(COMPONENT_READERS)[2:])
    document = {"version": "1.0"} | {name: field_definition(engine, name) for name in names}
    warnings: set[str] = set()
    document = _portable(document, warnings)
    model = portable_model(engine.pipeline.model, warnings)
    _pin_added_ids(engine.pipeline, model, warnings)
    return dumps(document | {"model": model}, pretty=pretty), sorted(warnings)


def dumps(value: object, *, pretty: bool) -> str:
    layout: Definition = {"indent": 2} if pretty else {"separators": (",", ":")}
    return json.dumps(value, ensure_ascii=False, **layout)


def portable_model(model: Model, warnings: set[str]) -> Definition:
    definition: Definition = _portable(model.definition, warnings) | model.write_tables()
    if definition["type"] == "Unigram":
        definition["vocab"] = [[piece, floats.as_written(s)] for piece, s in definition["vocab"]]
    return definition


def _portable(value: Any, warnings: set[str]) -> Any:
    """Drop the fields that hold SentencePiece's own behaviour, and say what that changes."""
    if isinstance(value, list):
        return [_portable(item, warnings) for item in value]
    if not isinstance(value, dict):
        return value
    if "sentencepiece" in value and ("type" in value or "content" in value):
        kind = value.get("type", "added token")
        if kind == "Sequence":
            kind = "decoder" if "decoders" in value else "normalizer"
        warnings.add(_LOSSES[kind])
        value = {name: item for name, item in value.items() if name != "sentencepiece"}
    return {name: _portable(item, warnings) for name, item in value.items()}


_LOSSES = {
    "Unigram": "tokenizer.json sums Unigram scores in float64, not in SentencePiece's float32, "
    "so near-ties may be split differently",
    "BPE": "tokenizer.json merges listed pairs, not pieces by score, so text may be split "
    "differently where it meets unused pieces, equal scores or characters that are no piece",
    "normalizer": "tokenizer.json treats spaces after the character map, not during it, so spaces "
    "inside a rule or a user-defined piece, and text that the map deletes, may differ",
    "decoder": "tokenizer.json has no unk_surface and no denormalization rules, and it decodes "
    "leading spaces and invalid bytes differently from SentencePiece",
    "Precompiled": "tokenizer.json applies the character map by grapheme, not by longest match, "
    "so decomposed text may be normalized differently",
    "added token": "tokenizer.json finds control pieces such as </s> in text, which "
    "SentencePiece does not, and it normalizes user-defined pieces before it looks for them",
}


def _pin_added_ids(pipeline: Pipeline, model: Definition, warnings: set[str]) -> None:
    """Put the added tokens in the model's vocabulary, if loading would otherwise renumber them."""
    tokens = sorted(pipeline.added_tokens.by_content.values(), key=lambda token: token.id)
    vocabulary = pipeline.model.vocabulary
    reloaded = AddedTokens().extended(tokens, vocabulary).by_content
    # The reference numbers them from the vocabulary's size, even if that id is in use.
    has_holes = vocabulary.highest_id >= len(vocabulary)
    if not has_holes and all(reloaded[token.content].id == token.id for token in tokens):
        return
    if isinstance(model["vocab"], dict):
        model["vocab"] = {token.content: token.id for token in tokens} | model["vocab"]
        model["vocab"] = dict(sorted(model["vocab"].items(), key=lambda entry: entry[1]))
    else:
        warnings.add("the added tokens will have other ids when this file is loaded")
