"""What a model's folder means, held to transformers."""

import base64
import codecs
import io
from dataclasses import replace
from pathlib import Path

import pytest
import sentencepiece
from huggingface_hub import hf_hub_download
from support.folders import ADDED, CONFIG, MAP, SMALL, TOKENIZER, encoded, on_disk, read
from transformers import AutoTokenizer, TokenizersBackend

from pytok_port import Tokenizer, TokenizerError
from pytok_port.engine.config import Config
from pytok_port.formats import folder
from pytok_port.limits import DEFAULT_LIMITS
from pytok_port.sources.folder import MemoryFolder

TEXT = "a<s>b </s> <x>a <y> <z>b<pad> A"
VOCAB_TXT = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ne\nE\né\nÉ\n中\n##中\n"


def ids(engine, *texts):
    return list(engine.ids([text.encode() for text in texts], add_special_tokens=True))


def roles(oracle):
    return {name.removesuffix("_token"): t for name, t in oracle.special_tokens_map.items()}


def flags(tokens):
    return {n: (t.content, t.special, t.normalized, t.lstrip, t.rstrip) for n, t in tokens.items()}


def templates(oracle):
    found = oracle.chat_template or {}
    return {"default": found} if isinstance(found, str) else found


@pytest.mark.parametrize(
    "files",
    [
        {},
        {CONFIG: {"pad_token": "<pad>", "eos_token": "<z>", "bos_token": "<y>", "unk_token": None}},
        {CONFIG: {"eos_token": "</s>"}, MAP: {"eos_token": {"content": "<x>", "lstrip": True}}},
        {
            CONFIG: {"eos_token": "</s>", "added_tokens_decoder": {"9": {"content": "<z>"}}},
            MAP: {"eos_token": "<x>"},
            ADDED: {"<y>": 6},
        },
        {CONFIG: {"pad_token": "<z>"}, ADDED: {"<z>": 7, "<y>": 6}},
        {CONFIG: {"eos_token": "<z>", "added_tokens_decoder": {"6": {"content": "<z>"}}}},
        {CONFIG: {"image_token": "<y>", "extra_special_tokens": {"audio_token": "<z>"}}},
        {CONFIG: {"additional_special_tokens": ["<z>"]}, MAP: {"extra_special_tokens": ["<y>"]}},
        {MAP: {"additional_special_tokens": ["<z>", "<y>"]}},
        {CONFIG: {"bos_token": "<s>", "add_bos_token": True, "padding_side": "left"}},
        {CONFIG: {"chat_template": [{"name": "tool_use", "template": "t"}]}},
        {CONFIG: {"chat_template": "old"}, "chat_template.jinja": "new\r\n"},
        {CONFIG: {"chat_template": "old"}, "additional_chat_templates/rag.jinja": "rag"},
        {CONFIG: {"chat_template": "own"}, "chat_template.json": {"chat_template": "other"}},
    ],
)
def test_the_files_have_the_precedence_of_the_reference(files, tmp_path):
    engine = read(SMALL | files)
    oracle = TokenizersBackend.from_pretrained(on_disk(SMALL | files, tmp_path))
    assert ids(engine, TEXT) == oracle.encode(TEXT)
    assert flags(engine.pipeline.added_tokens.by_id) == flags(oracle.added_tokens_decoder)
    assert engine.config.tokens == roles(oracle)
    assert engine.config.chat_templates == templates(oracle)
    assert engine.config.padding_side == oracle.padding_side


def test_chat_template_json_counts_if_there_is_no_other():
    engine = read(SMALL | {"chat_template.json": {"chat_template": "t"}})
    assert engine.config.chat_templates == {"default": "t"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({CONFIG: {"model_max_length": 10**30}}, None),
        ({CONFIG: {"model_max_length": 1e30}}, None),
        ({CONFIG: {"max_len": 512}}, 512),
        ({CONFIG: {"max_len": 512}, "sentence_bert_config.json": {"max_seq_length": 256}}, 256),
    ],
)
def test_the_length_limit(files, expected):
    assert read(SMALL | files).config.max_length == expected


def test_stored_truncation_and_padding_are_off_but_give_their_sides():
    stored = {"truncation": {"direction": "Left"}, "padding": {"pad_token": "<x>"}}
    engine = read({"tokenizer.json": TOKENIZER | stored})
    assert (engine.truncation, engine.padding) == (None, None)
    assert engine.config == Config(tokens={"pad": "<x>"}, truncation_side="left")


def test_a_default_token_counts_unless_it_is_null_or_not_in_the_vocabulary():
    files = {"config.json": {"model_type": "roberta"}, CONFIG: {"cls_token": None, "unk_token": ""}}
    assert read(SMALL | files).config.tokens == {"bos": "<s>", "eos": "</s>", "sep": "</s>"}


def test_a_byte_level_model_takes_nothing_from_the_class_of_llama():
    assert read(SMALL | {CONFIG: {"tokenizer_class": "LlamaTokenizerFast"}}).config == Config()


