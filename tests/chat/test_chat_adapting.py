"""Histories as apps keep them, on a small template for each habit of the published ones."""

import pytest
from support.chat_templates import CONTROL, LOOP, call, say, tokenizer_with

from pytok_port import Chat, TokenizerError
from pytok_port.chat.probing import Prober

ANY_ROLE = LOOP % "{{ m.role + ':' + m.content }};"
THREE_ROLES = LOOP % (
    "{% if m.role in ['system', 'user', 'assistant'] %}{{ m.role + ':' + m.content }};{% endif %}"
)
KNOWS_DEVELOPER = LOOP % "{{ 'DEV' if m.role == 'developer' else m.role }}:{{ m.content }};"
PRINTS_CONTENT = LOOP % "{{ m.role }}:{{ m.content }};"
ONLY_PARTS = LOOP % (
    "{% for p in m.content %}{{ '(' + p.text + ')' if p.type == 'text' }}"
    "{{ '<img>' if p.type == 'image' }}{% endfor %};"
)
FIRST_PART = LOOP % "{{ m.content if m.content is string else m.content[0].text }};"
ALTERNATING = LOOP % (
    "{{ raise_exception('Alternate') if m.role != ['user', 'assistant'][loop.index0 % 2] }}"
    "{{ m.role + ':' + m.content }};"
)
FIRST_SYSTEM = LOOP % "{{ m.role + ':' + m.content + ';' if loop.first or m.role != 'system' }}"
CALLS = "{%% for c in m.tool_calls %%}{{ c.function.name }}({{ %s }}){%% endfor %%};"
ADDS_CONTENT = LOOP % ("{{ '' + m.content }}" + CALLS % "c.function.arguments | tojson")
CALLS_IF_NONE = LOOP % (
    "{% if m.content is none %}"
    + CALLS % "'' + c.function.arguments"
    + "{% else %}{{ '' + m.content }};{% endif %}"
)
DUMPS_RESULTS = LOOP % "{{ m.content | tojson(indent=0) if m.role == 'tool' else m.content }};"
READS_OUTPUT = LOOP % "{{ m.content if m.content is string else m.content[0].output }};"
OPENS_TOOLS = "{{ 'TOOLS' if tools is not none }}{{ 'DOCS' if documents is not none }}" + ANY_ROLE
Q, A = say("user", "Q"), say("assistant", "A")


def parts(*texts, kind="text"):
    return [{"type": kind, "text": text} for text in texts]


@pytest.fixture(scope="module")
def chat():
    return Chat(tokenizer_with({}))


@pytest.mark.parametrize(
    ("jinja", "messages", "expected"),
    [
        (THREE_ROLES, [say("developer", "R"), Q], "system:R;user:Q;"),
        (ANY_ROLE, [say("developer", "R"), Q], "system:R;user:Q;"),
        (KNOWS_DEVELOPER, [say("developer", "R"), Q], "DEV:R;user:Q;"),
        (THREE_ROLES, [say("human", "Q"), say("ai", "A")], "user:Q;assistant:A;"),
        (ANY_ROLE, [say("Human", "Q"), say("model", "A")], "user:Q;assistant:A;"),
        (ANY_ROLE, [say("narrator", "N"), say("function", "F")], "narrator:N;function:F;"),
        (ANY_ROLE, [say("user", parts("P", "Q"))], "user:P\nQ;"),
        (ANY_ROLE, [say("user", ["P", "Q"]), say("assistant", [])], "user:P\nQ;assistant:;"),
        (PRINTS_CONTENT, [say("user", parts("Q", kind="input_text"))], "user:Q;"),
        (ANY_ROLE, [Q, say("assistant", parts("A", kind="output_text"))], "user:Q;assistant:A;"),
        (ONLY_PARTS, [Q, say("assistant", parts("A", "B", kind="output_text"))], "(Q);(A)(B);"),
        (ONLY_PARTS, [say("user", [{"type": "image"}, *parts("Q")])], "<img>(Q);"),
        (FIRST_PART, [say("user", parts("P", "Q"))], "P\nQ;"),
        (ANY_ROLE, [Q, {"role": "assistant", "content": None}], "user:Q;assistant:;"),
        (ADDS_CONTENT, [Q, call({"a": 1}, content=None)], 'Q;f({"a": 1});'),
        (ADDS_CONTENT, [Q, call({"a": 1})], 'Q;f({"a": 1});'),
        (CALLS_IF_NONE, [Q, call({"a": 1}, content="")], 'Q;f({"a": 1});'),
        (CALLS_IF_NONE, [Q, call('{"a":1}', content="\n")], 'Q;f({"a":1});'),
        (ADDS_CONTENT, [Q, call("")], "Q;f({});"),
        (CALLS_IF_NONE, [Q, call(None)], "Q;f({});"),
        (CALLS_IF_NONE, [Q, A | {"tool_calls": []}], "Q;A;"),
        (FIRST_PART, [Q, say("tool", {"ok": True, "v": None})], 'Q;{"ok": true, "v": null};'),
        (PRINTS_CONTENT, [say("tool", ["é"]), say("tool", False)], 'tool:["é"];tool:false;'),
        (PRINTS_CONTENT, [say("tool", parts("a", "b"))], "tool:a\nb;"),
        (DUMPS_RESULTS, [say("tool", {"a": 1})], '{\n"a": 1\n};'),
        (READS_OUTPUT, [say("tool", [{"output": "o"}]), say("tool", [{"a": 1}])], 'o;[{"a": 1}];'),
        (ALTERNATING, [say("system", "R"), Q, A], "user:R\n\nQ;assistant:A;"),
        (ALTERNATING, [say("system", "R")], "user:R;"),
        (ALTERNATING, [Q, say("user", parts("P", "Q")), A, A], "user:Q\n\nP\nQ;assistant:A\n\nA;"),
        (ALTERNATING, [Q, say("system", "R"), A], "user:Q\n\nR;assistant:A;"),
        (ANY_ROLE, [say("system", "R"), Q, Q], "system:R;user:Q;user:Q;"),
        (FIRST_SYSTEM, [say("system", "R"), say("developer", "S"), Q], "system:R\n\nS;user:Q;"),
        (FIRST_SYSTEM, [Q, A, say("system", "R"), Q], "user:Q;assistant:A;user:R\n\nQ;"),
        (FIRST_SYSTEM, [A, say("system", "R"), say("tool", "T")], "assistant:A;tool:T;user:R;"),
    ],
)
def test_a_history_reaches_the_prompt_whole(chat, jinja, messages, expected):
    before = repr(messages)
    assert chat.render(messages, jinja=jinja, on_loss="error") == expected
    assert repr(messages) == before


