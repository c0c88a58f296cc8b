"""One job of one Python library, in a new process and that library's own environment.

It reads the job as JSON on standard input, and prints the result as JSON.
"""

import gc
import hashlib
import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path
from typing import Any

Job = dict[str, Any]
Call = Callable[[Any], Any]

_MASKS = ["type_ids", "attention_mask", "special_tokens_mask"]
_EVERY_GETTER = attrgetter(
    "ids", "tokens", "offsets", "word_ids", *_MASKS, "sequence_ids", "overflowing"
)


def load(job: Job) -> Any:
    library, path = job["library"], job["tokenizer"]
    module = importlib.import_module(library)
    match library:
        case "gigatoken":
            return module.Tokenizer(path)
        case "tokie":
            return module.Tokenizer.from_json(path)
        case "sentencepiece":
            return module.SentencePieceProcessor(model_file=path)
        case "transformers":
            return module.TokenizersBackend.from_pretrained(path)
    loaded = module.Tokenizer.from_file(path)
    if "length" in job:
        loaded.enable_truncation(job["length"])
    return loaded.compile() if hasattr(loaded, "compile") else loaded


def ids_call(library: str, tokenizer: Any) -> Call:
    """The call that gives ids soonest. Making a Python list of them is not part of it."""
    if library == "gigatoken":
        return tokenizer.encode  # type: ignore[no-any-return]
    if library == "sentencepiece":
        return tokenizer.encode_as_numpy  # type: ignore[no-any-return]
    call = tokenizer.encode_ids if library == "pytok_port" else tokenizer.encode
    return lambda text: call(text, add_special_tokens=False)


def bumblebee_call(job: Job, tokenizer: Any) -> Call:
    """The calls of `Bumblebee.apply_tokenizer/2` on one text."""
    length, pad_token = job["length"], job["pad_token"]

    def call(text: str) -> list[list[int]]:
        (encoding,) = tokenizer.encode_batch([text])
        len(encoding)
        encoding.pad(length, pad_id=tokenizer.token_to_id(pad_token), pad_token=pad_token)
        return [encoding.ids, encoding.attention_mask, encoding.type_ids]

    return call


def stepped_text(tokenizer: Any, ids: list[int]) -> str:
    """The text of a decode stream that is given the ids one at a time."""
    stream = importlib.import_module("tokenizers.decoders").DecodeStream(skip_special_tokens=False)
    return "".join(stream.step(tokenizer, token_id) or "" for token_id in ids)


def call_of(job: Job, work: str, tokenizer: Any) -> Call:
    match work:
        case "ids" | "count":
            return ids_call(job["library"], tokenizer)
        case "get_ids":
            return lambda text: tokenizer.encode(text).ids
        case "every_getter":
            return lambda text: _EVERY_GETTER(tokenizer.encode(text))
        case "no_offsets":
            return lambda text: tokenizer.encode_batch_fast([text])
        case "bumblebee":
            return bumblebee_call(job, tokenizer)
        case "step_each" | "step_batch":
            return lambda ids: stepped_text(tokenizer, ids)
        case "chat_encode":
            return lambda messages: tokenizer.apply_chat_template(messages)["input_ids"]
    return getattr(tokenizer, work)  # type: ignore[no-any-return]


def row_of(work: str, item: Any, result: Any) -> Iterable[object]:
    """What is checked of a result. `Bench.Work.row/2` in client.exs gives the same."""
    match work:
        case "encode":
            return row_of("every_getter", item, _EVERY_GETTER(result))
        case "every_getter":
            ids, tokens, spans, *others, overflowing = result
            offsets = [len(item[:at].encode()) for span in spans for at in span]
            rest = ["" if value is None else value for column in others for value in column]
            return [*ids, *tokens, *offsets, *rest, len(overflowing)]
        case "bumblebee":
            return [value for column in result for value in column]
        case "ids" | "get_ids" | "chat_encode":
            return getattr(result, "ids", result)  # type: ignore[no-any-return]
        case "count":
            return [len(result)]
    return [result]


def digest(call: Call, work: str, items: list[Any]) -> str:
    if work == "encode_batch":
        rows = [encoding.ids for encoding in call(items)]
    else:
        rows = [row_of(work, item, call(item)) for item in items]
    lines = "\n".join(",".join(map(str, row)) for row in rows)
    return hashlib.md5(lines.encode(), usedforsecurity=False).hexdigest()


def wait_for_others(folder: str, count: int) -> None:
    """Processes that are timed side by side start together. Each leaves a file when it is ready."""
    Path(folder, str(os.getpid())).touch()
    deadline = time.monotonic() + 60
    while len(list(Path(folder).iterdir())) < count:
        if time.monotonic() > deadline:
            sys.exit("another process of this measurement never became ready")


def seconds_of(call: Call, cell: Job) -> float:
    warm_up, timed = cell["warm_up"], cell["timed"]
    if size := cell.get("batch"):
        warm_up, timed = (
            [items[start : start + size] for start in range(0, len(items), size)]
            for items in (warm_up, timed)
        )
    for item in warm_up:
        call(item)
    if "meeting" in cell:
        wait_for_others(*cell["meeting"])
    started = time.perf_counter()
    for item in timed:
        call(item)
    return time.perf_counter() - started


def measure_cell(job: Job, cell: Job, tokenizer: Any) -> Job:
    call = call_of(job, cell["work"], tokenizer)
    result: Job = {} if job.get("only_check") else {"seconds": seconds_of(call, cell)}
    if "check" in job:
        result["digest"] = digest(call, cell["work"], cell["timed"][: job["check"]])
    return result


def measure_cells(job: Job) -> list[Job]:
    results = []
    tokenizer: Any = None
    for cell in job["cells"]:
        # Hugging Face's models can empty their cache, which is quicker than another load.
        if hasattr(getattr(tokenizer, "model", None), "_clear_cache"):
            tokenizer.model._clear_cache()
        elif tokenizer is None or not (job.get("one_load") or job.get("only_check")):
            # The used one goes first, so that the new one can't take over a cache of its.
            del tokenizer
            gc.collect()
            tokenizer = load(job)
        results.append(measure_cell(job, cell, tokenizer))
    return results


def measure_load(job: Job) -> Job:
    importlib.import_module(job["library"])
    started = time.perf_counter()
    tokenizer = load(job)
    tokenizer.encode(job["text"])
    return {"load": time.perf_counter() - started}


def measure_memory(job: Job) -> Job:
    tokenizer = load(job)
    documents = job.pop("documents")
    while documents:
        tokenizer.encode(documents.pop())
    totals = Path("/proc/self/smaps_rollup").read_text()
    return {"process": 1024 * int(totals.partition("Pss:")[2].split()[0])}


def measure(job: Job) -> object:
    if "cores" in job:
        # A library counts the cores once, which may be when it is imported.
        os.sched_setaffinity(0, job["cores"])
    if "cells" in job:
        return measure_cells(job)
    return measure_memory(job) if job["work"] == "memory" else measure_load(job)


if __name__ == "__main__":
    print(json.dumps(measure(json.load(sys.stdin))))
