import contextlib
import random
import struct

import pytest
from support.gguf_files import (
    BYTE,
    CONTROL,
    NORMAL,
    UNKNOWN,
    UNUSED,
    USER_DEFINED,
    byte_level,
    gguf,
)

from pytok_port import LimitError, Limits, Tokenizer, TokenizerError, formats, kernels
from pytok_port.engine.config import Config
from pytok_port.errors import IncompleteError
from pytok_port.formats.gguf.pre_tokenizers import RULES
from pytok_port.formats.tiktoken import Options
from pytok_port.formats.tiktoken.encodings import ENCODINGS
from pytok_port.limits import DEFAULT_LIMITS
from pytok_port.sources.file import Source
from pytok_port.text.byte_alphabet import to_byte_chars

BPE = byte_level()
PIECES = {
    "model": "llama",
    "tokens": ["<unk>", "<s>", "</s>", "▁", "a", "b", "ab", "▁a", "<0x21>", "<x>", "[PAD10]"],
    "scores": [0.0, 0.0, 0.0, -3.0, -4.0, -5.0, -1.0, -2.5, 0.0, 0.0, 0.0],
    "token_type": [UNKNOWN, CONTROL, CONTROL, *[NORMAL] * 5, BYTE, USER_DEFINED, UNKNOWN],
}
UNIGRAM = PIECES | {
    "model": "t5",
    "add_space_prefix": True,
    "remove_extra_whitespaces": True,
    "unknown_token_id": 0,
    "eos_token_id": 2,
    "token_type": [*PIECES["token_type"][:-1], UNUSED],
}
GEMMA4 = PIECES | {"model": "gemma4", "merges": ["▁ a", "a b"], "bos_token_id": 1}
BERT = {
    "model": "bert",
    "tokens": ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "▁do", "ing", "▁Do"],
    "token_type": [CONTROL] * 4 + [NORMAL] * 3,
    "unknown_token_id": 1,
    "bos_token_id": 2,
    "seperator_token_id": 3,
}
FORTY_GB = 40 * 10**9


def load(values):
    return Tokenizer.from_buffer(gguf(values))


def engine_of(data, whole_size=None, limits=DEFAULT_LIMITS):
    return formats.load(Source(data, "model", whole_size), None, Options(), limits)


@pytest.mark.filterwarnings("ignore:.*tokenizer.json")
@pytest.mark.parametrize(
    ("values", "text", "ids", "decoded"),
    [
        (BPE, "hi hi<|im_end|>", [258, 259, 257], "hi hi"),
        (BPE | {"pre": "llama-bpe"}, "hi", [256, 258], "hi"),
        (BPE | {"pre": "llama-bpe", "add_bos_token": False}, "hi", [258], "hi"),
        (BPE | {"add_bos_token": True, "add_eos_token": True}, "hi", [256, 258, 257], "hi"),
        (PIECES, "ab a!", [1, 3, 6, 7, 8], "ab a!"),
        (PIECES, "a</s>a<x>", [1, 7, 2, 7, 9], "a a<x>"),
        (PIECES | {"metaspace_prepend_scheme": "first"}, "a</s>a", [1, 7, 2, 4], "aa"),
        (PIECES | {"add_space_prefix": False}, "a a", [1, 4, 7], "a a"),
        (PIECES | {"general.name": "Phi-3 mini"}, "<x>\n a", [1, 9, 7], "<x> a"),
        (GEMMA4, "ab ab!", [1, 6, 7, 5, 8], "ab ab!"),
        (UNIGRAM, " ab   a", [3, 6, 7, 2], "ab a"),
        (BERT, "Dóing x", [2, 4, 5, 1, 3], "doing"),
        (BERT | {"tokenizer.ggml.normalizer.lowercase": False}, "Doing", [2, 6, 5, 3], "Doing"),
    ],
)
def test_each_model_encodes_decodes_and_saves(values, text, ids, decoded):
    tokenizer = load(values)
    assert tokenizer.encode(text).ids == ids
    assert tokenizer.decode(ids) == decoded
    assert Tokenizer.from_buffer(tokenizer.to_json().encode()).encode(text).ids == ids


