"""The errors that bad input causes. Anything else that escapes is a bug in this package."""


class TokenizerError(ValueError):
    """Input that can't be used. The message names the cause."""

    kind = "invalid"


class LimitError(TokenizerError):
    """Input that is larger than a `Limits` value allows."""

    kind = "limit"


class VocabularyError(TokenizerError):
    """A vocabulary file that is valid JSON, but not an object."""

    kind = "vocabulary"


class SpecialTokenError(TokenizerError):
    """Text that holds a special token, where the caller has asked for an error."""

    def __init__(self, token: str, position: int, place: str = "") -> None:
        super().__init__(token, position, place)
        self.token, self.position, self.place = token, position, place

    def __str__(self) -> str:
        return (
            f"the text holds the special token {self.token!r} at byte {self.position}{self.place}"
        )

    def within(self, place: str) -> "SpecialTokenError":
        return SpecialTokenError(self.token, self.position, f"{self.place}, in {place}")


class IncompleteError(TokenizerError):
    """Only the first bytes of a file were given, and reading it takes more."""

    def __init__(self, needed: int) -> None:
        super().__init__(f"the file is cut off: it needs at least {needed} bytes")
        self.needed = needed


class TemplateRefusedError(TokenizerError):
    """A chat that its template raises an error for."""
