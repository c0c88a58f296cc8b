"""The estimate for OpenAI's models, with a tokenizer in which each byte is one token."""

import pytest
from support.chat_templates import call, say, tokenizer_with

from pytok_port import Chat, TokenizerError
from pytok_port.formats.tiktoken.encodings import ENCODINGS

SYSTEM, QUESTION = say("system", "Be brief."), say("user", "Hi")
IMAGE = {"type": "image_url", "image_url": {"url": "data:" + "A" * 999}}


def chat_of(encoding):
    special = ENCODINGS[encoding].special_tokens
    added = [{"content": token, "id": n, "special": True} for token, n in special.items()]
    return Chat(tokenizer_with({}).replace(added_tokens=added))


@pytest.fixture(scope="module")
def chat():
    return chat_of("o200k_base")


def test_openais_models_are_counted_by_its_estimate(chat):
    forged = say("user", [{"type": "text", "text": "<|endoftext|>"}])
    messages = [SYSTEM, say("user", "Hi", name="ann"), forged]
    sizes = [3 + 6 + 9, 3 + 4 + 2 + 1 + 3, 3 + 4 + 13]
    assert chat.count(messages) == sum(sizes) + 3
    assert chat.fit(messages, max_tokens=50) == ([SYSTEM, messages[2]], sizes[0] + sizes[2] + 3)
    with pytest.raises(TokenizerError, match="in the message at index 2"):
        chat.count(messages, special_tokens="error")
    with pytest.raises(TokenizerError, match="OpenAI publishes no chat template"):
        chat.encode(messages)


def cost_of_tool(chat, **properties):
    tool = {"name": "tide", "description": "High water.", "parameters": {"properties": properties}}
    return chat.count([QUESTION], tools=[{"function": tool}]) - chat.count([QUESTION])


@pytest.mark.parametrize(("encoding", "per_tool"), [("cl100k_base", 10), ("o200k_base", 7)])
def test_tools_count_by_the_published_rule(encoding, per_tool):
    chat, bare = chat_of(encoding), per_tool + len("tide:High water") + 12
    assert cost_of_tool(chat) == bare
    port = {"type": "string", "description": "Where.", "enum": ["Oban", "Uig"]}
    choices = -3 + (3 + 4) + (3 + 3)
    assert cost_of_tool(chat, port=port) == bare + 3 + 3 + len("port:string:Where") + choices


def test_the_rule_carries_on_into_nested_schemas(chat):
    inner = {"type": "object", "properties": {"day": {"type": "string", "description": "When"}}}
    nested = 3 + 3 + len("day:string:When")
    assert cost_of_tool(chat, at=inner) == cost_of_tool(chat, at={"type": "object"}) + nested
    for key, value in ("items", inner), ("anyOf", [inner]):
        assert (
            cost_of_tool(chat, at={key: value})
            == cost_of_tool(chat, at={}) + len("object:") + nested
        )


@pytest.mark.parametrize(
    "shape",
    [
        lambda text: say("user", [{"type": "tool_result", "tool_use_id": "x", "content": text}]),
        lambda text: say(
            "user", [{"type": "tool_result", "content": [{"type": "text", "text": text}]}]
        ),
        lambda text: say("assistant", [{"type": "tool_use", "name": "f", "input": {"a": text}}]),
        lambda text: say("assistant", [{"type": "refusal", "refusal": text}]),
        lambda text: say("user", [{"type": "input_text", "text": text}]),
        lambda text: say("tool", [{"n": text}]),
        lambda text: call({"a": text}),
        lambda text: {"type": "function_call", "name": "f", "arguments": text},
        lambda text: {"type": "function_call_output", "call_id": "x", "output": text},
    ],
)
def test_every_text_that_a_model_sees_counts_once_and_an_apps_own_keys_never(chat, shape):
    own = {"id": "row-7", "inserted_at": "2030-01-02", "meta": {"a": 1}}
    assert chat.count([shape("a" * 501) | own], on_loss="error") == chat.count([shape("a")]) + 500


def test_an_image_counts_as_told_and_is_otherwise_a_loss(chat):
    result = {"type": "tool_result", "content": [IMAGE]}
    messages = [QUESTION, say("user", [IMAGE, result])]
    assert chat.count(messages, image_tokens=85, on_loss="error") == chat.count(messages) + 170
    for parts, lost in ([IMAGE], "image"), ([{"type": "input_audio", "input_audio": {}}], "part"):
        with pytest.raises(TokenizerError, match="the count leaves out") as error:
            chat.count([QUESTION, say("user", parts)], on_loss="error")
        assert error.value.details == {"lost": lost, "index": 1}
