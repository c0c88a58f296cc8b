"""Random tokenizer.json documents and texts, from a seeded `random.Random`."""

import base64
import json
from array import array
from functools import cache
from pathlib import Path

from pytok_port.patterns.gpt2 import GPT2_PATTERN
from pytok_port.text.byte_alphabet import ALPHABET

COMMON = "aabbc  "
ODD = [
    *"AB.,'!#12\n\t\r▁éßİΣ中한ᄒ😀ﬁ½¨\x1f\u0301\u0323\u1161\u200d\u00a0\u3000\0\ufffd",
    "  ",
    "'s",
    "<s>",
    "[M]",
]
PATTERNS = [
    r"\s+",
    r" {2,}",
    r"\p{L}+",
    r"\p{N}{1,2}",
    r"a|ab|abc",
    r"(?:ab)+c",
    r"[^\s\p{L}]+?b",
    r"(?i:a)b?",
    r"\s+(?!\S)",
    r"(?<=a)b",
    r"\bb",
    r" +\z",
    GPT2_PATTERN,
]
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]


def packed(numbers):
    return array("I", numbers).tobytes()


def text(rng, most=24):
    pools = [COMMON, COMMON, ODD]
    return "".join(rng.choice(rng.choice(pools)) for _ in range(rng.randrange(most)))


@cache
def charsmap():
    # The Elixir tests use this module with a Python that may lack this package.
    from huggingface_hub import hf_hub_download  # noqa: PLC0415

    return read_charsmap(hf_hub_download("google-t5/t5-small", "tokenizer.json"))


def read_charsmap(path):
    encoded = json.loads(Path(path).read_bytes())["normalizer"]["precompiled_charsmap"]
    return base64.b64decode(encoded)


def inputs(rng):
    """Twelve cases, each a list of one text or two, and whether to add special tokens."""
    for _ in range(12):
        texts = [text(rng) for _ in range(rng.choice([1, 1, 2]))]
        yield texts, rng.random() < 0.7


def _flags(rng, *names):
    return {name: rng.random() < 0.5 for name in names}


def _pattern(rng):
    if rng.random() < 0.4:
        return {"String": rng.choice([" ", "a", "ab", "▁", "é"])}
    return {"Regex": rng.choice(PATTERNS)}


def _metaspace(rng):
    scheme = rng.choice(["always", "first", "never"])
    return {"replacement": rng.choice("▁▁_"), "prepend_scheme": scheme, **_flags(rng, "split")}


def _component(rng, kinds, children):
    if rng.random() < 0.35:
        return {
            "type": "Sequence",
            children: [_simple(rng, kinds) for _ in range(rng.randrange(4))],
        }
    return _simple(rng, kinds) if rng.random() < 0.8 else None


def _simple(rng, kinds):
    kind = rng.choice(list(kinds))
    return {"type": kind, **(kinds[kind](rng) if kinds[kind] else {})}


def _byte_level(rng):
    return _flags(rng, "add_prefix_space", "trim_offsets", "use_regex")


NORMALIZERS = {
    **dict.fromkeys(
        ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"]
    ),
    "BertNormalizer": lambda rng: (
        _flags(rng, "clean_text", "handle_chinese_chars", "lowercase")
        | {"strip_accents": rng.choice([None, True, False])}
    ),
    "Strip": lambda rng: _flags(rng, "strip_left", "strip_right"),
    "Prepend": lambda rng: {"prepend": rng.choice(["▁", " ", "ab"])},
    "Replace": lambda rng: {"pattern": _pattern(rng), "content": rng.choice(["", " ", "▁", "bc"])},
    "Precompiled": lambda _: {"precompiled_charsmap": base64.b64encode(charsmap()).decode()},
}
PRE_TOKENIZERS = {
    **dict.fromkeys(["BertPreTokenizer", "Whitespace", "WhitespaceSplit", "UnicodeScripts"]),
    "ByteLevel": _byte_level,
    "Metaspace": _metaspace,
    "Split": lambda rng: (
        {"pattern": _pattern(rng), "behavior": rng.choice(BEHAVIORS)} | _flags(rng, "invert")
    ),
    "Punctuation": lambda rng: {"behavior": rng.choice(BEHAVIORS)},
    "Digits": lambda rng: _flags(rng, "individual_digits"),
    "CharDelimiterSplit": lambda rng: {"delimiter": rng.choice(" a中")},
    "FixedLength": lambda rng: {"length": rng.randint(1, 4)},
}
DECODERS = {
    **dict.fromkeys(["ByteFallback", "Fuse"]),
    "ByteLevel": _byte_level,
    "WordPiece": lambda rng: {"prefix": "##", **_flags(rng, "cleanup")},
    "Metaspace": _metaspace,
    "BPEDecoder": lambda _: {"suffix": "</w>"},
    "Strip": lambda rng: {"content": rng.choice(" a"), "start": rng.randrange(3), "stop": 0},
    "Replace": lambda rng: {"pattern": _pattern(rng), "content": rng.choice(["", " "])},
    "CTC": lambda rng: {"pad_token": "c", "word_delimiter_token": "b", **_flags(rng, "cleanup")},
}


def _template(rng):
    def pieces(names):
        kinds = [("Sequence" if name in "AB" else "SpecialToken", name) for name in names]
        return [{kind: {"id": name, "type_id": rng.randrange(3)}} for kind, name in kinds]

    return {
        "single": pieces(rng.choice(["A", "xA", "Ay", "xAy"])),
        "pair": pieces(rng.choice(["AB", "xAyBy", "ByA"])),
        "special_tokens": {
            "x": {"id": "x", "ids": [1], "tokens": ["x"]},
            "y": {"id": "y", "ids": [2, 3], "tokens": ["y", "z"]},
        },
    }


