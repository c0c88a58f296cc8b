"""Reading replies as models really write them, and the ids at which they stop."""

import json

import pytest
from support.reply_templates import TEMPLATES, WITHOUT_CALLS, summary, tokenizer_for, tool

from pytok_port import Chat, ReplyParser, Tokenizer, TokenizerError
from pytok_port.chat.replies.reading import literals, scanner

TOOLS = [tool("tide", port="string"), tool("files:read")]
TIDE = ("tide", {"port": "Oban"})
OBJECT = '{"name": "tide", "args": {"port": "Oban"}}'
CALL = f"<act>{OBJECT}</act>"
RUN = "<run=tide><set=port>Oban</set></run>"
QUESTION = [{"role": "user", "content": "<muse>"}]


def parse(name, text, **options):
    return Chat(tokenizer_for(TEMPLATES[name])).parse(text, **{"tools": TOOLS} | options)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("object", f"<act>  \r\n{OBJECT}\n\n</act>\n"),
        ("object", f"<act>{OBJECT}"),
        ("object", f"{OBJECT}\n</act>"),
        ("object", f"<act>[{OBJECT}]</act>"),
        ("object", '<act>{"arguments": "{\\"port\\": \\"Oban\\"}", "name": "tide"}</act>'),
        ("object", f"{CALL}<|over|>{CALL}"),
        ("tags", f"<act>{RUN}</act>"),
        ("tags", f"{RUN}\n</act>"),
        ("tags", f"<act>{RUN}"),
        ("numbered", '<act>fn.tide:12<|q|>{"port": "Oban"}'),
        ("head", '[ACTS]tide[WITH]{"port": "Oban"}'),
        ("python", '<act>[ tide( port = "Oban", ) ]</act>'),
        ("raw_python", '<act>[tide(port="Oban")]</act>'),
        ("bare", '<|code|>{"type": "function", "name": "tide", "parameters": {"port": "Oban"}}'),
        ("sections", '<|on|>aside for=tools.tide <|kind|>json<|says|>{"port": "Oban"}'),
        ("sections", ' for=tools.tide<|on|>draft<|says|>{"port": "Oban"}<|over|>'),
    ],
)
def test_a_call_may_stray_from_the_template(name, text):
    tokenizer = tokenizer_for(TEMPLATES[name])
    for given in (text, tokenizer.encode(text).ids):
        assert summary(Chat(tokenizer).parse(given, tools=TOOLS)) == ("", None, [TIDE], [])


@pytest.mark.parametrize(
    ("name", "bad", "good"),
    [
        ("object", "<act>not JSON</act>", CALL),
        ("object", '<act>{"name": "tide", "args": {"port": "Oban"}</act>', CALL),
        ("object", '<act>{"name": "tide", "args": {"port": "Oban"}}, "days": 2}</act>', CALL),
        ("object", '<act>{"name": "tide", "port": "Oban"}</act>', CALL),
        ("object", '<act>{"name": "tide", "args": [1]}</act>', CALL),
        ("object", '<act>{"name": "tide", "args": {"port": NaN}}</act>', CALL),
        ("object", '<act>{"name": "tide", "args": {"port": 1e999}}</act>', CALL),
        ("object", '<act>{"name": "tide", "args": {"port": "\\q"}}</act>', CALL),
        ("object", '<act>{"name": "tide", "args": {"port": ' + "[" * 5000 + "</act>", CALL),
        ("object", '<act>{"name": "tide", "args": {"port": ' + "9" * 5000 + "}}</act>", CALL),
        ("tags", f"<act>{OBJECT}</act>", f"<act>{RUN}</act>"),
        ("head", "[ACTS]tide[WITH]{port: 1}", '[ACTS]tide[WITH]{"port": "Oban"}'),
    ],
    ids=lambda value: value[:50],
)
def test_a_malformed_call_is_kept_whole_and_spares_the_next(name, bad, good):
    reply = parse(name, bad + good)
    assert (summary(reply)[:3], reply.invalid) == (
        ("", None, [TIDE]),
        [{"text": bad, "reason": "syntax"}],
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("object", f"Send this:\n{OBJECT}\nand wait."),
        ("object", "Put it in a `<act>` tag, as the <act> tag is for calls. <ac"),
        ("tags", "An attribute such as <run=fast> is no call."),
        ("bare", '{"name": "tide", "height": 4}'),
        ("bare", '{"name": "tide", "parameters": {}} is how to call it.'),
        ("bare", 'See: {"name": "tide", "parameters": {}}'),
        ("python", "[tide(port='Oban')]"),
        ("sections", "for=ever is no header"),
    ],
)
def test_an_answer_that_only_looks_like_a_call_stays_content(name, text):
    padded = text + "." * scanner._LONGEST_HEADER * (name == "sections")
    assert summary(parse(name, padded)) == (padded, None, [], [])


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (f"<muse>Say {CALL} first</muse>Hi", {}, ("Hi", f"Say {CALL} first", [], [])),
        (f"<muse>I will\n{CALL}", {}, ("", "I will", [TIDE], [])),
        (f"<muse>I will\n{CALL} ok<|over|>", {}, ("ok", "I will", [TIDE], [])),
        (f"<muse>I will\n{CALL} ok", {"finish": "stop"}, ("ok", "I will", [TIDE], [])),
        (f"<muse>Say {CALL} or", {}, ("", f"Say {CALL} or", [], [])),
        (f"<muse>I will\n{CALL[:20]}", {}, ("", "I will", [], ["cut"])),
        (f"One.\n{CALL}Two.", {}, ("One.\nTwo.", None, [TIDE], [])),
        ('<act>{"name": "files:read"}</act>', {}, ("", None, [("files:read", {})], [])),
        (CALL, {"tools": None}, ("", None, [TIDE], [])),
        (CALL, {"tools": []}, ("", None, [], ["unknown_tool"])),
        ("</muse>\n\n    code\n", {}, ("    code\n", None, [], [])),
        ("a\ud800b", {}, ("a\ufffd\ufffd\ufffdb", None, [], [])),
    ],
)
def test_reasoning_content_and_calls_are_told_apart(text, options, expected):
    assert summary(parse("object", text, **options)) == expected