def test_only_the_files_that_count_are_asked_for():
    calls = []

    class Recording(MemoryFolder):
        def read(self, names):
            calls.append(list(names))
            return super().read(names)

    config = {"tokenizer_class": "BertTokenizer", "added_tokens_decoder": {}, "chat_template": "t"}
    limited = config | {"model_max_length": 512}
    folder.read(Recording("model", encoded(SMALL | {CONFIG: limited})), DEFAULT_LIMITS)
    assert calls[1:] == [["tokenizer.json"]]
    calls.clear()
    folder.read(Recording("model", encoded(SMALL | {CONFIG: config})), DEFAULT_LIMITS)
    assert calls[1:] == [["tokenizer.json"], ["config.json"]]


@pytest.mark.parametrize(
    ("repo", "names"),
    [
        ("google-bert/bert-base-cased", ["vocab.txt"]),
        ("distilbert/distilbert-base-uncased", ["vocab.txt"]),
        ("openai-community/gpt2", ["vocab.json", "merges.txt"]),
        ("FacebookAI/roberta-base", ["vocab.json", "merges.txt"]),
        ("facebook/bart-large-mnli", ["vocab.json", "merges.txt"]),
        ("google-t5/t5-small", ["spiece.model"]),
        ("google/flan-t5-small", ["spiece.model"]),
        ("FacebookAI/xlm-roberta-base", ["sentencepiece.bpe.model"]),
    ],
)
def test_a_published_folder_is_the_same_without_its_tokenizer_json(repo, names, prose):
    paths = [Path(hf_hub_download(repo, name)) for name in (*names, CONFIG, "config.json")]
    files = {path.name: path.read_bytes() for path in paths}
    whole = read(
        files | {"tokenizer.json": Path(hf_hub_download(repo, "tokenizer.json")).read_bytes()}
    )
    built = read(files)
    assert built.config == whole.config
    assert built.config.tokens == roles(AutoTokenizer.from_pretrained(paths[-1].parent))
    for texts in [prose], [" a <mask> [MASK] <extra_id_3> É中 \n"], ["one", "two"]:
        assert ids(built, *texts) == ids(whole, *texts)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_lower_case": False},
        {"do_lower_case": False, "strip_accents": True},
        {"strip_accents": False, "tokenize_chinese_chars": False},
    ],
)
def test_the_options_of_bert(options, tmp_path):
    files = {"vocab.txt": VOCAB_TXT, CONFIG: {"tokenizer_class": "BertTokenizer"} | options}
    oracle = AutoTokenizer.from_pretrained(on_disk(files, tmp_path))
    assert ids(read(files), "É e中[MASK]") == oracle.encode("É e中[MASK]")


def test_the_options_of_gpt2():
    options = {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True, "add_bos_token": True}
    files = {"vocab.json": {"Ġ": 0, "a": 1, "Ġa": 2}, "merges.txt": "Ġ a\n", CONFIG: options}
    assert ids(read(files), "a") == [3, 2]


def test_digits_are_words_if_a_large_vocabulary_never_merges_them():
    letters = [chr(0x100 + n) for n in range(101)]
    merges = [(left, right) for left in letters for right in letters]
    vocab = {token: n for n, token in enumerate(["1", *letters, *map("".join, merges)])}
    files = {"vocab.json": vocab, "config.json": {"model_type": "gpt2"}}
    lines = [" ".join(pair) for pair in merges]
    assert ids(read(files | {"merges.txt": "\n".join(lines)}), "  1") == [vocab["ĠĠ"], 0]
    assert ids(read(files | {"merges.txt": "\n".join(lines[:9])}), "  1") == [vocab["Ġ"]] * 2 + [0]


@pytest.fixture(scope="module")
def llama_model(prose):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(prose.splitlines()[:500]),
        model_writer=model,
        model_type="bpe",
        vocab_size=500,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    return model.getvalue()


@pytest.mark.parametrize(
    "options",
    [
        {"legacy": True, "add_bos_token": True},
        {"legacy": False, "add_bos_token": True, "add_eos_token": True},
        {"legacy": False, "add_bos_token": False, "add_prefix_space": False},
    ],
)
def test_the_options_of_llama(options, llama_model, tmp_path):
    files = {
        "tokenizer.model": llama_model,
        CONFIG: {"tokenizer_class": "LlamaTokenizer"} | options,
    }
    engine, oracle = read(files), AutoTokenizer.from_pretrained(on_disk(files, tmp_path))
    text = "the  name</s>the é\n"
    assert ids(engine, text) == oracle.encode(text)
    assert (engine.config.tokens, engine.config.padding_side) == (roles(oracle), "left")


def test_t5_has_as_many_sentinels_as_its_config_says():
    model = Path(hf_hub_download("google-t5/t5-small", "spiece.model")).read_bytes()
    engine = read(
        {"spiece.model": model, CONFIG: {"tokenizer_class": "T5Tokenizer", "extra_ids": 2}}
    )
    assert ids(engine, "<extra_id_0><extra_id_1>") == [32001, 32000, 1]


