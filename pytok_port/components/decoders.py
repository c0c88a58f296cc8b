"""The decoders of tokenizer.json, each a class with the name that the file gives it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from pytok_port.components.definition import Component, Fields, read_children, read_pattern
from pytok_port.components.pre_tokenizers import read_metaspace
from pytok_port.text.byte_alphabet import from_byte_chars

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f+][0-9A-Fa-f])>")
_CLEANUPS = (
    *((f" {ending}", ending) for ending in ".?!,"),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    *((f" {ending}", ending) for ending in ("'s", "'ve", "'re")),
)

Replacements = tuple[tuple[str, str], ...]


class Rule(NamedTuple):
    """What a decoder does to a token in the middle of a text, in a form that the kernel can run.

    If `spaced`, a token that starts with `prefix` loses it, and any other gets a space before it.
    Then the `replacements` apply in order. For WordPiece, "##ing" gives "ing" and "go" gives " go".
    """

    replacements: Replacements = ()
    spaced: bool = False
    prefix: str | None = None


class Decoder(Component, ABC):
    @abstractmethod
    def apply(self, tokens: list[str]) -> list[str]: ...

    def decode(self, tokens: list[str]) -> str:
        return "".join(self.apply(tokens))

    def steps(self) -> "list[Decoder]":
        return [self]

    def replacements_alone(self) -> Replacements | None:
        """The string replacements that this decoder amounts to on a list of one token, or None.

        That is its input once an earlier step, such as Fuse, has joined the tokens.
        """
        return None


class PerToken(Decoder):
    """A decoder whose output for a token depends only on it, and on its being first or last."""

    # These tell whether `decode_token` reads `first` and `last`.
    minds_first = False
    minds_last = False

    @abstractmethod
    def decode_token(self, token: str, *, first: bool, last: bool) -> str: ...

    def rule(self) -> Rule | None:
        """What `decode_token` does in the middle of a text, or None if no `Rule` can say it."""
        return None

    def apply(self, tokens: list[str]) -> list[str]:
        end = len(tokens) - 1
        return [
            self.decode_token(token, first=i == 0, last=i == end) for i, token in enumerate(tokens)
        ]


class Spaced(PerToken):
    """What a tokenizer without a decoder does."""

    minds_first = True

    def __init__(self) -> None:
        pass

    def decode_token(self, token: str, *, first: bool, last: bool) -> str:  # noqa: ARG002
        return token if first else " " + token

    def rule(self) -> Rule | None:
        return Rule(spaced=True)


class WordPiece(PerToken):
    minds_first = True

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.prefix = fields.get("prefix", str, "##")
        self.cleanup = fields.get("cleanup", bool, default=True)

    def decode_token(self, token: str, *, first: bool, last: bool) -> str:  # noqa: ARG002
        if not first:
            token = token[len(self.prefix) :] if token.startswith(self.prefix) else " " + token
        return _clean_up(token) if self.cleanup else token

    def rule(self) -> Rule | None:
        return Rule(_CLEANUPS if self.cleanup else (), spaced=True, prefix=self.prefix)

    def replacements_alone(self) -> Replacements | None:
        return _CLEANUPS if self.cleanup else ()


class Metaspace(PerToken):
    minds_first = True

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.marker, self.scheme, _ = read_metaspace(fields)

    def decode_token(self, token: str, *, first: bool, last: bool) -> str:  # noqa: ARG002
        return token.replace(self.marker, "" if first and self.scheme != "never" else " ")

    def rule(self) -> Rule | None:
        return Rule(((self.marker, " "),))

    def replacements_alone(self) -> Replacements | None:
        return ((self.marker, self.decode_token(self.marker, first=True, last=True)),)


class BPEDecoder(PerToken):
    minds_last = True

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.suffix = fields.get("suffix", str, "</w>")

    def decode_token(self, token: str, *, first: bool, last: bool) -> str:  # noqa: ARG002
        return token.replace(self.suffix, "" if last else " ")

    def rule(self) -> Rule | None:
        return Rule(((self.suffix, " "),)) if self.suffix else None

    def replacements_alone(self) -> Replacements | None:
        return ((self.suffix, ""),) if self.suffix else ()


class Replace(PerToken):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.pattern = read_pattern(fields)
        self.content = fields.get("content", str)

    def decode_token(self, token: str, *, first: bool, last: bool) -> str:  # noqa: ARG002
        return self.pattern.replace(token, self.content)

    def rule(self) -> Rule | None:
        return Rule(((self.pattern.literal, self.content),)) if self.pattern.literal else None

    def replacements_alone(self) -> Replacements | None:
        return ((self.pattern.literal, self.content),) if self.pattern.literal else None


class Strip(PerToken):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.content = fields.char("content")
        self.start = fields.get("start", int)
        self.stop = fields.get("stop", int)

    def decode_token(self, token: str, *, first: bool, last: bool) -> str:  # noqa: ARG002
        start = min(self.start, len(token) - len(token.lstrip(self.content)))
        return token[start : max(len(token) - self.stop, len(token.rstrip(self.content)))]


class Fuse(Decoder):
    def apply(self, tokens: list[str]) -> list[str]:
        return ["".join(tokens)]


class ByteLevel(Decoder):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        for unused in ("add_prefix_space", "trim_offsets", "use_regex"):
            fields.get(unused, bool, default=True)

    def apply(self, tokens: list[str]) -> list[str]:
        return [b"".join(map(from_byte_chars, tokens)).decode(errors="replace")]


class ByteFallback(Decoder):
    def apply(self, tokens: list[str]) -> list[str]:
        result: list[str] = []
        for is_byte, run in groupby(tokens, lambda token: bool(byte_of(token))):
            if not is_byte:
                result += run
                continue
            data = b"".join(map(byte_of, run))
            try:
                result.append(data.decode())
            except UnicodeDecodeError:
                result += "\ufffd" * len(data)
        return result


class CTC(Decoder):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.pad = fields.get("pad_token", str, "<pad>")
        self.delimiter = fields.get("word_delimiter_token", str, "|")
        self.cleanup = fields.get("cleanup", bool, default=True)

    def apply(self, tokens: list[str]) -> list[str]:
        kept = [token.replace(self.pad, "") for token, _ in groupby(tokens)]
        if self.cleanup:
            kept = [_clean_up(token).replace(self.delimiter, " ") for token in kept]
        return [token for token in kept if token]

    def replacements_alone(self) -> Replacements | None:
        unpadded = ((self.pad, ""),) if self.pad else ()
        return (*unpadded, *_CLEANUPS, (self.delimiter, " ")) if self.cleanup else unpadded


class Sequence(Decoder):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self.children = read_children(fields, "decoders", read_decoder)

    def steps(self) -> list[Decoder]:
        return [step for child in self.children for step in child.steps()]

    def apply(self, tokens: list[str]) -> list[str]:
        for child in self.children:
            tokens = child.apply(tokens)
        return tokens


def byte_of(token: str) -> bytes:
    """The byte that a token such as <0x0A> stands for, or nothing."""
    match = _BYTE_TOKEN.fullmatch(token)
    return bytes([int(match[1], 16)]) if match else b""


def _clean_up(token: str) -> str:
    for spaced, joined in _CLEANUPS:
        token = token.replace(spaced, joined)
    return token


_KINDS: dict[str, Callable[[Fields], Decoder]] = {
    "BPEDecoder": BPEDecoder,
    "ByteFallback": ByteFallback,
    "ByteLevel": ByteLevel,
    "CTC": CTC,
    "Fuse": Fuse,
    "Metaspace": Metaspace,
    "Replace": Replace,
    "Sequence": Sequence,
    "Strip": Strip,
    "WordPiece": WordPiece,
}
# Old files give a decoder no "type". It is then known by a field that only its kind has.
_TELLTALES = {
    "suffix": "BPEDecoder",
    "prefix": "WordPiece",
    "pad_token": "CTC",
    "pattern": "Replace",
    "start": "Strip",
}


def read_decoder(data: object, path: str = "decoder") -> Decoder:
    fields = Fields(data, path)
    return _KINDS[fields.kind(_KINDS, _TELLTALES)](fields)
