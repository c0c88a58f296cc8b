"""The pre-tokenizers of tokenizer.json. Most are a Split with a fixed pattern."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, partial

from pytok_port import kernels
from pytok_port.components.definition import Component, Fields, read_children, read_pattern
from pytok_port.components.split_behavior import BEHAVIORS, Behavior
from pytok_port.patterns.pattern import Pattern, from_literal, from_regex
from pytok_port.patterns.tree import Concat, Either, Node, Repeat
from pytok_port.text.aligned import Aligned
from pytok_port.text.byte_alphabet import spell
from pytok_port.unicode import tables
from pytok_port.unicode.charset import ANY

GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_KEEP_MATCHES = Behavior("Removed", invert=True)
_ISOLATED = Behavior("Isolated")

# A stage's verdict on cutting a stream between two characters: True if a word ends there, None
# if it can't tell, or else the two characters as the next stage will see them.
Verdict = bool | tuple[str, str] | None


class Stage(ABC):
    """One pass over every word."""

    @abstractmethod
    def split(self, word: Aligned) -> list[Aligned]: ...

    @abstractmethod
    def kernel(self) -> "kernels.pre_tokenizers.Stage": ...

    @abstractmethod
    def across(self, left: str, right: str) -> Verdict: ...

    def compiles(self) -> bool:
        """False if the kernel has to call `regex`."""
        return True


class _ByPattern(Stage):
    def __init__(self, pattern: Pattern, behavior: Behavior) -> None:
        self.pattern = pattern
        self.behavior = behavior

    def split(self, word: Aligned) -> list[Aligned]:
        pieces = self.behavior.pieces(self.pattern.spans(word.text), len(word.text))
        return [word.slice(*piece) for piece in pieces]

    def kernel(self) -> "kernels.pre_tokenizers.Stage":
        automaton = self.pattern.automaton
        # Without gaps, to isolate the matches is to keep them, which is quicker.
        keeps = self.behavior.name == "Isolated" and automaton and automaton.leaves_no_gaps()
        return (_KEEP_MATCHES if keeps else self.behavior).kernel(self.pattern)

    def compiles(self) -> bool:
        return self.pattern.automaton is not None

    def across(self, left: str, right: str) -> Verdict:
        automaton = self.pattern.automaton
        splits = self.behavior.splits_between(automaton, left, right) if automaton else None
        return (left, right) if splits is False else splits


class _Marking(Stage):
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

    def kernel(self) -> "kernels.pre_tokenizers.Stage":
        always, first = self.scheme == "always", self.scheme == "first"
        return kernels.pre_tokenizers.Mark(self.marker.encode(), always, first, self.splits)

    def across(self, left: str, right: str) -> Verdict:
        left, right = left.replace(" ", self.marker), right.replace(" ", self.marker)
        return (self.splits and right == self.marker) or (left, right)


class Spelling(Stage):
    """Writes each byte in GPT-2's alphabet."""

    def split(self, word: Aligned) -> list[Aligned]:
        return [word.map(lambda char: spell(char.encode()))]

    def kernel(self) -> "kernels.pre_tokenizers.Stage":
        return kernels.pre_tokenizers.Spell()

    def across(self, left: str, right: str) -> Verdict:
        return spell(left.encode())[-1], spell(right.encode())[0]


class PreTokenizer(Component):
    def __init__(self, fields: Fields, stages: list[Stage]) -> None:
        super().__init__(fields)
        self.stages = stages

    def split(self, text: Aligned) -> list[Aligned]:
        words = [text] if text.text else []
        for stage in self.stages:
            words = [piece for word in words for piece in stage.split(word)]
        return words

    def pre_tokenize(self, text: str) -> list[tuple[str, tuple[int, int]]]:
        """The words of `text`, each with its span in characters."""
        words = self.split(Aligned(text, list(range(len(text)))))
        return [(word.text, (word.origins[0], word.origins[-1] + 1)) for word in words]


def _split(fields: Fields) -> list[Stage]:
    pattern = read_pattern(fields)
    behavior = fields.choice("behavior", BEHAVIORS)
    return [_ByPattern(pattern, Behavior(behavior, fields.get("invert", bool, default=False)))]


