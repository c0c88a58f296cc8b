"""A small template for each way to write a tool call. No marker here is a published model's."""

import re
from dataclasses import replace

from pytok_port import Tokenizer
from pytok_port.engine.config import Config
from pytok_port.text.byte_alphabet import ALPHABET

_CHAT = """{% if tools %}<|do|>{{ tools | tojson }}<|over|>{% endif %}
{% for m in messages %}<|{{ m.role }}|>
{% if m.role != 'assistant' %}{{ m.content }}{% else %}
{% if m.reasoning_content %}<muse>
{{ m.reasoning_content }}
</muse>

{% endif %}{{ m.content or '' }}{% if m.tool_calls %}BEFORE{% for c in m.tool_calls %}
{% set f = c.function %}EACH{% endfor %}AFTER{% endif %}{% endif %}<|over|>
{% endfor %}
{% if add_generation_prompt %}<|assistant|>
{% if muse is defined and muse %}<muse>
{% endif %}{% endif %}"""
_PAIRS = "{% for k, v in f.arguments.items() %}"
_RAW = "{{ v if v is string else v | tojson }}"
_COMMA = "{{ ', ' if not loop.last }}"
_QUOTED = """{% macro q(v) %}{% if v is string %}<|q|>{{ v }}<|q|>{% elif v is mapping %}{{ '{' }}\
{% for k, x in v.items() %}{{ k }}:{{ q(x) }}{{ ',' if not loop.last }}{% endfor %}{{ '}' }}\
{% elif v is iterable %}[{% for x in v %}{{ q(x) }}{{ ',' if not loop.last }}{% endfor %}]\
{% else %}{{ v | tojson }}{% endif %}{% endmacro %}"""
_NESTED = """{% macro x(k, v) %}<|x|><{{ k }}>{% if v is mapping %}{% for a, b in v.items() %}\
{{ x(a, b) }}{% endfor %}{% elif v is string %}{{ v }}{% elif v is iterable %}{% for b in v %}\
{{ x('li', b) }}{% endfor %}{% else %}{{ v | tojson }}{% endif %}<|x|></{{ k }}>{% endmacro %}"""


def _chat(each, before="", after=""):
    return _CHAT.replace("BEFORE", before).replace("EACH", each).replace("AFTER", after)


