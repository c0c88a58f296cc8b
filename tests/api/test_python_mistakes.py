"""What someone who comes from Hugging Face's class tries first."""

import multiprocessing
import pickle
import random
import warnings

import pytest
from support import pipelines

from pytok_port import Tokenizer, TokenizerError

COLUMNS = "ids tokens offsets char_offsets type_ids attention_mask word_ids sequence_ids"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"truncation": {"max_len": 3}}, "truncation: the key 'max_len' .* mean 'max_length'"),
        ({"padding": {"length": 8}}, "padding: the key 'length' is ignored. It takes strategy"),
        ({"added_tokens": [{"content": "a", "l_strip": True}]}, r"added_tokens\[0\]: .* 'lstrip'"),
        ({"model": {"type": "WordLevel", "vocab": {}, "unk": "?"}}, "model: the key 'unk'"),
        (
            {"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC", "lower": True}]}},
            r"normalizer.normalizers\[0\]: the key 'lower'",
        ),
    ],
)
def test_an_ignored_key_is_warned_of_at_the_callers_line(bert, fields, message):
    blank = {"model": {"type": "WordLevel", "vocab": {}}}
    for make in (lambda: bert.replace(**fields), lambda: Tokenizer(**blank | fields)):
        with pytest.warns(UserWarning, match=message) as caught:
            make()
        assert [warning.filename for warning in caught] == [__file__]


def test_an_added_tokens_ignored_key_is_warned_of(bert):
    with pytest.warns(UserWarning, match="'single'.* 'single_word'"):
        assert bert.add_tokens(iter([{"content": "zorbl", "single": True}])).count("zorbl") == 3


def test_right_definitions_get_no_warning(seeds):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        for seed in seeds[::3]:
            fields = pipelines.document(random.Random(seed))
            del fields["version"]
            tokenizer = Tokenizer(**fields)
            assert tokenizer.replace(**{name: tokenizer.definition(name) for name in fields})
        tokenizer.my_own_note = "kept"
    assert tokenizer.my_own_note == "kept"


@pytest.mark.parametrize("name", ["normalizer", "encode_special_tokens", "padding", "pad_token"])
def test_an_assignment_says_what_to_do(bert, name):
    with pytest.warns(UserWarning, match=f"assigning {name} changes nothing.*: (use|pass)"):
        setattr(bert.replace(), name, None)


def view(encoding):
    return [getattr(encoding, name) for name in COLUMNS.split()], list(
        map(view, encoding.overflowing)
    )


def test_an_encoding_survives_a_pickle(seeds):
    for seed in seeds[::2]:
        rng = random.Random(seed)
        fields = pipelines.document(rng)
        del fields["version"]
        fields["truncation"] = rng.choice([None, {"max_length": 14, "stride": 1}])
        encoding = Tokenizer(**fields).encode(pipelines.text(rng), rng.choice([None, "é b c"]))
        cut = encoding.truncate(4, stride=1)
        for value in (
            encoding,
            cut.pad(6, direction="left"),
            cut.truncate(0),
            *cut.overflowing[:1],
        ):
            assert view(pickle.loads(pickle.dumps(value))) == view(value), seed


def test_a_long_truncated_pair_pickles_without_its_windows(bert):
    text = "é b " * 25_000
    encoding = bert.replace(truncation={"max_length": 16, "stride": 4}).encode(text, text)
    assert len(pickle.dumps(encoding)) < 30 * len(text)


def test_a_process_pool_can_encode(bert):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        encodings = pool.map(bert.encode, ["Oban", "Zürich"])
    assert [encoding.tokens[1] for encoding in encodings] == ["ob", "zurich"]


def test_char_offsets_slice_a_str(bert):
    texts = ["Café René lives in Zürich", "中 ok"]
    encoding = bert.encode(*texts)
    spans = zip(encoding.sequence_ids, encoding.char_offsets, strict=True)
    words = [texts[index][start:stop] for index, (start, stop) in spans if index is not None]
    assert words == " ".join(texts).split()


@pytest.mark.parametrize("position", [0, *range(65_531, 65_539), 131_071, 200_000])
def test_a_long_text_is_checked_for_utf8_across_the_blocks_edges(position):
    tokenizer = Tokenizer({"type": "WordLevel", "vocab": {"<unk>": 0}})
    before, emoji = b"a" * position, "🙂".encode()
    assert tokenizer.count(before + emoji + b"a") == 1
    for broken in (emoji[:3], emoji[:3] + b"a", b"\x80" * 70_000):
        with pytest.raises(TokenizerError, match=f"not valid UTF-8 at byte {position}$"):
            tokenizer.count(before + broken)
