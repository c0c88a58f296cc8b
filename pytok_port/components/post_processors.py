"""The post-processors of tokenizer.json.

None of them needs the tokens themselves, so each works on a list of placements, which say where
the sequences and the special tokens go. `engine.layout` keeps that list for each tokenizer.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pytok_port.components.definition import (
    Component,
    Definition,
    Fields,
    checked,
    read_children,
    refuse,
)
from pytok_port.errors import TokenizerError
from pytok_port.text.packed_tokens import Run


class Label(NamedTuple):
    """What every token of a placement is marked with."""

    type_id: int
    special: bool = False
    sequence_ids: tuple[int, ...] = ()


class Trim(NamedTuple):
    """One pass that takes the spaces at each token's ends out of its offsets.

    With `spares_prefix`, the first token keeps one leading space, as `add_prefix_space` may have
    added it. `leads` says that no special token is in front of the sequence at this pass.
    """

    spares_prefix: bool
    leads: bool


@dataclass(frozen=True)
class Placement:
    """The place of an input sequence (0 or 1), or of special tokens.

    `label` is for the window that truncation keeps, and `overflow_label` for the others. They
    differ because most of the reference's processors relabel only the kept one.
    """

    content: int | Run
    label: Label
    overflow_label: Label
    trims: tuple[Trim, ...] = ()


# The placements that are one encoding in the reference, as it passes between processors.
Group = list[Placement]
# Gives the id that a token has now, from its text and the id that it had.
NewId = Callable[[str, int], int]


class PostProcessor(Component, ABC):
    @abstractmethod
    def arrange(self, groups: list[Group], *, add_special_tokens: bool) -> list[Group]: ...

    def renumbered(self, new_id: NewId) -> Definition:  # noqa: ARG002
        """The definition, with another id for each token that it names."""
        return self.definition

    def added_count(self, *, pair: bool) -> int:
        groups = self.arrange(_sequences(pair=pair), add_special_tokens=True)
        return sum(len(s.content) for g in groups for s in g if isinstance(s.content, Run))


def place(
    processor: PostProcessor | None, *, pair: bool, add_special_tokens: bool
) -> list[Placement]:
    if processor is None:
        labels = [Label(i, sequence_ids=(i,) if pair else ()) for i in range(1 + pair)]
        return [Placement(i, label, Label(i)) for i, label in enumerate(labels)]
    groups = processor.arrange(_sequences(pair=pair), add_special_tokens=add_special_tokens)
    return [placement for group in groups for placement in group]


def _sequences(*, pair: bool) -> list[Group]:
    labels = [Label(index, sequence_ids=(index,)) for index in range(1 + pair)]
    return [[Placement(index, label, label)] for index, label in enumerate(labels)]


def _special(run: Run, type_id: int) -> Placement:
    label = Label(type_id, special=True)
    return Placement(run, label, label)


def _typed(group: Group, type_id: int) -> Group:
    return [
        replace(placement, label=placement.label._replace(type_id=type_id)) for placement in group
    ]


def _numbered(group: Group, index: int) -> Group:
    def numbered(label: Label) -> Label:
        return label._replace(sequence_ids=tuple(sorted({*label.sequence_ids, index})))

    return [replace(placement, label=numbered(placement.label)) for placement in group]


def _trimmed(group: Group, *, spares_prefix: bool) -> Group:
    return [
        replace(placement, trims=(*placement.trims, Trim(spares_prefix, leads=index == 0)))
        for index, placement in enumerate(group)
    ]


def _enclosed(group: Group, index: int) -> Group:
    """Relabel a group as the text `index`, as BERT's and RoBERTa's processors do."""

    def relabel(label: Label) -> Label:
        return Label(label.type_id, sequence_ids=(index,))

    return [
        replace(s, label=relabel(s.label), overflow_label=relabel(s.overflow_label)) for s in group
    ]


def _read_token(fields: Fields, name: str) -> Run:
    match fields.get(name, list):
        case [token, token_id]:
            path = f"{fields.path}.{name}"
            return Run.of_special([checked(token_id, int, path)], [checked(token, str, path)])
    fields.refuse(name, "a token and its id")


class _Enclosing(PostProcessor):
    """A processor that has a `cls` and a `sep` token."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.sep = _read_token(fields, "sep")
        self.cls = _read_token(fields, "cls")

    def renumbered(self, new_id: NewId) -> Definition:
        named = {name: self.definition[name] for name in ("cls", "sep")}
        return self.definition | {name: [pair[0], new_id(*pair)] for name, pair in named.items()}


class BertProcessing(_Enclosing):
    def arrange(self, groups: list[Group], *, add_special_tokens: bool) -> list[Group]:
        if not add_special_tokens:
            return groups
        return [
            [*_enclosed(group, 1), _special(self.sep, 1)]
            if index
            else [_special(self.cls, 0), *_enclosed(group, 0), _special(self.sep, 0)]
            for index, group in enumerate(groups)
        ]


class RobertaProcessing(_Enclosing):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.trim_offsets = fields.get("trim_offsets", bool)
        self.add_prefix_space = fields.get("add_prefix_space", bool)

    def arrange(self, groups: list[Group], *, add_special_tokens: bool) -> list[Group]:
        if self.trim_offsets:
            groups = [_trimmed(group, spares_prefix=self.add_prefix_space) for group in groups]
        groups = [_typed(group, 0) for group in groups]
        if not add_special_tokens:
            return groups
        return [
            [
                _special(self.sep if index else self.cls, 0),
                *(replace(s, overflow_label=s.label) for s in _enclosed(group, min(index, 1))),
                _special(self.sep, 0),
            ]
            for index, group in enumerate(groups)
        ]


