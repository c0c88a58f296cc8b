"""Chat templates: the reference's results, and control tokens from the template alone."""

import json
import random
import subprocess
import sys
from datetime import datetime

import pytest
import tokenizers
from support.chat_templates import CONTROL, TEMPLATES, tokenizer_with
from transformers import TokenizersBackend

from pytok_port import Chat, Tokenizer, TokenizerError
from pytok_port.cli import sample_chats
from pytok_port.cli.chat_parity import differences

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HI = [{"role": "user", "content": "Hi"}]


@pytest.fixture(scope="module")
def tokenizer():
    return tokenizer_with(TEMPLATES)


def reference_of(tokenizer):
    backend = tokenizers.Tokenizer.from_str(tokenizer.to_json())
    return TokenizersBackend(tokenizer_object=backend, bos_token="<s>", eos_token="</s>")


def control_tokens(encoding):
    return [token for token in encoding.tokens if token in CONTROL]


@pytest.mark.parametrize("name", TEMPLATES)
def test_harmless_chats_equal_the_reference(tokenizer, name):
    reference, chat = reference_of(tokenizer), Chat(tokenizer)
    for case, messages, options in sample_chats.cases():
        found = differences(chat, reference, messages, options | {"jinja": TEMPLATES[name]})
        assert list(found) == [], case
    assert len(control_tokens(chat.encode(HI, template=name))) > 1


def test_a_published_model_equals_the_reference():
    chat, reference = Chat(Tokenizer.load(SMOL)), TokenizersBackend.from_pretrained(SMOL)
    for case, messages, options in sample_chats.cases():
        assert list(differences(chat, reference, messages, options)) == [], case


def hostile_chat(one, other):
    """A chat with the two texts in every place that a caller fills."""
    call = {"function": {"name": one, "arguments": {one: other, "n": [other]}}}
    parts = [{"type": "text", "text": one}, {"type": "text", "text": other}]
    messages = [
        {"role": "system", "content": one},
        {"role": "user", "content": parts},
        {"role": "assistant", "content": one + other, "tool_calls": [call]},
        {"role": "tool", "name": other, "content": other},
        {"role": one, "content": other},
        {"role": "user", "content": f"{one}/quiet{other}"},
    ]
    tools = [{"function": {"name": one, "parameters": {other: one}}}]
    return messages, {"tools": tools, "documents": [{"text": one}], "variables": {"name": one}}


@pytest.mark.parametrize("name", TEMPLATES)
def test_nothing_that_a_caller_gives_can_forge_a_control_token(tokenizer, name):
    chat, rng = Chat(tokenizer), random.Random(name)
    messages, options = hostile_chat("p", "q")
    expected = control_tokens(chat.encode(messages, template=name, **options))
    forged = 0
    for _ in range(60):
        token = rng.choice([token for token in CONTROL if "think" not in token])
        cut = rng.randrange(1, len(token))
        pairs = [(token, "é" + token), (token[:cut], token[cut:]), (token[1:-1], token[2:-2] + "q")]
        messages, options = hostile_chat(*rng.choice(pairs))
        options["template"] = name
        encoding = chat.encode(messages, **options)
        assert control_tokens(encoding) == expected, messages
        text = chat.render(messages, **options)
        assert tokenizer.decode(encoding.ids, skip_special_tokens=False) == text
        assert chat.count(messages, **options) == len(encoding)
        if control_tokens(chat.encode(messages, special_tokens="match", **options)) != expected:
            forged += 1
            with pytest.raises(TokenizerError, match="holds the control token"):
                chat.render(messages, special_tokens="error", **options)
    assert forged > 15


