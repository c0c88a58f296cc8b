"""A template is somebody else's code: whatever it does, it ends in an error that names a limit."""

import tracemalloc

import pytest
from support.chat_templates import tokenizer_with

from pytok_port import Chat, LimitError, Limits, TokenizerError

HI = [{"role": "user", "content": "Hi"}]
LOOP = "{% for _ in range(99999) %}"


def growing(start, step, end="ns.x"):
    return (
        f"{{% set ns = namespace(x={start}) %}}{LOOP}{{% set ns.x = {step} %}}{{% endfor %}}"
        f"{{{{ {end} }}}}"
    )


HUGE = [
    *(
        f"{{{{ {expression} }}}}"
        for expression in [
            "9 ** (9 ** 9)",
            "'a' * 10 ** 10",
            "10 ** 10 * [0]",
            "['a' * 999999] * 99999",
            "7 | center(9999999999)",
            "'a'.ljust(10 ** 10)",
            "'a'.encode().zfill(10 ** 10)",
            "(1).to_bytes(10 ** 10, 'big')",
            "('\\t' * 9999).expandtabs(999999)",
            "('\\n' * 9999) | indent(999999, blank=true)",
            "('a' * 99999).replace('a', 'b' * 99999)",
            "('a' * 99999) | replace(new='b' * 99999, old='')",
            "('a' * 99999).translate({97: 'b' * 99999})",
            "('a' * 99999).join('b' * 99999)",
            "range(9999) | map('string') | join('b' * 999999)",
            "range(99999) | map('center', 999999) | list",
            "('a ' * 99999) | wordwrap(1, wrapstring='b' * 99999)",
            "'%9999999999s' % 'a'",
            "'%*s' % (10 ** 10, 'a')",
            "'%9999999999s' | format('a')",
            "'{:9999999999}'.format('a')",
            "'{:{}}'.format('a', '9999999999')",
            "('{0}' * 99999).format('a' * 99999)",
            "('{a}' * 99999).format_map({'a': 'a' * 99999})",
            "('a' | attr('center'))(10 ** 10)",
            "[1] | batch(10 ** 10, 0) | list",
            "[1] | slice(10 ** 10) | list",
            "[[1]] | tojson(indent=10 ** 10)",
            "dict.fromkeys(range(9999), 'a' * 99999)",
            "('a' * 500000).strip('b' * 500000 + 'a')",
            "('a' * 500000) | trim('b' * 500000 + 'a')",
            "('a' * 900000).rfind('ab' + 'a' * 400000)",
            "1.5 | round(10 ** 10, 'ceil')",
        ]
    ),
    growing("'a'", "ns.x ~ ns.x"),
    growing("'a'", "ns.x + ns.x"),
    growing("[1]", "ns.x + ns.x"),
    growing("3", "ns.x * ns.x"),
    growing("1", "[ns.x, ns.x]"),
    growing("1", "(ns.x,)", "{ns.x: 1}"),
    growing("1", "{'a': ns.x, 'b': ns.x}"),
    growing("1", "dict(a=ns.x, b=ns.x)"),
    growing("'a'", "[ns.x] | string | tojson"),
    "{% set ns = namespace(x=1) %}{% for _ in range(50) %}"
    "{% set ns.x = namespace(a=ns.x, b=ns.x) %}{% endfor %}{{ ns }}",
    "{% set ns = namespace(a='X' * 900000) %}{{ ([ns] * 2000) | sort(attribute='a') | length }}",
    "{% set ns = namespace(a=['X' * 900000]) %}{{ ([ns] * 2000) | groupby('a.0') | length }}",
    "{% macro m(n) %}{{ m(n - 1, varargs, varargs) if n else varargs }}{% endmacro %}{{ m(50) }}",
    "{% set a = 'a' * 999999 %}" + LOOP + "{{ a }}{% endfor %}",
    "{% set a = 'a' * 999999 %}{% set b %}" + LOOP + "{{ a[1:] }}{% endfor %}{% endset %}",
    "{{ 1 }}" * 20_000,
]
ENDLESS = [
    LOOP + LOOP + "{% endfor %}{% endfor %}",
    "{% set all = range(49999) | list %}{% for _ in all if -1 in all %}{% endfor %}",
    "{% set all = range(49999) | list %}{{ all | reject('in', all) | list }}",
    "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
]


@pytest.fixture(scope="module")
def chat():
    return Chat(tokenizer_with({}, limits=Limits(max_render_ms=10_000)))


@pytest.mark.parametrize("jinja", HUGE, ids=lambda source: source[-70:])
def test_a_huge_value_is_refused_before_it_is_made(chat, jinja):
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match="max_render_bytes"):
            chat.render(HI, jinja=jinja)
        assert tracemalloc.get_traced_memory()[1] < 600e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("jinja", ENDLESS, ids=lambda source: source[-50:])
def test_an_endless_template_runs_out_of_time(jinja):
    with pytest.raises(LimitError, match="max_render_ms"):
        Chat(tokenizer_with({}, limits=Limits(max_render_ms=100))).render(HI, jinja=jinja)


@pytest.mark.parametrize(
    ("jinja", "message"),
    [
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion limit"),
        ("{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}", "recursion limit"),
        ("{{ range(10 ** 9) }}", "Range too big"),
        ("{{ " + "(" * 9999 + "1" + ")" * 9999 + " }}", "can't be compiled"),
        ("{% for a in b %}" * 50 + "{% endfor %}" * 50, "can't be compiled"),
    ],
    ids=range(5),
)
def test_what_python_or_jinja2_bound_is_our_error(chat, jinja, message):
    with pytest.raises(TokenizerError, match=message):
        chat.render(HI, jinja=jinja)


def test_the_limits_grow_with_the_chat(chat):
    messages = [{"role": "user", "content": "a b\n" * 2500}] * 300
    jinja = (
        "{% set ns = namespace(text='', seen=[]) %}{% for m in messages %}"
        "{% set ns.text = ns.text + m.content %}{% set ns.seen = ns.seen + [m] %}{% endfor %}"
        "{{ ns.text | indent(2) | replace('a', 'abc') }}{{ ns.seen | tojson(indent=4) }}"
    )
    assert len(chat.render(messages, jinja=jinja)) > 9_000_000


def test_the_time_grows_with_the_pairs_of_messages_and_the_error_gives_it():
    chat = Chat(tokenizer_with({}, limits=Limits(max_render_ms=1)))
    with pytest.raises(LimitError, match=r"over 210 ms \(max_render_ms\)"):
        chat.render(HI * 300, jinja=ENDLESS[0])


def test_a_namespace_is_read_by_key_and_is_no_iterable(chat):
    jinja = "{% set ns = namespace(a=1) %}{{ ns['a'], ns['b'] is defined, ns is iterable }}"
    assert chat.render(HI, jinja=jinja) == "(1, False, False)"
