"""Loading, restarting and memory from Elixir. In these tables a lower ratio is better."""

import json
import random
import string
from collections.abc import Iterator
from pathlib import Path

from libraries import ELIXIR_COLD, NIF_ENGINE, REFERENCE, Job, Library, empty_folder
from method import DOCUMENT_CHARS, Cell, Row, Setup

from pytok_port import Tokenizer

_ADDED_TOKENS = 30_000
_FIRST_TEXT = "Hello world"


def _least(results: list[dict[str, float]]) -> dict[str, float]:
    return {name: min(result[name] for result in results) for name in results[0]}


def _beside_a_load(setup: Setup, job: Job, peer: Library) -> tuple[dict[str, float], float]:
    """Our best times, and the peer's best from the file to its first result."""
    load = {"work": "load", "tokenizer": job["tokenizer"], "text": job["text"]}
    rounds = [(ELIXIR_COLD.run(job), peer.run(load)) for _ in range(setup.rounds)]
    return _least([ours for ours, _ in rounds]), min(theirs["load"] for _, theirs in rounds)


def _documents(setup: Setup, most: int) -> Cell:
    return setup.pieces(setup.first_text, DOCUMENT_CHARS, most)


def _milliseconds(*seconds: float) -> Row:
    return [f"{1e3 * each:.1f}" for each in seconds]


def loading(setup: Setup) -> Iterator[Row]:
    """From `from_file` to the first result, and another running worker's first answer, in ms"""
    header = ["Tokenizer", "0.21.1", "First load", "Ratio", "Another worker", "Ratio"]
    yield [*header, "Slowest of its next documents"]
    job = {"work": "another_worker", "text": _FIRST_TEXT} | _documents(setup, 50)
    for name, path in setup.tokenizers.items():
        ours, engine = _beside_a_load(setup, job | {"tokenizer": str(path)}, NIF_ENGINE)
        yield [
            name,
            *_milliseconds(engine, ours["load"]),
            f"{ours['load'] / engine:.2f}",
            *_milliseconds(ours["first"]),
            f"1/{engine / ours['first']:.1f}",
            *_milliseconds(ours["slowest"]),
        ]


def added_tokens(setup: Setup) -> Iterator[Row]:
    """From `from_file` to the first result, with 30,000 more added tokens in the file, in ms"""
    yield ["Tokenizer", "Elixir", "0.21.1", "0.23.3", "Ratio to 0.21.1", "Ratio to 0.23.3"]
    source = random.Random(0)  # noqa: S311
    words = [
        "".join(source.choices(string.ascii_lowercase, k=source.randint(7, 14)))
        for _ in range(round(_ADDED_TOKENS * setup.scale))
    ]
    for name, path in setup.tokenizers.items():
        definition = json.loads(path.read_bytes())
        extended = Tokenizer.from_file(path).add_tokens(words)
        definition["added_tokens"] = extended.definition("added_tokens")
        with empty_folder() as folder:
            file = Path(folder, "tokenizer.json")
            file.write_text(json.dumps(definition, ensure_ascii=False), "utf-8")
            job = {"work": "load", "tokenizer": str(file), "text": _FIRST_TEXT}
            ours, reference = _beside_a_load(setup, job, REFERENCE)
            # This version takes seconds on such a file, so it runs once.
            engine = NIF_ENGINE.run(job)["load"]
        ratios = [f"{ours['load'] / seconds:.2f}" for seconds in (engine, reference)]
        yield [name, *_milliseconds(ours["load"], engine, reference), *ratios]


def restarts(setup: Setup) -> Iterator[Row]:
    """From killing a worker to the next answer, with a tokenizer and with none, in ms"""
    yield ["Tokenizer", "To `encode/3`", "To `Pytok.info/0`", "Ratio"]
    job = {"work": "restart"} | _documents(setup, 50)
    job["timed"] = job["timed"][: setup.rounds + 1]
    for name, path in setup.tokenizers.items():
        best = _least(ELIXIR_COLD.run(job | {"tokenizer": str(path)}))
        times = _milliseconds(best["answer"], best["bare"])
        yield [name, *times, f"{best['answer'] / best['bare']:.2f}"]


def memory(setup: Setup) -> Iterator[Row]:
    """Proportional memory after each process has encoded the same documents, in MB"""
    yield ["Tokenizer", "Four workers", "Added to the BEAM", "0.21.1", "Ratio"]
    documents = _documents(setup, 300)["timed"]
    for name, path in setup.tokenizers.items():
        job = {"work": "memory", "tokenizer": str(path), "documents": documents}
        ours, engine = ELIXIR_COLD.run(job), NIF_ENGINE.run(job)["process"]
        sizes = [f"{size / 1e6:.0f}" for size in (ours["workers"], ours["beam"], engine)]
        yield [name, *sizes, f"{(ours['workers'] + ours['beam']) / engine:.2f}"]
