"""`Chat.fit`: which turns it keeps, and what that costs."""

import pickle
import random

import pytest
from support.chat_templates import LOOP, TEMPLATES, say, tokenizer_with

from pytok_port import Chat, Fitted, TokenizerError
from pytok_port.chat.templated import Templated

SYSTEM = {"role": "system", "content": "Be brief."}
# Each message is one token.
BY_MESSAGE = {"jinja": "{{ 'x' * messages | length }}", "on_loss": "ignore"}
BY_TEXT = LOOP % "{{ m.content }}....."


@pytest.fixture(scope="module")
def chat():
    return Chat(tokenizer_with(TEMPLATES))


def call(call_id=None):
    return say(
        "assistant", tool_calls=[{"id": call_id, "function": {"name": "f", "arguments": {}}}]
    )


def random_turn(rng):
    middle = rng.choice([[], [call(), say("tool", "42")], [say("system", "Note.")]])
    answer = say("assistant", "<think>" + "hm " * rng.randrange(9) + "</think>Yes")
    return [say("user", "a" * rng.randrange(40)), *middle, answer]


@pytest.mark.parametrize("name", TEMPLATES)
def test_it_keeps_as_many_whole_turns_as_fit(chat, name):
    rng = random.Random(name)
    options = {"template": name, "tools": [{"name": "f"}], "add_generation_prompt": True}
    for _ in range(25):
        turns = [random_turn(rng) for _ in range(rng.randint(1, 9))]
        endings = [
            [
                SYSTEM,
                *(
                    m
                    for i, turn in enumerate(turns)
                    for m in turn
                    if i >= first or m["role"] == "system"
                ),
            ]
            for first in range(len(turns))
        ]
        counts = [chat.count(messages, **options) for messages in endings]
        budget = rng.choice(counts) + rng.choice([0, 0, 7])
        kept, tokens = chat.fit(endings[0], max_tokens=budget, **options)
        best = next(index for index, count in enumerate(counts) if count <= budget)
        assert (list(map(id, kept)), tokens) == (list(map(id, endings[best])), counts[best])
        with pytest.raises(TokenizerError, match=f"take {counts[-1]} tokens, and max_tokens is 5"):
            chat.fit(endings[0], max_tokens=5, **options)


RESULT_PART = say("user", [{"type": "tool_result", "tool_use_id": "x"}])
CALL_ITEM = {"type": "function_call", "call_id": "x"}
RESULT_ITEM = {"type": "function_call_output", "call_id": "x"}
CALL_PART = say("assistant", [{"type": "tool_use", "id": "x"}])


@pytest.mark.parametrize(
    "exchange",
    [
        [call("x"), say("user"), say("tool", tool_call_id="x")],
        [call("x"), say("user"), say("assistant"), say("user"), say("tool", tool_call_id="x")],
        [call(), say("user"), say("tool")],
        [CALL_PART, RESULT_PART],
        [CALL_ITEM, say("user"), RESULT_ITEM],
        [call("x"), *[say("user")] * 300, say("tool", tool_call_id="x")],
    ],
)
def test_a_call_is_never_parted_from_its_result(chat, exchange):
    messages = [say("user"), say("assistant"), say("user"), *exchange]
    assert chat.fit(messages, max_tokens=len(messages) - 1, **BY_MESSAGE).dropped == [0, 1]
    with pytest.raises(TokenizerError, match="max_tokens is"):
        chat.fit(messages, max_tokens=len(exchange), **BY_MESSAGE)


def test_it_never_leaves_a_chat_that_the_template_refuses(chat):
    jinja = "{{ raise_exception('Bad start') if messages[0].content == 'no' }}"
    jinja += "{{ 'x' * messages | length }}"
    messages = [say("user", text) for text in ("a", "b", "no", "c", "no")]
    kept = [chat.fit(messages, max_tokens=n, jinja=jinja).tokens for n in (2, 3, 4, 5)]
    assert kept == [2, 2, 4, 5]
    with pytest.raises(TokenizerError, match="Bad start"):
        chat.fit(messages[-1:], max_tokens=9, jinja=jinja)


@pytest.fixture
def tries(monkeypatch):
    """The number of messages in each trial count."""
    sizes, count = [], Templated.trial_count
    monkeypatch.setattr(Templated, "trial_count", lambda s, m: sizes.append(len(m)) or count(s, m))
    return sizes


@pytest.mark.parametrize("options", [BY_MESSAGE, {"jinja": BY_TEXT}], ids=["unlike", "like"])
def test_a_thousand_turns_take_a_dozen_counts_whatever_the_weights_say(chat, tries, options):
    messages = [say("user", "a" * (n % 7)) for n in range(1000)]
    budget = chat.count(messages[-777:], **options)
    assert (len(chat.fit(messages, max_tokens=budget, **options).messages), len(tries) <= 12) == (
        777,
        True,
    )


@pytest.mark.parametrize("budget", [1, 700, 1025, 1026, 5000, 20_000])
def test_a_very_long_history_is_not_counted_far_beyond_what_fits(chat, tries, budget):
    assert len(chat.fit([say("user")] * 20_000, max_tokens=budget, **BY_MESSAGE).messages) == budget
    assert max(tries) <= 2 * budget + 1


