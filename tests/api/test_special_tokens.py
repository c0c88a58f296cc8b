"""`special_tokens`: what becomes of a special token that a user's text spells."""

import json
import random

import pytest
import tokenizers
from support import pipelines

from pytok_port import EncodeStream, Tokenizer, TokenizerError, kernels
from pytok_port.components.guard import Guard

FLAGS = ("single_word", "lstrip", "rstrip", "normalized")
ALWAYS = {"id": 0, "special": True, **dict.fromkeys(FLAGS, False)}


def special_ids(tokenizer):
    unknown = tokenizer._engine.pipeline.model.unknown_id()
    return {t["id"] for t in tokenizer.definition("added_tokens") if t["special"]} - {unknown}


def random_cases(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        document = pipelines.document(rng) | {"truncation": None, "padding": None}
        document["added_tokens"].append({**ALWAYS, "content": rng.choice(["bc", "ca", "cc"])})
        # The reference's result is arbitrary where two tokens normalize to the same.
        for token in document["added_tokens"][1:]:
            token["normalized"] = False
        yield seed, rng, document, Tokenizer.from_buffer(json.dumps(document))


def test_text_is_the_references_result_unless_that_has_a_special_id(seeds):
    same = kept_out = 0
    for seed, rng, document, ours in random_cases(seeds):
        reference, special = tokenizers.Tokenizer.from_str(json.dumps(document)), special_ids(ours)
        reference.encode_special_tokens = True
        contents = [t["content"] for t in document["added_tokens"] if t["normalized"]]
        vanishes = document["normalizer"] and not all(
            map(reference.normalizer.normalize_str, contents)
        )
        for _ in range(6):
            text = pipelines.text(rng, 40)
            options = {"add_special_tokens": False, "special_tokens": "text"}
            encoding = ours.encode(text, **options)
            assert special.isdisjoint(encoding.ids), (seed, text)
            assert list(ours.encode_ids(text, **options)) == encoding.ids, (seed, text)
            assert ours.count(text, **options) == len(encoding), (seed, text)
            if vanishes:
                continue
            expected = reference.encode(text, add_special_tokens=False)
            if special.isdisjoint(expected.ids):
                assert (encoding.ids, encoding.tokens) == (expected.ids, expected.tokens), (
                    seed,
                    text,
                )
                same += 1
            else:
                kept_out += 1
    assert same > 3 * len(seeds)
    assert kept_out > len(seeds) / 10


def test_error_is_raised_exactly_if_matching_gives_a_special_id(seeds):
    raised = 0
    for seed, rng, _, ours in random_cases(seeds):
        for _ in range(6):
            text = pipelines.text(rng, 12)
            matched = ours.encode(text, add_special_tokens=False).ids
            if special_ids(ours).isdisjoint(matched):
                strict = ours.encode(text, add_special_tokens=False, special_tokens="error")
                assert strict.ids == matched, (seed, text)
            else:
                raised += 1
                with pytest.raises(TokenizerError, match="holds the special token"):
                    ours.count(text, special_tokens="error")
    assert raised > len(seeds) / 10


@pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")
def test_the_kernels_guard_equals_the_plain_one(seeds):
    for seed, rng, _, ours in random_cases(seeds):
        pipeline = ours._engine.pipeline
        added = pipeline.added_tokens.by_id
        is_control = bytes(n in added and rng.random() < 0.8 for n in range(ours.get_vocab_size()))
        for _ in range(4):
            text = pipelines.text(rng, 60).encode()
            found = ours.encode(text, add_special_tokens=False)
            spans = [
                (n, *span) for n, span in zip(found.ids, found.offsets, strict=True) if n in added
            ]
            trusted = pipelines.packed(n for span in spans if rng.random() < 0.5 for n in span)
            plain, compiled = (kind(is_control, 0, trusted) for kind in (Guard, kernels.Guard))
            expected = pipeline.plain_encoder().encode(text, plain)
            assert pipeline.encoder.encode(text, compiled) == expected, (seed, text)
            assert compiled.has_refused == plain.has_refused, (seed, text)
            ids = pipelines.packed(found.ids)
            assert compiled.was_bypassed(ids) == plain.was_bypassed(ids), (seed, text)


def test_a_published_tokenizer_makes_no_special_id_of_text(published):
    ours = published[0].replace(truncation=None, padding=None)
    special = [t["content"] for t in ours.definition("added_tokens") if t["special"]]
    # T5's normalizer turns the wide brackets into the ones of its end token.
    text = "".join(f"one{token} two {token} ＜/s＞" for token in special[:6]) * 3
    options = {"add_special_tokens": False, "special_tokens": "text"}
    ids = ours.encode(text, **options).ids
    assert special_ids(ours).isdisjoint(ids)
    stream = EncodeStream(ours, **options)
    assert [n for char in text for n in stream.feed(char)] + stream.finalize() == ids
    for chunk in ours.chunk(text, max_tokens=12, special_tokens="text"):
        assert chunk.tokens == ours.count(chunk.text, special_tokens="text") <= 12


def test_the_error_names_the_token_and_where_it_is(bert):
    def stream(text):
        pieces = EncodeStream(bert, special_tokens="error")
        return [*map(pieces.feed, text), pieces.finalize()]

    text, strict = "é " * 100 + "[SEP] b", {"special_tokens": "error"}
    for call, place in [
        (lambda: bert.encode(text, **strict), ""),
        (lambda: bert.encode_ids(text, **strict), ""),
        (lambda: bert.chunk(text, max_tokens=9, **strict), ""),
        (lambda: stream(text), ""),
        (lambda: bert.encode(text, "a", **strict), ", in the first text"),
        (
            lambda: bert.encode_batch(["a", ("a", text)], **strict),
            ", in the second text of the input at index 1",
        ),
    ]:
        with pytest.raises(TokenizerError) as caught:
            call()
        assert str(caught.value) == f"the text holds the special token '[SEP]' at byte 300{place}"


def test_the_unknown_token_is_an_error_only_where_it_is_spelled(bert):
    assert bert.encode("🜁", special_tokens="error").tokens[1] == "[UNK]"
    with pytest.raises(TokenizerError, match=r"'\[UNK\]' at byte 5"):
        bert.encode("🜁 [UNK]", special_tokens="error")


def test_another_value_is_refused(bert):
    with pytest.raises(TokenizerError, match='special_tokens: expected "match", "text" or "error"'):
        bert.encode("a", special_tokens=False)
