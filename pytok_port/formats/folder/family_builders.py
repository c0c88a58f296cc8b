"""A family's tokenizer from its vocabulary files, for a folder that has no tokenizer.json.

The aim is the ids of the tokenizer.json that such a model is published with. So T5 and XLM-R sum
their scores in float64 for each word, as that file does, and not as SentencePiece does.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pytok_port.components.added_tokens import AddedTokens
from pytok_port.components.definition import Definition
from pytok_port.components.models.base import MARKER
from pytok_port.components.post_processors import framing_template
from pytok_port.engine import Engine
from pytok_port.engine.fields import read_component
from pytok_port.engine.pipeline import Pipeline
from pytok_port.errors import TokenizerError
from pytok_port.formats import floats, model_files, sentencepiece
from pytok_port.formats.folder.config_tokens import read_special_token
from pytok_port.formats.folder.families import family_of
from pytok_port.formats.folder.tokenizer_config import TokenizerConfig
from pytok_port.formats.tokenizer_json import build
from pytok_port.limits import Limits, check_limit
from pytok_port.sources.file import Source

# A vocabulary with this many merges would have some for digits, unless training split them up.
_MERGES_THAT_SHOW_DIGITS = 10_000


@dataclass(frozen=True)
class Materials:
    """What a tokenizer is built from. `sources` are in the order of the builder's `files`."""

    folder_name: str
    sources: Sequence[Source]
    config: TokenizerConfig
    limits: Limits

    def flag(self, name: str, *, default: bool) -> bool:
        return self.config.options.flag(name, default=default)

    def token(self, role: str) -> str:
        if token := self.config.tokens.roles.get(role):
            return token
        raise TokenizerError(f"{self.folder_name}: {role}_token is null, but this family needs one")

    def with_added_tokens(self, pipeline: Pipeline) -> Pipeline:
        return self.config.tokens.added_to(pipeline, self.limits)

    def pipeline(self, **document: object) -> Pipeline:
        with self.sources[0].naming_errors():
            pipeline = build(document, self.limits).pipeline
        return self.with_added_tokens(pipeline)

    def engine(self, pipeline: Pipeline, post_processor: Definition) -> Engine:
        component = read_component("post_processor", post_processor, self.limits)
        return Engine(pipeline, component, limits=self.limits)


class Builder(NamedTuple):
    files: tuple[str, ...]
    function: Callable[[Materials], Engine]

    def build(self, materials: Materials) -> Engine:
        family = family_of(materials.config.kind)
        defaults = {role: read_special_token(token) for role, token in family.tokens.items()}
        if family.name == "RoBERTa":
            # The mask stands for a word, and so for the space before it too.
            defaults["mask"] = defaults["mask"]._replace(lstrip=True)
        materials.config.tokens.set_defaults(defaults)
        return self.function(materials)


def _bert(materials: Materials) -> Engine:
    pipeline = materials.pipeline(
        normalizer={
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": materials.flag("tokenize_chinese_chars", default=True),
            "strip_accents": materials.config.options.get("strip_accents", bool),
            "lowercase": materials.flag("do_lower_case", default=True),
        },
        pre_tokenizer={"type": "BertPreTokenizer"},
        model={
            "type": "WordPiece",
            "unk_token": materials.token("unk"),
            "vocab": model_files.read_vocab_txt(materials.sources[0]),
        },
        decoder={"type": "WordPiece", "prefix": "##", "cleanup": True},
    )
    return materials.engine(pipeline, {"type": "BertProcessing"} | _cls_sep(materials, pipeline))


def _cls_sep(materials: Materials, pipeline: Pipeline) -> Definition:
    tokens = {role: materials.token(role) for role in ("cls", "sep")}
    return {role: [token, pipeline.token_to_id(token)] for role, token in tokens.items()}


def _byte_level(materials: Materials) -> Pipeline:
    model = model_files.read({"type": "BPE"}, list(materials.sources), materials.limits)
    prefix_space = materials.flag("add_prefix_space", default=False)
    pre_tokenizer: Definition = {"type": "ByteLevel", "add_prefix_space": prefix_space}
    if not prefix_space and _splits_digits(model["merges"]):
        digits = {"type": "Digits", "individual_digits": True}
        pre_tokenizer = {"type": "Sequence", "pretokenizers": [digits, pre_tokenizer]}
    decoder = {"type": "ByteLevel"}
    return materials.pipeline(model=model, pre_tokenizer=pre_tokenizer, decoder=decoder)


def _splits_digits(merges: list[list[str]]) -> bool:
    """Whether training made each digit a word, as for SmolLM2. Only the merges show that."""
    text = "".join(map("".join, merges))
    return len(merges) >= _MERGES_THAT_SHOW_DIGITS and not re.search("[0-9]", text)


def _gpt2(materials: Materials) -> Engine:
    pipeline = _byte_level(materials)
    return materials.engine(pipeline, _framing(materials, pipeline, bos=False))


def _framing(materials: Materials, pipeline: Pipeline, *, bos: bool) -> Definition:
    """The template for add_bos_token, whose default is `bos`, and for add_eos_token."""
    roles = materials.config.tokens.roles
    before = roles.get("bos") if materials.flag("add_bos_token", default=bos) else None
    after = roles.get("eos") if materials.flag("add_eos_token", default=False) else None
    return framing_template(before, after, _added_ids(pipeline), pair_type_id=1)


def _added_ids(pipeline: Pipeline) -> dict[str, int]:
    return {content: token.id for content, token in pipeline.added_tokens.by_content.items()}


def _roberta(materials: Materials) -> Engine:
    pipeline = _byte_level(materials)
    post_processor = {
        "type": "RobertaProcessing",
        "trim_offsets": materials.flag("trim_offsets", default=True),
        "add_prefix_space": materials.flag("add_prefix_space", default=False),
    }
    return materials.engine(pipeline, post_processor | _cls_sep(materials, pipeline))