TEMPLATES = {
    "object": _chat(
        '\n<act>\n{"name": "{{ f.name }}", "args": {{ f.arguments | tojson }}}\n</act>'
    ),
    "list": _chat(
        "{{ {'id': c.id, 'function': f} | tojson }}" + _COMMA, before="[ACTS][", after="]"
    ),
    "name_as_key": _chat("{{ {f.name: f.arguments} | tojson }}" + _COMMA, "<act>[", "]</act>"),
    "head": _chat("[ACTS]{{ f.name }}[REF]{{ c.id }}[WITH]{{ f.arguments | tojson }}"),
    "numbered": _chat(
        "<act>fn.{{ f.name }}:{{ loop.index0 }}<|q|>{{ f.arguments | tojson }}</act>",
        before="<acts>",
        after="</acts>",
    ),
    "tags": _chat(
        f"\n<act>\n<run={{{{ f.name }}}}>\n{_PAIRS}<set={{{{ k }}}}>\n{_RAW}\n</set>\n"
        "{% endfor %}</run>\n</act>"
    ),
    "keys": _chat(
        f"<act>{{{{ f.name }}}}\n{_PAIRS}<key>{{{{ k }}}}</key><val>{{{{ v }}}}</val>"
        "{% endfor %}</act>"
    ),
    "typed": _chat(
        f'<run name="{{{{ f.name }}}}">{_PAIRS}<set name="{{{{ k }}}}" '
        f"text=\"{{{{ 'yes' if v is string else 'no' }}}}\">{_RAW}</set>{{% endfor %}}</run>",
        before="<acts>",
        after="</acts>",
    ),
    "wrapped": _chat(
        f'<act><run name="{{{{ f.name }}}}">{_PAIRS}<set name="{{{{ k }}}}">'
        "{{ '<![CDATA[' + v + ']]>' if v is string and '<' in v else v }}</set>{% endfor %}</act>"
    ),
    "escaped": _chat(
        f"<act><run={{{{ f.name }}}}>{_PAIRS}<set={{{{ k }}}}>"
        "{{ v.replace('&', '&amp;').replace('<', '&lt;') if v is string else v | tojson }}</set>"
        "{% endfor %}</act>"
    ),
    "nested": _NESTED
    + _chat(f"<act>{{{{ f.name }}}}{_PAIRS}{{{{ x(k, v) }}}}{{% endfor %}}</act>"),
    "quoted": _QUOTED + _chat("<act>go:{{ f.name }}{{ q(f.arguments) }}</act>"),
    "python": _chat(
        f"{{{{ f.name }}}}({_PAIRS}{{{{ k }}}}={{{{ ([v] | string)[1:-1] }}}}"
        f"{_COMMA}{{% endfor %}})" + _COMMA,
        before="<act>[",
        after="]</act>",
    ),
    "raw_python": _chat(
        f"{{{{ f.name }}}}({_PAIRS}{{{{ k }}}}="
        f'{{{{ "\'" + v + "\'" if v is string else v | tojson }}}}{_COMMA}{{% endfor %}})' + _COMMA,
        before="<act>[",
        after="]</act>",
    ),
    "bare": _chat("{{ {'name': f.name, 'parameters': f.arguments} | tojson }}"),
    "sections": """{% for m in messages %}{% if m.role != 'assistant' %}
<|from|>{{ m.role }}<|says|>{{ m.content }}<|over|>{% else %}
{% if m.thinking %}<|from|>assistant<|on|>draft<|says|>{{ m.thinking }}<|over|>{% endif %}
{% if m.content %}<|from|>assistant<|on|>answer<|says|>{{ m.content }}
{{- '<|over|>' if m.tool_calls else '<|done|>' }}{% endif %}
{% for c in m.tool_calls or [] %}<|from|>assistant for=tools.{{ c.function.name }}<|on|>aside json\
<|says|>{{ c.function.arguments | tojson }}{{ '<|wait|>' if loop.last else '<|over|>' }}
{%- endfor %}{% endif %}{% endfor %}{{ '<|from|>assistant' if add_generation_prompt }}""",
}
WITHOUT_CALLS = _chat("")


def tool(name, /, **properties):
    properties = {k: {"type": v} if isinstance(v, str) else v for k, v in properties.items()}
    parameters = {"type": "object", "properties": properties}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def tokenizer_for(template, **config):
    """Each byte is a token, and so is each of the templates' outer tags."""
    tags = r"<\|\w+\|>|</?(?:muse|acts?)>|\[[A-Z]{3,}\]"
    found = {*re.findall(tags, "".join(TEMPLATES.values())), "<|user|>", "<|tool|>", "</s>"}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False}
    model = {"type": "BPE", "vocab": {char: n for n, char in enumerate(ALPHABET)}, "merges": []}
    added = [{"content": tag, "special": "|" in tag or tag == "</s>"} for tag in sorted(found)]
    plain = Tokenizer(model, pre_tokenizer=byte_level, decoder=byte_level, added_tokens=added)
    config = Config(tokens={"eos": "</s>"}, chat_templates={"default": template}, **config)
    return Tokenizer._of(replace(plain._engine, config=config))


def summary(reply):
    """The content, the reasoning, the calls without their ids, and the reasons of the invalid."""
    message = reply.message
    calls = [tuple(call["function"].values()) for call in message["tool_calls"]]
    reasons = [each["reason"] for each in reply.invalid]
    return message["content"], message["reasoning_content"], calls, reasons
