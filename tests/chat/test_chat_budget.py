"""Each bound on a chat and its template, at the last size that it admits and the first it doesn't.

test_chat_limits.py has whole templates that run away. A later check may catch one of those when an
earlier check is missing, so these tests take one check at a time.
"""

import pytest
from support.chat_templates import say, tokenizer_with

from pytok_port import Chat, LimitError, Limits, TokenizerError
from pytok_port.chat import budget, growth, template
from pytok_port.chat.budget import Budget
from pytok_port.chat.request import read_request

LARGEST = 10_000
LIMITS = Limits(max_render_bytes=LARGEST)


def nested(depth):
    return [nested(depth - 1)] if depth else 0


def render(jinja, **variables):
    """The template's text. The chat's size counts as 0, so no value may be over `LARGEST`."""
    return template.compiled(jinja, LIMITS).render({"messages": [], **variables}, LIMITS, 0).text


@pytest.mark.parametrize(
    ("check", "most"),
    [
        (Budget.expect, LARGEST),
        (Budget.spend, LARGEST),
        (Budget.expect_bits, 10_000),
        (lambda allowance, size: allowance.made("a" * size), LARGEST),
        (lambda allowance, size: allowance.made(["a" * size]), LARGEST - 16),
        (lambda allowance, bits: allowance.made(2**bits - 1), 10_000),
        (lambda allowance, depth: allowance.made(nested(depth)), 100),
        (lambda allowance, count: [allowance.spend(LARGEST) for _ in range(count)], 256),
        (lambda allowance, count: [allowance.made(bytes(992)) for _ in range(count)], 320),
    ],
    ids=["expect", "spend", "bits", "text", "list", "integer", "depth", "total", "total of bytes"],
)
def test_the_budget_admits_exactly_its_bound(check, most):
    check(Budget(LIMITS, 0, 0), most)
    with pytest.raises(LimitError, match="max_render_bytes"):
        check(Budget(LIMITS, 0, 0), most + 1)


