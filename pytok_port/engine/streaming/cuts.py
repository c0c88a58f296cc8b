"""Safe split points: places where the two sides of a text can be encoded apart.

A split point is safe if no later text can change the tokens before it. With GPT-2, the place after
"one" in "one two" is safe. The place after "on" is not, as it is inside a word.
"""

from pytok_port.components.models.base import MARKER
from pytok_port.engine.pipeline import Pipeline
from pytok_port.unicode import tables

# How many characters on each side of a split point are looked at.
CONTEXT = 8


def is_safe(pipeline: Pipeline, text: str, cut: int) -> bool:
    """Whether no added token, normalizer rule or word can span the place before `text[cut]`."""
    start = max(cut - CONTEXT, 0)
    left, right = text[start:cut], text[cut : cut + CONTEXT]
    raw, normalized = pipeline.finders
    if raw.strips and left[-1] in tables.whitespace():
        return False
    if pipeline.normalizer:
        if (context := pipeline.normalizer.across(left, right)) is None:
            return False
        left, right = context
    if normalized.strips and left[-1] in tables.whitespace():
        return False
    return (
        _separates_words(pipeline, left[-1], right[0])
        and not normalized.may_reach(left, right)
        and not raw.may_touch(text, start, cut + CONTEXT)
    )


def _separates_words(pipeline: Pipeline, left: str, right: str) -> bool:
    for step in pipeline.pre_tokenizer_steps:
        verdict = step.across(left, right)
        if not isinstance(verdict, tuple):
            return bool(verdict)
        left, right = verdict
    joiners = pipeline.model.joiners if right == MARKER else None
    return joiners is not None and left not in joiners
