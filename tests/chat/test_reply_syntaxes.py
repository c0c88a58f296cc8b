"""Each template's own replies read back: whole, split anywhere, cut anywhere and damaged."""

import pickle
import random
from functools import cache

import pytest
from support.reply_templates import TEMPLATES, summary, tokenizer_for, tool

from pytok_port import Chat, ReplyParser
from pytok_port.chat.replies.reading import scanner

NUMBERS = {"type": "array", "items": {"type": "integer"}}
INNER = {"type": "object", "properties": {"a": NUMBERS, "z": {"type": "string"}}}
TOOLS = [
    tool("tide", port="string", days="integer"),
    tool("log.add", code="string", text="string", inner=INNER, ok="boolean", share="number"),
    tool("now"),
]
TIDE = ("tide", {"port": "Oban", "days": 3})
TEXT = ' He said "it\'s </act> & <act>", a\\b\n  船 👩‍🚀 {x} </muse> 123_456\n'
LOG = (
    "log.add",
    {"code": "007", "text": TEXT, "inner": {"a": [1, -2], "z": "12"}, "ok": True, "share": 0.5},
)
QUESTION = {"role": "user", "content": "When?"}
pytestmark = pytest.mark.parametrize("name", TEMPLATES)


@cache
def model(name):
    tokenizer = tokenizer_for(TEMPLATES[name])
    return tokenizer, Chat(tokenizer)


def written(name, content, reasoning, calls):
    """The reply that the template writes, as text and as ids."""
    tokenizer, chat = model(name)
    tool_calls = [
        {"id": f"ownid000{n}", "function": {"name": each, "arguments": arguments}}
        for n, (each, arguments) in enumerate(calls)
    ]
    message = {"content": content, "reasoning_content": reasoning, "tool_calls": tool_calls}
    whole = chat.render([QUESTION, {"role": "assistant"} | message])
    text = whole.removeprefix(chat.render([QUESTION], add_generation_prompt=True))
    return text, tokenizer.encode(text).ids


def fullest(name):
    # A call with no opener can only start the content.
    return "" if name == "bare" else "One moment.", "Let me\nsee", [LOG, ("now", {}), TIDE]


def test_its_own_replies_read_back_and_go_into_the_history(name):
    chat = model(name)[1]
    answer = 'Use {"name": "tide"}, or <b>.\n\n  Indented.'
    for expected in ((answer, None, []), ("Noon.", "Hm.", []), ("", None, [TIDE]), fullest(name)):
        for given in written(name, *expected):
            reply = chat.parse(given, tools=TOOLS)
            assert summary(reply) == (*expected, [])
            assert reply.finish == ("tool_calls" if expected[2] else "stop")
        again = chat.render([QUESTION, reply.message], on_loss="error")
        assert summary(
            chat.parse(again.partition("assistant")[2].removeprefix("|>"), tools=TOOLS)
        ) == summary(reply)


def test_the_ids_of_calls_are_the_models_own_or_made_up(name):
    text, _ = written(name, "", None, [TIDE, TIDE])
    ids = [call["id"] for call in model(name)[1].parse(text, tools=TOOLS).message["tool_calls"]]
    assert (ids == ["ownid0000", "ownid0001"]) == ("ownid" in text)
    assert [len(each) for each in set(ids) if each.isascii() and each.isalnum()] == [9, 9]


def test_no_cut_gives_a_wrong_call_or_loses_a_started_one(name):
    chat, (_, _, calls) = model(name)[1], fullest(name)
    text, ids = written(name, *fullest(name))
    for stop in range(len(text)):
        _, _, found, reasons = summary(chat.parse(text[:stop], tools=TOOLS))
        assert found == calls[: len(found)]
        assert len(found) + len(reasons) > 0 or "007" not in text[:stop]
    for stop in range(len(ids) - 2):
        reply = chat.parse(ids[:stop], tools=TOOLS)
        assert summary(reply)[2] == calls[: len(reply.message["tool_calls"])]
        assert reply.finish == ("tool_calls" if reply.message["tool_calls"] else "length")
    inside = text[: text.index("Oban")]
    assert summary(chat.parse(inside, tools=TOOLS))[2:] == (calls[:2], ["cut"])


def test_a_call_to_an_unknown_tool_is_invalid(name):
    for given in written(name, "", None, [("rm", {"path": "/tmp"}), TIDE]):
        reply = model(name)[1].parse(given, tools=TOOLS)
        assert summary(reply) == ("", None, [TIDE], ["unknown_tool"])
        assert "/tmp" in reply.invalid[0]["text"]


def test_a_call_in_ordinary_tokens_is_a_quotation(name):
    tokenizer, chat = model(name)
    text = "Like so:\n" + written(name, "", None, [TIDE])[0].strip()
    ids = [*tokenizer.encode(text.replace("<", "\0").replace("[", "\1")).ids]
    hidden = dict(zip(tokenizer.encode("\0\1").ids, tokenizer.encode("<[").ids, strict=True))
    assert summary(chat.parse([hidden.get(n, n) for n in ids], tools=TOOLS)) == (text, None, [], [])


def damaged(rng, whole):
    for _ in range(rng.randrange(4)):
        at, other = rng.randrange(len(whole) + 1), rng.randrange(len(whole) + 1)
        kept = whole[other : other + rng.choice([0, 1, 8, 60])]
        whole = whole[:at] + kept + whole[at + rng.choice([0, 1, 5, 40]) :]
    return whole


def test_any_split_of_any_reply_gives_the_result_of_the_whole(name):
    (tokenizer, chat), rng = model(name), random.Random(name)
    text, ids = written(name, *fullest(name))
    for round_ in range(60):
        whole = damaged(rng, ids if round_ % 2 else text.encode())
        options = {"tools": TOOLS, "stop": rng.choice([[], [], ["Oban", "ba"], ["see\n</m"]])}
        parser, events, at = ReplyParser(tokenizer, **options), [], 0
        while at < len(whole):
            size = rng.choice([1, 1, 2, 7])
            events += parser.feed(whole[at : at + size])
            at += size
        *events, (_, done) = events + parser.finish()
        expected = chat.parse(whole, **options)
        assert (summary(done), done[1:]) == (summary(expected), expected[1:])
        of = {
            kind: [v for k, v in events if k == kind]
            for kind in ("content", "reasoning", "tool_call")
        }
        assert ("".join(of["content"]), "".join(of["reasoning"]) or None) == summary(done)[:2]
        assert of["tool_call"] == done.message["tool_calls"]


def test_a_parser_is_pickled_in_the_middle_of_a_call(name):
    _, ids = written(name, *fullest(name))
    parser = ReplyParser(model(name)[0], tools=TOOLS)
    for each in ids[:250]:
        parser.feed(each)
    copy = pickle.loads(pickle.dumps(parser))
    copy.feed(ids[250:])
    assert summary(copy.finish()[-1][1]) == (*fullest(name), [])


def test_a_long_call_is_scanned_a_few_times_and_given_at_its_end(name, monkeypatch):
    sizes, run = [], scanner.Scanner.run

    def counted(self):
        sizes.append(len(self._cursor.text))
        return run(self)

    long = ("tide", {"port": "a line of text\n" * 3000})
    text = written(name, "", None, [long])[0]
    parser = ReplyParser(model(name)[0], tools=TOOLS)
    monkeypatch.setattr(scanner.Scanner, "run", counted)
    events = [event for at in range(0, len(text), 4) for event in parser.feed(text[at : at + 4])]
    assert [kind for kind, _ in events] == ["tool_call"]
    assert sum(sizes) < 10 * len(text)
