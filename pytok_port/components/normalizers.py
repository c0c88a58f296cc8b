"""The normalizers of tokenizer.json, each a class with the name that the file gives it."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

from pytok_port import kernels
from pytok_port.components.charsmap import Charsmap
from pytok_port.components.definition import (
    Component,
    Fields,
    at_path,
    checked,
    read_children,
    read_pattern,
)
from pytok_port.components.models.vocabulary import Vocabulary
from pytok_port.components.spacing import Spacing
from pytok_port.text.aligned import Aligned
from pytok_port.text.byte_alphabet import to_byte_chars
from pytok_port.unicode import forms, graphemes, tables

# The known text just left and just right of a split point: a place where a stream might be divided,
# so that each side is encoded on its own.
Context = tuple[str, str]


class Normalizer(Component, ABC):
    @abstractmethod
    def apply(self, source: Aligned) -> Aligned: ...

    @abstractmethod
    def kernel_steps(self) -> "list[kernels.NormalizerStep]": ...

    def unmarked_steps(self, marker: str) -> "list[kernels.NormalizerStep] | None":  # noqa: ARG002
        """If the last step writes spaces as `marker`, the kernel steps without that, else None.

        `engine.unmarking` says why.
        """
        return None

    def separates(self, left: str, right: str) -> bool:  # noqa: ARG002
        """Whether a text can be split between two characters, and each side normalized alone."""
        return False

    def compiles(self) -> bool:
        """False if the kernel has to call `regex`."""
        return True

    def normalize(self, text: str) -> str:
        return self.apply(Aligned.of(text)).text

    def normalize_all(self, texts: list[str]) -> list[str]:
        """As `normalize` on each, but fast for many short texts, such as added tokens."""
        replacements = {char: self.context_free_replacement(char) for char in set("".join(texts))}
        dependent = {char for char, new in replacements.items() if new is None}
        table = {ord(char): new for char, new in replacements.items() if new != char}
        if not table:
            return texts
        return [
            text.translate(table) if dependent.isdisjoint(text) else self.normalize(text)
            for text in texts
        ]

    def context_free_replacement(self, char: str) -> str | None:  # noqa: ARG002
        """A character's normalized text, or None if that may depend on its neighbours.

        It holds in any text whose characters all have such a replacement.
        """
        return None

    def across(self, left: str, right: str) -> Context | None:
        """The normalized text around a split point, or None if a split could change the result."""

        def inner_splits(text: str) -> list[int]:
            return [i for i in range(1, len(text)) if self.separates(text[i - 1], text[i])]

        if not self.separates(left[-1], right[0]):
            return None
        # Text beyond `left` and `right` may change their outer ends. So keep only what lies between
        # this split point and the outermost other ones.
        left = self.normalize(left[min(inner_splits(left), default=len(left)) :])
        right = self.normalize(right[: max(inner_splits(right), default=0)])
        return (left, right) if left and right else None


class _PerCharacter(Normalizer):
    """A normalizer that never looks at a character's neighbours."""

    @abstractmethod
    def replacement(self, char: str) -> str: ...

    def apply(self, source: Aligned) -> Aligned:
        return source.map(self.replacement)

    def context_free_replacement(self, char: str) -> str | None:
        return self.replacement(char)

    def kernel_steps(self) -> "list[kernels.NormalizerStep]":
        return [kernels.CharMap(self.replacement)]

    def across(self, left: str, right: str) -> Context | None:
        left, right = self.normalize(left), self.normalize(right)
        return (left, right) if left and right else None


class Lowercase(_PerCharacter):
    def replacement(self, char: str) -> str:
        return _lowercase(char)


class StripAccents(_PerCharacter):
    def replacement(self, char: str) -> str:
        return "" if char in tables.chars("marks") else char


class Nmt(_PerCharacter):
    def replacement(self, char: str) -> str:
        return tables.mapping("nmt").get(char, char)


