"""What decoding puts around an added token, so that it doesn't join the words beside it."""

from pytok_port.components.added_tokens import AddedToken
from pytok_port.components.models.base import MARKER
from pytok_port.components.normalizers import Normalizer
from pytok_port.components.pre_tokenizer_steps import Marking
from pytok_port.components.pre_tokenizers import PreTokenizer


def markers_around(
    normalizer: Normalizer | None, pre_tokenizer: PreTokenizer | None, token: AddedToken
) -> tuple[str, str]:
    """The text, such as "▁", for the spaces that encoding took before the token and after it."""
    if normalizer is None or not token.normalized or token.sentencepiece is not None:
        return "", ""
    before = _taken_before(normalizer, token.content)
    if not before and pre_tokenizer and not token.special and token.content[0].isalnum():
        before = _dropped_between_words(pre_tokenizer)
    return before, _taken_after(normalizer, token.content)


def _taken_after(normalizer: Normalizer, content: str) -> str:
    """The "▁" that an added token also matches after it, if the .model file marks words' ends."""
    alone, followed = normalizer.normalize(content), normalizer.normalize(content + "x")
    return MARKER if alone.endswith((MARKER, " ")) and not followed.startswith(alone) else ""


def _taken_before(normalizer: Normalizer, content: str) -> str:
    """What the normalizer puts before `content` only when that is the start of a text.

    Mistral's normalizer turns the added token "word" into "▁word", so the token also matches the
    space before it.
    """
    alone, before = normalizer.normalize(content), normalizer.normalize("x")
    inside = normalizer.normalize("x" + content).removeprefix(before)
    return alone.removesuffix(inside) if inside and alone.endswith(inside) else ""


def _dropped_between_words(pre_tokenizer: PreTokenizer) -> str:
    """The marker that an added word lacks if the pre-tokenizer drops spaces, as T5's does.

    That pre-tokenizer marks the start of each word in their place, but it never sees added tokens.
    """
    last = pre_tokenizer.steps[-1] if pre_tokenizer.steps else None
    if not isinstance(last, Marking) or last.scheme != "always":
        return ""
    drops_spaces = pre_tokenizer.pre_tokenize("x ") == pre_tokenizer.pre_tokenize("x")
    return last.marker if drops_spaces else ""