def test_a_model_may_repeat_a_call_in_reasoning_that_it_never_closes():
    assert summary(parse("object", f"<muse>{CALL}" * 1000)) == ("", None, [TIDE] * 1000, [])


@pytest.mark.parametrize("space", ["", " ", "\n"])
def test_bare_json_after_content_is_no_call_though_reasoning_stands_between(space):
    bare = '{"name": "tide", "parameters": {"port": "Oban"}}'
    assert summary(parse("bare", f"<muse>Hm</muse>{bare}")) == ("", "Hm", [TIDE], [])
    reply = parse("bare", f"Say:{space}<muse>Hm</muse>{bare}")
    assert summary(reply) == (f"Say:{space}{bare}", "Hm", [], [])


def test_the_prompt_tells_where_the_reply_starts():
    chat = Chat(tokenizer_for(TEMPLATES["object"]))
    options = {"add_generation_prompt": True, "variables": {"muse": True}}
    opened = chat.render(QUESTION, **options)
    for given in (options, {"prompt": opened}, {"prompt": chat.encode(QUESTION, **options)}):
        assert summary(chat.parse("Hm.</muse>Hi", **given))[:2] == ("Hi", "Hm.")
    closed = chat.render(QUESTION, add_generation_prompt=True)
    for prompt, text, expected in [
        (closed, "Hi", ("Hi", None, [], [])),
        ("<muse>\n", "Hm.", ("", "Hm.", [], [])),
        (opened + "So", " far</muse>Hi", ("Hi", " far", [], [])),
        (closed + "a <", " b", (" b", None, [], [])),
        (closed + CALL[:12], CALL[12:], ("", None, [TIDE], [])),
    ]:
        assert summary(chat.parse(text, prompt=prompt)) == expected


@pytest.mark.parametrize(
    ("schema", "written", "expected"),
    [
        ("string", "007", "007"),
        ("string", '"a"', '"a"'),
        ("string", "null", "null"),
        ("integer", "-7", -7),
        ("integer", "123_456", "123_456"),
        ("integer", str(10**30), 10**30),
        ("boolean", "True", True),
        ("array", "['a', None, '\\ud83d\\ude00\\x41']", ["a", None, "😀A"]),
        ({"type": ["string", "null"]}, "null", None),
        ({"type": ["string", "null"]}, "7", "7"),
        ({"anyOf": [{"type": "integer"}, {"type": "string"}]}, "7", 7),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"$ref": "#/properties/other"}, "1", "1"),
        ({"$ref": "#/properties/x"}, "1", 1),
        ("string", "a</set>b</set>\n</run>c\n", "a</set>b</set>\n</run>c\n"),
    ],
)
def test_the_schema_gives_the_type_of_an_untyped_value(schema, written, expected):
    text = f"<act><run=f><set=x>\n{written}\n</set></run></act>"
    ((_, found),) = summary(parse("tags", text, tools=[tool("f", x=schema, other="string")]))[2]
    assert json.dumps(found) == json.dumps({"x": expected})