def test_two_lists_are_weighed_before_they_are_joined():
    class Unjoinable(list):
        def __add__(self, _other):
            pytest.fail("the lists were joined")

    half = ["a" * (LARGEST // 2 - 16)]
    assert Budget(LIMITS, 0, 0).added(half, half) == half * 2
    with pytest.raises(LimitError, match="a value of over 10000 bytes"):
        Budget(LIMITS, 0, 0).added(Unjoinable(half), [half[0] + "a"])


@pytest.mark.parametrize(
    ("name", "subject", "admitted", "refused"),
    [
        ("center", "a", [9991], [9992]),
        ("expandtabs", "\t\t", [999], [1000]),
        ("%", "%*s", [(9000, "a")], [(10_000, "a")]),
        ("round", 1.5, [2500], [2501]),
        ("replace", "aa", ["a", "b" * 4987], ["a", "b" * 4988]),
        ("indent", "a\nb", [4994], [4995]),
        ("join", "ab", ["c" * 4987], ["c" * 4988]),
        ("tojson", [1], [2496], [2497]),
        ("sum", [[0]] * 1000, [0], [[]]),
    ],
)
def test_a_call_that_could_make_too_much_is_refused_beforehand(name, subject, admitted, refused):
    growth.check(Budget(LIMITS, 0, 0), name, subject, admitted)
    with pytest.raises(LimitError, match="max_render_bytes"):
        growth.check(Budget(LIMITS, 0, 0), name, subject, refused)


@pytest.mark.parametrize(
    "expression",
    [
        "text ~ text",
        "text + text",
        "text.encode() + text.encode()",
        "[text, text]",
        "dict(a=text, b=text)",
        "text.split('a')",
        "text.encode('utf-32')",
        "text.encode().hex()",
        "text | list",
        "text | tojson(true)",
        "text | map('upper') | join",
        "big * big",
        "double[1:]",
    ],
)
def test_a_value_is_weighed_even_if_it_is_never_printed(expression):
    jinja = f"{{% set unused = {expression} %}}done"
    assert render(jinja, text="aé", double="aa", big=2) == "done"
    with pytest.raises(LimitError, match="max_render_bytes"):
        render(jinja, text="aé" * 3000, double="a" * 2 * LARGEST, big=2**6000)


@pytest.mark.parametrize(
    "step", ["text[1:]", "text + ''", "text | center(1)", "items + []", "ns['text']"]
)
def test_values_that_are_dropped_count_towards_the_total(step):
    jinja = (
        "{% set ns = namespace(text=text) %}"
        f"{{% for _ in range(count) %}}{{% set unused = {step} %}}{{% endfor %}}done"
    )
    values = {"text": "a" * 9000, "items": [0] * 1100}
    assert render(jinja, count=200, **values) == "done"
    with pytest.raises(LimitError, match="bytes of values"):
        render(jinja, count=300, **values)


def test_the_prompt_is_bounded_as_a_whole():
    assert len(render("{{ a }}{{ a }}", a="a" * 4999)) == 9998
    with pytest.raises(LimitError, match="max_render_bytes"):
        render("{{ a }}{{ a }}", a="a" * 5000)


def test_a_templates_source_may_be_an_eighth_of_the_limit():
    assert len(render("a" * 1250)) == 1250
    with pytest.raises(LimitError, match="over 1250 characters"):
        render("a" * 1251)


@pytest.mark.parametrize(
    "jinja",
    [
        "{% macro m() %}{% endmacro %}{% set _ = m() %}",
        "{% set _ = short | length %}",
        "{% set _ = long[1:] %}",
    ],
)
def test_the_time_is_checked_outside_loops_too(jinja, monkeypatch):
    values = {"short": "a", "long": "a" * 5000}
    assert render(jinja, **values) == ""
    seconds = iter(range(0, 10**6, 10))
    clock = type("Clock", (), {"monotonic": seconds.__next__, "thread_time": seconds.__next__})
    monkeypatch.setattr(budget, "time", clock)
    with pytest.raises(LimitError, match="max_render_ms"):
        render(jinja, **values)


@pytest.mark.parametrize(
    ("jinja", "message"),
    [
        ("{{ namespace(_a=1) }}", "can't start with an underscore"),
        ("{% set ns = namespace() %}{% set ns.__class__ = 1 %}", "can't start with an underscore"),
        ("{{ namespace().__class__.name }}", "unsafe"),
        ("{{ namespace()['__class__'].name }}", "unsafe"),
        ("{% for _ in [1] %}{{ loop._iterator.name }}{% endfor %}", "unsafe"),
        ("{{ 'a'._marks.hex() }}", "unsafe"),
        ("{{ lipsum(1) }}", "undefined"),
    ],
)
def test_a_template_reaches_nothing_private(jinja, message):
    with pytest.raises(TokenizerError, match=message):
        render(jinja)


@pytest.mark.parametrize(
    ("messages", "options"),
    [
        ([{"content": "a" * 100}], {}),
        ([{"content": "é" * 100}], {}),
        ([{"content": b"a" * 100}], {}),
        ([], {"variables": {"a": "a" * 100}}),
        ([], {"tools": [{"a": "a" * 100}]}),
    ],
)
def test_a_chat_may_be_as_large_as_max_text_bytes(messages, options):
    size = read_request(messages, options, Limits()).size
    assert size > 100
    read_request(messages, options, Limits(max_text_bytes=size))
    with pytest.raises(LimitError, match="max_text_bytes"):
        read_request(messages, options, Limits(max_text_bytes=size - 1))


def test_copying_a_chat_stops_once_it_is_too_large():
    class Unread:
        def model_dump(self):
            pytest.fail("the copying went on")

    with pytest.raises(LimitError, match="max_text_bytes"):
        read_request([{"content": ["a" * 1000, Unread()]}], {}, Limits(max_text_bytes=1000))


@pytest.mark.parametrize(
    ("admitted", "refused", "message"),
    [(nested(63), nested(64), "max_json_depth"), (2**10_000 - 1, 2**10_000, "10000 bits")],
    ids=["depth", "integer"],
)
def test_a_chats_values_are_bounded(admitted, refused, message):
    read_request([{"content": admitted}], {}, Limits())
    with pytest.raises(LimitError, match=message):
        read_request([{"content": refused}], {}, Limits())


def test_a_message_cannot_finish_a_token_that_the_template_began():
    tokenizer = tokenizer_with({}).add_tokens([{"content": "<s>x", "special": True}])
    for content, start, expected in [("x", "<s>", ["<s>", "x"]), (">", "<s", ["<", "s", ">"])]:
        jinja = start + "{{ messages[0].content }}"
        assert Chat(tokenizer).encode([say("user", content)], jinja=jinja).tokens == expected


@pytest.mark.parametrize(
    ("variables", "expected"),
    [({"end_token": "<s>"}, 1), ({"end": "<s>"}, 0), ({"end_token": "<s> "}, 0)],
)
def test_only_a_variable_that_is_named_as_a_token_and_holds_one_makes_it(variables, expected):
    chat = Chat(tokenizer_with({}))
    jinja = "{{ messages[0].content }}{{ end }}{{ end_token }}"
    tokens = chat.encode([say("user", "a")], jinja=jinja, variables=variables).tokens
    assert tokens.count("<s>") == expected
