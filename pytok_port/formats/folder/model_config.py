"""What the model's own config.json says that concerns its tokenizer.

The file is written for the model, so a fault in it is no reason to refuse the tokenizer.
"""

from contextlib import suppress

from pytok_port.components.definition import Definition
from pytok_port.errors import TokenizerError
from pytok_port.formats.folder.config_file import ConfigFile
from pytok_port.formats.folder.families import family_of
from pytok_port.sources.file import Source

# These models number their positions from the pad token's id plus one, so 514 of them hold 512
# tokens. BART shares RoBERTa's tokenizer, but its config already leaves that offset out.
_OFFSET_MODEL_TYPES = frozenset(
    "altclip_text_model bridgetower_text_model camembert clap_text_model data2vec-text esm ibert "  # noqa: SIM905
    "layoutlmv3 lilt longformer luke markuplm mpnet roberta roberta-prelayernorm xlm-roberta "
    "xlm-roberta-xl xmod".split()
)
_OFFSET_FAMILIES = ("RoBERTa", "XLM-R", "CamemBERT", "MPNet")


def read(source: Source | None) -> Definition | None:
    """The file's fields, or None if it is absent or malformed."""
    with suppress(TokenizerError):
        return ConfigFile(source).data if source else None
    return None


def max_length(model: Definition, tokenizer_class: str | None) -> int | None:
    """The number of tokens that the model has positions for.

    >>> max_length({"model_type": "roberta", "max_position_embeddings": 514}, None)
    512
    """
    # A model that also takes images or sound has its text model's settings under this key.
    if isinstance(text := model.get("text_config"), dict) and _positions(text):
        model = text
    if not (positions := _positions(model)):
        return None
    model_type, pad_id = model.get("model_type"), model.get("pad_token_id")
    if isinstance(model_type, str):
        has_offset = model_type.lower() in _OFFSET_MODEL_TYPES
    else:
        has_offset = family_of(tokenizer_class).name in _OFFSET_FAMILIES
    if has_offset:
        positions -= (pad_id if type(pad_id) is int and pad_id >= 0 else 1) + 1
    return positions if positions > 0 else None


def _positions(model: Definition) -> int | None:
    # The second name is GPT-2's. A model with no limit, such as XLNet, has -1.
    count = model.get("max_position_embeddings") or model.get("n_positions")
    return int(count) if type(count) in (int, float) and count and 1 <= count < 2**32 else None
