"""Operations from text to tokens."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pytok_port.engine.calls.rows import Rows
from pytok_port.engine.guarded import SpecialTokens
from pytok_port.engine.layout import PackedStretch
from pytok_port.port.operations.group import Group
from pytok_port.text.packed_tokens import narrow

if TYPE_CHECKING:
    from pytok_port.chunking import Format, Span
    from pytok_port.engine.calls.truncating import Keep
    from pytok_port.engine.streaming import Advance

# A text, or a list of two.
Input = bytes | list[bytes]


class EncodingOperations(Group):
    """`special_tokens` says what becomes of a special token that is written in the text.

    `first_index` is the place of the first input in the client's whole batch, for error messages.
    """

    def encode(
        self,
        key: bytes,
        inputs: list[Input],
        add_special: bool,
        special_tokens: SpecialTokens = "match",
        first_index: int | None = None,
    ) -> list[list[PackedStretch]]:
        """Each input's stretches, with wide runs. Padding is left to the client."""
        engine = self._engine(key).guarding(special_tokens)
        return list(
            engine.each(lambda texts: engine.encode(texts, add_special), inputs, first_index)
        )

    def encode_compact(
        self,
        key: bytes,
        inputs: list[Input],
        add_special: bool,
        special_tokens: SpecialTokens = "match",
        first_index: int | None = None,
    ) -> list[list[PackedStretch]]:
        """As `encode`, with narrow runs where the numbers fit in 16 bits."""
        encodings = self.encode(key, inputs, add_special, special_tokens, first_index)
        for stretches in encodings:
            for position, (run, label, window) in enumerate(stretches):
                if not label.special:
                    stretches[position] = (narrow(run), label, window)
        return encodings

    def ids(
        self,
        key: bytes,
        inputs: list[Input],
        add_special: bool,
        special_tokens: SpecialTokens = "match",
        first_index: int | None = None,
    ) -> list[bytes]:
        """Each input's packed ids, truncated and not padded."""
        engine = self._engine(key).guarding(special_tokens)
        found = engine.each(lambda texts: engine.ids(texts, add_special), inputs, first_index)
        return [ids.tobytes() for ids in found]

    def rows(
        self,
        key: bytes,
        inputs: list[Input],
        add_special: bool,
        special_tokens: SpecialTokens = "match",
        first_index: int | None = None,
    ) -> list[bytes]:
        """Each input's packed ids with its type ids, from which a client makes tensors."""
        engine = self._engine(key).guarding(special_tokens)
        rows = Rows(engine, engine.truncation, add_special)
        return list(engine.each(rows.packed, inputs, first_index))

    def encode_words(
        self,
        key: bytes,
        inputs: list[list[list[bytes]]],
        add_special: bool,
        special_tokens: SpecialTokens = "match",
    ) -> list[list[PackedStretch]]:
        """As `encode`, for inputs that are already split into words."""
        from pytok_port.engine.calls import words

        return words.encode_batch(self._engine(key).guarding(special_tokens), inputs, add_special)

    def count(
        self,
        key: bytes,
        inputs: list[Input],
        add_special: bool,
        special_tokens: SpecialTokens = "match",
        first_index: int | None = None,
    ) -> list[int]:
        """Each input's number of tokens, without truncation or padding."""
        engine = self._engine(key).guarding(special_tokens)
        return list(
            engine.each(lambda texts: engine.count(texts, add_special), inputs, first_index)
        )

    def truncate(
        self,
        key: bytes,
        sample: bytes,
        left_out: int,
        max_tokens: int,
        keep: Keep,
        add_special: bool,
        special_tokens: SpecialTokens = "match",
    ) -> bytes | None:
        """What fits of one end of a text, or None if `sample` is too short to tell."""
        from pytok_port.engine.calls import truncating

        return truncating.fit(
            self._engine(key), sample, left_out, max_tokens, keep, add_special, special_tokens
        )

    def abridge(
        self,
        key: bytes,
        start: bytes | None,
        end: bytes | None,
        left_out: int,
        max_tokens: int,
        marker: bytes | None,
        add_special: bool,
        special_tokens: SpecialTokens = "match",
    ) -> bytes | None:
        """As `truncate`, for one end or both, with a marker where text is left out."""
        from pytok_port.engine.calls import abridging

        chosen = abridging.MARKER if marker is None else marker
        return abridging.fit(
            self._engine(key), start, end, left_out, max_tokens, chosen, add_special, special_tokens
        )

    def chunk(
        self,
        key: bytes,
        text: bytes,
        max_tokens: int,
        overlap: int,
        add_special: bool,
        special_tokens: SpecialTokens = "match",
    ) -> list[tuple[int, int, int]]:
        """The start, stop and token count of each chunk of one text."""
        from pytok_port import chunking

        engine = self._engine(key)
        splitter = chunking.Splitter(engine, max_tokens, overlap, add_special, special_tokens)
        return [span[:3] for span in splitter.spans(engine.checked(text))]

    def chunk_texts(
        self,
        key: bytes,
        texts: list[bytes],
        max_tokens: int,
        overlap: int,
        form: Format | None,
        prefix: bytes,
        add_special: bool,
        special_tokens: SpecialTokens = "match",
        first_index: int | None = None,
    ) -> list[list[Span]]:
        """As `chunk` for several texts, with a format, a prefix and each chunk's headings."""
        from pytok_port import chunking

        engine = self._engine(key)
        splitter = chunking.Splitter(
            engine, max_tokens, overlap, add_special, special_tokens, form, engine.checked(prefix)
        )
        return list(engine.each(lambda one: list(splitter.spans(one[0])), texts, first_index))

    def encode_stream(
        self,
        key: bytes,
        state: bytes,
        add_special: bool,
        final: bool,
        special_tokens: SpecialTokens = "match",
    ) -> Advance[bytes]:
        """Advance an encode stream, whose state the client keeps."""
        from pytok_port.engine.streaming import encode

        return encode.advance(self._engine(key).guarding(special_tokens), state, add_special, final)