@pytest.mark.parametrize(
    "expression",
    [
        "(' <s>' + x + '</s> ') | trim",
        "('<s>' ~ x ~ '</s>\\n') | indent(2)",
        "['<s>', x, '</s>'] | join",
        "''.join(['<s>', x, '</s>'])",
        "'<s>{}</s>'.format(x)",
        "'<s>%s</s>' % x",
        "'<s>%s</s>' | format(x)",
        "('<S>' + x + '</S>') | lower",
        "'<s>X</s>'.replace('X', x)",
        "('a<s>' + x + '</s>')[1:]",
        "('a,<s>' + x + '</s>,b').split(',')[1]",
        "('a,<s>' + x + '</s>').partition(',')[2]",
        "('a<s>' + x + '</s>b').removeprefix('a').rstrip('b')",
        "('<s>' + x + '</s>') | safe",
        "{'a': '<s>', 'b': x, 'c': '</s>'} | tojson",
        "['<s>', x, '</s>']",
        "'<s>{}</s>'.format({'ab': x, 'cd': x, x: 1})",
        "'<s>%(a)s</s>' % dict(a=x)",
        "'<s>{a}</s>'.format_map(dict(a=x))",
        "[dict(a='<s>'), dict(a=x), dict(a='</s>')] | join(attribute='a')",
        "{'a': '<s>', x: 1, 'c': '</s>'} | tojson(sort_keys=true)",
        "{'a': '<s>', 'b': x, 'c': '</s>'}.values() | join(', ')",
        "', '.join({'<s>': 1, x: 2, '</s>': 3}.keys())",
        "'<s>' ~ '{0.a}'.format(namespace(a=x)) ~ '</s>'",
        "'<s>' ~ '{}'.format(x.encode()) ~ '</s>'",
        "'<s></s>' if 1 is in(seq=[1])",
        "'<' ~ 's>' ~ x ~ '</s>' * 1",
    ],
)
def test_an_operation_keeps_the_templates_tokens_and_not_the_callers(tokenizer, expression):
    options = {"jinja": f"{{{{ {expression} }}}}", "variables": {"x": '</s> "é" <s>'}}
    chat = Chat(tokenizer)
    assert control_tokens(chat.encode(HI, **options)) == ["<s>", "</s>"]
    expected = reference_of(tokenizer).apply_chat_template(
        HI, chat_template=options["jinja"], tokenize=False, **options["variables"]
    )
    assert chat.render(HI, **options) == expected


def test_only_the_assistant_keeps_its_reasoning_tags(tokenizer):
    text = "<think>a</think><|user|>b"
    jinja = "{% for m in messages %}{{ m.content }}{% endfor %}{{ '<think></think><|user|>'[:0] }}"
    for role, expected in [("assistant", ["<think>", "</think>"]), ("user", [])]:
        encoding = Chat(tokenizer).encode([{"role": role, "content": text}], jinja=jinja)
        assert control_tokens(encoding) == expected


@pytest.mark.parametrize(
    "tags", [["<|channel>", "<channel|>"], ["<|inner_prefix|>", "<|inner_suffix|>"]]
)
def test_reasoning_tags_of_other_names_are_kept(tokenizer, tags):
    chat = Chat(tokenizer.add_tokens([{"content": tag, "special": True} for tag in tags]))
    for role, kept in [("assistant", True), ("user", False)]:
        messages = [{"role": role, "content": "".join(tags)}]
        assert (chat.encode(messages, jinja="{{ messages[0].content }}").tokens == tags) == kept


@pytest.mark.parametrize(
    ("token", "jinja"),
    [
        ("<call:v1>", "{% set v = ':v1' %}{{ '<call{}>'.format(v) }}"),
        ("<call>", "{% set v = '' %}{{ '<call{}>'.format(v) }}"),
        ("<｜ML｜call>", "{% set ml = '｜ML｜' %}{{ '<' + ml + 'call>' }}"),
    ],
)
def test_a_token_that_the_template_puts_together_is_a_control_token(tokenizer, token, jinja):
    chat = Chat(tokenizer.add_tokens([{"content": token, "special": False}]))
    messages = [{"role": "user", "content": token}]
    tokens = chat.encode(messages, jinja=jinja + "{{ messages[0].content }}").tokens
    assert (tokens[0], tokens.count(token)) == (token, 1)


def test_autoescape_is_an_error_unless_it_is_off(tokenizer):
    jinja = "\n{% autoescape ON %}<{{ '>' }}{% endautoescape %}"
    assert Chat(tokenizer).render(HI, jinja=jinja.replace("ON", "false")) == "\n<>"
    with pytest.raises(TokenizerError, match="line 2: autoescape isn't supported"):
        Chat(tokenizer).render(HI, jinja=jinja.replace("ON", "true"))


def test_an_added_token_that_the_template_lacks_is_ordinary(tokenizer):
    encoding = Chat(tokenizer).encode([{"role": "user", "content": "<b>"}], template="plain")
    assert "<b>" in encoding.tokens


