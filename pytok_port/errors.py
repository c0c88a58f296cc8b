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
