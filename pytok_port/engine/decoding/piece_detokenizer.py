"""Ids to text, for a tokenizer from a SentencePiece .model file."""

from collections.abc import Iterable
from functools import partial

from pytok_port import kernels
from pytok_port._lazy import cached_property
from pytok_port.components.added_tokens import AddedTokens
from pytok_port.components.decoders import Rule
from pytok_port.components.models.base import MARKER
from pytok_port.components.models.vocabulary import Vocabulary
from pytok_port.components.piece_decoder import PieceDecoder, text_of
from pytok_port.engine.decoding.detokenizer import Detokenizer, MarkersAround, MiddleTexts


class PieceDetokenizer(Detokenizer):
    """Decodes as the sentencepiece library does.

    The unknown piece stands for text, so it is never skipped. Any other special token that is
    skipped becomes an empty piece, so that the byte pieces on its two sides don't form a character.
    """

    decoder: PieceDecoder

    def __init__(
        self,
        vocabulary: Vocabulary,
        added: AddedTokens,
        markers_around: MarkersAround,
        decoder: PieceDecoder,
    ) -> None:
        super().__init__(vocabulary, added, markers_around, decoder)
        self.compiled = kernels.ENABLED and decoder.denormalizer is None
        # A joiner keeps each id's decoded text, which depends on `skip_special`. So there are two.
        self._joiners: dict[bool, kernels.Joiner] = {}

    def tokens(self, ids: Iterable[int], *, skip_special: bool) -> list[str]:
        pieces = (self._piece_of(token_id, skip_special=skip_special) for token_id in ids)
        return [piece for piece in pieces if piece is not None]

    def _piece_of(self, token_id: int, *, skip_special: bool) -> str | None:
        piece = self._form_of(token_id)
        skipped = skip_special and piece != self.decoder.unknown and self._is_special(token_id)
        return "" if skipped else piece

    def decode(self, ids: bytes, *, skip_special: bool) -> str:
        if not kernels.ENABLED:
            return super().decode(ids, skip_special=skip_special)
        # The decoder strips "▁" at the text's start, so Python decodes until the start is past.
        opening, at_start, done = b"", True, 0
        for token_id in memoryview(ids).cast("I"):
            done += 1
            if (piece := self._piece_of(token_id, skip_special=skip_special)) is not None:
                opening, at_start = self.decoder.decode_first_piece(piece)
            if not at_start:
                break
        joiner, decode_id = self._middle_texts(skip_special)
        rest = joiner.join(ids[4 * done :], False, decode_id)
        return self.decoder.denormalize(text_of(opening + rest))

    def middle_texts(self, *, skip_special: bool) -> "MiddleTexts | None":
        return self._middle_texts(skip_special) if self.compiled else None

    def _middle_texts(self, skip_special: bool) -> "MiddleTexts":
        if skip_special not in self._joiners:
            count = max([self._vocabulary.highest_id, *self._added.by_id]) + 1
            self._joiners[skip_special] = kernels.Joiner(count, self._ordinary, False, False)
        return self._joiners[skip_special], partial(self._decode_in_the_middle, skip_special)

    def route(self, *, skip_special: bool) -> "kernels.Route":  # noqa: ARG002
        """The route declines, as only `decode` knows how to strip the markers at a text's start."""
        return kernels.Route()

    def size(self) -> int:
        return super().size() + sum(joiner.size() for joiner in list(self._joiners.values()))

    @cached_property
    def _ordinary(self) -> "kernels.OrdinaryTexts":
        names = (*self._added.by_content, self.decoder.unknown, "")
        unusual = {*self._added.by_id, *map(self._vocabulary.id_of, names)}
        rules = [Rule(((MARKER, " "),))]
        return kernels.OrdinaryTexts(self._vocabulary.kernel, unusual, rules, False)

    def _decode_in_the_middle(
        self, skip_special: bool, token_id: int, _first: bool, _last: bool
    ) -> tuple[bytes, bool, bool] | None:
        """Flags no token as special or as a byte: `_piece_of` skips, and `text_of` mends bytes."""
        piece = self._piece_of(token_id, skip_special=skip_special)
        return None if piece is None else (self.decoder.decode_piece(piece), False, False)
