"""Pipelines of all components, against the reference and across the two paths."""

import json
import random
import re
from array import array

import pytest
import tokenizers
from support import pipelines
from support.random_tokenizers import build, failure, has_ambiguous_added_tokens

from pytok_port import DecodeStream, EncodeStream, Tokenizer, TokenizerError, kernels
from pytok_port.cli.parity import differences

needs_kernels = pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")


def check_without_reference(ours, texts, special):
    """We refuse a truncation that can't be done, or give a sound encoding on both paths."""
    pipeline = ours._engine.pipeline
    for text in map(str.encode, texts):
        assert pipeline.encoder.encode(text) == pipeline.plain_encoder().encode(text)

    whole = ours.replace(truncation=None, padding=None).encode(*texts, add_special_tokens=special)
    item = texts if len(texts) == 2 else texts[0]
    assert ours.count(item, add_special_tokens=special) == len(whole)

    if error := failure(ours.encode, *texts, add_special_tokens=special):
        assert isinstance(error, TokenizerError)
        assert re.search("needs a pair of texts|too short to reach max_length|stride", str(error))
        assert len(whole) > ours.definition("truncation")["max_length"]
        with pytest.raises(TokenizerError, match=re.escape(str(error))):
            ours.encode_ids(*texts, add_special_tokens=special)
        return

    encoding = ours.encode(*texts, add_special_tokens=special)
    assert list(ours.encode_ids(*texts, add_special_tokens=special)) == encoding.ids
    boundaries = [{len(text[:n].encode()) for n in range(len(text) + 1)} for text in texts]
    for window in (encoding, *encoding.overflowing):
        columns = (window.ids, window.tokens, window.type_ids, window.word_ids, window.offsets)
        assert {len(column) for column in columns} == {len(window)}
        for start, stop in window.offsets:
            assert start <= stop
            assert any({start, stop} <= allowed for allowed in boundaries)


def test_every_field_equals_the_reference_or_is_sound_where_it_has_no_answer(seeds):
    compared = 0
    for seed in seeds:
        rng, document, ours = build(seed)
        # An added token decodes as it was written, where the reference gives it normalized.
        rewrites = document["normalizer"] and any(t["normalized"] for t in document["added_tokens"])
        reference = None
        if not failure(tokenizers.Tokenizer.from_str, json.dumps(document)):
            reference = tokenizers.Tokenizer.from_str(json.dumps(document))
        usable = reference is not None and not has_ambiguous_added_tokens(document, reference)
        for texts, special in pipelines.inputs(rng):
            if not usable:
                check_without_reference(ours, texts, special)
            elif error := failure(reference.encode, *texts, add_special_tokens=special):
                check_without_reference(ours, texts, special)
                # What the reference refuses on purpose, and not by a panic, we refuse too.
                if isinstance(error, Exception):
                    assert failure(ours.encode, *texts, add_special_tokens=special), (seed, texts)
            else:
                found = set(differences(ours, reference, texts, add_special_tokens=special))
                assert found <= ({"decoded text"} if rewrites else set()), (seed, texts)
                compared += 1
    assert compared > 8 * len(seeds)


def test_a_saved_tokenizer_gives_the_same_ids_in_the_reference(seeds):
    for seed in seeds:
        rng, _, ours = build(seed, truncation=None, normalizer=None)
        reference = tokenizers.Tokenizer.from_str(ours.to_json())
        text = pipelines.text(rng, 60)
        assert reference.encode(text).ids == ours.encode(text).ids, seed


@needs_kernels
def test_the_kernels_equal_the_plain_path(seeds):
    for seed in seeds:
        rng, document, ours = build(seed)
        if document["model"]["type"] == "BPE":
            ours = ours.replace(model=document["model"] | {"byte_fallback": rng.random() < 0.5})
        pipeline = ours._engine.pipeline
        compiled, plain = pipeline.encoder, pipeline.plain_encoder()
        for most in (0, 8, 24, 24, 24, 80, 400):
            text = pipelines.text(rng, most + 1).encode()
            for method in ("encode", "ids", "encode"):
                assert getattr(compiled, method)(text) == getattr(plain, method)(text), (seed, text)
            assert pipeline.words(text) == plain.words(text), (seed, text)
        ids = rng.choices(range(ours.get_vocab_size() + 5), k=rng.randrange(12))
        detokenizer = pipeline.detokenizer
        for skip in (True, False):
            expected = detokenizer.decoder.decode(detokenizer.tokens(ids, skip_special=skip))
            assert ours.decode(array("I", ids), skip_special_tokens=skip) == expected, (seed, ids)


@needs_kernels
def test_long_words_merge_as_on_the_plain_path(seeds):
    for seed in seeds[::10]:
        rng = random.Random(seed)
        model = {"type": "BPE", **pipelines.MODELS["BPE"](rng)}
        pipeline = Tokenizer(model)._engine.pipeline
        for letters in ("a", "ab", "abc"):
            word = "".join(rng.choices(letters, k=rng.randint(4000, 9000))).encode()
            assert pipeline.encoder.encode(word) == pipeline.plain_encoder().encode(word), seed


def cut_up(rng, items, most):
    start = 0
    while start < len(items):
        yield items[start : (start := start + rng.randint(1, most))]


def test_an_encode_stream_gives_the_one_shot_ids(seeds):
    emitted_early = 0
    for seed in seeds:
        rng, _, ours = build(seed, truncation=None)
        for _ in range(3):
            text, special = pipelines.text(rng, 150).encode(), rng.random() < 0.5
            stream = EncodeStream(ours, add_special_tokens=special)
            ids = [n for piece in cut_up(rng, text, 9) for n in stream.feed(piece)]
            emitted_early += bool(ids)
            expected = ours.encode(text, add_special_tokens=special).ids
            assert ids + stream.finalize() == expected, (seed, text)
    assert emitted_early > len(seeds) / 2


def test_a_decode_stream_gives_the_one_shot_text(seeds):
    for seed in seeds:
        rng, _, ours = build(seed, truncation=None)
        everything = range(ours.get_vocab_size() + 2)
        for ids in (ours.encode(pipelines.text(rng, 80)).ids, rng.choices(everything, k=40)):
            skip = rng.random() < 0.5
            stream = DecodeStream(ours, skip_special_tokens=skip)
            text = "".join(map(stream.feed, cut_up(rng, ids, 3))) + stream.finalize()
            assert text == ours.decode(ids, skip_special_tokens=skip), (seed, ids)


@pytest.mark.filterwarnings("ignore:this tokenizer truncates")
def test_chunks_fit_and_cover_the_text(seeds):
    chunked = 0
    for seed in seeds:
        rng, _, ours = build(seed)
        text, budget = pipelines.text(rng, 200), rng.randint(6, 30)
        overlap = rng.choice([0, rng.randrange(budget)])
        try:
            chunks = ours.chunk(text, max_tokens=budget, overlap=overlap)
        except TokenizerError:
            assert max(map(ours.count, text)) > budget, seed
            continue
        data, done, last_start = text.encode(), 0, -1
        for chunk in chunks:
            assert chunk.text.encode() == data[chunk.start : chunk.stop], seed
            assert chunk.tokens == ours.count(chunk.text) <= budget, seed
            assert last_start < chunk.start <= done < chunk.stop, seed
            assert chunk.start == done or overlap, seed
            if chunk.start < done:
                assert ours.count(data[chunk.start : done], add_special_tokens=False) <= overlap
            done, last_start = chunk.stop, chunk.start
        assert done == len(data), seed
        chunked += len(chunks) > 1
    assert chunked > len(seeds) / 3
