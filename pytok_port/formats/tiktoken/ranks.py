"""tiktoken's files: a token in base64 and its rank on each line.

A file holds neither its pattern nor its special tokens, and nothing marks its end. So a published
one is known by its hash, and any other needs the caller's pattern.
"""

import base64
import hashlib

from pytok_port.components.definition import at_path, checked
from pytok_port.engine import Engine
from pytok_port.errors import TokenizerError
from pytok_port.formats import tokenizer_json
from pytok_port.formats.merges import merges_of
from pytok_port.formats.tiktoken import Options
from pytok_port.formats.tiktoken import pattern as tiktoken_pattern
from pytok_port.formats.tiktoken.encodings import ENCODINGS, NamedEncoding, RankFile, infer_encoding
from pytok_port.limits import Limits
from pytok_port.sources.file import Source
from pytok_port.text.byte_alphabet import to_byte_chars

Ranks = dict[bytes, int]

# The order of the single bytes in published files: that of their byte characters, from "!". The
# bytes that UTF-8 never has are left out.
_PUBLISHED_BYTE_ORDER = sorted(
    (bytes([byte]) for byte in range(0xF5) if byte not in (0xC0, 0xC1)), key=to_byte_chars
)
_OWN_RULES = "set tiktoken_pattern and tiktoken_special_tokens"


def read(source: Source, options: Options, limits: Limits) -> Engine:
    ranks = _ranks(source)
    encoding = _encoding(ranks, options, source.name or "")
    special = encoding.special_tokens if encoding else {}
    if options.special_tokens is not None:
        special = _checked_special_tokens(options.special_tokens)
    vocab = _vocab(ranks, special)
    # tiktoken joins whichever two neighbours make the token of lowest rank.
    merges = merges_of(vocab, vocab)
    if encoding and options.pattern is None:
        split = {"pattern": {"Regex": encoding.pattern}, "behavior": "Removed", "invert": True}
    else:
        given = checked(options.pattern, str, "tiktoken_pattern")
        pattern = at_path("tiktoken_pattern", tiktoken_pattern.translate, given)
        # tiktoken drops the text between two matches. Here it is a word of its own.
        split = {"pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
    document = {
        "added_tokens": [
            {"id": token_id, "content": token, "special": True}
            for token, token_id in special.items()
        ],
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [{"type": "Split", **split}, byte_level],
        },
        "decoder": byte_level,
        "model": {"type": "BPE", "ignore_merges": True, "vocab": vocab, "merges": merges},
    }
    return tokenizer_json.build(document, limits, keep_ids=True)


def _ranks(source: Source) -> Ranks:
    """The file's tokens, from the lowest rank to the highest."""
    tokens: dict[int, bytes] = {}
    for line_number, line in source.lines():
        if not line.strip():
            continue
        try:
            written, digits = line.split()
            # Whisper's file writes an empty token as "=", which strict base64 forbids.
            token = b"" if written == "=" else base64.b64decode(written, validate=True)
            rank = int(digits)
        except ValueError:
            problem = f"expected a token in base64 and its rank, got {line[:80]!r}"
            raise TokenizerError(
                f"line {line_number}: {problem}; is the file cut off?", line=line_number
            ) from None
        if rank in tokens:
            raise TokenizerError(
                f"line {line_number}: rank {rank} again; is the file cut off?", line=line_number
            )
        tokens[rank] = token
    ranks = {tokens[rank]: rank for rank in sorted(tokens)}
    if len(ranks) < len(tokens):
        rank, token = next(entry for entry in tokens.items() if ranks[entry[1]] != entry[0])
        raise TokenizerError(f"the token {token[:40]!r} has two ranks, {rank} and {ranks[token]}")
    if lacking := [byte for byte in range(256) if bytes([byte]) not in ranks]:
        raise TokenizerError(f"byte {lacking[0]} has no token; is the file empty or cut off?")
    return ranks


