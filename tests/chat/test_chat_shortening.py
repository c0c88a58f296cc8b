"""Fitting an agent's history by shortening it, and `truncate` with a marker. A byte is a token."""

import json
import random
from dataclasses import dataclass

import pytest
from support.chat_templates import LOOP, call, say, tokenizer_with

from pytok_port import Chat, TokenizerError
from pytok_port.unicode import graphemes

MARKER = "\n[…]\n"
# It takes all three shapes of calls, and escapes results.
AGENT = (
    LOOP
    % "{{ m.content if m.role in ['system', 'user'] and m.content is string else m | tojson }};"
)
SYSTEM = say("system", "Be brief.")
SHAPES = {
    "chat": lambda n, given, text: [call(given, n), say("tool", text, tool_call_id=n)],
    "responses": lambda n, given, text: [
        {"type": "function_call", "call_id": n, "arguments": json.dumps(given)},
        {"type": "function_call_output", "call_id": n, "output": text},
    ],
    "anthropic": lambda n, _given, text: [
        say("assistant", [{"type": "tool_use", "id": n}]),
        say("user", [{"type": "tool_result", "tool_use_id": n, "content": text}]),
    ],
}


@pytest.fixture(scope="module")
def chat():
    return Chat(tokenizer_with({"default": AGENT}))


def fit(chat, messages, max_tokens, **options):
    return chat.fit(messages, max_tokens=max_tokens, on_loss="ignore", **options)


def random_text(rng, most):
    return "".join(
        rng.choices(["ab ", "é", '"', "👩‍🚀", "\n"], [9, 1, 1, 1, 1], k=rng.randrange(most) + 1)
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_any_last_turn_is_made_to_fit(chat, shape):
    rng = random.Random(shape)
    for _ in range(60):
        messages, partners = [SYSTEM], {}
        for _ in range(rng.randint(1, 3)):
            last_turn = len(messages)
            messages.append(say("user", random_text(rng, rng.choice([20, 900]))))
            for _ in range(rng.randrange(9)):
                partners[len(messages)] = len(messages) + 1
                given = {"q": random_text(rng, rng.choice([5, 5, 400]))}
                messages += SHAPES[shape](
                    f"id{len(messages)}", given, "result " + random_text(rng, 400)
                )
        before, budget = repr(messages), rng.randint(1500, 4000)
        options = {"shorten": True, "max_tool_tokens": rng.choice([None, 300])}
        kept, tokens = fitted = fit(chat, messages, budget, **options)
        indices = [index for index in range(len(messages)) if index not in fitted.dropped]
        assert tokens == chat.count(kept, on_loss="ignore") <= budget
        assert {0, last_turn} <= set(indices)
        assert all((one in indices) == (other in indices) for one, other in partners.items())
        assert [
            i for i, m in zip(indices, kept, strict=True) if m is not messages[i]
        ] == fitted.shortened
        again = fit(chat, kept, budget, **options)
        assert (again, again.dropped, again.shortened, repr(messages)) == (fitted, [], [], before)
        whole = fit(chat, [SYSTEM, *messages[last_turn:]], 10**6, **options)
        assert whole.tokens <= budget or tokens >= 0.9 * budget


def test_results_give_first_then_calls_and_the_users_message_last(chat):
    question = say("user", "Q" * 200)
    messages = [SYSTEM, question]
    for n in "abc":
        messages += SHAPES["chat"](n, {}, n.upper() * 1000)
    whole = chat.count(messages, on_loss="ignore")
    outcomes = [fit(chat, messages, n, shorten=True) for n in (whole, whole - 1, 2000, 700, 100)]
    assert [(each.dropped, each.shortened) for each in outcomes] == [
        ([], []),
        ([], [3]),
        ([], [3, 5]),
        ([2, 3], [5, 7]),
        ([2, 3, 4, 5, 6, 7], [1]),
    ]
    assert outcomes[-1].messages[1]["content"] == "Q" * 41 + MARKER + "Q" * 41


def test_it_is_an_error_only_if_the_system_message_leaves_no_room(chat):
    messages = [SYSTEM, say("user", "Q" * 99), say("assistant", "A" * 99, thinking="T" * 99)]
    least = len("Be brief.;;") + len(MARKER.encode())
    assert fit(chat, messages, least, shorten=True).messages == [SYSTEM, say("user", MARKER)]
    with pytest.raises(TokenizerError, match="however shortened") as error:
        fit(chat, messages, least - 1, shorten=True)
    assert error.value.details == {"tokens": least, "max_tokens": least - 1}


@dataclass
class Row:
    role: str
    content: str


IMAGE = {"type": "image"}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (say("tool", "abcdefg"), say("tool", "abcdefg")),
        (say("tool", "abcdefgh", id=7), say("tool", "abc~fgh", id=7)),
        (Row("tool", "abcdefgh"), say("tool", "abc~fgh")),
        (say("tool", {"key": "value"}), say("tool", '{"k~e"}')),
        (
            say(
                "tool", [{"type": "text", "text": "abcd"}, IMAGE, {"type": "text", "text": "efgh"}]
            ),
            say("tool", [{"type": "text", "text": "abc~fgh"}, IMAGE]),
        ),
    ],
)
def test_each_result_is_shortened_to_max_tool_tokens(chat, given, expected):
    messages = [say("user", "a long question"), call({}), given]
    assert fit(chat, messages, 999, max_tool_tokens=7, marker="~").messages == [
        *messages[:2],
        expected,
    ]


@pytest.mark.parametrize(
    "options", [{"step": 0}, {"max_tool_tokens": -1}, {"marker": 1}, {"shorten": 1}]
)
def test_a_bad_option_is_named(chat, options):
    with pytest.raises(TokenizerError, match=f"^{next(iter(options))}: expected"):
        fit(chat, [SYSTEM], 99, **options)


@pytest.mark.parametrize("keep", ["start", "end", "both"])
def test_a_marked_text_fits_and_is_cut_between_graphemes(published, keep):
    tokenizer, rng = published[0], random.Random(keep)
    for _ in range(12):
        text, budget = "a " + random_text(rng, rng.choice([30, 3000])) + " z", rng.randint(30, 200)
        kept = tokenizer.truncate(text, max_tokens=budget, keep=keep, marker="[cut]")
        if tokenizer.count(text) <= budget:
            assert kept == text
            continue
        head, tail = kept.split("[cut]")
        assert budget - 16 <= tokenizer.count(kept) <= budget
        assert (bool(head), bool(tail)) == (keep != "end", keep != "start")
        clusters, heads, tails = (list(graphemes.clusters(each)) for each in (text, head, tail))
        assert clusters[: len(heads)] + clusters[len(clusters) - len(tails) :] == heads + tails
        assert len(head + tail) < len(text)


def test_the_marker_must_fit_if_it_is_needed():
    tokenizer, size = tokenizer_with({}), len(MARKER.encode())
    assert tokenizer.truncate("abc", max_tokens=3, keep="both") == "abc"
    assert tokenizer.truncate("a" * 99, max_tokens=size, keep="both") == MARKER
    with pytest.raises(TokenizerError, match=f"the marker takes {size} tokens"):
        tokenizer.truncate("a" * 99, max_tokens=size - 1, keep="both")