def test_the_deepest_arguments_that_are_read_can_go_back_into_a_chat():
    chat = Chat(tokenizer_for(TEMPLATES["head"]))
    deep, deeper = (
        chat.parse('[ACTS]f[WITH]{"x": ' + "[" * n + "1" + "]" * n + "}")
        for n in (literals.MOST_DEPTH, literals.MOST_DEPTH + 1)
    )
    assert "[[1]]" in chat.render([*QUESTION, deep.message])
    assert summary(deeper)[2:] == ([], ["syntax"])


def test_why_a_reply_ended():
    tokenizer = tokenizer_for(TEMPLATES["object"])
    for text, options, of_text, of_ids in [
        ("Hi", {}, "stop", "length"),
        ("Hi", {"finish": "stop"}, "stop", "stop"),
        ("Hi", {"finish": "length"}, "length", "length"),
        ("Hi</s>more", {"finish": "length"}, "stop", "stop"),
        ("Hi STOP", {"stop": [" STOP"]}, "stop", "stop"),
        ("<muse>Hm", {}, "length", "length"),
        (CALL[:20], {}, "length", "length"),
        (CALL[:20] + "<|over|>", {}, "stop", "stop"),
        (CALL, {}, "tool_calls", "tool_calls"),
    ]:
        replies = (Chat(tokenizer).parse(x, **options) for x in (text, tokenizer.encode(text).ids))
        assert [reply.finish for reply in replies] == [of_text, of_ids], text


def test_a_stream_holds_back_only_what_is_still_open():
    parser = ReplyParser(tokenizer_for(TEMPLATES["object"]), stop=["END"], tools=TOOLS)
    pieces = ["Hi ", "<", "b> E", "Nx\n", "{", '"a', b"\xc3", b"\xa9", CALL[:-1], ">"]
    given = [[v if k == "content" else k for k, v in parser.feed(each)] for each in pieces]
    assert list(map("".join, given)) == [
        *["Hi ", "", "<b> ", "ENx", "", "", "", "", '\n{"aé', "tool_call"]
    ]


def test_a_stream_takes_no_piece_after_the_end():
    pieces = iter(["Hi<|over|>", "left"])
    events = list(Chat(tokenizer_for(TEMPLATES["object"])).stream(pieces))
    assert ([kind for kind, _ in events], list(pieces)) == (["content", "done"], ["left"])


def test_markers_that_the_vocabulary_lacks_are_matched_as_text():
    tokenizer = Tokenizer.load("openai-community/gpt2")
    ids = tokenizer.encode(f"<muse>Hm</muse> Ok {CALL}<|over|>no").ids
    reply = Chat(tokenizer).parse(ids, jinja=TEMPLATES["object"], tools=TOOLS)
    assert summary(reply) == ("Ok ", "Hm", [TIDE], [])


def test_a_template_with_no_calls_gives_the_rest_and_refuses_tools():
    chat = Chat(tokenizer_for(WITHOUT_CALLS))
    assert summary(chat.parse("<muse>Hm</muse>Hi<|over|>")) == ("Hi", "Hm", [], [])
    with pytest.raises(TokenizerError, match="how this model writes a tool call") as error:
        chat.parse("Hi", tools=TOOLS)
    assert error.value.kind == "template"


def test_reasoning_is_found_in_a_template_that_only_drops_it():
    jinja = "{% for m in messages %}{{ m.content.split('</think>')[-1] }}<|over|>{% endfor %}"
    assert summary(parse("object", "<think>Hm</think>Hi", jinja=jinja, tools=None))[:2] == (
        "Hi",
        "Hm",
    )


