"""The Jinja2 environment of a chat template: that of transformers, traced and within a budget."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce, wraps
from operator import add
from typing import Any, NoReturn, TypeVar

from jinja2.exceptions import SecurityError, TemplateError
from jinja2.ext import loopcontrols
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from pytok_port.chat import growth, rewriting, traced
from pytok_port.chat.budget import current
from pytok_port.chat.traced import Traced

T = TypeVar("T")

_ABSENT = object()
_DICT_ATTRIBUTES = frozenset(dir(dict))
_PLAIN_TEXT = frozenset([str, Traced])
# The filters that make a string out of others, and whose marks `traced.carried` can follow.
_CARRYING = [
    "capitalize",
    "center",
    "format",
    "indent",
    "join",
    "lower",
    "safe",
    "string",
    "title",
    "tojson",
    "upper",
]
_COMPARING_TESTS = [
    "in",
    "==",
    "eq",
    "equalto",
    "!=",
    "ne",
    ">",
    "gt",
    "greaterthan",
    ">=",
    "ge",
    "<",
    "lt",
    "lessthan",
    "<=",
    "le",
]


class RefusalError(TemplateError):
    """The template has called `raise_exception`."""


class _Namespace(Namespace):
    """Templates can't store under a name that would hide an attribute of the object itself."""

    def __init__(self, /, *arguments: Any, **attributes: Any) -> None:
        super().__init__()
        for name, value in dict(*arguments, **attributes).items():
            self[name] = value

    def __setitem__(self, name: str, value: object) -> None:
        if isinstance(name, str) and name.startswith("_"):
            raise SecurityError(f"a namespace's attribute can't start with an underscore: {name!r}")
        super().__setitem__(name, value)

    def __getitem__(self, name: object) -> object:
        # Filters such as `sort` read attributes this way, and copy one for each reference to it.
        if not isinstance(name, str) or name.startswith("_") or not hasattr(self, name):
            raise KeyError(name)
        budget, value = current.get(), getattr(self, name)
        budget.spend(budget.weight(value))
        return value

    # Python would otherwise take anything with `__getitem__` for an iterable.
    __iter__ = None

    def __repr__(self) -> str:
        # What a namespace holds can change, so it is weighed only as it is printed.
        return current.get().made(super().__repr__())


class _Dict:
    """`dict` without the class's own attributes, through which a mapping could be changed."""

    def __call__(self, /, *arguments: Any, **items: Any) -> dict[Any, Any]:
        return dict(*arguments, **items)

    def fromkeys(self, keys: Iterable[object], value: object = None) -> dict[object, object]:
        return dict.fromkeys(keys, value)


def _raise_exception(message: object) -> NoReturn:
    raise RefusalError(str(message))