class ByteLevel(PostProcessor):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.add_prefix_space = fields.get("add_prefix_space", bool, default=True)
        self.trim_offsets = fields.get("trim_offsets", bool, default=True)
        fields.get("use_regex", bool, default=True)

    def arrange(self, groups: list[Group], *, add_special_tokens: bool) -> list[Group]:  # noqa: ARG002
        if self.trim_offsets:
            groups = [_trimmed(group, spares_prefix=self.add_prefix_space) for group in groups]
        return [_numbered(group, index) for index, group in enumerate(groups)]


class TemplateProcessing(PostProcessor):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        listed = fields.get("special_tokens", dict, {})
        path = f"{fields.path}.special_tokens"
        tokens = {name: Fields(token, f"{path}.{name}") for name, token in listed.items()}
        self.special = {name: self._read_special(token, name) for name, token in tokens.items()}
        fields.definition["special_tokens"] = {name: t.definition for name, t in tokens.items()}
        self.templates = [fields.each(name, self._read_piece) for name in ("single", "pair")]
        if any(content == 1 for content, _ in self.templates[0]):
            fields.refuse("single", "a template without sequence B")

    def renumbered(self, new_id: NewId) -> Definition:
        special = {
            name: entry | {"ids": list(map(new_id, entry["tokens"], entry["ids"]))}
            for name, entry in self.definition["special_tokens"].items()
        }
        return self.definition | {"special_tokens": special}

    @staticmethod
    def _read_special(fields: Fields, name: str) -> Run:
        fields.get("id", str, name)
        ids = fields.each("ids", lambda item, path: checked(item, int, path))
        tokens = fields.each("tokens", lambda item, path: checked(item, str, path))
        if len(ids) != len(tokens):
            fields.refuse("tokens", "as many tokens as ids")
        return Run.of_special(ids, tokens)

    def _read_piece(self, piece: Any, path: str) -> tuple[int | Run, int]:
        match piece:
            case {"Sequence": inner}:
                fields = Fields(inner, f"{path}.Sequence")
                return "AB".index(fields.choice("id", ("A", "B"))), fields.get("type_id", int)
            case {"SpecialToken": inner}:
                fields = Fields(inner, f"{path}.SpecialToken")
                return self.special[fields.choice("id", self.special)], fields.get("type_id", int)
        refuse(path, "a Sequence or a SpecialToken", piece)

    def arrange(self, groups: list[Group], *, add_special_tokens: bool) -> list[Group]:
        if len(groups) not in (1, 2):
            raise TokenizerError("post_processor: a template can't follow another template")
        return [
            [_special(content, type_id)]
            if isinstance(content, Run)
            else _numbered(_typed(groups[content], type_id), content)
            for content, type_id in self.templates[len(groups) - 1]
            if add_special_tokens or isinstance(content, int)
        ]


class Sequence(PostProcessor):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.children = read_children(fields, "processors", read_post_processor)

    def arrange(self, groups: list[Group], *, add_special_tokens: bool) -> list[Group]:
        for child in self.children:
            groups = child.arrange(groups, add_special_tokens=add_special_tokens)
        return groups

    def added_count(self, *, pair: bool) -> int:
        return sum(child.added_count(pair=pair) for child in self.children)

    def renumbered(self, new_id: NewId) -> Definition:
        return self.definition | {"processors": [each.renumbered(new_id) for each in self.children]}


_KINDS: dict[str, Callable[[Fields], PostProcessor]] = {
    "BertProcessing": BertProcessing,
    "ByteLevel": ByteLevel,
    "RobertaProcessing": RobertaProcessing,
    "Sequence": Sequence,
    "TemplateProcessing": TemplateProcessing,
}
_TELLTALES = {"sep": "BertProcessing", "single": "TemplateProcessing"}


def read_post_processor(data: object, path: str = "post_processor") -> PostProcessor:
    fields = Fields(data, path)
    kind = fields.kind(_KINDS, _TELLTALES)
    if kind in ("BertProcessing", "RobertaProcessing"):
        # The reference tells these two apart by their fields, whatever their type says.
        roberta = {"trim_offsets", "add_prefix_space"} <= fields.data.keys()
        kind = fields.definition["type"] = "RobertaProcessing" if roberta else "BertProcessing"
    return _KINDS[kind](fields)


def framing_template(
    before: str | None, after: str | None, ids: Mapping[str, int], *, pair_type_id: int
) -> Definition:
    """A template that puts a token before each text, after it, or both."""

    def framed(sequence: str, type_id: int) -> list[Definition]:
        pieces = ("SpecialToken", before), ("Sequence", sequence), ("SpecialToken", after)
        return [{kind: {"id": name, "type_id": type_id}} for kind, name in pieces if name]

    return {
        "type": "TemplateProcessing",
        "single": framed("A", 0),
        "pair": framed("A", 0) + framed("B", pair_type_id),
        "special_tokens": {t: {"ids": [ids[t]], "tokens": [t]} for t in (before, after) if t},
    }
