"""Short calls from Elixir, beside the NIF's engine and an echo through the same kind of port."""

from collections.abc import Iterator
from itertools import chain, cycle, islice
from pathlib import Path

from libraries import ELIXIR, NIF_ENGINE, echo_program
from method import DOCUMENT_CHARS, SHORT_CHARS, Cell, Row, Setup, job_of, microseconds_each

from pytok_port import Tokenizer

_CALLERS = 32
# The engine's `encode` holds Python's lock, so batches are its way to all cores.
_ENGINE_BATCHES = (32, 1000)
_SEQUENCE_LENGTH = 128
# The texts in a batch, and the streams that are stepped together.
_BATCH = 32
_REPLY_IDS = 100


def _plain(path: Path) -> Tokenizer:
    return Tokenizer.from_file(path).replace(truncation=None, padding=None)


def _thousands(setup: Setup, tokenizer: Tokenizer) -> Cell:
    ids = tokenizer.encode_ids(setup.first_text[:5_000_000])
    lists = [ids[start : start + 1000].tolist() for start in range(0, len(ids) - 999, 1000)]
    return setup.split(lists, 500)


def _row(cell: Cell, ours: float, engine: float) -> Row:
    each = [f"{microseconds_each(cell, seconds):.2f}" for seconds in (ours, engine)]
    return [*each, f"{engine / ours:.2f}x"]


def short_calls(setup: Setup) -> Iterator[Row]:
    """Short calls from Elixir on the first text, in µs for each"""
    yield ["Tokenizer", "Work", "Elixir", "0.21.1", "Ratio", "Echo", "Times the echo's time"]
    texts = setup.pieces(setup.first_text, SHORT_CHARS, 16_000)
    alone = texts | {"work": "encode"}
    crowd = alone | {"callers": _CALLERS}
    echo = {"work": "echo", "program": echo_program()}
    batches = [texts | {"work": "encode_batch", "batch": size} for size in _ENGINE_BATCHES]
    for name, path in setup.tokenizers.items():
        decode = {"work": "decode"} | _thousands(setup, _plain(path))
        ours, engine = setup.best_times(
            (ELIXIR, job_of(path, [alone, alone | echo, crowd, crowd | echo, decode])),
            (NIF_ENGINE, job_of(path, [alone, *batches, decode], all_cores=True)),
        )
        one, one_echo, many, many_echo, decoding = ours
        engine_one, *engine_batches, engine_decoding = engine
        for callers, seconds, engine_seconds, floor in [
            ("1 caller", one, engine_one, one_echo),
            (f"{_CALLERS} callers", many, min(engine_one, *engine_batches), many_echo),
        ]:
            to_echo = [f"{microseconds_each(texts, floor):.2f}", f"{seconds / floor:.2f}"]
            work = f"{SHORT_CHARS} characters, {callers}"
            yield [name, work, *_row(texts, seconds, engine_seconds), *to_echo]
        yield [name, "decode 1,000 ids", *_row(decode, decoding, engine_decoding), "", ""]


def batches(setup: Setup) -> Iterator[Row]:
    """`encode_batch` of 32 texts of 100 characters of the first text, in µs for each batch"""
    yield ["Tokenizer", "Elixir", "0.21.1 on all cores", "Ratio"]
    for name, path in setup.tokenizers.items():
        cell = _whole_batches(setup.pieces(setup.first_text, SHORT_CHARS, 16_000))
        job = job_of(path, [cell | {"work": "encode_batch"}])
        (ours,), (engine,) = setup.best_times(
            (ELIXIR, job), (NIF_ENGINE, job | {"all_cores": True})
        )
        yield [name, *_row(cell, _BATCH * ours, _BATCH * engine)]


def _whole_batches(cell: Cell) -> Cell:
    """The cell in batches. Its inputs are repeated only if there are too few for one."""
    count = max(len(cell["timed"]) // _BATCH, 1) * _BATCH
    return {name: [*islice(cycle(cell[name]), count)] for name in cell} | {"batch": _BATCH}


def _replies(setup: Setup, tokenizer: Tokenizer, text: str) -> Cell:
    """Lists of 100 ids, each from the start of a piece of the text."""
    pieces = setup.pieces(text, 10 * _REPLY_IDS, 10 * _BATCH)
    replies = {}
    for name, texts in pieces.items():
        encoded = (tokenizer.encode_ids(piece, add_special_tokens=False) for piece in texts)
        replies[name] = [[*islice(cycle(ids), _REPLY_IDS)] for ids in encoded if ids]
    return _whole_batches(replies)


def steps(setup: Setup) -> Iterator[Row]:
    """Decoding replies one id at a time from Elixir, in µs for each call"""
    yield [
        *("Tokenizer", "Text", "`decode` of one id", "`step`", "Times that `decode`'s time"),
        *(f"`step_batch` of {_BATCH}", "Times the `step`'s time"),
    ]
    for name, path in setup.tokenizers.items():
        tokenizer = _plain(path)
        for text_name, text in setup.texts.items():
            together = _replies(setup, tokenizer, text) | {"work": "step_batch"}
            alone = together | {"work": "step_each", "batch": None}
            (step, batch), (decode,) = setup.best_times(
                (ELIXIR, job_of(path, [alone, together])),
                (ELIXIR, job_of(path, [alone | {"work": "decode_each"}])),
            )
            decode, step, batch = (
                microseconds_each(alone, seconds) / _REPLY_IDS
                for seconds in (decode, step, _BATCH * batch)
            )
            figures = (decode, step, step / decode, batch, batch / step)
            yield [name, text_name, *(f"{figure:.2f}" for figure in figures)]


def bumblebee(setup: Setup) -> Iterator[Row]:
    """Bumblebee's calls on the first text, in µs for each"""
    yield ["Tokenizer", "Work", "Elixir", "0.21.1", "Ratio", "Times the engine's time"]
    texts = setup.pieces(setup.first_text, SHORT_CHARS, 4000)
    documents = setup.pieces(setup.first_text, DOCUMENT_CHARS, 20)
    for name, path in setup.tokenizers.items():
        tokenizer = _plain(path)
        ids = {part: [*chain(*map(tokenizer.encode_ids, documents[part]))] for part in documents}
        tokens = {part: [*map(tokenizer.id_to_token, ids[part])] for part in ids}
        cells: dict[str, Cell] = {
            f"one text, padded to {_SEQUENCE_LENGTH}": texts | {"work": "bumblebee"},
            "`id_to_token`": {"work": "id_to_token", **ids},
            "`token_to_id`": {"work": "token_to_id", **tokens},
        }
        pad_token = tokenizer.id_to_token(0)
        job = job_of(path, cells.values(), length=_SEQUENCE_LENGTH, pad_token=pad_token)
        times = setup.best_times((ELIXIR, job), (NIF_ENGINE, job))
        for (work, cell), ours, engine in zip(cells.items(), *times, strict=True):
            yield [name, work, *_row(cell, ours, engine), f"{ours / engine:.2f}"]
