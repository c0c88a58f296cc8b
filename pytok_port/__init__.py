"""Hugging Face's exact tokens, in Python and over a port for Elixir.

The names in `__all__`, and the module `pytok_port.erlport`, are public. All else is internal.
"""

from pytok_port._version import __version__ as __version__
from pytok_port.chats import Chat, Fitted
from pytok_port.chunking import Chunk
from pytok_port.classic.bpe_options import BpeOptions
from pytok_port.classic.gpt2_vocab import Gpt2Vocab
from pytok_port.classic.naive import NaiveTokenizer
from pytok_port.encoding import Encoding
from pytok_port.errors import LimitError, TokenizerError
from pytok_port.limits import Limits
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
    "Tokenizer",
    "TokenizerError",
    "decode_tokens",
    "model_from_files",
    "normalize",
    "pre_tokenize",
]