def _byte_level(fields: Fields) -> list[Stage]:
    stages: list[Stage] = []
    if fields.get("add_prefix_space", bool, default=True):
        stages.append(_Marking(" ", "always", splits=False))
    fields.get("trim_offsets", bool, default=True)
    if fields.get("use_regex", bool, default=True):
        stages.append(_ByPattern(from_regex(GPT2_PATTERN), _ISOLATED))
    return [*stages, Spelling()]


def read_metaspace(fields: Fields) -> tuple[str, str, bool]:
    """The marker, prepend scheme and split flag, from the current spelling or the old one."""
    marker = fields.char("replacement")
    old_default = "never" if fields.data.get("add_prefix_space") is False else "always"
    scheme = fields.choice("prepend_scheme", ("always", "first", "never"), old_default)
    if old_default == "never" != scheme:
        fields.refuse("prepend_scheme", "never, as add_prefix_space is false")
    return marker, scheme, fields.get("split", bool, default=True)


def _metaspace(fields: Fields) -> list[Stage]:
    marker, scheme, splits = read_metaspace(fields)
    return [_Marking(marker, scheme, splits=splits)]


def _punctuation(fields: Fields) -> list[Stage]:
    behavior = Behavior(fields.choice("behavior", BEHAVIORS, "Isolated"))
    return [_ByPattern(Pattern(tables.chars("punctuation")), behavior)]


def _digits(fields: Fields) -> list[Stage]:
    digit = tables.chars("numeric")
    individual = fields.get("individual_digits", bool, default=False)
    return [_ByPattern(Pattern(digit if individual else Repeat(digit)), _ISOLATED)]


def _char_delimiter_split(fields: Fields) -> list[Stage]:
    return [_ByPattern(from_literal(fields.char("delimiter")), Behavior("Removed"))]


def _fixed_length(fields: Fields) -> list[Stage]:
    length = fields.get("length", int, 5)
    if not 0 < length < 2**31:
        fields.refuse("length", "a positive length")
    return [_ByPattern(Pattern(Repeat(ANY, 1, length)), _KEEP_MATCHES)]


def _sequence(fields: Fields) -> list[Stage]:
    children = read_children(fields, "pretokenizers", read_pre_tokenizer)
    return [stage for child in children for stage in child.stages]


def _whitespace_words() -> Node:
    word = tables.chars("word")
    return Either((Repeat(word), Repeat(~(word | tables.chars("whitespace")))))


def _whitespace_split_words() -> Node:
    return Repeat(~tables.chars("whitespace"))


def _bert_words() -> Node:
    punctuation = tables.chars("punctuation")
    return Either((punctuation, Repeat(~(punctuation | tables.chars("whitespace")))))


def _script_words() -> Node:
    neutral = tables.chars("script_neutral")
    scripts = map(tables.chars, tables.names("script:"))
    return Either(tuple(Concat((script, Repeat(script | neutral, 0))) for script in scripts))


@cache
def _keeping(words: Callable[[], Node]) -> Stage:
    return _ByPattern(Pattern(words()), _KEEP_MATCHES)


def _without_options(words: Callable[[], Node], _: Fields) -> list[Stage]:
    return [_keeping(words)]


_KINDS: dict[str, Callable[[Fields], list[Stage]]] = {
    "BertPreTokenizer": partial(_without_options, _bert_words),
    "ByteLevel": _byte_level,
    "CharDelimiterSplit": _char_delimiter_split,
    "Digits": _digits,
    "FixedLength": _fixed_length,
    "Metaspace": _metaspace,
    "Punctuation": _punctuation,
    "Sequence": _sequence,
    "Split": _split,
    "UnicodeScripts": partial(_without_options, _script_words),
    "Whitespace": partial(_without_options, _whitespace_words),
    "WhitespaceSplit": partial(_without_options, _whitespace_split_words),
}


def read_pre_tokenizer(data: object, path: str = "pre_tokenizer") -> PreTokenizer:
    fields = Fields(data, path)
    return PreTokenizer(fields, _KINDS[fields.kind(_KINDS, {})](fields))
