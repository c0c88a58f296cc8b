"""The arguments that commands share, and reading what they name."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from pytok_port.cli.output import warn
from pytok_port.errors import TokenizerError
from pytok_port.formats import loading, tiktoken
from pytok_port.limits import DEFAULT_LIMITS
from pytok_port.sources.file import Source
from pytok_port.tokenizer import Tokenizer

Name = Annotated[
    str,
    typer.Argument(metavar="TOKENIZER", help="A file, a folder, or a model of the Hub or OpenAI."),
]
Files = Annotated[list[Path] | None, typer.Argument(help="UTF-8 files. Standard input if none.")]
Paths = Annotated[
    list[Path] | None,
    typer.Argument(help="UTF-8 files, gzipped or not, and folders. Standard input if none."),
]
Field = Annotated[
    str | None, typer.Option(help="Read JSON Lines, and take each line's text from this field.")
]
Literal = Annotated[str | None, typer.Option("--text", "-t", help="Read this, and no file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one line for each input.")]
Special = Annotated[bool, typer.Option(help="Include special tokens.")]
Format = Annotated[
    str | None,
    typer.Option(
        "--format", help="huggingface_json, tiktoken, sentencepiece_model, gguf or tekken."
    ),
]
TiktokenEncoding = Annotated[str | None, typer.Option(help="Such as cl100k_base or llama3.")]
TiktokenPattern = Annotated[str | None, typer.Option(help="Splits text, in tiktoken's syntax.")]
TiktokenSpecialTokens = Annotated[
    list[str] | None,
    typer.Option("--tiktoken-special-token", metavar="TOKEN=ID", help="May be repeated."),
]


def load(name: str, form: str | None = None, ranks: tiktoken.Options | None = None) -> Tokenizer:
    """As `Tokenizer.load`, but with the truncation and padding that a tokenizer.json stores."""
    options = loading.Options(form=form, ranks=ranks or tiktoken.Options(), keeps_settings=True)
    engine = loading.load(name, options)
    for warning in engine.config.load_warnings if engine.config else ():
        warn(warning)
    return Tokenizer._of(engine)


def read_special_tokens(entries: list[str]) -> dict[str, int]:
    tokens: dict[str, int] = {}
    for entry in entries:
        found = re.fullmatch(r"(.+)=([0-9]{1,10})", entry, re.DOTALL)
        if not found:
            raise typer.BadParameter(f"expected a special token as TOKEN=ID, got {entry!r}")
        if found[1] in tokens:
            raise typer.BadParameter(f"the special token {found[1]!r} is given twice")
        tokens[found[1]] = int(found[2])
    return tokens


def read_texts(files: list[Path] | None, literal: str | None = None) -> list[tuple[str, str]]:
    """The name and text of each input. A BOM is no part of a file's text, but its CRs are."""
    if literal is not None:
        if files:
            raise TokenizerError("give either --text or files, not both")
        return [("-", literal)]
    texts = []
    for path in files or [Path("-")]:
        piped = path == Path("-")
        source = (
            Source(sys.stdin.buffer.read(), "-") if piped else Source.read(path, DEFAULT_LIMITS)
        )
        with source.naming_errors():
            texts.append((str(path), source.decoded()))
    return texts
