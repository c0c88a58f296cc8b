"""Chat templates from Elixir, beside transformers in its own process."""

from collections.abc import Iterator
from typing import Any

from libraries import ELIXIR, TRANSFORMERS, Job
from method import Cell, Row, Setup, job_of

from pytok_port import Chat, Tokenizer

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# With the template's own tokens, a message of this many characters is about 100 tokens.
_MESSAGE_CHARS = 340


def _chats(texts: list[str], turns: int) -> list[Any]:
    roles = ("user", "assistant")
    messages = [{"role": roles[index % 2], "content": text} for index, text in enumerate(texts)]
    return [messages[start : start + turns] for start in range(0, len(texts) - turns + 1, turns)]


def _cell(setup: Setup, turns: int, most: int) -> Cell:
    sets = setup.pieces(setup.first_text, _MESSAGE_CHARS, turns * most)
    # A short text has too few different messages for one long chat, so there they repeat.
    return {name: _chats(texts * -(-turns // len(texts)), turns) for name, texts in sets.items()}


def _job(cell: Cell, work: str, **more: int | str) -> Job:
    return job_of(_MODEL, [cell | {"work": work}], with_config=True, **more)


def _mean_tokens(cell: Cell) -> int:
    chat = Chat(Tokenizer.load(_MODEL))
    return sum(map(chat.count, cell["timed"])) // len(cell["timed"])


def chats(setup: Setup) -> Iterator[Row]:
    """Chats from Elixir with SmolLM2, on the first text, in ms for each"""
    yield ["Work", "Elixir", "Beside", "Its time", "Ratio"]
    cell = _cell(setup, 20, 200)
    job = _job(cell, "chat_encode")
    (ours,), (theirs,) = setup.best_times(
        (ELIXIR, job), (TRANSFORMERS, job), reference=TRANSFORMERS
    )
    work = f"`encode`, 20 turns of {_mean_tokens(cell):,} tokens"
    yield _row(cell, work, "transformers", [ours, theirs])

    (as_given,), (ours,) = setup.best_times(
        (ELIXIR, _job(cell, "chat_encode_as_given")), (ELIXIR, job), reference=None
    )
    yield _row(cell, work, "`adapt: false, on_loss: :ignore`", [ours, as_given])

    cell = _cell(setup, 1000, 5)
    # Nearly all that fits is the worst case, as each try then counts nearly the whole chat.
    budgets = (4096, _mean_tokens(cell) * 9 // 10)
    jobs = [_job(cell, "chat_count"), *(_job(cell, "chat_fit", max_tokens=n) for n in budgets)]
    (counting,), *fits = setup.best_times(*((ELIXIR, job) for job in jobs), reference=None)
    for budget, (fitting,) in zip(budgets, fits, strict=True):
        work = f"`fit`, 1,000 turns into {budget:,} tokens"
        yield _row(cell, work, "`count`", [fitting, counting])

    tenth = {name: [chat[-100:] for chat in chats] for name, chats in cell.items()}
    for template in (None, *setup.chat_templates):
        jinja = {"jinja": template.read_text(encoding="utf-8")} if template else {}
        jobs = [_job(each, "chat_fit", max_tokens=4096, **jinja) for each in (cell, tenth)]
        (long,), (short,) = setup.best_times(*((ELIXIR, job) for job in jobs), reference=None)
        work = "`fit`, 1,000 turns into 4,096 tokens" + (f", {template.name}" if template else "")
        yield _row(cell, work, "their last 100", [long, short])


def _row(cell: Cell, work: str, peer: str, times: list[float]) -> Row:
    ours, theirs = (f"{1e3 * seconds / len(cell['timed']):.2f}" for seconds in times)
    return [work, ours, peer, theirs, f"{times[0] / times[1]:.2f} of its time"]
