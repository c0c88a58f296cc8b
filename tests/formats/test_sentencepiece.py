"""A .model file gives the ids and the text of `sentencepiece`, whatever its options."""

import io
import pickle
import random
from array import array
from functools import cache
from pathlib import Path

import pytest
import sentencepiece
import tokenizers
from huggingface_hub import hf_hub_download
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from support import folders

from pytok_port import DecodeStream, EncodeStream, Tokenizer, TokenizerError, kernels

Piece = ModelProto.SentencePiece
WORDS = [
    "the",
    "then",
    "there",
    "ferry",
    "leaves",
    "at",
    "dawn",
    "a",
    "aaa",
    "é",
    "世界",
    "12",
    "§",
]
ODDITIES = [
    *[" ", " ", "  ", "     ", "\t", "\n", "\u3000", "\u00a0", "▁", "▁▁", "\x01", "\0", "\u200b"],
    *["e\u0301", "ﬁ", "¨", "ﷺ", "🌿", "晨", "\ufffd", "THE", "Q", "x", "xy", "z", "¤", "?"],
    *["<s>", "</s>", "<unk>", "<c>", "<0x41>", "<x>", "<x", "a b", "a  b"],
]
NORMALIZATION = {"x": "", "xy": "a  a", "Q": " ", "z": " t ", " a": "A", "ﬁ": "fi"}
DENORMALIZATION = {"th": "Þ", "the": "THE", "a a": "", "é": "e", "世界 ": "world"}


def load(data):
    oracle = sentencepiece.SentencePieceProcessor(model_proto=data)
    return Tokenizer.from_buffer(data, format="sentencepiece_model"), oracle


def train(lines, **options):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=(out := io.BytesIO()),
        **{"hard_vocab_limit": False, "num_threads": 1, "minloglevel": 2} | options,
    )
    return ModelProto.FromString(out.getvalue())


def small_model(**options):
    rng = random.Random(0)
    lines = [rng.choice([" ", " ", "", "   "]).join(rng.choices(WORDS, k=6)) for _ in range(60)]
    size = 70 + 256 * options.get("byte_fallback", False)
    return train(lines, **{"vocab_size": size, "normalization_rule_name": "identity"} | options)


@pytest.fixture(scope="module")
def charsmaps(tmp_path_factory):
    def compiled(rules):
        path = tmp_path_factory.mktemp("rules") / "rules.tsv"
        rows = ([" ".join(f"{ord(c):X}" for c in text) for text in rule] for rule in rules.items())
        path.write_text("".join("\t".join(row) + "\n" for row in rows))
        return small_model(denormalization_rule_tsv=str(path)).denormalizer_spec

    nfkc = small_model(normalization_rule_name="nmt_nfkc_cf").normalizer_spec
    return nfkc, compiled(NORMALIZATION), compiled(DENORMALIZATION)


def random_model(rng, charsmaps):
    def sometimes():
        return rng.random() < 0.3

    def some(items):
        return [item for item in items if sometimes()]

    options = {
        "model_type": rng.choice(["unigram", "unigram", "bpe", "bpe", "bpe", "char"]),
        "add_dummy_prefix": not sometimes(),
        "remove_extra_whitespaces": rng.random() < 0.5,
        "split_by_whitespace": not sometimes(),
        "control_symbols": some(["<c>", "¤"]),
        "user_defined_symbols": some(["<x>", "<x", "ﬁ", "\n", "▁▁", "he", "a  b", "  ", "▁z"]),
        "unk_surface": rng.choice([" \u2047 ", " \u2047 ", "", "▁?"]),
        "unk_piece": rng.choice(["<unk>", "<unk>", "?"]),
    }
    flags = ["byte_fallback", "treat_whitespace_as_suffix", "allow_whitespace_only_pieces"]
    options |= dict.fromkeys(some([*flags, "split_digits"]), True)
    options |= rng.choice([{}, {"bos_id": -1, "eos_id": -1}, {"unk_id": 3, "pad_id": 0}])
    model = small_model(**options)

    nfkc, normalization, denormalization = charsmaps
    rules = rng.choice([b"", nfkc.precompiled_charsmap, normalization.precompiled_charsmap])
    model.normalizer_spec.precompiled_charsmap = rules
    if sometimes():
        model.denormalizer_spec.CopyFrom(denormalization)
    if rng.random() < 0.1:
        model.normalizer_spec.escape_whitespaces = False
        taken = {piece.piece for piece in model.pieces}
        for piece in model.pieces:
            if (unescaped := piece.piece.replace("▁", " ")) not in taken:
                piece.piece = unescaped
    if rng.random() < 0.6:
        edit(rng, model)
    return model


