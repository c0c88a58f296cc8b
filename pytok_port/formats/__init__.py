"""Files to definitions and back. Each format has one reader, which every entry point uses."""

from pathlib import PurePath

from pytok_port.engine import Engine
from pytok_port.errors import TokenizerError
from pytok_port.formats import sentencepiece, tiktoken, tokenizer_json
from pytok_port.limits import Limits
from pytok_port.sources.file import Source

_BY_EXTENSION = {".tiktoken": "tiktoken", ".model": "sentencepiece_model"}


def load(source: Source, form: str | None, encoding: str | None, limits: Limits) -> Engine:
    """Load a tokenizer in the format `form`, or else in the one that its name implies."""
    with source.naming_errors():
        match form or _BY_EXTENSION.get(PurePath(source.name or "").suffix, "huggingface_json"):
            case "huggingface_json":
                return tokenizer_json.read(source, limits)
            case "tiktoken":
                return tiktoken.read(source, encoding, limits)
            case "sentencepiece_model":
                return sentencepiece.read(source, limits)
    raise TokenizerError(
        f"unsupported tokenizer format {form!r}: "
        "expected huggingface_json, tiktoken or sentencepiece_model"
    )
