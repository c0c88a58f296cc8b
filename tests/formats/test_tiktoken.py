"""Files of tiktoken's ranks."""

import base64
import hashlib
import json
import random
from pathlib import Path

import pytest
import tiktoken
import tokenizers
from huggingface_hub import hf_hub_download
from support.command_line import pytok
from support.text_files import WAYS_TO_SAVE, write
from tiktoken_ext import openai_public

from pytok_port import Tokenizer, TokenizerError
from pytok_port.formats.tiktoken.encodings import ENCODINGS, RankFile
from pytok_port.formats.tiktoken.pattern import translate
from pytok_port.patterns.pattern import from_regex
from pytok_port.text.byte_alphabet import from_byte_chars

BYTES = {bytes([byte]): byte for byte in range(256)}
ODD_TEXT = "  Héllo\t世界 ﬁne e\u0301 </s> 12345 🌿 \r\n\n  x's  "


def lines(ranks):
    return "".join(f"{base64.b64encode(token).decode() or '='} {n}\n" for token, n in ranks.items())


@pytest.fixture(scope="module")
def r50k(gpt2):
    """The ranks of OpenAI's r50k_base.tiktoken, which are GPT-2's vocabulary."""
    by_id = sorted(gpt2.get_vocab().items(), key=lambda entry: entry[1])
    return {from_byte_chars(token): n for token, n in by_id[:50256]}


@pytest.fixture(scope="module")
def ranks(r50k):
    return {token: n for token, n in r50k.items() if n < 8000}


def publish(monkeypatch, name, ranks):
    """Make these ranks the encoding's file, as the real one is too large to keep here."""
    file = RankFile(len(ranks), hashlib.sha256(lines(ranks).encode()).hexdigest())
    monkeypatch.setitem(ENCODINGS, name, ENCODINGS[name]._replace(file=file))


@pytest.mark.parametrize(
    "name", ["gpt2", "p50k_edit", "cl100k_base", "o200k_base", "o200k_harmony"]
)
def test_a_tiktoken_file_equals_tiktoken(ranks, prose, tmp_path, monkeypatch, name):
    hashes = []

    def download(*_, expected_hash=None, **__):
        hashes.append(expected_hash)
        return ranks

    for loader in ("load_tiktoken_bpe", "data_gym_to_mergeable_bpe_ranks"):
        monkeypatch.setattr(openai_public, loader, download)
    settings = getattr(openai_public, name)() | {"explicit_n_vocab": None}
    assert name == "gpt2" or hashes == [ENCODINGS[name].file.sha256]
    assert ENCODINGS[name].special_tokens == settings["special_tokens"]
    oracle = tiktoken.Encoding(**settings)
    publish(monkeypatch, name, ranks)
    path = write(tmp_path, f"{name}.tiktoken", lines(ranks))
    assert from_regex(translate(settings["pat_str"])).automaton
    for pattern in (None, settings["pat_str"]):
        ours = Tokenizer.from_file(path, tiktoken_pattern=pattern)
        for text in (prose[:20_000], ODD_TEXT, "a".join(settings["special_tokens"])):
            assert ours.encode(text).ids == oracle.encode(text, allowed_special="all")
        saved, text = tokenizers.Tokenizer.from_str(ours.to_json()), ODD_TEXT + "<|endoftext|>"
        assert saved.encode(text).ids == ours.encode(text).ids


@pytest.mark.parametrize(
    ("name", "count", "token", "token_id"),
    [
        ("llama3", 256, "<|eot_id|>", 128009),
        ("llama4", 2048, "<|reasoning_thinking_end|>", 201143),
        ("qwen", 208, "<|im_end|>", 151645),
        ("whisper", 1608, "<|notimestamps|>", 50363),
        ("whisper_v3", 1609, "<|notimestamps|>", 50364),
    ],
)
def test_other_makers_files_load_with_their_own_tokens(monkeypatch, name, count, token, token_id):
    ranks = BYTES | {b"12": 256, b"123": 257, b"1234": 258}
    publish(monkeypatch, name, ranks)
    digits = {"qwen": [49, 50, 51, 52], "llama3": [257, 52], "llama4": [257, 52]}.get(name, [258])
    for encoding in (name, None):
        ours = Tokenizer.from_buffer(lines(ranks), tiktoken_encoding=encoding)
        assert ours.encode(f"1234{token}").ids == [*digits, token_id]
        assert ours.get_vocab_size() == len(ranks) + count


