"""Control tokens as single characters, so that ordinary tokens can't imitate a marker.

In a reply that is given as ids, each control token that the syntax uses becomes a *symbol*: a
surrogate code point, which no decoded text has. The markers get the same symbols. A reply that is
given as text has no symbols, and its markers stay text.
"""

import re
from collections.abc import Mapping
from typing import Any

FIRST_SYMBOL, MOST_SYMBOLS = 0xD800, 0x800
SYMBOL = re.compile("[\ud800-\udfff]")


class Symbols:
    def __init__(self, tokens: Mapping[str, int]) -> None:
        """`tokens` has the id of each control token."""
        self._of_token = {token: chr(FIRST_SYMBOL + at) for at, token in enumerate(tokens)}
        self.of_id = {tokens[token]: symbol for token, symbol in self._of_token.items()}
        self._token_of = {ord(symbol): token for token, symbol in self._of_token.items()}
        longest_first = sorted(tokens, key=len, reverse=True)
        self._token = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def to_text(self, text: str) -> str:
        """The text with each symbol as its control token again."""
        return text if text.isascii() else text.translate(self._token_of)

    def to_symbols(self, value: Any) -> Any:
        """A string, or nested tuples of them, with a symbol in place of each control token."""
        if isinstance(value, str):
            return self._token.sub(lambda token: self._of_token[token[0]], value)
        return tuple(map(self.to_symbols, value)) if isinstance(value, tuple) else value
