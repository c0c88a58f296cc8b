"""What Python's `encode_batch` gains from more cores, and what the machine allows."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from libraries import OURS, Job, empty_folder
from method import DOCUMENT_CHARS, Row, Setup, job_of, rate


def _side_by_side(job: Job, cores: list[int]) -> float:
    """The seconds until the last is done, of one process on each core that runs the whole job."""
    with empty_folder() as folder, ThreadPoolExecutor(len(cores)) as executor:
        cells = [cell | {"meeting": [folder, len(cores)]} for cell in job["cells"]]
        jobs = [job | {"cells": cells, "cores": [core]} for core in cores]
        return float(max(result["seconds"] for (result,) in executor.map(OURS.run, jobs)))


def cores(setup: Setup) -> Iterator[Row]:
    """`encode_batch` in Python, on batches of 250 documents of the first text, in MB/s"""
    every = sorted(os.sched_getaffinity(0))
    count = len(every)
    yield ["Tokenizer", "1 core", f"{count} cores", "Ratio", f"Ratio of {count} processes"]
    documents = setup.pieces(setup.first_text, DOCUMENT_CHARS, 1250)
    cell = documents | {"work": "encode_batch", "batch": 250}
    for name, path in setup.tokenizers.items():
        job = job_of(path, [cell], all_cores=True)
        (many,), (one,) = setup.best_times((OURS, job), (OURS, job | {"cores": every[:1]}))
        apart = min(_side_by_side(job, every) for _ in range(setup.rounds))
        rates = [f"{rate(cell, seconds):.0f}" for seconds in (one, many)]
        yield [name, *rates, f"{one / many:.2f}x", f"{count * one / apart:.2f}x"]
