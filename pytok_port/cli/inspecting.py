"""The commands that report on tokenizers and on the installation."""

import importlib.util
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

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


def stats(
    tokenizers: Annotated[list[str], typer.Argument(help="Files, folders or models' names.")],
    corpus: Annotated[
        list[Path] | None,
        typer.Option("--corpus", "-c", help="A text file, or - for standard input."),
    ] = None,
    as_json: inputs.AsJson = False,
) -> None:
    """Compare tokenizers' vocabularies, and how they do on a corpus."""
    texts = [text for _, text in inputs.read_texts(corpus)] if corpus else []
    if corpus and not any(texts):
        raise TokenizerError("the corpus is empty")
    columns = [{"tokenizer": name} | _stats(inputs.load(name), texts) for name in tokenizers]
    if as_json:
        print_json(columns)
    else:
        header, *rows = ([name, *(column[name] for column in columns)] for name in columns[0])
        print_table(header, rows)


def _stats(tokenizer: Tokenizer, texts: list[str]) -> dict[str, Any]:
    model = tokenizer._engine.pipeline.model
    lengths = sorted(map(len, tokenizer.get_vocab())) or [0]
    facts = {
        "model": model.definition["type"],
        "vocab_size": tokenizer.get_vocab_size(),
        "mean_token_length": round(sum(lengths) / len(lengths), 2),
        "median_token_length": lengths[len(lengths) // 2],
        "max_token_length": lengths[-1],
    }
    if not texts:
        return facts
    whole = tokenizer.replace(truncation=None, padding=None)
    # The first call builds the tables.
    whole.count("")
    started = time.perf_counter()
    encoded = [whole.encode_ids(text, add_special_tokens=False) for text in texts]
    seconds = time.perf_counter() - started
    size, tokens = sum(len(text.encode()) for text in texts), sum(map(len, encoded))
    unknown = (
        0 if (token_id := model.unknown_id()) is None else sum(i.count(token_id) for i in encoded)
    )
    return facts | {
        "tokens": tokens,
        "bytes_per_token": round(size / max(tokens, 1), 3),
        "unknown_rate": round(unknown / max(tokens, 1), 6),
        "megabytes_per_second": round(size / seconds / 1e6, 1),
    }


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
