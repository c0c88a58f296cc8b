"""The control tokens of a template and a tokenizer together, and which in a prompt are real.

A control token is a special token, or an added token other than whitespace that the template can
write. Special tokens alone would miss <think>, and DeepSeek's <｜User｜>.
"""

import re

from pytok_port.chat import traced
from pytok_port.chat.template import Template, any_of
from pytok_port.engine import Engine
from pytok_port.engine.guarded import GuardedEncoder, Trusted, control_tokens
from pytok_port.engine.pipeline import Pipeline
from pytok_port.text.utf8 import byte_positions

# The tokens around an assistant's reasoning. After the usual words come the names of Apertus, Seed
# and Gemma 4. The <|channel|> of gpt-oss is not one, as it also opens answers and tool calls.
REASONING_TAG = re.compile(
    r"think|thought|reason|inner_(pre|suf)fix|cot_budget|<\|channel>|<channel\|>", re.IGNORECASE
)


class _Tokens:
    """What is worked out once for a pipeline and a template."""

    def __init__(self, pipeline: Pipeline, template: Template) -> None:
        added = pipeline.added_tokens.by_content.values()
        self.ids = {
            token.content: token.id
            for token in added
            if token.special or (token.content.strip() and template.can_write(token.content))
        }
        self.pattern = any_of(self.ids)
        tags = list(filter(REASONING_TAG.search, self.ids))
        self.reasoning = any_of(tags) if tags else None
        # A reply may also have reasoning tags that the template never writes.
        in_replies = (token.content for token in added if REASONING_TAG.search(token.content))
        self.in_replies = frozenset([*self.ids, *in_replies])
        self.id_set = frozenset(self.ids.values())

    def size(self) -> int:
        return 200 * len(self.ids)


class Control:
    def __init__(self, engine: Engine, template: Template) -> None:
        self.template = template
        # A prompt is never truncated or padded.
        self.engine = engine.whole
        self._tokens = engine.pipeline.derive(template, lambda: _Tokens(engine.pipeline, template))

    @property
    def tokens_in_replies(self) -> frozenset[str]:
        return self._tokens.in_replies

    def with_reasoning_tags(self, text: str) -> str:
        """An assistant's text, with its reasoning tags marked as real control tokens."""
        pattern = self._tokens.reasoning
        if pattern is None or not (tags := list(pattern.finditer(text))):
            return text
        marks = bytearray(traced.marks_of(text))
        for tag in tags:
            marks[tag.start() : tag.end()] = traced.OWN * len(tag[0])
        return traced.traced(text, bytes(marks))

    def variable(self, name: object, value: object) -> object:
        """A variable's value, trusted if it is named like `eos_token` and is a control token."""
        names_token = isinstance(name, str) and name.endswith("_token") and isinstance(value, str)
        return traced.own(str(value)) if names_token and value in self._tokens.ids else value

    def guarding(self, prompt: str, *, strict: bool) -> Engine:
        """An engine that encodes this traced prompt with only the template's own control tokens."""
        control = control_tokens(self.engine.pipeline, self._tokens.id_set)
        return self.engine.guarded_by(
            GuardedEncoder(control, strict=strict, trusted=self._real(prompt))
        )

    def _real(self, prompt: str) -> list[Trusted]:
        """The id and byte span of each control token that is wholly the template's own text."""
        marks, text = traced.marks_of(prompt), str.__str__(prompt)
        pattern, ids = self._tokens.pattern, self._tokens.ids
        real, position = [], 0
        while token := pattern.search(text, position):
            start, position = token.span()
            if (foreign := marks.find(traced.FOREIGN, start, position)) >= 0:
                # A shorter token, or one that starts later, may be all the template's own.
                token = pattern.match(text, start, foreign)
                position = token.end() if token else start + 1
            if token:
                real.append((ids[token[0]], start, position))
        if text.isascii():
            return real
        in_bytes = byte_positions(text, [bound for _, *span in real for bound in span])
        return [(token_id, in_bytes[start], in_bytes[stop]) for token_id, start, stop in real]
