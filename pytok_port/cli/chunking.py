"""The command that cuts documents into chunks."""

import sys
from enum import StrEnum
from typing import Annotated, cast

import typer

from pytok_port.chunking import Format
from pytok_port.cli import folders, inputs
from pytok_port.cli.corpus import Corpus, Document, joined
from pytok_port.cli.output import print_json, warn


class Structure(StrEnum):
    AUTO = "auto"
    MARKDOWN = "markdown"
    PROSE = "prose"
    CODE = "code"
    PLAIN = "plain"


_EXTENSIONS = {
    Structure.MARKDOWN: ".md .markdown .mdx .livemd",
    Structure.PROSE: ".txt .text .rst .adoc",
    Structure.CODE: (
        ".c .cc .clj .cpp .cs .css .dart .erl .ex .exs .gleam .go .h .hpp .hrl .hs .java .js .jsx "
        ".kt .lua .mjs .ml .php .pl .py .pyi .r .rb .rs .scala .sh .sql .swift .ts .tsx .zig"
    ),
}
_BY_EXTENSION = {each: kind for kind, listed in _EXTENSIONS.items() for each in listed.split()}


def chunk(
    tokenizer: inputs.Name,
    files: inputs.Paths = None,
    text: inputs.Literal = None,
    field: inputs.Field = None,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, help="The model's maximum length by default.")
    ] = None,
    overlap: Annotated[int, typer.Option(min=0, help="Tokens shared with the chunk before.")] = 0,
    prefix: Annotated[str, typer.Option(help="Leave room for this before each chunk.")] = "",
    structure: Annotated[
        Structure, typer.Option("--format", help="auto follows each file's extension.")
    ] = Structure.AUTO,
    special_tokens: Annotated[bool, typer.Option(help="Leave room for special tokens.")] = True,
    _as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """Cut documents into chunks that fit a model, and print them as JSON Lines."""
    loaded = inputs.load(tokenizer)
    budget = max_tokens or loaded.config["max_length"]
    if budget is None:
        raise typer.BadParameter("give --max-tokens, as the tokenizer has no maximum length")
    truncation = loaded.definition("truncation")
    if truncation and (length := truncation["max_length"]) < budget:
        warn(
            f"this tokenizer truncates to {length} tokens, so `pytok encode` will drop part of a "
            f"chunk of up to {budget}: give --max-tokens {length} if you encode with that setting"
        )
    # Otherwise `chunk` would warn too, with advice for Python.
    loaded = loaded.replace(truncation=None)

    def print_chunks(document: Document) -> None:
        form = _format_of(document, structure)
        content = joined(document.blocks)
        for each in loaded.chunk(
            content, budget, overlap, form, prefix, add_special_tokens=special_tokens
        ):
            found = {"text": each.text, "start": each.start, "stop": each.stop}
            print_json(
                document.place() | found | {"tokens": each.tokens, "headings": each.headings}
            )

    Corpus(files, text, field, progress=not sys.stdout.isatty()).each(print_chunks)


def _format_of(document: Document, structure: Structure) -> Format | None:
    if structure is Structure.AUTO:
        structure = _BY_EXTENSION.get(folders.extension(document.file), Structure.PLAIN)
    return None if structure is Structure.PLAIN else cast(Format, structure.value)
