"""The command that reads a model's reply."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pytok_port.chats import Chat
from pytok_port.cli import chatting, inputs
from pytok_port.cli.output import print_json, to_json
from pytok_port.errors import TokenizerError
from pytok_port.sources.file import Source
from pytok_port.tokenizer import Tokenizer


def _read_tools(path: Path) -> Any:
    """A list of schemas, or a request's body that has them."""
    ((name, text),) = inputs.read_texts([path])
    source = Source(text.encode(), name)
    with source.naming_errors():
        match source.json():
            case list(tools) | {"tools": list(tools)}:
                return tools
        raise TokenizerError('expected a list of tools, or an object with "tools"')


def _read_ids(name: str, text: str) -> list[int]:
    words = text.translate(str.maketrans("[],", "   ")).split()
    if wrong := [word for word in words if not (word.isascii() and word.isdigit()) or word[10:]]:
        raise TokenizerError(f"{name}: expected ids, got {wrong[0][:40]!r}")
    return list(map(int, words))


def reply(
    tokenizer: inputs.Name,
    files: inputs.Files = None,
    text: inputs.Literal = None,
    ids: Annotated[bool, typer.Option("--ids", help="The reply is ids, and not text.")] = False,
    tools: Annotated[Path | None, typer.Option(help="The tools, or a request, in JSON.")] = None,
    prompt: Annotated[Path | None, typer.Option(help="A file with the prompt's text.")] = None,
    stop: Annotated[list[str] | None, typer.Option(help="A text that ends the reply.")] = None,
    finish: Annotated[str | None, typer.Option(help="stop, tool_calls or length.")] = None,
    template: chatting.TemplateName = None,
    jinja: chatting.Jinja = None,
    variables: chatting.Variables = None,
    stop_ids: Annotated[bool, typer.Option("--stop-ids", help="Print only those.")] = False,
    as_json: inputs.AsJson = False,
) -> None:
    """Print a model's reply as JSON: its reasoning, content and tool calls."""
    chat = Chat(Tokenizer.load(tokenizer))
    options: dict[str, Any] = {
        "tools": _read_tools(tools) if tools else None,
        "template": template,
        "jinja": chatting.text_of(jinja),
        "variables": chatting.read_variables(variables),
    }
    if stop_ids:
        return print_json(chat.stop_ids(**options))
    options |= {"prompt": chatting.text_of(prompt), "stop": stop, "finish": finish}
    for name, content in inputs.read_texts(files, text):
        parsed = chat.parse(_read_ids(name, content) if ids else content, **options)._asdict()
        print(to_json(parsed, indent=None if as_json else 2))
    return None
