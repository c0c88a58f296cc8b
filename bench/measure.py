"""One measurement of one library, in a fresh process and that library's own environment.

It reads a job as JSON on standard input, and prints the result as JSON.
"""

import hashlib
import importlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

Job = dict[str, Any]


def load(library: str, path: str) -> Any:
    tokenizer = importlib.import_module(library).Tokenizer
    if library in ("gigatoken", "tokie"):
        return tokenizer(path) if library == "gigatoken" else tokenizer.from_json(path)
    loaded = tokenizer.from_file(path)
    return loaded.compile() if hasattr(loaded, "compile") else loaded


def fastest_call(library: str, tokenizer: Any) -> Callable[[str], Any]:
    """The call that gives ids soonest. Making a Python list of them is not part of it."""
    if library == "gigatoken":
        return tokenizer.encode  # type: ignore[no-any-return]
    call = tokenizer.encode_ids if library == "pytok_port" else tokenizer.encode
    return lambda text: call(text, add_special_tokens=False)


def digest(rows: Iterable[Iterable[object]]) -> str:
    """bench/client.exs makes the same digest."""
    lines = "\n".join(",".join(map(str, row)) for row in rows)
    return hashlib.md5(lines.encode(), usedforsecurity=False).hexdigest()


def all_fields(encoding: Any, text: str) -> list[object]:
    offsets = [len(text[:at].encode()) for span in encoding.offsets for at in span]
    words = ["" if word is None else word for word in encoding.word_ids]
    masks = [*encoding.type_ids, *encoding.attention_mask, *encoding.special_tokens_mask]
    return [*encoding.ids, *encoding.tokens, *offsets, *words, *masks]


def timed(call: Callable[[Any], object], job: Job) -> float:
    for item in job["warm_up"]:
        call(item)
    started = time.perf_counter()
    for item in job["timed"]:
        call(item)
    return time.perf_counter() - started


def resident_bytes() -> int:
    return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())]))


def measure_chats(job: Job) -> object:
    reference = importlib.import_module("transformers").TokenizersBackend
    tokenizer = reference.from_pretrained(job["tokenizer"])

    def ids(messages: object) -> Any:
        return tokenizer.apply_chat_template(messages)["input_ids"]

    if job["work"] == "chat_size":
        return sum(len(ids(messages)) for messages in job["timed"]) // len(job["timed"])
    return digest(map(ids, job["timed"])) if job["check"] else timed(ids, job)


def measure(job: Job) -> object:
    library, work = job["library"], job["work"]
    if library == "transformers":
        return measure_chats(job)
    importlib.import_module(library)
    started = time.perf_counter()
    tokenizer = load(library, job["tokenizer"])
    if work == "load":
        tokenizer.encode("Hello world")
        return [time.perf_counter() - started, resident_bytes()]
    call = (
        fastest_call(library, tokenizer) if work in ("ids", "count") else getattr(tokenizer, work)
    )
    if not job["check"]:
        return timed(call, job)
    results = list(map(call, job["timed"]))
    if work == "encode":
        return digest(map(all_fields, results, job["timed"]))
    if work == "ids":
        return digest(getattr(result, "ids", result) for result in results)
    return digest([len(result) if work == "count" else result] for result in results)


if __name__ == "__main__":
    print(json.dumps(measure(json.load(sys.stdin))))