class ByteLevel(_PerCharacter):
    def replacement(self, char: str) -> str:
        return to_byte_chars(char.encode())


class UnicodeForm(Normalizer):
    """NFC, NFD, NFKC and NFKD."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.form = forms.form(fields.get("type", str))

    def apply(self, source: Aligned) -> Aligned:
        if self.form.is_normal(source.text):
            return source
        return source.edit(self.form.edits(source.text))

    def context_free_replacement(self, char: str) -> str | None:
        if self.form.is_normal(char):
            return char
        replacement = self.normalize(char)
        # A mark may be reordered with those before it.
        return None if self.form.composed or forms.combining_class(replacement[0]) else replacement

    def kernel_steps(self) -> "list[kernels.NormalizerStep]":
        form = self.form
        pairs = forms.packed_compositions() if form.composed else {}
        classes = forms.combining_class_table()
        return [kernels.Form(form.unstable_table, classes, form.decompose, pairs)]

    def separates(self, left: str, right: str) -> bool:  # noqa: ARG002
        return self.form.is_normal(right)


class _Rule(_PerCharacter):
    """One step of a larger normalizer."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self.rule = rule

    def replacement(self, char: str) -> str:
        return self.rule(char)


class _Chain(Normalizer):
    steps: list[Normalizer]

    def apply(self, source: Aligned) -> Aligned:
        for step in self.steps:
            source = step.apply(source)
        return source

    def normalize_all(self, texts: list[str]) -> list[str]:
        for step in self.steps:
            texts = step.normalize_all(texts)
        return texts

    def kernel_steps(self) -> "list[kernels.NormalizerStep]":
        return [kernel for step in self.steps for kernel in step.kernel_steps()]

    def compiles(self) -> bool:
        return all(step.compiles() for step in self.steps)

    def across(self, left: str, right: str) -> Context | None:
        context: Context | None = (left, right)
        for step in self.steps:
            context = context and step.across(*context)
        return context


class Sequence(_Chain):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.steps = read_children(fields, "normalizers", read_normalizer)

    def unmarked_steps(self, marker: str) -> "list[kernels.NormalizerStep] | None":
        last = self.steps[-1].unmarked_steps(marker) if self.steps else None
        if last is None:
            return None
        return [step for each in self.steps[:-1] for step in each.kernel_steps()] + last


class BertNormalizer(_Chain):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.steps = []
        if fields.get("clean_text", bool, default=True):
            self.steps.append(_Rule(_bert_clean))
        if fields.get("handle_chinese_chars", bool, default=True):
            self.steps.append(_Rule(_bert_chinese))
        strip_accents = fields.optional("strip_accents", bool)
        lowercase = fields.get("lowercase", bool, default=True)
        self.strips_accents = lowercase if strip_accents is None else strip_accents
        if self.strips_accents:
            self.steps += [read_normalizer({"type": "NFD"}), _Rule(_bert_accents)]
        if lowercase:
            self.steps.append(_Rule(_lowercase))

    def kernel_steps(self) -> "list[kernels.NormalizerStep]":
        return [kernels.CharMap(self._replacement_in_all_steps, super().kernel_steps)]

    def _replacement_in_all_steps(self, char: str) -> str | None:
        """A character's replacement after all the steps, so that one kernel can do them all.

        It is None if a combining mark is left, as NFD may reorder that with its neighbours.
        """
        for step in self.steps:
            rule = step.replacement if isinstance(step, _Rule) else _canonical
            char = "".join(map(rule, char))
        movable = self.strips_accents and not char.isascii()
        return None if movable and any(map(forms.combining_class, char)) else char