def _encoding(ranks: Ranks, options: Options, file_name: str) -> NamedEncoding | None:
    """The encoding that these ranks belong to, or None if they are the caller's own."""
    choices = ", ".join(ENCODINGS)
    if options.encoding and checked(options.encoding, str, "tiktoken_encoding") not in ENCODINGS:
        raise TokenizerError(
            f"unsupported tiktoken encoding {options.encoding!r}; "
            f"set tiktoken_encoding to one of {choices}, or else {_OWN_RULES}"
        )
    tokens = {token: rank for token, rank in ranks.items() if token}
    file = _describe(tokens)
    fitting = [name for name, encoding in ENCODINGS.items() if encoding.file == file]
    claimed = options.encoding or infer_encoding(file_name)
    if claimed and (claimed in fitting or _is_bare_alphabet(tokens)):
        return ENCODINGS[claimed]
    # An encoding that the caller names must match the file. One that only the file's name suggests
    # is overruled by the content, or by the caller's pattern.
    if not options.encoding:
        if fitting:
            return ENCODINGS[fitting[0]]
        if options.pattern is not None:
            return None
    if not claimed:
        raise TokenizerError(
            f"could not infer a tiktoken encoding: these {file.token_count} tokens are not those "
            f"of {choices}; if the file is cut off, download it again, or else {_OWN_RULES}"
        )
    if fitting:
        raise TokenizerError(
            f"this is the file of {fitting[0]}, not of {claimed}; "
            f"set tiktoken_encoding to {fitting[0]}"
        )
    raise TokenizerError(_misfit(file, claimed))


def _is_bare_alphabet(ranks: Ranks) -> bool:
    """Whether the file has no learned token, and is not the start of a published file either.

    Such a file can't be another model's or a damaged copy, so it may take any encoding's rules.
    """
    if any(len(token) > 1 for token in ranks):
        return False
    return sorted(_PUBLISHED_BYTE_ORDER, key=ranks.__getitem__) != _PUBLISHED_BYTE_ORDER


def _describe(ranks: Ranks) -> RankFile:
    """Hash the ranks as tiktoken writes them, so that the way the file was saved doesn't count."""
    lines = (b"%b %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())
    return RankFile(len(ranks), hashlib.sha256(b"".join(lines)).hexdigest())


def _misfit(file: RankFile, name: str) -> str:
    """The message for a file that is not the one of the encoding `name`."""
    expected = ENCODINGS[name].file.token_count
    problem = f"it has {file.token_count} tokens, not {expected}"
    if file.token_count == expected:
        problem = "its SHA-256 hash is not the published one"
    return (
        f"this is not the file of {name}: {problem}; if it is cut off or damaged, download it "
        f"again; if it is another vocabulary, {_OWN_RULES}, and no tiktoken_encoding"
    )


def _checked_special_tokens(given: object) -> dict[str, int]:
    path = "tiktoken_special_tokens"
    by_id: dict[int, str] = {}
    for token, token_id in checked(given, dict, path).items():
        if not checked(token, str, path):
            raise TokenizerError(f"{path}: a token is empty")
        if checked(token_id, int, f"{path}[{token!r}]") in by_id:
            raise TokenizerError(f"{path}: {by_id[token_id]!r} and {token!r} share id {token_id}")
        by_id[token_id] = token
    return {token: token_id for token_id, token in by_id.items()}


def _vocab(ranks: Ranks, special: dict[str, int]) -> dict[str, int]:
    """The model's vocabulary, which shares no id and no token with the special tokens."""
    special_by_id = {token_id: token for token, token_id in special.items()}
    vocab = {}
    for token, rank in ranks.items():
        if rank not in special_by_id:
            vocab[to_byte_chars(token)] = rank
        # An empty token only holds a place, which a special token may take.
        elif token:
            raise TokenizerError(
                f"the special token {special_by_id[rank]!r} would hide the file's token {rank}; "
                f"give it a free id, such as one above {max(ranks.values())}"
            )
    for name in special:
        if name in vocab:
            raise TokenizerError(
                f"the special token {name!r} is already the file's token {vocab[name]}; "
                "give it another name"
            )
    return vocab
