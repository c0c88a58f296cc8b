"""Ids to text."""

from array import array
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile

from pytok_port import kernels
from pytok_port.components import decoders
from pytok_port.components.added_tokens import AddedTokens
from pytok_port.components.models.vocabulary import Vocabulary
from pytok_port.text.byte_alphabet import unspell


class Detokenizer:
    """Runs a decoder, in the kernel if it has the usual shape.

    That is: steps on single tokens, then perhaps ByteFallback, then a step that joins the
    tokens, or the end. Steps after the join have one string left to work on.
    """

    def __init__(
        self, vocabulary: Vocabulary, added: AddedTokens, decoder: decoders.Decoder | None
    ) -> None:
        self._vocabulary = vocabulary
        self._added = added
        self.decoder = decoder or decoders.Spaced()
        rest = self.decoder.steps()
        leading = takewhile(lambda step: isinstance(step, decoders.PerToken), rest)
        self._per_token = [step for step in leading if isinstance(step, decoders.PerToken)]
        rest = rest[len(self._per_token) :]
        self._fallback = bool(rest) and isinstance(rest[0], decoders.ByteFallback)
        rest = rest[self._fallback :]
        join, self._after_join = rest[0] if rest else None, rest[1:]
        self._spelled = isinstance(join, decoders.ByteLevel) and not self._fallback
        self.compiled = kernels.ENABLED and (
            self._spelled or isinstance(join, decoders.Fuse | None)
        )

    def token_of(self, token_id: int) -> str | None:
        added = self._added.by_id.get(token_id)
        return added.content if added else self._vocabulary.token_of(token_id)

    def is_special(self, token: str) -> bool:
        return token in self._added.by_content and self._added.by_content[token].special

    def tokens(self, ids: Iterable[int], *, skip_special: bool) -> list[str]:
        """The token of each id that has one."""
        known = (token for token in map(self.token_of, ids) if token is not None)
        return [token for token in known if not (skip_special and self.is_special(token))]

    def decode(self, ids: bytes, *, skip_special: bool) -> str:
        """Decode packed ids."""
        if not self.compiled:
            return self.decoder.decode(self.tokens(array("I", ids), skip_special=skip_special))
        texts = [self._kernel.join(ids, skip_special, self._image).decode(errors="replace")]
        for step in self._after_join:
            texts = step.apply(texts)
        return "".join(texts)

    def size(self) -> int:
        return self._kernel.size() if "_kernel" in vars(self) else 0

    @cached_property
    def _kernel(self) -> "kernels.detokenizer.Joiner":
        count = max([self._vocabulary.highest_id, *self._added.by_id]) + 1
        rules = [rule for step in self._per_token if (rule := step.rule())]
        if len(rules) < len(self._per_token):
            return kernels.detokenizer.Joiner(count, None)
        added = {*self._added.by_id, *map(self._vocabulary.id_of, self._added.by_content)}
        images = kernels.detokenizer.Images(self._vocabulary.kernel, added, rules, self._spelled)
        return kernels.detokenizer.Joiner(count, images)

    def _image(self, token_id: int, first: bool, last: bool) -> tuple[bytes, bool, bool] | None:
        """An id's bytes in the text, whether it is special, and whether it is a fallback byte."""
        if (token := self.token_of(token_id)) is None:
            return None
        special = self.is_special(token)
        for step in self._per_token:
            token = step.image(token, first=first, last=last)
        if self._fallback and (byte := decoders.byte_of(token)):
            return byte, special, True
        return unspell(token) if self._spelled else token.encode(), special, False
