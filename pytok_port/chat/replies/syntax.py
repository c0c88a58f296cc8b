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
    """One way to start a call: the template's own, or that without its outer tags."""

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
    # What follows the key of a string, and of each other type. With no others, only a schema tells.
    before_string: Marker
    before_others: tuple[Marker, ...]
    # It has `KEY` if the tag is named after the key. Then objects and lists are tags too.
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
    # The template's own head, and that without the id.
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
    # The words that only a header of reasoning has, and all words of headers that are no call's.
    reasoning_words: tuple[str, ...]
    known_words: tuple[str, ...]
    # What stands before a tool's name, in two parts: "to=" and "functions.".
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
        kind = (LiteralForm if is_literal else TaggedForm) if heads else ObjectForm
        calls = Calls(tuple(Opener(*each) for each in openers), heads, kind(*form), *others)
    return Syntax(*plain)._replace(calls=calls, sections=sections and Sections(*sections))
