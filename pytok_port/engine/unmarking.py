"""Skipping the step that writes spaces as "▁", if only the model would see those markers.

A marker takes three bytes, so writing them copies the text, and makes words too long for the word
cache's slots. A variant of the model that reads a space as a marker gives the same tokens.
"""

from typing import NamedTuple

from pytok_port import kernels
from pytok_port.components.models.base import MARKER
from pytok_port.components.normalizers import Normalizer
from pytok_port.components.pre_tokenizer_steps import ByPattern, Marking, Step


class KernelSteps(NamedTuple):
    normalizer: "list[kernels.NormalizerStep]"
    pre_tokenizer: "list[kernels.PreTokenizerStep]"


def kernel_steps(normalizer: Normalizer | None, steps: list[Step]) -> KernelSteps:
    return KernelSteps(normalizer.kernel_steps() if normalizer else [], [s.kernel() for s in steps])


def steps_that_leave_spaces(
    normalizer: Normalizer | None, steps: list[Step], *, has_normalized_tokens: bool
) -> KernelSteps | None:
    """The kernel steps without the marking of spaces.

    It gives None if no step marks spaces, or if anything but the model looks at the markers.
    """
    match steps:
        case [*others, Marking(splits=False) as marking] if marking.marker == MARKER:
            earlier = kernel_steps(normalizer, others)
            return KernelSteps(
                earlier.normalizer, [*earlier.pre_tokenizer, marking.prefix_kernel()]
            )
    if not normalizer or has_normalized_tokens or not all(map(_splits_only_at_spaces, steps)):
        return None
    unmarked = normalizer.unmarked_steps(MARKER)
    return None if unmarked is None else KernelSteps(unmarked, [])


def _splits_only_at_spaces(step: Step) -> bool:
    """Such a step does nothing once all spaces are markers. Gemma has one."""
    return isinstance(step, ByPattern) and step.pattern.literal == " " and not step.behavior.invert
