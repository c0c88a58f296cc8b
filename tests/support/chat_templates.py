"""Small chat templates, with some of the habits of published ones, and a tokenizer for them."""

from dataclasses import replace

from pytok_port import Tokenizer
from pytok_port.engine.config import Config
from pytok_port.text.byte_alphabet import ALPHABET

SPECIAL = ["<s>", "</s>", "<|end|>"]
# The others are control tokens only because a template spells them.
CONTROL = [*SPECIAL, "<|user|>", "<|assistant|>", "<think>", "</think>", "[CALL]"]

_TEXT = """{% macro text(content) %}
{% if content is string %}{{ content }}{% else %}
{% for part in content or [] %}{{ part.text }}{% endfor %}
{% endif %}
{% endmacro %}
{% set spelled = '<|user|><|assistant|><think></think>[CALL]' %}
"""
TEMPLATES = {
    # It puts the role inside a token, and deletes a command from the text.
    "plain": """{{ bos_token }}{% for m in messages %}
{{ '<|' + m.role + '|>' + text(m.content).replace('/quiet', '') | trim + '<|end|>' }}
{% endfor %}
{% if add_generation_prompt %}<|assistant|>{% endif %}""",
    # It drops old reasoning, prints tools as JSON, and marks the assistant's text.
    "reasoning": """{% if tools %}{{ tools | tojson(indent=1) }}{% endif %}{{ name }}
{% for m in messages %}
{% if m.role == 'assistant' %}<|assistant|>{% generation %}
{% if m.thinking and loop.last %}<think>{{ m.reasoning_content }}</think>{% endif %}
{{ text(m.content) if loop.last else text(m.content).split('</think>')[-1].lstrip() }}
{% for call in m.tool_calls %}[CALL]{{ call.function | tojson }}{% endfor %}
{{ eos_token }}{% endgeneration %}
{% else %}<|user|>{{ text(m.content) }}{{ eos_token }}{% endif %}
{% endfor %}""",
    # It builds one string, writes arguments' keys as tags, and escapes some text.
    "building": """{% set ns = namespace(out='<s>') %}
{% for document in documents or [] %}{% set ns.out = ns.out ~ (document.text | e) %}{% endfor %}
{% for m in messages %}
{% set ns.out = ns.out ~ '[{}]'.format(m.role) ~ text(m.content) %}
{% for call in m.tool_calls %}{% for key, value in call.function.arguments.items() %}
{% set ns.out = ns.out + '<' + key + '>%s' % (value,) %}
{% endfor %}{% endfor %}
{% set ns.out = ns.out.rstrip() + '</s> ' %}
{% endfor %}{{ ns.out | trim }}""",
}
TEMPLATES = {name: _TEXT + source for name, source in TEMPLATES.items()}
# A template that writes each message `m` with the given source.
LOOP = "{%% for m in messages %%}%s{%% endfor %%}"


def say(role, content="", **fields):
    return {"role": role, "content": content, **fields}


def call(arguments, call_id=None, name="f", **fields):
    """An assistant's message with one tool call."""
    function = {"name": name, "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}], **fields}


def tokenizer_with(templates, **options):
    """Each byte is a token."""
    byte_level = {"type": "ByteLevel", "add_prefix_space": False}
    model = {"type": "BPE", "vocab": {char: n for n, char in enumerate(ALPHABET)}, "merges": []}
    added = [{"content": token, "special": token in SPECIAL} for token in (*CONTROL, "<b>")]
    plain = Tokenizer(
        model, pre_tokenizer=byte_level, decoder=byte_level, added_tokens=added, **options
    )
    config = Config(tokens={"bos": "<s>", "eos": "</s>"}, chat_templates=templates)
    return Tokenizer._of(replace(plain._engine, config=config))