def test_the_first_of_repeated_merges_counts():
    values = byte_level(["a b", "b c"]) | {"merges": ["a b", "b c", "a b"]}
    assert load(values).encode("abc").tokens == ["ab", "c"]


def test_a_pair_for_bert_has_one_cls_and_two_types():
    encoding = load(BERT).encode("do", "do")
    assert (encoding.ids, encoding.type_ids) == ([2, 4, 3, 4, 3], [0, 0, 0, 1, 1])


FRAMED = {"add_bos_token": True, "add_eos_token": True}
CLS_AND_SEP = byte_level(added=[("[CLS]", CONTROL), ("[SEP]", CONTROL)]) | FRAMED


@pytest.mark.parametrize(
    ("values", "tokens"),
    [
        (UNIGRAM | FRAMED | {"bos_token_id": 1}, "<s> ▁a </s> </s> ▁a </s>"),
        (UNIGRAM | FRAMED | {"bos_token_id": 1, "add_sep_token": False}, "<s> ▁a </s> ▁a </s>"),
        (UNIGRAM, "▁a </s> ▁a </s>"),
        (BPE | FRAMED | {"pre": "roberta-bpe"}, "<s> a <|im_end|> <|im_end|> a <|im_end|>"),
        (BPE | FRAMED | {"seperator_token_id": 257}, "<s> a <|im_end|> <|im_end|> a <|im_end|>"),
        (CLS_AND_SEP | {"add_sep_token": True}, "[CLS] a [SEP] a [SEP]"),
        (PIECES | FRAMED, "<s> ▁a </s> <s> ▁a </s>"),
        (PIECES, "<s> ▁a <s> ▁a"),
    ],
)
def test_a_pair_is_framed_as_its_model_takes_it(values, tokens):
    encoding = load(values).encode("a", "a")
    assert (encoding.tokens, set(encoding.type_ids)) == (tokens.split(), {0})


def test_a_pre_tokenizer_that_is_not_byte_level_is_refused():
    with pytest.raises(TokenizerError, match="'sarvam-moe' is not byte-level"):
        load(BPE | {"pre": "sarvam-moe"})


def test_a_user_defined_letter_decodes_as_that_letter():
    values = byte_level()
    values["token_type"][0xFC] = USER_DEFINED
    tokenizer = load(values)
    assert tokenizer.encode("für").ids == [ord("f"), 0xFC, ord("r")]
    assert tokenizer.decode([ord("f"), 0xFC, ord("r")]) == "für"


def test_an_end_marker_is_special_whatever_its_kind_but_an_ordinary_pad_token_is_not():
    added = [("<think>", USER_DEFINED), ("</s>", NORMAL), ("<|im_end|>", NORMAL)]
    values = byte_level(added=added) | {"bos_token_id": None, "padding_token_id": ord("!")}
    tokenizer = load(values)
    ids = tokenizer.encode("<think>!<|im_end|></s>").ids
    assert ids == [256, ord("!"), 258, *b"</s>"]
    assert tokenizer.decode(ids) == "<think>!</s>"