class Strip(Normalizer):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.left = fields.get("strip_left", bool)
        self.right = fields.get("strip_right", bool)

    def apply(self, source: Aligned) -> Aligned:
        text = source.text.rstrip(tables.whitespace()) if self.right else source.text
        start = len(text) - len(text.lstrip(tables.whitespace())) if self.left else 0
        return Aligned(text[start:], source.origins[start : len(text)], source.start)

    def kernel_steps(self) -> "list[kernels.NormalizerStep]":
        spaces = kernels.CharSet(tables.chars("whitespace").bounds)
        return [kernels.Strip(spaces, self.left, self.right)]

    def across(self, left: str, right: str) -> Context | None:
        spaces = tables.whitespace()
        left, right = left.lstrip(spaces), right.rstrip(spaces)
        return (left, right) if left and right and left[-1] not in spaces else None


class Prepend(Normalizer):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.prefix = fields.get("prepend", str)

    def apply(self, source: Aligned) -> Aligned:
        return source.prepend(self.prefix)

    def normalize_all(self, texts: list[str]) -> list[str]:
        return [self.prefix + text if text else text for text in texts]

    def kernel_steps(self) -> "list[kernels.NormalizerStep]":
        return [kernels.Prepend(self.prefix.encode())]

    def across(self, left: str, right: str) -> Context | None:
        return left, right


class Replace(Normalizer):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.pattern = read_pattern(fields)
        self.content = fields.get("content", str)

    def apply(self, source: Aligned) -> Aligned:
        return source.replace(self.pattern.spans(source.text), self.content)

    def normalize_all(self, texts: list[str]) -> list[str]:
        return [self.pattern.replace(text, self.content) for text in texts]

    def kernel_steps(self) -> "list[kernels.NormalizerStep]":
        if len(self.pattern.literal or "") == 1:
            return [kernels.CharMap(partial(self.pattern.replace, content=self.content))]
        return [kernels.Replace(self.pattern.kernel(), self.content.encode())]

    def unmarked_steps(self, marker: str) -> "list[kernels.NormalizerStep] | None":
        return [] if (self.pattern.literal, self.content) == (" ", marker) else None

    def compiles(self) -> bool:
        return self.pattern.has_automaton

    def separates(self, left: str, right: str) -> bool:
        automaton = self.pattern.automaton
        return automaton is not None and automaton.separates(left, right)


class Precompiled(Normalizer):
    """A character map, which is applied by grapheme as in the reference.

    With a `sentencepiece` field, which only a .model file sets, it is applied by longest match as
    in SentencePiece. The field lists the protected pieces, which the map leaves as they are.
    """

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        try:
            data = base64.b64decode(fields.get("precompiled_charsmap", str, ""), validate=True)
        except ValueError:
            fields.refuse("precompiled_charsmap", "base64")
        self.charsmap = at_path(f"{fields.path}.precompiled_charsmap", Charsmap, data)
        self.protected: list[str] | None = None
        if "sentencepiece" in fields.data:
            self.protected = fields.each("sentencepiece", lambda item, at: checked(item, str, at))

    def apply(self, source: Aligned) -> Aligned:
        if self.protected is None:
            return source.edit(self.charsmap.edits_by_grapheme(source.text))
        pieces = list(self.charsmap.longest_matches(source.text, self.protected))
        origins = [source.origins[index] for indices, _ in pieces for index in indices]
        return Aligned("".join(piece for _, piece in pieces), origins, source.start)

    def context_free_replacement(self, char: str) -> str | None:
        # Characters of a Latin letter's grapheme class never join each other in a grapheme.
        kinds = graphemes.kinds()
        stands_alone = self.protected is None and kinds[ord(char)] == kinds[ord("a")]
        return self.normalize(char) if stands_alone else None

    def kernel_steps(self) -> "list[kernels.NormalizerStep]":
        trie = self.charsmap.units.tobytes(), self.charsmap.replacements
        if self.protected is None:
            machine = memoryview(graphemes.kinds()), memoryview(graphemes.transitions())
            return [kernels.ByGrapheme(*trie, *machine)]
        return [kernels.ByLongestMatch(*trie, Vocabulary.numbering(self.protected).kernel)]

    def separates(self, left: str, right: str) -> bool:
        if self.protected is None:
            return graphemes.always_break(left, right)
        pair = left + right
        return not self.charsmap.may_span(pair) and not any(pair in p for p in self.protected)


