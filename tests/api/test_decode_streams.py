"""Decode streams, on vocabularies whose tokens hold the decoders' own markers."""

import json
import random

import msgpack
import pytest
import tokenizers
from support.sessions import Client, key_of

from pytok_port import DecodeStream, Tokenizer, kernels
from pytok_port.engine.streaming import decode_step
from pytok_port.text.byte_alphabet import to_byte_chars

BAD = "\ufffd"
UNKNOWN_ID = 99_999
BYTES = b"\x0a ab\xe2\x96\x81\xf0\x9f\xed\xa0\xff\xef\xbf\xbd"
MARKERS = {
    "WordPiece": ["##", "##a", "#", " ", "n't", " n't", " n", "'", "t", ".", " do", " not", "'s"],
    "BPEDecoder": ["</w>", "a</w>", "</w>a", "</w></w>", "</", "w>", "aaa"],
    "Metaspace": ["▁", "▁a", "▁▁", "a▁b"],
    "ByteFallback": [*(f"<0x{byte:02X}>" for byte in BYTES), "<0x", "61>", BAD],
    "ByteLevel": [
        *to_byte_chars(BYTES),
        to_byte_chars(b"a\xe2"),
        to_byte_chars(b"\x96\x81\xe2"),
        "▁",
        BAD,
    ],
    "CTC": ["<pad>", "|", "a<pad>", "<pa", "d>", " ", "'", " n't", "."],
    "Replace": ["ab", "aa", "ba", " ", "  ", "\n", "▁"],
    "Strip": [" ", "  ", " a", "a ", "aa"],
    "Fuse": [],
}
PATTERNS = [{"String": text} for text in ("ab", "aa", "aba", "▁", " a", BAD, "")] + [
    {"Regex": source}
    for source in (" +", "a|ab", "^ ", r"\A ", " $", r" \z", "a*", "(?<=b)a", "a(?!b )", r"\ba")
]
FUSE, FALLBACK = {"type": "Fuse"}, {"type": "ByteFallback"}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
CTC = {"type": "CTC", "pad_token": "<pad>", "word_delimiter_token": "|", "cleanup": True}
WORD_ENDS = {"type": "BPEDecoder", "suffix": "</w>"}
WORD_PIECE = {"type": "WordPiece", "prefix": "##", "cleanup": True}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}


def replace(content, **pattern):
    return {"type": "Replace", "pattern": pattern, "content": content}


def strip(start, stop, content=" "):
    return {"type": "Strip", "content": content, "start": start, "stop": stop}


MISTRAL = [replace(" ", String="▁"), FALLBACK, FUSE, strip(1, 0)]


def random_step(rng):
    cleanup = rng.random() < 0.7
    return rng.choice(
        [
            WORD_PIECE | {"prefix": rng.choice(["##", "##", ""]), "cleanup": cleanup},
            WORD_ENDS | {"suffix": rng.choice(["</w>", "</w>", "aa", ""])},
            METASPACE | {"prepend_scheme": rng.choice(["always", "first", "never"])},
            CTC | {"cleanup": cleanup},
            replace(rng.choice(["", "X", " ", "ab"]), **rng.choice(PATTERNS)),
            replace(rng.choice(["", "X"]), **rng.choice(PATTERNS)),
            strip(rng.randrange(7), rng.randrange(7), rng.choice("  a")),
            *(FALLBACK, BYTE_LEVEL, FUSE, FUSE),
        ]
    )


def document(steps, extra=()):
    markers = [token for step in steps for token in MARKERS[step["type"]]]
    tokens = dict.fromkeys(["<s>", "a", "b", "", *markers, *extra])
    vocab = {token: token_id for token_id, token in enumerate(tokens)}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return json.dumps(
        {
            "added_tokens": [{"id": 0, "content": "<s>", "special": True, **flags}],
            "decoder": {"type": "Sequence", "decoders": steps} if steps else None,
            "model": {"type": "WordLevel", "vocab": vocab, "unk_token": "a"},
        }
    )


def build(steps, extra=()):
    return Tokenizer.from_buffer(document(steps, extra).encode())


def ids_of(tokenizer, tokens):
    return [UNKNOWN_ID if token is None else tokenizer.token_to_id(token) for token in tokens]


def stepped(tokenizer, ids, *, skip=True):
    """The text of each step, and the size of the largest state."""
    texts, state, largest = [], b"", 0
    for token_id in ids:
        text, state = decode_step.step(
            tokenizer._engine.pipeline.detokenizer, state, token_id, skip
        )
        texts.append(text)
        largest = max(largest, len(state))
    return texts, largest


