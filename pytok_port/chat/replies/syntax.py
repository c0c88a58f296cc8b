"""How a model writes its replies, as plain values. `deriving/` finds them and `reading/` uses them.

A *marker* is text that gives a reply its structure. It is kept as a tuple of *atoms*, and a reply
may have any whitespace between them. With Qwen3-Coder:

    <tool_call> <function= NAME > <parameter= KEY > VALUE </parameter> </function> </tool_call>
    |------ opener ------| |head| |--------- one argument -----------| |------- closer -------|
"""

from typing import Any, NamedTuple

Marker = tuple[str, ...]
Path = tuple[str, ...]

# These atoms stand for a call's name and id, and an argument's key. No real atom has a space.
NAME, ID, KEY = " name", " id", " key"


class Opener(NamedTuple):
    """One way to start a call: as the template does, or without some of its outer tags."""

    marker: Marker
    # The marker's first atoms, which tell it from the other markers.
    trigger: Marker
    # Whether the trigger alone shows that a call is meant. If not, only a tool's name shows that.
    is_certain: bool


class ObjectForm(NamedTuple):
    """The whole call is a JSON object: {"name": "f", "arguments": {"x": 7}}."""

    # With no path, the name is the object's only key: {"f": {"x": 7}}.
    name: Path
    arguments: Path
    id: Path
    keys: tuple[str, ...]


class LiteralForm(NamedTuple):
    """The arguments follow the head as one literal: {"x": 7}, {x:7} or (x=7)."""

    opening: str = "{"
    assignment: str = ":"
    is_json: bool = True
    # The quote around strings that the template doesn't escape, if it has one.
    raw_quote: str = ""


class TaggedForm(NamedTuple):
    """Each argument stands between tags, and its value has no quotes."""

    key_open: Marker
    # The marker between a key and a string, and those for the other types. If there are no others,
    # all types look alike, and only the tool's schema tells them apart.
    before_string: Marker
    before_others: tuple[Marker, ...]
    # The marker after a value. It has `KEY` if the tag is named after the key, as in
    # <port>…</port>. Then objects and lists are nested tags too, and `item_key` names a list's
    # items.
    value_close: Marker
    separator: Marker
    item_key: str
    # The template's whitespace around a value, and its wrapper for a string that holds markup.
    padding: tuple[str, str]
    wrapper: tuple[str, str] | None
    # Pairs of an escape and its character.
    escapes: tuple[tuple[str, str], ...]


class Calls(NamedTuple):
    openers: tuple[Opener, ...]
    # The *head* has the tool's name and any id. These are the template's own, and that without the
    # id. An `ObjectForm` has none.
    heads: tuple[Marker, ...]
    form: ObjectForm | LiteralForm | TaggedForm
    # What follows the last call, and what stands between two. Both start with `closer`.
    after_last: Marker
    between: Marker
    closer: Marker
    # The closer's first atoms, which show that the arguments are complete.
    closer_start: Marker
    # A malformed call ends after the first of these.
    recoveries: tuple[Marker, ...]


class Sections(NamedTuple):
    """The reply is a row of messages, each with a header, as in OpenAI's Harmony format.

    <|channel|>analysis<|message|>…<|end|><|start|>assistant to=functions.f<|message|>…
    """

    header_starts: tuple[str, ...]
    header_end: str
    end: str
    # The words that mark a header as reasoning's, and all words of the headers that name no tool.
    reasoning_words: tuple[str, ...]
    known_words: tuple[str, ...]
    # What stands before a tool's name in a header, such as "to=" and "functions.".
    recipient: str
    namespace: str


class Syntax(NamedTuple):
    # The header of the assistant's turn, and the generation prompt from there on.
    turn_open: Marker = ()
    default_prompt: str = ""
    reasoning_open: Marker = ()
    reasoning_close: Marker = ()
    content_open: Marker = ()
    content_closes: tuple[Marker, ...] = ()
    # The texts that end a turn, and whether the template puts a line break before them.
    ends: tuple[str, ...] = ()
    pads_end: bool = False
    calls: Calls | None = None
    sections: Sections | None = None


def from_tuples(fields: tuple[Any, ...]) -> Syntax:
    """The syntax that msgpack has turned into nested tuples."""
    *plain, calls, sections = fields
    if calls:
        openers, heads, form, *others = calls
        is_literal = len(form) == len(LiteralForm._fields)
        # msgpack drops the form's class, so it is told by its size and by whether there is a head.
        kind = (LiteralForm if is_literal else TaggedForm) if heads else ObjectForm
        calls = Calls(tuple(Opener(*each) for each in openers), heads, kind(*form), *others)
    return Syntax(*plain)._replace(calls=calls, sections=sections and Sections(*sections))