class _SentencePiece(Sequence):
    """A `Sequence` with a `sentencepiece` field, which only a .model file sets.

    That field, and the character map if it is the first step, decide the result. The other steps
    only approximate it. They are kept for saving a tokenizer.json, and for finding a stream's split
    points.
    """

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        own = Fields(fields.get("sentencepiece", dict), f"{fields.path}.sentencepiece")
        self.spacing = Spacing.read(own)
        self.protected = own.each("protected", lambda item, at: checked(item, str, at))
        maps = (step.charsmap for step in self.steps[:1] if isinstance(step, Precompiled))
        self.charsmap = next(maps, Charsmap(b""))

    def apply(self, source: Aligned) -> Aligned:
        matches = (
            Aligned(text, [source.origins[index] for index in indices])
            for indices, text in self.charsmap.longest_matches(source.text, self.protected)
        )
        return self.spacing.join(source, matches)

    def normalize_all(self, texts: list[str]) -> list[str]:
        return list(map(self.normalize, texts))

    def kernel_steps(self) -> "list[kernels.NormalizerStep]":
        return [self._kernel(self.spacing)]

    def unmarked_steps(self, marker: str) -> "list[kernels.NormalizerStep] | None":
        # `squeeze` strips a marker at the text's end even if the caller wrote it, so this step must
        # see spaces and markers in one form.
        if self.spacing.space != marker or self.spacing.squeeze:
            return None
        return [self._kernel(self.spacing._replace(space=" "))]

    def _kernel(self, spacing: Spacing) -> "kernels.NormalizerStep":
        trie = self.charsmap.units.tobytes(), self.charsmap.replacements
        protected = Vocabulary.numbering(self.protected).kernel
        return kernels.WithSpacing(*trie, protected, **spacing._asdict())

    def compiles(self) -> bool:
        return True

    def across(self, left: str, right: str) -> Context | None:
        # The text before a split point would get a suffix of its own.
        if self.spacing.suffix or any("  " in piece for piece in self.protected):
            return None
        return super().across(left, right)


def _lowercase(char: str) -> str:
    return char.lower() if char.isascii() else tables.mapping("lowercase").get(char, char)


def _canonical(char: str) -> str:
    return forms.decompose(char, compatible=False)


def _bert_clean(char: str) -> str:
    if char in tables.chars("bert_dropped"):
        return ""
    return " " if char in tables.whitespace() else char


def _bert_chinese(char: str) -> str:
    return f" {char} " if char in tables.chars("bert_chinese") else char


def _bert_accents(char: str) -> str:
    return "" if char in tables.chars("bert_accents") else char


_KINDS: dict[str, Callable[[Fields], Normalizer]] = {
    "BertNormalizer": BertNormalizer,
    "ByteLevel": ByteLevel,
    "Lowercase": Lowercase,
    "NFC": UnicodeForm,
    "NFD": UnicodeForm,
    "NFKC": UnicodeForm,
    "NFKD": UnicodeForm,
    "Nmt": Nmt,
    "Precompiled": Precompiled,
    "Prepend": Prepend,
    "Replace": Replace,
    "Sequence": Sequence,
    "Strip": Strip,
    "StripAccents": StripAccents,
}
_TELLTALES = {
    "clean_text": "BertNormalizer",
    "strip_left": "Strip",
    "normalizers": "Sequence",
    "precompiled_charsmap": "Precompiled",
    "pattern": "Replace",
    "prepend": "Prepend",
}


def read_normalizer(data: object, path: str = "normalizer") -> Normalizer:
    fields = Fields(data, path)
    kind = _KINDS[fields.kind(_KINDS, _TELLTALES)]
    return (_SentencePiece if kind is Sequence and "sentencepiece" in fields.data else kind)(fields)