def edit(rng, model):
    """What people do to a trained model when they prune or extend its vocabulary."""
    normal = [piece for piece in model.pieces if piece.type == Piece.NORMAL]
    change = rng.choice(["unused", "unused", "control", "ties", "renamed", "positive"])
    for index, piece in enumerate(normal):
        chosen = rng.random() < 0.3
        if change == "ties":
            piece.score = -rng.randrange(3)
        elif change == "positive":
            piece.score += 200 * chosen
        elif chosen and change == "renamed":
            piece.piece = f"<gone{index}>"
        elif chosen:
            piece.type = Piece.UNUSED if change == "unused" else Piece.CONTROL


def random_text(rng):
    length = rng.choice([1, 2, 3, 8, 30])
    return "".join(rng.choice(rng.choice([WORDS, ODDITIES, [" "]])) for _ in range(length))


def random_ids(rng, oracle):
    every = range(len(oracle))
    rare = [n for n in every if oracle.is_control(n) or oracle.is_unknown(n)]
    pools = [[n for n in every if not oracle.is_byte(n)], every, [*rare, oracle["▁"]]]
    ids = []
    for _ in range(rng.choice([0, 1, 2, 4, 12])):
        ids.append(rng.choice(rng.choice(pools)))
        if rng.random() < 0.3:
            data = rng.choice([*map(str.encode, "🌿▁é \ufffd"), b"\xed\xa0\x80", b"\xff"])
            at = len(ids) - rng.randrange(2)
            cut = rng.choice([1, 2, 4, 4])
            ids[at:at] = [oracle[f"<0x{byte:02X}>"] for byte in data[:cut]]
            ids += [oracle[f"<0x{byte:02X}>"] for byte in data[cut : rng.choice([0, 4])]]
    return ids


@pytest.fixture(scope="module")
def models(request, charsmaps):
    @cache
    def model(seed):
        return load(random_model(random.Random(seed), charsmaps).SerializeToString())

    count = request.config.getoption("--pipelines")
    return lambda: ((seed, random.Random(seed), *model(seed)) for seed in range(count))


def test_any_options_give_sentencepieces_ids(models):
    for seed, rng, ours, oracle in models():
        pipeline = ours._engine.pipeline
        plain = pipeline.plain_encoder()
        for text in (random_text(rng) for _ in range(40)):
            ids = list(ours.encode_ids(text, add_special_tokens=False))
            assert ids == oracle.encode(text), (seed, text)
            data = text.encode()
            assert pipeline.encoder.encode(data) == plain.encode(data), (seed, text)


@pytest.mark.parametrize("squeeze", [False, True])
@pytest.mark.parametrize("piece_type", [Piece.NORMAL, Piece.UNUSED])
def test_a_bpe_with_byte_fallback_keeps_the_files_rules_for_spaces(charsmaps, squeeze, piece_type):
    model = small_model(model_type="bpe", byte_fallback=True, remove_extra_whitespaces=squeeze)
    next(piece for piece in model.pieces if piece.piece in ("th", "he")).type = piece_type
    model.normalizer_spec.precompiled_charsmap = charsmaps[1].precompiled_charsmap
    ours, oracle = load(model.SerializeToString())
    pipeline = ours._engine.pipeline
    for text in ["x a", "x", "xy the", "the ▁", "  the  dawn x", "Qz"]:
        assert list(ours.encode_ids(text, add_special_tokens=False)) == oracle.encode(text), text
        data = text.encode()
        assert pipeline.encoder.encode(data) == pipeline.plain_encoder().encode(data), text