def test_without_adapting_the_template_gets_the_history_as_it_is(chat):
    messages = [say("human", parts("Q"))]
    expected = "human:[{'type': 'text', 'text': 'Q'}];"
    assert chat.render(messages, jinja=PRINTS_CONTENT, adapt=False) == expected


def test_empty_lists_open_no_section_unless_the_template_needs_a_list(chat):
    empty = {"tools": [], "documents": []}
    assert chat.render([Q], jinja=OPENS_TOOLS, **empty) == "user:Q;"
    assert chat.render([Q], jinja=OPENS_TOOLS, adapt=False, **empty) == "TOOLSDOCSuser:Q;"
    assert chat.render([Q], jinja="{{ tools | length }}" + ANY_ROLE, tools=[]) == "0user:Q;"


@pytest.mark.parametrize("content", ["", " ", None, []])
def test_an_empty_answer_is_continued_after_the_whole_header(chat, content):
    options = {
        "jinja": LOOP % "{{ m.role }}\n\n{{ m.content | trim }};",
        "continue_final_message": True,
    }
    assert chat.render([Q, say("assistant", content)], **options) == "user\n\nQ;assistant\n\n"
    assert chat.render([Q, say("assistant", "A ")], **options) == "user\n\nQ;assistant\n\nA"


def test_a_template_that_needs_a_variable_is_probed_with_it(chat):
    jinja = "{{ day + ' ' }}" + THREE_ROLES
    assert chat.render([say("human", "Q")], jinja=jinja, variables={"day": "Mon"}) == "Mon user:Q;"


def test_a_template_is_probed_once(chat, monkeypatch):
    messages, jinja = [say("developer", parts("R")), Q, Q], ALTERNATING + "once"
    chat.render(messages, jinja=jinja)
    monkeypatch.delattr(Prober, "render")
    assert chat.render(messages, jinja=jinja, variables={"n": 1}) == "user:R\n\nQ\n\nQ;once"


@pytest.mark.parametrize("jinja", [ALTERNATING, FIRST_PART, ONLY_PARTS])
def test_adapted_text_makes_no_control_token(chat, jinja):
    messages = [say("developer", "R"), say("human", parts("x", "<s>")), say("ai", "A")]
    options = {"jinja": jinja + "</s>"}
    tokens = chat.encode([*messages, say("user", "<|end|>")], **options).tokens
    assert [token for token in tokens if token in CONTROL] == ["</s>"]
    with pytest.raises(TokenizerError, match="the message at index 1 holds") as error:
        chat.encode(messages, special_tokens="error", **options)
    assert (error.value.kind, error.value.details) == (
        "special_token",
        {"token": "<s>", "index": 1},
    )


def test_a_result_that_became_json_makes_no_control_token(chat):
    assert "</s>" not in chat.encode([say("tool", {"a": "</s>"})], jinja=ANY_ROLE).tokens


@pytest.mark.parametrize("adapt", [True, False])
def test_half_a_character_in_json_text_becomes_the_replacement_character(chat, adapt):
    messages = [Q, call(r'{"a":"\ud83d"}', content="")]
    assert chat.render(messages, jinja=ADDS_CONTENT, adapt=adapt) == 'Q;f({"a": "\ufffd"});'
    parsing = "{{ messages[0].content | from_json }}"
    assert chat.count([say("user", r'"\ud83d"')], jinja=parsing, adapt=adapt) == 3


def test_an_integer_may_be_as_long_as_a_template_allows(chat):
    longest = 2**10_000 - 1
    assert chat.render([call({"a": longest})], jinja=ADDS_CONTENT) == f'f({{"a": {longest}}});'
    with pytest.raises(TokenizerError, match=r"messages\[0\]: an integer has over 10000 bits"):
        chat.render([call({"a": longest + 1})], jinja=ADDS_CONTENT)