def test_a_lone_tiktoken_file_loads_with_the_config():
    ranks = b"".join(b"%s %d\n" % (base64.b64encode(bytes([n])), n) for n in range(256))
    engine = read({"cl100k_base.tiktoken": ranks, CONFIG: {"eos_token": "<|endoftext|>"}})
    assert engine.config.special_tokens(engine.pipeline) == {"eos": ("<|endoftext|>", 100257)}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "model has no tokenizer. It holds nothing. Looked for tokenizer.json"),
        ({"a.bin": "", "config.json": {"model_type": "vit"}}, "It holds a.bin, config.json"),
        ({"vocab.json": {}, "config.json": {"model_type": "gpt2"}}, "and merges.txt for gpt2"),
        ({"vocab.txt": "a", "config.json": {"model_type": "mpnet"}}, "mpnet can't be built"),
        ({CONFIG: {"tokenizer_class": "OwnTokenizer"}}, "OwnTokenizer can't be built"),
        ({"vocab.txt": "a"}, "set tokenizer_class"),
        ({"a.gguf": "", "b.gguf": ""}, "load one of them: a.gguf, b.gguf"),
        ({CONFIG: '{"eos_token": "<'}, f"model/{CONFIG}: the file is cut off"),
        ({CONFIG: []}, f"{CONFIG}: the whole file: expected an object"),
        ({CONFIG: {"eos_token": 2}}, f"{CONFIG}: eos_token: expected a string"),
        ({CONFIG: {"model_max_length": "512"}}, "model_max_length: expected a number"),
        ({CONFIG: {"padding_side": "up"}}, 'padding_side: expected "left" or "right"'),
        ({CONFIG: {"chat_template": [{"name": "a"}]}}, r"chat_template\[0\].template: expected"),
        ({CONFIG: {"added_tokens_decoder": {"x": {}}}}, "added_tokens_decoder: expected ids"),
        ({CONFIG: {"added_tokens_decoder": {"1": {}}}}, "decoder.1.content: missing"),
        ({MAP: {"pad_token": {}}}, f"{MAP}: pad_token.content: missing"),
        ({ADDED: {"<x>": "6"}}, f"{ADDED}: <x>: expected an integer"),
        (
            {"vocab.txt": "a", CONFIG: {"tokenizer_class": "BertTokenizer", "do_lower_case": "no"}},
            f"{CONFIG}: do_lower_case: expected true or false",
        ),
    ],
)
def test_an_error_names_the_cause(files, message):
    with pytest.raises(TokenizerError, match=message):
        read(files)


def test_files_with_a_bom_and_crlf_give_the_clean_result():
    config = {"tokenizer_class": "BertTokenizer", "do_lower_case": False}
    clean = encoded({"vocab.txt": VOCAB_TXT, CONFIG: config, "chat_template.jinja": "a\nb\n"})
    saved = {name: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n") for name, data in clean.items()}
    assert read(saved).config == read(clean).config
    assert ids(read(saved), "É [PAD]") == [2, 8, 0, 3]


@pytest.mark.parametrize(
    "chat_templates",
    [{}, {"default": "a\n"}, {"default": "a", "tool_use": "b"}, {"../out": "a", "b": "c\r\n"}],
)
def test_a_written_folder_loads_the_same_here_and_in_transformers(chat_templates, tmp_path):
    options = {"eos_token": "</s>", "image_token": "<y>", "truncation_side": "left", "max_len": 9}
    engine = read(SMALL | {CONFIG: options | {"chat_template": chat_templates}, ADDED: {"<z>": 6}})
    files, warnings = folder.write(engine)
    assert warnings == []
    assert not any(".." in path for path in files)
    again, oracle = read(files), AutoTokenizer.from_pretrained(on_disk(files, tmp_path))
    assert again.config == engine.config
    assert ids(again, TEXT) == ids(engine, TEXT) == oracle.encode(TEXT)
    assert (roles(oracle), templates(oracle)) == (engine.config.tokens, chat_templates)
    assert (oracle.model_max_length, oracle.truncation_side) == (9, "left")


def test_a_tokenizer_with_no_config_is_written(bert: Tokenizer, tmp_path):
    files, _ = folder.write(bert._engine)
    oracle = AutoTokenizer.from_pretrained(on_disk(files, tmp_path))
    assert ids(read(files), TEXT) == oracle.encode(TEXT) == bert.encode(TEXT).ids


def test_writing_warns_of_what_loading_would_change(bert):
    engine = bert.replace(truncation={"max_length": 8})._engine
    _, warnings = folder.write(replace(engine, config=Config(tokens={"eos": "end"})))
    assert warnings == [
        "truncation and padding are saved, but are off when a folder is loaded",
        "the eos token 'end' will be a special token when it is loaded",
    ]