def test_any_options_give_sentencepieces_text(models):
    for seed, rng, ours, oracle in models():
        detokenizer = ours._engine.pipeline.detokenizer
        for ids in (random_ids(rng, oracle) for _ in range(40)):
            assert ours.decode(ids) == oracle.decode(ids), (seed, ids)
            for skip in (True, False):
                plain = detokenizer.decoder.decode(detokenizer.tokens(ids, skip_special=skip))
                packed = array("I", [*ids[:1], 10**6, *ids[1:]]).tobytes()
                assert detokenizer.decode(packed, skip_special=skip) == plain, (seed, ids)


def test_any_options_stream_as_one_call(models):
    for seed, rng, ours, oracle in models():
        for _ in range(5):
            ids, stream = random_ids(rng, oracle) + random_ids(rng, oracle), DecodeStream(ours)
            text = "".join(stream.feed([n]) for n in ids) + stream.finalize()
            assert text == oracle.decode(ids), (seed, ids)
        if seed % 4:
            continue
        texts = [random_text(rng) for _ in range(150)]
        stream = EncodeStream(ours, add_special_tokens=False)
        ids = [n for text in texts for n in stream.feed(text)] + stream.finalize()
        assert ids == oracle.encode("".join(texts)), seed


def test_any_options_survive_a_pickle_and_save_for_the_reference(models):
    for seed, rng, ours, oracle in models():
        if seed % 4:
            continue
        copy, text, ids = (
            pickle.loads(pickle.dumps(ours)),
            random_text(rng),
            random_ids(rng, oracle),
        )
        assert copy.encode(text).ids == ours.encode(text).ids
        assert copy.decode(ids) == oracle.decode(ids)
        with pytest.warns(UserWarning, match="tokenizer.json"):
            saved = ours.to_json()
        assert "sentencepiece" not in saved
        reference = tokenizers.Tokenizer.from_str(saved)
        for plain_text in ("the ferry leaves", ""):
            assert reference.normalizer.normalize_str(plain_text) == oracle.normalize(plain_text)


def test_a_cut_character_costs_no_other_text():
    ours, _ = load(small_model(model_type="bpe", byte_fallback=True).SerializeToString())
    ids = list(ours.encode_ids("dawn\n\n🌿"))
    assert ours.decode(ids[:-1]) == "dawn\n\n" + "\ufffd" * 3
    assert ours.decode(ids, skip_special_tokens=False) == "<s> dawn\n\n🌿"


def test_a_control_symbol_of_one_character_is_not_found_in_text():
    ours, _ = load(small_model(model_type="bpe", control_symbols=["¤"]).SerializeToString())
    assert ours.encode("the¤").tokens == ["<s>", "▁the", "<unk>"]


@pytest.mark.parametrize("suffix", [False, True])
def test_an_added_word_keeps_the_spaces_around_it(suffix):
    ours, oracle = load(small_model(treat_whitespace_as_suffix=suffix).SerializeToString())
    ours = ours.add_tokens(["zorbl"])
    ids = ours.encode("the zorbl leaves").ids
    assert len(oracle) in ids
    assert ours.decode(ids) == "the zorbl leaves" + " " * suffix


def test_a_missing_bos_or_eos_is_not_added():
    for model_type in ("bpe", "unigram"):
        model = small_model(model_type=model_type, bos_id=-1, eos_id=-1)
        ours, oracle = load(model.SerializeToString())
        assert ours.encode("the ferry").ids == oracle.encode("the ferry")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trainer_spec": {"model_type": "WORD"}}, "model_type word is unsupported"),
        ({"trainer_spec": {"byte_fallback": True}}, "byte_fallback needs the 256 byte pieces"),
        ({"denormalizer_spec": {"precompiled_charsmap": b"x"}}, "add_dummy_prefix is unsupported"),
        ({"pieces": [{"piece": "<0x00>", "type": "BYTE"}]}, "byte_fallback is off"),
        ({"pieces": [{"piece": "<?>", "type": "UNKNOWN"}]}, "2 unknown pieces"),
        ({"pieces": [{"piece": "a"}]}, "'a' has more than one id"),
        ({"pieces": [{"piece": ""}]}, "a piece is empty"),
    ],
)
def test_what_cannot_be_matched_is_refused_by_name(change, message):
    model = small_model()
    model.MergeFrom(ModelProto(**change))
    with pytest.raises(TokenizerError, match=message):
        Tokenizer.from_buffer(model.SerializeToString(), format="sentencepiece_model")