@pytest.mark.parametrize("save", WAYS_TO_SAVE.values(), ids=WAYS_TO_SAVE)
def test_a_published_file_is_known_however_it_is_saved(r50k, tmp_path, save):
    ours = Tokenizer.from_file(write(tmp_path, "tokenizer.model", save(lines(r50k))))
    assert ours.encode("Hello world<|endoftext|>").ids == [15496, 995, 50256]


def test_a_name_only_chooses_among_the_encodings_of_the_content(r50k, tmp_path):
    p50k = lines(r50k | {b" " * size: 50255 + size for size in range(2, 26)})
    for name, token_id in [("p50k_edit.tiktoken", 50281), ("cl100k_base.tiktoken", None)]:
        ours = Tokenizer.from_file(write(tmp_path, name, p50k))
        assert ours.token_to_id("<|fim_prefix|>") == token_id


def test_a_file_that_is_not_the_named_one_is_refused(r50k, ranks, tmp_path):
    swapped = r50k | {b"!": 1, b'"': 0}
    for content, name, encoding, message in [
        (ranks, "gpt2.tiktoken", None, "8000 tokens, not 50256; .* download it again"),
        (dict(list(r50k.items())[:256]), "a", "gpt2", "256 tokens, not 50256"),
        (BYTES | {b"ab": 256}, "a", "qwen", "257 tokens, .* set tiktoken_pattern"),
        (swapped, "a", "gpt2", "hash is not the published one"),
        (r50k, "a", "cl100k_base", "set tiktoken_encoding to r50k_base"),
        (ranks, "tokenizer.model", None, "could not infer .* set tiktoken_pattern"),
        (BYTES, "a", "llama9", "unsupported tiktoken encoding"),
    ]:
        with pytest.raises(TokenizerError, match=message):
            Tokenizer.from_file(write(tmp_path, name, lines(content)), tiktoken_encoding=encoding)


def test_the_bytes_in_order_stand_in_for_any_encoding():
    ours = Tokenizer.from_buffer(lines(BYTES), tiktoken_encoding="cl100k_base")
    assert ours.encode("a<|endoftext|>").ids == [97, 100257]


def test_any_file_without_learned_tokens_loads_unless_it_starts_a_published_one(r50k):
    backwards = {token: 255 - rank for token, rank in BYTES.items()}
    assert Tokenizer.from_buffer(lines(backwards), tiktoken_encoding="qwen").encode("a").ids == [
        158
    ]
    start = list(r50k)[:256]
    unused_first = sorted(start, key=lambda token: token not in b"\xc0\xc1" and token < b"\xf5")
    for order in (start, unused_first):
        cut = {token: rank for rank, token in enumerate(order)}
        with pytest.raises(TokenizerError, match="256 tokens, not 100256"):
            Tokenizer.from_buffer(lines(cut), tiktoken_encoding="cl100k_base")


def test_an_empty_token_holds_its_id():
    data = lines(BYTES | {b"": 256})
    ours = Tokenizer.from_buffer(data, tiktoken_pattern=".")
    assert (ours.get_vocab_size(), ours.decode([97, 256, 98])) == (257, "ab")
    assert ours.encode("").ids == []
    assert Tokenizer.from_buffer(ours.to_json()).encode("ab").ids == [97, 98]
    ours = Tokenizer.from_buffer(data, tiktoken_pattern=".", tiktoken_special_tokens={"<e>": 256})
    assert ours.decode([256], skip_special_tokens=False) == "<e>"


def test_a_token_with_two_ranks_is_refused():
    with pytest.raises(TokenizerError, match="two ranks, 97 and 256"):
        Tokenizer.from_buffer(lines(BYTES) + "YQ== 256", tiktoken_pattern=".")


