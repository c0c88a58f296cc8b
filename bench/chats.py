"""Chat templates from Elixir, beside transformers in its own process."""

from collections.abc import Iterator
from typing import Any

from libraries import ELIXIR, TRANSFORMERS
from speed import Row, Setup, pieces, require_agreement

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# With the template's own tokens, a message of this many characters is about 100 tokens.
_MESSAGE_CHARS = 340


def _chats(texts: list[str], turns: int) -> list[Any]:
    roles = ("user", "assistant")
    messages = [{"role": roles[index % 2], "content": text} for index, text in enumerate(texts)]
    return [messages[start : start + turns] for start in range(0, len(texts) - turns + 1, turns)]


def _job(setup: Setup, work: str, turns: int, most: int) -> dict[str, Any]:
    text = next(iter(setup.texts.values()))
    sets = pieces(text, _MESSAGE_CHARS, turns * most)
    # A short text has too few different messages for one long chat, so there they repeat.
    chats = {name: _chats(texts * -(-turns // len(texts)), turns) for name, texts in sets.items()}
    return {"work": work, "tokenizer": _MODEL} | chats


def chats(setup: Setup) -> Iterator[Row]:
    """Chats from Elixir with SmolLM2, on the first text, in ms for each"""
    yield ["Work", "Elixir", "Beside", "Its time", "Ratio"]
    job = _job(setup, "chat_encode", 20, 200)
    require_agreement(job, ELIXIR, TRANSFORMERS)
    tokens = TRANSFORMERS.run(job | {"work": "chat_size"})
    times = setup.best_times(job, [ELIXIR, TRANSFORMERS])
    yield _row(job, f"`encode`, 20 turns of {tokens:,} tokens", "transformers", times)

    job = _job(setup, "chat_count", 1000, 5)
    tokens = TRANSFORMERS.run(job | {"work": "chat_size"})
    (counting,) = setup.best_times(job, [ELIXIR])
    # Nearly all that fits is the worst case, as each try then counts nearly the whole chat.
    for budget in (4096, tokens * 9 // 10):
        (fitting,) = setup.best_times(job | {"work": "chat_fit", "max_tokens": budget}, [ELIXIR])
        yield _row(
            job, f"`fit`, 1,000 turns into {budget:,} tokens", "`count`", [fitting, counting]
        )


def _row(job: dict[str, Any], work: str, peer: str, times: list[float]) -> Row:
    ours, theirs = (f"{1e3 * seconds / len(job['timed']):.2f}" for seconds in times)
    return [work, ours, peer, theirs, f"{times[0] / times[1]:.2f} of its time"]
