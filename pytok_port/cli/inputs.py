"""The arguments that commands share, and reading what they name."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from pytok_port.errors import TokenizerError
from pytok_port.limits import DEFAULT_LIMITS
from pytok_port.sources.file import Source
from pytok_port.tokenizer import Tokenizer

Name = Annotated[str, typer.Argument(metavar="TOKENIZER", help="A file, or a name on the Hub.")]
Files = Annotated[list[Path] | None, typer.Argument(help="UTF-8 files. Standard input if none.")]
Literal = Annotated[str | None, typer.Option("--text", "-t", help="Read this, and no file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one line for each input.")]
Special = Annotated[bool, typer.Option(help="Include special tokens.")]
Format = Annotated[
    str | None,
    typer.Option("--format", help="huggingface_json, tiktoken or sentencepiece_model."),
]
TiktokenEncoding = Annotated[str | None, typer.Option(help="Such as cl100k_base or llama3.")]
TiktokenPattern = Annotated[str | None, typer.Option(help="Splits text, in tiktoken's syntax.")]
TiktokenSpecialTokens = Annotated[
    list[str] | None,
    typer.Option("--tiktoken-special-token", metavar="TOKEN=ID", help="May be repeated."),
]

_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?(?<!\.json)(?<!\.model)(?<!\.tiktoken)")


def load(name: str, **options: Any) -> Tokenizer:
    """Load a file, a folder or a name on the Hub, with the options of `Tokenizer.from_file`."""
    path = Path(name)
    if path.exists() or not _HUB_NAME.fullmatch(name):
        file = path / "tokenizer.json" if path.is_dir() else path
        return Tokenizer.from_file(file, **options)
    try:
        return Tokenizer.from_pretrained(name, **options)
    except TokenizerError as error:
        raise TokenizerError(f"{name} is no file, and {error}") from None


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
