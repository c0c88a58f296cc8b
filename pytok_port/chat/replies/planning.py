"""From a tokenizer and a caller's options to a reply's stop ids, and to its parser's plan."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from pytok_port.chat import probing, source_of
from pytok_port.chat.control import Control
from pytok_port.chat.history import shapes
from pytok_port.chat.history.habits import Habits
from pytok_port.chat.replies import deriving, plan
from pytok_port.chat.replies.deriving.atoms import Atoms
from pytok_port.chat.replies.deriving.samples import ARGUMENTS, NUMBER, TOOL, Samples
from pytok_port.chat.replies.parser import Parser
from pytok_port.chat.replies.reading.cursor import Cursor
from pytok_port.chat.replies.reading.symbols import MOST_SYMBOLS
from pytok_port.chat.replies.syntax import Syntax
from pytok_port.chat.request import read_request
from pytok_port.chat.template import compiled
from pytok_port.components.definition import at_path, refuse
from pytok_port.engine import Engine
from pytok_port.engine.config import Config
from pytok_port.errors import TemplateError
from pytok_port.formats.folder.config_file import ConfigFile
from pytok_port.formats.folder.tokenizer_config import GENERATION_CONFIG
from pytok_port.sources.file import Source
from pytok_port.text.utf8 import checked_str

# Each of a template's own variables costs a probe, to see whether it changes the end of a call.
_MOST_VARIABLES = 16


class _Derived(NamedTuple):
    syntax: Syntax
    # The control tokens that the syntax's markers have.
    control_tokens: list[str]


class Replies:
    """How one model replies, given the options of its chat."""

    def __init__(self, engine: Engine, config: Config | None, options: Mapping[str, Any]) -> None:
        self._engine, self._config = engine, config or Config()
        self._request = read_request([], options, engine.limits)

    def stop_ids(self) -> list[int]:
        request, stops = self._request, self._configured_stops()
        if stops and not (self._config.chat_templates or request.jinja or request.template):
            return stops
        # A token that also closes the reasoning would stop the model before its answer.
        syntax = self._derived.syntax
        ends = (end for end in syntax.ends if end not in syntax.reasoning_close)
        ids = map(self._engine.pipeline.token_to_id, ends)
        return list(dict.fromkeys([*(each for each in ids if each is not None), *stops]))

    def start(self, stop: object, prompt: bytes | None, *, by_ids: bool) -> tuple[bytes, Parser]:
        """A plan, and a parser that stands after the prompt, which is packed ids or UTF-8."""
        if not isinstance(stop, list | tuple) or not all(stop):
            refuse("stop", "a list of strings that are not empty", stop)
        strings = [at_path("stop", checked_str, each) for each in stop]
        syntax, tools = self._derived.syntax, self._request.tools
        if tools and syntax.calls is None:
            raise TemplateError(
                "the chat template doesn't show how this model writes a tool call, so its calls "
                "can't be read; leave out tools, or give a template that renders calls as jinja"
            )
        functions = [shapes.function_of(tool) for tool in tools or ()]
        schemas = {
            str(each.get("name")): each.get("parameters") or each.get("input_schema")
            for each in functions
        }
        packed = self._packed(syntax, strings, None if tools is None else schemas)
        parser = Parser(self._engine.pipeline, plan.unpack(packed))
        if prompt is None:
            prompt, by_ids = syntax.default_prompt.encode(), False
        parser.start_after(prompt, by_ids=by_ids)
        return packed, parser

    def _packed(
        self, syntax: Syntax, strings: list[str], schemas: Mapping[str, object] | None
    ) -> bytes:
        added = self._engine.pipeline.added_tokens
        control = {token: added.by_content[token].id for token in self._derived.control_tokens}
        stop_tokens = {
            n: added.by_id[n].content if n in added.by_id else "" for n in self.stop_ids()
        }
        return plan.pack(syntax, control, stop_tokens, strings, schemas)

    def _configured_stops(self) -> list[int]:
        eos = self._config.special_tokens(self._engine.pipeline).get("eos")
        text = self._config.generation_config
        file = ConfigFile(Source(text.encode(), GENERATION_CONFIG) if text else None)
        listed = file.read("eos_token_id", _read_ids) or []
        return list(dict.fromkeys([*(eos[1:] if eos else ()), *listed]))

    @cached_property
    def _derived(self) -> _Derived:
        limits = self._engine.limits
        template = compiled(source_of(self._engine, self._config, self._request), limits)
        prober = probing.prober_for(template, self._config.tokens, self._request.variables, limits)
        control = Control(self._engine, template).tokens_in_replies
        return prober.finding((Syntax, control), lambda: self._derive(prober, control))

    def _derive(self, prober: probing.Prober, control: frozenset[str]) -> _Derived:
        template, roles = prober.template, self._config.tokens
        # A word that is an added token is no marker, as an ordinary text would have it too.
        tags = sorted(token for token in control if not token.isalnum())
        atoms = Atoms({token for token in tags if token in template.source}.union(roles.values()))
        samples = Samples(Habits(prober))
        syntax = deriving.derive(samples, atoms, roles, tags)
        if syntax.calls and not self._reads_back(syntax, samples):
            syntax = syntax._replace(calls=None)
        ends = dict.fromkeys(syntax.ends + self._other_ends(samples, atoms))
        syntax = syntax._replace(ends=tuple(ends))
        all_text = "\0".join(_strings_in(syntax))
        used = [token for token in tags if token in all_text]
        return _Derived(syntax, used[:MOST_SYMBOLS])

    def _reads_back(self, syntax: Syntax, samples: Samples) -> bool:
        """Whether the derived syntax reads the template's own call."""
        schema = probing.tool(TOOL)["function"]["parameters"]
        packed = plan.pack(syntax, {}, {}, (), {TOOL: schema})
        parser, sample = Parser(self._engine.pipeline, plan.Plan(packed)), samples.one_call
        span = Cursor(sample, is_final=True).find(syntax.turn_open, 0)
        header = sample[: span[1] if span else 0]
        parser.start_after(header.encode(), by_ids=False)
        events = parser.feed(sample[len(header) :].encode(), by_ids=False) + parser.finish(None)[0]
        return [call[1:] for kind, call in events if kind == "tool_call"] == [(TOOL, ARGUMENTS)]

    def _other_ends(self, samples: Samples, atoms: Atoms) -> tuple[str, ...]:
        """The ends of a call that the template writes only if one of its variables is set.

        Llama 3.1 ends a call with <|eom_id|>, but its template does so only with `builtin_tools`.
        """
        usual = atoms.of(samples.one_call.partition(str(NUMBER))[2])
        if not usual:
            return ()
        ends = []
        for name in sorted(samples.template.variables)[:_MOST_VARIABLES]:
            other = atoms.of(samples.one_call_with({name: [name]}).partition(str(NUMBER))[2])
            if other[:-1] == usual[:-1] and other != usual:
                ends += atoms.tags(other[-1:])
        return tuple(ends)


def _strings_in(value: object) -> Iterator[str]:
    """The strings in nested tuples."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _strings_in(item)


def _read_ids(value: object, path: str) -> list[int]:
    ids: list[Any] = value if isinstance(value, list) else [value]
    if not all(type(each) is int and each < 2**32 for each in ids):
        refuse(path, "a token's id or a list of them", value)
    # A few models have -1 here, for none.
    return [each for each in ids if each >= 0]
