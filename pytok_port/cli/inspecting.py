"""The commands that report on tokenizers and on the installation."""

import importlib.util
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import msgpack
import typer

from pytok_port import kernels
from pytok_port.cli import inputs
from pytok_port.cli.output import escaped, print_json, print_table
from pytok_port.cli.parity import differences
from pytok_port.errors import TokenizerError
from pytok_port.tokenizer import Tokenizer

_DOCUMENT_CHARS = 4000


def _documents(text: str) -> list[str]:
    return [text[start : start + _DOCUMENT_CHARS] for start in range(0, len(text), _DOCUMENT_CHARS)]


def parity(
    tokenizer: Annotated[Path, typer.Argument(help="A tokenizer.json.")],
    files: inputs.Files = None,
    as_json: inputs.AsJson = False,
) -> None:
    """Check every field against Hugging Face's `tokenizers`, on single texts and on pairs."""
    if importlib.util.find_spec("tokenizers") is None:
        raise TokenizerError("this needs the reference: pip install tokenizers==0.23.3")
    import tokenizers  # noqa: PLC0415 - a test oracle, and no dependency

    ours = Tokenizer.from_file(tokenizer, format="huggingface_json")
    try:
        reference = tokenizers.Tokenizer.from_str(tokenizer.read_text("utf-8-sig"))
    except Exception as error:  # noqa: BLE001 - all that it raises
        raise TokenizerError(f"the reference can't load {tokenizer}: {error}") from None
    failed = False
    for name, text in inputs.read_texts(files):
        documents = _documents(text)
        pairs = [[document[:300], document[-500:]] for document in documents]
        cases = [[document] for document in documents] + pairs
        found = Counter(
            field for case in cases for field in set(differences(ours, reference, case))
        )
        failed |= bool(found)
        if as_json:
            print_json({"file": name, "cases": len(cases), "differences": found})
        else:
            listed = ", ".join(f"{field} in {n}" for field, n in found.items()) or "no differences"
            print(f"{escaped(name)}: {len(cases)} cases, {listed}")
    raise typer.Exit(int(failed))


def doctor(as_json: inputs.AsJson = False) -> None:
    """Check that a worker starts, and that it has the compiled kernels."""
    command = [sys.executable, "-m", "pytok_port"]
    worker = subprocess.run(command, input=b"", capture_output=True, check=False, timeout=60)
    if worker.returncode:
        last_line = worker.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise TokenizerError(f"a worker can't start: {last_line}")
    _, _, facts = msgpack.unpackb(worker.stdout[4:])
    notice = facts.pop("notice")
    facts |= {
        "executable": sys.executable,
        "hub": bool(importlib.util.find_spec("huggingface_hub")),
    }
    if as_json:
        print_json(facts)
    else:
        print_table(["check", "result"], facts.items())
    if not kernels.ENABLED:
        raise TokenizerError(notice or "PYTOK_KERNELS=0 turns the kernels off")
