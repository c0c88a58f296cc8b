"""Chunks of Markdown beside semantic-text-splitter's.

markdown-it-py judges the cuts. Neither splitter uses it: both parse with pulldown-cmark.
"""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from method import Row, Setup
from semantic_text_splitter import MarkdownSplitter

from pytok_port import Tokenizer

_MAX_TOKENS = 256


class _Judge:
    """Knows where a text's headings are, and its code blocks and tables that fit in a chunk."""

    def __init__(self, text: str, tokenizer: Tokenizer) -> None:
        self._text = text
        self._tokenizer = tokenizer
        self._heading_ends = set()
        self._blocks = []
        self._document_starts = {0, len(text)}
        lines = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
        for token in MarkdownIt().enable("table").disable("inline").parse(text):
            if token.map and token.type in ("heading_open", "fence", "code_block", "table_open"):
                start = lines[token.map[0]]
                block = text[start : lines[token.map[1]]].rstrip()
                if token.type == "heading_open":
                    self._heading_ends.add(start + len(block))
                    if token.tag == "h1" and token.level == 0:
                        self._document_starts.add(start)
                elif self._count(block) <= _MAX_TOKENS:
                    self._blocks.append((start, start + len(block)))

    def documents(self) -> list[str]:
        """The text, split before each top-level title. The peer slows down on one huge text."""
        return [self._text[start:stop] for start, stop in pairwise(sorted(self._document_starts))]

    def _count(self, text: str) -> int:
        return self._tokenizer.count(text, add_special_tokens=False)

    def shares(self, chunks: list[str]) -> Row:
        if "".join(chunks) != self._text:
            raise SystemExit("the chunks don't join into the text")
        counts = list(map(self._count, chunks))
        # A cut is taken to be where the whitespace before it starts.
        stops = accumulate(map(len, chunks[:-1]))
        cuts = [
            stop - len(chunk) + len(chunk.rstrip())
            for stop, chunk in zip(stops, chunks, strict=False)
            if chunk.strip() and stop not in self._document_starts
        ]
        stranded = sum(cut in self._heading_ends for cut in cuts)
        broken = sum(
            bisect_left(cuts, stop) - bisect_left(cuts, at + 1) for at, stop in self._blocks
        )
        return [
            f"{stranded / max(len(cuts), 1):.2%}",
            f"{broken / max(len(cuts), 1):.2%} ({broken})",
            f"{sum(counts) / len(counts) / _MAX_TOKENS:.1%}",
            str(sum(count > _MAX_TOKENS for count in counts)),
        ]


def _timed(split: Callable[[str], list[str]], documents: list[str]) -> tuple[float, list[str]]:
    started = time.process_time()
    chunks = [chunk for document in documents for chunk in split(document)]
    return time.process_time() - started, chunks


def chunks(setup: Setup) -> Iterator[Row]:
    """Chunks of 256 tokens, with the first tokenizer, of the text named markdown or these docs"""
    docs = sorted(Path(__file__).parent.parent.glob("docs/*.md"))
    text = setup.texts.get("markdown") or "\n".join(path.read_text("utf-8") for path in docs)
    path = next(iter(setup.tokenizers.values()))
    # The peer counts no special tokens, and would count padding.
    tokenizer = Tokenizer.from_file(path).replace(truncation=None, padding=None)
    peer = MarkdownSplitter.from_huggingface_tokenizer_str(
        tokenizer.to_json(), _MAX_TOKENS, trim=False
    )

    def ours(form: str | None) -> Callable[[str], list[str]]:
        options: dict[str, Any] = {"format": form, "add_special_tokens": False}
        # A copy starts with an empty word cache, as the peer does.
        fresh = Tokenizer.from_buffer(tokenizer.to_json())
        return lambda text: [chunk.text for chunk in fresh.chunk(text, _MAX_TOKENS, **options)]

    judge = _Judge(text, tokenizer)
    documents = judge.documents()
    yield [
        "Splitter",
        "Cuts after a heading",
        "Cuts in code or a table that fits",
        "Mean fill",
        "Over budget",
        "CPU seconds",
        "Speed",
    ]
    # Each runs once, as the peer needs several seconds for each MB.
    results = {
        "semantic-text-splitter": _timed(peer.chunks, documents),
        '`format="markdown"`': _timed(ours("markdown"), documents),
        "no format": _timed(ours(None), documents),
    }
    peer_seconds = results["semantic-text-splitter"][0]
    for name, (seconds, found) in results.items():
        yield [name, *judge.shares(found), f"{seconds:.2f}", f"{peer_seconds / seconds:.1f}x"]