def _tojson(
    value: object,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _trim(value: object, chars: str | None = None) -> Any:
    text = value if isinstance(value, str) else str(value)
    if chars:
        growth.check_search(current.get(), text, [chars])
    return traced.call_method(text, "strip", chars)


def _replace(s: object, old: object, new: object, count: int | None = None) -> str:
    return traced.replaced(str(s), str(old), str(new), -1 if count is None else count)


def _tick(value: T) -> T:
    current.get().tick()
    return value


def _sliced(value: T) -> T:
    """Charge for a slice's length only, as its items were weighed with the original."""
    current.get().spend(len(value) if isinstance(value, str | bytes | list | tuple) else 0)
    return value


def _text(value: object) -> str:
    text = value if type(value) in _PLAIN_TEXT else traced.as_text(value)
    assert isinstance(text, str)  # noqa: S101 - for the type checker
    current.get().spend(len(text))
    return text


def _concat(values: Iterable[object]) -> str:
    texts = list(map(_text, values))
    current.get().expect(sum(map(len, texts)))
    return traced.joined(texts)


def _sum(terms: list[Any]) -> Any:
    if _PLAIN_TEXT.issuperset(map(type, terms)):
        current.get().spend(sum(map(len, terms)))
        return traced.joined(terms)
    return reduce(_add, terms)


def _add(left: Any, right: Any) -> Any:
    if type(left) in _PLAIN_TEXT and type(right) in _PLAIN_TEXT:
        return _sum([left, right])
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return current.get().added(left, right)
    return current.get().made(traced.carried(add, left, right))


def _listed(values: Iterable[Any]) -> list[Any]:
    """Turn each iterator into a list, as an iterator can be neither measured nor used twice."""
    return [current.get().made(list(v)) if isinstance(v, Iterator) else v for v in values]


def _budgeted_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    # Jinja2 passes some filters its context or environment before their subject.
    subject_at = int(hasattr(function, "jinja_pass_arg"))
    run = partial(traced.carried, function) if name in _CARRYING else function

    @wraps(function)
    def budgeted(*arguments: Any, **options: Any) -> Any:
        budget = current.get()
        if name in growth.GROWING:
            listed = _listed(arguments) if name in ("join", "sum") else arguments
            subject, *others = listed[subject_at:]
            named = [options[key] for key in sorted(options, key=lambda key: key != "old")]
            growth.check(budget, name, subject, [*others, *named])
            return budget.made(run(*listed, **options))
        return _tick(budget.made(run(*arguments, **options)))

    return budgeted


def _ticking_test(function: Any) -> Callable[..., bool]:
    return lambda *arguments, **options: _tick(function(*arguments, **options))


class Sandbox(ImmutableSandboxedEnvironment):
    """It has no loader, so a template can't read or include a file."""

    intercepted_binops = frozenset(["*", "**", "%"])
    concat = staticmethod(_concat)

    def __init__(self) -> None:
        extensions = [rewriting.GenerationBlocks, loopcontrols]
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=extensions, optimized=False
        )
        self.filters |= {
            "from_json": json.loads,
            "replace": _replace,
            "tojson": _tojson,
            "trim": _trim,
        }
        self.filters = {name: _budgeted_filter(name, each) for name, each in self.filters.items()}
        self.filters |= {
            rewriting.TICK: _tick,
            rewriting.MADE: lambda value: current.get().made(value),
            rewriting.SLICED: _sliced,
            rewriting.TEXT: _text,
            rewriting.CONCAT: _concat,
            rewriting.SUM: _sum,
        }
        self.tests |= {name: _ticking_test(self.tests[name]) for name in _COMPARING_TESTS}
        self.globals |= {
            "dict": _Dict(),
            "namespace": _Namespace,
            "raise_exception": _raise_exception,
        }
        del self.globals["lipsum"]

    def getattr(self, obj: Any, attribute: str) -> Any:
        # Jinja2 first tries for a real attribute, and the exception costs more than all the rest.
        if type(obj) is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if type(obj) in (LoopContext, _Namespace) and attribute[:1] != "_":
            value = getattr(obj, attribute, _ABSENT)
            return self.undefined(obj=obj, name=attribute) if value is _ABSENT else value
        return super().getattr(obj, attribute)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return (
            attr[:1] != "_"
            if type(obj) in _PLAIN_TEXT
            else super().is_safe_attribute(obj, attr, value)
        )

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        """Add the budget and the marks to `str.format`.

        Jinja2 replaces that method with a safe function, which `call` can't recognize, so it is
        done here.
        """
        if super().wrap_str_format(value) is None:
            return None

        def run(pattern: str, /, *arguments: Any, **options: Any) -> str:
            # The result has the pattern's type, and would be a `Traced` without its marks.
            plain = str.__str__(pattern) if type(pattern) is Traced else pattern
            safe = ImmutableSandboxedEnvironment.wrap_str_format(
                self, getattr(plain, value.__name__)
            )
            assert safe is not None  # noqa: S101 - it is the same method as `value`
            return safe(*arguments, **options)

        def formatted(*arguments: Any, **options: Any) -> Any:
            growth.check(current.get(), "format", value.__self__, [*arguments, *options.values()])
            return traced.carried(run, value.__self__, *arguments, **options)

        return formatted

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        budget, subject = current.get(), getattr(function, "__self__", None)
        budget.tick()
        if isinstance(function, Macro):
            # Such a macro gets its arguments in containers that nothing else has weighed.
            if function.catch_varargs or function.catch_kwargs:
                budget.made((arguments, options))
            return super().call(context, function, *arguments, **options)
        if not isinstance(subject, str | bytes | int):
            return budget.made(super().call(context, function, *arguments, **options))
        name = function.__name__
        listed = _listed(arguments) if name == "join" else arguments
        # Jinja2 adds these to calls in loops and blocks, for the functions that take its context.
        options = {key: options[key] for key in options.keys() - {"_loop_vars", "_block_vars"}}
        if name == "join" and listed:
            growth.check(budget, name, listed[0], [subject])
        elif name in growth.GROWING:
            growth.check(budget, name, subject, [*listed, *options.values()])
        elif (listed or options) and name in growth.SEARCHING and not isinstance(subject, int):
            growth.check_search(budget, subject, [*listed, *options.values()])
        if isinstance(subject, str):
            return budget.made(traced.call_method(subject, name, *listed, **options))
        return budget.made(function(*listed, **options))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        budget = current.get()
        if isinstance(left, int) and isinstance(right, int):
            if operator == "**":
                budget.expect_bits((abs(left) > 1) * left.bit_length() * right)
        elif operator == "*":
            count, repeated = (left, right) if isinstance(left, int) else (right, left)
            if isinstance(count, int) and isinstance(repeated, str | bytes | list | tuple):
                budget.expect(
                    count
                    * (len(repeated) if isinstance(repeated, str) else budget.weight(repeated))
                )
        elif operator == "%" and isinstance(left, str | bytes):
            growth.check(budget, "%", left, [right])
        return budget.made(
            traced.carried(partial(super().call_binop, context, operator), left, right)
        )
