"""What a model's files leave to its tokenizer class in transformers."""

from collections.abc import Mapping
from typing import NamedTuple

from pytok_port.engine.config import Side


class Family(NamedTuple):
    """The tokenizer classes that share their default tokens and their way of splitting text."""

    name: str
    # Both are lists of words. A class is named without its "Tokenizer" or "TokenizerFast".
    classes: str
    model_types: str
    tokens: Mapping[str, str]
    padding_side: Side = "right"


_END = "<|endoftext|>"
_BERT = {"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}
_DEBERTA = _BERT | {"bos": "[CLS]", "eos": "[SEP]"}
_GPT2 = {"bos": _END, "eos": _END, "unk": _END}
_LLAMA = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_ROBERTA = _LLAMA | {"sep": "</s>", "pad": "<pad>", "cls": "<s>", "mask": "<mask>"}

_FAMILIES = (
    Family(
        "BERT",
        "Bert ConvBert DistilBert Electra LayoutLM Lxmert MobileBert SqueezeBert",
        "bert blip chinese_clip convbert distilbert electra ernie layoutlm lxmert megatron-bert "
        "mobilebert nomic_bert squeezebert",
        _BERT,
    ),
    Family("GPT-2", "GPT2 CodeGen", "codegen gpt2 gpt_neo gptj opt phi starcoder2", _GPT2),
    Family(
        "RoBERTa",
        "Roberta Bart LED Longformer Mvp",
        "bart clap data2vec-text ibert led longformer mvp roberta roberta-prelayernorm",
        _ROBERTA,
    ),
    Family(
        "T5",
        "T5 MT5",
        "mt5 switch_transformers t5",
        {"eos": "</s>", "unk": "<unk>", "pad": "<pad>"},
    ),
    Family("XLM-R", "XLMRoberta", "xlm-roberta xlm-roberta-xl xmod", _ROBERTA),
    Family("Llama", "Llama", "llama mistral mixtral", _LLAMA, "left"),
    # The families from here on load only with a tokenizer.json.
    Family("ALBERT", "Albert", "albert", _DEBERTA | {"unk": "<unk>", "pad": "<pad>"}),
    Family("CamemBERT", "Camembert", "camembert", _ROBERTA),
    Family("CLIP", "CLIP", "clip", _GPT2 | {"bos": "<|startoftext|>", "pad": _END}),
    Family("Code Llama", "CodeLlama", "code_llama", _LLAMA, "left"),
    Family("DeBERTa", "Deberta DebertaV2", "deberta deberta-v2", _DEBERTA),
    Family(
        "Gemma",
        "Gemma",
        "gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text",
        {"bos": "<bos>", "eos": "<eos>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>"},
        "left",
    ),
    Family("GPT-NeoX", "GPTNeoX", "gpt_neox mamba mpt olmo", _GPT2 | {"pad": "<|padding|>"}),
    Family("MPNet", "MPNet", "mpnet", _ROBERTA | {"unk": "[UNK]"}),
    Family(
        "Qwen2",
        "Qwen2",
        "qwen2 qwen2_5_vl qwen2_moe qwen2_vl qwen3 qwen3_moe qwen3_vl",
        {"eos": _END, "unk": _END, "pad": _END},
    ),
    Family("Whisper", "Whisper", "whisper", _GPT2),
    Family("XLNet", "XLNet", "xlnet", _ROBERTA | {"sep": "<sep>", "cls": "<cls>"}, "left"),
)
_NO_FAMILY = Family("", "", "", {})


def family_of(name: str | None) -> Family:
    """The family of a `tokenizer_class` or a `model_type`, or else one with no name or tokens.

    >>> family_of("DistilBertTokenizerFast").name, family_of("mistral").name
    ('BERT', 'Llama')
    """
    stem = (name or "").removesuffix("Fast").removesuffix("Tokenizer")
    for family in _FAMILIES:
        if stem in family.classes.split() or name in family.model_types.split():
            return family
    return _NO_FAMILY
