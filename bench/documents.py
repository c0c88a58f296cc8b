"""Documents of 4,000 characters from Elixir, beside the NIF's engine."""

from collections import defaultdict
from collections.abc import Iterator

from libraries import ELIXIR, HEX_ENGINE, NIF_ENGINE, OURS, REFERENCE
from method import DOCUMENT_CHARS, Cell, Row, Setup, job_of, mean_rows, rate

# Texts of these names share a mean. Any other text has its own.
_GROUPS = {
    text: " and ".join(pair) for pair in [("english", "code"), ("world", "cjk")] for text in pair
}


def _cell(setup: Setup, work: str, text: str, most: int = 300) -> Cell:
    return {"work": work} | setup.pieces(text, DOCUMENT_CHARS, most)


def _beside_the_engine(
    setup: Setup, title: str, cells: dict[str, Cell], groups: dict[str, str]
) -> Iterator[Row]:
    header = ["Tokenizer", title, "Elixir", "0.21.1", "Ratio"]
    yield header
    ratios = defaultdict(list)
    for name, path in setup.tokenizers.items():
        job = job_of(path, cells.values())
        times = setup.best_times((ELIXIR, job), (NIF_ENGINE, job))
        for (label, cell), ours, theirs in zip(cells.items(), *times, strict=True):
            ratios[groups.get(label, label)].append(theirs / ours)
            rates = [f"{rate(cell, seconds):.1f}" for seconds in (ours, theirs)]
            yield [name, label, *rates, f"{theirs / ours:.1f}x"]
    yield from mean_rows(ratios, len(header))


def documents(setup: Setup) -> Iterator[Row]:
    """`Tokenizer.encode/3` from Elixir, 4,000 characters, in MB/s"""
    cells = {name: _cell(setup, "encode", text) for name, text in setup.texts.items()}
    groups = {name: pair for name, pair in _GROUPS.items() if {*pair.split(" and ")} <= {*cells}}
    return _beside_the_engine(setup, "Text", cells, groups)


def getters(setup: Setup) -> Iterator[Row]:
    """`encode/3` and then its lists, on documents of the first text, in MB/s"""
    cells = {
        "`get_ids`": _cell(setup, "get_ids", setup.first_text, 150),
        "every getter": _cell(setup, "every_getter", setup.first_text, 150),
    }
    return _beside_the_engine(setup, "Then", cells, {})


def engines(setup: Setup) -> Iterator[Row]:
    """`encode/3` as a multiple of each version of the engine, on documents of the first text"""
    yield ["Tokenizer", "0.20.0", "0.21.1", "0.21.1 with no offsets", "0.23.3"]
    cell = _cell(setup, "encode", setup.first_text)
    for name, path in setup.tokenizers.items():
        job = job_of(path, [cell])
        both = job_of(path, [cell, cell | {"work": "no_offsets"}])
        (ours,), *others = setup.best_times(
            (ELIXIR, job), (HEX_ENGINE, job), (NIF_ENGINE, both), (REFERENCE, job)
        )
        yield [name, *(f"{seconds / ours:.1f}x" for times in others for seconds in times)]


def counting(setup: Setup) -> Iterator[Row]:
    """`Pytok.count/3` on a batch of documents from the first text, in MB/s"""
    yield ["Tokenizer", "Elixir", "`encode_ids` in Python", "Ratio"]
    cell = _cell(setup, "count", setup.first_text, 1300)
    for name, path in setup.tokenizers.items():
        job = job_of(path, [cell])
        (ours,), (direct,) = setup.best_times((ELIXIR, job), (OURS, job))
        rates = [f"{rate(cell, seconds):.0f}" for seconds in (ours, direct)]
        yield [name, *rates, f"{direct / ours:.2f}x"]
