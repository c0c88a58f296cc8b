"""`encode_ids` in Python, beside the fastest libraries."""

import json
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from libraries import OURS, REFERENCE, SENTENCEPIECE, Job, Library
from method import (
    DOCUMENT_CHARS,
    Cell,
    Row,
    Setup,
    job_of,
    mean_rows,
    rate,
    require_agreement,
    with_check,
)

# The results of a library, by the index of each cell that it can run.
Results = dict[int, dict[str, Any]]

# A peer that takes this many times the fastest peer's time can't win a later round.
_OUT_OF_REACH = 2


def _cells(setup: Setup) -> list[Cell]:
    sets = (setup.pieces(text, DOCUMENT_CHARS, 700) for text in setup.texts.values())
    return [{"work": "ids"} | each for each in sets]


def _family(path: Path) -> str:
    definition = json.loads(path.read_bytes())
    if "merges" not in definition["model"]:
        return "Unigram" if isinstance(definition["model"]["vocab"], list) else "WordPiece"
    byte_level = "ByteLevel" in json.dumps(definition["pre_tokenizer"])
    return "byte-level BPE" if byte_level else "SentencePiece BPE"


def _run(library: Library, job: Job, indices: list[int]) -> Results:
    if not indices:
        return {}
    results = library.run(job | {"cells": [job["cells"][index] for index in indices]})
    return dict(zip(indices, results, strict=True))


def _attempt(peer: Library, job: Job) -> Results:
    """A peer may fail on the tokenizer, or on one text alone."""
    peer.python()
    indices = list(range(len(job["cells"])))
    try:
        return _run(peer, job, indices)
    except subprocess.CalledProcessError:
        results: Results = {}
    for index in indices:
        try:
            results |= _run(peer, job, [index])
        except subprocess.CalledProcessError:
            continue
    return results


def _race(setup: Setup, job: Job) -> dict[Library, Results]:
    """Each library's digests, and its seconds in its best round."""
    first = with_check(job) if setup.checking else job
    race = {OURS: dict(enumerate(OURS.run(first)))}
    if setup.checking:
        require_agreement(job, list(race[OURS].values()), REFERENCE)
    race |= {peer: _attempt(peer, first) for peer in setup.peers}
    for _ in range(setup.rounds - 1):
        for library, results in race.items():
            indices = [
                index
                for index, result in results.items()
                if library is OURS or result["seconds"] < _OUT_OF_REACH * _fastest(race, index)
            ]
            for index, result in _run(library, job, indices).items():
                results[index]["seconds"] = min(results[index]["seconds"], result["seconds"])
    return race


def _fastest(race: dict[Library, Results], index: int) -> float:
    peers = (results for library, results in race.items() if library is not OURS)
    return float(min(results[index]["seconds"] for results in peers if index in results))


def _shown(cell: Cell, result: dict[str, Any] | None, ours: dict[str, Any]) -> str:
    if result is None:
        return "-"
    mark = "" if result.get("digest") == ours.get("digest") else "*"
    return f"{rate(cell, result['seconds']):.0f}{mark}"


def ids(setup: Setup) -> Iterator[Row]:
    """`encode_ids` in Python, in MB/s. A peer has - if it fails, and * if its ids differ"""
    header = ["Tokenizer", "Text", "Ours", *(peer.name for peer in setup.peers), "Ratio to fastest"]
    yield header
    cells = _cells(setup)
    # Rows share a mean only if the same peers ran them, as a missing peer flatters us.
    groups = defaultdict(list)
    for name, path in setup.tokenizers.items():
        race = _race(setup, job_of(path, cells, one_load=setup.one_load))
        family = _family(path)
        for index, (text, cell) in enumerate(zip(setup.texts, cells, strict=True)):
            ours = race[OURS][index]
            rates = [_shown(cell, results.get(index), ours) for results in race.values()]
            missing = [peer.name for peer in setup.peers if index not in race[peer]]
            if len(missing) == len(setup.peers):
                yield [name, text, *rates, "-"]
                continue
            ratio = _fastest(race, index) / ours["seconds"]
            groups[f"{family}, without {' and '.join(missing)}" if missing else family].append(
                ratio
            )
            yield [name, text, *rates, f"{ratio:.2f}x"]
    yield from mean_rows(groups, len(header))


def unigram(setup: Setup) -> Iterator[Row]:
    """`encode_ids` in Python with a Unigram .model, in MB/s"""
    yield ["Model", "Text", "Ours", "sentencepiece", "Ratio"]
    cells = _cells(setup)
    for model in setup.models:
        on_disk = Path(model).exists()
        path = Path(model if on_disk else hf_hub_download(model, "spiece.model"))
        job = job_of(path.resolve(), cells)
        times = setup.best_times((OURS, job), (SENTENCEPIECE, job), reference=SENTENCEPIECE)
        for text, cell, ours, theirs in zip(setup.texts, cells, *times, strict=True):
            rates = [f"{rate(cell, seconds):.1f}" for seconds in (ours, theirs)]
            yield [Path(model).stem, text, *rates, f"{theirs / ours:.1f}x"]
