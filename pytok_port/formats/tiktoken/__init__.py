"""Files of ranked tokens: tiktoken's in `ranks.py`, and Mistral's in `tekken.py`."""

from typing import NamedTuple


class Options(NamedTuple):
    """What the caller says of a file. The pattern and special tokens replace the encoding's."""

    encoding: str | None = None
    pattern: str | None = None
    special_tokens: dict[str, int] | None = None
