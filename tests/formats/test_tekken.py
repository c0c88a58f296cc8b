import base64
import codecs
import json

import pytest

from pytok_port import LimitError, Tokenizer, TokenizerError, formats
from pytok_port.formats.tiktoken import Options
from pytok_port.limits import DEFAULT_LIMITS
from pytok_port.sources.file import Source

TOKENS = [*(bytes([byte]) for byte in range(256)), b"hi", b" hi", b"no"]
VOCAB = [{"rank": n, "token_bytes": base64.b64encode(t).decode()} for n, t in enumerate(TOKENS)]
CONFIG = {
    "pattern": r" ?\p{L}+|\s+|.",
    "default_vocab_size": 288,
    "default_num_special_tokens": 30,
    "version": "v3",
}


def tekken(config=None, **fields):
    return json.dumps({"config": CONFIG | (config or {}), "vocab": VOCAB} | fields, indent=1)


def listing(*names):
    return [{"rank": rank, "token_str": name} for rank, name in enumerate(names)]


def test_ranks_follow_the_special_tokens_and_stop_at_the_default_size():
    tokenizer = Tokenizer.from_buffer(tekken().encode())
    ids = [1, 286, 287, 3, 30 + ord("n"), 30 + ord("o")]
    assert tokenizer.encode("hi hi[INST]no").ids == ids
    assert tokenizer.decode(ids) == "hi hino"
    assert tokenizer.get_vocab_size() == 288
    assert tokenizer.id_to_token(20) == "<SPECIAL_20>"
    assert tokenizer.encode("<s>", special_tokens="text").ids == [1, *(30 + b for b in b"<s>")]
    assert Tokenizer.from_buffer(tokenizer.to_json().encode()).encode("hi hi[INST]no").ids == ids


def test_a_newer_file_lists_its_special_tokens():
    text = tekken({"version": "v13"}, special_tokens=listing("<unk>", "<s>", "</s>", "[THINK]"))
    engine = formats.load(Source(text.encode()), None, Options(), DEFAULT_LIMITS)
    assert engine.config.tokens == {"unk": "<unk>", "bos": "<s>", "eos": "</s>"}
    assert Tokenizer.from_buffer(text.encode()).encode("[THINK]<SPECIAL_4>").ids == [1, 3, 4]


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + tekken().replace("\n", "\r\n").encode(),
        json.dumps({"vocab": VOCAB, "config": CONFIG}).encode(),
    ],
    ids=["BOM and CRLF", "the config last"],
)
def test_the_way_that_the_file_was_saved_changes_nothing(data):
    assert Tokenizer.from_buffer(data).encode("hi").ids == [1, 286]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (tekken()[:-50], "cut off"),
        (tekken({"pattern": None}), "config.pattern: missing"),
        (tekken({"version": "v13"}), "special_tokens: missing"),
        (tekken({"default_vocab_size": 999}), "259 tokens, but the config needs 969"),
        (tekken({"default_num_special_tokens": 5}), "at least 20"),
        (tekken({"default_num_special_tokens": 999}), "at most default_vocab_size"),
        (tekken({"default_vocab_size": 100}), "not the bytes in order"),
        (tekken(vocab=VOCAB[::-1]), r"vocab\[0\].rank"),
        (tekken(vocab=[{"rank": 0, "token_bytes": "é"}, *VOCAB[1:]]), "token_bytes.*base64"),
        (tekken(special_tokens=listing("<s>", "<s>")), "'<s>' has two ids, 0 and 1"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_file_is_refused_with_its_cause(text, message):
    with pytest.raises(TokenizerError, match=message):
        Tokenizer.from_buffer(text.encode())


def test_a_huge_count_is_refused_before_tokens_are_made_for_it():
    text = tekken({"default_vocab_size": 2**31, "default_num_special_tokens": 2**31})
    with pytest.raises(LimitError, match="max_token_id"):
        Tokenizer.from_buffer(text.encode())


def test_the_config_may_use_every_listed_token_and_no_more():
    def load(size, special_count):
        config = {"default_vocab_size": size, "default_num_special_tokens": special_count}
        return Tokenizer.from_buffer(tekken(config, special_tokens=listing("<unk>", "<s>")))

    assert load(261, 2).token_to_id("no") == 260
    with pytest.raises(TokenizerError, match="259 tokens, but the config needs 260"):
        load(262, 2)
    with pytest.raises(TokenizerError, match="at least 2"):
        load(260, 1)