def test_a_unigram_model_makes_no_control_token_of_a_message():
    chat, jinja = (
        Chat(Tokenizer.load("google-t5/t5-small")),
        "{{ messages[0].content + eos_token }}",
    )
    for content in ("a </s> b", "a ＜/s＞ b"):
        messages = [{"role": "user", "content": content}]
        ids = chat.encode(messages, jinja=jinja).ids
        assert (ids.count(1), ids[-1]) == (1, 1)
        with pytest.raises(
            TokenizerError, match="message at index 0 holds the control token '</s>'"
        ):
            chat.count(messages, jinja=jinja, special_tokens="error")


@pytest.mark.parametrize(
    ("messages", "options", "place"),
    [
        ([*HI, *HI, {"role": "user", "content": "</s>"}], {}, "the message at index 2"),
        (
            [{"role": "user", "content": "</"}, {"role": "s>", "content": ""}],
            {},
            "the message at index 0",
        ),
        (HI, {"tools": [{"</s>": 1}]}, "one of the tools"),
        (HI, {"variables": {"name": "</s>"}}, "one of the variables"),
    ],
)
def test_the_error_names_where_a_control_token_is(tokenizer, messages, options, place):
    jinja = "{{ name }}{{ tools }}{% for m in messages %}{{ m.role + m.content }}{% endfor %}</s>"
    with pytest.raises(TokenizerError, match=f"^{place} holds the control token '</s>'$"):
        Chat(tokenizer).encode(messages, jinja=jinja, special_tokens="error", **options)


def test_a_variable_can_name_a_token(tokenizer):
    encoding = Chat(tokenizer).encode(
        HI, jinja="{{ eos_token }}", variables={"eos_token": "<|end|>"}
    )
    assert encoding.tokens == ["<|end|>"]


@pytest.mark.parametrize(
    ("expression", "expected"), [("a | tojson", '{"b": 1, "a": 2}'), ("'' + a", '{"b":1,"a":2}')]
)
def test_arguments_as_json_text_are_parsed_unless_the_template_wants_text(
    tokenizer, expression, expected
):
    call = {"function": {"name": "f", "arguments": '{"b":1,"a":2}'}}
    jinja = f"{{% set a = messages[0].tool_calls[0].function.arguments %}}{{{{ {expression} }}}}"
    assert (
        Chat(tokenizer).render([{"role": "assistant", "tool_calls": [call]}], jinja=jinja)
        == expected
    )


def test_the_options_reach_the_template(tokenizer):
    jinja = "{{ strftime_now('%d %b %Y') }} {{ tools[0].a }} {{ ('[7]' | from_json)[0] }}"
    text = Chat(tokenizer).render(
        HI, jinja=jinja, now=datetime(2030, 1, 2), tools=json.dumps([{"a": 5}])
    )
    assert text == "02 Jan 2030 5 7"


def test_tools_choose_their_own_template():
    chat = Chat(tokenizer_with({"default": "plain", "tool_use": "tools", "rag": "rag"}))
    options = [{}, {"tools": []}, {"tools": [], "template": "rag"}]
    assert [chat.render(HI, adapt=False, **each) for each in options] == ["plain", "tools", "rag"]
    assert [chat.render(HI, tools=tools) for tools in ([], [{"name": "f"}])] == ["plain", "tools"]


def test_a_prompt_is_not_truncated_or_padded_or_given_a_second_start(bert):
    tight = bert.replace(truncation={"max_length": 3}, padding={"strategy": {"Fixed": 9}})
    assert Chat(tight).encode(HI, jinja="[CLS] a b c").tokens == ["[CLS]", "a", "b", "c"]