def random_ids(rng, tokenizer):
    few = rng.choices(range(tokenizer.get_vocab_size() + 1), k=rng.choice([3, 6, 30]))
    picked = rng.choices(few, k=rng.randrange(16))
    return [token_id for token_id in picked for _ in range(rng.choice([1, 1, 1, 1, 2, 7]))]


def test_a_stream_gives_the_text_of_one_decode(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        for _ in range(5):
            steps = [random_step(rng) for _ in range(rng.randrange(5))]
            tokenizer = build(steps)
            for _ in range(6):
                ids, skip, size = random_ids(rng, tokenizer), rng.random() < 0.5, rng.choice([1, 3])
                stream = DecodeStream(tokenizer, skip_special_tokens=skip)
                pieces = [stream.feed(ids[at : at + size]) for at in range(0, len(ids), size)]
                expected = tokenizer.decode(ids, skip_special_tokens=skip)
                assert "".join(pieces) + stream.finalize() == expected, (seed, steps, ids)


def test_steps_give_what_each_id_adds_to_one_decode(seeds):
    compared = 0
    for seed in seeds:
        rng = random.Random(seed)
        steps = [random_step(rng) for _ in range(rng.randrange(4))]
        tokenizer = build(steps)
        # These hide the U+FFFD of a bad byte, or spell bytes in a text that is already joined.
        hides = any(step.get("pattern") == {"String": BAD} for step in steps)
        comparable = not hides and BYTE_LEVEL not in steps[1:]
        for _ in range(6):
            ids = random_ids(rng, tokenizer)
            texts, _ = stepped(tokenizer, ids)
            given = ""
            for count, text in enumerate(texts, 1):
                whole = tokenizer.decode(ids[:count], skip_special_tokens=True)
                if not comparable or BAD in whole or not whole.startswith(given):
                    break
                given += text
                assert given == whole, (seed, steps, ids[:count])
                compared += 1
    assert compared > 10 * len(seeds)


CHARS = ["a", " ", "\n", "▁", "é", "晨", "🌿"]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def well_formed_tokens(rng, steps):
    if BYTE_LEVEL in steps:
        text = to_byte_chars("".join(rng.choices(CHARS, k=20)).encode())
        cuts = sorted(rng.sample(range(1, len(text)), len(text) // 2))
        return [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    if FALLBACK in steps:
        words = [["▁"], ["▁a"], ["<s>"], *([BYTE_TOKENS[b] for b in c.encode()] for c in CHARS)]
        return [token for word in rng.choices(words, k=20) for token in word]
    markers = ["a", "<s>", *(token for step in steps for token in MARKERS[step["type"]][:2])]
    return rng.choices(markers, k=20)


@pytest.mark.parametrize(
    "steps",
    [
        [],
        MISTRAL,
        MISTRAL[:3],
        [BYTE_LEVEL],
        [FUSE, BYTE_LEVEL],
        [FALLBACK],
        [CTC],
        [WORD_ENDS],
        [WORD_PIECE],
        [METASPACE],
    ],
)
def test_steps_are_those_of_the_reference_for_well_formed_ids(steps):
    rng = random.Random(0)
    for _ in range(40):
        tokens, skip = well_formed_tokens(rng, steps), rng.random() < 0.5
        ours, theirs = build(steps, tokens), tokenizers.Tokenizer.from_str(document(steps, tokens))
        ids = ids_of(ours, tokens)
        reference = tokenizers.decoders.DecodeStream(skip_special_tokens=skip)
        expected = [reference.step(theirs, token_id) or "" for token_id in ids]
        assert stepped(ours, ids, skip=skip)[0] == expected, tokens


@pytest.mark.parametrize(
    ("steps", "tokens", "expected"),
    [
        (MISTRAL, ["▁a", "<0x0A>", "<0xE2>", "▁a", "b"], ["a", "\n", "", f"{BAD} a", "b"]),
        (MISTRAL, ["<0xFF>", "<0xE2>", "<0x96>", "<0x81>"], [BAD, "", "", "▁"]),
        (MISTRAL, ["<0xE2>", "<0x96>", "<0x61>"], ["", "", f"{BAD}{BAD}a"]),
        (MISTRAL, ["<0xED>", "<0xA0>", BAD], ["", BAD * 2, BAD]),
        ([BYTE_LEVEL], list(to_byte_chars(b"\xa0\xe2\xe2\x96\x81")), [BAD, "", BAD, "", "▁"]),
        ([BYTE_LEVEL], list(to_byte_chars(b"\xed\xa0\xef\xbf\xbd")), ["", BAD * 2, "", "", BAD]),
        ([FUSE, replace("X", String="ab")], ["a", "b", "b"], ["a", "X", "b"]),
        ([FUSE, WORD_PIECE], ["a", " n", "'", "t", "b"], ["a", " n", "'", "t", "b"]),
    ],
)
def test_steps_go_on_after_bad_bytes_and_changed_text(steps, tokens, expected):
    tokenizer = build(steps, tokens)
    assert stepped(tokenizer, ids_of(tokenizer, tokens))[0] == expected


# Runs in which a token changes the text of those before it.
REWRITING = [
    ([WORD_ENDS, METASPACE], ["</w>a"]),
    ([FUSE, WORD_PIECE, CTC, FALLBACK], [" n", "'", "t"]),
    ([FUSE, replace("X", String="aa")], ["a"]),
]
# Runs in which exactness holds nothing back for long.
FLOWING = [
    (MISTRAL, ["<s>"]),
    (MISTRAL, [None]),
    (MISTRAL, ["▁"]),
    (MISTRAL, [""]),
    (MISTRAL, [BAD]),
    (MISTRAL, ["<0xE2>"]),
    ([BYTE_LEVEL], [to_byte_chars(b"\xa0")]),
    ([BYTE_LEVEL], [to_byte_chars(b"\xe2")]),
    ([CTC], ["<pad>"]),
    ([CTC], ["a"]),
    ([WORD_PIECE], ["##"]),
    ([FUSE, strip(2, 3)], [" "]),
    *REWRITING,
    ([FUSE, replace(" ", Regex=" +")], ["a", " ", " "]),
    ([FUSE, replace("", Regex=r"\A ")], [" ", "a"]),
]
HELD = [
    (MISTRAL, ["<0xE2>", "<0x96>", "<0x81>"]),
    (MISTRAL, ["<0x20>"]),
    ([FALLBACK, WORD_PIECE], ["<0x61>"]),
    ([FUSE, replace(" ", Regex=" +")], [" "]),
    ([FUSE, replace("X", Regex="a(?!b )")], ["b"]),
]


@pytest.mark.parametrize(("steps", "run"), FLOWING)
def test_a_long_run_leaves_a_stream_small_and_up_to_date(steps, run):
    tokenizer = build(steps)
    ids = ids_of(tokenizer, ["a", *run * 300])
    stream = DecodeStream(tokenizer)
    text = "".join(stream.feed([token_id]) for token_id in ids)
    assert len(stream._state) < 200
    rest = stream.finalize()
    assert len(rest) < 8
    assert text + rest == tokenizer.decode(ids)


@pytest.mark.parametrize(("steps", "run"), HELD)
def test_held_text_is_read_a_bounded_number_of_times(steps, run):
    tokenizer = build(steps)
    ids = ids_of(tokenizer, run * 6000)
    stream = DecodeStream(tokenizer)
    sizes, advance = [], stream._advance
    stream._advance = lambda state, final: sizes.append(len(state)) or advance(state, final)
    text = "".join(stream.feed([token_id]) for token_id in ids) + stream.finalize()
    assert text == tokenizer.decode(ids)
    assert sum(sizes) < 100 * len(ids)


@pytest.mark.parametrize(("steps", "run"), FLOWING + HELD)
def test_a_long_run_leaves_the_state_of_steps_small(steps, run):
    tokenizer = build(steps)
    ids = ids_of(tokenizer, ["a", *run * 1500, "b"])
    texts, largest = stepped(tokenizer, ids)
    assert largest < 600
    assert "".join(texts) == tokenizer.decode(ids) or (steps, run) in REWRITING


def test_tokens_that_each_end_inside_a_character_give_text():
    tokenizer = build([BYTE_LEVEL])
    tokens = [
        to_byte_chars(b"a\xe2"),
        *[to_byte_chars(b"\x96\x81\xe2")] * 2000,
        *to_byte_chars(b"\x96\x81"),
    ]
    ids = ids_of(tokenizer, tokens)
    texts, largest = stepped(tokenizer, ids)
    assert largest < 1000
    assert "".join(texts) == "a" + "▁" * 2001
    stream = DecodeStream(tokenizer)
    assert sum(len(stream.feed([token_id])) for token_id in ids[:-2]) > 1500


def step_on_both_paths(client, operation, *arguments):
    """The plain path's value, and whether the responder gave the same bytes and didn't decline."""
    frame = msgpack.packb([7, operation, arguments])
    client.session.handle(frame)
    plain, compiled = client.frames.pop(), client.session.responder.reply(frame)
    assert compiled in (plain, None), (operation, arguments)
    return msgpack.unpackb(plain)[2], compiled is not None


def assert_compiled_steps(client, key, replies, skips):
    """Step the replies side by side, alone and as a batch. Gives whether all were compiled."""
    states, all_compiled = [b""] * len(replies), True
    for ids in zip(*replies, strict=True):
        steps = list(zip(states, ids, skips, strict=True))
        together, is_compiled = step_on_both_paths(client, "decode_steps", key, steps)
        alone = [step_on_both_paths(client, "decode_step", key, *step) for step in steps]
        assert alone == [(result, is_compiled) for result in together]
        states, all_compiled = [state for _, state in together], all_compiled and is_compiled
    return all_compiled


needs_kernels = pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")


@needs_kernels
def test_compiled_steps_are_the_plain_ones_for_any_decoder(seeds):
    client = Client()
    usual = [MISTRAL, [BYTE_LEVEL], [BYTE_LEVEL, strip(2, 0)], [METASPACE, FALLBACK], [WORD_PIECE]]
    for seed in seeds:
        rng = random.Random(seed)
        for steps in ([random_step(rng) for _ in range(rng.randrange(5))], rng.choice(usual)):
            definition = json.loads(document(steps, ["a token of over 31 bytes, or é 茶"]))
            ids = range(len(definition["model"]["vocab"]) + 1)
            replies = [rng.choices(rng.choices(ids, k=size), k=15) for size in (3, 6, 30)]
            skips = [rng.random() < 0.5 for _ in replies]
            compiled = assert_compiled_steps(client, key_of(client, definition), replies, skips)
            patterns = [step["pattern"] for step in steps if "pattern" in step]
            assert compiled or not all(pattern.get("String") for pattern in patterns), seed


@needs_kernels
@pytest.mark.parametrize("strips", ["none", "first", "each"])
@pytest.mark.parametrize("byte_fallback", [False, True])
def test_compiled_steps_are_the_plain_ones_for_sentencepiece(strips, byte_fallback):
    client, rng = Client(), random.Random(0)
    definition = json.loads(document([METASPACE, FALLBACK], ["<unk>"]))
    definition["decoder"]["sentencepiece"] = {
        "unk_piece": "<unk>",
        "unk_surface": " ⁇ ",
        "strip": strips,
        "byte_fallback": byte_fallback,
        "precompiled_charsmap": "",
    }
    ids = range(len(definition["model"]["vocab"]) + 1)
    replies = [rng.choices(ids, k=30) for _ in range(40)]
    assert assert_compiled_steps(client, key_of(client, definition), replies, [False, True] * 20)


@needs_kernels
def test_a_damaged_step_is_declined_or_gets_the_plain_answer():
    client = Client()
    key = key_of(client, json.loads(document(MISTRAL)))
    (_, state), _ = step_on_both_paths(client, "decode_step", key, b"", 1, False)
    step = [state, 2, True]
    for request in (["decode_step", [key, *step]], ["decode_steps", [key, [step, step]]]):
        frame = msgpack.packb([7, *request])
        damaged = [frame[:size] for size in range(len(frame))] + [frame + b"\0"]
        for position in range(len(frame)):
            for byte in (0, 0x90, 0x92, 0x93, 0x94, 0xC2, 0xC6, 0xCF, 0xDD, 0xFF):
                damaged.append(frame[:position] + bytes([byte]) + frame[position + 1 :])
        for each in damaged:
            client.session.handle(each)
            assert client.session.responder.reply(each) in (client.frames.pop(), None), each


@needs_kernels
def test_steps_over_the_result_limit_are_refused():
    client = Client(max_result_bytes=1000)
    key = key_of(client, json.loads(document([BYTE_LEVEL])))
    failure, compiled = step_on_both_paths(client, "decode_steps", key, [[b"", 1, False]] * 100)
    assert (failure[0], compiled) == ("limit", False)


@needs_kernels
def test_only_new_unusual_steps_run_python_and_their_cache_is_bounded(monkeypatch):
    client, plain_step, ran = Client(), decode_step.step, []
    long = "x" * 100_000
    key = key_of(client, json.loads(document(MISTRAL, [f"{long}{n}" for n in range(100)])))
    (_, resting), _ = step_on_both_paths(client, "decode_step", key, b"", 1, False)
    monkeypatch.setattr(
        decode_step, "step", lambda *arguments: ran.append(arguments[2]) or plain_step(*arguments)
    )

    def python_steps(state, ids):
        ran.clear()
        for token_id in ids:
            frame = msgpack.packb([7, "decode_step", [key, state, token_id, False]])
            assert client.session.responder.reply(frame)
        return ran

    assert python_steps(resting, [1, 2, 100]) == []
    assert python_steps(b"", [2, 100, 2, 100]) == [2, 100]
    python_steps(b"", range(140))
    assert python_steps(b"", [2]) == [2]
