"""`pytok`, the command line. A user's mistake ends in one line on standard error."""

import io
import os
import sys
from typing import Annotated

import typer

from pytok_port._version import __version__
from pytok_port.cli import (
    chatting,
    chunking,
    inspecting,
    preparing,
    replying,
    statistics,
    tokenizing,
)
from pytok_port.cli.output import escaped
from pytok_port.errors import TokenizerError

app = typer.Typer(
    help="Look at tokenizers and prepare them. A TOKENIZER is a file, or a name on the Hub.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _command in (
    tokenizing.encode,
    tokenizing.decode,
    tokenizing.count,
    tokenizing.show,
    chunking.chunk,
    chatting.chat,
    replying.reply,
    preparing.train,
    preparing.convert,
    statistics.stats,
    inspecting.parity,
    inspecting.doctor,
):
    app.command()(_command)
app.command("chat-parity")(chatting.chat_parity_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pytok {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="pytok", standalone_mode=False)
    except TokenizerError as error:
        sys.exit(f"pytok: {escaped(str(error))}")
    except BrokenPipeError:
        # Or Python would fail again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"pytok: {escaped(place)}{error.strerror}")
    except typer.Abort:
        status = 130
    except typer.TyperException as error:
        print(f"pytok: {escaped(error.format_message())}", file=sys.stderr)
        status = 2
    sys.exit(status)
