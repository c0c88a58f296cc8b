"""What doesn't reach the prompt is told, and nothing else is."""

import json
import random

import pytest
from support.chat_templates import LOOP, TEMPLATES, call, say, tokenizer_with

from pytok_port import Chat, TokenizerError

TEXT_ONLY = LOOP % "{{ m.role + ':' + m.content }};"
NO_RESULTS = LOOP % "{{ m.role + ':' + m.content + ';' if m.role in ['user', 'assistant'] }}"
FIRST_CALL = LOOP % "{{ m.content }}{{ m.tool_calls[0].function | tojson if m.tool_calls }};"
NAMES_ONLY = LOOP % "{{ m.content }}{% for c in m.tool_calls %}{{ c.function.name }}{% endfor %};"
DROPS_REASONING = LOOP % (
    "{{ m.content.split('</think>')[-1] if m.role == 'assistant' else m.content }};"
)
CUTS_AT_CALL = LOOP % "{{ m.content.split('[CALL]')[0] }};"
TAKES_IMAGES = LOOP % (
    "{% for p in m.content %}{{ p.text if p.type == 'text' else '<img>' if p.type == 'image' }} "
    "{% endfor %}"
)
Q, A = say("user", "Q"), say("assistant", "A")
TEXT, IMAGE = {"type": "text", "text": "Q"}, {"type": "image"}
TOOLS = [{"function": {"name": "f"}}, {"function": {"name": "g"}}]
TWO_CALLS = say("assistant", tool_calls=call({})["tool_calls"] * 2)


@pytest.fixture(scope="module")
def chat():
    return Chat(tokenizer_with({}))


@pytest.mark.parametrize(
    ("jinja", "messages", "options", "lost", "index"),
    [
        (NO_RESULTS, [Q, say("narrator", "N")], {}, "message", 1),
        # The lost text is in the prompt by chance, or is that of another message.
        (NO_RESULTS, [Q, say("narrator", "user")], {}, "message", 1),
        (NO_RESULTS, [say("narrator", "Q"), Q], {}, "message", 0),
        (NO_RESULTS, [say("human", "Q")], {"adapt": False}, "message", 0),
        (LOOP % "{{ m.content[:20] }}", [say("user", "a" * 21)], {}, "message", 0),
        (NO_RESULTS, [Q, A, say("tool", "42")], {}, "result", 2),
        (NO_RESULTS, [Q, A, say("tool", {"n": 42})], {}, "result", 2),
        (TEXT_ONLY, [Q, call({}, content=None)], {}, "call", 1),
        (FIRST_CALL, [Q, TWO_CALLS], {}, "call", 1),
        (NAMES_ONLY, [Q, call({"n": 1})], {}, "call", 1),
        (TEXT_ONLY, [Q, A | {"function_call": {"name": "f"}}], {}, "call", 1),
        (TEXT_ONLY, [Q, say("assistant", [{"type": "tool_use", "name": "f"}])], {}, "call", 1),
        (NO_RESULTS, [Q, {"type": "function_call_output", "output": "42"}], {}, "result", 1),
        (TEXT_ONLY, [say("user", [TEXT, IMAGE])], {}, "part", 0),
        (TAKES_IMAGES, [Q, A, say("user", [IMAGE, {"type": "audio"}])], {}, "part", 2),
        (TEXT_ONLY, [Q], {"tools": TOOLS}, "tools", None),
        ("{{ tools[0] }}" + TEXT_ONLY, [Q], {"tools": TOOLS}, "tools", None),
        (TEXT_ONLY, [Q], {"documents": [{"text": "Q"}]}, "documents", None),
        (DROPS_REASONING, [Q, say("ai", "The tag </think> ends", thinking="")], {}, "message", 1),
        (CUTS_AT_CALL, [Q, say("assistant", "Write [CALL] here")], {}, "message", 1),
    ],
)
def test_a_loss_is_named(chat, jinja, messages, options, lost, index):
    for method in (chat.render, chat.encode, chat.count):
        with pytest.raises(TokenizerError, match="the chat template leaves out") as error:
            method(messages, jinja=jinja, on_loss="error", **options)
        details = {"lost": lost} | ({} if index is None else {"index": index})
        assert (error.value.kind, error.value.details) == ("lost", details)
        assert index is None or f"at index {index}" in str(error.value)