def test_the_config_has_roles_length_and_every_template():
    more = {
        "padding_token_id": -1,
        "tokenizer.chat_template": "{{ a }}",
        "tokenizer.chat_template.tool_use": "{{ b }}",
        "tokenizer.chat_templates": ["tool_use"],
    }
    assert engine_of(gguf(BPE | more)).config == Config(
        tokens={"bos": "<s>", "eos": "<|im_end|>"},
        max_length=4096,
        chat_templates={"default": "{{ a }}", "tool_use": "{{ b }}"},
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gpt-2", "I|'|M| aB| 12345|!|\n"),
        ("starcoder", "a| |1|2| b"),
        ("llama-bpe", "I|'M| aB| |123|45|!\n"),
        ("qwen2", "e|\u0301| |1|2|!\n"),
        ("qwen35", "e\u0301| |1|2"),
        ("seed-coder", "a|!|\n"),
        ("gpt-4o", "I'M| a|B| |123|45|!\n/"),
        ("tekken", "I|'M| a|B| |1|2"),
        ("kimi-k2", "a|Bc's|你好|d|!\n|/"),
        ("deepseek-v3", "a|.b| |123|45|你好|c"),
        ("deepseek-llm", "a| ΩЖ|\n| |12345|你好|  "),
        ("deepseek-coder", "a| .|b|\n|1|2"),
        ("falcon", "a|+|123|45| b"),
        ("bloom", "a-1|,| b"),
        ("talkie", "I'M| |123|45"),
        ("hy_v4", "a|.b| |123|45|你好|c"),
        ("tiny_aya", "I'M| | |1|234|567| |123|456|!\n/"),
        ("cohere2moe", "a| |12|345"),
        ("afmoe", "a|.b| |12|345|한글你好|c"),
        ("superbpe", "a b, |1|234|567| c"),
        ("spark2_5", "a|.b|!|\n|\n|1|2"),
        ("ufakzeka", "Ali|'den| |1|2"),
        ("laguna", "a|!|\n\n|1|2"),
        ("minicpm5", "a|  |123|45"),
        ("jais-2", "a|        |  | | |123|4"),
        ("exaone-moe", "a b c|!\n|\n|1|2"),
        ("youtu", "한글|你好|，。|a's|1|2"),
        ("chameleon", "a|    |  |IMGIMGABZ|!|!|1|2"),
    ],
)
def test_a_name_stands_for_its_way_to_split(name, words):
    encoding = load(BPE | {"pre": name}).encode(words.replace("|", ""), add_special_tokens=False)
    found = {}
    for word_id, token in zip(encoding.word_ids, encoding.tokens, strict=True):
        found[word_id] = found.get(word_id, "") + token
    assert "|".join(found.values()) == to_byte_chars(words.encode())


@pytest.mark.skipif(not kernels.ENABLED, reason="needs the kernels")
def test_every_pre_tokenizer_is_compiled():
    for name in {rules: name for name, rules in RULES.items()}.values():
        assert load(BPE | {"pre": name}).compiled_stages()["pre_tokenizer"], name


def test_the_start_of_a_huge_file_is_enough_after_few_rounds():
    data = gguf(BPE | {"general.notes": ["x" * 2000] * 200}) + bytes(2**20)
    sizes = [100]
    while True:
        try:
            engine = engine_of(data[: sizes[-1]], FORTY_GB)
            break
        except IncompleteError as error:
            sizes.append(error.needed)
    assert engine.config.max_length == 4096
    assert 1 < len(sizes) <= 6
    assert sizes[-1] < 2**20


def test_every_cut_is_refused_unless_the_file_has_more():
    data = gguf(PIECES)
    for size in range(8, len(data)):
        with pytest.raises(TokenizerError, match="cut off or damaged"):
            engine_of(data[:size])
        with pytest.raises(IncompleteError) as raised:
            engine_of(data[:size], len(data))
        assert size < raised.value.needed <= len(data)


def test_the_limits_bound_the_metadata_and_not_the_file():
    data = gguf(BPE)
    assert engine_of(data, FORTY_GB, Limits(max_file_bytes=len(data))).config
    with pytest.raises(LimitError, match="max_file_bytes"):
        engine_of(data[:300], FORTY_GB, Limits(max_file_bytes=1000))
    with pytest.raises(LimitError, match="max_token_id"):
        engine_of(data[:300], FORTY_GB, Limits(max_token_id=100))


def header(version=3, tensors=0, keys=0):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, keys)


def test_the_highest_id_may_equal_the_limit_and_is_checked_before_the_tokens_are_read():
    data, highest = gguf(BPE), len(BPE["tokens"]) - 1
    assert engine_of(data, len(data), Limits(max_token_id=highest)).config
    with pytest.raises(LimitError, match="max_token_id"):
        engine_of(data[:300], FORTY_GB, Limits(max_token_id=highest - 1))


