"""Files to definitions and back. Each format has one reader, which every entry point uses."""

from collections.abc import Callable
from pathlib import PurePath

from pytok_port.engine import Engine
from pytok_port.errors import TokenizerError
from pytok_port.formats import tiktoken, tokenizer_json
from pytok_port.formats.detection import format_of
from pytok_port.limits import Limits
from pytok_port.sources.file import Source

_FORMATS = ("huggingface_json", "tiktoken", "sentencepiece_model", "gguf", "tekken")
_BY_EXTENSION = {".tiktoken": "tiktoken", ".model": "sentencepiece_model", ".gguf": "gguf"}


def load(source: Source, form: str | None, options: tiktoken.Options, limits: Limits) -> Engine:
    """Load a tokenizer in the format `form`, or else in the one that its content has."""
    if form and form not in _FORMATS:
        raise TokenizerError(
            f"unsupported tokenizer format {form!r}: expected one of {', '.join(_FORMATS)}"
        )
    with source.naming_errors():
        form = _settle_format(source, form)
        if form == "tiktoken":
            from pytok_port.formats.tiktoken import ranks  # noqa: PLC0415 - as in `_reader_of`

            return ranks.read(source, options, limits)
        if options.pattern is not None or options.special_tokens is not None:
            raise TokenizerError(
                f"tiktoken_pattern and tiktoken_special_tokens don't apply to the format {form}"
            )
        return _reader_of(form)(source, limits)


def _reader_of(form: str) -> Callable[[Source, Limits], Engine]:
    """The reader of a format that takes no options."""
    if form == "huggingface_json":
        return tokenizer_json.read
    # A worker's first load is usually of a tokenizer.json, and would wait for these imports.
    from pytok_port.formats import gguf, sentencepiece  # noqa: PLC0415
    from pytok_port.formats.tiktoken import tekken  # noqa: PLC0415

    readers = {"sentencepiece_model": sentencepiece.read, "gguf": gguf.read, "tekken": tekken.read}
    return readers[form]


def _settle_format(source: Source, named: str | None) -> str:
    found = format_of(source.data)
    if named and found and named != found:
        raise TokenizerError(f"this file's format is {found}, not {named}; set format to {found}")
    # Where the content tells nothing, the extension picks the reader that can say what is wrong.
    extension = PurePath(source.name or "").suffix
    return named or found or _BY_EXTENSION.get(extension, "huggingface_json")