POST_PROCESSORS = {
    "BertProcessing": lambda _: {"sep": ["[SEP]", 1], "cls": ["[CLS]", 2]},
    "RobertaProcessing": lambda rng: (
        {"sep": ["</s>", 1], "cls": ["<s>", 2]} | _flags(rng, "trim_offsets", "add_prefix_space")
    ),
    "ByteLevel": _byte_level,
    "TemplateProcessing": _template,
}


def _post_processor(rng):
    last = _simple(rng, POST_PROCESSORS)
    both = {"type": "Sequence", "processors": [{"type": "ByteLevel", **_byte_level(rng)}, last]}
    return rng.choice([None, last, last, both])


def _alphabet(rng):
    chars = {*"abc ▁Ġ", *rng.sample([*"".join(ODD)], 20)}
    return sorted(chars | set(ALPHABET if rng.random() < 0.3 else ()))


def _words(rng, count):
    return ["".join(rng.choices("aabbc▁Ġ é", k=rng.randint(2, 4))) for _ in range(count)]


def _numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def _byte_tokens(rng):
    return [f"<0x{byte:02X}>" for byte in range(rng.choice([0, 200, 256]))]


def _bpe(rng):
    prefix, suffix = rng.choice([(None, None)] * 4 + [("##", None), (None, "</w>"), ("##", "</w>")])
    affixes = [(p, s) for p in {"", prefix or ""} for s in {"", suffix or ""}]
    tokens = [p + char + s for p, s in sorted(affixes) for char in _alphabet(rng)]
    active = [p + char + s for p, s in sorted(affixes) for char in "abc▁Ġ"]
    merges = []
    for _ in range(rng.randrange(60)):
        left, right = rng.choice(active), rng.choice(active)
        if right.startswith(prefix or "") and len(left + right) < 14:
            merges.append([left, right])
            active.append(left + right.removeprefix(prefix or ""))
    if rng.random() < 0.3:
        rng.shuffle(merges)
    options = _flags(rng, "fuse_unk", "byte_fallback", "ignore_merges")
    return options | {
        "vocab": _numbered(["<unk>", *tokens, *active, *_words(rng, 5), *_byte_tokens(rng)]),
        "merges": merges,
        "unk_token": rng.choice(["<unk>", "<unk>", None]),
        "dropout": rng.choice([None] * 8 + [0.0, 1.0]),
        "continuing_subword_prefix": prefix,
        "end_of_word_suffix": suffix,
        # Together with an affix, the reference's offsets run past the word.
        "byte_fallback": options["byte_fallback"] and not (prefix or suffix),
    }


def _unigram(rng):
    pieces = dict.fromkeys(["<unk>", *_alphabet(rng), *_words(rng, 40), *_byte_tokens(rng)])
    vocab = [[piece, -rng.choice([1.0, 2.0, 3.0, rng.random() * 9])] for piece in pieces]
    return {"vocab": vocab, "unk_id": 0, **_flags(rng, "byte_fallback")}


def _wordpiece(rng):
    pieces = [*_alphabet(rng), *_words(rng, 30)]
    prefix = rng.choice(["##", "##", ""])
    return {
        "vocab": _numbered(["<unk>", *pieces, *(prefix + p for p in pieces if rng.random() < 0.9)]),
        "unk_token": "<unk>",
        "continuing_subword_prefix": prefix,
        "max_input_chars_per_word": rng.choice([4, 100]),
    }


def _wordlevel(rng):
    return {"vocab": _numbered(["<unk>", *_alphabet(rng), *_words(rng, 30)]), "unk_token": "<unk>"}


MODELS = {"BPE": _bpe, "Unigram": _unigram, "WordPiece": _wordpiece, "WordLevel": _wordlevel}


def _added_tokens(rng):
    contents = rng.sample(["<s>", "[M]", "ab", "abc", "B", "中", "a b", "'s"], rng.randrange(4))
    names = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return [{"id": 0, "content": content, **_flags(rng, *names)} for content in contents]


def _truncation(rng):
    return {
        "max_length": rng.randint(10, 16),
        "stride": rng.randrange(2),
        "direction": rng.choice(["Left", "Right"]),
        "strategy": rng.choice(["LongestFirst", "LongestFirst", "OnlyFirst", "OnlySecond"]),
    }


def _padding(rng):
    return {
        "strategy": rng.choice(["BatchLongest", {"Fixed": 12}]),
        "direction": rng.choice(["Left", "Right"]),
        "pad_to_multiple_of": rng.choice([None, 5]),
        "pad_id": 3,
        "pad_type_id": 2,
        "pad_token": "[PAD]",
    }


def document(rng):
    return {
        "version": "1.0",
        "truncation": _truncation(rng) if rng.random() < 0.25 else None,
        "padding": _padding(rng) if rng.random() < 0.25 else None,
        "added_tokens": _added_tokens(rng),
        "normalizer": _component(rng, NORMALIZERS, "normalizers"),
        "pre_tokenizer": _component(rng, PRE_TOKENIZERS, "pretokenizers"),
        "post_processor": _post_processor(rng),
        "decoder": _component(rng, DECODERS, "decoders"),
        "model": _simple(rng, MODELS),
    }