def test_the_number_of_keys_is_capped_even_if_the_file_could_hold_more():
    with pytest.raises(IncompleteError):
        engine_of(header(keys=2**16), FORTY_GB)
    with pytest.raises(TokenizerError, match="65537 keys; at most 65536"):
        engine_of(header(keys=2**16 + 1), FORTY_GB)


def test_more_keys_than_the_file_can_hold_are_refused_at_the_header():
    with pytest.raises(TokenizerError, match="claims 1000 keys"):
        engine_of(header(keys=1000), 2000)


ONE_KEY = header(keys=1) + struct.pack("<Q", 1) + b"k"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (header(version=4), "version 4 is unsupported"),
        (header(version=3 << 24), "big-endian"),
        (header(tensors=2**60), f"claims {2**60} tensors"),
        (header(keys=2**60), f"claims {2**60} keys"),
        (header(keys=2) + bytes(26), "comes twice"),
        (ONE_KEY + struct.pack("<IIQ", 9, 8, 2**60), f"'k' claims {2**60} items"),
        (ONE_KEY + struct.pack("<IQ", 8, 2**64 - 1), "'k' goes past"),
        (ONE_KEY + struct.pack("<IIQ", 9, 9, 0), "value type 9"),
        (gguf({"general.architecture": "clip"}), "mmproj"),
        (gguf({"split.no": 1, "split.count": 3}), "part 2 of a split .*-00001-of-00003.gguf"),
        (gguf({"model": "none"}), "has no tokenizer"),
        (gguf(BPE | {"model": "rwkv"}), "unsupported tokenizer 'rwkv'"),
        (gguf(BPE | {"pre": "novel"}), "unknown pre-tokenizer 'novel'"),
        (gguf(BPE | {"pre": None}), "doesn't name its pre-tokenizer"),
        (gguf(BPE | {"pre": "default"}), "doesn't name its pre-tokenizer"),
        (gguf(BPE | {"tokens": None}), "tokens: missing"),
        (gguf(BPE | {"merges": None}), "merges: missing"),
        (gguf(BPE | {"tokens": [1]}), "expected the type array of string, got array of integer"),
        (gguf(BPE | {"tokens": [b"a", b"\xff"]}), r"tokens\[1\]: not valid UTF-8"),
        (gguf(BPE | {"tokens": ["a", "a"]}), "'a' has two ids, 0 and 1"),
        (gguf(BPE | {"token_type": [1]}), "1 items for 260 tokens"),
        (gguf(BPE | {"add_bos_token": True, "bos_token_id": 999}), "bos_token_id: missing"),
        (gguf(PIECES | {"scores": [float("nan")] * 11}), "not a finite number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(data, message):
    with pytest.raises(TokenizerError, match=message):
        Tokenizer.from_buffer(data)


@pytest.mark.parametrize("values", [BPE, PIECES, UNIGRAM, GEMMA4, BERT], ids=lambda v: v["model"])
def test_a_damaged_file_works_or_raises_our_error(values):
    rng = random.Random(0)
    original, working = gguf(values), 0
    for _ in range(300):
        data = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 9, 255, rng.randrange(256)])
        with contextlib.suppress(TokenizerError):
            tokenizer = Tokenizer.from_buffer(bytes(data))
            tokenizer.decode(tokenizer.encode("hi ab doing é<s>").ids)
            working += 1
    assert 0 < working < 300


def test_a_unigram_sums_its_scores_in_float64():
    # In float32 both ways to split "ab" would score -1024, and the whole piece would win.
    scores = [0.0, 0.0, 0.0, -1024.0, -1e-5, -1e-5, -3e-5, -2000.0, 0.0, 0.0, 0.0]
    assert load(UNIGRAM | {"scores": scores}).encode("ab").tokens == ["▁", "a", "b", "</s>"]


@pytest.mark.parametrize(
    ("name", "encoding"), [("llama3", "llama3"), ("gpt-4o", "o200k_base"), ("qwen2", "qwen")]
)
def test_a_model_splits_alike_as_a_gguf_file_and_as_a_tiktoken_file(name, encoding):
    assert RULES[name].patterns == (ENCODINGS[encoding].pattern,)
