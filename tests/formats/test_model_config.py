"""What a folder's config.json adds: a length limit, and the repair of Mistral's pattern."""

import warnings

import pytest
from support.folders import CONFIG, SMALL, encoded, on_disk, read
from transformers import TokenizersBackend

from pytok_port import Tokenizer
from pytok_port.formats import folder
from pytok_port.limits import DEFAULT_LIMITS
from pytok_port.port.sent_folder import NeedsError, SentFolder

MODEL, POSITIONS = "config.json", "max_position_embeddings"
BERT, ROBERTA = {"tokenizer_class": "BertTokenizer"}, {"tokenizer_class": "RobertaTokenizer"}
MISTRAL = {"model_type": "mistral", "transformers_version": "4.50.0"}


@pytest.mark.parametrize(
    ("options", "model", "length"),
    [
        ({}, {"model_type": "bert", POSITIONS: 512}, 512),
        (BERT | {"model_max_length": 1e30}, {POSITIONS: 512}, 512),
        ({"model_max_length": 600}, {POSITIONS: 512}, 600),
        ({}, {"model_type": "roberta", POSITIONS: 514}, 512),
        ({}, {"model_type": "ROBERTA", POSITIONS: 514}, 512),
        (BERT, {"model_type": "xlm-roberta", POSITIONS: 514, "pad_token_id": 0}, 513),
        (ROBERTA, {POSITIONS: 514}, 512),
        (ROBERTA, {"model_type": "bart", POSITIONS: 1024}, 1024),
        ({}, {"model_type": "gpt2", "n_positions": 1024}, 1024),
        ({}, {"model_type": "clip", "text_config": {POSITIONS: 77}}, 77),
        ({}, {POSITIONS: -1}, None),
        ({}, {POSITIONS: "many"}, None),
        (BERT, "{", None),
        (BERT, {"model_type": 7, POSITIONS: 9}, 9),
    ],
)
def test_the_models_positions_are_the_limit_of_last_resort(options, model, length):
    assert read(SMALL | {CONFIG: options, MODEL: model}).config.max_length == length


def test_a_folder_loads_though_its_optional_config_cannot_be_read(tmp_path):
    (on_disk(SMALL | {CONFIG: BERT}, tmp_path) / MODEL).symlink_to("nowhere")
    assert Tokenizer.load(tmp_path).config["max_length"] is None


@pytest.mark.parametrize(("options", "kind"), [(BERT, "optional"), ({}, "files")])
def test_a_client_must_send_the_config_only_if_it_names_the_family(options, kind):
    present, sent, asked = encoded(SMALL | {CONFIG: options}), {}, []
    lists = {"additional_chat_templates": []}
    while "tokenizer.json" not in sent:
        with pytest.raises(NeedsError) as caught:
            folder.read(SentFolder("model", sent, lists, DEFAULT_LIMITS), DEFAULT_LIMITS)
        asked += [name for name, _ in caught.value.needs[kind]]
        for name, _ in caught.value.needs["files"]:
            sent[name] = [present[name], len(present[name])] if name in present else None
    assert MODEL in asked
    assert folder.read(SentFolder("model", sent, lists, DEFAULT_LIMITS), DEFAULT_LIMITS).config


def wrongly_split(size):
    """A tokenizer.json of this many tokens that takes `'S` for a contraction."""
    words = ["<unk>", "'", "'S", "ea", "'Sea", *map(str, range(size - 5))]
    split = {"type": "Split", "pattern": {"Regex": r"(?i:'s)|\w+"}, "behavior": "Isolated"}
    return {
        "added_tokens": [],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split | {"invert": False}]},
        "model": {
            "type": "WordLevel",
            "unk_token": "<unk>",
            "vocab": {word: token_id for token_id, word in enumerate(words)},
        },
    }


def load_with_warnings(path):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return Tokenizer.load(path), [w for w in caught if "fix_mistral_regex" in str(w.message)]


@pytest.mark.parametrize(
    ("flag", "model", "size", "is_fixed", "warns"),
    [
        (True, MISTRAL, 100_001, True, False),
        (None, MISTRAL, 100_001, False, True),
        (False, MISTRAL, 100_001, False, False),
        (True, MISTRAL, 100_000, False, False),
        (True, MISTRAL | {"model_type": "qwen2"}, 100_001, False, False),
        (True, MISTRAL | {"transformers_version": "5.0.0"}, 100_001, False, False),
        (None, {"transformers_version": "5.0.0.dev0"}, 100_001, False, True),
    ],
)
def test_mistrals_pattern_is_fixed_as_in_the_reference(
    flag, model, size, is_fixed, warns, tmp_path, monkeypatch
):
    options = {"tokenizer_class": "LlamaTokenizerFast", "model_max_length": 9}
    options |= {} if flag is None else {"fix_mistral_regex": flag}
    on_disk({"tokenizer.json": wrongly_split(size), CONFIG: options, MODEL: model}, tmp_path)
    logged = []
    monkeypatch.setattr("transformers.tokenization_utils_tokenizers.logger.warning", logged.append)
    oracle = TokenizersBackend.from_pretrained(tmp_path)
    ours, caught = load_with_warnings(tmp_path)
    assert ours.encode("'Sea'").ids == oracle.encode("'Sea'") == ([4, 1] if is_fixed else [2, 3, 1])
    assert bool(caught) == bool(logged) == warns
    if is_fixed:
        ours.save_folder(tmp_path)
        saved, caught = load_with_warnings(tmp_path)
        assert (saved.encode("'Sea'").ids, caught) == ([4, 1], [])


def test_a_fix_that_no_config_confirms_is_not_skipped_in_silence():
    engine = read({"tokenizer.json": wrongly_split(100_001), CONFIG: {"fix_mistral_regex": True}})
    assert "is not applied" in engine.config.load_warnings[0]
