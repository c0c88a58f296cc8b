"""The steps that pre-tokenizers are made of. Each is one pass over every word."""

from abc import ABC, abstractmethod

from pytok_port import kernels
from pytok_port.components.split_behavior import Behavior
from pytok_port.patterns.pattern import Pattern
from pytok_port.text.aligned import Aligned
from pytok_port.text.byte_alphabet import to_byte_chars

KEEP_MATCHES = Behavior("Removed", invert=True)
ISOLATED = Behavior("Isolated")

# Whether a stream can be split between two characters. It is True if this step ends a word there,
# and None if that depends on other text. Otherwise it is the two characters as the next step sees
# them, and that step decides.
Verdict = bool | tuple[str, str] | None


class Step(ABC):
    """One pass over every word."""

    @abstractmethod
    def split(self, word: Aligned) -> list[Aligned]: ...

    @abstractmethod
    def kernel(self) -> "kernels.PreTokenizerStep": ...

    @abstractmethod
    def across(self, left: str, right: str) -> Verdict: ...

    def compiles(self) -> bool:
        """False if the kernel has to call `regex`."""
        return True


class ByPattern(Step):
    def __init__(self, pattern: Pattern, behavior: Behavior) -> None:
        self.pattern = pattern
        self.behavior = behavior

    def split(self, word: Aligned) -> list[Aligned]:
        pieces = self.behavior.pieces(self.pattern.spans(word.text), len(word.text))
        return [word.slice(*piece) for piece in pieces]

    def kernel(self) -> "kernels.PreTokenizerStep":
        automaton = self.pattern.automaton
        # If the matches cover all text, isolating them and keeping only them give the same words.
        # Keeping is faster, as the automaton then writes the words itself.
        keeps = self.behavior.name == "Isolated" and automaton and automaton.leaves_no_gaps()
        isolates = self.behavior.name == "Isolated" or (
            self.behavior == KEEP_MATCHES and automaton and automaton.leaves_no_gaps()
        )
        # Without vector instructions, masks take longer to make than the automaton takes to run.
        if isolates and kernels.USES_VECTORS and (masked := self.pattern.masked_kernel()):
            return masked
        return (KEEP_MATCHES if keeps else self.behavior).kernel(self.pattern)

    def compiles(self) -> bool:
        return self.pattern.has_automaton

    def across(self, left: str, right: str) -> Verdict:
        automaton = self.pattern.automaton
        splits = self.behavior.splits_between(automaton, left, right) if automaton else None
        return (left, right) if splits is False else splits


class Marking(Step):
    """Writes spaces as `marker`, starts words with one by `scheme`, and may split before each."""

    def __init__(self, marker: str, scheme: str, *, splits: bool) -> None:
        self.marker = marker
        self.scheme = scheme
        self.splits = splits

    def split(self, word: Aligned) -> list[Aligned]:
        word = Aligned(word.text.replace(" ", self.marker), word.origins, word.start)
        wanted = self.scheme == "always" or (self.scheme == "first" and word.start == 0)
        if wanted and not word.text.startswith(self.marker):
            word = word.prepend(self.marker)
        inner = [i for i, char in enumerate(word.text) if self.splits and i and char == self.marker]
        return list(map(word.slice, [0, *inner], [*inner, len(word.text)]))

    def kernel(self) -> "kernels.PreTokenizerStep":
        return kernels.Mark(self.marker.encode(), self.scheme, splits=self.splits, rewrites=True)

    def prefix_kernel(self) -> "kernels.PreTokenizerStep":
        """Only starts words with a marker, and leaves their spaces as they are."""
        return kernels.Mark(self.marker.encode(), self.scheme, splits=False, rewrites=False)

    def across(self, left: str, right: str) -> Verdict:
        left, right = left.replace(" ", self.marker), right.replace(" ", self.marker)
        return (self.splits and right == self.marker) or (left, right)


class ToByteChars(Step):
    """Writes each byte in GPT-2's alphabet."""

    def split(self, word: Aligned) -> list[Aligned]:
        return [word.map(lambda char: to_byte_chars(char.encode()))]

    def kernel(self) -> "kernels.PreTokenizerStep":
        return kernels.ToByteChars()

    def across(self, left: str, right: str) -> Verdict:
        return to_byte_chars(left.encode())[-1], to_byte_chars(right.encode())[0]