@pytest.mark.parametrize(
    ("special", "message"),
    [
        ({"<e>": 97}, "would hide the file's token 97; .* above 255"),
        ({"<e>": 300, "<f>": 300}, "share id 300"),
        ({"a": 300}, "already the file's token 97"),
        ({"": 300}, "empty"),
        ({"<e>": -1}, "expected an integer"),
        (["<e>"], "expected an object"),
    ],
)
def test_bad_special_tokens_are_refused(special, message):
    with pytest.raises(TokenizerError, match=message):
        Tokenizer.from_buffer(lines(BYTES), tiktoken_pattern=".", tiktoken_special_tokens=special)


def test_no_text_is_lost_to_the_callers_rules():
    special = {"<|é|>": 300, "<a b>": 301, "<｜终｜>": 302}
    ours = Tokenizer.from_buffer(
        lines(BYTES), tiktoken_pattern="[a-z]+", tiktoken_special_tokens=special
    )
    text = "a, 晨 b" + "".join(special)
    assert ours.decode(ours.encode(text).ids, skip_special_tokens=False) == text


@pytest.mark.parametrize(
    "pattern",
    [
        *(r"a{1,2}+", r"a{1,2}+a", r"a{2}+b", r"a{2,}+a?", r"[ab]{0,30}+b|a", r"(?:ab){1,2}+a"),
        *(r"a{2}?b", r"a{1,3}?b", r"a+$", r"^a+", r"(?s:a.)", r"a.", r"(?i)ab|b+", r"\pL+"),
        *(r"(?i:\p{Lu}+)", r"\w+", r"\W+", r"[^\w]+", r"a+\b.", r"\xe9+", r"[]$^(]+"),
        *(r"[\p{L}&&[^a]]{1,2}+", r"(?P<n>a)b", r"\{{1,2}+"),
    ],
)
def test_a_pattern_splits_as_in_tiktoken(pattern):
    pattern += r"|[\s\S]"
    rng = random.Random(0)
    texts = ["".join(rng.choices("aaaabbA\n é²\u200d]$^({", k=6)) for _ in range(300)]
    # Every stretch of a text is a token, so the ids show exactly where the words end.
    words = {text[a:b].encode() for text in texts for b in range(7) for a in range(b)}
    ranks = BYTES | {word: n for n, word in enumerate(sorted(words - BYTES.keys()), 256)}
    oracle = tiktoken.Encoding("own", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    ours = Tokenizer.from_buffer(lines(ranks), tiktoken_pattern=pattern)
    assert [ours.encode(text).ids for text in texts] == [oracle.encode(text) for text in texts]


@pytest.mark.parametrize(
    "pattern", ["", "(a", "[a", "a(?i)b|c", "(?m)a$", "[[:alpha:]]", "[a--b]", 7]
)
def test_a_pattern_that_cannot_be_followed_is_refused(pattern):
    with pytest.raises(TokenizerError, match=r"^tiktoken_pattern: "):
        Tokenizer.from_buffer(lines(BYTES), tiktoken_pattern=pattern)


def test_the_content_tells_the_format(tmp_path):
    document = json.dumps({"model": {"type": "WordLevel", "vocab": {"a": 7}}})
    assert Tokenizer.from_file(write(tmp_path, "t.model", document)).encode("a").ids == [7]
    model = Path(hf_hub_download("google-t5/t5-small", "spiece.model")).read_bytes()
    t5 = Tokenizer.from_file(write(tmp_path, "gpt2.tiktoken", model))
    assert t5.encode("Hello").ids == [8774, 1]
    with pytest.raises(TokenizerError, match="set format to tiktoken"):
        Tokenizer.from_buffer(lines(BYTES), format="sentencepiece_model")
    with pytest.raises(TokenizerError, match="don't apply to the format huggingface_json"):
        Tokenizer.from_buffer(document, tiktoken_pattern=".")


def test_convert_takes_a_pattern_and_special_tokens(tmp_path):
    path, output = write(tmp_path, "ranks.txt", lines(BYTES | {b"ab": 256})), tmp_path / "t.json"
    command = ["convert", path, "-o", output, "--tiktoken-pattern", ".{1,2}+"]
    assert pytok(*command, "--tiktoken-special-token", "<e>").returncode == 2
    assert pytok(*command, "--tiktoken-special-token", "<=>=300").returncode == 0
    assert Tokenizer.from_file(output).encode("abaab<=>").ids == [256, 97, 97, 98, 300]
