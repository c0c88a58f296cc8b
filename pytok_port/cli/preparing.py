"""The commands that write a tokenizer.json."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from pytok_port.cli import inputs
from pytok_port.cli.corpus import STANDARD_INPUT, Corpus
from pytok_port.cli.output import escaped, print_json, warn
from pytok_port.cli.reading import is_gzip
from pytok_port.components.definition import Definition
from pytok_port.errors import TokenizerError
from pytok_port.formats import tiktoken, tokenizer_json
from pytok_port.formats.detection import format_of
from pytok_port.limits import DEFAULT_LIMITS
from pytok_port.sources.file import Source, write_atomically
from pytok_port.standalone import model_from_files
from pytok_port.text.byte_alphabet import ALPHABET
from pytok_port.tokenizer import Tokenizer

Output = Annotated[Path, typer.Option("--output", "-o", help="The tokenizer.json to write.")]

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False}
_METASPACE = {"type": "Metaspace", "replacement": "\u2581"}


class Kind(StrEnum):
    BPE = "bpe"
    WORDPIECE = "wordpiece"
    WORDLEVEL = "wordlevel"
    UNIGRAM = "unigram"


# The usual tokenizer around each kind of model, and the options that training it needs.
_RECIPES: dict[Kind, tuple[Definition, Definition]] = {
    Kind.BPE: (
        {"model": {"type": "BPE", "vocab": {}, "merges": []}}
        | dict.fromkeys(("pre_tokenizer", "decoder"), _BYTE_LEVEL),
        {"initial_alphabet": list(ALPHABET)},
    ),
    Kind.WORDPIECE: (
        {
            "model": {"type": "WordPiece", "vocab": {}},
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "decoder": {"type": "WordPiece"},
        },
        {"special_tokens": ["[UNK]"]},
    ),
    Kind.WORDLEVEL: (
        {"model": {"type": "WordLevel", "vocab": {}}, "pre_tokenizer": {"type": "Whitespace"}},
        {"special_tokens": ["<unk>"]},
    ),
    Kind.UNIGRAM: (
        {"model": {"type": "Unigram", "vocab": []}}
        | dict.fromkeys(("pre_tokenizer", "decoder"), _METASPACE),
        {"special_tokens": ["<unk>"], "unk_token": "<unk>"},
    ),
}


def train(
    output: Output,
    files: inputs.Paths = None,
    field: inputs.Field = None,
    model: Annotated[Kind, typer.Option(help="BPE is byte-level, as in GPT-2.")] = Kind.BPE,
    vocab_size: Annotated[int | None, typer.Option(help="30000, or 8000 for Unigram.")] = None,
    min_frequency: Annotated[int | None, typer.Option(help="Leave out what is rarer.")] = None,
    special_token: Annotated[list[str] | None, typer.Option(help="May be repeated.")] = None,
    lowercase: Annotated[bool, typer.Option("--lowercase", help="Lowercase text first.")] = False,
    as_json: inputs.AsJson = False,
) -> None:
    """Train a tokenizer on the lines of some text."""
    if not output.parent.is_dir():
        raise TokenizerError(f"{output}: the folder doesn't exist")
    fields, needed = _RECIPES[model]
    blank = Tokenizer(**fields, normalizer={"type": "Lowercase"} if lowercase else None)
    special = list(dict.fromkeys([*needed.get("special_tokens", ()), *(special_token or ())]))
    given = {"vocab_size": vocab_size, "min_frequency": min_frequency, "special_tokens": special}
    options: dict[str, Any] = needed | {name: v for name, v in given.items() if v is not None}
    corpus = Corpus(files, field=field, progress=False)
    if field is None and not corpus.has_folders and all(map(_is_plain_file, corpus.files)):
        # Their sizes give the progress bar its total.
        trained = blank.train_from_files(corpus.files, **options)
    else:
        trained = blank.train(corpus.lines(), **options)
    _write(trained, output, [], as_json=as_json)


def _is_plain_file(path: Path) -> bool:
    if path == STANDARD_INPUT or not path.is_file():
        return False
    with path.open("rb") as file:
        return not is_gzip(file)


def convert(
    tokenizer: inputs.Name,
    output: Output,
    merges: Annotated[Path | None, typer.Option(help="Goes with a vocab.json.")] = None,
    form: inputs.Format = None,
    tiktoken_encoding: inputs.TiktokenEncoding = None,
    tiktoken_pattern: inputs.TiktokenPattern = None,
    special_tokens: inputs.TiktokenSpecialTokens = None,
    as_json: inputs.AsJson = False,
) -> None:
    """Write a tokenizer.json from one, or from a .tiktoken, .model, vocab.json or vocab.txt."""
    if merges:
        kind, paths, guess = Kind.BPE, [Path(tokenizer), merges], "GPT-2's byte-level splitting"
    elif not form and _is_vocab_txt(tokenizer):
        kind, paths, guess = Kind.WORDPIECE, [Path(tokenizer)], "BERT's splitting, no normalizer"
    else:
        special = inputs.read_special_tokens(special_tokens) if special_tokens else None
        ranks = tiktoken.Options(tiktoken_encoding, tiktoken_pattern, special)
        loaded = inputs.load(tokenizer, form, ranks)
        _write(loaded, output, [], as_json=as_json)
        return
    fields, _ = _RECIPES[kind]
    model = model_from_files({"type": fields["model"]["type"]}, *paths)
    note = f"these files hold only a model, so it got {guess}, and no special tokens"
    _write(Tokenizer(**fields).replace(model=model), output, [note], as_json=as_json)


def _is_vocab_txt(name: str) -> bool:
    if not name.endswith(".txt"):
        return False
    # A vocab.txt may start with the token "{", so looking like JSON doesn't count against it.
    return format_of(Source.read(name, DEFAULT_LIMITS).data) in (None, "huggingface_json")


def _write(tokenizer: Tokenizer, output: Path, notes: list[str], *, as_json: bool) -> None:
    text, losses = tokenizer_json.write(tokenizer._engine, pretty=False)
    write_atomically(output, text)
    size, warnings = tokenizer.get_vocab_size(), [*notes, *losses]
    for warning in warnings:
        warn(warning)
    if as_json:
        print_json({"output": str(output), "vocab_size": size, "warnings": warnings})
    else:
        print(f"Wrote {escaped(str(output))} with {size} tokens.")