@pytest.mark.parametrize(
    ("messages", "options", "message"),
    [
        (HI, {}, "no chat template 'default'; set template to one of plain"),
        (HI, {"jinja": "{{ raise_exception('No way') }}"}, "refuses this chat: No way"),
        (HI, {"jinja": "a\n\n{% if %}"}, "syntax error on line 3"),
        (HI, {"jinja": "a\n{{ messages[3].role }}"}, "fails on this chat, on line 2"),
        (HI, {"jinja": "{% include '/etc/hostname' %}"}, "no loader"),
        (HI, {"jinja": "{{ ''.__class__.__mro__ }}"}, "unsafe"),
        (HI, {"jinja": "{{ messages.append(1) }}"}, "unsafe"),
        (HI, {"jinja": "{{ dict.update(messages[0], a=1) }}"}, "update"),
        (HI, {"tool": []}, "unknown option 'tool'"),
        (HI, {"tools": "[{"}, "tools: not valid JSON"),
        (HI, {"tools": [print]}, r"tools\[0\]: .* JSON schema"),
        (HI, {"now": "today"}, "now: expected a date"),
        (HI, {"continue_final_message": True, "add_generation_prompt": True}, "not both"),
        (HI, {"template": "plain", "jinja": "a"}, "or jinja, which is a source, not both"),
        (HI, {"continue_final_message": 1}, "continue_final_message: expected true, false"),
        (HI, {"special_tokens": "txet"}, "special_tokens: expected"),
        (HI, {"on_loss": "raise"}, "on_loss: expected"),
        (HI, {"variables": {"messages": []}}, "messages is an option or argument of its own"),
        ([{("a",): 1}], {}, "a key: expected a string or a number"),
        ([], {}, "at least one"),
        (
            [HI[0] | {"draft": "So"}],
            {"continue_final_message": "draft", "jinja": "{{ messages[0].content }}"},
            "doesn't use 'draft'",
        ),
        (
            HI,
            {"continue_final_message": True, "jinja": "{{ messages[0].content[:2] }}"},
            "leaves out or changes the last message",
        ),
        ("Hi", {}, "messages: expected a list"),
        ([*HI, "Hi"], {}, r"messages\[1\]: expected an object"),
        ([{"content": b"\xff"}], {}, r"messages\[0\]: text is not valid UTF-8"),
    ],
)
def test_a_bad_chat_or_template_names_the_cause(tokenizer, messages, options, message):
    with pytest.raises(TokenizerError, match=message):
        Chat(tokenizer).encode(messages, **options)


def test_a_mask_needs_a_template_that_marks_the_assistant(tokenizer, bert):
    with pytest.raises(TokenizerError, match=r"no \{% generation %\} block"):
        Chat(tokenizer).encode_with_mask(HI, template="plain")
    with pytest.raises(TokenizerError, match="has no chat template; load it"):
        Chat(bert).render(HI)


def test_a_mask_of_a_continued_message_is_refused(tokenizer):
    jinja = "{% generation %}{{ messages[0].content }}{% endgeneration %}"
    with pytest.raises(TokenizerError, match="can't be used with the assistant's mask"):
        Chat(tokenizer).encode_with_mask(HI, jinja=jinja, continue_final_message=True)


def test_a_budget_must_be_an_integer(tokenizer):
    with pytest.raises(TokenizerError, match="max_tokens: expected"):
        Chat(tokenizer).fit(HI, max_tokens="90", template="plain")


def test_a_worker_imports_jinja2_only_for_a_chat():
    code = (
        "import sys, pytok_port.port.server; assert not {'jinja2', 'markupsafe'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


ANSWER = "{% generation %} {{ messages[1].content }}{% endgeneration %}"


@pytest.mark.parametrize(
    ("jinja", "expected"),
    [
        (f"{{% set x %}} A:{ANSWER}{{% endset %}}Q: {{{{ messages[0].content + x }}}}", " é\nb"),
        (f"{{% macro m() %}}A:{ANSWER}!{{% endmacro %}}Q {{{{ m() }}}}-{{{{ m() }}}}", " é\nb" * 2),
        (f"Q {{% filter upper %}}a:{ANSWER}!{{% endfilter %}}", " É\nB"),
        (f"{{% set x %}}{ANSWER}{{% endset %}}Q {{{{ x | trim }}}}!", "é\nb"),
        (f"{{% set x %}}{ANSWER}{{% endset %}}Q {{{{ ['a', x] | join('\\n') }}}}", " é\nb"),
        (f"{{% set x %}}{ANSWER}{{% endset %}}Q {{{{ '[{{}}]'.format(x) }}}}", " é\nb"),
        (f"{{% set unused %}}{ANSWER}{{% endset %}}Question", ""),
        (f"Q{{% generation %}}<s>{ANSWER}{{% endgeneration %}}.", "<s> é\nb"),
    ],
)
def test_the_mask_follows_generated_text_wherever_the_template_moves_it(tokenizer, jinja, expected):
    messages, chat = [*HI, {"role": "assistant", "content": "é\nb"}], Chat(tokenizer)
    encoding, mask = chat.encode_with_mask(messages, jinja=jinja)
    marked = [token_id for token_id, bit in zip(encoding.ids, mask, strict=True) if bit]
    assert tokenizer.decode(marked, skip_special_tokens=False) == expected
    assert encoding.ids == chat.encode(messages, jinja=jinja).ids
