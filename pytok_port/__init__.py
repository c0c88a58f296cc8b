"""Hugging Face's exact tokens, in Python and over a port for Elixir.

The names in `__all__`, and the module `pytok_port.erlport`, are public. All else is internal.
"""

import importlib
import importlib.util
from typing import TYPE_CHECKING

from pytok_port._version import __version__ as __version__

if TYPE_CHECKING:
    from pytok_port.chats import Chat, Fitted
    from pytok_port.chunking import Chunk
    from pytok_port.classic.bpe_options import BpeOptions
    from pytok_port.classic.gpt2_vocab import Gpt2Vocab
    from pytok_port.classic.naive import NaiveTokenizer
    from pytok_port.encoding import Encoding
    from pytok_port.errors import LimitError, TokenizerError
    from pytok_port.limits import Limits
    from pytok_port.replies import Reply, ReplyParser
    from pytok_port.standalone import decode_tokens, model_from_files, normalize, pre_tokenize
    from pytok_port.streams import DecodeStream, EncodeStream
    from pytok_port.tokenizer import Tokenizer

__all__ = [
    "BpeOptions",
    "Chat",
    "Chunk",
    "DecodeStream",
    "EncodeStream",
    "Encoding",
    "Fitted",
    "Gpt2Vocab",
    "LimitError",
    "Limits",
    "NaiveTokenizer",
    "Reply",
    "ReplyParser",
    "Tokenizer",
    "TokenizerError",
    "decode_tokens",
    "model_from_files",
    "normalize",
    "pre_tokenize",
]

# The module of each public name. It is imported at first use, as a worker needs few of them.
_HOMES = {
    "BpeOptions": "classic.bpe_options",
    "Chat": "chats",
    "Chunk": "chunking",
    "DecodeStream": "streams",
    "EncodeStream": "streams",
    "Encoding": "encoding",
    "Fitted": "chats",
    "Gpt2Vocab": "classic.gpt2_vocab",
    "LimitError": "errors",
    "Limits": "limits",
    "NaiveTokenizer": "classic.naive",
    "Reply": "replies",
    "ReplyParser": "replies",
    "Tokenizer": "tokenizer",
    "TokenizerError": "errors",
    "decode_tokens": "standalone",
    "model_from_files": "standalone",
    "normalize": "standalone",
    "pre_tokenize": "standalone",
}

# A type checker that saw `__getattr__` would accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            module = importlib.import_module(f"{__name__}.{_HOMES[name]}")
            globals()[name] = getattr(module, name)
            return globals()[name]
        # Importing `__main__` would start a worker.
        may_be_module = name.isidentifier() and not name.startswith("_")
        if may_be_module and importlib.util.find_spec(f"{__name__}.{name}"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