def _sentencepiece(materials: Materials, model_type: str) -> Pipeline:
    (source,) = materials.sources
    with source.naming_errors():
        pipeline = sentencepiece.read(source, materials.limits).pipeline
        if (found := pipeline.model.definition["type"]) != model_type:
            raise TokenizerError(f"{materials.config.kind} needs a {model_type} model, not {found}")
    return pipeline


def _scored_pieces(bare: Pipeline) -> list[list[object]]:
    """The pieces, with each score as it would be read from a tokenizer.json.

    That reading can change a score's last bit, which decides ties.
    """
    return [[piece, floats.parse(repr(s))] for piece, s in bare.model.write_tables()["vocab"]]


def _unigram(materials: Materials, bare: Pipeline, special: list[str], **model: object) -> Pipeline:
    steps = bare.normalizer.definition["normalizers"] if bare.normalizer else []
    normalizers = [
        {"type": "Precompiled", "precompiled_charsmap": step["precompiled_charsmap"]}
        for step in steps
        if step["type"] == "Precompiled"
    ]
    scheme = "always" if materials.flag("add_prefix_space", default=True) else "never"
    metaspace = {"type": "Metaspace", "replacement": MARKER, "prepend_scheme": scheme}
    words = [{"type": "WhitespaceSplit"}, metaspace]
    if _keeps_final_space(materials.config):
        normalizers.append({"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "})
        words = [metaspace]
    return materials.pipeline(
        added_tokens=[{"content": token, "special": True} for token in special],
        normalizer={"type": "Sequence", "normalizers": normalizers},
        pre_tokenizer={"type": "Sequence", "pretokenizers": words},
        model={"type": "Unigram", "byte_fallback": bare.model.definition["byte_fallback"], **model},
        decoder=metaspace,
    )


def _keeps_final_space(config: TokenizerConfig) -> bool:
    """Whether whitespace at a text's end is a token, as in Flan-T5's tokenizer.json.

    That depends on the release of transformers that saved the model. Those that made such files
    already wrote `sp_model_kwargs` in the config, and did not yet write `added_tokens_decoder`.
    """
    fields = config.options.data
    return "sp_model_kwargs" in fields and "added_tokens_decoder" not in fields


def _t5(materials: Materials) -> Engine:
    bare = _sentencepiece(materials, "Unigram")
    count = materials.config.options.get("extra_ids", int)
    count = 100 if count is None else count
    check_limit(materials.limits, "max_token_id", count, "extra_ids")
    # T5's extra ids follow the pieces, and count down.
    extra = [f"<extra_id_{number}>" for number in reversed(range(count))]
    new = [[token, 0.0] for token in extra if bare.token_to_id(token) is None]
    unk_id = bare.model.definition["unk_id"]
    pipeline = _unigram(materials, bare, extra, vocab=_scored_pieces(bare) + new, unk_id=unk_id)
    template = framing_template(None, materials.token("eos"), _added_ids(pipeline), pair_type_id=0)
    return materials.engine(pipeline, template)


def _xlm_roberta(materials: Materials) -> Engine:
    bare = _sentencepiece(materials, "Unigram")
    # The model was trained with these four in place of the file's first three pieces.
    first = [[token, 0.0] for token in ("<s>", "<pad>", "</s>", "<unk>")]
    vocab = [*first, *_scored_pieces(bare)[3:], ["<mask>", 0.0]]
    pipeline = _unigram(materials, bare, [], vocab=vocab, unk_id=3)
    post_processor = {"type": "RobertaProcessing", "trim_offsets": False, "add_prefix_space": True}
    return materials.engine(pipeline, post_processor | _cls_sep(materials, pipeline))


def _llama(materials: Materials) -> Engine:
    bare = _sentencepiece(materials, "BPE")
    prefix_space = materials.flag("add_prefix_space", default=True)
    spaces = {"type": "Replace", "pattern": {"String": " "}, "content": MARKER}
    decoders = [
        {"type": "Replace", "pattern": {"String": MARKER}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        *[{"type": "Strip", "content": " ", "start": 1, "stop": 0}] * prefix_space,
    ]
    stages: Definition = {"decoder": {"type": "Sequence", "decoders": decoders}}
    if materials.flag("legacy", default=True):
        # The text after each added token gets a space too.
        prepend = [{"type": "Prepend", "prepend": MARKER}] * prefix_space
        stages["normalizer"] = {"type": "Sequence", "normalizers": [*prepend, spaces]}
    else:
        stages["pre_tokenizer"] = {
            "type": "Metaspace",
            "replacement": MARKER,
            "prepend_scheme": "first" if prefix_space else "never",
            "split": False,
        }
    built = {name: read_component(name, stage, materials.limits) for name, stage in stages.items()}
    # Unlike SentencePiece, a model's tokenizer finds its control pieces in text.
    pieces = bare.added_tokens.by_content.values()
    added = AddedTokens(piece._replace(sentencepiece=None, normalized=False) for piece in pieces)
    pipeline = materials.with_added_tokens(Pipeline(bare.model, added, **built))
    return materials.engine(pipeline, _framing(materials, pipeline, bos=True))


BUILDERS = {
    "BERT": Builder(("vocab.txt",), _bert),
    "GPT-2": Builder(("vocab.json", "merges.txt"), _gpt2),
    "RoBERTa": Builder(("vocab.json", "merges.txt"), _roberta),
    "T5": Builder(("spiece.model",), _t5),
    "XLM-R": Builder(("sentencepiece.bpe.model",), _xlm_roberta),
    "Llama": Builder(("tokenizer.model",), _llama),
}