def test_messages_far_beyond_the_budget_are_not_read_but_for_system_messages(chat):
    unreadable, rule = say("user", print), say("Developer", "R")
    messages = [unreadable, rule, *[say("human", "a" * 20)] * 500]
    fitted = chat.fit(messages, max_tokens=100, jinja=BY_TEXT)
    assert (fitted.messages, fitted.dropped) == ([rule, *messages[-3:]], [0, *range(2, 499)])
    with pytest.raises(TokenizerError, match=r"^messages\[502\]"):
        chat.fit([*messages, unreadable], max_tokens=100, jinja=BY_TEXT)


def test_a_message_that_goes_although_it_would_fit_is_a_loss(chat):
    jinja = "{{ raise_exception('User first') if messages[0].role != 'user' }}" + BY_TEXT
    messages = [
        say("assistant", "a" * 20),
        say("user", "b"),
        say("assistant", "c"),
        say("user", "d"),
    ]
    options = {"jinja": jinja, "step": 5}
    fitted = pickle.loads(pickle.dumps(chat.fit(messages, max_tokens=999, **options)))
    assert (fitted, fitted.dropped, fitted.shortened) == ((messages[1:], 18), [0], [])
    assert chat.fit(messages, max_tokens=18 + 24, on_loss="error", jinja=jinja).dropped == [0]
    with pytest.raises(TokenizerError, match="fit leaves out the message at index 0") as error:
        chat.fit(messages, max_tokens=18 + 25, on_loss="error", jinja=jinja)
    assert error.value.details == {"lost": "message", "index": 0}


def test_a_copy_of_a_fitted_chat_keeps_what_was_dropped_and_shortened(chat):
    messages = [say("user", "a"), say("assistant", "b"), say("user", "c" * 99)]
    fitted = chat.fit(messages, max_tokens=50, shorten=True, jinja=BY_TEXT)
    assert fitted._asdict().keys() == {"messages", "tokens", "dropped", "shortened"}
    for copy in (fitted._replace(tokens=fitted.tokens), Fitted(**fitted._asdict())):
        assert (copy, copy.dropped, copy.shortened) == (fitted, [0, 1], [2])
    changed = fitted._replace(tokens=7, dropped=[1])
    assert (changed.tokens, changed.dropped, changed.shortened) == (7, [1], [2])
    assert Fitted([], 0)._asdict() == {"messages": [], "tokens": 0}


def test_with_a_step_most_of_each_prompt_is_the_one_before(chat):
    rng, options = random.Random(0), {"jinja": BY_TEXT, "max_tokens": 4096, "step": 1024}
    history, before, reused, total = [SYSTEM], [], 0, 0
    for _ in range(400):
        history += [
            say("user", "q" * rng.randint(50, 70)),
            say("assistant", "a" * rng.randint(100, 120)),
        ]
        kept, tokens = fitted = chat.fit(history, **options)
        if fitted.dropped:
            assert 2800 <= tokens <= 4096
            same_start = kept[1] is before[1]
            reused += same_start * chat.count(before, jinja=BY_TEXT)
            total += tokens
        assert chat.fit(kept, **options) == fitted
        before = kept
    assert reused >= 0.8 * total


def test_a_step_beyond_the_budget_drops_no_more_than_it_must(chat):
    messages = [say("user", "a" * 5)] * 20
    assert chat.fit(messages, max_tokens=50, step=10_000, jinja=BY_TEXT).tokens == 50


def test_an_image_counts_as_told_and_is_otherwise_a_loss_in_fit(chat):
    jinja = LOOP % "{% for p in m.content %}{{ p.text or 'I' }}{% endfor %}"
    messages = [say("user", [{"type": "image"}, {"type": "image_url"}]), say("user", "a")]
    options = {"jinja": jinja, "on_loss": "error"}
    assert [chat.count(messages, image_tokens=n, **options) for n in (None, 50)] == [3, 103]
    for budget, tokens in (103, 103), (102, 1):
        assert chat.fit(messages, max_tokens=budget, image_tokens=50, **options).tokens == tokens
    with pytest.raises(TokenizerError, match="an image in the message at index 0"):
        chat.fit(messages, max_tokens=999, **options)


def test_the_error_says_when_the_template_needs_more_than_the_last_turn(chat):
    jinja = "{{ raise_exception('Too few') if messages | length < 2 }}abc"
    with pytest.raises(TokenizerError, match="fewest turns that the chat template accepts take 3"):
        chat.fit([say("user")] * 3, max_tokens=2, jinja=jinja)


def test_only_a_kept_message_is_an_error_for_its_control_token(chat):
    messages = [say("user", "a" * 99), say("user", "</s>" * 9), say("user", "b")]
    options = {"template": "plain", "special_tokens": "error"}
    assert chat.fit(messages, max_tokens=20, **options).messages == messages[2:]
    with pytest.raises(TokenizerError, match="the message at index 1 holds"):
        chat.fit(messages, max_tokens=99, **options)