@pytest.mark.parametrize(
    "options", [{"stop": [""]}, {"stop": "a"}, {"stop": [1]}, {"finish": "eos"}, {"tool": []}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(TokenizerError, match=next(iter(options))):
        parse("object", "Hi", **options)


def test_ids_and_text_do_not_mix_and_a_finished_parser_is_closed():
    parser = ReplyParser(tokenizer_for(TEMPLATES["object"]))
    parser.feed("a")
    with pytest.raises(TokenizerError, match="either ids or text"):
        parser.feed(1)
    parser.finish()
    with pytest.raises(TokenizerError, match="already finished"):
        parser.feed("a")


OPEN_ENDED = TEMPLATES["object"].replace("{% endif %}<|over|>", "{% endif %}")
BY_VARIABLE = TEMPLATES["object"].replace(
    "{% endif %}<|over|>",
    "{% endif %}{{ '<|wait|>' if m.tool_calls and a is defined else '<|over|>' }}",
)


@pytest.mark.parametrize(
    ("template", "ends"),
    [
        (TEMPLATES["object"], ["<|over|>"]),
        (TEMPLATES["sections"], ["<|done|>", "<|wait|>"]),
        (OPEN_ENDED, ["<|user|>", "<|tool|>"]),
        (BY_VARIABLE, ["<|over|>", "<|wait|>"]),
    ],
    ids=["usual", "sections", "open-ended", "by a variable"],
)
def test_stop_ids_have_the_ends_of_turns_and_calls_and_eos(template, ends):
    tokenizer = tokenizer_for(template)
    assert Chat(tokenizer).stop_ids() == list(map(tokenizer.token_to_id, [*ends, "</s>"]))


def test_the_generation_config_adds_stop_ids_and_is_saved_whole(tmp_path):
    text = '{"eos_token_id": [65, -1, 99999], "top_k": 20}'
    tokenizer_for(TEMPLATES["object"], generation_config=text).save_folder(tmp_path)
    assert (tmp_path / "generation_config.json").read_text() == text
    chat = Chat(Tokenizer.load(tmp_path))
    assert chat.stop_ids()[2:] == [65, 99999]
    assert [chat.parse([66, stop, 66])[1] for stop in (65, 99999, 67)] == ["stop", "stop", "length"]

    (tmp_path / "generation_config.json").write_text('{"eos_token_id": "a"}')
    chat = Chat(Tokenizer.load(tmp_path))
    with pytest.raises(TokenizerError, match=r"generation_config\.json: eos_token_id: expected"):
        chat.stop_ids()


def test_a_reply_goes_back_into_a_template_that_refuses_text_beside_a_reasoned_call():
    refusal = "{{ raise_exception('no') if m.content and m.thinking and m.tool_calls }}"
    loop = "{% for m in messages %}"
    chat = Chat(tokenizer_for(TEMPLATES["sections"].replace(loop, loop + refusal)))
    sections = ["<|on|>draft<|says|>Hm", "<|on|>aside<|says|>Ok", "for=tools.now<|says|>{}"]
    message = chat.parse("<|over|><|from|>assistant".join(sections)).message
    prompt = chat.render([*QUESTION, message], on_loss="error")
    assert [text in prompt for text in ("Hm", "Ok", "tools.now")] == [True] * 3


def test_tags_may_nest_only_to_the_depth_of_json():
    def reasons(depth):
        tags = [f"k{number}" for number in range(depth)]
        opening = "".join(f"<|x|><{tag}>" for tag in tags)
        closing = "".join(f"<|x|></{tag}>" for tag in reversed(tags))
        return summary(parse("nested", f"<act>tide{opening}1{closing}</act>", tools=None))[3]

    assert (reasons(literals.MOST_DEPTH - 2), reasons(literals.MOST_DEPTH + 2)) == ([], ["syntax"])


def test_a_value_that_only_starts_like_a_literal_stays_text():
    reply = parse("tags", "<act><run=log><set=note>[1] and more</set></run></act>", tools=None)
    assert summary(reply)[2] == [("log", {"note": "[1] and more"})]


def test_an_unknown_name_outside_the_calls_tag_does_not_swallow_the_next_call():
    prose = "Write <run=sample><set=key>a value."
    assert summary(parse("tags", f"{prose}<act>{RUN}</act>")) == (prose, None, [TIDE], [])


def test_json_with_a_tools_name_and_other_keys_is_no_call():
    text = '{"name": "tide", "height": 3, "parameters": {"port": "Oban"}}'
    assert summary(parse("bare", text)) == (text, None, [], [])


def test_json_is_no_call_if_a_later_piece_goes_on_to_talk_about_it():
    text = '{"name": "tide", "parameters": {"port": "Oban"}}'
    parser = ReplyParser(tokenizer_for(TEMPLATES["bare"]), tools=TOOLS)
    parser.feed(text)
    parser.feed(" is how you call it.")
    _done, reply = parser.finish()[-1]
    assert summary(reply) == (f"{text} is how you call it.", None, [], [])