def test_a_file_that_is_cut_between_two_pieces_is_refused():
    pieces_alone = ModelProto(pieces=small_model().pieces[:20]).SerializeToString()
    with pytest.raises(TokenizerError, match="cut off"):
        Tokenizer.from_buffer(pieces_alone, format="sentencepiece_model")


def test_a_piece_of_an_unknown_type_is_refused():
    # This appends one more piece, whose text is "Z" and whose type is 9.
    data = small_model().SerializeToString() + b"\x0a\x05\x0a\x01Z\x18\x09"
    with pytest.raises(TokenizerError, match="the piece type 9 is unsupported"):
        Tokenizer.from_buffer(data, format="sentencepiece_model")


@pytest.mark.parametrize(
    ("model_type", "extra_ids", "message"),
    [("bpe", 2, "needs a Unigram model, not BPE"), ("unigram", 2**31, "extra_ids.*max_token_id")],
)
def test_a_t5_folder_is_checked_before_it_is_built(model_type, extra_ids, message):
    config = {"tokenizer_class": "T5Tokenizer", "extra_ids": extra_ids}
    model = small_model(model_type=model_type).SerializeToString()
    with pytest.raises(TokenizerError, match=message):
        folders.read({"spiece.model": model, folders.CONFIG: config})


def test_a_unigram_with_no_negative_score_is_refused():
    model = small_model()
    for piece in model.pieces:
        piece.score += 200
    with pytest.raises(TokenizerError, match="scores are all positive"):
        Tokenizer.from_buffer(model.SerializeToString(), format="sentencepiece_model")


@pytest.fixture(scope="module")
def t5():
    return load(Path(hf_hub_download("google-t5/t5-small", "spiece.model")).read_bytes())


@pytest.fixture(scope="module", params=["t5", "unigram", "bpe", "pruned bpe"])
def large(request, t5, prose):
    if request.param == "t5":
        return t5
    model_type = request.param.removeprefix("pruned ")
    options = {"byte_fallback": model_type == "bpe", "user_defined_symbols": ["<x>"]}
    model = train(prose.splitlines(), model_type=model_type, vocab_size=900, **options)
    if request.param == "pruned bpe":
        for piece in model.pieces[300:800:5]:
            piece.type = Piece.UNUSED
    return load(model.SerializeToString())


def test_a_long_text_equals_sentencepiece(large, prose):
    ours, oracle = large
    odd_text = "  Héllo\t世界 ﬁne e\u0301 </s> 12345 🌿 \r\n\n  x's  a<x>b"
    # Long enough that Unigram's float32 sums round coarsely and are reset.
    for text in (prose, odd_text, "", prose[5000:9000]):
        ids = oracle.encode(text)
        assert list(ours.encode_ids(text, add_special_tokens=False)) == ids
        assert ours.decode(ids) == oracle.decode(ids)


@pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")
def test_any_options_give_the_plain_paths_offsets(models):
    for _seed, rng, ours, _oracle in models():
        pipeline = ours._engine.pipeline
        for _ in range(3):
            text = "".join(rng.choices(WORDS * 3 + ODDITIES, k=rng.randrange(200))).encode()
            assert pipeline.encoder.encode(text) == pipeline.plain_encoder().encode(text), text


def test_a_stream_carries_sentencepieces_running_score(large, prose):
    ours, oracle = large
    text, stream = prose[:60_000], EncodeStream(ours, add_special_tokens=False)
    ids = [n for at in range(0, len(text), 900) for n in stream.feed(text[at : at + 900])]
    rest = stream.finalize()
    assert len(rest) < 100
    assert ids + rest == oracle.encode(text)


def test_the_unknown_piece_is_decoded_as_its_surface(t5):
    assert t5[0].decode([3, 9, 2, 115, 1]) == "a \u2047 b"


def test_saving_a_unigram_model_file_warns(t5):
    tokenizer, _ = t5
    with pytest.warns(UserWarning, match="tokenizer.json") as caught:
        saved = tokenizers.Tokenizer.from_str(tokenizer.to_json())
    assert any("near-ties" in str(warning.message) for warning in caught)
    assert saved.encode("Hello world").ids == tokenizer.encode("Hello world").ids == [8774, 296, 1]
