"""The pre-tokenizers of tokenizer.json, each a class with the name that the file gives it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache

from pytok_port.components.definition import Component, Fields, read_children, read_pattern
from pytok_port.components.pre_tokenizer_steps import (
    ISOLATED,
    KEEP_MATCHES,
    ByPattern,
    Marking,
    Step,
    ToByteChars,
)
from pytok_port.components.split_behavior import BEHAVIORS, Behavior
from pytok_port.patterns.gpt2 import GPT2_PATTERN
from pytok_port.patterns.pattern import Pattern, from_literal, from_regex
from pytok_port.patterns.tree import Concat, Either, Node, Repeat
from pytok_port.text.aligned import Aligned
from pytok_port.unicode import tables
from pytok_port.unicode.charset import ANY


class PreTokenizer(Component):
    """A subclass reads its fields and sets `steps`, which the plain path and the kernels run."""

    steps: list[Step]

    def split(self, text: Aligned) -> list[Aligned]:
        words = [text] if text.text else []
        for step in self.steps:
            words = [piece for word in words for piece in step.split(word)]
        return words

    def pre_tokenize(self, text: str) -> list[tuple[str, tuple[int, int]]]:
        """The words of `text`, each with its span in characters."""
        words = self.split(Aligned(text, list(range(len(text)))))
        return [(word.text, (word.origins[0], word.origins[-1] + 1)) for word in words]


class Split(PreTokenizer):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        pattern = read_pattern(fields)
        behavior = fields.choice("behavior", BEHAVIORS)
        invert = fields.get("invert", bool, default=False)
        self.steps = [ByPattern(pattern, Behavior(behavior, invert))]


class ByteLevel(PreTokenizer):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.steps = []
        if fields.get("add_prefix_space", bool, default=True):
            self.steps.append(Marking(" ", "always", splits=False))
        # Only the post-processor trims, but the reference wants the field in a saved file.
        fields.get("trim_offsets", bool, default=True)
        if fields.get("use_regex", bool, default=True):
            self.steps.append(ByPattern(from_regex(GPT2_PATTERN), ISOLATED))
        self.steps.append(ToByteChars())


class Metaspace(PreTokenizer):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        marker, scheme, splits = read_metaspace(fields)
        self.steps = [Marking(marker, scheme, splits=splits)]


def read_metaspace(fields: Fields) -> tuple[str, str, bool]:
    """The marker, prepend scheme and split flag. Old files have `add_prefix_space` instead."""
    marker = fields.char("replacement")
    old_default = "never" if fields.data.get("add_prefix_space") is False else "always"
    scheme = fields.choice("prepend_scheme", ("always", "first", "never"), old_default)
    if old_default == "never" != scheme:
        fields.refuse("prepend_scheme", "never, as add_prefix_space is false")
    return marker, scheme, fields.get("split", bool, default=True)


class Punctuation(PreTokenizer):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        behavior = Behavior(fields.choice("behavior", BEHAVIORS, "Isolated"))
        self.steps = [ByPattern(Pattern(tables.chars("punctuation")), behavior)]


class Digits(PreTokenizer):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        digit = tables.chars("numeric")
        individual = fields.get("individual_digits", bool, default=False)
        self.steps = [ByPattern(Pattern(digit if individual else Repeat(digit)), ISOLATED)]


class CharDelimiterSplit(PreTokenizer):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.steps = [ByPattern(from_literal(fields.char("delimiter")), Behavior("Removed"))]


class FixedLength(PreTokenizer):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        length = fields.get("length", int, 5)
        if not 0 < length < 2**31:
            fields.refuse("length", "a positive length")
        self.steps = [ByPattern(Pattern(Repeat(ANY, 1, length)), KEEP_MATCHES)]


class Sequence(PreTokenizer):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        children = read_children(fields, "pretokenizers", read_pre_tokenizer)
        self.steps = [step for child in children for step in child.steps]


class _FixedPattern(PreTokenizer, ABC):
    """A pre-tokenizer without options, whose words are the matches of one pattern."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.steps = [_keeping(self.word)]

    @staticmethod
    @abstractmethod
    def word() -> Node: ...


@cache
def _keeping(word: Callable[[], Node]) -> Step:
    """All tokenizers share the step, so that its automaton is built once."""
    return ByPattern(Pattern(word()), KEEP_MATCHES)


class Whitespace(_FixedPattern):
    @staticmethod
    def word() -> Node:
        letter = tables.chars("word")
        return Either((Repeat(letter), Repeat(~(letter | tables.chars("whitespace")))))


class WhitespaceSplit(_FixedPattern):
    @staticmethod
    def word() -> Node:
        return Repeat(~tables.chars("whitespace"))


class BertPreTokenizer(_FixedPattern):
    @staticmethod
    def word() -> Node:
        punctuation = tables.chars("punctuation")
        return Either((punctuation, Repeat(~(punctuation | tables.chars("whitespace")))))


class UnicodeScripts(_FixedPattern):
    @staticmethod
    def word() -> Node:
        neutral = tables.chars("script_neutral")
        scripts = map(tables.chars, tables.names("script:"))
        return Either(tuple(Concat((script, Repeat(script | neutral, 0))) for script in scripts))


_KINDS: dict[str, Callable[[Fields], PreTokenizer]] = {
    "BertPreTokenizer": BertPreTokenizer,
    "ByteLevel": ByteLevel,
    "CharDelimiterSplit": CharDelimiterSplit,
    "Digits": Digits,
    "FixedLength": FixedLength,
    "Metaspace": Metaspace,
    "Punctuation": Punctuation,
    "Sequence": Sequence,
    "Split": Split,
    "UnicodeScripts": UnicodeScripts,
    "Whitespace": Whitespace,
    "WhitespaceSplit": WhitespaceSplit,
}


def read_pre_tokenizer(data: object, path: str = "pre_tokenizer") -> PreTokenizer:
    fields = Fields(data, path)
    return _KINDS[fields.kind(_KINDS, {})](fields)
