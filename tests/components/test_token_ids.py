"""Whatever is done to a tokenizer, each id names one token, and the right one."""

import json
import random

import pytest
import tokenizers
from support import pipelines

from pytok_port import DecodeStream, Tokenizer

LINES = ["the ferry leaves at dawn"] * 3
BERT_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
HOLED = {"type": "WordLevel", "vocab": {"<unk>": 0, "a": 1, "b": 4, "c": 5}, "unk_token": "<unk>"}
SPACED = {"type": "WhitespaceSplit"}


def names_its_tokens(tokenizer, encoding):
    return list(map(tokenizer.id_to_token, encoding.ids)) == encoding.tokens


def has_distinct_ids(tokenizer):
    vocab = tokenizer.get_vocab()
    return all(tokenizer.id_to_token(token_id) == token for token, token_id in vocab.items())


def test_a_retrained_tokenizer_names_its_special_tokens_by_their_new_ids(published):
    ours, _ = published
    padded = ours.replace(padding={"strategy": {"Fixed": 40}, "pad_id": 77, "pad_token": "<fill>"})
    trained = padded.train(LINES, vocab_size=60, special_tokens=["<first>", "<fill>"])
    assert names_its_tokens(trained, trained.encode("the ferry", "at dawn"))
    assert trained.decode(trained.encode("the ferry").ids) == "the ferry"
    assert has_distinct_ids(trained)


def test_retrained_bert_starts_with_its_own_cls(bert):
    trained = bert.train(LINES, special_tokens=BERT_SPECIAL)
    assert trained.encode("the").ids[::2] == [2, 3]


def test_training_renumbers_every_post_processor(seeds):
    for seed in seeds[::3]:
        fields = pipelines.document(random.Random(seed))
        blank = Tokenizer(HOLED, post_processor=fields["post_processor"], padding=fields["padding"])
        special = ["<unk>", "[PAD]", "z", "[CLS]", "[SEP]", "</s>", "y", "x", "<s>"]
        trained = blank.train(["d", "e"], special_tokens=special)
        assert names_its_tokens(trained, trained.encode("d", "e")), seed


@pytest.mark.parametrize(
    ("pad_id", "special", "token"),
    [(1, ["<s>", "<unk>", "a"], "a"), (2, ["<s>", "<unk>", "<pad>"], "<pad>"), (3, [], "[PAD]")],
)
def test_padding_with_the_default_label_follows_what_its_id_meant(pad_id, special, token):
    blank = Tokenizer(HOLED, padding={"strategy": {"Fixed": 2}, "pad_id": pad_id})
    trained = blank.train(["d", "e", "f", "g"], special_tokens=special)
    assert trained.id_to_token(trained.encode("d").ids[1]) == token


@pytest.mark.parametrize(
    ("model", "tokens"),
    [
        ({"type": "BPE", "merges": [], "end_of_word_suffix": "</w>"}, ["a", "b</w>"]),
        ({"type": "BPE", "merges": [], "continuing_subword_prefix": "@@"}, ["a", "@@b"]),
        ({"type": "WordPiece", "continuing_subword_prefix": "@@"}, ["a", "@@b"]),
    ],
)
def test_training_keeps_the_models_own_affixes(model, tokens):
    assert (
        Tokenizer(model | {"vocab": {}}).train(["ab"], vocab_size=1).encode("ab").tokens == tokens
    )


def test_a_retrained_unigram_keeps_its_unknown_token():
    model = {"type": "Unigram", "vocab": [["a", -1.0], ["<unk>", 0.0]], "unk_id": 1}
    trained = Tokenizer(model).add_tokens(["<unk>"], special=True).train(LINES)
    assert trained.encode("中").ids == [trained.token_to_id("<unk>")]


def test_a_new_token_passes_over_ids_that_are_in_use():
    tokenizer = Tokenizer(HOLED, pre_tokenizer=SPACED).add_tokens(["x", "y"]).add_tokens(["z"])
    assert tokenizer.encode("b c x y z").ids == [4, 5, 6, 7, 8]
    saved = tokenizer.to_json()
    for loaded in (Tokenizer.from_buffer(saved), tokenizers.Tokenizer.from_str(saved)):
        assert loaded.encode("b c x y z").ids == [4, 5, 6, 7, 8]


def test_a_files_added_token_keeps_its_id_in_a_hole():
    added = [{"id": 2, "content": "x"}, {"id": 1, "content": "y"}]
    tokenizer = Tokenizer.from_buffer(json.dumps({"model": HOLED, "added_tokens": added}))
    assert tokenizer.encode("xy").ids == [2, 6]


def test_no_two_tokens_come_to_share_an_id(seeds):
    for seed in seeds:
        rng = random.Random(seed)

        def model(rng=rng):
            ids = rng.sample(range(12), rng.randrange(9))
            return HOLED | {
                "vocab": dict(zip(rng.sample("abcdefghij", len(ids)), ids, strict=True))
            }

        def entries(rng=rng):
            return [{"content": c, "id": rng.randrange(12)} for c in rng.sample("ghijklmn", 3)]

        tokenizer = Tokenizer(model(), added_tokens=entries())
        for _ in range(4):
            change = rng.choice([{"model": model()}, {"added_tokens": entries()}, None])
            tokenizer = tokenizer.replace(**change) if change else tokenizer.add_tokens(entries())
            assert has_distinct_ids(tokenizer), seed
            assert has_distinct_ids(Tokenizer.from_buffer(tokenizer.to_json())), seed


@pytest.fixture(scope="module")
def llama_like():
    replace = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    unreplace = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
    strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    normalizers = [{"type": "Prepend", "prepend": "▁"}, {"type": "Lowercase"}, replace]
    return Tokenizer(
        {"type": "BPE", "vocab": {char: n for n, char in enumerate("▁hix")}, "merges": []},
        normalizer={"type": "Sequence", "normalizers": normalizers},
        decoder={"type": "Sequence", "decoders": [unreplace, {"type": "Fuse"}, strip]},
    )


@pytest.mark.parametrize("word", ["zorbl", "Zorbl", "two words", "中"])
@pytest.mark.parametrize("text", ["hi {} x", "{} x", "hi {}", "{0} {0}x"])
def test_an_added_word_keeps_the_space_before_it(llama_like, word, text):
    tokenizer, text = llama_like.add_tokens([word]), text.format(word)
    ids, stream = tokenizer.encode(text).ids, DecodeStream(tokenizer)
    assert tokenizer.token_to_id(word) in ids
    assert tokenizer.decode(ids) == text
    assert "".join(stream.feed([token_id]) for token_id in ids) + stream.finalize() == text


@pytest.mark.parametrize("word", ["Café", "İzmir", "čaj", "naïve 中"])
def test_an_added_word_is_not_read_as_gpt2s_alphabet(gpt2, word):
    tokenizer = gpt2.add_tokens([word, "ĠZorbl"])
    assert tokenizer.decode(tokenizer.encode(f"to {word} we go").ids) == f"to {word} we go"
    assert tokenizer.decode([tokenizer.token_to_id("ĠZorbl")]) == " Zorbl"


def test_no_published_tokenizer_joins_an_added_word_to_the_one_before(published):
    tokenizer = published[0].add_tokens(["zorbl"])
    for text in ("hi zorbl x", "zorbl zorbl"):
        assert tokenizer.decode(tokenizer.encode(text).ids) == text
