"""Training a model: count the corpus's words, then hand them to the model's trainer."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from pytok_port.components.added_tokens import AddedTokens
from pytok_port.components.definition import Definition, Fields
from pytok_port.components.models import read_model
from pytok_port.engine import Engine
from pytok_port.engine.pipeline import Pipeline
from pytok_port.errors import TokenizerError
from pytok_port.text.utf8 import Text
from pytok_port.trainers.base import Trainer
from pytok_port.trainers.bpe import BpeTrainer, WordPieceTrainer
from pytok_port.trainers.corpus import Files
from pytok_port.trainers.progress import Progress, reporting
from pytok_port.trainers.renumbering import with_trained
from pytok_port.trainers.unigram import UnigramTrainer
from pytok_port.trainers.wordlevel import WordLevelTrainer

__all__ = ["Files", "train"]

_KINDS: dict[str, type[Trainer]] = {
    "BPE": BpeTrainer,
    "Unigram": UnigramTrainer,
    "WordLevel": WordLevelTrainer,
    "WordPiece": WordPieceTrainer,
}
_TEXTS_PER_REPORT = 4096


def train(
    engine: Engine, texts: Iterable[Text], options: Definition, progress: Progress | None
) -> Engine:
    pipeline = engine.pipeline
    trainer = _read_trainer(options, pipeline)
    with reporting(progress, bar=trainer.show_progress) as report:
        trained = trainer.train(_count_words(engine, texts, report), report)
    kept = {name: v for name, v in pipeline.model.definition.items() if name != "sentencepiece"}
    model = read_model(kept | trained, engine.limits)
    # Added tokens get their ids anew, as their old ones may be taken now.
    tokens = [*pipeline.added_tokens.by_content.values(), *trainer.special_tokens]
    fresh = replace(pipeline, model=model, added_tokens=AddedTokens())
    return with_trained(engine, fresh.with_tokens(tokens, engine.limits))


def _read_trainer(options: Definition, pipeline: Pipeline) -> Trainer:
    kind = pipeline.model.definition["type"]
    fields = Fields(options, "trainer")
    if (wanted := fields.get("type", str, kind)) != kind:
        raise TokenizerError(f"a {wanted} trainer can't train a {kind} model")
    trainer = _KINDS[kind](fields)
    if unknown := options.keys() - fields.definition.keys():
        raise TokenizerError(f"the {kind} trainer has no option {min(unknown)!r}")
    trainer.inherit(pipeline)
    return trainer


def _count_words(engine: Engine, texts: Iterable[Text], report: Progress) -> dict[str, int]:
    if isinstance(texts, str | bytes):
        raise TokenizerError("expected many texts to train on, got one")
    words = engine.pipeline.words
    total = texts.size if isinstance(texts, Files) else None
    counts: Counter[bytes] = Counter()
    done = 0
    for index, text in enumerate(texts):
        counts.update(words(data := engine.checked(text)))
        done += len(data)
        if index % _TEXTS_PER_REPORT == 0:
            report("count", done, total)
    report("count", total or done, total or done)
    if not counts:
        raise TokenizerError("the corpus has no words to train on")
    # Sorted, so that the result doesn't depend on the order of the texts.
    return {word.decode(): count for word, count in sorted(counts.items())}
