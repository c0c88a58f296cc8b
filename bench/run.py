"""Run the benchmarks, and print their tables in Markdown. docs/benchmarks.md has the method."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from pydoc_data.topics import topics

import arrays
import calls
import chart
import chats
import chunks
import cold
import documents
import growth
import in_process
import threads
import training
from huggingface_hub import hf_hub_download
from libraries import ENVIRONMENTS, PEERS, empty_folder
from method import Row, Setup

from pytok_port import Tokenizer

_SPEED = [
    documents.documents,
    documents.getters,
    calls.short_calls,
    calls.batches,
    calls.steps,
    calls.bumblebee,
    in_process.ids,
    in_process.unigram,
    threads.cores,
    cold.loading,
    cold.added_tokens,
    cold.restarts,
    cold.memory,
]
_OTHERS = [
    documents.engines,
    documents.counting,
    arrays.arrays,
    chats.chats,
    chats.replies,
    chunks.chunks,
    growth.scaling,
    growth.word_cache,
    training.training,
]
TABLES = {table.__name__: table for table in (*_SPEED, *_OTHERS)}
_LINUX_ONLY = ["cores", "memory"]
_PUBLISHED = [
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "FacebookAI/xlm-roberta-base",
]


def _locate(name: str) -> Path:
    """A tokenizer.json. A file of another format is converted, as the peers read only that one."""
    path = Path(name if Path(name).exists() else hf_hub_download(name, "tokenizer.json"))
    if path.suffix == ".json" and "model" in json.loads(path.read_bytes()):
        return path.resolve()
    ENVIRONMENTS.mkdir(parents=True, exist_ok=True)
    converted = ENVIRONMENTS / f"{path.stem}.tokenizer.json"
    Tokenizer.from_file(path).save(converted)
    return converted


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("texts", nargs="*", type=Path, help="UTF-8 files; else Python's own manual")
    add("--tokenizers", nargs="+", default=_PUBLISHED, help="files of any format, or Hub names")
    add(
        "--models",
        nargs="+",
        default=["google-t5/t5-small"],
        help="for the unigram table: .model files, or Hub names that have a spiece.model",
    )
    add(
        "--only",
        nargs="+",
        choices=[*TABLES, "speed"],
        default=list(TABLES),
        help="tables; speed is those from documents to memory",
    )
    peers = [peer.module for peer in PEERS]
    add("--peers", nargs="+", choices=peers, default=peers, help="for the ids table")
    add(
        "--chat-templates",
        nargs="+",
        type=Path,
        default=[],
        help="for the chats table: more templates to fit a long history with",
    )
    add("--rounds", type=int, default=3, help="the best of this many counts")
    add("--scale", type=float, default=1, help="a share of the usual inputs, for a quick look")
    add("--no-check", action="store_true", help="don't compare results with the reference's")
    add("--one-load", action="store_true", help="in the ids table, one load serves all texts")
    add("--chart", type=Path, help="write an SVG of the documents table")
    return parser.parse_args()


def _print_table(name: str, setup: Setup) -> list[Row]:
    print(f"\n{TABLES[name].__doc__}:\n")
    if name in _LINUX_ONLY and sys.platform != "linux":
        print("This table needs Linux.")
        return []
    started = time.monotonic()
    rows: list[Row] = []
    for row in TABLES[name](setup):
        print(f"| {' | '.join(row)} |" + ("" if rows else "\n|" + "---|" * len(row)), flush=True)
        rows.append(row)
    print(f"({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)
    return rows


def main() -> None:
    options = _options()
    texts = {path.stem: path.read_text("utf-8-sig") for path in options.texts}
    setup = Setup(
        {Path(name).name.removesuffix(".json"): _locate(name) for name in options.tokenizers},
        texts or {"python-manual": "\n".join(topics.values())},
        rounds=options.rounds,
        models=options.models,
        chat_templates=options.chat_templates,
        peers=[peer for peer in PEERS if peer.module in options.peers],
        checking=not options.no_check,
        one_load=options.one_load,
        scale=options.scale,
    )
    speed = [table.__name__ for table in _SPEED]
    for asked in options.only:
        for name in speed if asked == "speed" else [asked]:
            rows = _print_table(name, setup)
            if name == "documents" and options.chart:
                options.chart.write_text(chart.svg(rows))


if __name__ == "__main__":
    with empty_folder() as cache:
        # What this process loads to prepare inputs stays out of the user's own cache.
        os.environ["PYTOK_CACHE_DIR"] = cache
        try:
            main()
        except subprocess.CalledProcessError as error:
            sys.exit(f"{error}\n{error.stdout or ''}{error.stderr or ''}")
