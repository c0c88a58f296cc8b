"""Run the benchmarks, and print their tables in Markdown. docs/performance.md has the method."""

import argparse
from pathlib import Path
from pydoc_data.topics import topics

import arrays
import chart
import chats
import chunks
import growth
import speed
import training
from huggingface_hub import hf_hub_download

SECTIONS = {
    section.__name__: section
    for section in (
        speed.documents,
        speed.short_calls,
        speed.ids,
        arrays.arrays,
        speed.counting,
        speed.loading,
        chats.chats,
        chunks.chunks,
        growth.scaling,
        growth.word_cache,
        training.training,
    )
}
_PUBLISHED = [
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "FacebookAI/xlm-roberta-base",
]


def _locate(name: str) -> Path:
    return Path(name if Path(name).exists() else hf_hub_download(name, "tokenizer.json")).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="*", type=Path, help="UTF-8 files; else Python's own manual")
    parser.add_argument("--tokenizers", nargs="+", default=_PUBLISHED, help="files or Hub names")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--rounds", type=int, default=3, help="the best of this many counts")
    parser.add_argument("--chart", type=Path, help="write an SVG of the documents table")
    options = parser.parse_args()
    texts = {path.stem: path.read_text("utf-8-sig") for path in options.texts}
    setup = speed.Setup(
        {Path(name).name.removesuffix(".json"): _locate(name) for name in options.tokenizers},
        texts or {"python-manual": "\n".join(topics.values())},
        options.rounds,
    )
    for name in options.only:
        print(f"\n{SECTIONS[name].__doc__}:\n")
        rows: list[speed.Row] = []
        for row in SECTIONS[name](setup):
            print(
                f"| {' | '.join(row)} |" + ("" if rows else "\n|" + "---|" * len(row)), flush=True
            )
            rows.append(row)
        if name == "documents" and options.chart:
            options.chart.write_text(chart.svg(rows))


if __name__ == "__main__":
    main()
