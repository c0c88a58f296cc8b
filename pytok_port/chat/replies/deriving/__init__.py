"""Deriving the syntax of a model's replies from its chat template, with no code for any one model.

The template renders sample replies whose texts are sentinels, and the text around the sentinels
gives the markers. The idea is that of llama.cpp's autoparser.
"""

import re
from collections.abc import Iterable, Mapping

from pytok_port.chat.replies.deriving import calls, reasoning
from pytok_port.chat.replies.deriving.atoms import Atoms, common_start, without_start
from pytok_port.chat.replies.deriving.ends import Ends
from pytok_port.chat.replies.deriving.samples import TEXT, Samples, opening
from pytok_port.chat.replies.syntax import Marker, Sections, Syntax


def derive(
    samples: Samples, atoms: Atoms, tokens: Mapping[str, str], added_tokens: Iterable[str]
) -> Syntax:
    """A template's syntax. `tokens` has the token of each token role in the model's config."""
    texts = (samples.generation_prompt, samples.answer, samples.reasoned, samples.one_call)
    # The header is what all samples have between the user's question and their own first text.
    header = common_start(*[atoms.of(opening(text)) for text in texts if text] or [()])
    header = reasoning.header_without_reasoning(header, atoms)
    turn_open = _turn_open(header, samples, atoms)
    opener, closer, following = reasoning.rendered(samples, atoms, header)
    if not closer:
        opener, closer = reasoning.by_tag_names(samples.template, atoms, added_tokens)
    content_open = without_start(
        atoms.of(samples.answer.partition(TEXT)[0]), header, opener, closer
    )
    sections = None
    if turn_open and following[1 : len(turn_open) + 1] == turn_open:
        # The reasoning is a message of its own, and a new header follows it.
        closer = following[: len(turn_open) + 1]
        sections = _sections(opener, closer, content_open, header, samples, atoms)
    ends = Ends(samples, atoms, header, tokens.get("eos"))
    closing = ends.closing_answer()
    # The content closes with as many tags as it opens with. Any more are a second closer.
    content_close = atoms.through_tags(closing, len(atoms.tags(content_open)))
    syntax = Syntax(
        turn_open,
        default_prompt=samples.generation_prompt,
        reasoning_open=opener,
        reasoning_close=closer,
        content_open=content_open,
        content_closes=tuple(filter(None, (content_close, closing[len(content_close) :]))),
        ends=(ends.of_answer,),
        pads_end=ends.pads_answer(),
        sections=sections,
    )
    found, end = calls.derive(samples, atoms, header, ends, syntax)
    return syntax._replace(
        calls=found, ends=tuple(dict.fromkeys(filter(None, (*syntax.ends, end))))
    )


def _turn_open(header: Marker, samples: Samples, atoms: Atoms) -> Marker:
    """The marker that opens an assistant's turn.

    It is the header without the end of the user's turn, as a tool's result may come before instead.
    """
    if own := without_start(header, common_start(header, atoms.of(samples.question_end))):
        return own
    return header[max((at for at, atom in enumerate(header) if atoms.is_tag(atom)), default=0) :]


def _sections(
    reasoning_open: Marker,
    reasoning_close: Marker,
    content_open: Marker,
    header: Marker,
    samples: Samples,
    atoms: Atoms,
) -> Sections | None:
    """The syntax of sections, or None unless reasoning and content open with the same last tag."""
    if not atoms.tags(content_open[-1:]) or reasoning_open[-1:] != content_open[-1:]:
        return None
    before_name = without_start(atoms.of(opening(samples.one_call)), header)[-1:]
    # This splits an atom such as "to=functions." into "to=" and "functions.".
    recipient, namespace = re.findall(r"(\w*\W?)(.*)", "".join(before_name))[0]
    of_reasoning, of_content, of_turn = (
        set(re.findall(r"\w+", " ".join(atom for atom in marker if not atoms.is_tag(atom))))
        for marker in (reasoning_open, content_open, reasoning_close)
    )
    starts = {recipient, *atoms.tags(reasoning_open[:1]), *atoms.tags(content_open[:1])}
    return Sections(
        header_starts=tuple(sorted(filter(None, starts))),
        header_end=content_open[-1],
        end=reasoning_close[0],
        reasoning_words=tuple(sorted(of_reasoning - of_content)),
        known_words=tuple(sorted(of_reasoning | of_content | of_turn)),
        recipient=recipient,
        namespace=namespace,
    )