@pytest.mark.parametrize(
    ("jinja", "messages", "options"),
    [
        (LOOP % "{{ m.content | trim }}", [say("user", " Q\n"), A], {}),
        (LOOP % "{{ m.content | tojson }}", [say("user", 'a "b"\n')], {}),
        (LOOP % "{{ m.content | upper | e }}", [say("user", "a < b")], {}),
        (LOOP % "{{ m.content.replace('/quiet', '') }}", [say("user", "a /quiet b")], {}),
        (NO_RESULTS, [Q, say("tool", " ")], {}),
        (DROPS_REASONING, [Q, say("assistant", "The tag </think> ends it")], {}),
        (DROPS_REASONING, [Q, say("assistant", "<think>hm</think>")], {}),
        (DROPS_REASONING, [Q, say("assistant", "<think>hm</think>A", thinking="hm")], {}),
        (TEXT_ONLY, [Q, A | {"reasoning_content": "hm", "id": 7}], {}),
        (TEXT_ONLY, [Q, say("assistant", [{"type": "thinking", "thinking": "hm"}, TEXT])], {}),
        (FIRST_CALL, [Q, call('{"n": 1}'), say("tool", {"n": [1]})], {}),
        (NAMES_ONLY, [Q, call("")], {}),
        (TAKES_IMAGES, [say("user", [IMAGE]), A, say("user", [IMAGE, TEXT])], {}),
        ("{{ tools | tojson }}" + TEXT_ONLY, [Q], {"tools": TOOLS}),
        ("{{ documents[0].text }}" + TEXT_ONLY, [Q], {"documents": [{"id": "long", "text": "T"}]}),
        (LOOP % "{{ m.content }}", [Q, A], {"continue_final_message": True}),
    ],
)
def test_there_is_no_false_alarm(chat, jinja, messages, options):
    given = {"jinja": jinja, **options}
    expected = chat.render(messages, on_loss="ignore", **given)
    assert chat.render(messages, on_loss="error", **given) == expected


def test_a_warning_comes_once_for_each_template_and_kind_and_quotes_nothing(chat, caplog):
    messages = [say("user", "secret"), call({"secret": "secret"}, name="secret")]
    chat.count(messages, jinja=TEXT_ONLY + "1", on_loss="ignore")
    assert caplog.messages == []
    for jinja, tools in [("1", None), ("1", None), ("1", TOOLS), ("2", None)]:
        chat.count(messages, jinja=TEXT_ONLY + jinja, tools=tools)
    assert [("call" in each, "tools" in each) for each in caplog.messages] == [
        (True, False),
        (False, True),
        (True, False),
    ]
    assert "secret" not in caplog.text


def test_fit_tells_only_the_losses_of_what_it_keeps_by_the_callers_indices(chat):
    messages = [say("user", "a" * 50), call({}), Q, A, say("user", "R"), say("narrator", "N")]
    options = {"jinja": NO_RESULTS, "on_loss": "error", "max_tokens": 30}
    assert chat.fit(messages[:5], **options).messages == messages[2:5]
    with pytest.raises(TokenizerError, match=r"^[^;]* at index 5$"):
        chat.fit(messages, **options)


def random_value(rng, depth=0):
    keys = ["role", "content", "type", "text", "tool_calls", "function", "name", "arguments"]
    keys += ["id", "output", "thinking"]
    leaves = [
        None,
        True,
        7,
        1.5,
        "",
        "a",
        "user",
        "tool",
        "assistant",
        "developer",
        "text",
        "image",
    ]
    leaves += ["tool_result", "function_call", r'{"a": "\ud83d"}', "[" * 3000, "</think>"]
    leaves += ['{"a":' * 400 + "1" + "}" * 400, json.dumps({"a": 10**400}), '{"a": NaN}']
    match rng.randrange(4 if depth < 4 else 2):
        case 2:
            return [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
        case 3:
            return {key: random_value(rng, depth + 1) for key in rng.sample(keys, rng.randrange(5))}
    return rng.choice(leaves)


def random_message(rng):
    role = rng.choice(["system", "developer", "user", "ai", "assistant", "tool", random_value(rng)])
    others = [call(random_value(rng)), {"tool_calls": random_value(rng)}, {}, {}]
    others += [
        {"type": random_value(rng), "output": random_value(rng), "call_id": random_value(rng)}
    ]
    return rng.choice(others) | say(role, random_value(rng))


@pytest.mark.parametrize("jinja", [*TEMPLATES.values(), FIRST_CALL, NO_RESULTS, TAKES_IMAGES])
def test_no_history_gives_an_error_that_is_not_ours(chat, jinja):
    rng, encoded = random.Random(jinja), 0
    for _ in range(400):
        messages = [random_message(rng) for _ in range(rng.randint(1, 4))]
        options = {"jinja": jinja, "special_tokens": rng.choice(["text", "error"])}
        options |= {"adapt": rng.random() < 0.8, "continue_final_message": rng.random() < 0.2}
        try:
            encoded += len(chat.encode(messages, **options)) >= 0
            chat.fit(messages, max_tokens=rng.randrange(200), **options)
        except TokenizerError:
            continue
    assert encoded > 40
