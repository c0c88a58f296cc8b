"""A chat template, compiled at its first use. Only this module's import brings in Jinja2."""

import hashlib
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from jinja2 import TemplateSyntaxError, nodes

from pytok_port.chat import budget, rewriting, traced
from pytok_port.chat.sandbox import RefusalError, Sandbox
from pytok_port.errors import LimitError, TemplateError, TemplateRefusedError
from pytok_port.limits import Limits

_USUAL_ROLES = [
    "assistant",
    "developer",
    "function",
    "ipython",
    "model",
    "observation",
    "system",
    "tool",
    "user",
]
_SHORTEST_PIECE = 3
# Compiling can't be interrupted, and takes about a second for a source of this size.
_SOURCE_TO_LIMIT = 1 / 8
_TAG = re.compile(r"<[^<>\s]{1,40}>|\[/?[A-Z_ ]{2,40}\]")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Rendering:
    """`generated` has the spans, in characters, of the template's `{% generation %}` blocks."""

    text: str
    generated: list[tuple[int, int]]


# Whether this thread's rendering is to tell which of its text is generated.
_masking: ContextVar[bool] = ContextVar("masking")


def _note_generated(text: str) -> str:
    return traced.generated(text) if _masking.get() else text


class Template:
    def __init__(self, source: str) -> None:
        self.source = source
        self.marks_generation = bool(re.search(r"\{%[-+]?\s*generation\b", source))
        environment, rewriter = Sandbox(), rewriting.Rewriter()
        environment.filters[rewriting.GENERATED] = _note_generated
        parsed = environment.parse(source)
        # The variables that a caller may set, as the template asks whether they are defined.
        tests = (test for test in parsed.find_all(nodes.Test) if test.name == "defined")
        self.variables = {test.node.name for test in tests if isinstance(test.node, nodes.Name)}
        tree = rewriter.visit(parsed)
        tree.set_environment(environment)
        environment.extend(**{name: traced.own(text) for name, text in rewriter.literals.items()})
        self._compiled = environment.from_string(tree)
        # Without "{}", a literal such as "<think{}>" shows the token that `format` can make of it.
        self._literals = "".join(rewriter.literals.values()).replace("{}", "")
        # The *pieces* that a token may be built around: roles, and strings that the template
        # assigns to variables. A plain word doesn't count, or assigning "code" would make <code> a
        # control token.
        named = (text.lower() for text in rewriter.named if not text.isidentifier())
        self._pieces = [*_USUAL_ROLES, *(text for text in named if len(text) >= _SHORTEST_PIECE)]
        # Only a role that is one of these may become part of a control token, as in <|user|>.
        roles = [*_USUAL_ROLES, *filter(str.isidentifier, rewriter.compared)]
        self.roles = {role: traced.own(role) for role in roles}
        self.words = frozenset(re.findall(r"\w+", source))
        tags = {*_TAG.findall("\n".join(rewriter.literals.values()))}
        tags |= {
            text.strip() for text in rewriter.separators if len(text.strip()) > _SHORTEST_PIECE
        }
        # Matches the tags in the template's text, which it may also look for in a message.
        self.tags = re.compile(f"({any_of(tags).pattern})")
        self.digest = hashlib.sha256(source.encode()).digest()

    def can_write(self, token: str) -> bool:
        """Whether the template's own text can form a token.

        It may have the token whole, or build it around a role or a variable, as in `'<|' + role +
        '|>'`.
        """
        if token in self._literals:
            return True
        places = (token.lower().partition(piece) for piece in self._pieces)
        return any(
            piece
            and before
            and token[: len(before)] in self._literals
            and token[len(before + piece) :] in self._literals
            for before, piece, _ in places
        )

    def render(
        self, variables: Mapping[str, Any], limits: Limits, chat_size: int, *, masked: bool = False
    ) -> Rendering:
        """The text is `Traced`. The generated spans are found only if `masked`."""
        allowance = budget.Budget(limits, chat_size, len(variables["messages"]))
        resets = budget.current.set(allowance), _masking.set(masked)
        pieces, length = [], 0
        try:
            with _naming_failures():
                for piece in self._compiled.generate(variables):
                    pieces.append(piece)
                    length += len(piece)
                    allowance.expect(length + len(pieces))
        finally:
            budget.current.reset(resets[0])
            _masking.reset(resets[1])
        text = _without_surrogates(traced.joined(pieces))
        return Rendering(*traced.split_generated(text)) if masked else Rendering(text, [])


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """A pattern for these texts, which prefers the longest."""
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)")


def _without_surrogates(text: str) -> str:
    """Replace each lone surrogate with U+FFFD. JSON text from a cut-off stream may have one."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return traced.traced(_SURROGATE.sub("\ufffd", text), traced.marks_of(text))


def compiled(source: str, limits: Limits) -> Template:
    if len(source) > (most := int(limits.max_render_bytes * _SOURCE_TO_LIMIT)):
        raise LimitError(
            f"the chat template is over {most} characters, an eighth of max_render_bytes",
            limit="max_render_bytes",
            max=most,
        )
    return _compiled(source)


@lru_cache(maxsize=32)
def _compiled(source: str) -> Template:
    try:
        return Template(source)
    except TemplateSyntaxError as error:
        raise TemplateError(
            f"the chat template has a syntax error on line {error.lineno}: {error.message}",
            line=error.lineno,
        ) from None
    except (RecursionError, SyntaxError, MemoryError, ValueError) as error:
        # Python's own compiler refuses what Jinja2 makes of it, as when it is nested too deeply.
        raise TemplateError(f"the chat template can't be compiled: {error}") from None


@contextmanager
def _naming_failures() -> Iterator[None]:
    try:
        yield
    except (LimitError, MemoryError):
        raise
    except RefusalError as error:
        raise TemplateRefusedError(f"the chat template refuses this chat: {error}") from None
    except RecursionError:
        raise LimitError(
            "the chat template recurses too deeply (Python's recursion limit)"
        ) from None
    except OverflowError as error:
        raise LimitError(
            f"the chat template is over a limit of Jinja2's sandbox: {error}"
        ) from None
    except Exception as error:  # noqa: BLE001 - a template can raise whatever Python does
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == "<template>"]
        place, details = (f", on line {lines[-1]}", {"line": lines[-1]}) if lines else ("", {})
        raise TemplateRefusedError(
            f"the chat template fails on this chat{place}: {error}", **details
        ) from None
