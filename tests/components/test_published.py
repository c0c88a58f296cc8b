"""Published tokenizers, against the reference and across the two paths."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytok_port import DecodeStream, EncodeStream, kernels
from pytok_port.cli.parity import differences

pieces = st.sampled_from([" ", "  ", "\n", "'s", "the", "1", "<mask>", "[SEP]", "</s>", "e\u0301"])
texts = st.lists(st.text(max_size=6) | pieces, max_size=12).map("".join)


def test_gpt2_encodes_hello_world(gpt2):
    encoding = gpt2.encode("Hello world")
    assert encoding.ids == [15496, 995]
    assert encoding.tokens == ["Hello", "Ġworld"]
    assert gpt2.decode([15496, 995]) == "Hello world"


@given(st.lists(texts, min_size=1, max_size=2))
def test_any_text_equals_the_reference(published, inputs):
    assert list(differences(*published, inputs)) == []


def test_real_text_equals_the_reference(published, prose):
    # Enough distinct words that the word cache grows, and takes in the vocabulary.
    for start in range(0, len(prose), 8000):
        assert list(differences(*published, [prose[start : start + 8000]])) == []


@pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")
@given(texts)
def test_the_kernels_equal_the_plain_path(published, text):
    pipeline = published[0]._engine.pipeline
    assert all(published[0].compiled_stages().values())
    assert pipeline.encoder.encode(text.encode()) == pipeline.plain_encoder().encode(text.encode())


def test_a_stream_holds_back_little(published, prose):
    tokenizer, data = published[0].replace(truncation=None), prose.encode()[:12_000]
    stream, ids = EncodeStream(tokenizer), []
    for start in range(0, len(data), 64):
        ids += stream.feed(data[start : start + 64])
        assert len(stream._state) < 1024
    assert ids + stream.finalize() == tokenizer.encode(data).ids


def test_a_decode_stream_waits_for_a_whole_character(gpt2):
    stream = DecodeStream(gpt2)
    assert [stream.feed([number]) for number in gpt2.encode("a 🌿").ids] == ["a", "", "", " 🌿"]
    assert stream.finalize() == ""


@pytest.mark.parametrize(
    ("text", "tokens", "offsets"),
    [
        ("ΦΩΣ", ["φ", "##ω", "##σ"], [(0, 2), (2, 4), (4, 6)]),
        ("바", ["ᄇ", "##ᅡ"], [(0, 3), (0, 3)]),
        ("rain\0bow\x0cs", ["rainbow", "##s"], [(0, 8), (9, 10)]),
        ("д" * 101, ["[UNK]"], [(0, 202)]),
    ],
    ids=["no final sigma", "jamo share their syllable", "controls join words", "limit in chars"],
)
def test_bert_quirks(bert, text, tokens, offsets):
    encoding = bert.encode(text, add_special_tokens=False)
    assert (encoding.tokens, encoding.offsets) == (tokens, offsets)


def test_a_removal_after_an_insertion_keeps_the_references_offsets(published):
    assert list(differences(*published, ["¨\x1fa"])) == []


def test_a_long_word_merges_from_the_left(gpt2):
    assert gpt2.encode("a" * 20_001).tokens == ["aaaa"] * 5000 + ["a"]
