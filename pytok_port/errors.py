"""The errors that bad input causes. Anything else that escapes is a bug in this package."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any


class TokenizerError(ValueError):
    """Input that can't be used. The message names the cause.

    Code can go by `kind`, such as "invalid_input" or "too_long", and by `details`, a mapping with
    the numbers and names that the message has. docs/errors.md lists both.
    """

    kind = "invalid_input"
    # The kind in version 1 of the protocol, which has fewer.
    _wire_kind = "invalid"
    # The default, for an error that a release without details pickled.
    details: Mapping[str, Any] = MappingProxyType({})

    def __init__(self, *arguments: object, **details: Any) -> None:
        super().__init__(*arguments)
        self.details = details

    def _reworded(self, message: str, **details: Any) -> "TokenizerError":
        """A copy with another message, for a caller that can say more about where it arose."""
        return type(self)(message, **{**self.details, **details})

    def _note(self, **details: Any) -> None:
        """Add details that the message leaves out."""
        self.details = {**self.details, **details}


class LimitError(TokenizerError):
    """Input that is larger than a `Limits` value allows."""

    kind = _wire_kind = "limit"


class TooLongError(TokenizerError):
    """Input that takes more tokens than the caller's budget."""

    kind = "too_long"


class NotFoundError(TokenizerError):
    """A repository, revision or tokenizer that doesn't exist, or is hidden from the caller."""

    kind = "not_found"


class MissingFileError(FileNotFoundError):
    """A file on disk that doesn't exist. It is no `TokenizerError`, but has a kind and details."""

    kind = "not_found"

    @property
    def details(self) -> Mapping[str, Any]:
        return {"path": self.filename}


class NetworkError(TokenizerError):
    """A download that failed."""

    kind = "network"


class DownloadTimeoutError(TokenizerError):
    """A download that outlasted its deadline, or whose server went silent."""

    kind = "timeout"


class UnavailableError(TokenizerError):
    """An installation that lacks something, such as a library or a cache that it can write."""

    kind = "unavailable"


class VocabularyError(TokenizerError):
    """A vocabulary file that is valid JSON, but not an object."""

    _wire_kind = "vocabulary"


class SpecialTokenError(TokenizerError):
    """Text that holds a special token, where the caller has asked for an error."""

    kind = "special_token"

    def __init__(self, token: str, position: int, place: str = "") -> None:
        super().__init__(token, position, place, token=token, position=position)
        self.token, self.position, self.place = token, position, place

    def __str__(self) -> str:
        return (
            f"the text holds the special token {self.token!r} at byte {self.position}{self.place}"
        )

    def within(self, place: str, **details: Any) -> "SpecialTokenError":
        error = SpecialTokenError(self.token, self.position, f"{self.place}, in {place}")
        error.details = {**self.details, **details}
        return error


class ControlTokenError(TokenizerError):
    """A chat that holds a control token, where the caller has asked for an error."""

    kind = "special_token"


class IncompleteError(TokenizerError):
    """Only the first bytes of a file were given, and reading it takes more."""

    def __init__(self, needed: int) -> None:
        super().__init__(needed)
        self.needed = needed

    def __str__(self) -> str:
        return f"the file is cut off: it needs at least {self.needed} bytes"

    def _reworded(self, message: str, **details: Any) -> TokenizerError:
        return TokenizerError(message, **details)


class TemplateError(TokenizerError):
    """A chat template that is missing, doesn't compile or can't do what is asked."""

    kind = "template"


class TemplateRefusedError(TemplateError):
    """A chat that its template raises an error for."""


class LostError(TokenizerError):
    """A chat that doesn't reach the prompt whole, where the caller has asked for an error."""

    kind = "lost"
