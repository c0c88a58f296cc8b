"""Ids to text: looking up their tokens, skipping special ones, and running the decoder."""

from array import array
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import TypeAlias

from pytok_port import kernels
from pytok_port._lazy import cached_property
from pytok_port.components import decoders
from pytok_port.components.added_tokens import AddedToken, AddedTokens
from pytok_port.components.models.vocabulary import Vocabulary
from pytok_port.text.byte_alphabet import ALPHABET, from_byte_chars, to_byte_chars

MarkersAround = Callable[[AddedToken], tuple[str, str]]
# A table of decoded texts, and the function that fills it.
MiddleTexts: TypeAlias = (
    "tuple[kernels.Joiner, Callable[[int, bool, bool], tuple[bytes, bool, bool] | None]]"
)

# An added token with only these characters, such as "Ġword", is taken to be written in GPT-2's
# byte characters on purpose, so ByteLevel may convert it.
_BYTE_CHARS_ON_PURPOSE = {*map(chr, range(0x80)), *to_byte_chars(b" \n")}


class Detokenizer:
    """Runs a decoder, in the kernel if it has the usual shape.

    The usual shape is: steps that work on single tokens, then perhaps ByteFallback, then Fuse,
    ByteLevel or nothing. Any steps after that work on the one joined string, in Python.

        Mistral's:   Replace("▁", " ")   ByteFallback   Fuse   Strip(" ", 1, 0)
                     `_per_token`        `_fallback`    join   `_after_join`
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        added: AddedTokens,
        markers_around: MarkersAround,
        decoder: decoders.Decoder | None,
    ) -> None:
        self._vocabulary = vocabulary
        self._added = added
        self._markers_around = markers_around
        self._added_forms: dict[int, str] = {}
        self.decoder = decoder or decoders.Spaced()
        rest = self.decoder.steps()
        leading = takewhile(lambda step: isinstance(step, decoders.PerToken), rest)
        self._per_token = [step for step in leading if isinstance(step, decoders.PerToken)]
        rest = rest[len(self._per_token) :]
        self._fallback = bool(rest) and isinstance(rest[0], decoders.ByteFallback)
        rest = rest[self._fallback :]
        join, self._after_join = rest[0] if rest else None, rest[1:]
        self._is_byte_level = isinstance(join, decoders.ByteLevel) and not self._fallback
        has_usual_shape = self._is_byte_level or isinstance(join, decoders.Fuse | None)
        self.compiled = kernels.ENABLED and has_usual_shape
        # Whether the text of each token but the first depends on that token alone.
        self.is_per_token = (
            has_usual_shape
            and not any(step.minds_last for step in self._per_token)
            and all(isinstance(step, decoders.Strip) and not step.stop for step in self._after_join)
        )

    def bytes_in_the_middle(self, token_id: int) -> bytes:
        """What an id adds to a text that already has a token. It needs `is_per_token`."""
        found = self._decode_id(token_id, first=False, last=False)
        return found[0] if found else b""

    def token_of(self, token_id: int) -> str | None:
        added = self._added.by_id.get(token_id)
        return added.content if added else self._vocabulary.token_of(token_id)

    def _is_special(self, token_id: int) -> bool:
        added = self._added.by_content.get(self.token_of(token_id) or "")
        return added is not None and added.special

    def tokens(self, ids: Iterable[int], *, skip_special: bool) -> list[str]:
        """The decoder's input: the token of each id that has one and is not skipped."""
        kept = (token_id for token_id in ids if not (skip_special and self._is_special(token_id)))
        return [token for token in map(self._form_of, kept) if token is not None]

    def _form_of(self, token_id: int) -> str | None:
        if (added := self._added.by_id.get(token_id)) is None:
            return self._vocabulary.token_of(token_id)
        if token_id not in self._added_forms:
            self._added_forms[token_id] = self._added_form(added)
        return self._added_forms[token_id]

    def _added_form(self, token: AddedToken) -> str:
        """What to give the decoder so that it outputs the added token as the user wrote it."""
        form = token.content
        # "Café" is all in GPT-2's alphabet, and ByteLevel would read its "é" as the byte 0xE9.
        misread = set(form) <= set(ALPHABET) and not set(form) <= _BYTE_CHARS_ON_PURPOSE
        reads_byte_chars = any(
            isinstance(step, decoders.ByteLevel) for step in self.decoder.steps()
        )
        if misread and reads_byte_chars and self._vocabulary.id_of(form) is None:
            form = to_byte_chars(form.encode())
        before, after = self._markers_around(token)
        return before + form + after

    def decode(self, ids: bytes, *, skip_special: bool) -> str:
        """Decode packed ids."""
        if not self.compiled:
            return self.decoder.decode(self.tokens(array("I", ids), skip_special=skip_special))
        return self._finish(self._kernel.join(ids, skip_special, self._decode_id))

    def route(self, *, skip_special: bool) -> "kernels.Route":
        """`decode` for the compiled responder."""
        if not self.compiled or self.runs_regex:
            return kernels.Route()
        is_final = not self._after_join
        return kernels.DecodeRoute(
            self._kernel, skip_special, self._decode_id, self._finish, is_final
        )

    @property
    def runs_regex(self) -> bool:
        """Whether a step replaces by a regex, which can take any time.

        Such a decoder gets no route, as the responder holds other replies back while it works.
        """
        replacing = [step for step in self.decoder.steps() if isinstance(step, decoders.Replace)]
        return not all(step.pattern.literal for step in replacing)

    def middle_texts(self, *, skip_special: bool) -> "MiddleTexts | None":  # noqa: ARG002
        """The kernel's table of decoded texts, unless a token's text depends on other tokens."""
        return (self._kernel, self._decode_id) if self.compiled and self.is_per_token else None

    @cached_property
    def step_cache(self) -> "kernels.StepCache":
        """The results of stream steps. No route owns it, as the responder often drops those."""
        return kernels.StepCache()

    def _finish(self, joined: bytes) -> str:
        texts = [joined.decode(errors="replace")]
        for step in self._after_join:
            texts = step.apply(texts)
        return "".join(texts)

    def size(self) -> int:
        built = vars(self)
        return sum(built[name].size() for name in ("_kernel", "step_cache") if name in built)

    @cached_property
    def _kernel(self) -> "kernels.Joiner":
        count = max([self._vocabulary.highest_id, *self._added.by_id]) + 1
        rules = [rule for step in self._per_token if (rule := step.rule())]
        minds_first = any(step.minds_first for step in self._per_token)
        minds_last = any(step.minds_last for step in self._per_token)
        if len(rules) < len(self._per_token):
            return kernels.Joiner(count, None, minds_first, minds_last)
        added = {*self._added.by_id, *map(self._vocabulary.id_of, self._added.by_content)}
        ordinary = kernels.OrdinaryTexts(self._vocabulary.kernel, added, rules, self._is_byte_level)
        return kernels.Joiner(count, ordinary, minds_first, minds_last)

    def _decode_id(self, token_id: int, first: bool, last: bool) -> tuple[bytes, bool, bool] | None:
        """An id's bytes in the text, whether it is special, and whether it is a fallback byte."""
        if not (found := self.tokens([token_id], skip_special=False)):
            return None
        token, special = found[0], self._is_special(token_id)
        for step in self._per_token:
            token = step.decode_token(token, first=first, last=last)
        if self._fallback and (byte := decoders.byte_of(token)):
            return byte, special, True
        return from_byte_chars(token) if self._is_byte_level else token.encode(), special, False
