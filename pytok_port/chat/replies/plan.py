"""All that a parser needs besides its state and the vocabulary. It travels as plain bytes."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import msgpack

from pytok_port.chat.replies import syntax
from pytok_port.chat.replies.reading.call import Tools
from pytok_port.chat.replies.reading.grammar import Grammar
from pytok_port.chat.replies.reading.symbols import Symbols


def pack(
    found: syntax.Syntax,
    control_tokens: Mapping[str, int],
    stop_tokens: Mapping[int, str],
    stop_strings: Sequence[str],
    schemas: Mapping[str, object] | None,
) -> bytes:
    """`stop_tokens` has each stop id's text, which is empty unless the id is an added token's."""
    fields = [found, control_tokens, list(stop_tokens.items()), stop_strings]
    # Schemas are packed separately, as they must unpack with lists and the rest with tuples. An
    # integer that is too long for msgpack becomes 0, as only its type matters.
    packed: bytes = msgpack.packb([*fields, msgpack.packb(schemas, default=lambda _long: 0)])
    return packed


class Plan:
    def __init__(self, packed: bytes) -> None:
        found, control_tokens, stop_tokens, strings, schemas = msgpack.unpackb(
            packed, use_list=False
        )
        self.symbols = Symbols(control_tokens)
        self.stop_ids = [token_id for token_id, _ in stop_tokens]
        stop_texts = [text for _, text in stop_tokens if text]
        tools = Tools(msgpack.unpackb(schemas, strict_map_key=False))
        self._of_text = Grammar(
            syntax.from_tuples(found), tools, Symbols({}), [*strings, *stop_texts]
        )
        self._of_ids = Grammar(
            syntax.from_tuples(self.symbols.to_symbols(found)),
            tools,
            self.symbols,
            strings + self.symbols.to_symbols(strings),
        )
        # The stop ids that end the reply wherever they are. The others also occur inside some
        # marker, so the scanner decides about them.
        inner = self._of_text.inner_ends
        self.outer_stop_ids = {token_id for token_id, text in stop_tokens if text not in inner}

    def grammar(self, *, by_ids: bool) -> Grammar:
        return self._of_ids if by_ids else self._of_text


@lru_cache(maxsize=32)
def unpack(packed: bytes) -> Plan:
    return Plan(packed)
