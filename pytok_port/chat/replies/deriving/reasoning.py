"""Finding the markers around a model's reasoning."""

import re
from collections.abc import Iterable

from pytok_port.chat.control import REASONING_TAG
from pytok_port.chat.replies.deriving.atoms import Atoms, without_start
from pytok_port.chat.replies.deriving.samples import THOUGHT, Samples, opening
from pytok_port.chat.replies.syntax import Marker
from pytok_port.chat.template import Template

# How the two tags of a pair differ: <a> and </a>, <|START_A|> and <|END_A|>, <|a> and <a|>.
_CLOSING = re.compile(r"/|(?<![a-z])end(?![a-z])|suffix|^<(?!\|).*\|>$", re.IGNORECASE)
_SIDE = re.compile(r"[\W_]|(?<![a-z])(start|begin|end)(?![a-z])|prefix|suffix", re.IGNORECASE)


def header_without_reasoning(header: Marker, atoms: Atoms) -> Marker:
    """The header up to its reasoning tag, if it has one at its end.

    Some templates open the reasoning in every turn, so that the tag seems to belong to the header.
    """
    named = [at for at, atom in enumerate(header) if REASONING_TAG.search(atom)]
    tags = [at for at, atom in enumerate(header) if atoms.is_tag(atom)]
    if not named or sum(at > named[-1] for at in tags) > 1:
        return header
    # In <think></think>, both tags have the name.
    first = named[-2] if named[-1] - 1 in named else named[-1]
    return header[: max((at for at in tags if at <= first), default=None)]


def rendered(samples: Samples, atoms: Atoms, header: Marker) -> tuple[Marker, Marker, Marker]:
    """The reasoning's opener and closer, and all the atoms from the closer to the next text.

    All three are empty if the template renders no reasoning.
    """
    if not samples.reasoned:
        return (), (), ()
    before, _, after = samples.reasoned.partition(THOUGHT)
    # If the history has no opener, the generation prompt has it.
    opener = without_start(atoms.of(before), header) or without_start(
        atoms.of(samples.generation_prompt), header
    )
    following = atoms.of(opening(after))
    return opener, atoms.through_tags(following, len(atoms.tags(opener)) or 1), following


def by_tag_names(
    template: Template, atoms: Atoms, added_tokens: Iterable[str]
) -> tuple[Marker, Marker]:
    """The opener and closer for a template that renders no reasoning, guessed from tags' names.

    Such a template often still contains the tags, to open the reasoning or to drop it from the
    history. If it doesn't, the vocabulary may have them.
    """
    for tags in (template.tags.findall(template.source), added_tokens):
        named = [tag for tag in dict.fromkeys(tags) if REASONING_TAG.search(tag)]
        for tag in filter(atoms.is_tag, named):
            if pair := _pair(tag, named):
                # The opener may have a label on its line, as in "<|channel>thought".
                label = re.search(rf"{re.escape(pair[0])}([a-z]+)(\\n|\n)", template.source)
                return (pair[0], label[1]) if label else pair[:1], pair[1:]
    return (), ()


def _pair(tag: str, others: list[str]) -> tuple[str, str] | None:
    """The opener and closer that `tag` belongs to. An XML tag's partner need not be in `others`."""
    for other in others:
        if _stem(other) == _stem(tag) and _CLOSING.search(other) and not _CLOSING.search(tag):
            return tag, other
    xml = re.fullmatch(r"</?([\w:]+)>", tag)
    return (f"<{xml[1]}>", f"</{xml[1]}>") if xml else None


def _stem(tag: str) -> str:
    return _SIDE.sub("", tag).lower()
