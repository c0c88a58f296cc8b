"""A BPE tokenizer from a few options, after Microsoft.ML.Tokenizers."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pytok_port.components.definition import Definition
from pytok_port.components.post_processors import framing_template
from pytok_port.components.pre_tokenizer_steps import ToByteChars
from pytok_port.components.pre_tokenizers import read_pre_tokenizer
from pytok_port.engine import Engine
from pytok_port.errors import TokenizerError
from pytok_port.formats import model_files, tokenizer_json
from pytok_port.limits import DEFAULT_LIMITS, Limits
from pytok_port.sources.file import PathLike, Source
from pytok_port.tokenizer import Tokenizer


@dataclass(frozen=True)
class BpeOptions:
    """A whole BPE tokenizer from a few options.

    `vocabulary` maps tokens to ids, and `merges` lists pairs or "left right". Either may be the
    path of a file. `special_tokens` maps tokens that are never split to their ids. `normalizer` and
    `pre_tokenizer` are as in tokenizer.json. Unknown characters become `unknown_token`, or are
    dropped without one. `byte_level` writes text's bytes in GPT-2's alphabet. The two sentence
    tokens go around every text.

    >>> options = BpeOptions({"a": 0, "b": 1, "ab": 2}, merges=["a b"])
    >>> options.build().encode("aab").tokens
    ['a', 'ab']
    """

    vocabulary: Mapping[str, int] | PathLike | Source
    merges: Iterable[str | Sequence[str]] | PathLike | Source | None = None
    special_tokens: Mapping[str, int] = field(default_factory=dict)
    normalizer: Definition | None = None
    pre_tokenizer: Definition | None = None
    unknown_token: str | None = None
    fuse_unknown_tokens: bool = False
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    byte_level: bool = False
    beginning_of_sentence_token: str | None = None
    end_of_sentence_token: str | None = None

    def build(self, *, limits: Limits = DEFAULT_LIMITS) -> Tokenizer:
        """Make the tokenizer. An unknown token, or an id used twice, raises `TokenizerError`."""
        return Tokenizer._of(build_engine(self, limits))


def build_engine(options: BpeOptions, limits: Limits) -> Engine:
    vocab, merges = _tables(options, limits)
    known = _with_special_tokens(vocab, options.special_tokens)
    for name in ("unknown_token", "beginning_of_sentence_token", "end_of_sentence_token"):
        if (token := getattr(options, name)) is not None and token not in known:
            raise TokenizerError(f"{name}: {token!r} is not in the vocabulary or special_tokens")
    if options.unknown_token is not None:
        vocab[options.unknown_token] = known[options.unknown_token]
    special = options.special_tokens.items()
    document = {
        "added_tokens": [{"id": n, "content": token, "special": True} for token, n in special],
        "normalizer": options.normalizer,
        "pre_tokenizer": _pre_tokenizer(options),
        "post_processor": _template(options, known),
        "decoder": _decoder(options),
        "model": {
            "type": "BPE",
            "vocab": vocab,
            "merges": merges,
            "unk_token": options.unknown_token,
            "fuse_unk": options.fuse_unknown_tokens,
            "continuing_subword_prefix": options.continuing_subword_prefix,
            "end_of_word_suffix": options.end_of_word_suffix,
        },
    }
    return tokenizer_json.build(document, limits, keep_ids=True)


def _tables(options: BpeOptions, limits: Limits) -> tuple[dict[str, int], Sequence[object]]:
    vocab, merges = options.vocabulary, options.merges
    vocab = Source.read(vocab, limits) if isinstance(vocab, str | os.PathLike) else vocab
    merges = Source.read(merges, limits) if isinstance(merges, str | os.PathLike) else merges
    vocab = model_files.read_vocab_json(vocab, limits) if isinstance(vocab, Source) else dict(vocab)
    if isinstance(merges, Source):
        merges = model_files.read_merges(merges, vocab, options.continuing_subword_prefix, limits)
    return vocab, list(merges or ())


def _with_special_tokens(vocab: dict[str, int], special: Mapping[str, int]) -> dict[str, int]:
    owners = {token_id: token for token, token_id in vocab.items()}
    for token, token_id in special.items():
        if vocab.get(token, token_id) != token_id:
            raise TokenizerError(f"special_tokens: {token!r} has the id {vocab[token]} already")
        if owners.setdefault(token_id, token) != token:
            raise TokenizerError(
                f"special_tokens: the id {token_id} belongs to {owners[token_id]!r}"
            )
    return {**vocab, **special}


def _pre_tokenizer(options: BpeOptions) -> Definition | None:
    given = options.pre_tokenizer
    has_byte_level = given and any(
        isinstance(s, ToByteChars) for s in read_pre_tokenizer(given).steps
    )
    if has_byte_level or not options.byte_level:
        return given
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": given is None}
    return {"type": "Sequence", "pretokenizers": [given, byte_level]} if given else byte_level


def _template(options: BpeOptions, known: dict[str, int]) -> Definition | None:
    before, after = options.beginning_of_sentence_token, options.end_of_sentence_token
    if before is None and after is None:
        return None
    return framing_template(before, after, known, pair_type_id=1)


def _decoder(options: BpeOptions) -> Definition:
    def without(pattern: str) -> Definition:
        return {"type": "Replace", "pattern": {"Regex": pattern}, "content": ""}

    prefix, suffix = options.continuing_subword_prefix, options.end_of_word_suffix
    steps = [without(rf"\A{re.escape(prefix)}")] if prefix else []
    if options.byte_level:
        steps += [without(rf"{re.escape(suffix)}\z")] if suffix else []
        steps.append({"type": "ByteLevel"})
    elif suffix:
        steps.append({"type": "BPEDecoder", "suffix": suffix})
    elif prefix:
        steps = [{"type": "WordPiece", "prefix": prefix, "cleanup": False}]
    return {"type": "Sequence", "decoders": steps or [{"type": "Fuse"}]}
