"""The commands that run one tokenizer on some input."""

import re
import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain, cycle
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text as Styled

from pytok_port.cli import inputs
from pytok_port.cli.corpus import Corpus, Document
from pytok_port.cli.dropped import DroppedTokens
from pytok_port.cli.output import escaped, print_json
from pytok_port.cli.streamed_fields import print_fields
from pytok_port.cli.streamed_ids import IdPrinter, IdStreams
from pytok_port.encoding import Encoding
from pytok_port.errors import TokenizerError
from pytok_port.sources.file import Source

_STYLES = [f"black on {colour}" for colour in ("cyan", "yellow", "green", "magenta", "white")]
_UNKNOWN_STYLE = "white on red"


def encode(
    tokenizer: inputs.Name,
    files: inputs.Paths = None,
    text: inputs.Literal = None,
    field: inputs.Field = None,
    special_tokens: inputs.Special = True,
    as_json: inputs.AsJson = False,
    truncation: Annotated[bool, typer.Option(help="Truncate if the tokenizer says so.")] = True,
) -> None:
    """Print the ids of each document, or with --json all fields."""
    loaded = inputs.load(tokenizer)
    if not truncation:
        loaded = loaded.replace(truncation=None)
    dropped = DroppedTokens(loaded)
    corpus = Corpus(files, text, field, progress=not sys.stdout.isatty())
    streams, printer = IdStreams(loaded, special_tokens), IdPrinter(loaded)

    def print_document(document: Document) -> None:
        on_drop = partial(dropped.note, document)
        if as_json:
            place = document.place() if corpus.has_folders or document.line else {}
            print_fields(loaded, document.blocks, special_tokens, place, on_drop)
        else:
            printer.print_line(streams.ids(document.blocks, on_drop))

    corpus.each(print_document)
    dropped.sum_up()


def decode(
    tokenizer: inputs.Name,
    files: inputs.Files = None,
    text: inputs.Literal = None,
    special_tokens: inputs.Special = False,
    as_json: inputs.AsJson = False,
    lines: Annotated[bool, typer.Option("--lines", help="Each line of ids is a document.")] = False,
) -> None:
    """Print the text of ids: separated by spaces or commas, or as `encode --json` prints them."""
    loaded = inputs.load(tokenizer)
    for name, content in inputs.read_texts(files, text):
        with Source(b"", name).naming_errors():
            documents = _read_documents(content, by_line=lines)
            for token_id in chain.from_iterable(documents):
                if loaded.id_to_token(token_id) is None:
                    raise TokenizerError(f"the tokenizer has no id {token_id}")
        for ids in documents:
            decoded = loaded.decode(ids, skip_special_tokens=not special_tokens)
            if as_json:
                print_json({"text": decoded})
            elif sys.stdout.isatty():
                print(escaped(decoded, keep="\n\t"))
            else:
                # A lone text is written exactly, so that encode | decode gives a file back.
                needs_end = (lines or len(documents) > 1) and not decoded.endswith("\n")
                sys.stdout.buffer.write(decoded.encode() + b"\n" * needs_end)


def _read_documents(content: str, *, by_line: bool) -> list[list[int]]:
    """The ids of each JSON object, or else of each line or of the whole input."""
    listed = re.findall(r'"ids"\s*:\s*(\[[^]]*\])', content)
    return [
        list(_read_ids(each)) for each in listed or (content.splitlines() if by_line else [content])
    ]


def _read_ids(listed: str) -> Iterator[int]:
    for word in re.findall(r"[^\s,;\[\]]+", listed):
        if not re.fullmatch(r"[0-9]{1,10}", word):
            raise TokenizerError(f"expected an id, got {word[:40]!r}")
        yield int(word)


def count(
    tokenizer: inputs.Name,
    files: inputs.Paths = None,
    text: inputs.Literal = None,
    field: inputs.Field = None,
    special_tokens: inputs.Special = True,
    as_json: inputs.AsJson = False,
) -> None:
    """Print the number of tokens in each file, without truncation or padding."""
    streams = IdStreams(inputs.load(tokenizer), special_tokens)
    corpus, total = Corpus(files, text, field), 0
    listed = corpus.has_folders or len(corpus.files) > 1
    for path in corpus.files:
        tokens = sum(corpus.results(lambda document: streams.count(document.blocks), path))
        total += tokens
        if as_json:
            print_json({"file": str(path), "count": tokens})
        else:
            print(f"{tokens}\t{escaped(str(path))}" if listed else tokens)
    if listed and not as_json:
        print(f"{total}\ttotal")


def show(
    tokenizer: inputs.Name,
    files: inputs.Files = None,
    text: inputs.Literal = None,
    ids: Annotated[bool, typer.Option("--ids", help="Put each token's id after it.")] = False,
    as_json: inputs.AsJson = False,
) -> None:
    """Print the text with each token coloured, or without colours followed by a bar."""
    loaded = inputs.load(tokenizer).replace(truncation=None, padding=None)
    unknown_id = loaded._engine.pipeline.model.unknown_id()
    for _, content in inputs.read_texts(files, text):
        encoding = loaded.encode(content, add_special_tokens=False)
        if as_json:
            pieces = _pieces(content.encode(), encoding)
            print_json([{"text": piece, "ids": piece_ids} for piece, piece_ids in pieces])
        else:
            print_tokens(content, encoding, ids=ids, unknown_id=unknown_id)


def print_tokens(
    text: str, encoding: Encoding, *, ids: bool, unknown_id: int | None = None
) -> None:
    console = Console(soft_wrap=True)
    coloured = console.is_terminal and not console.no_color
    line, styles = Styled(), cycle(_STYLES)
    for piece, piece_ids in _pieces(text.encode(), encoding):
        listed = f"[{','.join(map(str, piece_ids))}]" if ids and piece_ids else ""
        style = next(styles) if coloured and piece_ids else None
        if unknown_id in piece_ids:
            listed, style = "<unknown>" + listed, style and _UNKNOWN_STYLE
        line.append(escaped(piece) + listed, style)
        line.append("|" * bool(piece_ids and not coloured) + "\n" * piece.endswith("\n"))
    console.print(line)


def _pieces(data: bytes, encoding: Encoding) -> Iterator[tuple[str, list[int]]]:
    """All the text in pieces, with their ids. Tokens that share a character share a piece."""
    start = done = 0
    ids: list[int] = []
    for token_id, (begin, end) in zip(encoding.ids, encoding.offsets, strict=True):
        if begin >= done and start < done:
            yield data[start:done].decode(), ids
            start, ids = done, []
        if begin > done:
            yield data[done:begin].decode(), []
            start = begin
        ids.append(token_id)
        done = max(done, end)
    if ids:
        yield data[start:done].decode(), ids
    if done < len(data):
        yield data[done:].decode(), []
