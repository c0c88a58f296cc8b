"""Finding the markers around tool calls, from a sample with one call and a sample with two.

    one call    <calls> <call> … </call> </calls>
    two calls   <calls> <call> … </call> <call> … </call> </calls>

The closer of each call is the common start of `between` (</call> <call>) and of `after_last`
(</call> </calls>).
"""

from collections.abc import Collection, Iterator

from pytok_port.chat.replies.deriving import arguments
from pytok_port.chat.replies.deriving.arguments import Found
from pytok_port.chat.replies.deriving.atoms import Atoms, common_start, without_end, without_start
from pytok_port.chat.replies.deriving.ends import Ends
from pytok_port.chat.replies.deriving.samples import TOOL, Samples
from pytok_port.chat.replies.syntax import (
    ID,
    NAME,
    Calls,
    Marker,
    ObjectForm,
    Opener,
    Syntax,
    TaggedForm,
)


def derive(
    samples: Samples, atoms: Atoms, header: Marker, ends: Ends, syntax: Syntax
) -> tuple[Calls | None, str]:
    """The syntax of calls if the template shows one, and what ends a turn that has calls."""
    sample = samples.two_calls or samples.one_call
    if syntax.sections:
        # Each call has a section of its own, whose header names the tool.
        sample = samples.one_call.partition(TOOL)[2].partition(syntax.sections.header_end)[2]
    first = arguments.find(sample, samples, atoms)
    if first is None or (first.head and NAME not in first.head):
        return None, ""
    second = arguments.find(first.after, samples, atoms)
    wrappers = (syntax.reasoning_open, syntax.reasoning_close, syntax.content_open)
    opener = without_start(atoms.of(first.before), header, *wrappers, *syntax.content_closes)
    between = atoms.of(second.before) if second else ()
    after_last, end = ends.split_after_calls((second or first).after, opener)
    if _is_object(first):
        # A list's brackets are optional around any JSON calls.
        opener = without_end(opener, ("[",))
    others = {atom for marker in (*wrappers, *syntax.content_closes) for atom in marker}
    closer = common_start(between, after_last) if second else after_last
    inner = {*opener, *first.head, *_atoms_of_arguments(first)}
    calls = Calls(
        openers=tuple(_openers(opener, atoms, {*others, *syntax.ends})),
        heads=() if _is_object(first) else tuple(dict.fromkeys([first.head, _without_id(first)])),
        form=first.form,
        after_last=after_last,
        between=between,
        closer=closer,
        closer_start=_distinct_start(closer or after_last, atoms, inner),
        recoveries=_recoveries(closer, after_last, atoms, inner),
    )
    return calls, end


def _is_object(call: Found) -> bool:
    return isinstance(call.form, ObjectForm)


def _atoms_of_arguments(call: Found) -> Marker:
    form = call.form
    return form.key_open + form.value_close if isinstance(form, TaggedForm) else ()


def _without_id(call: Found) -> Marker:
    """The head without the id and the atom that separates it, as models may leave those out."""
    head = call.head
    if ID not in head:
        return head
    at = head.index(ID)
    return head[: at - 1] + head[at + 1 :] if at > head.index(NAME) else head[head.index(NAME) :]


def _distinct_start(marker: Marker, atoms: Atoms, shared: Collection[str]) -> Marker:
    """The shortest start of a marker that has a tag, and whose last atom is not `shared`."""
    for stop in range(1, len(marker)):
        if atoms.tags(marker[:stop]) and marker[stop - 1] not in shared:
            return marker[:stop]
    return marker


def _openers(whole: Marker, atoms: Atoms, shared: Collection[str]) -> Iterator[Opener]:
    """The whole opener, and each end of it that starts at a tag, as models may skip outer tags."""
    yield Opener(whole, _distinct_start(whole, atoms, shared), bool(atoms.tags(whole)))
    for at in range(1, len(whole)):
        inner = whole[at:]
        if atoms.is_tag(inner[0]) and not set(inner) <= set(shared):
            # A complete tag before the name or the arguments, such as <call>, opens each call.
            is_certain = inner[0].endswith(">") and inner[0] not in shared and len(inner) > 1
            yield Opener(inner, _distinct_start(inner, atoms, shared), is_certain)


def _recoveries(
    closer: Marker, after_last: Marker, atoms: Atoms, inner: Collection[str]
) -> tuple[Marker, ...]:
    """The markers after which reading can go on when a call is malformed."""
    found = [closer] if atoms.tags(closer) else []
    for marker in (closer, after_last):
        found += [(tag,) for tag in atoms.tags(marker)[-1:] if tag not in inner]
    return tuple(dict.fromkeys(found))
