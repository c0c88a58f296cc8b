"""`Chat.fit`, and the estimate for OpenAI's models."""

import random

import pytest
from chat_templates import TEMPLATES, tokenizer_with

from pytok_port import Chat, TokenizerError
from pytok_port.chat.history import fitting
from pytok_port.formats.tiktoken_encodings import ENCODINGS

SYSTEM = {"role": "system", "content": "Be brief."}


@pytest.fixture(scope="module")
def chat():
    return Chat(tokenizer_with(TEMPLATES))


def say(role, content="", **fields):
    return {"role": role, "content": content, **fields}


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
CALL_PART = say("assistant", [{"type": "tool_use", "id": "x"}])


@pytest.mark.parametrize(
    "exchange",
    [
        [call("x"), say("user"), say("tool", tool_call_id="x")],
        [call("x"), say("user"), say("assistant"), say("user"), say("tool", tool_call_id="x")],
        [call(), say("user"), say("tool")],
        [CALL_PART, RESULT_PART],
    ],
)
def test_a_call_is_never_parted_from_its_result(exchange):
    messages = [say("user"), say("assistant"), say("user"), *exchange]
    assert fitting.fit(messages, len, len(messages) - 1)[0] == list(range(2, len(messages)))
    with pytest.raises(TokenizerError, match="max_tokens is"):
        fitting.fit(messages, len, len(exchange))


def test_it_never_leaves_a_chat_that_the_template_refuses(chat):
    jinja = "{{ raise_exception('Bad start') if messages[0].content == 'no' }}"
    jinja += "{{ 'x' * messages | length }}"
    messages = [say("user", text) for text in ("a", "b", "no", "c", "no")]
    kept = [chat.fit(messages, max_tokens=n, jinja=jinja).tokens for n in (2, 3, 4, 5)]
    assert kept == [2, 2, 4, 5]
    with pytest.raises(TokenizerError, match="Bad start"):
        chat.fit(messages[-1:], max_tokens=9, jinja=jinja)


def test_a_thousand_turns_take_a_dozen_counts():
    tries = []
    kept, _ = fitting.fit([say("user")] * 1000, lambda kept: tries.append(kept) or len(kept), 777)
    assert (len(kept), len(tries) <= 12) == (777, True)


@pytest.mark.parametrize("budget", [1, 700, 1025, 1026, 5000, 20_000])
def test_a_very_long_history_is_not_counted_far_beyond_what_fits(budget):
    sizes = []
    messages = [say("user")] * 20_000
    kept, _ = fitting.fit(messages, lambda kept: sizes.append(len(kept)) or len(kept), budget)
    assert len(kept) == budget
    assert max(sizes) <= max(1025, 2 * budget + 1)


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


def test_openais_models_are_counted_by_its_estimate():
    special = ENCODINGS["o200k_base"].special_tokens
    added = [{"content": token, "id": n, "special": True} for token, n in special.items()]
    # Each byte is one token.
    chat = Chat(tokenizer_with({}).replace(added_tokens=added))
    messages = [
        SYSTEM,
        say("user", "Hi", name="ann"),
        say("user", [{"type": "text", "text": "<|endoftext|>"}]),
    ]
    sizes = [3 + 6 + 9, 3 + 4 + 2 + 1 + 3, 3 + 4 + 13]
    assert chat.count(messages) == sum(sizes) + 3
    assert chat.count(messages, tools=[{"a": "é"}]) == sum(sizes) + 3 + len('[{"a":"é"}]'.encode())
    assert chat.fit(messages, max_tokens=50) == ([SYSTEM, messages[2]], sizes[0] + sizes[2] + 3)
    with pytest.raises(TokenizerError, match="in the message at index 2"):
        chat.count(messages, special_tokens="error")
    with pytest.raises(TokenizerError, match="OpenAI publishes no chat template"):
        chat.encode(messages)
