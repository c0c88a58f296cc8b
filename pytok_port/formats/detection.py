"""Telling a file's format by its first bytes."""

import re

_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
# A key of a tekken.json's config, or the start of one of its lists, whichever comes first in it.
_TEKKEN_KEY = (
    rb'(?:"default_num_special_tokens"\s*:|\[\s*\{\s*"(?:rank|token_bytes|is_control)"\s*:)'
)
# The first signature that matches counts.
_SIGNATURES = {
    # The version's four bytes hold a zero, which text that starts with these letters lacks.
    "gguf": rb"(?s)GGUF.{0,3}\x00",
    # A protobuf message opens with its first piece: two tags with lengths, the piece's text, and
    # the tag of its score or type. That last byte is a control character, which text files lack.
    "sentencepiece_model": rb"(?s)\n.{1,2}\n.{1,300}[\x15\x18]",
    "tekken": rb"(?s)" + _TEXT_START + rb"\{.*" + _TEKKEN_KEY,
    "huggingface_json": _TEXT_START + rb"\{",
    "tiktoken": _TEXT_START + rb"(?:(?:[A-Za-z0-9+/=]{4})+|=)[ \t]+\d+[ \t]*(?:[\r\n]|\Z)",
}
_BYTES_READ = 4096


def format_of(data: bytes) -> str | None:
    r"""The format that these bytes start like, if any.

    >>> format_of(b"IQ== 0\n"), format_of(b' {"model": '), format_of(b"<html>")
    ('tiktoken', 'huggingface_json', None)
    """
    start = data[:_BYTES_READ]
    return next((form for form, pattern in _SIGNATURES.items() if re.match(pattern, start)), None)
