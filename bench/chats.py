"""Chat templates from Elixir, beside transformers in its own process."""

import json
from collections.abc import Iterator
from typing import Any

from libraries import ELIXIR, TRANSFORMERS, Job
from method import Cell, Row, Setup, job_of

from pytok_port import Chat, Tokenizer

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# With the template's own tokens, a message of this many characters is about 100 tokens.
_MESSAGE_CHARS = 340
# SmolLM2's own template has no calls and no reasoning, which would spare the parser all markers.
_CALLS = """{% for m in messages %}<|im_start|>{{ m.role }}
{% if m.thinking %}<think>{{ m.thinking }}</think>{% endif %}{{ m.content }}
{% for c in m.tool_calls %}<call>{{ c.function | tojson }}</call>{% endfor %}<|im_end|>
{% endfor %}{{ '<|im_start|>assistant' if add_generation_prompt }}"""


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


def replies(setup: Setup) -> Iterator[Row]:
    """A reply's stream from Elixir with SmolLM2's ids, on the first text, in µs for each id"""
    yield ["Reply", "Ids", "A step", "A one-id `decode`", "Times its time"]
    tokenizer = Tokenizer.load(_MODEL)
    for kind in ("content", "one call"):
        for length in (1000, 100_000):
            text = tokenizer.decode(tokenizer.encode_ids(setup.first_text[: 8 * length])[:length])
            call = json.dumps({"name": "write", "arguments": {"text": text}}, ensure_ascii=False)
            ids = tokenizer.encode_ids(text if kind == "content" else f"<call>{call}</call>")
            cell = {"warm_up": [ids[:1000].tolist()], "timed": [ids.tolist()] * (100_000 // length)}
            jobs = [_job(cell, work, jinja=_CALLS) for work in ("reply_stream", "decode_each")]
            times = setup.best_times(*((ELIXIR, job) for job in jobs), reference=None)
            step, decode = (1e6 * time / len(ids) / len(cell["timed"]) for (time,) in times)
            yield [kind, f"{len(ids):,}", f"{step:.1f}", f"{decode:.1f}", f"{step / decode:.2f}"]


def _row(cell: Cell, work: str, peer: str, times: list[float]) -> Row:
    ours, theirs = (f"{1e3 * seconds / len(cell['timed']):.2f}" for seconds in times)
    return [work, ours, peer, theirs, f"{times[0] / times[1]:.2f} of its time"]
