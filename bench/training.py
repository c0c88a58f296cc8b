"""Training beside the reference, which uses all cores."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tokenizers
from growth import in_new_process, peak_bytes
from method import Row, Setup

from pytok_port import Tokenizer

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False}
_UNKNOWN = {"special_tokens": ["<unk>"]}
# Each trainer's model, pre-tokenizer and options.
RECIPES: dict[str, tuple[dict[str, Any], dict[str, Any], dict[str, Any]]] = {
    "Bpe": ({"type": "BPE", "vocab": {}, "merges": []}, _BYTE_LEVEL, {"vocab_size": 30_000}),
    "WordPiece": (
        {"type": "WordPiece", "vocab": {}, "unk_token": "<unk>"},
        {"type": "BertPreTokenizer"},
        {"vocab_size": 30_000, **_UNKNOWN},
    ),
    "Unigram": (
        {"type": "Unigram", "vocab": [["<unk>", 0.0]]},
        {"type": "Metaspace", "replacement": "\u2581"},
        {"vocab_size": 8000, "unk_token": "<unk>", **_UNKNOWN},
    ),
}


def _train(kind: str, path: Path, ours: bool) -> tuple[float, int, str]:
    model, pre_tokenizer, options = RECIPES[kind]
    blank = Tokenizer(model, pre_tokenizer=pre_tokenizer)
    reference = tokenizers.Tokenizer.from_str(blank.to_json())
    trainer = getattr(tokenizers.trainers, f"{kind}Trainer")(show_progress=False, **options)
    started = time.perf_counter()
    if ours:
        saved = blank.train_from_files([path], show_progress=False, **options).to_json()
    else:
        reference.train([str(path)], trainer)
        saved = reference.to_str()
    return time.perf_counter() - started, peak_bytes(), saved


def training(setup: Setup) -> Iterator[Row]:
    """Training on the first two texts, with every 50th line held out"""
    header = ["Trainer", "Text", "Seconds", "0.23.3", "Ratio", "Held-out tokens", "Same model"]
    yield [*header, "Peak MB", "On a tenth of the text", "On ten copies of it"]
    for text_name, text in list(setup.texts.items())[:2]:
        lines = text.splitlines(keepends=True)
        held_out = "".join(lines[::50])
        del lines[::50]
        with tempfile.TemporaryDirectory() as folder:
            tenth, once, tenfold = (Path(folder, name) for name in ("tenth", "once", "tenfold"))
            # The whole text has words that its first tenth lacks, and its copies have no new ones.
            tenth.write_bytes("".join(lines[: len(lines) // 10]).encode())
            once.write_bytes("".join(lines).encode())
            tenfold.write_bytes(10 * once.read_bytes())
            for kind in RECIPES:
                seconds, peak, ours = in_new_process(_train, kind, once, True)
                their_seconds, _, theirs = in_new_process(_train, kind, once, False)
                _, tenth_peak, _ = in_new_process(_train, kind, tenth, True)
                _, tenfold_peak, _ = in_new_process(_train, kind, tenfold, True)
                counts = [Tokenizer.from_buffer(saved).count(held_out) for saved in (ours, theirs)]
                same = json.loads(ours)["model"] == json.loads(theirs)["model"]
                yield [
                    kind,
                    text_name,
                    *(f"{value:.1f}" for value in (seconds, their_seconds)),
                    f"{their_seconds / seconds:.1f}x",
                    f"{counts[0] / counts[1] - 1:+.2%}",
                    "yes" if same else "no",
                    *(f"{value / 1e6:.0f}" for value in (peak, tenth_peak, tenfold_peak)),
                ]
